//! Restarts instances in waves, and keeps queries from each server until it has caught up.

mod arrive;
mod ask;
mod clean_up;
mod leave;
mod observe;
mod run;
mod single;
mod turns;
mod verify;
mod watch;

use async_trait::async_trait;
use decant_plan::{
    finding::Level,
    operations::restart::{self, RestartDetail, RestartIntent, RestartProgress, RestartRemedy, RestartStep},
    picture::Kind,
    receipt::Check,
    review::{Lock, Planned},
};

pub use self::single::{PreStop, PutBack};
use self::{ask::Doer, run::Run};
use crate::{
    Engine, Error, Job, Result,
    kit::answers::{self, OnHarm},
    runner::{Concerns, Exit, JobContext, Named, Operation, unobserved},
};

#[derive(Default)]
pub struct Restart;

impl Named for Restart {
    const NAME: &'static str = "restart";
    const LABEL: &'static str = "Restart";
}

#[async_trait]
impl Operation for Restart {
    type Intent = RestartIntent;
    type Detail = RestartDetail;
    type Step = RestartStep;
    type Remedy = RestartRemedy;

    const CAUSES: &[Kind] = &[
        Kind::DEAD_SERVER,
        Kind::SILENT_SERVER,
        Kind::CHANGING_SERVER,
        Kind::UNROUTED_SERVER,
        Kind::DEAD_BROKER,
        Kind::DEAD_CONTROLLER,
        Kind::SHORT,
        Kind::UNKNOWN,
    ];

    fn concerns(intent: &RestartIntent) -> Concerns {
        Concerns::Clusters(vec![intent.cluster.clone()])
    }

    async fn plan(&self, engine: &Engine, intent: RestartIntent) -> Result<(RestartIntent, Planned<RestartDetail>)> {
        let mut intent = intent.validated().map_err(Error::Invalid)?;
        intent.cluster = engine.cluster(&intent.cluster).await?.name;
        if let Some(typed) = &intent.by {
            intent.by = Some(engine.restarter(&intent.cluster, typed)?.name);
        }
        let mut planned = match observe::and_plan(engine, &mut intent).await {
            Ok(planned) => planned,
            Err(error) => unobserved(restart::outline(&intent), &intent.cluster, error)?,
        };
        let promise = planned.detail.promise();
        answers::add_step(engine, &mut planned.review, RestartStep::Digest, &promise, None).await?;
        if planned.review.locks.iter().any(Lock::is_of_a_server) {
            let suspects =
                observe::may_be_stale(&engine.watcher(&intent.cluster).await?.cluster_view().picture, &promise);
            answers::check_loading_anew(engine, &mut planned.review, &promise, &suspects, Level::Warning).await?;
        }
        Ok((intent, planned))
    }

    // There is no precondition. A wave that is unsafe now may be safe in a minute, so each checks for itself and waits.
    async fn run(&self, job: &JobContext, detail: &RestartDetail, step: &RestartStep) -> Result<()> {
        let RestartStep::Role(role) = *step else { return answers::record(job, &detail.promise()).await };
        let mut run = Run::new(job, detail, Doer::of(&job.engine, &detail.intent)?).await?;
        answers::probed(job, &detail.promise_during(role), OnHarm::StopIfBehind, run.restart(role)).await
    }

    async fn verify(&self, job: &JobContext, detail: &RestartDetail) -> Result<Vec<Check>> {
        let run = Run::new(job, detail, Doer::of(&job.engine, &detail.intent)?).await?;
        let mut checks = run.verify_processes().await?;
        checks.extend(run.verify_signs().await?);
        checks.extend(answers::verify(job, &detail.promise()).await?);
        Ok(checks)
    }

    async fn clean_up(&self, engine: &Engine, job: &Job, detail: &RestartDetail, exit: Exit) -> Result<Option<String>> {
        clean_up::after(exit, engine, job, detail).await
    }

    async fn remedy(&self, engine: &Engine, job: &Job, _: &RestartDetail, remedy: RestartRemedy) -> Result<()> {
        turns::choose(engine, job, remedy).await
    }

    fn evidence(&self, detail: &RestartDetail) -> Vec<String> {
        detail.tables.iter().map(|table| answers::evidence(table)).collect()
    }

    fn disturbs(&self, job: &Job, locks: Vec<Lock>) -> Vec<Lock> {
        locks_at_work(job, locks)
    }

    fn left_behind(&self, job: &Job) -> String {
        clean_up::left_behind(job)
    }
}

/// An instance that dies outside its wave is news.
fn locks_at_work(job: &Job, mut locks: Vec<Lock>) -> Vec<Lock> {
    let at_work = job.detail::<RestartProgress>().unwrap_or_default().at_work;
    locks.retain(|lock| !lock.is_of_a_server());
    locks.extend(job.clusters.iter().flat_map(|cluster| at_work.iter().map(|id| Lock::server(cluster, id))));
    locks
}
