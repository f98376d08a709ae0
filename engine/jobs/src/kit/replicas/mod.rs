//! Moves replicas through Pinot's rebalancer, says why they stand still, and verifies where they ended.

mod diagnose;
mod mover;
mod moving;
mod verify;

use decant_plan::{
    checks::moves::{Board, Phase, stall},
    words::{self, count, number},
};
pub(crate) use mover::{Asked, original_id};
pub(crate) use moving::{Work, disks, move_tables, report_reloads};
pub(crate) use verify::{emptied, verify_tables};

use crate::{Engine, Error, Job, Result};

/// The keys of `Progress::figures`.
pub const BYTES_LEFT: &str = "bytes_left";
pub const FEWEST_SERVING: &str = "fewest_serving";

/// The keys of a rebalance's notes in the journal.
pub(crate) mod notes {
    /// The table's `Moves`, until it is verified.
    pub fn moves(table: &str) -> String {
        format!("moves:{table}")
    }

    /// How far Pinot has been asked, as a `mover::Asked`.
    pub fn asked(table: &str) -> String {
        format!("asked:{table}")
    }

    /// Marks the one job that shows this job of Pinot's, with its retries.
    pub fn claim(cluster: &str, pinot_job: &str) -> String {
        format!("claim:{cluster}:{pinot_job}")
    }
}

/// Cancels Pinot's job for each table that is moving.
pub(crate) async fn stop_all(engine: &Engine, job: &Job) -> Result<()> {
    for table in job.detail::<Board>().unwrap_or_default().tables.iter().filter(|table| table.phase != Phase::Done) {
        mover::withdraw(engine, job, &table.table).await?;
    }
    Ok(())
}

pub(crate) async fn remedy(engine: &Engine, job: &Job, key: &str) -> Result<()> {
    let watcher = engine.watcher(&job.clusters[0]).await?;
    let pinot = watcher.pinot();
    match key.split_once(':').unwrap_or((key, "")) {
        (stall::ENABLE, server) => Ok(pinot.enable(server).await?),
        (stall::NUDGE, server) => Ok(pinot.wake_helix(server).await?),
        (stall::RUN_AGAIN, table) => mover::withdraw(engine, job, table).await,
        (stall::RESET, table) => diagnose::reset(&watcher, table).await,
        _ => Err(Error::Invalid(format!("A rebalance does not know the action {key}."))),
    }
}

pub(crate) fn left_behind(job: &Job) -> String {
    let board = job.detail::<Board>().unwrap_or_default();
    let (total, begun) = (board.total(), board.tables.iter().filter(|table| table.standing.is_some()));
    if begun.clone().next().is_none() {
        return "No replica has been moved.".to_owned();
    }
    let halfway = begun.filter(|table| table.phase != Phase::Done).map(|table| &table.table).collect::<Vec<_>>();
    let rest = match halfway.is_empty() {
        true => String::new(),
        false => {
            format!(" Pinot finishes the step that it has begun in {}, and rolls nothing back.", words::list(halfway))
        }
    };
    format!(
        "{} of {} had moved.{rest} Another rebalance goes on from there.",
        number(total.added),
        count(total.adds, "replica")
    )
}
