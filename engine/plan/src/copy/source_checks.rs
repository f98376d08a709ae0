//! Whether the source's data can arrive whole.

use super::{CopyData, CopyIntent, Derived, Manifest, SourceTable, verify::past_retention};
use crate::{
    Time,
    finding::{Checks, Finding},
    model::{Amount, Definition, TableConfig, TableType, flag},
    words::{self, count},
};

pub(super) fn run(
    checks: &mut Checks,
    source: &SourceTable,
    manifest: &Manifest,
    derived: &Derived,
    intent: &CopyIntent,
    now: Time,
) {
    let streams = source.definition.realtime().zip(derived.definition.realtime());
    if let Some((old, new)) = streams.filter(|_| intent.data != CopyData::Definition) {
        checks.check("This kind of table can be copied exactly", unsupported(old).or_else(|| unsupported(new)));
        checks.check("Both tables read the same topic", other_stream(old, new));
        checks.check("Every partition has a watermark", no_watermarks(manifest));
    }
    if intent.data == CopyData::Whole {
        if streams.is_some() {
            checks.check("The source's offsets have no gap or overlap", offset_breaks(manifest));
        }
        checks.check("Every segment has a file", missing_files(source, manifest));
        checks.check("The target's retention keeps every segment", purged(manifest, &derived.definition, now));
    }
    checks.add(left_out(&derived.definition, intent));
    checks.add(schedules(derived));
}

fn unsupported(config: &TableConfig) -> Option<Finding> {
    let upsert = &config.0["upsertConfig"];
    let kafka =
        |stream: &serde_json::Value| stream["streamType"].as_str().is_some_and(|t| t.eq_ignore_ascii_case("kafka"));
    let cause = if config.upsert_mode_is("PARTIAL") {
        "It is a partial-upsert table, which Pinot refuses to pause."
    } else if config.is_upsert()
        && (flag(&upsert["dropOutOfOrderRecord"]) || upsert["outOfOrderRecordColumn"].is_string())
    {
        "It is an upsert table that drops or flags late rows, which Pinot refuses to pause."
    } else if config.is_dedup() {
        "It is a dedup table, and Decant cannot yet prove that both sides drop the same rows."
    } else if config.is_pauseless() {
        "It uses pauseless ingestion, which Decant cannot yet start at an exact offset."
    } else if config.streams().len() != 1 {
        "It does not read exactly one topic."
    } else if !config.streams().iter().all(kafka) {
        "It reads a stream other than Kafka."
    } else {
        return None;
    };
    let finding = Finding::blocker("copy.unsupported", "This table's data cannot be copied exactly");
    Some(finding.because(cause).remedy("Copy the definition alone, and let the target ingest afresh."))
}

fn other_stream(old: &TableConfig, new: &TableConfig) -> Option<Finding> {
    let differs = |setting| old.stream_setting(setting) != new.stream_setting(setting);
    let bootstrap = |config: &TableConfig| config.streams().first().map(|stream| stream["bootstrap.servers"].clone());
    if differs("topic.name") {
        let finding = Finding::blocker("copy.other_topic", "The target would read a different topic");
        Some(
            finding
                .because("The source's offsets mean nothing there.")
                .remedy("Keep the topic, or copy the definition alone."),
        )
    } else if differs("broker.list") || bootstrap(old) != bootstrap(new) {
        let finding = Finding::warning("copy.other_brokers", "The target reaches Kafka at a different address");
        Some(
            finding
                .because("A mirror of a topic has different offsets, so rows would be lost or doubled.")
                .remedy("Go on only if both addresses lead to the same Kafka cluster."),
        )
    } else {
        None
    }
}

fn no_watermarks(manifest: &Manifest) -> Option<Finding> {
    let finding = Finding::blocker("copy.no_watermark", "The source does not say where its stream continues");
    if !manifest.unreadable_offsets.is_empty() {
        let cause = format!(
            "The offsets of {} are missing or are not numbers.",
            count(manifest.unreadable_offsets.len(), "segment")
        );
        Some(finding.because(cause).remedy("Copy the definition alone.").about(&manifest.unreadable_offsets))
    } else if manifest.partitions.is_empty() {
        Some(
            finding
                .because("It has no consuming or committed segment.")
                .remedy("Resume its consumption, or copy the definition alone."),
        )
    } else {
        None
    }
}

fn offset_breaks(manifest: &Manifest) -> Option<Finding> {
    (!manifest.breaks.is_empty()).then(|| {
        Finding::blocker("copy.offset_gap", "The source's segments do not cover its stream evenly")
            .because("A segment was deleted or added by hand, or the source skipped expired rows. A copy could not be proved whole.")
            .remedy("Restore the segments on the source, or copy only from the watermarks on.")
            .about(&manifest.breaks)
    })
}

fn missing_files(source: &SourceTable, manifest: &Manifest) -> Vec<Finding> {
    let named = |wanted: fn(&crate::model::Segment) -> bool| -> Vec<String> {
        manifest.all_segments().filter(|segment| wanted(segment)).map(|segment| segment.name.clone()).collect()
    };
    let about = |segments: &[String], finding: fn(String) -> Finding| {
        (!segments.is_empty()).then(|| finding(count(segments.len(), "segment")).about(segments))
    };
    let findings = [
        about(&source.without_file, |segments| {
            Finding::blocker("copy.no_file", format!("No file exists for {segments}"))
                .because("The deep store lacks them, and no server can supply a replica.")
                .remedy("Bring back a server that holds them, push them again, or delete them from the source.")
        }),
        about(&source.file_unknown, |segments| {
            Finding::warning("copy.file_unknown", format!("The files of {segments} could not be confirmed"))
                .because("They have no replica online, and the deep store did not answer for them.")
                .remedy("Bring their servers back. If a file is missing, the copy stops there.")
        }),
        about(&named(|segment| segment.encrypted), |segments| {
            Finding::blocker("copy.encrypted", format!("The deep store encrypts {segments}"))
                .because("Decant cannot read or check encrypted archives.")
                .remedy("Copy the definition alone, and push the data again.")
        }),
        about(&named(|segment| segment.only_on_servers), |segments| {
            Finding::note("copy.from_servers", format!("Only servers hold {segments}"))
                .because("Decant fetches them from a replica.")
                .remedy("It must be able to reach the servers' admin ports.")
        }),
    ];
    findings.into_iter().flatten().collect()
}

fn purged(manifest: &Manifest, target: &Definition, now: Time) -> Option<Finding> {
    let expired = manifest.segments.iter().flat_map(|(kind, segments)| {
        let retention = target.configs.get(kind).and_then(|config| config.retention_millis(*kind));
        segments.iter().filter(move |segment| past_retention(segment, retention, now))
    });
    let expired: Vec<_> = expired.collect();
    let amount = Amount::of(expired.iter().copied());
    (amount.segments > 0).then(|| {
        Finding::warning(
            "copy.retention",
            format!("The target's retention will purge {}", count(amount.segments, "copied segment")),
        )
        .because(format!("Their {} are older than its config allows.", count(amount.rows, "row")))
        .remedy("To keep them, raise retentionTimeValue in the target's config.")
        .about(expired.iter().map(|segment| &segment.name))
    })
}

fn left_out(target: &Definition, intent: &CopyIntent) -> Option<Finding> {
    match (intent.data, target.configs.get(&TableType::Realtime)) {
        (CopyData::FromWatermarks, None) => Some(
            Finding::blocker("copy.no_stream", "An offline table has no watermarks")
                .because("It reads no stream, so nothing would arrive.")
                .remedy("Copy the whole table, or the definition alone."),
        ),
        (CopyData::FromWatermarks, Some(_)) => Some(
            Finding::warning("copy.history_left_out", "The copy will lack the table's history")
                .because("It gets only the rows from the watermarks on, so its answers will differ from the source's.")
                .remedy("Choose the whole table if they should agree."),
        ),
        (CopyData::Definition, Some(config)) => Some(
            Finding::warning("copy.consumes_afresh", "The new table starts consuming at once")
                .because(format!(
                    "Its config makes it start at \"{}\", which has nothing to do with where the source is.",
                    config.stream_setting("consumer.prop.auto.offset.reset").unwrap_or("largest"),
                ))
                .remedy("Choose the whole table if its answers should agree with the source's."),
        ),
        _ => None,
    }
}

fn schedules(derived: &Derived) -> Option<Finding> {
    (!derived.unscheduled.is_empty()).then(|| {
        Finding::warning(
            "copy.schedules_off",
            format!("The target will not schedule {}", words::list(&derived.unscheduled)),
        )
        .because("Task watermarks are not copied, and a task that starts afresh can process the copied data again.")
        .remedy(
            "Restore each schedule once that is safe. A controller with controller.task.frequencyPeriod set runs \
                 tasks even without one; in that case remove them from the target's config.",
        )
        .about(&derived.unscheduled)
    })
}
