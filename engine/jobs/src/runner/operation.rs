//! What an operation supplies so that the runner can plan, run and stop it.

use std::sync::Weak;

use async_trait::async_trait;
use decant_plan::{
    finding::Finding,
    key::Key,
    picture::Kind,
    receipt::Check,
    review::{Lock, Planned},
};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};

use super::JobContext;
use crate::{Engine, Error, Job, Result, snapshots::WantedSnapshot};

/// What an operation is called.
pub trait Named {
    /// Stored with each plan, so it never changes.
    const NAME: &'static str;
    /// Its name for people.
    const LABEL: &'static str;
}

#[async_trait]
pub(crate) trait Operation: Named + Send + Sync + 'static {
    /// What the user asks for. It is stored sealed, since it may hold a secret.
    type Intent: Serialize + DeserializeOwned + JsonSchema + Send + Sync;
    /// The operation's own part of a plan.
    type Detail: Serialize + DeserializeOwned + Send + Sync;
    /// Every step but the last, which is always the verification.
    type Step: Key + DeserializeOwned + Send + Sync;
    /// What its findings can offer to do.
    type Remedy: Key + DeserializeOwned + Send + Sync;

    /// The concerns that its job may cause in the tables and servers that it has to itself. They page nobody meanwhile.
    const CAUSES: &'static [Kind] = &[];
    /// A table's routine starts it whenever it is due, and not only within the table's window.
    const IS_URGENT: bool = false;
    /// Nobody is there to approve it, so on a protected cluster only a plan with a warning needs a second person.
    const IS_UNATTENDED: bool = false;

    /// Where the caller must be an operator before planning may begin.
    fn concerns(intent: &Self::Intent) -> Concerns;

    /// Observes and plans, without writing to any cluster. Returns the intent too, with its names resolved.
    async fn plan(&self, engine: &Engine, intent: Self::Intent) -> Result<(Self::Intent, Planned<Self::Detail>)>;

    /// Why the step must not be taken now. The runner asks before every attempt at it, so also after a retry, a
    /// resume and a restart. A step that destroys something proves here that it exists elsewhere.
    async fn precondition(
        &self,
        _job: &JobContext,
        _detail: &Self::Detail,
        _step: &Self::Step,
    ) -> Result<Vec<Finding>> {
        Ok(Vec::new())
    }

    /// Takes one step. It may be cut off at any await, and is then called again from its start.
    async fn run(&self, job: &JobContext, detail: &Self::Detail, step: &Self::Step) -> Result<()>;

    /// Looks at the clusters again. It can be called any number of times, and must judge afresh each time.
    async fn verify(&self, job: &JobContext, detail: &Self::Detail) -> Result<Vec<Check>>;

    /// Makes safe what the steps have left, whenever the job stops short of verified. Returns what the operator
    /// should know or must still do. An error keeps the job from being paused or cancelled.
    async fn clean_up(
        &self,
        _engine: &Engine,
        _job: &Job,
        _detail: &Self::Detail,
        _exit: Exit,
    ) -> Result<Option<String>> {
        Ok(None)
    }

    /// Whether a pause leaves something for a later cancel to clean up.
    fn pause_leaves_more(&self, _job: &Job) -> bool {
        false
    }

    /// Carries out what one of the job's obstacles offers, while the job has its locks. A failed job then resumes,
    /// unless the action undoes some of its work.
    async fn remedy(&self, _engine: &Engine, _job: &Job, _detail: &Self::Detail, remedy: Self::Remedy) -> Result<()> {
        Err(unknown_remedy(&remedy.text()))
    }

    /// The keys of large notes that only the verification needs. They are deleted once the job is verified.
    fn evidence(&self, _detail: &Self::Detail) -> Vec<String> {
        Vec::new()
    }

    /// The intent with which a table's routine should start this now, if it has anything to do.
    async fn due(&self, _engine: &Engine, _cluster: &str, _table: &str) -> Result<Option<Self::Intent>> {
        Ok(None)
    }

    /// Those of the job's locks whose tables and servers it may be disturbing now.
    fn disturbs(&self, _job: &Job, locks: Vec<Lock>) -> Vec<Lock> {
        locks
    }

    /// Work that belongs to no job. It must end once the engine is gone.
    async fn in_background(&self, _engine: Weak<Engine>) {}

    /// The plans of the jobs that this one has started. They are paused, resumed and cancelled with it.
    fn child_plans(&self, _job: &Job) -> Vec<String> {
        Vec::new()
    }

    /// What stays on the clusters if the job stops where it is.
    fn left_behind(&self, job: &Job) -> String;
}

/// The clusters that an intent is about.
pub(crate) enum Concerns {
    Clusters(Vec<String>),
    /// Those of the earlier job with this id.
    Job(String),
    /// The cluster that gets a snapshot's rows and secrets, and the one whose they are.
    Snapshot(WantedSnapshot),
}

/// How a job stops short of verified.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    Paused,
    Cancelled,
    /// A step or a precondition failed, a wait reached its limit, or the verification found a difference.
    Failed,
    Unverified,
}

pub(super) fn unknown_remedy(key: &str) -> Error {
    Error::Invalid(format!("This job does not know the action {key}."))
}

/// A cluster that cannot be read blocks the plan, and a fault in the request refuses it.
pub(crate) fn unobserved<Detail>(mut outline: Planned<Detail>, cluster: &str, error: Error) -> Result<Planned<Detail>> {
    if matches!(error, Error::NotFound(_) | Error::Invalid(_)) {
        return Err(error);
    }
    outline.review.checks.add([Finding::unreadable(cluster, &error.into())]);
    Ok(outline)
}
