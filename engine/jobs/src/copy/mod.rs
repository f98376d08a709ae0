//! Copies a table to another cluster, alone or as part of a migration, and follows such a copy up.

mod anchor;
mod consumption;
mod create;
mod deepen;
mod discard;
mod draft;
mod migration;
mod mover;
mod observe;
mod pin;
mod proof;
mod replaced;
mod resume;
mod run;
mod top_up;
mod transfer;
mod undo;
mod verify;

use async_trait::async_trait;
use decant_plan::{
    copy::{self, CopyDetail, CopyIntent, steps},
    review::Planned,
};
pub(crate) use deepen::Deepen;
pub use draft::{Choices, Draft};
pub(crate) use migration::Migrate;
pub use migration::{MigrationChoices, TableStatus};
pub(crate) use run::notes;
use serde_json::Value;
pub(crate) use top_up::TopUp;
pub(crate) use undo::UndoCopy;

use self::run::CopyRun;
use crate::{
    Engine, Error, Job, Result, now,
    operation::{Operation, erased, parse_intent},
    runner::JobContext,
};

pub const OPERATION: &str = "copy";
pub const TOP_UP: &str = "top_up";
pub const DEEPEN: &str = "deepen";
pub const MIGRATE: &str = "migrate";
pub const UNDO: &str = "undo_copy";

/// The copy that an undo, a top-up or a deepening is about.
pub(crate) async fn ended(engine: &Engine, job_id: &str) -> Result<Job> {
    let job = engine.job(job_id).await?;
    if job.operation != OPERATION {
        return Err(Error::Invalid(format!("Job {} is not a copy. Name the job that created the table.", job.id)));
    }
    if job.state.is_open() {
        return Err(Error::Blocked(format!("Job {} has not ended. Cancel it first.", job.id)));
    }
    Ok(job)
}

/// Also puts the intent's names as the clusters have them.
async fn plan_one(engine: &Engine, intent: &mut CopyIntent) -> Result<Planned<CopyDetail>> {
    intent.validate().map_err(Error::Invalid)?;
    intent.from = engine.cluster(&intent.from).await?.name;
    intent.to = engine.cluster(&intent.to).await?.name;
    let snapshot = observe::snapshot(engine, intent).await;
    Ok(copy::plan(&snapshot, intent, now()))
}

pub(crate) struct CopyTable;

#[async_trait]
impl Operation for CopyTable {
    fn name(&self) -> &'static str {
        OPERATION
    }

    async fn plan(&self, engine: &Engine, intent: Value) -> Result<(Value, Planned<Value>)> {
        let mut intent = parse_intent::<CopyIntent>(intent)?.tidied();
        let planned = plan_one(engine, &mut intent).await?;
        erased(&intent, planned)
    }

    async fn run(&self, job: &JobContext, step: &str) -> Result<()> {
        take(&CopyRun::load(job, &job.id).await?, step).await
    }

    async fn stop(&self, engine: &Engine, job: &Job) -> Result<()> {
        // An error would keep a job from being cancelled while its target is down.
        match self.after_failure(engine, job).await? {
            Some(left) => engine.store.add_event(&job.id, &left).await,
            None => Ok(()),
        }
    }

    async fn after_failure(&self, engine: &Engine, job: &Job) -> Result<Option<String>> {
        let parks = job.steps.iter().any(|step| step.key == steps::ANCHOR);
        if !parks || !job.has_begun(steps::CREATE) || job.has_done(steps::ANCHOR) {
            return Ok(None);
        }
        let intent: CopyIntent = engine.intent(&job.plan_id).await?;
        let (target, table) = (engine.pinot(&intent.to).await?, intent.target_table());
        Ok((!consumption::halt_if_parked(&target, table, &job.id).await).then(|| {
            format!(
                "{table} could not be paused on {}, and may be discarding the rows that it reads. Pause it in Pinot.",
                intent.to
            )
        }))
    }

    async fn remedy(&self, engine: &Engine, job: &Job, key: &str) -> Result<()> {
        if key.starts_with(discard::LOSE_ROWS) {
            return discard::accept_offered(engine, job).await;
        }
        pin::again(engine, job, key).await
    }

    fn left_behind(&self, job: &Job) -> String {
        let pending = |key| job.steps.iter().any(|step| step.key == key) && !job.has_done(key);
        let state = match (pending(steps::RESUME), pending(steps::TRANSFER)) {
            _ if !job.has_begun(steps::CREATE) => return "Nothing has been created on the target.".to_owned(),
            (true, true) => "It lacks part of its history, and keeps no new rows",
            (true, false) => "It keeps no new rows",
            (false, true) => "It lacks part of its history, so queries give partial answers",
            (false, false) => "It has its data, but has not been verified",
        };
        format!("The new table stays on the target. {state}. The source is unharmed.")
    }
}

async fn take(run: &CopyRun<'_>, step: &str) -> Result<()> {
    if ![steps::COMMIT_SOURCE, steps::PIN, steps::CREATE].contains(&step) {
        run.require_own_table().await?;
    }
    match step {
        steps::COMMIT_SOURCE => consumption::commit_source(run).await,
        steps::PIN => pin::pin(run).await,
        steps::CREATE => create::schema_and_tables(run).await,
        steps::PAUSE => consumption::pause(run).await,
        steps::ANCHOR => anchor::anchor(run).await,
        steps::RESUME => resume::resume(run).await,
        steps::TRANSFER => transfer::all(run).await,
        steps::CARRY_TASKS => pin::carry_tasks(run).await,
        steps::COMMIT_TARGET => consumption::commit_target(run).await,
        steps::VERIFY => verify::everything(run).await,
        unknown => Err(Error::Failed(format!("This version of Decant does not know the step {unknown}."))),
    }
}
