//! Whether the loaded copies of a table's segments are current, and whether its archives are.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Segments;
use crate::{
    Time,
    model::{Amount, Facts, Reason, Remedy, ReplicaState, ServerReport},
    seen::Seen,
};

const MOST_EXAMPLES: usize = 20;

pub type Reports = BTreeMap<String, Seen<ServerReport>>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Currency {
    Current,
    Stale(Reason),
    InError,
    Unknown,
}

/// Calls `visit` with the segment's number, the server and the verdict for each replica that is not consuming.
pub fn each_replica(segments: &Segments, reports: &Reports, mut visit: impl FnMut(usize, &str, Currency)) {
    let layout = segments.layout();
    let report = |id: &String| {
        let report = reports.get(id)?.as_ref().ok()?;
        let is_named = report.stale.values().any(|reason| reason.remedy == Remedy::Reload);
        Some((report, report.has_work == Some(true) && !is_named))
    };
    let reports = Vec::from_iter(layout.servers().iter().map(report));
    for (at, name) in layout.names().iter().enumerate() {
        let is_empty = segments.facts(at).is_some_and(|facts| facts.rows.count() == Some(0));
        for replica in layout.replicas(at).iter().filter(|replica| replica.state == ReplicaState::Online) {
            let verdict = match (segments.state_in_view(at, *replica), reports[usize::from(replica.server)]) {
                (Some(ReplicaState::Error), _) => Currency::InError,
                // It has been committed, and is being replaced by its finished form.
                (Some(ReplicaState::Consuming), _) => continue,
                // A commit with no rows leaves a segment that has no column to bring up to date.
                (Some(ReplicaState::Online), _) if is_empty => Currency::Current,
                (Some(ReplicaState::Online), Some((report, unnamed_work))) => judge(report, name, unnamed_work),
                _ => Currency::Unknown,
            };
            visit(at, layout.server(*replica), verdict);
        }
    }
}

fn judge(report: &ServerReport, segment: &str, unnamed_work: bool) -> Currency {
    match report.stale.get(segment).cloned() {
        // Such as a range index on a sorted column, which Pinot reports for ever and never builds.
        Some(reason) if reason.remedy == Remedy::Reload && report.has_work == Some(false) => {
            Currency::Stale(Reason { remedy: Remedy::NewSegmentsOnly, ..reason })
        }
        Some(reason) if reason.can_be_fixed() || !unnamed_work => Currency::Stale(reason),
        _ if unnamed_work => {
            let what = "The server has work to do, and does not say for which segment".to_owned();
            Currency::Stale(Reason { remedy: Remedy::Reload, what, column: None })
        }
        _ => Currency::Current,
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StaleGroup {
    #[serde(flatten)]
    pub reason: Reason,
    pub replicas: u64,
    /// Of its segments, each counted once.
    pub amount: Amount,
    pub examples: Vec<String>,
}

/// Finished segments, by what is known of their archive.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Archives {
    /// The last change of the config or the schema.
    pub changed_at: Time,
    /// A refresh task has been through them since.
    pub current: u64,
    /// They arrived since, and Pinot does not record which config built them.
    pub unknown: u64,
    pub older: u64,
}

impl Facts {
    /// Whether Pinot's refresh task would take it, given the last change of its config or schema.
    pub fn awaits_rebuild(&self, changed_at: Time) -> bool {
        self.status.is_complete() && self.rebuilt_millis.get() < Some(changed_at.timestamp_millis())
    }
}

impl Archives {
    pub fn of(segments: &Segments, changed_at: Time) -> Self {
        let mut archives = Self { changed_at, ..Self::default() };
        for at in 0..segments.len() {
            match segments.facts(at) {
                Some(facts) if !facts.status.is_complete() => {}
                Some(facts) if !facts.awaits_rebuild(changed_at) => archives.current += 1,
                Some(facts) if facts.arrived_millis.get() < Some(changed_at.timestamp_millis()) => archives.older += 1,
                _ => archives.unknown += 1,
            }
        }
        archives
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Staleness {
    pub table: String,
    pub as_of: Time,
    /// Replicas, like the other counts.
    pub current: u64,
    pub groups: Vec<StaleGroup>,
    /// Segments with a replica that a reload or a rebuild would bring up to date.
    pub stale_segments: u64,
    pub in_error: u64,
    /// Some of those, each a segment and a server.
    pub errors: Vec<(String, String)>,
    pub unknown: u64,
    /// The servers of those, with why.
    pub unanswered: BTreeMap<String, String>,
    /// Servers of which only columns, types and the plainer indexes were compared.
    pub old_servers: BTreeSet<String>,
    /// Absent when they were not looked at.
    pub archives: Option<Archives>,
}

impl Segments {
    /// The rows and bytes of one segment, as far as its record tells.
    pub(crate) fn amount_of(&self, at: usize) -> Amount {
        match self.facts(at) {
            Some(facts) => Amount::one(facts.rows.count(), facts.bytes.count()),
            None => Amount::one(None, None),
        }
    }
}

impl Staleness {
    pub fn of(table: &str, segments: &Segments, reports: &Reports, as_of: Time) -> Self {
        let mut all = Self { table: table.to_owned(), as_of, ..Self::default() };
        let mut groups = BTreeMap::new();
        let mut last_stale = None;
        each_replica(segments, reports, |at, server, verdict| {
            let name = || segments.layout().names().get(at).to_owned();
            match verdict {
                Currency::Current => all.current += 1,
                Currency::InError => {
                    all.in_error += 1;
                    if all.errors.len() < MOST_EXAMPLES {
                        all.errors.push((name(), server.to_owned()));
                    }
                }
                Currency::Unknown => {
                    all.unknown += 1;
                    if !all.unanswered.contains_key(server) {
                        let why = reports.get(server).and_then(|seen| seen.as_ref().err());
                        let why = why.map_or("It has not loaded every replica.", |unread| &unread.reason);
                        all.unanswered.insert(server.to_owned(), why.to_owned());
                    }
                }
                Currency::Stale(reason) => {
                    // The replicas of one segment come one after another.
                    if reason.can_be_fixed() && last_stale.replace(at) != Some(at) {
                        all.stale_segments += 1;
                    }
                    let empty = || StaleGroup {
                        reason: reason.clone(),
                        replicas: 0,
                        amount: Amount::default(),
                        examples: Vec::new(),
                    };
                    let (last, group) = groups.entry(reason.clone()).or_insert_with(|| (None, empty()));
                    group.replicas += 1;
                    if last.replace(at) != Some(at) {
                        group.amount += segments.amount_of(at);
                        if group.examples.len() < MOST_EXAMPLES {
                            group.examples.push(name());
                        }
                    }
                }
            }
        });
        all.groups = groups.into_values().map(|(_, group)| group).collect();
        let old = reports.iter().filter(|(_, seen)| seen.as_ref().is_ok_and(|report| report.old));
        all.old_servers = old.map(|(server, _)| server.clone()).collect();
        all
    }

    pub fn needing(&self, remedy: Remedy) -> impl Iterator<Item = &StaleGroup> {
        self.groups.iter().filter(move |group| group.reason.remedy == remedy)
    }

    pub fn fixable(&self) -> impl Iterator<Item = &StaleGroup> {
        self.groups.iter().filter(|group| group.reason.can_be_fixed())
    }

    /// The stale segments, unless none was found and some replica could not be judged.
    pub fn count(&self) -> Option<u64> {
        (self.stale_segments > 0 || self.unknown == 0).then_some(self.stale_segments)
    }
}
