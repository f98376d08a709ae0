//! Moves replicas into their tier's directory, which a server does when it reloads them.

use std::collections::HashSet;

use async_trait::async_trait;
use decant_plan::{
    operations::tiers::{
        TiersDetail,
        verify::{Misplaced, next_wave},
    },
    words::count,
};

use super::observe;
use crate::{
    Result,
    kit::{
        replicas::{
            reload::{ReloadGoal, ReplicaId, reload_wave},
            report_reloads,
        },
        tables::TableState,
    },
    now,
    runner::{JobContext, Note},
    watcher::Watcher,
};

/// The most replicas that were in the wrong directory at the start of an attempt.
const RELOADS: Note<u64> = Note::named("reloads");

pub(super) async fn move_all(job: &JobContext, detail: &TiersDetail) -> Result<()> {
    let watcher = job.engine.watcher(&detail.cluster).await?;
    let mut goal = InTierDirectory { watcher: &watcher, table: &detail.table, misplaced: Misplaced::new() };
    goal.look().await?;
    let total = job.journal.read(&RELOADS).await?.unwrap_or(0).max(goal.left());
    job.journal.write(&RELOADS, &total).await?;
    let mut waiting = job.waiting();
    while goal.left() > 0 {
        waiting.remaining(goal.left()).require_patience("Replicas keep turning up in the wrong directory.")?;
        report_reloads(job, total.saturating_sub(goal.left()), total).await?;
        let wave = replica_ids(next_wave(&goal.misplaced, detail.wave as usize));
        reload_wave(job, &watcher, &detail.table, wave.clone(), &mut goal).await?;
        // A replica that has left its server ends its wait without a new look at the directories.
        if wave.iter().any(|replica| goal.is_misplaced(replica)) {
            goal.look().await?;
        }
    }
    if total > 0 {
        report_reloads(job, total, total).await?;
        job.event(format!("Moved {} to another directory", count(total, "replica"))).await?;
    }
    Ok(())
}

fn replica_ids(by_server: Misplaced) -> Vec<ReplicaId> {
    let mut replicas = Vec::new();
    for (server, segments) in by_server {
        replicas.extend(segments.into_iter().map(|segment| ReplicaId { server: server.clone(), segment }));
    }
    replicas
}

/// One call for each server. Pinot never reports such a reload as finished, so the directories tell.
struct InTierDirectory<'a> {
    watcher: &'a Watcher,
    table: &'a str,
    /// At the last look.
    misplaced: Misplaced,
}

impl InTierDirectory<'_> {
    async fn look(&mut self) -> Result<()> {
        self.misplaced = observe::afresh(self.watcher, self.table).await?.judge(|auditor| auditor.misplaced(now()))?;
        Ok(())
    }

    fn left(&self) -> u64 {
        self.misplaced.values().map(|segments| segments.len() as u64).sum()
    }

    fn is_misplaced(&self, replica: &ReplicaId) -> bool {
        self.misplaced.get(&replica.server).is_some_and(|segments| segments.binary_search(&replica.segment).is_ok())
    }
}

#[async_trait]
impl ReloadGoal for InTierDirectory<'_> {
    async fn ask(&mut self, replicas: &[ReplicaId]) -> Result<()> {
        for on_one_server in replicas.chunk_by(|left, right| left.server == right.server) {
            let segments: Vec<String> = on_one_server.iter().map(|replica| replica.segment.clone()).collect();
            self.watcher.pinot().reload_on(self.table, &on_one_server[0].server, &segments).await?;
        }
        Ok(())
    }

    async fn reached(&mut self, _: &TableState, replicas: &[ReplicaId]) -> Result<HashSet<ReplicaId>> {
        self.look().await?;
        Ok(replicas.iter().filter(|replica| !self.is_misplaced(replica)).cloned().collect())
    }
}
