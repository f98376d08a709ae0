//! Plans the remedies for what is wrong with a table, and the pausing and resuming of its consumers.

mod consumers;
mod segments;
mod steps;
#[cfg(test)]
mod tests;
pub mod verify;

pub use consumers::{growth, skipped_messages};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use steps::RepairStep;

use crate::{
    finding::{Checks, Code, Finding, Level},
    model::{Examination, StreamFacts, TableConfig},
    picture::{Concern, Kind, Picture, Segments, Severity, Table},
    review::{Assumption, Lock, Planned, Review},
    seen::Seen,
    words,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    Repair,
    Pause,
    Resume,
}

impl Goal {
    pub const fn label(self) -> &'static str {
        match self {
            Self::Repair => "Repair",
            Self::Pause => "Pause",
            Self::Resume => "Resume",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RepairIntent {
    pub cluster: String,
    /// Without its type, it means both halves of a hybrid table.
    pub table: String,
    /// Delete the segments that neither the deep store nor any server can load. Only for a repair.
    #[serde(default)]
    pub discard: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RepairDetail {
    pub cluster: String,
    pub table: String,
    pub goal: Goal,
    pub halves: Vec<Remedies>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SomeReplicas {
    pub segment: String,
    pub servers: Vec<String>,
}

/// What is done to one half of a table.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remedies {
    /// With its type.
    pub table: String,
    /// They must be gone afterwards.
    pub mends: Vec<Concern>,
    /// The codes of the concerns that may stay.
    pub leaves: Vec<String>,
    pub assigns_brokers: bool,
    /// Partitions that no replica consumes.
    pub restarts: Vec<u32>,
    /// Consuming segments that are committed, so that a stopped replica joins the next.
    pub commits: Vec<String>,
    /// Segments whose records are made again.
    pub unrecorded: Vec<String>,
    /// Segments whose archives are put back from a replica.
    pub refills: Vec<String>,
    /// Replicas in error.
    pub resets: Vec<SomeReplicas>,
    /// Replicas that are replaced by the archive.
    pub refetches: Vec<SomeReplicas>,
    /// Segments that every consumer gave up. They hold no row.
    pub dead: Vec<String>,
    /// Segments that are deleted with their rows.
    pub discards: Vec<String>,
    /// Kafka has dropped them, so consumers go on after them.
    pub skipped_messages: u64,
    /// So more may be skipped than that.
    pub is_stream_unknown: bool,
    /// Those of `discards`, and `surplus_rows`.
    pub discarded_rows: u64,
    /// Those that the replicas of `refetches` have beyond their archives'.
    pub surplus_rows: u64,
    /// It has upsert or dedup, so a consumer needs every earlier segment.
    pub is_keyed: bool,
}

impl RepairDetail {
    pub fn half(&self, table: &str) -> Option<&Remedies> {
        self.halves.iter().find(|half| half.table == table)
    }

    pub fn may_skip_unseen(&self) -> bool {
        self.halves.iter().any(|half| half.is_stream_unknown)
    }

    /// Each remedy in words, with what it is for.
    pub fn remedies(&self) -> Vec<[String; 2]> {
        let replicas = |all: &[SomeReplicas]| {
            Vec::from_iter(all.iter().map(|some| format!("{} on {}", some.segment, words::list(&some.servers))))
        };
        let of_half = |half: &Remedies| {
            [
                ("Assign brokers", Vec::from_iter(half.assigns_brokers.then(|| half.table.clone()))),
                ("Start consumers", half.restarts.iter().map(|id| format!("partition {id}")).collect()),
                ("Commit early", half.commits.clone()),
                ("Make the record", half.unrecorded.clone()),
                ("Put the archive back", half.refills.clone()),
                ("Load again", replicas(&half.resets)),
                ("Replace by the archive", replicas(&half.refetches)),
                ("Delete with its rows", half.discards.clone()),
                ("Remove, as it is empty", half.dead.clone()),
            ]
        };
        let used = self.halves.iter().flat_map(of_half).filter(|(_, subjects)| !subjects.is_empty());
        used.map(|(remedy, subjects)| [remedy.to_owned(), words::list(subjects)]).collect()
    }

    /// Messages and rows together.
    pub fn loss(&self) -> u64 {
        self.halves.iter().map(|half| half.skipped_messages + half.discarded_rows).sum()
    }
}

/// What has been seen of one half.
pub struct Snapshot<'a> {
    pub picture: &'a Picture,
    pub table: &'a Table,
    pub config: &'a TableConfig,
    pub segments: &'a Segments,
    /// With the log of every partition.
    pub stream: Seen<StreamFacts>,
    /// The last check, and what the plan has looked at itself.
    pub examination: Examination,
    /// That look took in every finished segment.
    pub is_wholly_examined: bool,
}

/// A plan with nothing in it yet.
pub fn outline(goal: Goal, intent: &RepairIntent) -> Planned<RepairDetail> {
    let RepairIntent { cluster, table, .. } = intent.clone();
    let review = Review {
        title: format!("{} {table} on {cluster}", goal.label()),
        clusters: vec![cluster.clone()],
        locks: vec![Lock::write_table(&cluster, crate::model::split_table_name(&table).0)],
        ..Review::default()
    };
    Planned { review, detail: RepairDetail { cluster, table, goal, halves: Vec::new() }, assumptions: Vec::new() }
}

pub fn plan(goal: Goal, intent: &RepairIntent, halves: &[Snapshot]) -> Planned<RepairDetail> {
    let mut planned = outline(goal, intent);
    let mut checks = Checks::default();
    for seen in halves {
        let mut remedies =
            Remedies { table: seen.table.name.clone(), is_keyed: seen.config.is_keyed(), ..Remedies::default() };
        match goal {
            Goal::Pause => consumers::pause(seen, &mut checks),
            Goal::Resume => consumers::resume(seen, &mut remedies, &mut checks),
            Goal::Repair => {
                consumers::repair(seen, &mut remedies, &mut checks);
                segments::repair(seen, intent.discard, &mut remedies, &mut checks);
            }
        }
        sort_concerns(goal, seen, &mut remedies, &mut checks);
        planned.detail.halves.push(remedies);
    }
    let detail = &planned.detail;
    let has_work = goal != Goal::Repair || detail.halves.iter().any(|half| !steps::of_half(detail, half).is_empty());
    let is_unmended = |finding: &Finding| finding.is(Code::RepairNoRemedy) || finding.is(Code::RepairUnrecoverable);
    if !has_work && !checks.findings.iter().any(is_unmended) {
        let title = format!("Nothing in {} is known to need a repair", intent.table);
        checks.add([Finding::note(Code::RepairNothing, title).because("The job would only verify that.")]);
    }
    // A plan that mends nothing must not end in "verified" while the table is broken.
    for finding in checks.findings.iter_mut().filter(|finding| !has_work && is_unmended(finding)) {
        finding.level = Level::Blocker;
    }
    planned.review.checks = Checks { passed: checks.passed, findings: Vec::new() };
    planned.review.checks.add(checks.findings);
    planned.review.steps = steps::all(detail);
    planned.review.confirmation = (detail.loss() > 0).then(|| detail.loss().to_string());
    planned.assumptions.push(Assumption::new("The count of what would be lost", detail.loss()));
    planned
}

fn sort_concerns(goal: Goal, seen: &Snapshot, remedies: &mut Remedies, checks: &mut Checks) {
    let mut concerns = seen.picture.concerns_of(seen.table);
    concerns.retain(|concern| concern.severity != Severity::Activity);
    for concern in concerns {
        let is_any = |kinds: &[Kind]| kinds.iter().any(|kind| concern.is(*kind));
        let is_mended = match goal {
            Goal::Pause => false,
            Goal::Resume => concern.is(Kind::PAUSED),
            Goal::Repair => remedies.addresses(&concern, seen),
        };
        if is_mended {
            remedies.mends.push(concern);
            continue;
        }
        // These are no faults of the table, or are told by findings of their own.
        let is_told = is_any(&[Kind::STALE, Kind::SHALLOW, Kind::NO_KAFKA, Kind::DIFFERS, Kind::BAD_ARCHIVES]);
        let ends_with_a_restart = is_any(&[Kind::EXPIRING, Kind::EXPIRED]) && !remedies.restarts.is_empty();
        if goal == Goal::Repair && !is_told && !ends_with_a_restart {
            checks.add([no_remedy(&concern)]);
        }
        remedies.leaves.push(concern.code);
    }
}

impl Remedies {
    fn addresses(&self, concern: &Concern, seen: &Snapshot) -> bool {
        let is_any = |kinds: &[Kind]| kinds.iter().any(|kind| concern.is(*kind));
        let loads_replicas =
            !self.resets.is_empty() || !self.discards.is_empty() || !seen.table.ingestion.in_error.is_empty();
        (self.assigns_brokers && concern.is(Kind::NO_BROKER))
            || (!self.restarts.is_empty() && is_any(&[Kind::STOPPED, Kind::NO_CONSUMER, Kind::NEW_PARTITION]))
            || (!self.commits.is_empty() && concern.is(Kind::CONSUMER_GAVE_UP))
            || (loads_replicas
                && (concern.is(Kind::ERROR) || (concern.is(Kind::UNAVAILABLE) && concern.cause.is_none())))
            || (!self.unrecorded.is_empty() && concern.is(Kind::MISSING_RECORDS))
            || (!self.refills.is_empty() && concern.is(Kind::BAD_ARCHIVES))
            || (!self.refetches.is_empty() && concern.is(Kind::DIFFERS))
            || (!self.dead.is_empty() && concern.is(Kind::DEAD_SEGMENTS))
    }
}

fn no_remedy(concern: &Concern) -> Finding {
    let is_any = |kinds: &[Kind]| kinds.iter().any(|kind| concern.is(*kind));
    let remedy = match () {
        () if concern.is(Kind::PAUSED) => {
            "A repair leaves a pause alone. Resume the table on its page, or with `decant resume`."
        }
        () if concern.is(Kind::GAP) => "Send those rows again from where they came, or acknowledge the concern.",
        () if concern.is(Kind::NO_COMMIT) => "Fix the deep store or the controller. Servers then commit by themselves.",
        () if concern.is(Kind::CONSUMER_GAVE_UP) => {
            "Pinot refuses to commit this table early. The replica joins the next segment."
        }
        () if is_any(&[Kind::STUCK, Kind::SILENT]) => {
            "Look at the server's log and at its way to Kafka, then restart it."
        }
        () if concern.cause.is_some() => "Bring back the instance that is missing.",
        () => "Remove the cause, then plan again.",
    };
    Finding::warning(Code::RepairNoRemedy, format!("Decant cannot repair this: {}", concern.title))
        .because(&concern.detail)
        .remedy(remedy)
}
