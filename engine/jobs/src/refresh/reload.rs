//! Reloads replicas in waves, and halts at the first that fails.

use std::time::Duration;

use decant_pinot::Reload;
use decant_plan::{
    finding::Finding,
    model::{Remedy, ReplicaState, Wanted},
    refresh::{
        RefreshDetail,
        pace::{self, Reloads},
    },
    words::{self, bytes, count},
};
use serde::{Deserialize, Serialize};

use super::{Run, backup};
use crate::{Error, Result, kit::tables::TableState};

pub(super) const GROWTH: &str = "growth";
/// A server loses a reload that arrives while it restarts.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(300);

/// The size on disk of all replicas of the reloaded tables.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Growth {
    pub bytes_before: Option<u64>,
    pub bytes_after: Option<u64>,
}

impl Growth {
    pub fn text(&self) -> Option<String> {
        let (before, after) = self.bytes_before.filter(|before| *before > 0).zip(self.bytes_after)?;
        let percent = (after as f64 / before as f64 - 1.0) * 100.0;
        Some(format!("On the servers' disks it went from {} to {} ({percent:+.1}%)", bytes(before), bytes(after)))
    }
}

/// Fixed when the step begins, since what was reloaded cannot be told from a replica.
#[derive(Default, Serialize, Deserialize)]
struct List {
    tables: Vec<(String, Reloads)>,
    bytes_before: Option<u64>,
}

const LIST: &str = "reloads";
const WAVES_DONE: &str = "waves_done";

async fn size(run: &Run<'_>, list: &List) -> Option<u64> {
    let mut total = 0;
    for (table, _) in &list.tables {
        total += run.watcher.pinot().loaded_bytes(table).await?;
    }
    Some(total)
}

/// The replicas that are stale, or that one of `changes` touches.
async fn due(run: &Run<'_>, changes: &RefreshDetail) -> Result<Vec<(String, Reloads)>> {
    let mut tables = Vec::new();
    for table in run.detail.halves.iter().map(|half| &half.table) {
        let (half, pins) = (
            TableState::with_records(&run.watcher, table).await?,
            backup::pins(&run.job.engine, &run.job.id, table).await?,
        );
        let (reports, _) = run.watcher.survey(&half.picture, &half.table).await?;
        let reloads = pace::reloads(changes, table, &half.segments, &reports, &pins);
        tables.extend((!reloads.is_empty()).then(|| (table.clone(), reloads)));
    }
    Ok(tables)
}

async fn list(run: &Run<'_>) -> Result<List> {
    if let Some(list) = run.job.recall(LIST).await? {
        return Ok(list);
    }
    let mut list = List { tables: due(run, &run.detail).await?, bytes_before: None };
    list.bytes_before = size(run, &list).await;
    run.job.remember(LIST, &list).await.map(|()| list)
}

pub(super) async fn all(run: &Run<'_>) -> Result<()> {
    let (job, list) = (run.job, list(run).await?);
    let waves = list
        .tables
        .iter()
        .flat_map(|(table, own)| pace::waves(own, run.detail.wave as usize).into_iter().map(move |wave| (table, wave)));
    let (waves, done) = (Vec::from_iter(waves), job.recall(WAVES_DONE).await?.unwrap_or(0));
    let replicas = |first: usize| waves[first..].iter().map(|(_, wave)| wave.len() as u64).sum::<u64>();
    if waves.is_empty() {
        return Ok(());
    }
    job.meter.begin("replica", replicas(0) - replicas(done), replicas(0), replicas(done));
    for (number, (table, wave)) in waves.iter().enumerate().skip(done) {
        job.await_window().await;
        reload_wave(run, table, wave).await?;
        wave.iter().for_each(|_| job.meter.finish_item(1));
        job.remember(WAVES_DONE, &(number + 1)).await?;
        if let (0, [(server, segment)]) = (number, wave.as_slice()) {
            job.event(format!("The canary, {segment} on {server}, has reloaded")).await?;
        }
    }
    // Segments that were committed meanwhile can have been built the old way.
    for (table, late) in due(run, &RefreshDetail::default()).await? {
        for wave in pace::waves(&late, run.detail.wave as usize) {
            job.await_window().await;
            reload_wave(run, &table, &wave).await?;
        }
    }
    let growth = Growth { bytes_before: list.bytes_before, bytes_after: size(run, &list).await };
    job.remember(GROWTH, &growth).await?;
    job.event(format!(
        "Reloaded {}. {}",
        count(replicas(0), "replica"),
        growth.text().unwrap_or("Its size is unknown".into())
    ))
    .await
}

async fn reload_wave(run: &Run<'_>, table: &str, wave: &[(&str, &str)]) -> Result<()> {
    let (pinot, mut waiting) = (run.watcher.pinot(), run.job.waiting());
    let mut left = Vec::from_iter(wave.iter().map(|(server, segment)| (*server, *segment, Vec::new())));
    loop {
        let half = TableState::of(run.watcher.look_afresh().await?, table)?;
        let (asks, mut pending) = (waiting.time_to_ask(ASK_AGAIN_AFTER), Vec::new());
        for (server, segment, mut reloads) in left {
            let state = match replica_state(&half, segment, server) {
                // It has been deleted or moved, and a server loads a new replica with the new config.
                None => Reload::Done,
                Some(Some(ReplicaState::Error)) => Reload::Failed("The replica is in error".to_owned()),
                Some(Some(ReplicaState::Online)) => {
                    let state = outcome(run, &half, segment, server, &reloads).await?;
                    if state == Reload::Running && (asks || reloads.is_empty()) {
                        reloads
                            .push(pinot.reload_replica(table, segment, server).await?.unwrap_or("unknown".to_owned()));
                    }
                    state
                }
                Some(_) => Reload::Running,
            };
            match state {
                Reload::Done => {}
                Reload::Failed(error) => {
                    let finding =
                        Finding::blocker("refresh.reload_failed", format!("{segment} failed to reload on {server}"));
                    return run
                        .halt(
                            finding
                                .because(format!("{error}."))
                                .remedy("Remove the cause and try again, or go back to an earlier version."),
                        )
                        .await;
                }
                _ => pending.push((server, segment, reloads)),
            }
        }
        if pending.is_empty() {
            return Ok(());
        }
        waiting
            .because(format!(
                "Reloading {}.",
                words::list(pending.iter().map(|(server, segment, _)| format!("{segment} on {server}")))
            ))
            .await?;
        left = pending;
    }
}

/// The outer `None` is a replica that is no longer wanted there.
fn replica_state(half: &TableState, segment: &str, server: &str) -> Option<Option<ReplicaState>> {
    let layout = half.segments.layout();
    let at = layout.names().position(segment)?;
    let replica = layout.replicas(at).iter().find(|replica| layout.server(**replica) == server)?;
    Some(half.segments.state_in_view(at, *replica))
}

/// Of every job that was sent for the replica, since a slow one can fail after the next was sent.
async fn outcome(run: &Run<'_>, half: &TableState, segment: &str, server: &str, reloads: &[String]) -> Result<Reload> {
    let (pinot, table, mut latest) = (run.watcher.pinot(), &half.table, Reload::Running);
    for reload in reloads {
        latest = pinot.reload_state(reload).await?;
        if matches!(latest, Reload::Done | Reload::Failed(_)) {
            return Ok(latest);
        }
    }
    let (Reload::Untold, Some(instance)) = (latest, half.picture.instances.get(server)) else {
        return Ok(Reload::Running);
    };
    let (schema, config) = table
        .schema
        .as_ref()
        .ok()
        .zip(table.config.as_ref().ok())
        .ok_or_else(|| Error::Interrupted("The config cannot be read.".into()))?;
    let tier = half.segments.layout().names().position(segment).and_then(|at| half.segments.facts(at)?.tier.clone());
    let fault = pinot
        .replica_shape(&table.name, segment, instance)
        .await
        .map(|shape| Wanted::new(schema, config, tier.as_deref()).fault(&shape));
    Ok(if fault.is_ok_and(|fault| fault.is_none_or(|reason| reason.remedy != Remedy::Reload)) {
        Reload::Done
    } else {
        Reload::Running
    })
}
