//! Has Pinot rebalance tables, and watches it do so. Other operations use `move_tables` and `verify_tables` too.

mod adopt;
mod diagnose;
mod mover;
mod observe;
mod run;
mod verify;

pub(crate) use adopt::pick_up;
use async_trait::async_trait;
use decant_plan::{
    rebalance::{self, Board, Phase, RebalanceDetail, RebalanceIntent, Scope, UNTAGGED, stall},
    review::Planned,
    words::{self, count, number},
};
pub(crate) use run::{Work, move_tables, report_reloads};
use serde_json::Value;
pub(crate) use verify::verify_tables;

use crate::{
    Engine, Error, Job, Result,
    operation::{Operation, erased, parse_intent},
    runner::JobContext,
};

pub const OPERATION: &str = "rebalance";
/// The keys of `Progress::figures`.
pub const BYTES_LEFT: &str = "bytes_left";
pub const FEWEST_SERVING: &str = "fewest_serving";

/// The keys of a rebalance's notes in the journal.
mod notes {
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

pub(crate) struct Rebalance;

#[async_trait]
impl Operation for Rebalance {
    fn name(&self) -> &'static str {
        OPERATION
    }

    async fn plan(&self, engine: &Engine, intent: Value) -> Result<(Value, Planned<Value>)> {
        let mut intent = parse_intent::<RebalanceIntent>(intent)?.validated().map_err(Error::Invalid)?;
        intent.cluster = engine.cluster(&intent.cluster).await?.name;
        let planned = observe::and_plan(engine, &mut intent).await?;
        erased(&intent, planned)
    }

    async fn run(&self, job: &JobContext, step: &str) -> Result<()> {
        let RebalanceDetail { intent, outlook, .. } = job.plan.detail()?;
        let work = Work::of(&intent.cluster, &outlook, intent.options.clone(), intent.parallel());
        match (step, intent.scope()) {
            (rebalance::UNTAG, Scope::Drain(server)) => {
                job.engine.pinot(&intent.cluster).await?.set_tags(server, &[UNTAGGED.to_owned()]).await?;
                job.event(format!("Took the tags off {server}")).await
            }
            (rebalance::MOVE, _) => move_tables(job, &work).await,
            (_, scope) => {
                let mut checks = verify_tables(job, &work).await?;
                if let Scope::Drain(server) = scope {
                    checks.push(verify::emptied(job, &intent.cluster, server).await);
                }
                job.file_receipt(checks).await
            }
        }
    }

    async fn stop(&self, engine: &Engine, job: &Job) -> Result<()> {
        stop_all(engine, job).await
    }

    async fn remedy(&self, engine: &Engine, job: &Job, key: &str) -> Result<()> {
        remedy(engine, job, key).await
    }

    fn left_behind(&self, job: &Job) -> String {
        let untagged =
            job.has_begun(rebalance::UNTAG).then_some(" The server stays without its tags, which the plan lists.");
        format!("{}{}", left_behind(job), untagged.unwrap_or_default())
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
