//! The plan for a table that is alive, and has lost some segments.

use std::collections::HashSet;

use super::{RecoverDetail, RecoverIntent, RecoverStep, SeenRecovery};
use crate::{
    finding::{Code, Finding},
    model::{TableConfig, TableType, digest::Term, structure},
    operations::copy::{
        anchor::PARKING_FILTER,
        backup::{
            Contents,
            lost::{LivingTable, Names, Sorted},
        },
        source_checks,
    },
    review::{Call, Planned, Step},
    words::{self, count},
};

pub(super) fn complete(
    plan: &mut Planned<RecoverDetail>,
    seen: &SeenRecovery,
    living: &LivingTable,
    sorted: &Sorted,
    intent: &RecoverIntent,
) {
    let RecoverIntent { cluster, table, .. } = intent;
    let pinned = &seen.contents.pinned;
    plan.detail.lost = sorted.lost.clone();
    let checks = &mut plan.review.checks;
    let obstacle = only_record(&sorted.only_record).or_else(|| nothing_lost(&plan.detail, sorted, intent));
    checks.check("The table has lost segments that can come back", obstacle);
    checks.check("No newer segment has their rows", doubtful(&sorted.doubtful));
    checks.check("The saved columns are still there", changed_columns(&seen.contents, living));
    checks.add(unfit(living, intent));
    checks.add(forgotten_keys(living, &sorted.lost));
    checks.add(source_checks::lifted_limits(pinned, &living.definition));
    checks.add((!sorted.superseded.is_empty()).then(|| {
        Finding::note(
            Code::RecoverLeftOut,
            format!("{} will not come back", count(sorted.superseded.len(), "saved segment")),
        )
        .because("They are past the retention, or the table has a newer version of them or their offsets.")
        .about(names(&sorted.superseded))
    }));
    let uploads = [
        Call::write(cluster, format!("POST /v2/segments?tableName={table}")),
        Call::write(cluster, format!("PUT /tables/{table}, if its quota or its check of times refuses a segment")),
    ];
    plan.review.digests_a_sample = pinned.scan().is_sampled();
    plan.review.steps = vec![
        Step::new(RecoverStep::Transfer, format!("Upload {}", count(sorted.lost.len(), "lost segment")), uploads),
        Step::verify(format!("Digest {}", pinned.scan().text()), [Call::read(cluster, "POST /query/sql")]),
    ];
}

fn names(segments: &Names) -> impl Iterator<Item = &String> {
    segments.iter().map(|(_, name)| name)
}

fn only_record(segments: &Names) -> Option<Finding> {
    (!segments.is_empty()).then(|| {
        Finding::blocker(
            Code::RecoverOnlyRecord,
            format!("Only a record is left of {}", count(segments.len(), "segment")),
        )
        .because("No replica is online, and the archive is gone. Pinot discards an upload whose CRC it has on record.")
        .remedy(
            "If no server will bring them back, delete those segments in Pinot and plan again. They then come back.",
        )
        .about(names(segments))
    })
}

fn nothing_lost(detail: &RecoverDetail, sorted: &Sorted, intent: &RecoverIntent) -> Option<Finding> {
    let lost: HashSet<&String> = names(&sorted.lost).collect();
    let unmet = Vec::from_iter(intent.segments.iter().filter(|name| !lost.contains(name)));
    let title = match unmet.is_empty() {
        true if !lost.is_empty() => return None,
        true => format!("{} is alive, and has lost no segment of {}", detail.table, detail.source()),
        false => format!("{} cannot come back from {}", words::list(&unmet), detail.source()),
    };
    let finding = Finding::blocker(Code::RecoverNothingLost, title)
        .because("Only a saved segment that the table lacks, and has nothing in place of, is put back.")
        .remedy("Choose a snapshot from before the loss with --snapshot, or --deleted. For a second table, give a new name.");
    Some(finding.about(unmet))
}

fn doubtful(segments: &Names) -> Option<Finding> {
    (!segments.is_empty()).then(|| {
        Finding::warning(Code::RecoverDoubtful, format!("{} may have been replaced", count(segments.len(), "missing segment")))
            .because("Newer segments cover the same times, or the table compacts. They stay out, since their rows could count twice.")
            .remedy("If they are lost, name them with --segment.")
            .about(names(segments))
    })
}

fn changed_columns(saved: &Contents, living: &LivingTable) -> Option<Finding> {
    let recipes = saved.halves.values().flat_map(|half| &half.answers).flat_map(|answers| &answers.recipes);
    let is_gone =
        |term: &&Term| structure::column(&living.definition.schema, &term.column).map(Term::of).as_ref() != Some(term);
    let mut changed = Vec::from_iter(recipes.flat_map(|recipe| &recipe.terms).filter(is_gone).map(|term| &term.column));
    changed.sort();
    changed.dedup();
    (!changed.is_empty()).then(|| {
        Finding::blocker(Code::RecoverSchemaChanged, format!("The schema has changed at {}", words::list(&changed)))
            .because("The saved segments have the old columns, and their digests could not be compared.")
            .remedy("Choose a newer snapshot, or recover this one under a new name.")
            .about(changed)
    })
}

fn unfit(living: &LivingTable, intent: &RecoverIntent) -> Option<Finding> {
    let (cause, remedy) = if living.definition.realtime().and_then(TableConfig::row_filter) == Some(PARKING_FILTER) {
        ("An unfinished copy or recovery has left it discarding rows.", "Resume that job, or drop the table.")
    } else if intent.shapes_a_table() {
        ("Tenants, tags, edits and start positions are for a new table.", "Leave them out, or give a new name.")
    } else {
        return None;
    };
    let title = format!("{} already has a table {}", intent.cluster, intent.table);
    Some(Finding::blocker(Code::CopyNameExists, title).because(cause).remedy(remedy))
}

fn forgotten_keys(living: &LivingTable, lost: &Names) -> Option<Finding> {
    let config = living.definition.realtime().filter(|_| lost.iter().any(|(kind, _)| *kind == TableType::Realtime))?;
    (config.builds_on_history() || config.key_ttl().is_some()).then(|| {
        Finding::warning(Code::RecoverKeys, "The table may have forgotten the keys of the lost segments")
            .because("Rows that have arrived since were not merged with theirs, or were not dropped as repeats.")
            .remedy("For exact rows, recover the whole table under a new name.")
    })
}
