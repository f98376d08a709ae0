//! A table's segments as rows, filtered and paged without touching more than numbers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Health, Listing, Query, Segments};
use crate::{
    Time,
    model::{Facts, Figure, ReplicaState, SegmentStatus},
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SegmentRow {
    pub name: String,
    pub health: Health,
    pub replicas: Vec<ReplicaRow>,
    /// Its record exists and cannot be read. Then, or while it is not fetched, the values below are absent.
    pub unreadable: bool,
    pub status: Option<SegmentStatus>,
    pub start_time: Option<Time>,
    pub end_time: Option<Time>,
    pub rows: Option<u64>,
    pub bytes: Option<u64>,
    pub start_offset: Option<u64>,
    pub end_offset: Option<u64>,
    pub crc: Option<i64>,
    pub tier: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReplicaRow {
    pub server: String,
    /// Absent for a replica that is being dropped.
    pub ideal: Option<ReplicaState>,
    /// Absent while its server does not report it.
    pub view: Option<ReplicaState>,
    pub serving: bool,
}

impl Segments {
    pub fn row(&self, at: usize) -> SegmentRow {
        let layout = self.layout();
        let facts = self.facts(at);
        let assigned = layout.replicas(at).iter().map(|replica| ReplicaRow {
            server: layout.server(*replica).to_owned(),
            ideal: Some(replica.state),
            view: self.state_in_view(at, *replica),
            serving: self.serves(at, *replica),
        });
        let mut replicas: Vec<ReplicaRow> = assigned.collect();
        for (view, seen) in self.in_view(at).iter().flat_map(|(view, seen)| seen.iter().map(move |one| (view, one))) {
            let server = view.server(*seen).to_owned();
            if replicas.iter().all(|known| known.server != server) {
                replicas.push(ReplicaRow { server, ideal: None, view: Some(seen.state), serving: false });
            }
        }
        let known = facts.clone().unwrap_or_default();
        let time = |millis: Figure| millis.get().and_then(Time::from_timestamp_millis);
        SegmentRow {
            name: layout.names().get(at).to_owned(),
            health: self.rows[at].health,
            replicas,
            unreadable: self.record_is_unreadable(at),
            status: facts.map(|facts| facts.status),
            start_time: time(known.start_millis),
            end_time: time(known.end_millis),
            rows: known.rows.count(),
            bytes: known.bytes.count(),
            start_offset: known.start_offset.count(),
            // While a segment consumes, Pinot may record the largest number as its end.
            end_offset: known.end_offset.count().filter(|_| known.status != SegmentStatus::InProgress),
            crc: known.crc.get().filter(|crc| *crc != -1),
            tier: known.tier.map(|tier| tier.to_string()),
        }
    }

    pub fn find(&self, name: &str) -> Option<SegmentRow> {
        let names = self.layout().names();
        names.position(name).or_else(|| names.position(name.trim())).map(|at| self.row(at))
    }

    /// Takes `q`, `health`, `server`, `partition`, `tier`, `record`, `from` and `to` (end times in milliseconds),
    /// `sort`, `page` and `limit`.
    pub fn list(&self, query: &Query) -> Result<Listing<SegmentRow>, String> {
        let (column, reversed) = query.order(&["health", "name", "time", "rows", "size"])?;
        let health = query.one_of("health", &Health::ALL)?;
        let partition = query.number::<u32>("partition")?;
        let from = query.number::<i64>("from")?;
        let to = query.number::<i64>("to")?;
        let tier = query.text("tier");
        let unreadable = query.one_of("record", &["unreadable"])?.is_some();
        let servers = self.layout().servers();
        let server = query.text("server").map(|id| servers.iter().position(|server| server.eq_ignore_ascii_case(id)));
        let wanted = |at: &usize| {
            let row = &self.rows[*at];
            let end = || self.facts(*at).and_then(|facts| facts.end_millis.get());
            let on = |server| self.layout().replicas(*at).iter().any(|one| Some(usize::from(one.server)) == server);
            let in_tier = |tier: &str| {
                self.facts(*at)
                    .is_some_and(|facts| facts.tier.as_deref().unwrap_or("default").eq_ignore_ascii_case(tier))
            };
            health.is_none_or(|health| row.health == health || (health == Health::Error && row.errors > 0))
                && partition.is_none_or(|partition| self.partition_of(*at) == Some(partition))
                && server.is_none_or(on)
                && from.is_none_or(|from| end().is_some_and(|end| end >= from))
                && to.is_none_or(|to| end().is_some_and(|end| end < to))
                && tier.is_none_or(in_tier)
                && (!unreadable || self.record_is_unreadable(*at))
        };
        let figure = |at, of: fn(&Facts) -> Figure| self.facts(at).and_then(|facts| of(&facts).get()).unwrap_or(-1);
        let key = |at: usize| {
            let value = match column {
                "health" => self.rows[at].health as i64,
                // A segment that is still consuming is the newest.
                "time" if self.facts(at).is_some_and(|facts| !facts.status.is_complete()) => i64::MAX,
                "time" => figure(at, |facts| facts.end_millis),
                "rows" => figure(at, |facts| facts.rows),
                "size" => figure(at, |facts| facts.bytes),
                _ => 0,
            };
            (value, at)
        };
        let keys = match query.text("q") {
            Some(part) => self.layout().names().containing(part).into_iter().filter(wanted).map(key).collect(),
            None => (0..self.len()).filter(wanted).map(key).collect(),
        };
        query.page(self.len(), keys, reversed, |(_, at)| self.row(*at))
    }
}
