//! How far a rebalance has come, by the ideal state and the external view alone.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Moves;
use crate::{
    checks::replicas::Condition,
    model::{Layout, Replica, ReplicaState},
    picture::{Health, Segments},
};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ServerProgress {
    pub adds: u64,
    /// Only a replica that is up counts.
    pub added: u64,
    pub drops: u64,
    pub dropped: u64,
    pub errors: u64,
    pub bytes: u64,
    pub bytes_added: u64,
}

impl std::ops::AddAssign for ServerProgress {
    fn add_assign(&mut self, other: Self) {
        self.adds += other.adds;
        self.added += other.added;
        self.drops += other.drops;
        self.dropped += other.dropped;
        self.errors += other.errors;
        self.bytes += other.bytes;
        self.bytes_added += other.bytes_added;
    }
}

impl std::iter::Sum for ServerProgress {
    fn sum<I: Iterator<Item = Self>>(servers: I) -> Self {
        let mut total = Self::default();
        for server in servers {
            total += server;
        }
        total
    }
}

/// The replicas that one server is assigned and does not have up.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Lagging {
    pub waiting: Vec<String>,
    pub failed: Vec<String>,
    /// Replicas that it should have dropped.
    pub surplus: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MoveProgress {
    /// Those that gain or lose a replica.
    pub servers: BTreeMap<String, ServerProgress>,
    /// Of any segment that should be online.
    pub fewest_serving: Option<u32>,
    /// Replicas that are assigned and not up.
    pub loading: u64,
    #[serde(skip)]
    pub lagging: BTreeMap<String, Lagging>,
}

impl Lagging {
    /// Whether some replica of `before` lags no more. More work for a server is no sign of life.
    pub fn has_advanced_from(&self, before: &Self) -> bool {
        let lost_one = |before: &[String], now: &[String]| before.iter().any(|name| now.binary_search(name).is_err());
        lost_one(&before.waiting, &self.waiting)
            || lost_one(&before.failed, &self.failed)
            || lost_one(&before.surplus, &self.surplus)
    }
}

impl ServerProgress {
    /// The replicas that are still to be added or dropped.
    pub fn left(&self) -> u64 {
        (self.adds - self.added) + (self.drops - self.dropped)
    }

    fn count_add(&mut self, replica: Whereabouts, bytes: u64, table_is_enabled: bool) {
        let is_done = match replica {
            Whereabouts::Deleted => true,
            Whereabouts::Known { assigned: Some(state), .. } if !state.is_up() || !table_is_enabled => true,
            Whereabouts::Known { in_view, .. } => in_view.is_some_and(ReplicaState::is_up),
        };
        self.adds += 1;
        self.bytes += bytes;
        if is_done {
            self.added += 1;
            self.bytes_added += bytes;
        }
        if let Whereabouts::Known { in_view: Some(ReplicaState::Error), .. } = replica {
            self.errors += 1;
        }
    }

    fn count_drop(&mut self, replica: Whereabouts) {
        self.drops += 1;
        if let Whereabouts::Deleted | Whereabouts::Known { assigned: None, in_view: None } = replica {
            self.dropped += 1;
        }
    }
}

/// What the ideal state and the external view say of one segment on one server.
#[derive(Clone, Copy)]
enum Whereabouts {
    /// The segment is gone, and so has nothing left to do.
    Deleted,
    Known {
        assigned: Option<ReplicaState>,
        in_view: Option<ReplicaState>,
    },
}

impl Whereabouts {
    fn of(now: &Segments, segment: Option<usize>, server: &str) -> Self {
        let Some(at) = segment else { return Self::Deleted };
        let state_in = |layout: &Layout, replicas: &[Replica]| {
            replicas.iter().find(|replica| layout.server(**replica) == server).map(|replica| replica.state)
        };
        let assigned = state_in(now.layout(), now.layout().replicas(at));
        let in_view = now.in_view(at).and_then(|(view, replicas)| state_in(view, replicas));
        Self::Known { assigned, in_view }
    }
}

impl MoveProgress {
    pub fn of(moves: &Moves, now: &Segments) -> Self {
        let mut by_server = vec![ServerProgress::default(); moves.servers.len()];
        let mut is_moving = vec![false; now.len()];
        for moving in &moves.segments {
            let at = now.layout().names().position(&moving.name);
            for server in moves.adds(moving) {
                let replica = Whereabouts::of(now, at, &moves.servers[server]);
                by_server[server].count_add(replica, moving.bytes, now.ideal.enabled);
            }
            for server in moves.drops(moving) {
                by_server[server].count_drop(Whereabouts::of(now, at, &moves.servers[server]));
            }
            if let Some(at) = at {
                is_moving[at] = true;
            }
        }
        let servers = moves.servers.iter().cloned().zip(by_server);
        let servers = servers.filter(|(_, server)| server.adds + server.drops > 0).collect();
        let mut progress = Self { servers, ..Self::default() };
        if !now.ideal.enabled {
            return progress;
        }
        for (at, is_moving) in is_moving.into_iter().enumerate() {
            // A busy table always has some new segment on its way, which is no business of the rebalance.
            if is_moving || now.health(at) != Health::Loading {
                progress.note_assigned(now, at);
            }
            if is_moving {
                progress.note_surplus(now, at);
            }
        }
        progress
    }

    fn note_assigned(&mut self, now: &Segments, at: usize) {
        let layout = now.layout();
        if layout.replicas(at).iter().any(|replica| replica.state.is_up()) {
            let serving = u32::from(now.serving(at));
            self.fewest_serving = Some(self.fewest_serving.unwrap_or(serving).min(serving));
        }
        for replica in layout.replicas(at) {
            let condition = Condition::of(replica.state, now.state_in_view(at, *replica));
            if !matches!(condition, Condition::Missing | Condition::Failed) {
                continue;
            }
            self.loading += 1;
            let lagging = self.lagging.entry(layout.server(*replica).to_owned()).or_default();
            let segments = if condition == Condition::Failed { &mut lagging.failed } else { &mut lagging.waiting };
            segments.push(layout.names().get(at).to_owned());
        }
    }

    fn note_surplus(&mut self, now: &Segments, at: usize) {
        let Some((view, listed)) = now.in_view(at) else { return };
        let layout = now.layout();
        for server in listed.iter().map(|replica| view.server(*replica)) {
            if !layout.servers_of(at).any(|assigned| assigned == server) {
                self.lagging.entry(server.to_owned()).or_default().surplus.push(layout.names().get(at).to_owned());
            }
        }
    }

    pub fn total(&self) -> ServerProgress {
        self.servers.values().copied().sum()
    }
}
