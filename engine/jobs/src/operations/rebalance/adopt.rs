//! Gives a job to each rebalance that was started elsewhere: in Pinot's UI, through its API or by its relocator.

use std::{
    collections::HashSet,
    sync::{Arc, Weak},
    time::Duration,
};

use decant_plan::{
    Time,
    checks::moves::{Board, TableOutlook, follow::Asked},
    model::{Options, PinotJob, RebalanceRecord, split_table_name},
    operations::rebalance::{self, RebalanceIntent},
    review::Lock,
};

use super::OPERATION;
use crate::{Caller, Channel, Engine, JobState, Plan, Result, kit::replicas::notes, now, runner::erase_plan};

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// A job that ended longer ago than this says little about the table as it is now.
const RECENT_SECONDS: i64 = 120;

/// It reads only the pictures, and ends with the engine.
pub(super) async fn pick_up(engine: Weak<Engine>) {
    let began = now();
    let mut settled = HashSet::new();
    while let Some(engine) = engine.upgrade() {
        adopt_news(&engine, began, &mut settled).await;
        drop(engine);
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

/// `settled` has the cluster and the id of each of Pinot's jobs that needs no further look.
async fn adopt_news(engine: &Arc<Engine>, began: Time, settled: &mut HashSet<(String, String)>) {
    let sights: Vec<_> = engine.watchers().values().map(|watcher| watcher.cluster_view()).collect();
    for cluster_view in sights.iter().filter(|cluster_view| cluster_view.freshness.is_current()) {
        let cluster = &cluster_view.cluster;
        for job in cluster_view.picture.pinot_jobs.iter() {
            let (Some(table), Some(record)) = (&job.table, &job.rebalance) else { continue };
            let key = (cluster.clone(), job.id.clone());
            if !is_news(job, record, began) || settled.contains(&key) {
                continue;
            }
            match (Candidate { engine, cluster, table, job, record }).adopt().await {
                Ok(true) => _ = settled.insert(key),
                Ok(false) => {}
                Err(error) => tracing::warn!(cluster, "Pinot's job {} cannot be followed. {error}", job.id),
            }
        }
    }
}

fn is_news(job: &PinotJob, record: &RebalanceRecord, began: Time) -> bool {
    job.is_running() || record.started_at.is_some_and(|at| at > began && (now() - at).num_seconds() < RECENT_SECONDS)
}

fn pinot() -> Caller {
    Caller::system("Pinot", Channel::Pinot)
}

/// One attempt of Pinot's at a rebalance.
struct Candidate<'a> {
    engine: &'a Arc<Engine>,
    cluster: &'a str,
    table: &'a str,
    job: &'a PinotJob,
    record: &'a RebalanceRecord,
}

impl Candidate<'_> {
    /// Returns whether a job of Decant's now shows the attempt.
    async fn adopt(&self) -> Result<bool> {
        let store = &self.engine.store;
        // A job of Decant's holds this lock from before it asks Pinot until after it has claimed the answer.
        let (raw_name, _) = split_table_name(self.table);
        let is_locked = store.is_locked(&Lock::write_table(self.cluster, raw_name)).await?;
        let claim = notes::claim(self.cluster, self.job.original_id());
        match store.job_with_note(claim.key()).await? {
            Some(_) if self.record.attempt == 1 => Ok(true),
            Some(owner) => self.hand_retry_to(&owner).await,
            None if is_locked => Ok(false),
            None => {
                let notes = vec![notes::asked(self.table).holding(&self.asked())?, claim.holding(&true)?];
                let plan = self.store_plan().await?;
                self.engine.begin(&pinot(), plan, Ok(None), notes).await?;
                Ok(true)
            }
        }
    }

    /// The job that failed with the last attempt goes on with this one. Returns whether its board shows it.
    async fn hand_retry_to(&self, owner_id: &str) -> Result<bool> {
        let owner = self.engine.job(owner_id).await?;
        let board = owner.detail::<Board>().unwrap_or_default();
        if board.tables.iter().flat_map(|entry| &entry.attempts).any(|attempt| attempt.id == self.job.id) {
            return Ok(true);
        }
        if owner.state == JobState::Failed {
            self.engine.journal(owner_id).write(&notes::asked(self.table), &self.asked()).await?;
            self.engine.resume(&pinot(), owner_id).await?;
        }
        Ok(false)
    }

    fn asked(&self) -> Asked {
        Asked::Running { id: self.job.original_id().to_owned() }
    }

    async fn store_plan(&self) -> Result<Plan> {
        let intent = RebalanceIntent {
            cluster: self.cluster.to_owned(),
            table: Some(self.table.to_owned()),
            options: Options::recorded(&self.record.config),
            ..RebalanceIntent::default()
        };
        let mut planned = rebalance::outline(&intent);
        planned.detail.outlook.tables = vec![TableOutlook { table: self.table.to_owned(), ..TableOutlook::default() }];
        planned.review.steps = rebalance::steps_of_following(&intent);
        let (intent, planned) = erase_plan(&intent, planned)?;
        self.engine.store_plan(&pinot(), OPERATION, &intent, planned, now()).await
    }
}
