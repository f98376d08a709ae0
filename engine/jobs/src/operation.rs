//! What an operation supplies so that the runner can plan, run and stop it.

use async_trait::async_trait;
use decant_plan::{finding::Finding, review::Planned};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    Engine, Error, Job, Result,
    runner::{AnyOperation, Concerns, Exit, JobContext},
};

#[async_trait]
pub(crate) trait Operation: Send + Sync {
    /// Stored with each plan, so it never changes.
    fn name(&self) -> &'static str;

    /// Observes and plans, without writing to any cluster. Returns the intent too, with its names resolved.
    async fn plan(&self, engine: &Engine, intent: Value) -> Result<(Value, Planned<Value>)>;

    /// Takes one of the plan's steps. It may be cut off at any await, and is then called again from its start.
    /// The last step must file a receipt.
    async fn run(&self, job: &JobContext, step: &str) -> Result<()>;

    /// The intent with which a table's routine should start this now, if it has anything to do.
    async fn due(&self, _engine: &Engine, _cluster: &str, _table: &str) -> Result<Option<Value>> {
        Ok(None)
    }

    /// Stops what Pinot goes on doing for the job after its step has been cut off.
    async fn stop(&self, _engine: &Engine, _job: &Job) -> Result<()> {
        Ok(())
    }

    /// Makes safe what a failed step has left. Returns what the operator must still do.
    async fn after_failure(&self, _engine: &Engine, _job: &Job) -> Result<Option<String>> {
        Ok(None)
    }

    /// Carries out an action that one of the job's obstacles offers. A failed job is then resumed.
    async fn remedy(&self, _engine: &Engine, _job: &Job, key: &str) -> Result<()> {
        Err(Error::Invalid(format!("This job does not know the action {key}.")))
    }

    /// The plans of the jobs that this one has started. They are paused, resumed and cancelled with it.
    fn child_plans(&self, _job: &Job) -> Vec<String> {
        Vec::new()
    }

    /// What stays on the clusters if the job stops where it is.
    fn left_behind(&self, job: &Job) -> String;
}

pub(crate) fn parse_intent<T: DeserializeOwned>(intent: Value) -> Result<T> {
    serde_json::from_value(intent).map_err(|error| {
        Error::Invalid(format!("The request cannot be read: {}.", decant_plan::secrets::mask_text(&error.to_string())))
    })
}

pub(crate) use crate::runner::{erase_plan as erased, unobserved};

/// An operation that has not been given its types.
pub(crate) struct Untyped<O>(pub O);

#[async_trait]
impl<O: Operation> AnyOperation for Untyped<O> {
    fn name(&self) -> &'static str {
        self.0.name()
    }

    fn label(&self) -> &'static str {
        self.0.name()
    }

    fn intent_schema(&self, _: &mut schemars::SchemaGenerator) -> schemars::Schema {
        true.into()
    }

    fn concerns(&self, intent: &Value) -> Result<Concerns> {
        let named = ["cluster", "from", "to"].into_iter().filter_map(|key| intent[key].as_str()).map(str::to_owned);
        Ok(intent["job"].as_str().map_or_else(|| Concerns::Clusters(named.collect()), |job| Concerns::Job(job.into())))
    }

    async fn plan(&self, engine: &Engine, intent: &Value) -> Result<(Value, Planned<Value>)> {
        self.0.plan(engine, intent.clone()).await
    }

    async fn precondition(&self, _: &JobContext, _: &str) -> Result<Vec<Finding>> {
        Ok(Vec::new())
    }

    async fn run(&self, job: &JobContext, step: &str) -> Result<()> {
        self.0.run(job, step).await
    }

    async fn verify(&self, job: &JobContext) -> Result<Vec<decant_plan::receipt::Check>> {
        self.0.run(job, "verify").await?;
        Ok(job.engine.job(&job.id).await?.receipt.map(|receipt| receipt.checks).unwrap_or_default())
    }

    async fn clean_up(&self, engine: &Engine, job: &Job, exit: Exit) -> Result<Option<String>> {
        match exit {
            Exit::Paused | Exit::Cancelled => self.0.stop(engine, job).await.map(|()| None),
            Exit::Failed => self.0.after_failure(engine, job).await,
            Exit::Unverified => Ok(None),
        }
    }

    async fn remedy(&self, engine: &Engine, job: &Job, remedy: &str) -> Result<()> {
        self.0.remedy(engine, job, remedy).await
    }

    fn evidence(&self, _: &JobContext) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    async fn due(&self, engine: &Engine, cluster: &str, table: &str) -> Result<Option<Value>> {
        self.0.due(engine, cluster, table).await
    }

    async fn in_background(&self, _: std::sync::Weak<Engine>) {}

    fn child_plans(&self, job: &Job) -> Vec<String> {
        self.0.child_plans(job)
    }

    fn left_behind(&self, job: &Job) -> String {
        self.0.left_behind(job)
    }
}
