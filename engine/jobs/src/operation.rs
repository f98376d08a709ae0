//! What an operation supplies so that the runner can plan, run and stop it.

use async_trait::async_trait;
use decant_plan::{finding::Finding, review::Planned};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Engine, Error, Job, Result, runner::JobContext};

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

/// Erases an operation's own types, which the runner and the store need not know.
pub(crate) fn erased<D: Serialize>(intent: &impl Serialize, planned: Planned<D>) -> Result<(Value, Planned<Value>)> {
    let Planned { review, detail, assumptions } = planned;
    Ok((serde_json::to_value(intent)?, Planned { review, detail: serde_json::to_value(detail)?, assumptions }))
}

/// A cluster that cannot be read blocks the plan, and a fault in the request refuses it.
pub(crate) fn unobserved<Detail>(mut outline: Planned<Detail>, cluster: &str, error: Error) -> Result<Planned<Detail>> {
    if matches!(error, Error::NotFound(_) | Error::Invalid(_)) {
        return Err(error);
    }
    outline.review.checks.add([Finding::unreadable(cluster, &error.into())]);
    Ok(outline)
}
