//! Saves tables to a store, while they ingest.

mod archives;
mod observe;
mod prune;
mod save;
mod schedule;
mod verify;

use std::{sync::Weak, time::Duration};

use async_trait::async_trait;
use decant_plan::{
    checks::snapshots::SnapshotFailure,
    finding::{Code, Finding},
    key::NoRemedy,
    operations::copy::backup::save::{SnapshotDetail, SnapshotIntent, SnapshotStep},
    picture::Lead,
    receipt::Check,
    review::Planned,
};

use crate::{
    Engine, Job, Result, Topic,
    kit::consumers,
    now,
    runner::{Concerns, Exit, JobContext, Named, Operation},
};

const RELEASE_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Snapshot;

impl Named for Snapshot {
    const NAME: &'static str = "snapshot";
    const LABEL: &'static str = "Take a snapshot";
}

#[async_trait]
impl Operation for Snapshot {
    type Intent = SnapshotIntent;
    type Detail = SnapshotDetail;
    type Step = SnapshotStep;
    type Remedy = NoRemedy;

    fn concerns(intent: &SnapshotIntent) -> Concerns {
        Concerns::Clusters(vec![intent.cluster.clone()])
    }

    async fn plan(&self, engine: &Engine, intent: SnapshotIntent) -> Result<(SnapshotIntent, Planned<SnapshotDetail>)> {
        observe::plan(engine, intent).await
    }

    async fn run(&self, job: &JobContext, detail: &SnapshotDetail, step: &SnapshotStep) -> Result<()> {
        for table in &detail.tables {
            match step {
                SnapshotStep::Commit if table.consumes => commit(job, &detail.cluster, &table.table).await?,
                SnapshotStep::Commit => {}
                SnapshotStep::Save => save::table(job, detail, table).await?,
                SnapshotStep::Prune => prune::table(job, detail, &table.table).await?,
            }
        }
        Ok(())
    }

    async fn verify(&self, job: &JobContext, detail: &SnapshotDetail) -> Result<Vec<Check>> {
        verify::everything(job, detail).await
    }

    async fn clean_up(
        &self,
        engine: &Engine,
        job: &Job,
        detail: &SnapshotDetail,
        exit: Exit,
    ) -> Result<Option<String>> {
        let id = snapshot_id(job);
        for table in &detail.tables {
            // A lease that stays lapses by itself, so a store that is down need not keep the job from stopping.
            if let Ok(store) = engine.snapshot_store(&detail.store) {
                _ = tokio::time::timeout(RELEASE_PATIENCE, store.table(&detail.cluster, &table.table).release(&job.id))
                    .await;
            }
            if matches!(exit, Exit::Failed | Exit::Unverified) {
                let why = "Its job says why.".to_owned();
                let failure = SnapshotFailure { at: now(), why, lead: Lead::Job { job: job.id.clone() } };
                let edit = engine.store.edit_snapshot_record(&detail.cluster, &table.table, &detail.store, |record| {
                    // Another table of the job may be the one that failed.
                    if record.last_good.as_ref().is_none_or(|good| good.id != id) {
                        record.failure = Some(failure);
                    }
                });
                edit.await?;
            }
        }
        engine.changes.announce(Topic::Cluster(&detail.cluster));
        Ok(None)
    }

    async fn in_background(&self, engine: Weak<Engine>) {
        schedule::keep(engine).await;
    }

    fn left_behind(&self, job: &Job) -> String {
        match job.has_done(SnapshotStep::Save) {
            true => "The snapshot is in the store, and has not been verified. The cluster is unharmed.".to_owned(),
            false => "A table that has no manifest yet has no new snapshot. The cluster is unharmed.".to_owned(),
        }
    }
}

/// It follows from the job, so a restart goes on with the same snapshot.
fn snapshot_id(job: &Job) -> String {
    format!("{}-{}", job.started_at.format("%Y%m%dT%H%M%SZ"), job.id)
}

async fn commit(job: &JobContext, cluster: &str, table: &str) -> Result<()> {
    let pinot = job.engine.pinot(cluster).await?;
    let stall = |segments: &[String]| {
        Finding::blocker(Code::CopyCannotCommit, format!("{table} consumes on {cluster}, but does not commit"))
            .because("Its servers cannot build or upload a segment, which their logs say.")
            .remedy("Check the deep store, or take the snapshot without a commit.")
            .about(segments)
    };
    consumers::commit(job, &pinot, table, &pinot.consumption(table).await?.consuming, stall).await
}
