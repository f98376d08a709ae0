//! The findings of a refresh.

use std::collections::BTreeSet;

use super::{
    HalfSnapshot, HalfWork, RefreshDetail, RefreshSnapshot, keys, promise, refill, refusals, stream, trial::Risks,
};
use crate::{
    Time,
    checks::definitions::conflict,
    finding::{Checks, Code, Finding, Level},
    model::{
        Amount, MINION_TAG, Remedy, TableConfig, Validation, flag,
        structure::{Column, column, columns},
    },
    picture::Staleness,
    secrets,
    seen::Unread,
    words::{self, agree, bytes, count, number},
};

pub(super) fn all(seen: &RefreshSnapshot, detail: &RefreshDetail, now: Time) -> Checks {
    let mut checks = Checks::default();
    let halves = || seen.halves.iter().zip(&detail.halves);
    let config = |half: &HalfSnapshot| &seen.wanted.configs[&half.kind];
    if detail.saves() {
        checks.check("The edit undoes nobody else's", conflict(&seen.conflicts));
        let keys = keys::finding(&seen.live, &seen.wanted, &detail.conversions);
        checks.check("No key, and no column's shape, changes", keys.into_iter().chain(shapes(seen)));
        checks
            .check("Decant knows what each change does", effects(seen, detail).into_iter().chain(retention(seen, now)));
        checks.check("Old rows keep their meaning, and new columns get their values", promise::findings(seen, detail));
        checks.check("Pinot saves the change as it is", refusals::of_saving(seen));
    }
    let risks = detail.diff.as_ref().map(Risks::of).unwrap_or_default();
    for (half, work) in halves() {
        if work.consumes_otherwise {
            checks.check("Consumers can go on from where they are", stream::findings(seen, half, work, risks));
        }
        checks.add(refill::findings(half, work));
        checks.add(refusals::quota(seen, half, work));
    }
    if !detail.conversions.is_empty() {
        let mut findings = Vec::new();
        for half in &seen.halves {
            findings.extend(half.conversions.iter().filter_map(|change| change.finding(config(half), half.kind)));
        }
        checks.check("Every value survives its new type", findings);
        checks.add([mixed_types(detail)]);
    }
    if detail.saves() && !checks.any(Level::Blocker) {
        checks.check("Pinot accepts the config and the schema", validity(seen));
    }
    checks.check("Every server says how its replicas stand", detail.stale.iter().flat_map(replicas));
    let obstacles = halves().flat_map(|(half, work)| obstacles(seen, detail, work, config(half)));
    checks.check("Nothing else is working on the table", obstacles);
    if detail.rebuilds() {
        let findings =
            halves().filter(|(_, work)| work.rebuilds).flat_map(|(half, work)| rebuild(half, work, config(half)));
        checks.check("Every segment can be rebuilt, with all its rows", findings);
        checks.check("A minion is live, and takes tasks", minion(seen, detail));
        checks.check("The archives can be backed up", backup(seen, detail));
    } else if !detail.saves()
        && detail.effects.is_empty()
        && detail.stale.iter().all(|staleness| staleness.count() == Some(0))
    {
        checks.add([Finding::note(Code::RefreshNothing, "There is nothing to save, reload or rebuild")]);
    }
    checks
}

fn validity(seen: &RefreshSnapshot) -> Option<Finding> {
    let masks = secrets::masked_paths(&seen.wanted.configs_json());
    if !masks.is_empty() {
        let finding = Finding::blocker(Code::RefreshMasked, "A masked value has no saved secret behind it");
        return Some(finding.remedy("Type the real value.").about(masks));
    }
    if let Ok(Validation::Rejected(_)) = seen.validation
        && let Some(finding) = refusals::unreadable_default(&seen.wanted.schema)
    {
        return Some(finding);
    }
    match &seen.validation {
        Ok(Validation::Rejected(why)) | Err(Unread { reason: why, .. }) => {
            Some(Finding::blocker(Code::RefreshRejected, "Pinot does not accept the change").because(why))
        }
        Ok(Validation::Accepted { unrecognised }) if unrecognised.is_empty() => None,
        Ok(Validation::Accepted { unrecognised }) => Some(
            Finding::warning(
                Code::RefreshDroppedKeys,
                format!("Pinot will drop {}", count(unrecognised.len(), "setting")),
            )
            .because(format!("It does not know {}.", words::list(unrecognised)))
            .remedy("Check the spelling.")
            .about(unrecognised),
        ),
    }
}

/// The columns of both schemas whose old and new form satisfy `test`.
fn changed_columns(seen: &RefreshSnapshot, test: fn(Column, Column) -> bool) -> Vec<&str> {
    let is_changed = |old: &Column| column(&seen.wanted.schema, old.name).is_some_and(|new| test(*old, new));
    columns(&seen.live.schema).filter(is_changed).map(|old| old.name).collect()
}

fn shapes(seen: &RefreshSnapshot) -> Option<Finding> {
    let changed = changed_columns(seen, |old, new| old.multi_value != new.multi_value);
    (!changed.is_empty()).then(|| {
        Finding::blocker(Code::RefreshMultiValue, "A column cannot change between one value and a list")
            .because(format!("Neither a reload nor a rebuild converts {}.", words::list(&changed)))
            .remedy("Add a new column instead.")
    })
}

fn changes_with(detail: &RefreshDetail, remedy: Remedy) -> Vec<&String> {
    detail.effects.iter().filter(|effect| effect.remedy == remedy).map(|effect| &effect.change).collect()
}

fn effects(seen: &RefreshSnapshot, detail: &RefreshDetail) -> Vec<Finding> {
    let mut findings = Vec::new();
    let cut = changed_columns(seen, |old, new| old.data_type == "STRING" && new.max_length() < old.max_length());
    if !cut.is_empty() {
        let new = if detail.rebuilds() { Finding::blocker } else { Finding::warning };
        findings.push(
            new(Code::RefreshMaxLength, format!("A rebuild would cut the stored values of {}", words::list(&cut)))
                .because("Its maxLength becomes smaller, and Pinot shortens longer text without an error."),
        );
    }
    let unknown = changes_with(detail, Remedy::Unrecognised);
    if !unknown.is_empty() {
        findings.push(
            Finding::warning(Code::RefreshUnrecognised, format!("Decant does not recognise {}", words::list(&unknown)))
                .because("It saves that, but cannot say whether existing segments follow."),
        );
    }
    let names = columns(&seen.live.schema).map(|old| old.name);
    let removed: Vec<&str> = names.filter(|name| column(&seen.wanted.schema, name).is_none()).collect();
    if !removed.is_empty() {
        findings.push(
            Finding::warning(
                Code::RefreshColumnRemoved,
                format!("Queries that use {} will fail", words::list(&removed)),
            )
            .because("The values of a removed column are lost when a segment is next rebuilt."),
        );
    }
    let later = changes_with(detail, Remedy::NewSegmentsOnly);
    if !later.is_empty() {
        let title = format!("{} will not reach old segments", count(later.len(), "change"));
        findings.push(
            Finding::note(Code::RefreshNewSegmentsOnly, title)
                .remedy("Ingest the data again if they must have it.")
                .about(later),
        );
    }
    findings
}

fn retention(seen: &RefreshSnapshot, now: Time) -> Option<Finding> {
    let mut purged = Amount::default();
    let mut all = Amount::default();
    let mut is_shorter = false;
    for half in &seen.halves {
        let before = seen.live.configs[&half.kind].retention_millis(half.kind).unwrap_or(i64::MAX);
        let after = seen.wanted.configs[&half.kind].retention_millis(half.kind);
        let Some(after) = after.filter(|after| *after < before) else { continue };
        is_shorter = true;
        for at in 0..half.segments.len() {
            let end = half.segments.facts(at).filter(|facts| facts.status.is_complete()).map(|facts| facts.end_millis);
            all += half.segments.amount_of(at);
            if end.and_then(|end| end.get()).is_some_and(|end| now.timestamp_millis() - end > after) {
                purged += half.segments.amount_of(at);
            }
        }
    }
    let finding = match purged.segments {
        0 => {
            Finding::warning(Code::RefreshRetention, "Retention becomes shorter").because("No segment is too old yet.")
        }
        segments => {
            let title =
                format!("The shorter retention deletes {} of {}", number(segments), count(all.segments, "segment"));
            let rows = format!("{} of {}", number(purged.rows), count(all.rows, "row"));
            Finding::warning(Code::RefreshRetention, title)
                .because(format!("Pinot does that at its next retention run. They hold {rows}."))
        }
    };
    is_shorter.then_some(finding)
}

fn mixed_types(detail: &RefreshDetail) -> Finding {
    let columns: BTreeSet<&String> = detail.conversions.iter().map(|conversion| &conversion.column).collect();
    let title = format!("Queries on {} fail until every segment is converted", words::list(columns));
    Finding::warning(Code::RefreshMixedTypes, title)
        .because("Sorting, grouping and selecting break while two types are mixed, so there is no canary.")
        .remedy("Run it at a quiet time.")
}

fn replicas(staleness: &Staleness) -> Vec<Finding> {
    let Staleness { table, unknown, in_error, unanswered, errors, .. } = staleness;
    let mut findings = Vec::new();
    if *unknown > 0 {
        let causes = unanswered.iter().map(|(server, why)| format!("{server}: {}", why.trim_end_matches('.')));
        findings.push(
            Finding::warning(
                Code::RefreshUnanswered,
                format!("{} of {table} cannot be judged", count(*unknown, "replica")),
            )
            .because(format!("{}.", words::list(causes)))
            .remedy("Until they can, the job ends unverified."),
        );
    }
    if *in_error > 0 {
        let title = format!("{} of {table} {} in error", count(*in_error, "replica"), agree(*in_error, "is", "are"));
        findings.push(
            Finding::warning(Code::RefreshReplicaErrors, title)
                .because("A reload does not repair those.")
                .remedy("Reset them first, or the job ends unverified.")
                .about(errors.iter().map(|(segment, server)| format!("{segment} on {server}"))),
        );
    }
    findings
}

fn obstacles(seen: &RefreshSnapshot, detail: &RefreshDetail, work: &HalfWork, config: &TableConfig) -> Vec<Finding> {
    let table = &work.table;
    let mut findings = Vec::new();
    if seen.picture.running_rebalance(table).is_some() {
        findings.push(
            Finding::warning(Code::RefreshRebalancing, format!("{table} is being rebalanced"))
                .because("Replicas that are moving cannot be judged."),
        );
    }
    if detail.saves() && config.tasks().any(|task| task == "RefreshSegmentTask") {
        findings.push(
            Finding::warning(Code::RefreshScheduledTask, format!("{table} has a RefreshSegmentTask of its own"))
                .because("After any change, its next run overwrites archives with no backup and no check."),
        );
    }
    if work.needed.segments > 0 && flag(&config.0["tableIndexConfig"]["skipSegmentPreprocess"]) {
        findings.push(
            Finding::blocker(Code::RefreshPreprocessOff, format!("Pinot leaves the segments of {table} as they are"))
                .remedy("Switch tableIndexConfig.skipSegmentPreprocess off."),
        );
    }
    let wants_commit = work.commits || detail.effects.iter().any(|effect| effect.table == *table && effect.commits);
    if wants_commit && config.refuses_forced_commits() {
        let new = if work.commits { Finding::blocker } else { Finding::warning };
        findings.push(new(Code::RefreshCannotCommit, format!("Pinot will not force a commit of {table}")).because(
            "With partial upsert or out-of-order rules, consuming segments keep the old way until they are full.",
        ));
    }
    findings
}

fn rebuild(half: &HalfSnapshot, work: &HalfWork, config: &TableConfig) -> Vec<Finding> {
    let table = &work.table;
    let mut findings = Vec::new();
    let mut unstored = Vec::new();
    for (at, segment) in half.segments.layout().names().iter().enumerate() {
        if half.segments.facts(at).is_none_or(|facts| facts.only_on_servers) {
            unstored.push(segment);
        }
    }
    if !unstored.is_empty() {
        let title = format!("{} of {table} cannot be rebuilt", count(unstored.len(), "segment"));
        findings.push(
            Finding::blocker(Code::RefreshNoArchive, title)
                .because("A minion needs an archive in the deep store, and Pinot records none.")
                .remedy("Wait for Pinot to upload them, or reload instead.")
                .about(&unstored),
        );
    }
    if !half.archives_elsewhere.is_empty() {
        findings.push(
            Finding::blocker(Code::RefreshNoArchive, format!("Archives of {table} cannot be backed up"))
                .because("They are not in the controller's deep store, as after a push of metadata or a shallow copy.")
                .remedy("Push them as files, or make the copy deep. Or rebuild with no backup.")
                .about(&half.archives_elsewhere),
        );
    }
    findings.extend(refusals::strange_times(half, work, config));
    if let Some(filter) = config.row_filter() {
        findings.push(
            Finding::warning(Code::RefreshFilter, format!("A rebuild drops the rows of {table} that match its filter"))
                .because(format!("It runs {filter} again."))
                .remedy("The job halts at the first segment whose row count changes."),
        );
    }
    if config.is_upsert() {
        let title = format!("Rebuilt segments of {table} lose their key snapshots");
        findings.push(
            Finding::warning(Code::RefreshUpsertSnapshots, title)
                .because("Servers must scan each again for its keys, which takes time and memory."),
        );
    }
    findings
}

fn minion(seen: &RefreshSnapshot, detail: &RefreshDetail) -> Option<Finding> {
    if detail.minion_tag.is_none() {
        let finding = Finding::blocker(Code::RefreshNoMinion, "No minion is live")
            .because(format!(
                "A rebuild runs on a minion with the tag {MINION_TAG}, or with one that the table's tasks name."
            ))
            .remedy("Start one. Indexes and new columns need only a reload.");
        return Some(finding);
    }
    seen.rebuilds_are_stopped.then(|| {
        Finding::blocker(Code::RefreshQueueStopped, "Pinot's queue of refresh tasks has been stopped")
            .because("It makes no task until the queue is resumed.")
            .remedy("Ask why, and resume it with PUT /tasks/RefreshSegmentTask/resume.")
    })
}

fn backup(seen: &RefreshSnapshot, detail: &RefreshDetail) -> Option<Finding> {
    let overwritten = detail.total(|half| if half.rebuilds { half.processed } else { Default::default() });
    if detail.backup_to.is_none() {
        let segments = count(overwritten.segments, "segment");
        let finding = Finding::warning(Code::RefreshNoBackup, "The archives are not backed up");
        return Some(
            finding.because(format!("A rebuild overwrites the only archive of {segments}, so it cannot be undone.")),
        );
    }
    let cause = match &seen.backup_room {
        Err(unread) => unread.reason.clone(),
        Ok(Some(room)) if *room < overwritten.bytes => {
            format!("They take about {}, and {} are free.", bytes(overwritten.bytes), bytes(*room))
        }
        Ok(_) => return None,
    };
    let title = format!("The archives cannot be backed up to {}", seen.backup_to);
    Some(
        Finding::blocker(Code::RefreshBackupUnusable, title)
            .because(cause)
            .remedy("Choose another directory or object store."),
    )
}
