//! Guides the replacement of a server by a new process with the same id.

mod clean_up;
mod notes;
mod observe;
mod predownload;
mod reports;
mod run;
mod swap;

use async_trait::async_trait;
use decant_plan::{
    finding::{Code, Level},
    operations::replace::{self, ReplaceDetail, ReplaceIntent, ReplaceRemedy, ReplaceStep},
    picture::Kind,
    receipt::Check,
    review::Planned,
};

use self::run::Replacement;
use crate::{
    Engine, Job, Result,
    kit::answers::{self, OnHarm},
    runner::{Concerns, Exit, JobContext, Named, Operation, unobserved},
};

pub const OPERATION: &str = "replace";

#[derive(Default)]
pub struct ReplaceServer;

impl Named for ReplaceServer {
    const NAME: &'static str = OPERATION;
    const LABEL: &'static str = "Replace a server";
}

#[async_trait]
impl Operation for ReplaceServer {
    type Intent = ReplaceIntent;
    type Detail = ReplaceDetail;
    type Step = ReplaceStep;
    type Remedy = ReplaceRemedy;

    const CAUSES: &[Kind] = &[
        Kind::DEAD_SERVER,
        Kind::SILENT_SERVER,
        Kind::CHANGING_SERVER,
        Kind::UNROUTED_SERVER,
        Kind::SHORT,
        Kind::UNKNOWN,
    ];

    fn concerns(intent: &ReplaceIntent) -> Concerns {
        Concerns::Clusters(vec![intent.cluster.clone()])
    }

    async fn plan(
        &self,
        engine: &Engine,
        mut intent: ReplaceIntent,
    ) -> Result<(ReplaceIntent, Planned<ReplaceDetail>)> {
        intent.cluster = engine.cluster(&intent.cluster).await?.name;
        let mut planned = match observe::snapshot(engine, &mut intent).await {
            Ok(seen) => replace::plan(&seen, &intent),
            Err(error) => unobserved(replace::outline(&intent), &intent.cluster, error)?,
        };
        // A server that is dead must be replaced, whatever its successor makes of the segments.
        let level = Some(Level::Warning);
        answers::add_step(engine, &mut planned.review, ReplaceStep::Digest, &planned.detail.promise(), level).await?;
        Ok((intent, planned))
    }

    // There is no precondition. A stop that is unsafe now may be safe in a minute, so the steps check for as long as
    // they wait, and ask the operator instead of failing.
    async fn run(&self, job: &JobContext, detail: &ReplaceDetail, step: &ReplaceStep) -> Result<()> {
        let watcher = job.engine.watcher(&detail.cluster).await?;
        let replacement = Replacement::new(job, &watcher, detail);
        let promise = &detail.promise();
        let on_harm = OnHarm::OnlyRecord;
        match step {
            ReplaceStep::Digest => {
                replacement.old_session().await?;
                answers::record(job, promise).await
            }
            ReplaceStep::Predownload => replacement.await_predownload().await,
            ReplaceStep::Unroute => answers::probed(job, promise, on_harm, replacement.unroute()).await,
            ReplaceStep::Swap => answers::probed(job, promise, on_harm, replacement.await_swap()).await,
            ReplaceStep::Ready => answers::probed(job, promise, on_harm, replacement.await_ready()).await,
        }
    }

    async fn verify(&self, job: &JobContext, detail: &ReplaceDetail) -> Result<Vec<Check>> {
        let watcher = job.engine.watcher(&detail.cluster).await?;
        let mut checks = Replacement::new(job, &watcher, detail).verify().await?;
        checks.extend(answers::verify(job, &detail.promise()).await?);
        Ok(checks)
    }

    fn evidence(&self, detail: &ReplaceDetail) -> Vec<String> {
        detail.tables.iter().map(|table| answers::evidence(table)).collect()
    }

    async fn clean_up(&self, engine: &Engine, job: &Job, detail: &ReplaceDetail, exit: Exit) -> Result<Option<String>> {
        clean_up::after(exit, engine, job, detail).await
    }

    async fn remedy(&self, engine: &Engine, job: &Job, _: &ReplaceDetail, remedy: ReplaceRemedy) -> Result<()> {
        let journal = engine.journal(&job.id);
        if remedy != ReplaceRemedy::AcceptOnlyCopy {
            return journal.write(&notes::chosen(remedy), &true).await;
        }
        let offered = job.obstacles().find(|obstacle| obstacle.is(Code::StopOnlyCopy));
        journal.write(&notes::ACCEPTED_ONLY_COPIES, &offered.map_or(0, |obstacle| obstacle.subject_count)).await
    }

    fn left_behind(&self, job: &Job) -> String {
        let text = if job.has_done(ReplaceStep::Swap) {
            "The new server goes on starting by itself."
        } else if job.has_begun(ReplaceStep::Unroute) {
            "If the old server is still running, Decant puts it back in routing. The events say whether it did."
        } else {
            "The cluster is unchanged. What was predownloaded stays on the new host."
        };
        text.to_owned()
    }
}
