//! Reloads the replicas that are out of date in waves, and halts at the first that fails.

use std::collections::{BTreeSet, HashMap, HashSet};

use async_trait::async_trait;
use decant_pinot::{Reload, ReplicaError};
use decant_plan::{
    model::{Release, Remedy, Wanted},
    operations::refresh::{
        RefreshDetail,
        pace::{self, Reloads},
        refill::{StoredColumns, download_for},
    },
    words::{bytes, count},
};
use serde::{Deserialize, Serialize};

use super::{RefreshRun, backup, canary, fills};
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
#[derive(Default, Serialize, Deserialize)]
struct WorkList {
    tables: Vec<(String, Reloads)>,
    /// Each table and segment that servers must load from its archive.
    #[serde(default)]
    downloads: BTreeSet<(String, String)>,
    bytes_before: Option<u64>,
}

struct Wave {
    table: String,
    replicas: Vec<ReplicaId>,
    /// Those of its segments that servers must load from their archives.
    downloads: HashSet<String>,
}

pub(super) async fn all(run: &RefreshRun<'_>) -> Result<()> {
    let list = work_list(run).await?;
    let planned = waves(&list, run.detail.wave);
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
    let mut list = due(run, run.detail).await?;
    list.bytes_before = size(run, &list.tables).await;
    run.job.journal.write(&WORK_LIST, &list).await?;
    Ok(list)
}

/// The replicas that are stale, or that one of `changes` touches.
async fn due(run: &RefreshRun<'_>, changes: &RefreshDetail) -> Result<WorkList> {
    let mut list = WorkList::default();
    for table in run.detail.halves.iter().map(|half| &half.table) {
        let state = TableState::with_records(&run.watcher, table).await?;
        let pins = backup::pins(&run.job.engine, &run.job.id, table).await?;
        let (reports, _) = run.watcher.survey(&state.picture, &state.table).await?;
        let refills = changes.refills(table);
        let stored = match refills {
            [] => StoredColumns::default(),
            _ => fills::stored_columns(&run.watcher.pinot(), &state, usize::MAX).await?,
        };
        if refills.iter().any(|refill| refill.downloads) {
            fills::refuse_chained_columns(run, state.table.kind, &stored).await?;
        }
        let reloads = pace::reloads(changes, table, &state.segments, &reports, &pins, &stored);
        let downloads = reloads.values().flatten().filter(|name| download_for(refills, &stored, name) == Some(true));
        list.downloads.extend(downloads.map(|segment| (table.clone(), segment.clone())));
        if !reloads.is_empty() {
            list.tables.push((table.clone(), reloads));
        }
    }
    Ok(list)
}

async fn size(run: &RefreshRun<'_>, tables: &[(String, Reloads)]) -> Option<u64> {
    let mut total = 0;
    for (table, _) in tables {
        total += run.watcher.pinot().loaded_bytes(table).await?;
    }
    Some(total)
}

fn waves(list: &WorkList, size: u32) -> Vec<Wave> {
    let id = |(server, segment): (&str, &str)| ReplicaId { server: server.to_owned(), segment: segment.to_owned() };
    let mut waves = Vec::new();
    for (table, reloads) in &list.tables {
        for replicas in pace::waves(reloads, size as usize) {
            let segments = replicas.iter().map(|(_, segment)| (*segment).to_owned());
            let downloads = segments.filter(|name| list.downloads.contains(&(table.clone(), name.clone()))).collect();
            waves.push(Wave { table: table.clone(), replicas: replicas.into_iter().map(id).collect(), downloads });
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

/// A server refuses an archive that is missing or damaged, but would put another version in the place of its good copy.
async fn refuse_stale_archives(run: &RefreshRun<'_>, wave: &Wave) -> Result<()> {
    for segment in &wave.downloads {
        let archive = match backup::download(&run.job.engine, &run.watcher.pinot(), &wave.table, segment).await {
            Err(Error::Failed(_)) => continue,
            archive => archive?,
        };
        let segments = TableState::with_records(&run.watcher, &wave.table).await?.segments;
        let recorded = segments.layout().names().position(segment).and_then(|at| segments.facts(at)?.crc.get());
        if recorded.is_some() && recorded != archive.shape.crc {
            return Err(Error::Failed(format!(
                "The archive of {segment} has another checksum than its record, so no server was told to load it. Push the segment again, then resume."
            )));
        }
    }
    Ok(())
}

async fn reload(run: &RefreshRun<'_>, wave: &Wave) -> Result<()> {
    refuse_stale_archives(run, wave).await?;
    let reports_failures = run.watcher.pinot().release().await?.is_none_or(Release::reports_failed_reloads);
    let mut goal = Reloaded {
        run,
        table: &wave.table,
        downloads: &wave.downloads,
        pinot_jobs: HashMap::new(),
        earlier_errors: (!reports_failures).then(HashMap::new),
    };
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
    downloads: &'a HashSet<String>,
    pinot_jobs: HashMap<ReplicaId, Vec<String>>,
    /// Where those jobs report no failure, each replica's last error from before it was asked. A new one is the reload's.
    earlier_errors: Option<HashMap<ReplicaId, Option<ReplicaError>>>,
}

#[async_trait]
impl ReloadGoal for Reloaded<'_> {
    async fn ask(&mut self, replicas: &[ReplicaId]) -> Result<()> {
        for replica in replicas {
            if self.earlier_errors.is_some() {
                let error = self.last_error(replica).await?;
                self.earlier_errors.get_or_insert_default().entry(replica.clone()).or_insert(error);
            }
            let ReplicaId { server, segment } = replica;
            let download = self.downloads.contains(segment);
            let id = match self.run.watcher.pinot().reload_replica(self.table, segment, server, download).await {
                // Its server has gone, or it has been moved or deleted, since the last look.
                Err(error) if error.status() == Some(404) => return Err(Error::Interrupted(error.to_string())),
                outcome => outcome?,
            };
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
        if let Some(earlier) = self.earlier_errors.as_ref().and_then(|errors| errors.get(replica))
            && latest == Reload::Running
            && let Some(error) = self.last_error(replica).await?.filter(|error| Some(error) != earlier.as_ref())
        {
            return Ok(Reload::Failed(error.cause));
        }
        Ok(latest)
    }

    async fn last_error(&self, replica: &ReplicaId) -> Result<Option<ReplicaError>> {
        match self.run.watcher.pinot().replica_errors(self.table, &replica.segment).await {
            // The account may lack the right to debug.
            Err(error) if !error.is_transient() => Ok(None),
            errors => Ok(errors?.remove(&replica.server)),
        }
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
        let tier = state.segments.layout().names().position(&replica.segment).and_then(|at| state.segments.tier(at));
        Ok(Wanted::new(schema, config, tier).fault(&shape).is_none_or(|reason| reason.remedy != Remedy::Reload))
    }
}
