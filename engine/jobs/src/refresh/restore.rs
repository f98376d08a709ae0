//! Puts back the archives that a rebuild replaced.

use std::collections::BTreeMap;

use async_trait::async_trait;
use decant_plan::{
    refresh::{
        self, RefreshDetail,
        restore::{self, RestoreDetail, RestoreIntent, RestoreSnapshot},
    },
    review::Planned,
    seen::Unread,
};
use serde_json::Value;

use super::{
    backup::Backup,
    put_back::{TableRestore, reached_pins},
    rebuild, save, verify,
};
use crate::{
    Engine, Error, Job, Result,
    kit::{definitions, tables::TableState},
    operation::{Operation, erased, parse_intent},
    runner::JobContext,
};

pub const RESTORE: &str = "restore";

pub(crate) struct Restore;

/// The refresh job, with its plan.
async fn origin(engine: &Engine, id: &str) -> Result<(Job, RefreshDetail)> {
    let job = engine.job(id).await?;
    if job.operation != super::OPERATION {
        return Err(Error::Invalid(format!("Job {} is not a refresh, so it has no backup.", job.id)));
    }
    let detail = engine.plan(&job.plan_id).await?.detail()?;
    Ok((job, detail))
}

fn backup_of(job: &str, refresh: &RefreshDetail, table: &str) -> Result<Backup> {
    Backup::open(refresh, table)?.ok_or_else(|| Error::Invalid(format!("Job {job} made no backup.")))
}

#[async_trait]
impl Operation for Restore {
    fn name(&self) -> &'static str {
        RESTORE
    }

    async fn plan(&self, engine: &Engine, intent: Value) -> Result<(Value, Planned<Value>)> {
        let (job, refresh) = origin(engine, &parse_intent::<RestoreIntent>(intent)?.job).await?;
        if job.state.is_open() {
            return Err(Error::Blocked(format!("Job {} has not ended. Cancel it first.", job.id)));
        }
        let (watcher, mut halves, mut missing) =
            (engine.watcher(&refresh.cluster).await?, BTreeMap::new(), Ok(Vec::new()));
        for table in refresh.halves.iter().map(|half| &half.table) {
            let backup = backup_of(&job.id, &refresh, table)?;
            if rebuild::unfinished_rounds(&watcher, table).await?.iter().any(|round| !round.is_held()) {
                return Err(Error::Blocked(format!(
                    "The minions are still rebuilding {table}. Wait for their round to end."
                )));
            }
            let (segments, pins) = (
                TableState::with_records(&watcher, table).await?.segments,
                reached_pins(engine, &job.id, table).await?,
            );
            for (segment, pin) in restore::replaced(&segments, &pins) {
                let Ok(list) = &mut missing else { break };
                match backup.has(&segment, pin.crc).await {
                    Ok(has) => list.extend((!has).then_some(segment)),
                    Err(error) => missing = Err(Unread::from(error)),
                }
            }
            halves.insert(table.clone(), (segments, pins));
        }
        let seen = RestoreSnapshot {
            live: definitions::read(&watcher.pinot(), &refresh.table).await?,
            refresh,
            halves,
            missing,
        };
        erased(&RestoreIntent { job: job.id.clone() }, restore::plan(&seen, &job.id))
    }

    async fn run(&self, job: &JobContext, step: &str) -> Result<()> {
        let detail: RestoreDetail = job.plan.detail()?;
        let ((_, refresh), watcher) =
            (origin(&job.engine, &detail.refresh_job).await?, job.engine.watcher(&detail.cluster).await?);
        if step == refresh::SAVE {
            return save::replace(job, &watcher, &detail.table, &detail.diff, |live| {
                Ok(restore::with_old_types(&refresh, live))
            })
            .await;
        }
        let mut checks = Vec::new();
        for table in refresh.halves.iter().map(|half| &half.table) {
            let part = TableRestore { job, watcher: &watcher, refresh_job: &detail.refresh_job, table };
            match step {
                restore::UPLOAD => part.upload(&backup_of(&detail.refresh_job, &refresh, table)?).await?,
                _ => checks.extend(verify::settled(job, || part.checks()).await?),
            }
        }
        if step == refresh::VERIFY { job.file_receipt(checks).await } else { Ok(()) }
    }

    fn left_behind(&self, job: &Job) -> String {
        match job.steps.iter().any(|step| step.started_at.is_some()) {
            true => "What has been restored stays so. Restore again for the rest.".to_owned(),
            false => "Nothing has been changed.".to_owned(),
        }
    }
}
