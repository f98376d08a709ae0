//! Plans the copy of a table to another cluster, and judges the result.
//!
//! An exact copy holds the source's finished segments below each partition's watermark, and consumes the stream
//! from the watermark on.

mod admission;
pub mod anchor;
pub mod backup;
pub mod cut_over;
mod definition;
pub mod drift;
pub mod follow_up;
mod intent;
pub mod logical;
pub mod loss;
mod manifest;
pub mod migration;
mod range;
pub mod skipped;
mod snapshot;
mod source_checks;
pub mod steps;
mod stream_checks;
pub mod tags;
mod target_checks;
pub mod undo;
pub mod verify;

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

pub use definition::{
    BadEdit, Derived, derive, forget_overruled_edits, record_edits, remove_schedules, restore_schedules,
};
pub use intent::{CopyData, CopyIntent, MAX_PARALLEL, Transfer, start_offsets};
pub use manifest::{Manifest, Partition, TaskWatermark, Watermark, name_on_target, needs_edit};
pub use range::TimeRange;
pub use snapshot::{CopySnapshot, KafkaOffsets, SourceTable, TargetCluster};
pub use source_checks::unrecorded;
pub use stream_checks::{another_kafka, expired, same_offsets, same_stream};
pub use target_checks::NAME_REST_SECONDS;

use crate::{
    Time,
    diff::DocumentDiff,
    finding::{Checks, Code, Finding},
    model::{Amount, Definition, Segment, TableType},
    review::{Assumption, Lock, Planned, Review},
};

/// What the review page shows about a copy. It holds no secret.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CopyDetail {
    pub from: String,
    pub to: String,
    pub table: String,
    pub target_table: String,
    pub data: CopyData,
    pub transfer: Transfer,
    /// It is meant to differ from the source, by a time range or by start positions.
    pub limited: bool,
    pub commits_on_source: bool,
    /// The source as reviewed, masked. The job fills in its secrets from the cluster.
    pub source: Option<Definition>,
    pub documents: Vec<DocumentDiff>,
    pub partitions: Vec<Partition>,
    pub portions: Vec<Portion>,
    /// The sum of the portions that are transferred as files. Absent when the source could not be read.
    pub transferred: Option<Amount>,
}

/// Some of the source's segments, which share a fate.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Portion {
    pub what: String,
    pub arrives: bool,
    pub fate: String,
    pub amount: Amount,
}

pub fn plan(seen: &CopySnapshot, intent: &CopyIntent, now: Time) -> Planned<CopyDetail> {
    let mut plan = outline(intent);
    let checks = &mut plan.review.checks;
    for (cluster, unread) in [(&intent.from, seen.source.as_ref().err()), (&intent.to, seen.target.as_ref().err())] {
        checks.check(format!("{cluster} answers"), unread.map(|unread| Finding::unreadable(cluster, unread)));
    }
    match &seen.source {
        Ok(Some(source)) => complete(&mut plan, source, seen.target.as_ref().ok(), intent, now),
        Ok(None) => {
            checks.add([Finding::blocker(Code::CopyNoSource, format!("{} has no table {}", intent.from, intent.table))
                .because("It was dropped, or the name is misspelt.")
                .remedy("Pick a table that exists.")])
        }
        Err(_) => {}
    }
    plan
}

/// The part of the plan that needs no cluster.
fn outline(intent: &CopyIntent) -> Planned<CopyDetail> {
    let CopyIntent { from, to, table, .. } = intent;
    let renamed = if intent.renames() { format!(" as {}", intent.target_table()) } else { String::new() };
    let review = Review {
        title: format!("Copy {table} from {from} to {to}{renamed}"),
        clusters: intent.clusters(),
        locks: vec![Lock::read_table(from, table), Lock::write_table(to, intent.target_table())],
        ..Review::default()
    };
    let detail = CopyDetail {
        from: from.clone(),
        to: to.clone(),
        table: table.clone(),
        target_table: intent.target_table().to_owned(),
        data: intent.data,
        transfer: intent.transfer,
        limited: intent.range().is_limited() || !intent.start_offsets.is_empty(),
        ..CopyDetail::default()
    };
    Planned { review, detail, assumptions: Vec::new() }
}

fn complete(
    plan: &mut Planned<CopyDetail>,
    source: &SourceTable,
    target: Option<&TargetCluster>,
    intent: &CopyIntent,
    now: Time,
) {
    let manifest = Manifest::pin(&source.halves, &source.definition, intent);
    let checks: &mut Checks = &mut plan.review.checks;
    plan.assumptions = source_assumptions(&source.definition, intent);
    plan.detail.source = Some(source.definition.masked());
    if !intent.start_offsets.is_empty() {
        let offsets = Vec::from_iter(manifest.partitions.iter().map(|partition| partition.watermark.offset));
        plan.assumptions.push(Assumption::new(format!("A watermark of {}", intent.table), offsets));
    }
    plan.detail.portions = portions(source, &manifest, intent);
    plan.detail.transferred = Some(Amount::of(manifest.all_segments()));
    plan.detail.partitions = manifest.partitions.clone();
    let derived = match derive(&source.definition, intent) {
        Ok(derived) => derived,
        Err(bad) => return checks.add([bad.finding()]),
    };
    source_checks::run(checks, source, &manifest, &derived, intent, now);
    if let Some(target) = target {
        target_checks::run(checks, source, target, &derived.definition, intent, now);
        plan.assumptions.extend(tags::assumptions(&derived.definition, &target.instances, &intent.to));
        plan.assumptions.push(Assumption::new(
            format!("The schema {} on {}", intent.target_table(), intent.to),
            target.schema.clone(),
        ));
    }
    plan.review.steps = steps::list(intent, &derived.definition, &manifest);
    plan.review.digests_a_sample = manifest.scan().is_sampled();
    plan.detail.commits_on_source = intent.commit_source && steps::follows_stream(intent, &derived.definition);
    plan.detail.documents = derived.diffs(&source.definition);
}

fn source_assumptions(source: &Definition, intent: &CopyIntent) -> Vec<Assumption> {
    let subject = |what: &str| format!("The {what} of {} on {}", intent.table, intent.from);
    vec![
        Assumption::new(subject("schema"), source.schema.clone()),
        Assumption::new(subject("config"), source.configs_json()),
    ]
}

fn portions(source: &SourceTable, manifest: &Manifest, intent: &CopyIntent) -> Vec<Portion> {
    const LEFT_OUT: &str = "Left out, as you chose";
    let mut portions = Vec::new();
    let data = intent.data;
    let mut add = |what: &str, arrives: bool, fate: &str, amount: Amount| {
        if amount.segments > 0 {
            portions.push(Portion { what: what.to_owned(), arrives, fate: fate.to_owned(), amount });
        }
    };
    for (kind, half) in &source.halves {
        let streamed = |segment: &&Segment| *kind == TableType::Realtime && manifest.is_streamed(segment);
        let finished = half.segments.iter().filter(|segment| segment.status.is_complete() && !streamed(segment));
        let pinned: HashSet<&String> =
            manifest.segments.get(kind).into_iter().flatten().map(|segment| &segment.name).collect();
        let (taken, left): (Vec<&Segment>, Vec<&Segment>) =
            finished.partition(|segment| pinned.contains(&segment.name));
        let fate = match intent.transfer {
            Transfer::Through => "Transferred as files",
            Transfer::Pull => "Fetched by the target",
            Transfer::Shallow => "Served from the source's files",
        };
        add(&format!("{} history", kind.label()), true, fate, Amount::of(taken));
        add(&format!("{} history", kind.label()), false, LEFT_OUT, Amount::of(left));
        let streams = data != CopyData::Definition;
        let fate = if streams { "Read from the stream" } else { LEFT_OUT };
        add("Still consuming", streams, fate, Amount::of(half.segments.iter().filter(streamed)));
        add("Replaced or being deleted", false, "No query sees them", Amount::of(&half.hidden));
    }
    portions
}

#[cfg(test)]
mod tests;
