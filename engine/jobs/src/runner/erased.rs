//! The one place where an operation's types become JSON and text, so that all operations fit in one list.

use std::sync::Weak;

use async_trait::async_trait;
use decant_plan::{
    finding::Finding,
    key,
    picture::Kind,
    receipt::Check,
    review::{Lock, Planned},
    secrets::mask_text,
};
use schemars::{Schema, SchemaGenerator};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{Concerns, Exit, JobContext, Operation, operation::unknown_remedy};
use crate::{Engine, Error, Job, Result};

/// An [`Operation`] as the runner calls it. That trait documents each method.
#[async_trait]
pub(crate) trait AnyOperation: Send + Sync {
    fn name(&self) -> &'static str;
    fn causes(&self) -> &'static [Kind];
    fn is_urgent(&self) -> bool;
    fn is_unattended(&self) -> bool;
    fn disturbs(&self, job: &Job, locks: Vec<Lock>) -> Vec<Lock>;
    fn intent_schema(&self, schemas: &mut SchemaGenerator) -> Schema;
    fn concerns(&self, intent: &Value) -> Result<Concerns>;
    async fn plan(&self, engine: &Engine, intent: &Value) -> Result<(Value, Planned<Value>)>;
    async fn precondition(&self, job: &JobContext, step: &str) -> Result<Vec<Finding>>;
    async fn run(&self, job: &JobContext, step: &str) -> Result<()>;
    async fn verify(&self, job: &JobContext) -> Result<Vec<Check>>;
    async fn clean_up(&self, engine: &Engine, job: &Job, exit: Exit) -> Result<Option<String>>;
    async fn remedy(&self, engine: &Engine, job: &Job, remedy: &str) -> Result<()>;
    fn evidence(&self, job: &JobContext) -> Result<Vec<String>>;
    async fn due(&self, engine: &Engine, cluster: &str, table: &str) -> Result<Option<Value>>;
    async fn in_background(&self, engine: Weak<Engine>);
    fn child_plans(&self, job: &Job) -> Vec<String>;
    fn left_behind(&self, job: &Job) -> String;
    fn pause_leaves_more(&self, job: &Job) -> bool;
}

/// Gives an operation the shape that the list needs.
pub(crate) struct Erased<O>(pub O);

#[async_trait]
impl<O: Operation> AnyOperation for Erased<O> {
    fn name(&self) -> &'static str {
        O::NAME
    }

    fn causes(&self) -> &'static [Kind] {
        O::CAUSES
    }

    fn is_urgent(&self) -> bool {
        O::IS_URGENT
    }

    fn is_unattended(&self) -> bool {
        O::IS_UNATTENDED
    }

    fn disturbs(&self, job: &Job, locks: Vec<Lock>) -> Vec<Lock> {
        self.0.disturbs(job, locks)
    }

    fn intent_schema(&self, schemas: &mut SchemaGenerator) -> Schema {
        schemas.subschema_for::<O::Intent>()
    }

    fn concerns(&self, intent: &Value) -> Result<Concerns> {
        Ok(O::concerns(&parse_intent(intent)?))
    }

    async fn plan(&self, engine: &Engine, intent: &Value) -> Result<(Value, Planned<Value>)> {
        let (intent, planned) = self.0.plan(engine, parse_intent(intent)?).await?;
        erase_plan(&intent, planned)
    }

    async fn precondition(&self, job: &JobContext, step: &str) -> Result<Vec<Finding>> {
        self.0.precondition(job, &job.plan.detail()?, &parse_step::<O>(step)?).await
    }

    async fn run(&self, job: &JobContext, step: &str) -> Result<()> {
        self.0.run(job, &job.plan.detail()?, &parse_step::<O>(step)?).await
    }

    async fn verify(&self, job: &JobContext) -> Result<Vec<Check>> {
        self.0.verify(job, &job.plan.detail()?).await
    }

    async fn clean_up(&self, engine: &Engine, job: &Job, exit: Exit) -> Result<Option<String>> {
        let detail = engine.plan(&job.plan_id).await?.detail()?;
        self.0.clean_up(engine, job, &detail, exit).await
    }

    fn pause_leaves_more(&self, job: &Job) -> bool {
        self.0.pause_leaves_more(job)
    }

    async fn remedy(&self, engine: &Engine, job: &Job, remedy: &str) -> Result<()> {
        let remedy = key::parse(remedy).ok_or_else(|| unknown_remedy(remedy))?;
        let detail = engine.plan(&job.plan_id).await?.detail()?;
        self.0.remedy(engine, job, &detail, remedy).await
    }

    fn evidence(&self, job: &JobContext) -> Result<Vec<String>> {
        Ok(self.0.evidence(&job.plan.detail()?))
    }

    async fn due(&self, engine: &Engine, cluster: &str, table: &str) -> Result<Option<Value>> {
        let intent = self.0.due(engine, cluster, table).await?;
        Ok(intent.map(serde_json::to_value).transpose()?)
    }

    async fn in_background(&self, engine: Weak<Engine>) {
        self.0.in_background(engine).await;
    }

    fn child_plans(&self, job: &Job) -> Vec<String> {
        self.0.child_plans(job)
    }

    fn left_behind(&self, job: &Job) -> String {
        self.0.left_behind(job)
    }
}

fn parse_intent<T: DeserializeOwned>(intent: &Value) -> Result<T> {
    T::deserialize(intent)
        .map_err(|error| Error::Invalid(format!("The request cannot be read: {}.", mask_text(&error.to_string()))))
}

fn parse_step<O: Operation>(step: &str) -> Result<O::Step> {
    key::parse(step).ok_or_else(|| Error::Failed(format!("This version of Decant does not know the step {step}.")))
}

/// A plan and its intent as the store keeps them.
pub(crate) fn erase_plan<D: Serialize>(
    intent: &impl Serialize,
    planned: Planned<D>,
) -> Result<(Value, Planned<Value>)> {
    let Planned { review, detail, assumptions } = planned;
    let detail = serde_json::to_value(detail)?;
    Ok((serde_json::to_value(intent)?, Planned { review, detail, assumptions }))
}
