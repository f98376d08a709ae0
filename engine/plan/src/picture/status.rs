//! The answers of the overview, a table's page and `decant status`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Concern, Consumer, Health, Holding, Load, Pause, Picture, Segments, Severity, Table, TableRow, Timeline};
use crate::{
    Time,
    model::{Amount, InstanceState, Role, Unconsumed},
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClusterStatus {
    pub attention: Vec<Concern>,
    pub tables: u64,
    pub tables_by_health: BTreeMap<Health, u64>,
    pub segments: u64,
    /// Of the finished segments, counted once.
    pub amount: Amount,
    /// Of all replicas.
    pub load: Load,
    pub servers: u64,
    pub live_servers: u64,
    pub live_brokers: u64,
}

impl ClusterStatus {
    /// Nothing needs attention, and nothing has yet to be read.
    pub fn is_calm(&self) -> bool {
        let is_known = !self.tables_by_health.contains_key(&Health::Unknown);
        is_known && self.attention.iter().all(|concern| concern.severity == Severity::Activity)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TableStatus {
    #[serde(flatten)]
    pub table: TableRow,
    pub attention: Vec<Concern>,
    pub segments_by_health: BTreeMap<Health, u64>,
    pub load: Load,
    /// The segments' records are not fetched yet, so sizes and times are unknown.
    pub partial: bool,
    /// When those records were fetched, unless they are live.
    pub records_as_of: Option<Time>,
    pub pause: Option<Pause>,
    pub timeline: Timeline,
    pub servers: Vec<Holding>,
    pub partitions: Vec<PartitionRow>,
    pub lag_as_of: Option<Time>,
    /// Why the lag is unknown.
    pub lag_problem: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PartitionRow {
    pub id: u32,
    pub health: Health,
    pub segments: u64,
    pub newest_segment: String,
    pub first_offset: Option<u64>,
    /// Everything before it is in finished segments.
    pub committed_offset: Option<u64>,
    /// Of the slowest replica.
    pub current_offset: Option<u64>,
    pub lag: Option<u64>,
    /// The messages that Kafka will drop before the first unread one. Only for a partition that is left behind.
    pub margin: Option<u64>,
}

impl Picture {
    /// `attention` is what the caller has made of `concerns`.
    pub fn status(&self, attention: Vec<Concern>) -> ClusterStatus {
        let mut tables_by_health = BTreeMap::new();
        let mut load = Load::default();
        self.tables.iter().for_each(|table| *tables_by_health.entry(table.health()).or_default() += 1);
        self.loads.values().for_each(|share| load += *share);
        let segments = || self.tables.iter().flat_map(|table| &table.segments);
        ClusterStatus {
            attention,
            tables: self.tables.len() as u64,
            tables_by_health,
            segments: segments().map(|segments| segments.len() as u64).sum(),
            amount: segments().map(|segments| segments.amount).sum(),
            load,
            servers: self.servers().count() as u64,
            live_servers: self.live(Role::Server),
            live_brokers: self.live(Role::Broker),
        }
    }

    pub fn live(&self, role: Role) -> u64 {
        self.of_role(role).filter(|instance| instance.state() == InstanceState::Live).count() as u64
    }

    pub fn table_status(&self, table: &Table, attention: Vec<Concern>) -> TableStatus {
        let segments = table.segments.as_deref().ok();
        let shares = segments.iter().flat_map(|segments| segments.layout().servers().iter().zip(&segments.shares));
        let holding = |(server, load): (&String, &Load)| Holding {
            table: table.name.clone(),
            server: server.clone(),
            state: self.state_of(server),
            load: *load,
        };
        let consumers = table.consumers.as_deref().filter(|_| table.consumes());
        TableStatus {
            table: table.row(),
            attention,
            segments_by_health: segments.map(|segments| segments.tally.clone()).unwrap_or_default(),
            load: segments.map(Segments::total).unwrap_or_default(),
            partial: segments.is_some_and(|segments| segments.records.is_none() && !segments.is_empty()),
            records_as_of: segments.and_then(|segments| segments.records.as_ref()?.read_at),
            pause: table.pause().cloned(),
            timeline: segments.map(|segments| segments.timeline.clone()).unwrap_or_default(),
            servers: shares.map(holding).collect(),
            partitions: segments.map(|segments| partitions(table, segments)).unwrap_or_default(),
            lag_as_of: consumers.map(|consumers| consumers.read_at),
            lag_problem: consumers.and_then(|consumers| Some(consumers.problem.as_ref()?.reason.clone())),
        }
    }
}

fn partitions(table: &Table, segments: &Segments) -> Vec<PartitionRow> {
    let rows = segments.partitions.iter().map(|(id, partition)| {
        let newest = segments.row(partition.newest.1);
        let consumer = table.consumers.as_ref().filter(|_| table.consumes()).and_then(|consumers| consumers.of(*id));
        let ingestion = &table.ingestion;
        let unconsumed = ingestion.unconsumed.get(id);
        let of_consumer = match () {
            () if ingestion.ended.contains(id) => Health::Stopped,
            () if ingestion.stuck.iter().any(|stuck| stuck.affected.partition == *id) => Health::Stuck,
            () if ingestion.gaps.iter().any(|gap| gap.partition == *id) => Health::Gap,
            () if unconsumed.is_some_and(|unconsumed| unconsumed.dropped() > 0) => Health::Gap,
            () if ingestion.unseen.contains(id) => Health::Unknown,
            () if table.pause().is_some() => Health::Paused,
            () => Health::Healthy,
        };
        PartitionRow {
            id: *id,
            health: newest.health.min(of_consumer),
            segments: partition.segments,
            first_offset: segments.facts(partition.oldest.1).and_then(|facts| facts.start_offset.count()),
            committed_offset: newest.end_offset.or(newest.start_offset),
            current_offset: consumer.and_then(|consumer| consumer.position.offset),
            lag: consumer.and_then(Consumer::lag).or(unconsumed.map(Unconsumed::waiting)),
            margin: unconsumed.map(Unconsumed::margin),
            newest_segment: newest.name,
        }
    });
    rows.filter(|_| table.kind == crate::model::TableType::Realtime).collect()
}
