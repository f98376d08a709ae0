//! What a rebalance would do, for each table and each server.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    Moves, Sizes, Stage,
    simulate::{Rules, simulate},
};
use crate::{
    model::{Disk, InstanceState, PreCheck},
    picture::{Picture, Segments},
};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holdings {
    pub replicas: u64,
    pub bytes: u64,
}

impl std::ops::AddAssign for Holdings {
    fn add_assign(&mut self, other: Self) {
        self.replicas += other.replicas;
        self.bytes += other.bytes;
    }
}

/// It counts only the tables that are rebalanced.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ServerImpact {
    pub server: String,
    pub state: InstanceState,
    pub before: Holdings,
    pub adds: Holdings,
    pub drops: Holdings,
    pub peak_bytes: u64,
    pub disk: Option<Disk>,
}

impl ServerImpact {
    fn none(picture: &Picture, server: &str) -> Self {
        Self {
            server: server.to_owned(),
            state: picture.state_of(server),
            before: Holdings::default(),
            adds: Holdings::default(),
            drops: Holdings::default(),
            peak_bytes: 0,
            disk: None,
        }
    }

    pub fn after(&self) -> Holdings {
        let Self { before, adds, drops, .. } = self;
        Holdings {
            replicas: before.replicas + adds.replicas - drops.replicas,
            bytes: before.bytes + adds.bytes - drops.bytes,
        }
    }

    /// How full its disk would be at the peak, from 0 to 1 and beyond.
    pub fn peak_share(&self) -> Option<f64> {
        self.disk.map(|disk| (disk.used + self.peak_bytes - self.before.bytes) as f64 / disk.total as f64)
    }

    pub fn overflows(&self, limit: f64) -> bool {
        self.peak_bytes > self.before.bytes && self.peak_share().is_some_and(|share| share > limit)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TableOutlook {
    pub table: String,
    pub moving_segments: u64,
    pub adds: u64,
    pub drops: u64,
    pub bytes: Option<u64>,
    /// The adds without which no server could end with its number of replicas.
    pub fewest_adds: u64,
    pub replication: u32,
    pub floor: u32,
    /// Of the segments that move.
    pub fewest_serving: Option<u32>,
    /// Absent if there are too many to simulate.
    pub steps: Option<u64>,
    /// Only for a small rebalance of a single table.
    pub stages: Vec<Stage>,
    pub prechecks: Vec<PreCheck>,
    #[serde(skip)]
    pub servers: Vec<ServerImpact>,
}

impl TableOutlook {
    pub(super) fn of(
        picture: &Picture,
        table: &str,
        now: &Segments,
        moves: &Moves,
        sizes: Sizes,
        rules: Rules,
    ) -> Self {
        let mut servers: Vec<ServerImpact> = moves.servers.iter().map(|id| ServerImpact::none(picture, id)).collect();
        let positions: Vec<usize> =
            now.layout().servers().iter().map(|id| moves.servers.partition_point(|other| other < id)).collect();
        for at in 0..now.len() {
            let held = Holdings { replicas: 1, bytes: sizes.bytes(now, at) };
            for replica in now.layout().replicas(at) {
                servers[positions[usize::from(replica.server)]].before += held;
            }
        }
        for moving in &moves.segments {
            let moved = Holdings { replicas: 1, bytes: moving.bytes };
            for server in moves.adds(moving) {
                servers[server].adds += moved;
            }
            for server in moves.drops(moving) {
                servers[server].drops += moved;
            }
        }
        let serves: Vec<bool> = servers.iter().map(|server| server.state == InstanceState::Live).collect();
        let forecast = simulate(moves, rules, &serves);
        for (server, growth) in servers.iter_mut().zip(forecast.peak_growth) {
            server.peak_bytes = server.before.bytes + growth;
        }
        let sum = |of: fn(&ServerImpact) -> u64| servers.iter().map(of).sum();
        Self {
            table: table.to_owned(),
            moving_segments: moves.segments.len() as u64,
            adds: sum(|server| server.adds.replicas),
            drops: sum(|server| server.drops.replicas),
            bytes: (sizes.are_known() || moves.segments.is_empty()).then(|| sum(|server| server.adds.bytes)),
            fewest_adds: sum(|server| server.adds.replicas.saturating_sub(server.drops.replicas)),
            replication: moves.segments.iter().map(|moving| moves.to(moving).len() as u32).min().unwrap_or(0),
            floor: rules.floor as u32,
            fewest_serving: forecast.fewest_serving.map(|fewest| fewest as u32),
            steps: forecast.steps,
            stages: forecast.stages,
            prechecks: Vec::new(),
            servers,
        }
    }
}

/// All the tables of one job.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Outlook {
    pub adds: u64,
    pub drops: u64,
    pub bytes: Option<u64>,
    pub fewest_adds: u64,
    pub fewest_serving: Option<u32>,
    pub tables: Vec<TableOutlook>,
    /// A peak assumes that every table has its own at the same time.
    pub servers: Vec<ServerImpact>,
}

impl Outlook {
    pub fn of(picture: &Picture, mut tables: Vec<TableOutlook>, disks: &BTreeMap<String, Disk>) -> Self {
        let mut servers = BTreeMap::<String, ServerImpact>::new();
        let several = tables.len() > 1;
        for table in &mut tables {
            for impact in std::mem::take(&mut table.servers) {
                let id = &impact.server;
                let sum = servers.entry(id.clone()).or_insert_with(|| ServerImpact::none(picture, id));
                sum.disk = disks.get(id).copied();
                sum.before += impact.before;
                sum.adds += impact.adds;
                sum.drops += impact.drops;
                sum.peak_bytes += impact.peak_bytes;
            }
            if several {
                table.stages.clear();
                table.prechecks.clear();
            }
        }
        let sum = |of: fn(&TableOutlook) -> u64| tables.iter().map(of).sum();
        Self {
            adds: sum(|table| table.adds),
            drops: sum(|table| table.drops),
            bytes: tables.iter().map(|table| table.bytes).sum(),
            fewest_adds: sum(|table| table.fewest_adds),
            fewest_serving: tables.iter().filter_map(|table| table.fewest_serving).min(),
            servers: servers.into_values().collect(),
            tables,
        }
    }
}
