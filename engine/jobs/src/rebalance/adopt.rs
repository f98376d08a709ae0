//! Gives a job to each rebalance that was started elsewhere: in Pinot's UI, through its API or by its relocator.

use std::{
    collections::HashSet,
    sync::{Arc, Weak},
    time::Duration,
};

use decant_plan::{
    Time,
    checks::moves::{Board, TableOutlook},
    model::{Options, PinotJob, split_table_name},
    rebalance::{self, RebalanceIntent},
    review::Lock,
};
use serde_json::json;

use super::OPERATION;
use crate::{
    Caller, Door, Engine, JobState, Result,
    kit::replicas::{Asked, notes, original_id},
    now,
    operation::erased,
};

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// A job that ended longer ago than this says little about the table as it is now.
const RECENT_SECONDS: i64 = 120;

/// It reads only the pictures, and ends with the engine.
pub(crate) async fn pick_up(engine: Weak<Engine>) {
    let (began, mut settled) = (now(), HashSet::new());
    while let Some(engine) = engine.upgrade() {
        let sights: Vec<_> = engine.watchers().values().map(|watcher| watcher.sight()).collect();
        for sight in sights.iter().filter(|sight| sight.freshness.is_current()) {
            for job in sight.picture.pinot_jobs.iter().filter(|job| is_news(job, began)) {
                let key = (sight.cluster.clone(), job.id.clone());
                if !settled.contains(&key) {
                    match adopt(&engine, &sight.cluster, job).await {
                        Ok(true) => _ = settled.insert(key),
                        Ok(false) => {}
                        Err(error) => tracing::warn!(
                            cluster = sight.cluster,
                            "Pinot's job {} cannot be followed. {error}",
                            job.id
                        ),
                    }
                }
            }
        }
        drop(engine);
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

fn is_news(job: &PinotJob, began: Time) -> bool {
    let started = job.rebalance.as_ref().and_then(|record| record.started_at);
    job.is_running() || started.is_some_and(|at| at > began && (now() - at).num_seconds() < RECENT_SECONDS)
}

/// `false` while it cannot be told whose the job is.
async fn adopt(engine: &Arc<Engine>, cluster: &str, job: &PinotJob) -> Result<bool> {
    let (Some(table), Some(record)) = (&job.table, &job.rebalance) else { return Ok(true) };
    let (claim, asked) =
        (notes::claim(cluster, original_id(job)), json!(Asked::Running { id: original_id(job).to_owned() }));
    let pinot = Caller::system("Pinot", Door::Pinot);
    // A job of Decant's holds this lock from before it asks Pinot until after it has claimed the answer.
    let locked = engine.store.is_locked(&Lock::write_table(cluster, split_table_name(table).0)).await?;
    if let Some(owner) = engine.store.job_with_note(&claim).await? {
        let owner = engine.job(&owner).await?;
        let seen = owner
            .detail::<Board>()
            .is_some_and(|board| board.tables.iter().flat_map(|own| &own.attempts).any(|own| own.id == job.id));
        if record.attempt > 1 && !seen && owner.state == JobState::Failed {
            engine.store.write_note(&owner.id, &notes::asked(table), asked.to_string()).await?;
            engine.resume(&pinot, &owner.id).await?;
        }
        return Ok(record.attempt == 1 || seen);
    }
    if locked {
        return Ok(false);
    }
    let options = Options::recorded(&record.config);
    let intent =
        RebalanceIntent { cluster: cluster.to_owned(), table: Some(table.clone()), options, ..Default::default() };
    let mut planned = rebalance::outline(&intent);
    planned.detail.outlook.tables = vec![TableOutlook { table: table.clone(), ..TableOutlook::default() }];
    planned.review.steps = rebalance::steps_of_following(&intent);
    let (intent, planned) = erased(&intent, planned)?;
    let plan = engine.store_plan(&pinot, OPERATION, &intent, planned, now()).await?;
    engine.begin(&pinot, plan, Ok(None), vec![(notes::asked(table), asked), (claim, json!(true))]).await.map(|_| true)
}
