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
        let blank = |id: &String| {
            let none = Holdings::default();
            ServerImpact {
                server: id.clone(),
                state: picture.state_of(id),
                before: none,
                adds: none,
                drops: none,
                peak_bytes: 0,
                disk: None,
            }
        };
        let mut servers: Vec<ServerImpact> = moves.servers.iter().map(blank).collect();
        let positions: Vec<usize> =
            now.layout().servers().iter().map(|id| moves.servers.partition_point(|other| other < id)).collect();
        for at in 0..now.len() {
            let one = Holdings { replicas: 1, bytes: sizes.bytes(now, at) };
            now.layout()
                .replicas(at)
                .iter()
                .for_each(|replica| servers[positions[usize::from(replica.server)]].before += one);
        }
        for moving in &moves.segments {
            let one = Holdings { replicas: 1, bytes: moving.bytes };
            moves.adds(moving).for_each(|server| servers[server].adds += one);
            moves.drops(moving).for_each(|server| servers[server].drops += one);
        }
        let serves: Vec<bool> = servers.iter().map(|one| one.state == InstanceState::Live).collect();
        let forecast = simulate(moves, rules, &serves);
        servers
            .iter_mut()
            .zip(forecast.peak_growth)
            .for_each(|(one, growth)| one.peak_bytes = one.before.bytes + growth);
        let sum = |of: fn(&ServerImpact) -> u64| servers.iter().map(of).sum();
        Self {
            table: table.to_owned(),
            moving_segments: moves.segments.len() as u64,
            adds: sum(|one| one.adds.replicas),
            drops: sum(|one| one.drops.replicas),
            bytes: (sizes.are_known() || moves.segments.is_empty()).then(|| sum(|one| one.adds.bytes)),
            fewest_adds: sum(|one| one.adds.replicas.saturating_sub(one.drops.replicas)),
            replication: moves.segments.iter().map(|one| moves.to(one).len() as u32).min().unwrap_or(0),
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
        let (mut servers, several) = (BTreeMap::<String, ServerImpact>::new(), tables.len() > 1);
        for table in &mut tables {
            for one in std::mem::take(&mut table.servers) {
                let Some(sum) = servers.get_mut(&one.server) else {
                    let (disk, state) = (disks.get(&one.server).copied(), picture.state_of(&one.server));
                    servers.insert(one.server.clone(), ServerImpact { disk, state, ..one });
                    continue;
                };
                sum.before += one.before;
                sum.adds += one.adds;
                sum.drops += one.drops;
                sum.peak_bytes += one.peak_bytes;
            }
            if several {
                (table.stages, table.prechecks) = Default::default();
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
