//! Makes a realtime table commit, or stop consuming.

use std::time::{Duration, Instant};

use decant_pinot::Pinot;
use decant_plan::{
    copy::anchor::PARKING_FILTER,
    finding::Finding,
    model::{LlcName, TableConfig, TableType::Realtime},
    words::{self, count},
};

use super::{notes, run::CopyRun};
use crate::{Error, Result};

pub(super) const ASK_AGAIN_AFTER: Duration = Duration::from_secs(10);
/// A large segment takes minutes to build, so the job says what it suspects long before it gives up.
const COMMIT_SUSPECT_AFTER: Duration = Duration::from_secs(30);
const HALT_PATIENCE: Duration = Duration::from_secs(30);
/// Short, because a halt takes a dozen calls in a row to a controller that has just failed one.
const BETWEEN_HALTS: Duration = Duration::from_millis(200);

pub(super) async fn commit_source(run: &CopyRun<'_>) -> Result<()> {
    commit(run, &run.source, &run.intent.table, &run.intent.from).await
}

pub(super) async fn commit_target(run: &CopyRun<'_>) -> Result<()> {
    // A table that took over a name too early can commit once, and never again.
    let rounds = if run.job.recall(notes::NAME_REUSED).await? == Some(true) { 2 } else { 1 };
    for _ in 0..rounds {
        run.require_replicas().await?;
        commit(run, &run.target, run.name(), &run.intent.to).await?;
    }
    Ok(())
}

fn cannot_commit(table: &str, cluster: &str, segments: &[String]) -> Finding {
    Finding::blocker("copy.cannot_commit", format!("{table} consumes on {cluster}, but does not commit"))
        .because("Its servers cannot build or upload a segment, which their logs say, or it took over the name of a dropped table too soon.")
        .remedy("Check the deep store. For a reused name, undo the copy, wait a minute and copy again.")
        .about(segments)
}

/// Forces the segments that are consuming now to commit, and waits until they have their files.
async fn commit(run: &CopyRun<'_>, pinot: &Pinot, table: &str, cluster: &str) -> Result<()> {
    let mut left = pinot.consumption(table).await?.consuming;
    let (mut waiting, began) = (run.job.waiting(), Instant::now());
    let asked = left.clone();
    while !left.is_empty() {
        if waiting.time_to_ask(ASK_AGAIN_AFTER) {
            let partitions: Vec<u32> =
                left.iter().filter_map(|name| LlcName::parse(name)).map(|name| name.partition).collect();
            pinot.force_commit(table, &partitions).await?;
        }
        if began.elapsed() >= COMMIT_SUSPECT_AFTER {
            waiting.blame(cannot_commit(table, cluster, &left)).await?;
        } else {
            waiting.because(format!("Waiting for {} to commit.", words::list(&left))).await?;
        }
        let consuming = pinot.consumption(table).await?.consuming;
        left.retain(|segment| consuming.contains(segment));
    }
    // A pauseless segment gets its file later, and one whose replicas all gave up never does.
    loop {
        let records = pinot.segment_records(table, Realtime).await?;
        let unfinished = records.into_iter().filter(|own| asked.contains(&own.name) && !own.status.is_complete());
        let unfinished: Vec<String> = unfinished.map(|segment| segment.name).collect();
        match () {
            () if unfinished.is_empty() => return run.job.report(None, Vec::new(), &()).await,
            () if began.elapsed() >= COMMIT_SUSPECT_AFTER => {
                waiting.blame(cannot_commit(table, cluster, &unfinished)).await?
            }
            () => waiting.because(format!("Waiting for the file of {}.", words::list(unfinished))).await?,
        }
    }
}

/// Returns whether the consuming segments will commit. Where Pinot refuses that, they go on until they are deleted.
async fn ask_to_pause(pinot: &Pinot, table: &str, job: &str) -> Result<bool> {
    match pinot.pause(table, &format!("Decant job {job}")).await {
        Err(error) if error.to_string().contains("Force commit disabled") => match pinot.set_pause_flag(table).await {
            Err(error) if error.status() == Some(500) => Err(Error::Interrupted(error.to_string())),
            other => Ok(other.map(|()| false)?),
        },
        other => Ok(other.map(|()| true)?),
    }
}

pub(super) async fn pause(run: &CopyRun<'_>) -> Result<()> {
    run.require_replicas().await?;
    let (mut waiting, mut commits) = (run.job.waiting(), true);
    loop {
        let state = run.target.consumption(run.name()).await?;
        if state.paused && (state.consuming.is_empty() || !commits) {
            return Ok(());
        }
        if waiting.time_to_ask(ASK_AGAIN_AFTER) {
            commits = ask_to_pause(&run.target, run.name(), &run.job.id).await?;
        }
        waiting
            .because(format!("Waiting for {} to stop consuming.", count(state.consuming.len(), "partition")))
            .await?;
    }
}

/// For a job that is ending, which can do no more than try. Returns whether the table has stopped consuming.
pub(super) async fn halt(run: &CopyRun<'_>) -> bool {
    let attempt = || async {
        let Halting::Undeleted(_) = begin_halt(&run.target, run.name(), &run.job.id).await? else {
            let state = run.target.consumption(run.name()).await?;
            return Ok(state.paused && state.consuming.is_empty());
        };
        let pair = run.pair();
        let mut consuming = pair.target_contents(Realtime).await?;
        consuming.retain(|segment| !segment.status.is_complete());
        if pair.only_on_target(Realtime, &consuming).await?.is_empty() {
            for segment in &consuming {
                run.target.delete_segment(run.name(), Realtime, &segment.name, false).await?;
            }
        }
        Ok(false)
    };
    persist(attempt).await
}

/// A parked table would go on reading its topic only to discard every row.
pub(super) async fn halt_if_parked(pinot: &Pinot, table: &str, job: &str) -> bool {
    let attempt = || async {
        let configs = pinot.configs(table).await?;
        let is_parked = configs.get(&Realtime).and_then(TableConfig::row_filter) == Some(PARKING_FILTER);
        if !is_parked {
            return Ok(true);
        }
        match begin_halt(pinot, table, job).await? {
            Halting::Done => return Ok(true),
            Halting::Committing => {}
            Halting::Undeleted(empty) => {
                for segment in &empty {
                    pinot.delete_segment(table, Realtime, segment, false).await?;
                }
            }
        }
        Ok(false)
    };
    persist(attempt).await
}

enum Halting {
    Done,
    Committing,
    /// Pinot refuses to commit these segments, so they go on consuming until they are deleted.
    Undeleted(Vec<String>),
}

async fn begin_halt(pinot: &Pinot, table: &str, job: &str) -> Result<Halting> {
    let state = pinot.consumption(table).await?;
    if state.paused && state.consuming.is_empty() {
        return Ok(Halting::Done);
    }
    let commits = ask_to_pause(pinot, table, job).await?;
    Ok(if commits { Halting::Committing } else { Halting::Undeleted(state.consuming) })
}

async fn persist<F: Future<Output = Result<bool>>>(attempt: impl Fn() -> F) -> bool {
    let until_done = async {
        while !attempt().await.unwrap_or(false) {
            tokio::time::sleep(BETWEEN_HALTS).await;
        }
    };
    tokio::time::timeout(HALT_PATIENCE, until_done).await.is_ok()
}
