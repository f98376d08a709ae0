//! Brings back a whole table, or the segments that a living one has lost. A new table takes the steps of a copy.

mod drill;
mod inspect;
mod living;
mod observe;
mod run;
mod source;
mod stream;
mod transfer;
mod verify;

use std::collections::BTreeMap;

use async_trait::async_trait;
use decant_plan::{
    finding::Finding,
    operations::copy::backup::recover::{RecoverDetail, RecoverIntent, RecoverRemedy, RecoverStep},
    picture::Kind,
    receipt::{Check, Outcome},
    review::Planned,
};
pub(crate) use source::{deep_store_of, last_seen};

use self::run::Recovery;
use crate::{
    Caller, Engine, Error, Job, Plan, Result,
    operations::copy::{CopyTable, clean_up_target, consumption, pin},
    runner::{Concerns, Exit, JobContext, Named, Operation},
};

#[derive(Default)]
pub struct Recover;

impl Named for Recover {
    const NAME: &'static str = "recover";
    const LABEL: &'static str = "Recover a table";
}

#[async_trait]
impl Operation for Recover {
    type Intent = RecoverIntent;
    type Detail = RecoverDetail;
    type Step = RecoverStep;
    type Remedy = RecoverRemedy;

    const CAUSES: &[Kind] = CopyTable::CAUSES;

    fn concerns(intent: &RecoverIntent) -> Concerns {
        Concerns::Snapshot(source::wanted(intent))
    }

    async fn plan(&self, engine: &Engine, intent: RecoverIntent) -> Result<(RecoverIntent, Planned<RecoverDetail>)> {
        Box::pin(observe::plan(engine, intent)).await
    }

    async fn precondition(&self, job: &JobContext, detail: &RecoverDetail, step: &RecoverStep) -> Result<Vec<Finding>> {
        if matches!(step, RecoverStep::Inspect | RecoverStep::Create | RecoverStep::Drop) {
            return Ok(Vec::new());
        }
        Ok(Vec::from_iter(Recovery::load(job, detail).await?.table_is_gone().await?))
    }

    async fn run(&self, job: &JobContext, detail: &RecoverDetail, step: &RecoverStep) -> Result<()> {
        let recovery = || Recovery::load(job, detail);
        match step {
            RecoverStep::Inspect => inspect::everything(job, detail).await,
            RecoverStep::Create => recovery().await?.create().await,
            RecoverStep::Pause => consumption::pause(&recovery().await?.copy).await,
            RecoverStep::Anchor => stream::anchor(&recovery().await?).await,
            RecoverStep::Resume => stream::resume(&recovery().await?).await,
            RecoverStep::Transfer => transfer::all(&recovery().await?).await,
            RecoverStep::CarryTasks => pin::carry_tasks(&recovery().await?.copy).await,
            RecoverStep::CommitTarget => consumption::commit_target(&recovery().await?.copy).await,
            RecoverStep::Prove => drill::prove(&recovery().await?).await,
            RecoverStep::Drop => drill::drop_scratch_table(&job.engine, &job.id, detail).await,
        }
    }

    async fn verify(&self, job: &JobContext, detail: &RecoverDetail) -> Result<Vec<Check>> {
        if detail.drill {
            return drill::verify(job, detail).await;
        }
        let checks = verify::everything(&Recovery::load(job, detail).await?).await?;
        if checks.iter().all(|check| check.outcome == Outcome::Passed) {
            job.engine.end_losses(&detail.cluster, &detail.target_table).await?;
        }
        Ok(checks)
    }

    async fn clean_up(&self, engine: &Engine, job: &Job, detail: &RecoverDetail, exit: Exit) -> Result<Option<String>> {
        if detail.drill && exit != Exit::Paused {
            // An error would keep the job from being cancelled while its cluster is down.
            let failure = drill::drop_scratch_table(engine, &job.id, detail).await.err();
            return Ok(
                failure.map(|error| format!("{} may still be on {}. {error}", detail.target_table, detail.cluster))
            );
        }
        clean_up_target(engine, job, &detail.cluster, &detail.target_table).await
    }

    fn pause_leaves_more(&self, job: &Job) -> bool {
        job.has_step(RecoverStep::Drop)
    }

    async fn remedy(&self, engine: &Engine, job: &Job, _detail: &RecoverDetail, remedy: RecoverRemedy) -> Result<()> {
        let RecoverRemedy::Skip(messages) = remedy;
        stream::accept_loss(engine, job, &messages).await
    }

    fn evidence(&self, _detail: &RecoverDetail) -> Vec<String> {
        vec![run::CONTENTS.key().to_owned()]
    }

    fn left_behind(&self, job: &Job) -> String {
        let is_pending = |step: RecoverStep| job.has_step(step) && !job.has_done(step);
        let state = if !job.has_done(RecoverStep::Inspect) {
            "Nothing has been written to the cluster"
        } else if job.has_step(RecoverStep::Drop) {
            "A drill drops its scratch table when it ends or is cancelled"
        } else if !job.has_step(RecoverStep::Create) {
            "The segments that have been uploaded stay"
        } else if is_pending(RecoverStep::Transfer) {
            "The new table stays. It lacks part of its history, so queries give partial answers"
        } else if is_pending(RecoverStep::Resume) {
            "The new table stays. It may take in no new rows"
        } else {
            "The new table stays. It has its data, but has not been verified"
        };
        format!("{state}. The store is unchanged.")
    }
}

/// What the page of a recovery's plan lets the user choose anew.
#[derive(Debug, Default)]
pub struct RecoveryChanges {
    pub name: Option<String>,
    pub broker_tenant: Option<String>,
    pub server_tenant: Option<String>,
    pub tags: BTreeMap<String, String>,
    /// By JSON pointer. They add to those that the plan has been given.
    pub secrets: BTreeMap<String, String>,
}

impl Engine {
    /// Makes a new plan from the same source.
    pub async fn change_recovery(&self, caller: &Caller, plan_id: &str, changes: RecoveryChanges) -> Result<Plan> {
        let plan = self.plan(plan_id).await?;
        caller.require_operator(&plan.review.clusters)?;
        if plan.operation != Recover::NAME {
            return Err(Error::Invalid(format!("Plan {} is not a recovery.", plan.id)));
        }
        let RecoveryChanges { name, broker_tenant, server_tenant, tags, secrets } = changes;
        let earlier: RecoverIntent = self.intent(&plan.id).await?;
        let mut intent = RecoverIntent { name, broker_tenant, server_tenant, tags, ..earlier };
        intent.secrets.extend(secrets);
        self.make_plan(caller, Recover::NAME, serde_json::to_value(intent)?).await
    }
}
