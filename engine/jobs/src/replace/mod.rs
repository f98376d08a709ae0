//! Guides the replacement of a server, and says whether servers are safe to stop.

mod reports;
mod run;
mod signs;
mod stop;

use async_trait::async_trait;
use decant_plan::{
    finding::Finding,
    replace::{self, DataDirectories, ReplaceDetail, ReplaceIntent, ReplaceSnapshot},
    review::Planned,
};
use serde_json::Value;

use crate::{
    Engine, Error, Job, Result,
    operation::{Operation, erased, parse_intent},
    runner::JobContext,
};

pub const OPERATION: &str = "replace";

/// The operator's overrides, each both an action and the note that records it.
const SKIP_PREDOWNLOAD: &str = "skip-predownload";
const SKIP_CHECK: &str = "skip-check";
const OLD_SESSION: &str = "old_session";
/// The old server is out of routing, and whether that is this job's doing.
const MARKED: &str = "marked";

pub(crate) struct ReplaceServer;

/// Also puts the server's id as the cluster has it.
async fn snapshot(engine: &Engine, intent: &mut ReplaceIntent) -> Result<ReplaceSnapshot> {
    let watcher = engine.watcher(&intent.cluster).await?;
    let ((picture, stop), pinot) = (stop::look(&watcher, std::slice::from_ref(&intent.server)).await?, watcher.pinot());
    intent.server = stop.servers[0].clone();
    let session = pinot.session(watcher.helix_name().await?, &intent.server).await?;
    let directories = match picture.instances.get(&intent.server).filter(|own| own.live) {
        Some(server) => pinot.data_directories(server).await,
        None => DataDirectories::default(),
    };
    Ok(ReplaceSnapshot {
        picture,
        stop,
        session,
        directories,
        controllers: engine.cluster(&intent.cluster).await?.controllers,
    })
}

/// Puts the old server back in routing, if it is still the same process and is not stopping.
async fn put_back(engine: &Engine, job: &str, ReplaceDetail { cluster, server, .. }: &ReplaceDetail) -> Result<()> {
    if engine.store.note::<bool>(job, MARKED).await? != Some(true) {
        return Ok(());
    }
    let watcher = engine.watcher(cluster).await?;
    let (pinot, helix_name) = (watcher.pinot(), watcher.helix_name().await?);
    let [old] = engine.store.note::<[Option<String>; 1]>(job, OLD_SESSION).await?.unwrap_or_default();
    let picture = watcher.sight().picture;
    // ZooKeeper keeps a killed server's session for 30 s.
    let is_up = match picture.instances.get(server) {
        Some(instance) => pinot.is_ready(instance).await != Some(false),
        None => false,
    };
    if !is_up || pinot.session(helix_name, server).await? != old {
        return engine.store.add_event(job, "The old server has been stopped, so it is not put back in routing").await;
    }
    pinot.mark_shutting_down(helix_name, server, false).await?;
    engine.store.forget_note(job, MARKED).await?;
    engine.store.add_event(job, "Put the old server back in routing").await
}

#[async_trait]
impl Operation for ReplaceServer {
    fn name(&self) -> &'static str {
        OPERATION
    }

    async fn plan(&self, engine: &Engine, intent: Value) -> Result<(Value, Planned<Value>)> {
        let mut intent = parse_intent::<ReplaceIntent>(intent)?;
        intent.cluster = engine.cluster(&intent.cluster).await?.name;
        let planned = match snapshot(engine, &mut intent).await {
            Ok(seen) => replace::plan(&seen, &intent),
            Err(error @ Error::NotFound(_)) => return Err(error),
            Err(error) => {
                let mut planned = replace::outline(&intent);
                planned.review.checks.add([Finding::unreadable(&intent.cluster, &error.into())]);
                planned
            }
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
        if outcome.as_ref().is_err_and(|error| !error.is_transient()) {
            _ = put_back(&job.engine, &job.id, &run.detail).await;
        }
        outcome
    }

    async fn stop(&self, engine: &Engine, job: &Job) -> Result<()> {
        match job.has_done(replace::SWAP) {
            true => Ok(()),
            false => put_back(engine, &job.id, &engine.plan(&job.plan_id).await?.detail()?).await,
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
