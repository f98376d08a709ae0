//! Joins a table's ideal state, external view and records, and judges each segment.

use std::{collections::BTreeMap, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Health, Ideal, Records, Timeline, history::History};
use crate::{
    Time,
    model::{Amount, Facts, InstanceState, Layout, LlcName, NameList, Replica, ReplicaState},
    seen::Seen,
};

/// How long a new replica may take before its absence is a fault.
const GRACE_MILLIS: i64 = 5 * 60_000;
const NOWHERE: u32 = u32::MAX;

/// Segments are numbered as in the ideal state.
#[derive(Debug)]
pub struct Segments {
    pub ideal: Arc<Ideal>,
    pub view: Seen<Arc<Layout>>,
    /// Absent until somebody needs them, when they have to come through the controller.
    pub records: Option<Arc<Records>>,
    /// The state of each server of the ideal state.
    pub(super) states: Vec<InstanceState>,
    /// For each server of the ideal state, its number in the view.
    in_view: Vec<Option<u16>>,
    rows_in_view: Positions,
    rows_in_records: Positions,
    pub(super) rows: Vec<Row>,
    /// Empty if no segment comes from a stream.
    partition_of: Vec<Option<u32>>,
    /// What each server of the ideal state holds.
    pub shares: Vec<Load>,
    pub tally: BTreeMap<Health, u64>,
    /// Of the finished segments.
    pub amount: Amount,
    pub unreadable_records: u64,
    /// Segments of the ideal state whose record is gone.
    pub missing_records: u64,
    /// Some record names a target tier.
    pub(super) has_tiers: bool,
    records_lag: bool,
    pub timeline: Timeline,
    pub(super) partitions: BTreeMap<u32, Partition>,
    pub(super) history: History,
    /// When a segment that is loading now will have taken too long.
    pub(super) recheck_millis: Option<i64>,
}

/// Where each segment is in another list. That is nearly always the same list.
#[derive(Debug)]
struct Positions(Option<Vec<u32>>);

impl Positions {
    fn of(names: &NameList, other: &NameList) -> Self {
        let position = |found: Option<usize>| found.map_or(NOWHERE, |at| at as u32);
        Self((names != other).then(|| names.positions_in(other).map(position).collect()))
    }

    fn get(&self, at: usize) -> Option<usize> {
        self.0.as_ref().map_or(Some(at), |all| (all[at] != NOWHERE).then_some(all[at] as usize))
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Row {
    pub serving: u16,
    pub errors: u16,
    pub health: Health,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Partition {
    pub segments: u64,
    /// Each is a sequence number and a segment.
    pub oldest: (u32, usize),
    pub newest: (u32, usize),
}

/// The replicas that are assigned to a server.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Load {
    pub replicas: u64,
    pub serving: u64,
    pub errors: u64,
    pub consuming: u64,
    /// Of the finished ones.
    pub amount: Amount,
}

impl std::ops::AddAssign for Load {
    fn add_assign(&mut self, other: Self) {
        self.replicas += other.replicas;
        self.serving += other.serving;
        self.errors += other.errors;
        self.consuming += other.consuming;
        self.amount += other.amount;
    }
}

/// Brokers route to a server whose config Decant cannot read like to any other.
fn answers_queries(server: InstanceState) -> bool {
    matches!(server, InstanceState::Live | InstanceState::Unknown)
}

impl Segments {
    pub(super) fn join(
        ideal: Arc<Ideal>,
        view: Seen<Arc<Layout>>,
        records: Option<Arc<Records>>,
        states: Vec<InstanceState>,
        now: Time,
    ) -> Self {
        let layout = &ideal.layout;
        let no_view = Layout::default();
        let no_records = Records::default();
        let seen = view.as_deref().unwrap_or(&no_view);
        let recorded = records.as_deref().unwrap_or(&no_records);
        let mut joined = Self {
            rows: vec![Row { serving: 0, errors: 0, health: Health::Unknown }; layout.names().len()],
            rows_in_view: Positions::of(layout.names(), seen.names()),
            rows_in_records: Positions::of(layout.names(), recorded.names()),
            partition_of: Vec::new(),
            in_view: layout.servers().iter().map(|id| seen.server_position(id)).collect(),
            shares: vec![Load::default(); states.len()],
            ideal,
            view,
            records,
            states,
            tally: BTreeMap::new(),
            amount: Amount::default(),
            unreadable_records: 0,
            missing_records: 0,
            records_lag: false,
            has_tiers: false,
            timeline: Timeline::default(),
            partitions: BTreeMap::new(),
            history: History::default(),
            recheck_millis: None,
        };
        let consumed = joined.find_partitions();
        joined.history = History::of(&joined, consumed);
        joined.judge_all(now.timestamp_millis());
        let points = (0..joined.len()).map(|at| {
            let facts = joined.facts(at);
            let bytes = facts.as_ref().and_then(|facts| facts.bytes.count()).unwrap_or(0);
            (facts.and_then(|facts| facts.end_millis.get()), bytes, joined.rows[at].health)
        });
        joined.timeline = Timeline::of(points);
        joined
    }

    /// Returns the partition, the sequence number and the position of each consumed segment.
    fn find_partitions(&mut self) -> Vec<(u32, u32, usize)> {
        let mut consumed = Vec::new();
        let names = self.ideal.layout.names();
        for at in names.containing_exactly("__") {
            let Some(name) = LlcName::parse(names.get(at)) else { continue };
            let this = (name.sequence, at);
            let first = Partition { segments: 0, oldest: this, newest: this };
            let partition = self.partitions.entry(name.partition).or_insert(first);
            partition.segments += 1;
            (partition.oldest, partition.newest) = (partition.oldest.min(this), partition.newest.max(this));
            self.partition_of.resize(names.len(), None);
            self.partition_of[at] = Some(name.partition);
            consumed.push((name.partition, name.sequence, at));
        }
        consumed
    }

    fn judge_all(&mut self, now: i64) {
        let mut shares = std::mem::take(&mut self.shares);
        let mut tally = [0; Health::ALL.len()];
        // Pinot writes a record before it assigns the segment, so only records that are older than that can lack it.
        let is_newer = |records: &Arc<Records>| records.read_at.is_none_or(|at| at > self.ideal.changed_at);
        let has_all_records = self.records.as_ref().is_some_and(is_newer);
        for at in 0..self.len() {
            let facts = self.facts(at);
            let facts = facts.as_ref();
            let has_record = self.rows_in_records.get(at).is_some();
            let mut row = self.rows[at];
            let consuming = self.layout().replicas(at).iter().any(|replica| replica.state == ReplicaState::Consuming);
            let amount = match facts {
                _ if consuming => Amount::default(),
                Some(facts) if !facts.status.is_complete() => Amount::default(),
                Some(facts) => Amount::one(facts.rows.count(), facts.bytes.count()),
                None => Amount::one(None, None),
            };
            let mut on_their_way = 0;
            for replica in self.layout().replicas(at) {
                let state = self.state_in_view(at, *replica);
                let failed = state == Some(ReplicaState::Error);
                let server = usize::from(replica.server);
                let expected = replica.state.is_up() && answers_queries(self.states[server]);
                let serves = expected && state.is_some_and(ReplicaState::is_up);
                on_their_way += usize::from(expected && !serves && !failed);
                row.serving += u16::from(serves);
                row.errors += u16::from(failed);
                let serving = serves.into();
                let errors = failed.into();
                let consuming = consuming.into();
                shares[server] += Load { replicas: 1, serving, errors, consuming, amount };
            }
            let deadline = self.deadline(at, &row, on_their_way).filter(|deadline| *deadline > now);
            row.health = self.judge(at, &row, deadline.is_some());
            let finished_since = !consuming && facts.is_some_and(|facts| !facts.status.is_complete());
            self.has_tiers |= facts.is_some_and(|facts| facts.tier.is_some());
            self.records_lag |= !has_record || finished_since;
            self.unreadable_records += u64::from(has_record && facts.is_none());
            self.missing_records += u64::from(has_all_records && !has_record && row.serving > 0);
            self.recheck_millis = self.recheck_millis.into_iter().chain(deadline).min();
            self.amount += amount;
            tally[row.health as usize] += 1;
            self.rows[at] = row;
        }
        self.shares = shares;
        self.tally = Health::ALL.into_iter().zip(tally).filter(|(_, count)| *count > 0).collect();
    }

    /// Until when a segment whose missing replicas are all on their way counts as loading.
    fn deadline(&self, at: usize, row: &Row, on_their_way: usize) -> Option<i64> {
        if on_their_way == 0 || usize::from(row.serving) + on_their_way < self.layout().replicas(at).len() {
            return None;
        }
        let assigned = self.ideal.changed_at.timestamp_millis();
        // An old segment that nobody serves is missing from answers, however recently it was reassigned.
        let since = match self.facts(at) {
            Some(facts) if row.serving == 0 => facts.arrived_millis.get()?.min(assigned),
            _ => assigned,
        };
        Some(since + GRACE_MILLIS)
    }

    fn judge(&self, at: usize, row: &Row, loading: bool) -> Health {
        let replicas = self.layout().replicas(at);
        let is_newest = |partition| self.partitions[&partition].newest.1 == at;
        match row {
            _ if !self.ideal.enabled => Health::Disabled,
            _ if self.view.is_err() => Health::Unknown,
            _ if !replicas.iter().any(|replica| replica.state.is_up()) => {
                if self.partition_of(at).is_some_and(is_newest) { Health::Stopped } else { Health::Offline }
            }
            _ if loading => Health::Loading,
            Row { serving: 0, .. } => Health::Unavailable,
            Row { errors: 1.., .. } => Health::Error,
            _ if usize::from(row.serving) < replicas.len() => Health::Short,
            _ => Health::Healthy,
        }
    }

    pub fn layout(&self) -> &Layout {
        &self.ideal.layout
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn count(&self, health: Health) -> u64 {
        self.tally.get(&health).copied().unwrap_or(0)
    }

    pub fn total(&self) -> Load {
        let mut total = Load::default();
        self.shares.iter().for_each(|share| total += *share);
        total
    }

    /// Whether some segment's record is missing, or still calls it consuming. Fetching them again would help.
    pub fn records_lag(&self) -> bool {
        self.records_lag
    }

    pub fn serving(&self, at: usize) -> u16 {
        self.rows[at].serving
    }

    pub fn health(&self, at: usize) -> Health {
        self.rows[at].health
    }

    #[inline(always)]
    pub fn facts(&self, at: usize) -> Option<Facts> {
        self.records.as_ref()?.facts(self.rows_in_records.get(at)?)
    }

    /// The one that its record names.
    pub fn tier(&self, at: usize) -> Option<&str> {
        self.records.as_ref()?.tier(self.rows_in_records.get(at)?)
    }

    pub(super) fn partition_of(&self, at: usize) -> Option<u32> {
        *self.partition_of.get(at)?
    }

    pub fn name(&self, at: usize) -> &str {
        self.layout().names().get(at)
    }

    pub fn lacks_record(&self, at: usize) -> bool {
        self.records.is_some() && self.rows_in_records.get(at).is_none()
    }

    pub(super) fn record_is_unreadable(&self, at: usize) -> bool {
        self.rows_in_records.get(at).is_some() && self.facts(at).is_none()
    }

    /// What the external view says of a segment, with that view.
    pub fn in_view(&self, at: usize) -> Option<(&Layout, &[Replica])> {
        let view = self.view.as_deref().ok()?;
        Some((view, view.replicas(self.rows_in_view.get(at)?)))
    }

    /// `replica` is one of the ideal state's.
    pub fn state_in_view(&self, at: usize, replica: Replica) -> Option<ReplicaState> {
        let server = self.in_view[usize::from(replica.server)]?;
        self.in_view(at)?.1.iter().find(|seen| seen.server == server).map(|seen| seen.state)
    }

    /// Whether brokers send queries to this replica.
    pub fn serves(&self, at: usize, replica: Replica) -> bool {
        replica.state.is_up()
            && answers_queries(self.states[usize::from(replica.server)])
            && self.state_in_view(at, replica).is_some_and(ReplicaState::is_up)
    }
}
