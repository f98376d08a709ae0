//! The settings that decide which row of a key counts in an upsert or dedup table.
//!
//! Pinot 1.5 refuses a change of most of them. Earlier versions accept it, and then give wrong answers.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Conversion;
use crate::{
    finding::{Code, Finding},
    model::{Definition, TableConfig, flag, structure::items},
    words,
};

/// By name, with Pinot's defaults filled in.
type KeySettings = BTreeMap<&'static str, Value>;

const PRIMARY_KEY: &str = "primaryKeyColumns";
const COMPARISON: &str = "upsertConfig.comparisonColumns";
const DEDUP_TIME: &str = "dedupConfig.dedupTimeColumn";
const DELETE_COLUMN: &str = "upsertConfig.deleteRecordColumn";

pub(super) fn finding(live: &Definition, wanted: &Definition, conversions: &[Conversion]) -> Option<Finding> {
    let mut changed = Vec::new();
    for (kind, config) in &live.configs {
        let before = key_settings(&live.schema, config);
        let after = key_settings(&wanted.schema, wanted.configs.get(kind).unwrap_or(config));
        changed.extend(changes(&before, &after).map(str::to_owned));
        let key_columns: Vec<&Value> =
            [PRIMARY_KEY, COMPARISON, DEDUP_TIME].iter().filter_map(|name| before.get(name)).flat_map(items).collect();
        let retyped = conversions.iter().filter(|conversion| key_columns.contains(&&json!(conversion.column)));
        changed.extend(retyped.map(|conversion| format!("the type of {}", conversion.column)));
    }
    changed.sort();
    changed.dedup();
    if changed.is_empty() {
        return None;
    }
    let finding = Finding::blocker(Code::RefreshUpsertKey, "The rules of upsert or dedup would change")
        .because(format!(
            "With a change of {}, servers would match old and new rows by different rules, and answers would be wrong.",
            words::list(&changed)
        ))
        .remedy("Make a new table, and ingest into it again.");
    Some(finding.about(&changed))
}

fn changes<'a>(before: &'a KeySettings, after: &'a KeySettings) -> impl Iterator<Item = &'static str> + 'a {
    // No stored row is marked as deleted, so a first delete column is safe.
    let matters = |name: &&str| *name != DELETE_COLUMN || before.contains_key(name);
    before.keys().chain(after.keys()).copied().filter(|name| before.get(name) != after.get(name)).filter(matters)
}

fn key_settings(schema: &Value, config: &TableConfig) -> KeySettings {
    let mut settings = KeySettings::new();
    let time_column = &config.0["segmentsConfig"]["timeColumnName"];
    if config.is_keyed() {
        settings.insert(PRIMARY_KEY, schema[PRIMARY_KEY].clone());
    }
    if config.is_upsert() {
        let upsert = &config.0["upsertConfig"];
        let compared = items(&upsert["comparisonColumns"]).chain([&upsert["comparisonColumn"]]);
        settings.extend([
            ("upsertConfig.mode", constant(&upsert["mode"], "FULL")),
            ("upsertConfig.hashFunction", constant(&upsert["hashFunction"], "NONE")),
            (COMPARISON, columns_or(compared, time_column)),
            (DELETE_COLUMN, upsert["deleteRecordColumn"].clone()),
            ("upsertConfig.dropOutOfOrderRecord", flag(&upsert["dropOutOfOrderRecord"]).into()),
            ("upsertConfig.outOfOrderRecordColumn", upsert["outOfOrderRecordColumn"].clone()),
        ]);
    }
    if config.upsert_mode_is("PARTIAL") {
        let upsert = &config.0["upsertConfig"];
        let strategies = upsert["partialUpsertStrategies"].as_object().into_iter().flatten();
        let strategies = strategies.map(|(column, strategy)| (column.clone(), constant(strategy, "")));
        let default_strategy = constant(&upsert["defaultPartialUpsertStrategy"], "OVERWRITE");
        settings.insert("upsertConfig.partialUpsertStrategies", strategies.collect());
        settings.insert("upsertConfig.defaultPartialUpsertStrategy", default_strategy);
    }
    if config.is_dedup() {
        let dedup = &config.0["dedupConfig"];
        settings.insert("dedupConfig.hashFunction", constant(&dedup["hashFunction"], "NONE"));
        settings.insert(DEDUP_TIME, columns_or([&dedup["dedupTimeColumn"]], time_column));
    }
    settings.retain(|_, value| !value.is_null());
    settings
}

/// One of Java's enum constants, whatever its case.
fn constant(value: &Value, default: &str) -> Value {
    value.as_str().unwrap_or(default).to_ascii_uppercase().into()
}

/// The columns that are named. Without any, Pinot uses the time column, which is marked since naming it is a change too.
fn columns_or<'a>(named: impl IntoIterator<Item = &'a Value>, time_column: &Value) -> Value {
    let named: Vec<&Value> = named.into_iter().filter(|name| name.is_string()).collect();
    if named.is_empty() { json!([time_column, {"by": "default"}]) } else { json!(named) }
}
