//! Puts back the archives that a rebuild replaced.

use std::collections::BTreeMap;

use async_trait::async_trait;
use decant_plan::{
    checks::answers::{ExpectedHarm, Promise},
    finding::Finding,
    key::NoRemedy,
    model::Definition,
    operations::refresh::{
        RefreshDetail,
        pace::Pins,
        restore::{self, RestoreDetail, RestoreIntent, RestoreSnapshot, RestoreStep},
    },
    receipt::Check,
    review::Planned,
    seen::Seen,
};

use super::{
    backup::Backup,
    put_back::{TableRestore, reached_pins},
    rebuild, save, verify,
};
use crate::{
    Engine, Error, Job, Result,
    kit::{answers, definitions, tables::TableState},
    runner::{Concerns, Exit, JobContext, Named, Operation},
};

pub const RESTORE: &str = "restore";

#[derive(Default)]
pub struct Restore;

impl Named for Restore {
    const NAME: &'static str = RESTORE;
    const LABEL: &'static str = "Restore archives";
}

#[async_trait]
impl Operation for Restore {
    type Intent = RestoreIntent;
    type Detail = RestoreDetail;
    type Step = RestoreStep;
    type Remedy = NoRemedy;

    fn concerns(intent: &RestoreIntent) -> Concerns {
        Concerns::Job(intent.job.clone())
    }

    async fn plan(&self, engine: &Engine, intent: RestoreIntent) -> Result<(RestoreIntent, Planned<RestoreDetail>)> {
        let origin = engine.job(&intent.job).await?;
        if origin.operation != super::OPERATION {
            return Err(Error::Invalid(format!("Job {} is not a refresh, so it has no backup.", origin.id)));
        }
        if origin.state.is_open() {
            return Err(Error::Blocked(format!("Job {} has not ended. Cancel it first.", origin.id)));
        }
        let planned = restore::plan(&snapshot(engine, &origin.id).await?, &origin.id);
        Ok((RestoreIntent { job: origin.id }, planned))
    }

    /// The old types are not saved either, unless the archives that have them can follow.
    async fn precondition(&self, job: &JobContext, detail: &RestoreDetail, _: &RestoreStep) -> Result<Vec<Finding>> {
        Ok(Vec::from_iter(restore::gaps(&snapshot(&job.engine, &detail.refresh_job).await?)))
    }

    async fn run(&self, job: &JobContext, detail: &RestoreDetail, step: &RestoreStep) -> Result<()> {
        let refresh_job = &detail.refresh_job;
        let refresh = refresh_detail(&job.engine, refresh_job).await?;
        let watcher = job.engine.watcher(&detail.cluster).await?;
        match step {
            RestoreStep::Save => {
                let old_types = |live: &Definition| Ok(restore::with_old_types(&refresh, live));
                save::reviewed(job, &watcher, &detail.table, &detail.diff, old_types).await
            }
            RestoreStep::Upload => {
                for half in &refresh.halves {
                    let backup = backup_of(&job.engine, refresh_job, &refresh, &half.table)?;
                    TableRestore { job, watcher: &watcher, refresh_job, table: &half.table }.upload(&backup).await?;
                }
                Ok(())
            }
        }
    }

    async fn verify(&self, job: &JobContext, detail: &RestoreDetail) -> Result<Vec<Check>> {
        let refresh_job = &detail.refresh_job;
        let watcher = job.engine.watcher(&detail.cluster).await?;
        let mut checks = Vec::new();
        let halves = refresh_detail(&job.engine, refresh_job).await?.halves;
        for half in &halves {
            let restore = TableRestore { job, watcher: &watcher, refresh_job, table: &half.table };
            checks.extend(
                job.settle(verify::SETTLE_FOR, || restore.checks(), |checks| verify::all_passed(checks)).await?,
            );
        }
        let promise = Promise::same_answers(&detail.cluster, halves.iter().map(|half| &half.table), ExpectedHarm::None);
        checks.extend(answers::verify_against(job, refresh_job, &promise).await?);
        if !detail.diff.is_empty() {
            let live = definitions::read(&watcher.pinot(), &detail.table).await.map_err(Into::into);
            checks.push(decant_plan::operations::refresh::verify::saved(&detail.diff, &live));
        }
        Ok(checks)
    }

    async fn clean_up(&self, engine: &Engine, job: &Job, detail: &RestoreDetail, exit: Exit) -> Result<Option<String>> {
        if exit == Exit::Failed && job.has_begun(RestoreStep::Save) {
            return Ok(definitions::saved_so_far(engine, &detail.cluster, &detail.table, &detail.diff).await);
        }
        Ok(None)
    }

    fn left_behind(&self, job: &Job) -> String {
        if job.has_begun(RestoreStep::Save) || job.has_begun(RestoreStep::Upload) {
            "What has been restored stays so. Restore again for the rest.".to_owned()
        } else {
            "Nothing has been changed.".to_owned()
        }
    }
}

async fn refresh_detail(engine: &Engine, refresh_job: &str) -> Result<RefreshDetail> {
    engine.plan(&engine.job(refresh_job).await?.plan_id).await?.detail()
}

fn backup_of(engine: &Engine, refresh_job: &str, refresh: &RefreshDetail, table: &str) -> Result<Backup> {
    Backup::open(engine, refresh, table)?.ok_or_else(|| Error::Invalid(format!("Job {refresh_job} made no backup.")))
}

async fn snapshot(engine: &Engine, refresh_job: &str) -> Result<RestoreSnapshot> {
    let refresh = refresh_detail(engine, refresh_job).await?;
    let watcher = engine.watcher(&refresh.cluster).await?;
    let mut halves = BTreeMap::new();
    let mut missing = Ok(Vec::new());
    for table in refresh.halves.iter().map(|half| &half.table) {
        let backup = backup_of(engine, refresh_job, &refresh, table)?;
        if rebuild::unfinished_rounds(&watcher, table).await?.iter().any(|round| !round.is_held()) {
            return Err(Error::Blocked(format!(
                "The minions are still rebuilding {table}. Wait for their round to end."
            )));
        }
        let segments = TableState::with_records(&watcher, table).await?.segments;
        let pins = reached_pins(engine, refresh_job, table).await?;
        if let Ok(so_far) = missing {
            missing = add_missing(so_far, &backup, restore::replaced(&segments, &pins)).await;
        }
        halves.insert(table.clone(), (segments, pins));
    }
    let live = definitions::read(&watcher.pinot(), &refresh.table).await?;
    Ok(RestoreSnapshot { refresh, live, halves, missing })
}

async fn add_missing(mut missing: Vec<String>, backup: &Backup, wanted: Pins) -> Seen<Vec<String>> {
    for (segment, pin) in wanted {
        if !backup.has(&segment, pin.crc).await? {
            missing.push(segment);
        }
    }
    Ok(missing)
}
