//! Stops Pinot from moving replicas for a job that no longer follows it.

use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use decant_plan::{
    checks::moves::{Board, Phase, follow::Asked},
    model::PinotJob,
    words::{self, count, number},
};

use super::notes;
use crate::{
    Channel, Engine, Error, Job, Result,
    job::Report,
    kit::insist,
    runner::{Exit, Journal},
    watcher::{Fresh, Watcher},
};

const MOST_CANCELS: usize = 10;

/// Cancels Pinot's job on each table that is moving, and puts what Pinot then says on the job's board.
pub(crate) async fn clean_up(engine: &Engine, job: &Job, exit: Exit) -> Result<Option<String>> {
    if matches!(exit, Exit::Paused | Exit::Cancelled) {
        withdraw_all(engine, job).await?;
        return Ok(None);
    }
    // A rebalance that was started elsewhere is not Decant's to stop.
    if job.started_by.door == Channel::Pinot {
        return Ok(None);
    }
    match insist(|| withdraw_all(engine, job)).await {
        Ok(()) => Ok(None),
        Err(error) => Ok(Some(format!("Pinot could not be told to stop, and may go on moving replicas. {error}"))),
    }
}

async fn withdraw_all(engine: &Engine, job: &Job) -> Result<()> {
    let Some(mut board) = job.detail::<Board>() else { return Ok(()) };
    if board.tables.iter().all(|entry| entry.phase == Phase::Done) {
        return Ok(());
    }
    let watcher = engine.watcher(&job.clusters[0]).await?;
    let journal = engine.journal(&job.id);
    for entry in board.tables.iter().filter(|entry| entry.phase != Phase::Done) {
        withdraw(&watcher, &journal, &entry.table).await?;
    }
    if !board.tables.iter().flat_map(|entry| &entry.attempts).any(PinotJob::is_running) {
        return Ok(());
    }
    let records = records(&watcher).await;
    for entry in &mut board.tables {
        entry.note_attempts(&records, &Asked::Not);
    }
    let report = Report { obstacles: job.obstacles().cloned().collect(), detail: Some(serde_json::to_value(board)?) };
    engine.store.set_report(&job.id, &report).await
}

/// Pinot's records of its jobs. They are only shown, so there are none if they cannot be read.
pub(super) async fn records(watcher: &Watcher) -> Vec<PinotJob> {
    match watcher.look(Fresh::States).await {
        Ok(cluster_view) => cluster_view.picture.pinot_jobs.to_vec(),
        Err(_) => Vec::new(),
    }
}

/// Cancels the job that Pinot runs on this table for the owner of the journal, if there is one.
pub(super) async fn withdraw(watcher: &Watcher, journal: &Journal, table: &str) -> Result<()> {
    let asked = journal.read(&notes::asked(table)).await?.unwrap_or_default();
    if matches!(asked, Asked::Not | Asked::Ended) {
        return Ok(());
    }
    let cluster_view = watcher.look(Fresh::States).await?;
    match cluster_view.picture.running_rebalance(table) {
        // Pinot's cancel takes whatever runs on the table, which by now can be somebody else's job.
        Some(running) if asked != Asked::Maybe && !asked.started(running) => {}
        Some(running) => {
            journal.write(&notes::claim(&cluster_view.cluster, running.original_id()), &true).await?;
            cancel(watcher, table).await?;
        }
        None => cancel(watcher, table).await?,
    }
    journal.write(&notes::asked(table), &Asked::Not).await
}

/// Pinot drops a cancel if any job writes its record at that moment, and answers as if it had worked.
async fn cancel(watcher: &Watcher, table: &str) -> Result<()> {
    let until_none_runs = || async {
        if watcher.pinot().cancel_rebalance(table).await?.is_empty() {
            return Ok(());
        }
        let problem = format!("Pinot still rebalances {table} after {MOST_CANCELS} requests to stop. Try again.");
        Err(Error::Interrupted(problem))
    };
    let at_once = ConstantBuilder::new().with_delay(Duration::ZERO).with_max_times(MOST_CANCELS - 1);
    until_none_runs.retry(at_once).when(|error| matches!(error, Error::Interrupted(_))).await
}

pub(crate) fn left_behind(job: &Job) -> String {
    let board = job.detail::<Board>().unwrap_or_default();
    let begun: Vec<_> = board.tables.iter().filter(|entry| entry.progress.is_some()).collect();
    if begun.is_empty() {
        return "No replica has been moved.".to_owned();
    }
    let total = board.total();
    let mut text = format!("{} of {} had moved.", number(total.added), count(total.adds, "replica"));
    let halfway: Vec<_> = begun.iter().filter(|entry| entry.phase != Phase::Done).map(|entry| &entry.table).collect();
    if !halfway.is_empty() {
        let tables = words::list(halfway);
        text += &format!(" Pinot finishes the step that it has begun in {tables}, and rolls nothing back.");
    }
    text + " Another rebalance goes on from there."
}
