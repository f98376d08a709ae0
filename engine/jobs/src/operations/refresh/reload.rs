//! Reloads the replicas that are out of date in waves, and halts at the first that fails.

use std::collections::{HashMap, HashSet};

use async_trait::async_trait;
use decant_pinot::Reload;
use decant_plan::{
    model::{Remedy, Wanted},
    operations::refresh::{
        RefreshDetail,
        pace::{self, Reloads},
    },
    words::{bytes, count},
};
use serde::{Deserialize, Serialize};

use super::{RefreshRun, backup, canary};
use crate::{
    Error, Result,
    kit::{
        replicas::reload::{ReloadGoal, ReplicaId, reload_failed, reload_wave},
        tables::TableState,
    },
    runner::Note,
};

pub(super) const GROWTH: Note<Growth> = Note::named("growth");
const WORK_LIST: Note<WorkList> = Note::named("reloads");
const WAVES_DONE: Note<usize> = Note::named("waves_done");

/// The size on disk of all replicas of the reloaded tables.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Growth {
    pub bytes_before: Option<u64>,
    pub bytes_after: Option<u64>,
}

impl Growth {
    pub fn text(&self) -> Option<String> {
        let before = self.bytes_before.filter(|before| *before > 0)?;
        let after = self.bytes_after?;
        let percent = (after as f64 / before as f64 - 1.0) * 100.0;
        Some(format!("On the servers' disks it went from {} to {} ({percent:+.1}%)", bytes(before), bytes(after)))
    }
}

/// Fixed when the step begins, since what was reloaded cannot be told from a replica.
#[derive(Serialize, Deserialize)]
struct WorkList {
    tables: Vec<(String, Reloads)>,
    bytes_before: Option<u64>,
}

struct Wave {
    table: String,
    replicas: Vec<ReplicaId>,
}

pub(super) async fn all(run: &RefreshRun<'_>) -> Result<()> {
    let list = work_list(run).await?;
    let planned = waves(&list.tables, run.detail.wave);
    reload_planned(run, &planned).await?;
    // Segments that were committed meanwhile can have been built the old way.
    for wave in waves(&due(run, &RefreshDetail::default()).await?, run.detail.wave) {
        reload(run, &wave).await?;
    }
    for work in run.detail.halves.iter().filter(|half| half.rebuilds) {
        await_downloads(run, &work.table).await?;
        canary::await_rebuilt(run, &work.table).await?;
    }
    if planned.is_empty() {
        return Ok(());
    }
    let growth = Growth { bytes_before: list.bytes_before, bytes_after: size(run, &list.tables).await };
    run.job.journal.write(&GROWTH, &growth).await?;
    let growth = growth.text().unwrap_or("Its size is unknown".into());
    run.job.event(format!("Reloaded {}. {growth}", count(replica_count(&planned), "replica"))).await
}

async fn work_list(run: &RefreshRun<'_>) -> Result<WorkList> {
    if let Some(list) = run.job.journal.read(&WORK_LIST).await? {
        return Ok(list);
    }
    let tables = due(run, run.detail).await?;
    let list = WorkList { bytes_before: size(run, &tables).await, tables };
    run.job.journal.write(&WORK_LIST, &list).await?;
    Ok(list)
}

/// The replicas that are stale, or that one of `changes` touches.
async fn due(run: &RefreshRun<'_>, changes: &RefreshDetail) -> Result<Vec<(String, Reloads)>> {
    let mut tables = Vec::new();
    for table in run.detail.halves.iter().map(|half| &half.table) {
        let state = TableState::with_records(&run.watcher, table).await?;
        let pins = backup::pins(&run.job.engine, &run.job.id, table).await?;
        let (reports, _) = run.watcher.survey(&state.picture, &state.table).await?;
        let reloads = pace::reloads(changes, table, &state.segments, &reports, &pins);
        if !reloads.is_empty() {
            tables.push((table.clone(), reloads));
        }
    }
    Ok(tables)
}

async fn size(run: &RefreshRun<'_>, tables: &[(String, Reloads)]) -> Option<u64> {
    let mut total = 0;
    for (table, _) in tables {
        total += run.watcher.pinot().loaded_bytes(table).await?;
    }
    Some(total)
}

fn waves(tables: &[(String, Reloads)], size: u32) -> Vec<Wave> {
    let id = |(server, segment): (&str, &str)| ReplicaId { server: server.to_owned(), segment: segment.to_owned() };
    let mut waves = Vec::new();
    for (table, reloads) in tables {
        for replicas in pace::waves(reloads, size as usize) {
            waves.push(Wave { table: table.clone(), replicas: replicas.into_iter().map(id).collect() });
        }
    }
    waves
}

fn replica_count(waves: &[Wave]) -> u64 {
    waves.iter().map(|wave| wave.replicas.len() as u64).sum()
}

async fn reload_planned(run: &RefreshRun<'_>, waves: &[Wave]) -> Result<()> {
    if waves.is_empty() {
        return Ok(());
    }
    let job = run.job;
    let done = job.journal.read(&WAVES_DONE).await?.unwrap_or(0);
    let total = replica_count(waves);
    let left = replica_count(&waves[done..]);
    job.meter.begin("replica", total - left, total, left);
    for (number, wave) in waves.iter().enumerate().skip(done) {
        reload(run, wave).await?;
        for _ in &wave.replicas {
            job.meter.finish_item(1);
        }
        job.journal.write(&WAVES_DONE, &(number + 1)).await?;
        if number == 0 {
            job.event(format!("The canary, {}, has reloaded", wave.replicas[0])).await?;
        }
    }
    Ok(())
}

async fn reload(run: &RefreshRun<'_>, wave: &Wave) -> Result<()> {
    let mut goal = Reloaded { run, table: &wave.table, pinot_jobs: HashMap::new() };
    reload_wave(run.job, &run.watcher, &wave.table, wave.replicas.clone(), &mut goal).await
}

/// Servers fetch a rebuilt archive in their own time.
async fn await_downloads(run: &RefreshRun<'_>, table: &str) -> Result<()> {
    let pins = backup::pins(&run.job.engine, &run.job.id, table).await?;
    let mut waiting = run.job.waiting();
    loop {
        let state = TableState::with_records(&run.watcher, table).await?;
        let (reports, _) = run.watcher.survey(&state.picture, &state.table).await?;
        let left = pace::awaited_downloads(&state.segments, &reports, &pins);
        if left == 0 {
            return Ok(());
        }
        let reason = format!("Waiting for {} of {table} to load the rebuilt archive.", count(left, "replica"));
        waiting.remaining(left).because(reason).await?;
    }
}

/// One of Pinot's jobs for each replica, since only those report their end and their error.
struct Reloaded<'a> {
    run: &'a RefreshRun<'a>,
    table: &'a str,
    pinot_jobs: HashMap<ReplicaId, Vec<String>>,
}

#[async_trait]
impl ReloadGoal for Reloaded<'_> {
    async fn ask(&mut self, replicas: &[ReplicaId]) -> Result<()> {
        for replica in replicas {
            let id = self.run.watcher.pinot().reload_replica(self.table, &replica.segment, &replica.server).await?;
            self.pinot_jobs.entry(replica.clone()).or_default().extend(id);
        }
        Ok(())
    }

    async fn reached(&mut self, state: &TableState, replicas: &[ReplicaId]) -> Result<HashSet<ReplicaId>> {
        let mut reached = HashSet::new();
        for replica in replicas {
            let is_done = match self.outcome(replica).await? {
                Reload::Done => true,
                Reload::Running => false,
                Reload::Untold => self.looks_reloaded(state, replica).await?,
                Reload::Failed(cause) => return Err(self.run.job.halt(vec![reload_failed(replica, &cause)]).await),
            };
            if is_done {
                reached.insert(replica.clone());
            }
        }
        Ok(reached)
    }
}

impl Reloaded<'_> {
    /// Of every job that was sent for the replica, since a slow one can fail after the next was sent.
    async fn outcome(&self, replica: &ReplicaId) -> Result<Reload> {
        let mut latest = Reload::Untold;
        for id in self.pinot_jobs.get(replica).into_iter().flatten() {
            latest = self.run.watcher.pinot().reload_state(id).await?;
            if matches!(latest, Reload::Done | Reload::Failed(_)) {
                break;
            }
        }
        Ok(latest)
    }

    /// Whether the server's own account of the replica leaves a reload nothing to do.
    async fn looks_reloaded(&self, state: &TableState, replica: &ReplicaId) -> Result<bool> {
        let Some(server) = state.picture.instances.get(&replica.server) else { return Ok(false) };
        let (Ok(schema), Ok(config)) = (&state.table.schema, &state.table.config) else {
            return Err(Error::Interrupted(format!("The config or schema of {} cannot be read.", self.table)));
        };
        let Ok(shape) = self.run.watcher.pinot().replica_shape(self.table, &replica.segment, server).await else {
            return Ok(false);
        };
        let tier = state.facts(&replica.segment).and_then(|facts| facts.tier.as_deref());
        Ok(Wanted::new(schema, config, tier).fault(&shape).is_none_or(|reason| reason.remedy != Remedy::Reload))
    }
}
