//! Plans a change of a table's config or schema, and the cheapest safe way to bring its segments up to date.

mod checks;
mod conversion;
pub mod edit;
mod effects;
mod intent;
mod keys;
pub mod pace;
mod promise;
pub mod refill;
mod refusals;
pub mod restore;
pub mod stream;
pub mod trial;
pub mod verify;

use std::sync::Arc;

pub use conversion::{Conversion, Safety};
pub use effects::{Effect, Side};
pub use intent::{MAX_PARALLEL, MAX_WAVE, RefreshIntent};
use refill::{Outdated, Refill, StoredColumns};
use serde::{Deserialize, Serialize};
use stream::StreamMove;

use crate::{
    Time,
    checks::partitions::{ConsumerState, Partition},
    key::Key,
    model::{
        Amount, Definition, DefinitionDiff, MINION_TAG, Remedy, ReplicaState, SaveRules, Shape, TableType, Validation,
        split_table_name, structure,
    },
    picture::{Currency, Picture, Reports, Segments, Staleness, each_replica},
    review::{Assumption, Call, Lock, Planned, Review, Step},
    seen::Seen,
    words::count,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RefreshStep {
    Digest,
    BackUp,
    Save,
    Commit,
    Rebuild,
    Reload,
}

impl Key for RefreshStep {}

pub struct HalfSnapshot {
    pub kind: TableType,
    pub segments: Arc<Segments>,
    pub reports: Reports,
    /// The last change of its config or schema.
    pub changed_at: Time,
    pub conversions: Vec<Conversion>,
    /// The columns of the saved schema that some segments lack.
    pub lacking: Vec<String>,
    /// Of the oldest segments.
    pub stored: StoredColumns,
    pub outdated: Vec<Outdated>,
    /// Of all replicas. It is read only for a table with a storage quota.
    pub loaded_bytes: Option<u64>,
    /// It is read only if consumers would go to other topics or brokers.
    pub stream_move: Option<StreamMove>,
    /// Segments whose archives the controller does not serve. They are looked for only for a rebuild with a backup.
    pub archives_elsewhere: Vec<String>,
}

pub struct RefreshSnapshot {
    pub picture: Arc<Picture>,
    /// Both with their secrets. `wanted` is as Pinot would store it, if Pinot accepts it.
    pub live: Definition,
    pub wanted: Definition,
    /// The edit before Pinot added its defaults.
    pub typed: Definition,
    /// The settings of the edit that somebody else has changed since it began.
    pub conflicts: Vec<String>,
    pub validation: Seen<Validation>,
    pub halves: Vec<HalfSnapshot>,
    pub backup_to: String,
    /// The bytes that are free there, where there is a limit.
    pub backup_room: Seen<Option<u64>>,
    /// Absent if they do not bear on the plan, or the controller does not tell them.
    pub rules: Option<SaveRules>,
    pub rebuilds_are_stopped: bool,
}

/// What happens to one half of the table.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct HalfWork {
    /// With its type.
    pub table: String,
    pub commits: bool,
    pub rebuilds: bool,
    /// The segments that need a reload or a rebuild.
    pub needed: Amount,
    /// Their replicas.
    pub reloads: Amount,
    /// The segments that Pinot's task would process, which is every one that it has not since the last change.
    pub processed: Amount,
    /// Their replicas.
    pub downloads: Amount,
    /// The columns of the saved schema that some segments lack.
    #[serde(default)]
    pub lacking: Vec<String>,
    #[serde(default)]
    pub refills: Vec<Refill>,
    /// The change bears on how it consumes, whether or not the job can have it commit.
    #[serde(default)]
    pub consumes_otherwise: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RefreshDetail {
    pub cluster: String,
    /// Without its type.
    pub table: String,
    pub diff: Option<DefinitionDiff>,
    pub effects: Vec<Effect>,
    /// What was out of date already.
    pub stale: Vec<Staleness>,
    pub conversions: Vec<Conversion>,
    pub halves: Vec<HalfWork>,
    pub wave: u32,
    pub parallel: u32,
    /// Absent when nothing is backed up.
    pub backup_to: Option<String>,
    /// Of the minions that rebuild. Absent is Pinot's default.
    #[serde(default)]
    pub minion_tag: Option<String>,
}

impl RefreshDetail {
    pub fn minion_tag(&self) -> &str {
        self.minion_tag.as_deref().unwrap_or(MINION_TAG)
    }

    /// Whether servers load archives anew.
    pub fn downloads(&self) -> bool {
        self.rebuilds() || self.halves.iter().flat_map(|half| &half.refills).any(|refill| refill.downloads)
    }

    pub fn saves(&self) -> bool {
        self.diff.as_ref().is_some_and(|diff| !diff.is_empty())
    }

    pub fn rebuilds(&self) -> bool {
        self.halves.iter().any(|half| half.rebuilds)
    }

    pub fn total(&self, part: impl Fn(&HalfWork) -> Amount) -> Amount {
        self.halves.iter().map(part).sum()
    }

    pub fn converts(&self, table: &str) -> bool {
        self.conversions.iter().any(|conversion| conversion.table == table)
    }

    /// A column that a rebuild of this archive would convert, although the plan knows nothing of that.
    pub fn unplanned_conversion<'a>(&self, archive: &'a Shape) -> Option<&'a str> {
        let schema = &self.diff.as_ref()?.schema.after;
        for (name, stored) in &archive.columns {
            let Some(column) = structure::column(schema, name) else { continue };
            let Some(needed) = Conversion::new("", &stored.data_type, column) else { continue };
            let is_planned =
                self.conversions.iter().any(|planned| planned.column == needed.column && planned.from == needed.from);
            if needed.safety != Safety::Safe && !is_planned {
                return Some(name);
            }
        }
        None
    }

    /// Whether a change asks to have a segment on this tier reloaded or rebuilt.
    pub fn touches(&self, table: &str, tier: Option<&str>) -> bool {
        let works =
            |effect: &&Effect| effect.table == table && matches!(effect.remedy, Remedy::Reload | Remedy::Rebuild);
        let everywhere = self.effects.iter().filter(|effect| !effect.only_where_filled);
        everywhere.filter(works).any(|effect| effect.tier.is_none() || effect.tier.as_deref() == tier)
    }
}

pub fn outline(intent: &RefreshIntent) -> Planned<RefreshDetail> {
    let cluster = intent.cluster.clone();
    let table = split_table_name(&intent.table).0.to_owned();
    let review = Review {
        title: format!("Refresh {} on {cluster}", intent.table),
        clusters: vec![cluster.clone()],
        locks: vec![Lock::write_table(&cluster, &table)],
        ..Review::default()
    };
    let detail =
        RefreshDetail { cluster, table, wave: intent.wave(), parallel: intent.parallel(), ..Default::default() };
    Planned { review, detail, assumptions: Vec::new() }
}

pub(crate) fn assumptions(table: &str, live: &Definition) -> Vec<Assumption> {
    vec![
        Assumption::new(format!("The schema of {table}"), live.schema.clone()),
        Assumption::new(format!("The config of {table}"), live.configs_json()),
    ]
}

pub fn plan(seen: &RefreshSnapshot, intent: &RefreshIntent, now: Time) -> Planned<RefreshDetail> {
    let mut plan = outline(intent);
    let detail = &mut plan.detail;
    let mut diff = DefinitionDiff::new(&seen.live, &seen.wanted, "Your edit");
    diff.mark_defaults(&seen.typed);
    detail.diff = Some(diff);
    for half in &seen.halves {
        add_half(detail, seen, half, intent.rebuild, now);
    }
    detail.effects.sort_by_key(|effect| std::cmp::Reverse(effect.remedy));
    detail.backup_to = (detail.rebuilds() && !intent.no_backup).then(|| seen.backup_to.clone());
    detail.minion_tag = refusals::minion_tag(&seen.picture, &seen.wanted).filter(|_| detail.rebuilds());
    plan.assumptions = assumptions(&detail.table, &seen.live);
    plan.review.checks = checks::all(seen, detail, now);
    plan.review.steps = steps(detail);
    plan.review.confirmation = detail.conversions.iter().any(Conversion::loses_data).then(|| detail.table.clone());
    plan
}

pub(crate) fn tier_of(segments: &Segments, at: usize) -> Option<&str> {
    segments.tier(at)
}

/// The positions of the segments that have a replica in this state.
fn segments_in(segments: &Segments, state: ReplicaState) -> impl Iterator<Item = usize> {
    (0..segments.len()).filter(move |at| segments.layout().replicas(*at).iter().any(|replica| replica.state == state))
}

fn add_half(detail: &mut RefreshDetail, seen: &RefreshSnapshot, half: &HalfSnapshot, rebuild: bool, now: Time) {
    let table = half.kind.suffixed(&detail.table);
    let before = Side { schema: &seen.live.schema, config: &seen.live.configs[&half.kind] };
    let after = Side { schema: &seen.wanted.schema, config: &seen.wanted.configs[&half.kind] };
    let defaults = detail.diff.as_ref().map(|diff| diff.defaults(half.kind)).unwrap_or_default();
    let mut effects = effects::between(before, after, half.kind, &defaults);
    measure(&mut effects, &half.segments, &table);
    let (of_refills, refills) = refill::plan(before, after, half, &table);
    effects.extend(of_refills);
    let is_changed = !effects.is_empty();
    let wants_commit = effects.iter().any(|effect| effect.commits);
    detail.effects.extend(effects);
    detail.conversions.extend(half.conversions.iter().cloned());
    detail.stale.push(Staleness::of(&table, &half.segments, &half.reports, now));

    let mut work = measured_work(detail, half, table, refills);
    let converts = !half.conversions.is_empty();
    work.rebuilds = converts || (rebuild && work.processed.segments > 0);
    // A segment that began before the change would be committed with an archive that lacks it.
    let wants_commit = wants_commit || (work.rebuilds && is_changed);
    let may_commit = !seen.live.configs[&half.kind].refuses_forced_commits();
    let is_open = |partition: &Partition| partition.state != ConsumerState::Ended;
    let consumes = segments_in(&half.segments, ReplicaState::Consuming).next().is_some()
        || Partition::all(&half.segments).iter().any(is_open);
    work.commits = consumes && (converts || (wants_commit && may_commit));
    work.consumes_otherwise = half.kind == TableType::Realtime && detail.saves() && (wants_commit || work.commits);
    detail.halves.push(work);
}

/// Gives each effect its table, and the segments that it concerns.
fn measure(effects: &mut [Effect], segments: &Segments, table: &str) {
    for effect in effects {
        let on_tier = |at: &usize| effect.tier.is_none() || effect.tier.as_deref() == tier_of(segments, *at);
        effect.amount = match effect.remedy {
            Remedy::Nothing | Remedy::Unrecognised => Amount::default(),
            Remedy::ForceCommit => {
                segments_in(segments, ReplicaState::Consuming).map(|_| Amount::one(None, None)).sum()
            }
            _ => segments_in(segments, ReplicaState::Online).filter(on_tier).map(|at| segments.amount_of(at)).sum(),
        };
        table.clone_into(&mut effect.table);
    }
}

/// What a reload would cost, and what a rebuild would.
fn measured_work(detail: &RefreshDetail, half: &HalfSnapshot, table: String, refills: Vec<Refill>) -> HalfWork {
    let segments = &half.segments;
    let mut work = HalfWork::default();
    let mut last_needed = None;
    each_replica(segments, &half.reports, |at, _, verdict| {
        let is_stale = matches!(verdict, Currency::Stale(reason) if reason.can_be_fixed());
        let is_refilled = refill::download_for(&refills, &half.stored, segments.layout().names().get(at)).is_some();
        if is_stale || is_refilled || detail.touches(&table, tier_of(segments, at)) {
            work.reloads += segments.amount_of(at);
            if last_needed.replace(at) != Some(at) {
                work.needed += segments.amount_of(at);
            }
        }
    });
    let saves = detail.saves();
    for at in segments_in(segments, ReplicaState::Online) {
        if saves || segments.facts(at).is_none_or(|facts| facts.awaits_rebuild(half.changed_at)) {
            work.processed += segments.amount_of(at);
            work.downloads += segments.layout().replicas(at).iter().map(|_| segments.amount_of(at)).sum();
        }
    }
    HalfWork { table, lacking: half.lacking.clone(), refills, ..work }
}

fn steps(detail: &RefreshDetail) -> Vec<Step> {
    let RefreshDetail { cluster, table, .. } = detail;
    let mut steps = Vec::new();
    if let Some(place) = &detail.backup_to {
        let call = Call::read(cluster, format!("GET /segments/{table}/SEGMENT"));
        steps.push(Step::new(RefreshStep::BackUp, format!("Back the archives up to {place}"), [call]));
    }
    if let Some(diff) = detail.diff.as_ref().filter(|diff| !diff.is_empty()) {
        steps.push(save_step(RefreshStep::Save, cluster, table, diff));
    }
    let commits = detail.halves.iter().any(|half| half.commits);
    if commits {
        let call = Call::write(cluster, format!("POST /tables/{table}/forceCommit"));
        let title = match detail.saves() {
            true => "Commit one partition, and take the change back unless that consumes well. Then commit the rest",
            false => "Commit the consuming segments",
        };
        steps.push(Step::new(RefreshStep::Commit, title, [call]));
    }
    if detail.rebuilds() {
        let title = if detail.conversions.is_empty() {
            format!("Rebuild a canary on a minion, then {} at a time", count(detail.parallel, "segment"))
        } else {
            "Convert every segment on the minions, in one go".to_owned()
        };
        let calls = [Call::write(cluster, "POST /tasks/execute"), Call::write(cluster, "PUT /zk/put")];
        steps.push(Step::new(RefreshStep::Rebuild, title, calls));
    }
    let is_needed = detail.total(|half| half.needed).segments > 0;
    if is_needed || commits || detail.rebuilds() {
        let title = if is_needed && !detail.rebuilds() {
            format!("Reload a canary, then one server, then {} at a time", count(detail.wave, "replica"))
        } else {
            "Reload any replica that is still out of date".to_owned()
        };
        let call = Call::write(cluster, format!("POST /segments/{table}/SEGMENT/reload?targetInstance"));
        steps.push(Step::new(RefreshStep::Reload, title, [call]));
    }
    let calls = [Call::read(cluster, format!("GET /segments/{table}/isStale")), Call::read(cluster, "POST /query/sql")];
    steps.push(Step::verify("Verify every replica's columns and indexes, and the answers", calls));
    steps
}

fn save_step(step: impl Key, cluster: &str, table: &str, diff: &DefinitionDiff) -> Step {
    let call = if diff.schema.changes.is_empty() { "tables" } else { "tableConfigs" };
    let title = "Save the change, unless the table has changed meanwhile";
    Step::new(step, title, [Call::write(cluster, format!("PUT /{call}/{table}"))])
}

#[cfg(test)]
mod tests;
