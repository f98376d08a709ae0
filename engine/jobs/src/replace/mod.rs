//! Guides the replacement of a server, and says whether servers are safe to stop.

mod observe;
mod reports;
mod routing;
mod run;

use async_trait::async_trait;
use decant_plan::{
    replace::{self, ReplaceDetail, ReplaceIntent},
    review::Planned,
};
use serde_json::Value;

use crate::{
    Engine, Job, Result,
    operation::{Operation, erased, parse_intent, unobserved},
    runner::JobContext,
};

pub const OPERATION: &str = "replace";

const OLD_SESSION: &str = "old_session";

pub(crate) struct ReplaceServer;

#[async_trait]
impl Operation for ReplaceServer {
    fn name(&self) -> &'static str {
        OPERATION
    }

    async fn plan(&self, engine: &Engine, intent: Value) -> Result<(Value, Planned<Value>)> {
        let mut intent = parse_intent::<ReplaceIntent>(intent)?;
        intent.cluster = engine.cluster(&intent.cluster).await?.name;
        let planned = match observe::snapshot(engine, &mut intent).await {
            Ok(seen) => replace::plan(&seen, &intent),
            Err(error) => unobserved(replace::outline(&intent), &intent.cluster, error)?,
        };
        erased(&intent, planned)
    }

    async fn run(&self, job: &JobContext, step: &str) -> Result<()> {
        let detail: ReplaceDetail = job.plan.detail()?;
        let run = run::Run { job, watcher: &*job.engine.watcher(&detail.cluster).await?, detail };
        let outcome = match step {
            replace::PREDOWNLOAD => return run.predownload().await,
            replace::UNROUTE => run.unroute().await,
            replace::SWAP => run.swap().await,
            replace::READY => return run.ready().await,
            _ => return run.verify().await,
        };
        // A failed job cannot be cancelled, so it must not leave the server out of routing.
        if outcome.as_ref().is_err_and(|error| !error.is_transient())
            && let Err(error) = routing::put_back(&job.engine, &job.id, &run.detail).await
        {
            job.event(format!("The old server could not be put back. {error} {}", routing::STILL_MARKED)).await?;
        }
        outcome
    }

    async fn stop(&self, engine: &Engine, job: &Job) -> Result<()> {
        match job.has_done(replace::SWAP) {
            true => Ok(()),
            false => routing::put_back(engine, &job.id, &engine.plan(&job.plan_id).await?.detail()?).await,
        }
    }

    async fn remedy(&self, engine: &Engine, job: &Job, key: &str) -> Result<()> {
        engine.store.write_note(&job.id, key, true.to_string()).await
    }

    fn left_behind(&self, job: &Job) -> String {
        match (job.has_begun(replace::UNROUTE), job.has_done(replace::SWAP)) {
            (false, _) => "The cluster is unchanged. What was predownloaded stays on the new host.",
            (true, false) => {
                "If the old server is still running, Decant puts it back in routing. The events say whether it did."
            }
            (true, true) => "The new server goes on starting by itself.",
        }
        .to_owned()
    }
}
