//! Copies a table to another cluster, alone or as part of a migration, and follows such a copy up.

mod anchor;
mod arrived;
mod backup;
mod boundary;
mod consumption;
mod create;
mod cut_over;
mod deepen;
mod discard;
mod draft;
mod limits;
mod logical;
mod migration;
mod mover;
mod notes;
mod observe;
mod pin;
mod proof;
mod remains;
mod replaced;
mod resume;
mod run;
mod sameness;
mod suspects;
mod top_up;
mod transfer;
mod undo;
mod verify;

use async_trait::async_trait;
pub use backup::{Dropped, DroppedTable, Recover, RecoveryChanges, Snapshot};
pub use cut_over::CutOver;
use decant_plan::{
    checks::answers::PromisedTable,
    finding::Finding,
    model::{Definition, TableType},
    operations::copy::{
        self, CopyData, CopyDetail, CopyIntent,
        steps::{CopyRemedy, CopyStep},
    },
    picture::Kind,
    receipt::Check,
    review::Planned,
};
pub use deepen::Deepen;
pub use draft::{DestinationChoices, Draft};
pub use migration::{Migrate, MigrationChoices, TableStatus};
pub use top_up::TopUp;
pub use undo::UndoCopy;

use self::run::CopyRun;
use crate::{
    Engine, Error, Job, Result,
    kit::answers,
    now,
    runner::{Concerns, Exit, JobContext, Named, Operation},
};

pub const OPERATION: &str = "copy";
pub const TOP_UP: &str = "top_up";
pub const DEEPEN: &str = "deepen";
pub const MIGRATE: &str = "migrate";
pub const UNDO: &str = "undo_copy";

/// The copy that an undo, a top-up or a deepening is about.
async fn ended(engine: &Engine, job_id: &str) -> Result<Job> {
    let job = engine.job(job_id).await?;
    if job.operation != OPERATION {
        return Err(Error::Invalid(format!("Job {} is not a copy. Name the job that created the table.", job.id)));
    }
    if job.state.is_open() {
        return Err(Error::Blocked(format!("Job {} has not ended. Cancel it first.", job.id)));
    }
    Ok(job)
}

/// Makes safe the table that a stopped copy or recovery has left. Returns what the operator must still do.
async fn clean_up_target(engine: &Engine, job: &Job, to: &str, table: &str) -> Result<Option<String>> {
    let may_be_parked =
        job.has_step(CopyStep::Anchor) && job.has_begun(CopyStep::Create) && !job.has_done(CopyStep::Anchor);
    let mut left = Vec::new();
    // An error would keep the job from being cancelled while its target is down.
    if may_be_parked && consumption::halt_if_parked(engine, to, table, &job.id).await.is_err() {
        left.push(format!(
            "{table} could not be paused on {to}, and may be discarding the rows that it reads. Pause it in Pinot."
        ));
    }
    left.extend(limits::clean_up(engine, job, &job.id, to, table).await?);
    Ok((!left.is_empty()).then(|| left.join(" ")))
}

#[derive(Default)]
pub struct CopyTable;

impl Named for CopyTable {
    const NAME: &'static str = OPERATION;
    const LABEL: &'static str = "Copy a table";
}

#[async_trait]
impl Operation for CopyTable {
    type Intent = CopyIntent;
    type Detail = CopyDetail;
    type Step = CopyStep;
    type Remedy = CopyRemedy;

    const CAUSES: &[Kind] = &[
        Kind::PAUSED,
        Kind::NO_CONSUMER,
        Kind::NEW_PARTITION,
        Kind::GAP,
        Kind::NO_BROKER,
        Kind::UNAVAILABLE,
        Kind::SHORT,
        Kind::UNKNOWN,
        Kind::DELETION,
        Kind::DROPPED,
    ];

    fn concerns(intent: &CopyIntent) -> Concerns {
        Concerns::Clusters(intent.clusters())
    }

    async fn plan(&self, engine: &Engine, intent: CopyIntent) -> Result<(CopyIntent, Planned<CopyDetail>)> {
        let mut intent = intent.tidied();
        intent.validate().map_err(Error::Invalid)?;
        intent.from = engine.cluster(&intent.from).await?.name;
        intent.to = engine.cluster(&intent.to).await?.name;
        let snapshot = observe::snapshot(engine, &mut intent).await;
        let mut planned = copy::plan(&snapshot, &intent, now());
        let stream = planned.detail.source.as_ref().and_then(Definition::realtime);
        if intent.data == CopyData::Whole && stream.is_some_and(|config| config.key_ttl().is_some()) {
            let found = answers::forgotten_keys(engine, &intent.from, &intent.table).await;
            planned.review.checks.check("No superseded row would count again", found);
        }
        if let (CopyData::Whole, Some(source)) = (intent.data, &planned.detail.source) {
            let half = |kind: &TableType| PromisedTable { name: kind.suffixed(&intent.table), ..Default::default() };
            let halves = Vec::from_iter(source.configs.keys().map(half));
            planned.review.checks.add(answers::refilled_values(engine, &intent.from, &halves).await);
        }
        Ok((intent, planned))
    }

    async fn precondition(&self, job: &JobContext, _detail: &CopyDetail, step: &CopyStep) -> Result<Vec<Finding>> {
        if matches!(step, CopyStep::CommitSource | CopyStep::Pin | CopyStep::Create) {
            return Ok(Vec::new());
        }
        CopyRun::of_copy(job, &job.id).await?.table_is_gone().await
    }

    async fn run(&self, job: &JobContext, _detail: &CopyDetail, step: &CopyStep) -> Result<()> {
        let run = &CopyRun::of_copy(job, &job.id).await?;
        match step {
            CopyStep::CommitSource => consumption::commit_source(run).await,
            CopyStep::Pin => pin::pin(run).await,
            CopyStep::Create => create::schema_and_tables(run).await,
            CopyStep::Pause => consumption::pause(run).await,
            CopyStep::Anchor => anchor::anchor(run).await,
            CopyStep::Resume => resume::resume(run).await,
            CopyStep::Transfer => {
                transfer::all(run).await?;
                boundary::carry(run).await
            }
            CopyStep::CarryTasks => pin::carry_tasks(run).await,
            CopyStep::CommitTarget => consumption::commit_target(run).await,
        }
    }

    async fn verify(&self, job: &JobContext, _detail: &CopyDetail) -> Result<Vec<Check>> {
        let run = CopyRun::of_copy(job, &job.id).await?;
        run.require_same_table().await?;
        verify::everything(&run).await
    }

    async fn clean_up(&self, engine: &Engine, job: &Job, detail: &CopyDetail, _exit: Exit) -> Result<Option<String>> {
        clean_up_target(engine, job, &detail.to, &detail.target_table).await
    }

    async fn remedy(&self, engine: &Engine, job: &Job, _detail: &CopyDetail, remedy: CopyRemedy) -> Result<()> {
        match remedy {
            CopyRemedy::PinAgain => pin::again(engine, job, false).await,
            CopyRemedy::CommitAndPin => pin::again(engine, job, true).await,
            CopyRemedy::LoseRows(_) => discard::accept_offered(engine, job).await,
        }
    }

    fn left_behind(&self, job: &Job) -> String {
        if !job.has_begun(CopyStep::Create) {
            return "Nothing has been created on the target.".to_owned();
        }
        let is_pending = |step: CopyStep| job.has_step(step) && !job.has_done(step);
        let state = match (is_pending(CopyStep::Resume), is_pending(CopyStep::Transfer)) {
            (true, true) => "It lacks part of its history, and keeps no new rows",
            (true, false) => "It keeps no new rows",
            (false, true) => "It lacks part of its history, so queries give partial answers",
            (false, false) => "It has its data, but has not been verified",
        };
        format!("The new table stays on the target. {state}. The source is unharmed.")
    }
}
