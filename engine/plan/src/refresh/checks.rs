//! The findings of a refresh.

use super::{HalfSnapshot, HalfWork, RefreshDetail, RefreshSnapshot, keys};
use crate::{
    checks::definitions::conflict,
    finding::{Checks, Finding, Level},
    model::{
        MINION_TAG, Remedy, TableConfig, Validation, flag, live_with_tag,
        structure::{Column, column, columns},
    },
    picture::Staleness,
    secrets,
    seen::Unread,
    words::{self, agree, bytes, count},
};

/// Pinot will not cut such a table's segments short, since its replicas could then disagree.
pub(super) fn refuses_commit(config: &TableConfig) -> bool {
    let upsert = &config.0["upsertConfig"];
    config.upsert_mode_is("PARTIAL")
        || flag(&upsert["dropOutOfOrderRecord"])
        || upsert["outOfOrderRecordColumn"].is_string()
}

pub(super) fn all(seen: &RefreshSnapshot, detail: &RefreshDetail) -> Checks {
    let mut checks = Checks::default();
    let halves = || seen.halves.iter().zip(&detail.halves);
    let config = |half: &HalfSnapshot| &seen.wanted.configs[&half.kind];
    let saves = detail.diff.as_ref().is_some_and(|diff| !diff.is_empty());
    if saves {
        checks.check("The edit undoes nobody else's", conflict(&seen.conflicts));
        let keys = keys::finding(&seen.live, &seen.wanted, &detail.conversions);
        checks.check("No key, and no column's shape, changes", keys.into_iter().chain(shapes(seen)));
        checks.check("Decant knows what each change does", effects(seen, detail));
    }
    if !detail.conversions.is_empty() {
        let each = seen.halves.iter().flat_map(|half| half.conversions.iter().map(move |own| (own, half)));
        checks.check(
            "Every value survives its new type",
            each.filter_map(|(own, half)| own.finding(config(half), half.kind)),
        );
        checks.add([mixed_types(detail)]);
    }
    if saves && !checks.any(Level::Blocker) {
        checks.check("Pinot accepts the config and the schema", validity(seen));
    }
    checks.check("Every server says how its replicas stand", detail.stale.iter().flat_map(replicas));
    let obstacles = halves().flat_map(|(half, work)| obstacles(seen, detail, half, work, saves));
    checks.check("Nothing else is working on the table", obstacles);
    if detail.rebuilds() {
        let found =
            halves().filter(|(_, work)| work.rebuilds).flat_map(|(half, work)| rebuild(half, work, config(half)));
        checks.check("Every segment can be rebuilt, with all its rows", found);
        checks.check("A minion is live", minion(seen));
        checks.check("The archives can be backed up", backup(seen, detail));
    } else if !saves && detail.stale.iter().all(|own| own.count() == Some(0)) {
        checks.add([Finding::note("refresh.nothing", "There is nothing to save, reload or rebuild")]);
    }
    checks
}

fn validity(seen: &RefreshSnapshot) -> Option<Finding> {
    let masks = secrets::masked_paths(&seen.wanted.configs_json());
    match &seen.validation {
        _ if !masks.is_empty() => Some(
            Finding::blocker("refresh.masked", "A masked value has no saved secret behind it")
                .remedy("Type the real value.")
                .about(masks),
        ),
        Ok(Validation::Rejected(why)) | Err(Unread { reason: why, .. }) => {
            Some(Finding::blocker("refresh.rejected", "Pinot does not accept the change").because(why))
        }
        Ok(Validation::Accepted { unrecognised }) => (!unrecognised.is_empty()).then(|| {
            Finding::warning(
                "refresh.dropped_keys",
                format!("Pinot will drop {}", count(unrecognised.len(), "setting")),
            )
            .because(format!("It does not know {}.", words::list(unrecognised)))
            .remedy("Check the spelling.")
            .about(unrecognised)
        }),
    }
}

fn shapes(seen: &RefreshSnapshot) -> Option<Finding> {
    let changed = columns(&seen.live.schema)
        .filter(|old| column(&seen.wanted.schema, old.name).is_some_and(|new| new.multi_value != old.multi_value));
    let changed = Vec::from_iter(changed.map(|old| old.name));
    (!changed.is_empty()).then(|| {
        Finding::blocker("refresh.multi_value", "A column cannot change between one value and a list")
            .because(format!("Neither a reload nor a rebuild converts {}.", words::list(&changed)))
            .remedy("Add a new column instead.")
    })
}

fn effects(seen: &RefreshSnapshot, detail: &RefreshDetail) -> Vec<Finding> {
    let with = |remedy| Vec::from_iter(detail.effects.iter().filter(|own| own.remedy == remedy).map(|own| &own.change));
    let (unknown, later) = (with(Remedy::Unrecognised), with(Remedy::NewSegmentsOnly));
    let removed = columns(&seen.live.schema).filter(|old| column(&seen.wanted.schema, old.name).is_none());
    let removed = Vec::from_iter(removed.map(|old| old.name));
    let shortens = |(kind, config): (&_, &TableConfig)| {
        let (before, after) = (config.retention_millis(*kind), seen.wanted.configs[kind].retention_millis(*kind));
        after.is_some_and(|after| before.is_none_or(|before| after < before))
    };
    let is_cut =
        |old: &Column| column(&seen.wanted.schema, old.name).is_some_and(|new| new.max_length() < old.max_length());
    let cut = Vec::from_iter(
        columns(&seen.live.schema).filter(|old| old.data_type == "STRING").filter(is_cut).map(|old| old.name),
    );
    let found = [
        (!cut.is_empty()).then(|| {
            let new = if detail.rebuilds() { Finding::blocker } else { Finding::warning };
            new("refresh.max_length", format!("A rebuild would cut the stored values of {}", words::list(&cut)))
                .because("Its maxLength becomes smaller, and Pinot shortens longer text without an error.")
        }),
        (!unknown.is_empty()).then(|| {
            Finding::warning("refresh.unrecognised", format!("Decant does not recognise {}", words::list(&unknown)))
                .because("It saves that, but cannot say whether existing segments follow.")
        }),
        (!removed.is_empty()).then(|| {
            Finding::warning("refresh.column_removed", format!("Queries that use {} will fail", words::list(&removed)))
                .because("The values of a removed column are lost when a segment is next rebuilt.")
        }),
        seen.live.configs.iter().any(shortens).then(|| {
            Finding::warning("refresh.retention", "Retention becomes shorter")
                .because("Pinot deletes the segments that are then too old, at its next retention run.")
        }),
        (!later.is_empty()).then(|| {
            let title = format!("{} will not reach old segments", count(later.len(), "change"));
            Finding::note("refresh.new_segments_only", title)
                .remedy("Ingest the data again if they must have it.")
                .about(later)
        }),
    ];
    found.into_iter().flatten().collect()
}

fn mixed_types(detail: &RefreshDetail) -> Finding {
    let columns = std::collections::BTreeSet::from_iter(detail.conversions.iter().map(|own| &own.column));
    Finding::warning(
        "refresh.mixed_types",
        format!("Queries on {} fail until every segment is converted", words::list(columns)),
    )
    .because("Sorting, grouping and selecting break while two types are mixed, so there is no canary.")
    .remedy("Run it at a quiet time.")
}

fn replicas(stale: &Staleness) -> Vec<Finding> {
    let Staleness { table, unknown, in_error, unanswered, errors, .. } = stale;
    let silent = (*unknown > 0).then(|| {
        Finding::warning("refresh.unanswered", format!("{} of {table} cannot be judged", count(*unknown, "replica")))
            .because(
                words::list(unanswered.iter().map(|(server, why)| format!("{server}: {}", why.trim_end_matches('.'))))
                    + ".",
            )
            .remedy("Until they can, the job ends unverified.")
    });
    let broken = (*in_error > 0).then(|| {
        let title = format!("{} of {table} {} in error", count(*in_error, "replica"), agree(*in_error, "is", "are"));
        Finding::warning("refresh.replica_errors", title)
            .because("A reload does not repair those.")
            .remedy("Reset them first, or the job ends unverified.")
            .about(errors.iter().map(|(segment, server)| format!("{segment} on {server}")))
    });
    silent.into_iter().chain(broken).collect()
}

fn obstacles(
    seen: &RefreshSnapshot,
    detail: &RefreshDetail,
    half: &HalfSnapshot,
    work: &HalfWork,
    saves: bool,
) -> Vec<Finding> {
    let (table, config) = (&work.table, &seen.wanted.configs[&half.kind]);
    let wants_commit = work.commits || detail.effects.iter().any(|effect| effect.table == *table && effect.commits);
    let found = [
        seen.picture.running_rebalance(table).map(|_| {
            Finding::warning("refresh.rebalancing", format!("{table} is being rebalanced"))
                .because("Replicas that are moving cannot be judged.")
        }),
        (saves && config.0["task"]["taskTypeConfigsMap"]["RefreshSegmentTask"].is_object()).then(|| {
            Finding::warning("refresh.scheduled_task", format!("{table} has a RefreshSegmentTask of its own"))
                .because("After any change, its next run overwrites archives with no backup and no check.")
        }),
        (work.needed.segments > 0 && flag(&config.0["tableIndexConfig"]["skipSegmentPreprocess"])).then(|| {
            Finding::blocker("refresh.preprocess_off", format!("Pinot leaves the segments of {table} as they are"))
                .remedy("Switch tableIndexConfig.skipSegmentPreprocess off.")
        }),
        (wants_commit && refuses_commit(config)).then(|| {
            let new = if work.commits { Finding::blocker } else { Finding::warning };
            new("refresh.cannot_commit", format!("Pinot will not force a commit of {table}")).because(
                "With partial upsert or out-of-order rules, consuming segments keep the old way until they are full.",
            )
        }),
    ];
    found.into_iter().flatten().collect()
}

fn rebuild(half: &HalfSnapshot, work: &HalfWork, config: &TableConfig) -> Vec<Finding> {
    let (table, segments) = (&work.table, &half.segments);
    let lacks = |at: &usize| segments.facts(*at).is_none_or(|facts| facts.only_on_servers);
    let unstored = Vec::from_iter((0..segments.len()).filter(lacks).map(|at| segments.layout().names().get(at)));
    let found = [
        (!unstored.is_empty()).then(|| {
            Finding::blocker(
                "refresh.no_archive",
                format!("{} of {table} cannot be rebuilt", count(unstored.len(), "segment")),
            )
            .because("A minion needs an archive in the deep store, and Pinot records none.")
            .remedy("Wait for Pinot to upload them, or reload instead.")
            .about(&unstored)
        }),
        config.row_filter().map(|filter| {
            Finding::warning("refresh.filter", format!("A rebuild drops the rows of {table} that match its filter"))
                .because(format!("It runs {filter} again."))
                .remedy("The job halts at the first segment whose row count changes.")
        }),
        config.is_upsert().then(|| {
            Finding::warning(
                "refresh.upsert_snapshots",
                format!("Rebuilt segments of {table} lose their key snapshots"),
            )
            .because("Servers must scan each again for its keys, which takes time and memory.")
        }),
    ];
    found.into_iter().flatten().collect()
}

fn minion(seen: &RefreshSnapshot) -> Option<Finding> {
    let instances = Vec::from_iter(seen.picture.instances.values().cloned());
    live_with_tag(&instances, MINION_TAG).next().is_none().then(|| {
        Finding::blocker("refresh.no_minion", "No minion is live")
            .because(format!("A rebuild runs on a minion with the tag {MINION_TAG}."))
            .remedy("Start one. Indexes and new columns need only a reload.")
    })
}

fn backup(seen: &RefreshSnapshot, detail: &RefreshDetail) -> Option<Finding> {
    let needed = detail.total(|half| if half.rebuilds { half.processed } else { Default::default() }).bytes;
    let unusable = |why: String| {
        Finding::blocker("refresh.backup_unusable", format!("The archives cannot be backed up to {}", seen.backup_to))
            .because(why)
            .remedy("Choose another directory or object store.")
    };
    match (&detail.backup_to, &seen.backup_room) {
        (None, _) => Some(
            Finding::warning("refresh.no_backup", "The archives are not backed up")
                .because("A rebuild overwrites the only archive of each segment, so it cannot be undone."),
        ),
        (_, Err(unread)) => Some(unusable(unread.reason.clone())),
        (_, Ok(room)) => room
            .filter(|room| *room < needed)
            .map(|room| unusable(format!("They take about {}, and {} are free.", bytes(needed), bytes(room)))),
    }
}
