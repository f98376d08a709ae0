//! Whether the source's data can arrive whole.

use std::collections::BTreeSet;

use super::{
    CopyData, CopyIntent, Derived, Manifest, SourceTable, Transfer, needs_edit, stream_checks::StreamChecks,
    verify::past_retention,
};
use crate::{
    Time,
    finding::{Checks, Code, Finding},
    model::{Amount, Definition, SHALLOW_RISK, SegmentListing, TableConfig, TableType, UploadLimit, VALID_MILLIS},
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
        let statuses = source.halves.get(&TableType::Realtime).into_iter().flat_map(|half| &half.segments);
        StreamChecks { old, new, kafka: &source.stream, manifest, intent }
            .run(checks, statuses.map(|segment| segment.status));
    }
    if intent.data == CopyData::Whole {
        if let Some((old, _)) = streams {
            checks.check("The source's offsets have no gap or overlap", offset_breaks(manifest, old));
        }
        checks.check("Every segment has a record", unrecorded(source.halves.values()));
        checks.check("Every segment has a file", missing_files(source, manifest));
        checks.check("The target's retention keeps every segment", purged(manifest, &derived.definition, now));
        checks.add(lifted_limits(manifest, &derived.definition));
        checks.add(time_range(source, manifest, intent));
        checks.add(transfer(source, manifest, intent));
    }
    checks.add(left_out(&derived.definition, intent));
    checks.add(schedules(derived));
    checks.add(logical_tables(source, intent));
}

fn time_range(source: &SourceTable, manifest: &Manifest, intent: &CopyIntent) -> Option<Finding> {
    let range = intent.range();
    if !range.is_limited() {
        return None;
    }
    let unfit = |cause: &str, remedy: &str| {
        Finding::blocker(Code::CopyRangeUnfit, "The time range does not fit this table").because(cause).remedy(remedy)
    };
    let stream = source.definition.realtime();
    let segments = source.halves.values().flat_map(|half| &half.segments);
    let finished: Vec<_> = segments.filter(|segment| segment.status.is_complete()).collect();
    let pinned = manifest.all_segments().count();
    if stream.is_some() && range.until.is_some() {
        return Some(unfit("The new table goes on consuming, so its range can have no end.", "Give only a start."));
    }
    if !finished.is_empty() && finished.iter().all(|segment| segment.end_millis.is_none()) {
        return Some(unfit("Its segments record no time.", "Copy it without a range."));
    }
    if stream.is_none() && pinned == 0 {
        return Some(unfit("No segment lies in the range.", "Widen it."));
    }
    let title = format!("The copy leaves out {}", count(finished.len().saturating_sub(pinned), "segment"));
    let cause = if stream.is_some_and(|config| config.is_keyed()) {
        "The target will not know their keys, so it can treat later rows differently from the source."
    } else {
        "The others are copied whole, so some rows from outside the range can come along."
    };
    let remedy = "Copy without a range if the two tables should agree.";
    Some(Finding::warning(Code::CopyTimeRange, title).because(cause).remedy(remedy))
}

fn transfer(source: &SourceTable, manifest: &Manifest, intent: &CopyIntent) -> Vec<Finding> {
    let from = &intent.from;
    let to = &intent.to;
    let caveat = match intent.transfer {
        Transfer::Through => return Vec::new(),
        Transfer::Pull => Finding::note(Code::CopyPulled, format!("The controller of {to} fetches the files itself"))
            .because(format!("It uses the addresses that the servers of {from} use, and its own credentials.")),
        Transfer::Shallow => {
            Finding::warning(Code::CopyShallow, format!("The copy will depend on the files of {from}"))
                .because(SHALLOW_RISK)
                .remedy(
                    if source.definition.configs.iter().any(|(kind, config)| config.retention_millis(*kind).is_some()) {
                        "The source has a retention, so make the copy deep before that purges what the target keeps."
                    } else {
                        "Make the copy deep before you drop or change the source."
                    },
                )
        }
    };
    let passing = manifest
        .by_half()
        .filter(|(kind, segment)| segment.only_on_servers || needs_edit(*kind, segment, intent.target_table()));
    let passing: Vec<&String> = passing.map(|(_, segment)| &segment.name).collect();
    let passing = (!passing.is_empty()).then(|| {
        Finding::warning(
            Code::CopyPassesThrough,
            format!("{} must pass through Decant all the same", count(passing.len(), "segment")),
        )
        .because("Their archives need a new name or their offsets, or only servers hold them.")
        .about(passing)
    });
    [caveat].into_iter().chain(passing).collect()
}

fn offset_breaks(manifest: &Manifest, source: &TableConfig) -> Option<Finding> {
    let remedy = if source.is_upsert() {
        "If a segment was deleted, reload the source first. Otherwise the copy shows the older rows that it hid, and is not verified."
    } else {
        "If the source should have those rows, restore them there first."
    };
    let breaks = manifest.breaks();
    (!breaks.is_empty()).then(|| {
        Finding::warning(Code::CopyOffsetGap, "The source's segments do not cover its stream evenly")
            .because("A segment was deleted or added by hand, or the source skipped or reset offsets. The copy gets the same segments, so it lacks or repeats the same rows.")
            .remedy(remedy)
            .about(breaks)
    })
}

/// The limits of the target's config that may refuse the source's segments.
pub(super) fn lifted_limits(manifest: &Manifest, target: &Definition) -> Option<Finding> {
    let mut settings = BTreeSet::new();
    for (kind, config) in &target.configs {
        let has_time_column = config.0["segmentsConfig"]["timeColumnName"].is_string();
        let is_odd = |time: Option<i64>| time.map_or(has_time_column, |time| !VALID_MILLIS.contains(&time));
        let mut segments = manifest.segments.get(kind).into_iter().flatten();
        let has_odd_times = segments.any(|segment| is_odd(segment.start_millis) || is_odd(segment.end_millis));
        // Pinot gives every dimension table a quota.
        let at_risk = [(UploadLimit::TimeCheck, has_odd_times), (UploadLimit::StorageQuota, !config.is_dimension())];
        for (limit, may_refuse) in at_risk {
            settings.extend(limit.in_force(config).filter(|_| may_refuse).map(|_| limit.setting()));
        }
    }
    (!settings.is_empty()).then(|| {
        Finding::note(Code::CopyLimitsLifted, format!("The job may turn {} off for a while", words::list(&settings)))
            .because("Pinot would refuse segments beyond the quota, or with times outside 1971 to 2071, although the source serves them.")
            .remedy("The settings are put back when the job stops or ends. A table over its quota then takes no new data.")
    })
}

fn logical_tables(source: &SourceTable, intent: &CopyIntent) -> Option<Finding> {
    let names = &source.logical_tables;
    (!names.is_empty()).then(|| {
        Finding::note(
            Code::CopyLogicalTable,
            format!("{} is also queried through {}", intent.table, words::list(names)),
        )
        .because("The copy of one table brings no logical table along.")
        .remedy("A migration of all its tables does.")
    })
}

pub fn unrecorded<'a>(halves: impl IntoIterator<Item = &'a SegmentListing>) -> Option<Finding> {
    let names = Vec::from_iter(halves.into_iter().flat_map(|half| &half.unrecorded));
    (!names.is_empty()).then(|| {
        Finding::blocker(Code::CopyNoRecord, format!("The source has no record of {}", count(names.len(), "segment")))
            .because("Queries get their rows, but nothing says which file holds them, so a copy would lack them.")
            .remedy("Push them again, or delete them from the source.")
            .about(names)
    })
}

pub(super) fn missing_files(source: &SourceTable, manifest: &Manifest) -> Vec<Finding> {
    let named = |wanted: fn(&crate::model::Segment) -> bool| -> Vec<String> {
        manifest.all_segments().filter(|segment| wanted(segment)).map(|segment| segment.name.clone()).collect()
    };
    let about = |segments: &[String], finding: fn(String) -> Finding| {
        (!segments.is_empty()).then(|| finding(count(segments.len(), "segment")).about(segments))
    };
    let findings = [
        about(&source.without_file, |segments| {
            Finding::blocker(Code::CopyNoFile, format!("No file exists for {segments}"))
                .because("The deep store lacks them, and no server can supply a replica.")
                .remedy("Bring back a server that holds them, push them again, or delete them from the source.")
        }),
        about(&source.file_unknown, |segments| {
            Finding::warning(Code::CopyFileUnknown, format!("The files of {segments} could not be confirmed"))
                .because("They have no replica online, and the deep store did not answer for them.")
                .remedy("Bring their servers back. If a file is missing, the copy stops there.")
        }),
        about(&named(|segment| segment.encrypted), |segments| {
            Finding::blocker(Code::CopyEncrypted, format!("The deep store encrypts {segments}"))
                .because("Decant cannot read or check encrypted archives.")
                .remedy("Copy the definition alone, and push the data again.")
        }),
        about(&named(|segment| segment.only_on_servers), |segments| {
            Finding::note(Code::CopyFromServers, format!("Only servers hold {segments}"))
                .because("Decant fetches them from a replica.")
                .remedy("It must be able to reach the servers' admin ports.")
        }),
    ];
    findings.into_iter().flatten().collect()
}

pub(super) fn purged(manifest: &Manifest, target: &Definition, now: Time) -> Option<Finding> {
    let expired = manifest.segments.iter().flat_map(|(kind, segments)| {
        let retention = target.configs.get(kind).and_then(|config| config.retention_millis(*kind));
        segments.iter().filter(move |segment| past_retention(segment, retention, now))
    });
    let expired: Vec<_> = expired.collect();
    let amount = Amount::of(expired.iter().copied());
    (amount.segments > 0).then(|| {
        Finding::warning(
            Code::CopyRetention,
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
            Finding::blocker(Code::CopyNoStream, "An offline table has no watermarks")
                .because("It reads no stream, so nothing would arrive.")
                .remedy("Copy the whole table, or the definition alone."),
        ),
        (CopyData::FromWatermarks, Some(_)) => Some(
            Finding::warning(Code::CopyHistoryLeftOut, "The copy will lack the table's history")
                .because("It gets only the rows from the watermarks on, so its answers will differ from the source's.")
                .remedy("Choose the whole table if they should agree."),
        ),
        (CopyData::Definition, Some(config)) => Some(
            Finding::warning(Code::CopyConsumesAfresh, "The new table starts consuming at once")
                .because(format!(
                    "Its config makes it start at \"{}\", which has nothing to do with where the source is.",
                    config
                        .stream_settings("consumer.prop.auto.offset.reset")
                        .into_iter()
                        .flatten()
                        .next()
                        .unwrap_or("largest"),
                ))
                .remedy("Choose the whole table if its answers should agree with the source's."),
        ),
        _ => None,
    }
}

pub(super) fn schedules(derived: &Derived) -> Option<Finding> {
    (!derived.unscheduled.is_empty()).then(|| {
        Finding::warning(
            Code::CopySchedulesOff,
            format!("The target will not schedule {}", words::list(&derived.unscheduled)),
        )
        .because("A task that starts without its watermark can process the copied data again.")
        .remedy(
            "Choose to keep the schedules, which carries the watermarks over. A controller with \
                 controller.task.frequencyPeriod set runs tasks even without a schedule.",
        )
        .about(&derived.unscheduled)
    })
}
