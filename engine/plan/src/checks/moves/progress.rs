//! How far a rebalance has come, by the ideal state and the external view alone.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Moves;
use crate::{
    model::ReplicaState,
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

impl MoveProgress {
    pub fn of(moves: &Moves, now: &Segments) -> Self {
        let (layout, mut standing) = (now.layout(), Self::default());
        let (mut progress, mut moving) = (vec![ServerProgress::default(); moves.servers.len()], vec![false; now.len()]);
        for one in &moves.segments {
            // A segment that was deleted meanwhile has nothing left to do.
            let at = layout.names().position(&one.name);
            let seen = |server: usize| {
                let (view, replicas) = now.in_view(at?)?;
                replicas
                    .iter()
                    .find(|replica| view.server(**replica) == moves.servers[server])
                    .map(|replica| replica.state)
            };
            let assigned = |server: usize| {
                layout.replicas(at?).iter().find(|replica| layout.server(**replica) == moves.servers[server])
            };
            for server in moves.adds(one) {
                let switched_off = assigned(server).is_some_and(|replica| !replica.state.is_up() || !now.ideal.enabled);
                let done = at.is_none() || switched_off || seen(server).is_some_and(ReplicaState::is_up);
                let (errors, bytes_added) =
                    ((seen(server) == Some(ReplicaState::Error)).into(), if done { one.bytes } else { 0 });
                progress[server] += ServerProgress {
                    adds: 1,
                    added: done.into(),
                    errors,
                    bytes: one.bytes,
                    bytes_added,
                    ..Default::default()
                };
            }
            for server in moves.drops(one) {
                let done = assigned(server).is_none() && seen(server).is_none();
                progress[server] += ServerProgress { drops: 1, dropped: done.into(), ..Default::default() };
            }
            at.into_iter().for_each(|at| moving[at] = true);
        }
        standing.servers =
            moves.servers.iter().cloned().zip(progress).filter(|(_, one)| one.adds + one.drops > 0).collect();
        // A busy table always has some new segment on its way, which is no business of the rebalance.
        let watched = |at: &usize| now.ideal.enabled && (moving[*at] || now.health(*at) != Health::Loading);
        (0..now.len()).filter(watched).for_each(|at| standing.note(now, at, moving[at]));
        standing
    }

    fn note(&mut self, now: &Segments, at: usize, moving: bool) {
        let layout = now.layout();
        let (name, assigned) = (|| layout.names().get(at).to_owned(), layout.replicas(at));
        if assigned.iter().any(|replica| replica.state.is_up()) {
            self.fewest_serving = Some(self.fewest_serving.unwrap_or(u32::MAX).min(now.serving(at).into()));
        }
        for replica in assigned.iter().filter(|replica| replica.state.is_up()) {
            let state = now.state_in_view(at, *replica);
            if !state.is_some_and(ReplicaState::is_up) {
                self.loading += 1;
                let lagging = self.lagging.entry(layout.server(*replica).to_owned()).or_default();
                if state == Some(ReplicaState::Error) { &mut lagging.failed } else { &mut lagging.waiting }
                    .push(name());
            }
        }
        if let Some((view, seen)) = now.in_view(at).filter(|_| moving) {
            let unassigned = |server: &&str| assigned.iter().all(|replica| layout.server(*replica) != *server);
            for server in seen.iter().map(|replica| view.server(*replica)).filter(unassigned) {
                self.lagging.entry(server.to_owned()).or_default().surplus.push(name());
            }
        }
    }

    pub fn total(&self) -> ServerProgress {
        let mut total = ServerProgress::default();
        self.servers.values().for_each(|one| total += *one);
        total
    }
}
