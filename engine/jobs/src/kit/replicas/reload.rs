//! Reloads one wave of replicas, and waits until each is done.

use std::{collections::HashSet, time::Duration};

use async_trait::async_trait;
use decant_plan::{
    finding::{Code, Finding},
    model::ReplicaState,
    words,
};

use crate::{
    Result,
    kit::tables::TableState,
    runner::JobContext,
    watcher::{Fresh, Watcher},
};

/// A server loses a reload that arrives while it restarts.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(300);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct ReplicaId {
    pub server: String,
    pub segment: String,
}

impl std::fmt::Display for ReplicaId {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} on {}", self.segment, self.server)
    }
}

/// What a reload is for decides how it is asked for, and how its end shows.
#[async_trait]
pub(crate) trait ReloadGoal: Send {
    async fn ask(&mut self, replicas: &[ReplicaId]) -> Result<()>;

    /// Those of `replicas` that have reached the goal. All are online, and have been asked.
    async fn reached(&mut self, state: &TableState, replicas: &[ReplicaId]) -> Result<HashSet<ReplicaId>>;
}

/// Begins once the job's window is open, and halts the job at a replica in error.
pub(crate) async fn reload_wave(
    job: &JobContext,
    watcher: &Watcher,
    table: &str,
    mut wave: Vec<ReplicaId>,
    goal: &mut impl ReloadGoal,
) -> Result<()> {
    job.await_window().await;
    let mut waiting = job.waiting();
    let mut asked = HashSet::new();
    loop {
        let state = TableState::of(watcher.look(Fresh::States).await?, table)?;
        // A replica that has been deleted or moved needs nothing, since a server loads a new one with the new config.
        wave.retain(|replica| presence(&state, replica) != Presence::Gone);
        if let Some(broken) = wave.iter().find(|replica| presence(&state, replica) == Presence::InError) {
            return Err(job.halt(vec![reload_failed(broken, "The replica is in error")]).await);
        }
        let mut online = wave.clone();
        online.retain(|replica| presence(&state, replica) == Presence::Online);

        let under_way: Vec<ReplicaId> = online.iter().filter(|replica| asked.contains(*replica)).cloned().collect();
        if !under_way.is_empty() {
            let reached = goal.reached(&state, &under_way).await?;
            wave.retain(|replica| !reached.contains(replica));
            online.retain(|replica| !reached.contains(replica));
        }
        if wave.is_empty() {
            return Ok(());
        }

        if !waiting.time_to_ask(ASK_AGAIN_AFTER) {
            online.retain(|replica| !asked.contains(replica));
        }
        goal.ask(&online).await?;
        asked.extend(online);
        let reason = format!("Reloading {}.", words::list(wave.iter().map(ReplicaId::to_string)));
        waiting.remaining(wave.len() as u64).because(reason).await?;
    }
}

pub(crate) fn reload_failed(replica: &ReplicaId, cause: &str) -> Finding {
    Finding::blocker(Code::RefreshReloadFailed, format!("{} failed to reload on {}", replica.segment, replica.server))
        .because(format!("{cause}."))
        .remedy("Remove the cause and try again, or go back to an earlier version.")
}

#[derive(PartialEq)]
enum Presence {
    Gone,
    NotLoaded,
    Online,
    InError,
}

fn presence(state: &TableState, id: &ReplicaId) -> Presence {
    let layout = state.segments.layout();
    let Some(at) = layout.names().position(&id.segment) else { return Presence::Gone };
    let Some(replica) = layout.replicas(at).iter().find(|replica| layout.server(**replica) == id.server) else {
        return Presence::Gone;
    };
    match state.segments.state_in_view(at, *replica) {
        Some(ReplicaState::Online) => Presence::Online,
        Some(ReplicaState::Error) => Presence::InError,
        _ => Presence::NotLoaded,
    }
}
