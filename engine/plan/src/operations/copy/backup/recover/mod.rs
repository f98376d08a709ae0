//! Plans the recovery of a whole table, or of the segments that a living one has lost.

mod intent;
mod living;
mod whole;

use std::collections::BTreeMap;

pub use intent::{RecoverIntent, is_scratch_name};
use serde::{Deserialize, Serialize};

use super::{
    Contents, damaged_files,
    deleted::{contradictions, paths_by_half},
    lost::{LivingTable, Names, Sorted},
};
use crate::{
    Time,
    diff::DocumentDiff,
    finding::{Code, Finding},
    key::Key,
    model::{Amount, DeepStore, Definition, DeletedFile, Retained, SnapshotManifest, TableType},
    operations::copy::{CopyIntent, Partition, TargetCluster},
    review::{Assumption, Lock, Planned, Review, Step},
    seen::Seen,
    words::{self, count},
};

/// Those that a copy has too keep its keys.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RecoverStep {
    Inspect,
    Create,
    Pause,
    Anchor,
    Resume,
    Transfer,
    CarryTasks,
    CommitTarget,
    /// A drill's, as is the next.
    Prove,
    Drop,
}

impl Key for RecoverStep {}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RecoverRemedy {
    /// Holds the count of messages, so that whoever chooses it states that.
    Skip(String),
}

impl Key for RecoverRemedy {}

/// It holds no secret.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RecoverDetail {
    pub cluster: String,
    pub from: String,
    pub table: String,
    pub target_table: String,
    pub store: Option<String>,
    /// Absent if the archives come from `Deleted_Segments`.
    pub snapshot: Option<SnapshotManifest>,
    /// The halves and the paths of those archives.
    pub deleted_files: Vec<(TableType, String)>,
    /// The definition that goes with them, masked.
    pub last_seen: Option<Definition>,
    pub drill: bool,
    /// The halves that it creates. None if it puts segments back.
    pub creates: Vec<TableType>,
    /// What it puts back into a living table.
    pub lost: Names,
    /// The table was alive at the plan, and these halves had been created at these times.
    pub living: BTreeMap<TableType, String>,
    pub amount: Amount,
    pub partitions: Vec<Partition>,
    /// What Kafka has dropped. Absent if it was not asked.
    pub skipped_messages: Option<u64>,
    pub documents: Vec<DocumentDiff>,
    pub choices: Choices,
}

/// What the plan's page lets the user change.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Choices {
    pub broker_tenant: String,
    pub server_tenant: String,
    /// Each other tag in the config, with the one that takes its place.
    pub tags: BTreeMap<String, String>,
    /// JSON pointers.
    pub missing_secrets: Vec<String>,
}

impl RecoverDetail {
    /// A realtime half that joins a living offline one would move rows there a second time, so its schedules stay off.
    pub fn as_copy(&self, intent: &RecoverIntent, contents: &Contents) -> CopyIntent {
        let mut copy = intent.as_copy();
        copy.keep_schedules &= !(self.living.contains_key(&TableType::Offline) && contents.move_watermark().is_some());
        copy
    }

    /// The rows that minions have moved since the snapshot were lost with the offline half, and must be moved again.
    pub fn rewinds_moves(&self, contents: &Contents) -> bool {
        let joins_realtime = self.creates == [TableType::Offline] && self.living.contains_key(&TableType::Realtime);
        joins_realtime && contents.move_watermark().is_some()
    }

    /// Completes "from …".
    pub fn source(&self) -> String {
        match &self.snapshot {
            Some(snapshot) => {
                format!("the snapshot taken on {} at {}", snapshot.cluster, snapshot.taken_at.format("%F %R UTC"))
            }
            None => "Pinot's deleted segments".to_owned(),
        }
    }
}

/// Where the archives are.
pub enum Origin {
    Snapshot(Box<SnapshotManifest>),
    Deleted { chosen: Vec<DeletedFile>, earlier: Vec<DeletedFile> },
}

/// What was read before planning.
pub struct SeenRecovery {
    pub origin: Origin,
    /// Only what is to be brought back. Of deleted archives, a new table's plan has read only the newest.
    pub contents: Contents,
    /// What is wrong with its files.
    pub faults: Vec<String>,
    /// The manifests of this table, and the stores, that could not be read.
    pub unreadable: Vec<String>,
    pub living: Option<LivingTable>,
    pub scope: Scope,
}

pub enum Scope {
    /// The halves in `contents`, which the cluster lacks.
    NewTable(Box<NewTable>),
    Segments(Sorted),
}

pub struct NewTable {
    /// With the secrets that are known.
    pub definition: Definition,
    pub target: Seen<TargetCluster>,
    pub retained: Seen<BTreeMap<u32, Retained>>,
    /// Of the cluster that the table was on, if that still answers.
    pub origin_tables: Vec<String>,
    pub origin_deep_store: Seen<DeepStore>,
}

/// The part of the plan that needs no cluster and no store.
pub fn outline(intent: &RecoverIntent) -> Planned<RecoverDetail> {
    let RecoverIntent { table, cluster, .. } = intent;
    let name = intent.target_table();
    let what = if intent.origin() == cluster { table.clone() } else { format!("{table} of {}", intent.origin()) };
    let title = match intent.drill {
        true => format!("Drill the recovery of {what} on {cluster}"),
        false if name == table => format!("Recover {what} on {cluster}"),
        false => format!("Recover {what} on {cluster} as {name}"),
    };
    let locks = vec![Lock::write_table(cluster, name)];
    let review = Review { title, clusters: vec![cluster.clone()], locks, ..Review::default() };
    let detail = RecoverDetail {
        cluster: cluster.clone(),
        from: intent.origin().to_owned(),
        table: table.clone(),
        target_table: name.to_owned(),
        store: intent.store.clone(),
        drill: intent.drill,
        ..RecoverDetail::default()
    };
    Planned { review, detail, assumptions: Vec::new() }
}

/// `elsewhere` are the other clusters that have had a table of its name, and `unreadable` what could not be searched.
pub fn nothing_to_recover_from(intent: &RecoverIntent, elsewhere: &[String], unreadable: &[String]) -> Finding {
    let origin = intent.origin();
    let cause = match &intent.snapshot {
        Some(id) => format!("No snapshot {id} of it from {origin} was found."),
        None => format!("No snapshot of it from {origin} was found, and this console has never seen it there."),
    };
    let remedy = match elsewhere {
        [] => "Check the name and the stores in the settings. `decant snapshots` lists what they hold.".to_owned(),
        _ => format!("There are snapshots of it from {}. Name that cluster with --from.", words::list(elsewhere)),
    };
    Finding::blocker(Code::RecoverNoSource, format!("There is nothing to recover {} from", intent.table))
        .because(format!("{cause} {}", unreadable.join(" ")).trim_end())
        .remedy(remedy)
}

pub fn plan(seen: &SeenRecovery, intent: &RecoverIntent, now: Time) -> Planned<RecoverDetail> {
    let mut plan = outline(intent);
    plan.detail.amount = seen.contents.amount();
    plan.detail.living = seen.living.iter().flat_map(|living| living.created.clone()).collect();
    match &seen.origin {
        Origin::Snapshot(manifest) => {
            plan.detail.snapshot = Some(*manifest.clone());
            plan.review.checks.add(seen.contents.caveats.clone());
            let makes_offline =
                matches!(seen.scope, Scope::NewTable(_)) && seen.contents.halves.contains_key(&TableType::Offline);
            plan.review.checks.add((makes_offline && !intent.drill).then(|| pushed_since(manifest)));
        }
        Origin::Deleted { chosen, earlier } => {
            plan.detail.deleted_files = paths_by_half(chosen, &seen.contents.definition);
            plan.detail.last_seen = Some(seen.contents.definition.clone());
            if matches!(seen.scope, Scope::NewTable(_)) {
                plan.detail.amount = chosen.iter().map(|file| Amount::one(None, Some(file.bytes))).sum();
            }
            plan.review.checks.add(without_snapshot(intent, chosen, earlier));
            plan.review.checks.add(not_one_table(&seen.contents));
            plan.review.checks.add(not_deleted(intent, chosen));
            // A plan that was made while Pinot was still moving the files has only some of them.
            plan.assumptions.push(Assumption::new("The number of deleted archives", chosen.len()));
            plan.assumptions
                .push(Assumption::new("The last config that Decant saw", seen.contents.definition.configs_json()));
        }
    }
    plan.review.checks.add(passed_over(&seen.unreadable));
    let store = intent.store.as_deref().unwrap_or_default();
    plan.review.checks.check("Every file is in the store", damaged_files(store, &seen.faults));
    if let Some(living) = &seen.living {
        plan.review.checks.check("It is the table that was saved", other_table(&plan.detail, living));
    }
    match (&seen.scope, &seen.living) {
        (Scope::NewTable(table), _) => whole::complete(&mut plan, seen, table, intent, now),
        (Scope::Segments(sorted), Some(living)) => living::complete(&mut plan, seen, living, sorted, intent),
        (Scope::Segments(_), None) => {}
    }
    if !plan.review.steps.is_empty() {
        let title =
            format!("Read {} to the end, before anything is written", count(plan.detail.amount.segments, "archive"));
        plan.review.steps.insert(0, Step::new(RecoverStep::Inspect, title, []));
    }
    let halves = serde_json::json!(plan.detail.living);
    plan.assumptions
        .push(Assumption::new(format!("The table {} on {}", intent.target_table(), intent.cluster), halves));
    plan
}

fn other_table(detail: &RecoverDetail, living: &LivingTable) -> Option<Finding> {
    let snapshot = detail.snapshot.as_ref()?;
    let shares_a_half = living.created.iter().any(|(kind, at)| snapshot.created.get(kind) == Some(at));
    (!snapshot.cluster.eq_ignore_ascii_case(&detail.cluster) || !shares_a_half).then(|| {
        Finding::warning(Code::RecoverOtherTable, format!("The snapshot is of another table called {}", detail.table))
            .because(format!("It was taken on {}, and this table has not been there since then.", snapshot.cluster))
            .remedy("Go on only if this table should have those rows. Otherwise give a new name.")
    })
}

fn pushed_since(snapshot: &SnapshotManifest) -> Finding {
    let title = format!("What was pushed after {} will not come back", snapshot.taken_at.format("%F %R UTC"));
    Finding::note(Code::RecoverLeftOut, title)
        .because("The snapshot was taken then.")
        .remedy("Push it again. If Pinot has kept the archives, a second recovery with --deleted puts them back.")
}

fn passed_over(unreadable: &[String]) -> Option<Finding> {
    (!unreadable.is_empty()).then(|| {
        Finding::warning(Code::RecoverPassedOver, "There may be a newer snapshot that cannot be read")
            .because(unreadable.join(" "))
            .remedy("Fix that first if you can. Otherwise go on with what was found.")
    })
}

pub fn not_one_table(contents: &Contents) -> Option<Finding> {
    let found = contradictions(&contents.pinned);
    (!found.is_empty()).then(|| {
        Finding::blocker(Code::RecoverMixed, "The deleted archives do not make up one table")
            .because(format!("{}.", words::capitalised(&words::list(&found))))
            .remedy("Name the segments to bring back, with --segment.")
            .about(&found)
    })
}

fn not_deleted(intent: &RecoverIntent, chosen: &[DeletedFile]) -> Option<Finding> {
    let found: std::collections::HashSet<_> = chosen.iter().map(|file| &file.segment).collect();
    let absent = Vec::from_iter(intent.segments.iter().filter(|name| !found.contains(name)));
    (!absent.is_empty()).then(|| {
        Finding::blocker(Code::RecoverNoSource, format!("Deleted_Segments has no archive of {}", words::list(&absent)))
            .because("The name is misspelt, or Pinot has removed the file.")
            .remedy("Plan without --segment, to see what is there.")
            .about(absent)
    })
}

fn without_snapshot(intent: &RecoverIntent, chosen: &[DeletedFile], earlier: &[DeletedFile]) -> Vec<Finding> {
    let Some(until) = chosen.iter().map(|file| file.kept_until).min() else {
        let cause = match &intent.store {
            Some(store) => format!("{store} has nothing of it under Deleted_Segments."),
            None => format!("No store in the settings leads to the deep store of {}.", intent.origin()),
        };
        let finding = Finding::warning(Code::RecoverNoArchives, format!("No archive of {} was found", intent.table))
            .because(format!("{cause} A new table gets only the definition, and what Kafka still holds."))
            .remedy("Add a store whose url is the controller.data.dir, and name it with --store.");
        return vec![finding];
    };
    let title = format!("No snapshot says what {} held", intent.table);
    let mut findings = vec![
        Finding::warning(Code::RecoverNoSnapshot, title)
            .because(format!(
                "Pinot deleted these archives at about {}, and keeps them until about {}. One that was deleted just \
                 before is among them. Those that a merge or a consistent push had replaced are left out.",
                chosen[0].deleted_at.format("%F %R UTC"),
                until.format("%F %R UTC")
            ))
            .remedy("Check the list, and name the segments with --segment if it is wrong.")
            .about(chosen.iter().map(|file| &file.segment)),
    ];
    findings.extend((!earlier.is_empty()).then(|| {
        Finding::note(
            Code::RecoverLeftOut,
            format!("{} will not come back", count(earlier.len(), "other deleted archive")),
        )
        .because("They were deleted earlier, as by retention or a merge, or you have named others.")
        .about(earlier.iter().map(|file| &file.segment))
    }));
    findings
}
