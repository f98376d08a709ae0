//! Turns a ZooKeeper record into an update of the picture. Everything here blocks.

use std::io::{BufReader, Read};

use decant_plan::{
    Time,
    model::{Facts, Instance, Layout, TableConfig, flag},
    picture::{Ideal, Pause, Update},
    seen::{Seen, Unread},
    words,
};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Value, error::Category};

use super::{
    jobs, layouts,
    place::{Kind, Place},
};
use crate::addresses::{Scheme, instance_url};

const MAX_EXPANDED_BYTES: u64 = 1 << 30;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound = "S: Deserialize<'de> + Default, M: Deserialize<'de> + Default")]
struct Record<S, M> {
    #[serde(default)]
    simple_fields: S,
    #[serde(default)]
    map_fields: M,
}

pub(crate) fn record<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    parsed(bytes, |text| serde_json::from_reader(BufReader::new(text)), || serde_json::from_slice(bytes))
}

/// An ideal state's or an external view's simple fields, and its layout.
fn layout_record(bytes: &[u8]) -> Result<(Value, Layout), String> {
    parsed(bytes, |text| layouts::read(text), || layouts::read(bytes))
}

/// Any record can be compressed, whatever its fields say. A large one is never in memory at once.
fn parsed<T>(
    bytes: &[u8],
    inflating: impl FnOnce(&mut dyn Read) -> serde_json::Result<T>,
    plain: impl FnOnce() -> serde_json::Result<T>,
) -> Result<T, String> {
    let (parsed, beyond_limit) = if bytes.starts_with(&[0x1f, 0x8b]) {
        let mut text = flate2::bufread::GzDecoder::new(bytes).take(MAX_EXPANDED_BYTES);
        (inflating(&mut text), text.limit() == 0)
    } else {
        (plain(), false)
    };
    // The parser's own message can quote the record, and with it a secret.
    parsed.map_err(|error| match error.classify() {
        _ if beyond_limit => format!("it expands beyond the limit of {}", words::bytes(MAX_EXPANDED_BYTES)),
        Category::Io => "its compression is damaged".to_owned(),
        Category::Data => "it has another shape".to_owned(),
        Category::Syntax | Category::Eof => "it is not JSON".to_owned(),
    })
}

pub(super) fn facts(bytes: &[u8]) -> Option<Facts> {
    #[derive(Default, Deserialize)]
    struct Maps {
        #[serde(rename = "custom.map")]
        custom: Option<decant_plan::model::CustomMap>,
    }
    let Record { simple_fields, map_fields } = record::<Record<Facts, Maps>>(bytes).ok()?;
    Some(Facts { rebuilt_millis: map_fields.custom.unwrap_or_default().rebuilt_millis(), ..simple_fields })
}

/// `found` is the record with the time of its last change, or why it was not given.
pub(super) fn update(place: Place, found: Option<Result<(&[u8], i64), String>>, preferred: Scheme) -> Update {
    fn decoded<T>(
        place: &Place,
        found: Option<Result<(&[u8], i64), String>>,
        decode: impl FnOnce(&[u8], Time) -> Result<T, String>,
    ) -> Option<Seen<T>> {
        let changed = |millis| Time::from_timestamp_millis(millis).unwrap_or_default();
        let outcome = found?.and_then(|(bytes, millis)| decode(bytes, changed(millis)));
        Some(outcome.map_err(|why| Unread::because(format!("The record {} cannot be read: {why}.", place.path()))))
    }
    let name = place.name.clone();
    match place.kind {
        Kind::Live => Update::Live(name, found.is_some()),
        Kind::Instance => Update::Instance(
            name,
            decoded(&place, found, |bytes, _| Ok(instance(&place.name, &record(bytes)?, preferred))),
        ),
        Kind::Config => Update::Config(name, decoded(&place, found, |bytes, _| config(record(bytes)?))),
        Kind::Schema => Update::Schema(name, decoded(&place, found, |bytes, _| schema(record(bytes)?))),
        Kind::Ideal => Update::Ideal(
            name,
            decoded(&place, found, |bytes, changed_at| Ok(ideal(layout_record(bytes)?, changed_at))),
        ),
        Kind::View => Update::View(name, decoded(&place, found, |bytes, _| Ok(layout_record(bytes)?.1))),
        Kind::Jobs => {
            Update::Jobs(name, decoded(&place, found, |bytes, _| Ok(jobs::all(&place.name, &record(bytes)?))))
        }
    }
}

/// Pinot keeps JSON as text inside its records.
pub(super) fn embedded(field: &Value) -> Option<Value> {
    serde_json::from_str(field.as_str()?).ok()
}

fn ideal((fields, layout): (Value, Layout), changed_at: Time) -> Ideal {
    let state =
        embedded(&fields["pauseState"]).unwrap_or_else(|| serde_json::json!({"paused": fields["isTablePaused"]}));
    let text = |key: &str| state[key].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    Ideal {
        layout,
        enabled: fields["HELIX_ENABLED"].is_null() || flag(&fields["HELIX_ENABLED"]),
        pause: flag(&state["paused"]).then(|| Pause { reason: text("reasonCode"), comment: text("comment") }),
        paused_streams: Vec::deserialize(&state["indexOfInactiveTopics"]).unwrap_or_default(),
        changed_at,
    }
}

fn config(record: Record<serde_json::Map<String, Value>, IgnoredAny>) -> Result<TableConfig, String> {
    let section = |(key, field): (String, Value)| match field.as_str().map(str::trim_start) {
        Some(text) if text.starts_with(['{', '[']) => {
            embedded(&field).ok_or_else(|| format!("its {key} is not JSON")).map(|value| (key, value))
        }
        Some("true" | "false") => Ok((key, flag(&field).into())),
        _ => Ok((key, field)),
    };
    let mut config: Value = record.simple_fields.into_iter().map(section).collect::<Result<_, _>>()?;
    // ZooKeeper and the controller give the sections in different orders.
    config.as_object_mut().into_iter().for_each(serde_json::Map::sort_keys);
    Ok(TableConfig(config))
}

fn schema(record: Record<Value, IgnoredAny>) -> Result<Value, String> {
    embedded(&record.simple_fields["schemaJSON"]).ok_or_else(|| "its schemaJSON is not JSON".to_owned())
}

fn instance(id: &str, record: &Value, preferred: Scheme) -> Instance {
    let fields = &record["simpleFields"];
    Instance {
        id: id.to_owned(),
        tags: Vec::deserialize(&record["listFields"]["TAG_LIST"]).unwrap_or_default(),
        enabled: fields["HELIX_ENABLED"].is_null() || flag(&fields["HELIX_ENABLED"]),
        url: instance_url(id, fields, preferred),
        version: fields["pinotVersion"].as_str().filter(|text| *text != "UNKNOWN").map(str::to_owned),
        pool: record["mapFields"]["pool"]
            .as_object()
            .and_then(|by_tag| by_tag.values().next()?.as_str())
            .map(str::to_owned),
        queries_disabled: flag(&fields["queriesDisabled"]),
        shutdown_in_progress: flag(&fields["shutdownInProgress"]),
        ..Instance::default()
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use serde_json::json;

    use super::*;

    fn gzipped(text: &str) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    }

    fn read(path: &str, bytes: &[u8]) -> Update {
        update(Place::parse(path).unwrap(), Some(Ok((bytes, 0))), Scheme::Plain)
    }

    #[test]
    fn the_newer_pause_state_wins_in_a_plain_or_compressed_record() {
        for (state, paused) in [(json!(null), true), (json!(r#"{"paused": false}"#), false)] {
            let text = json!({
                "simpleFields": {"isTablePaused": "true", "pauseState": state}, "mapFields": {"a": {"s": "ONLINE"}},
            });
            for bytes in [text.to_string().into_bytes(), gzipped(&text.to_string())] {
                let Update::Ideal(_, Some(Ok(ideal))) = read("/IDEALSTATES/t_REALTIME", &bytes) else { panic!() };
                assert_eq!((ideal.pause.is_some(), ideal.enabled, ideal.layout.names().len()), (paused, true, 1));
            }
        }
        assert_eq!(Place::parse("/IDEALSTATES/brokerResource"), None);
    }

    #[test]
    fn a_damaged_record_is_named_and_never_quoted() {
        let half_section = json!({"simpleFields": {"tenants": "{\"password\": \"hunter2\""}}).to_string();
        for bytes in [&b""[..], b"hunter2", b"\"hunter2\"", &gzipped("{}")[..12], half_section.as_bytes()] {
            let Update::Config(_, Some(Err(unread))) = read("/PROPERTYSTORE/CONFIGS/TABLE/t_OFFLINE", bytes) else {
                panic!("{bytes:?} was accepted");
            };
            assert!(unread.reason.contains("TABLE/t_OFFLINE") && !unread.reason.contains("hunter2"), "{unread}");
        }
    }
}
