//! Saves a tier policy, and moves a table's replicas to where it wants them.

mod observe;
mod run;

use async_trait::async_trait;
use decant_plan::{
    review::Planned,
    tiers::{self, TiersDetail, TiersIntent},
};
pub use observe::{Editing, TierAudit};
use serde_json::{Value, json};

use crate::{
    Engine, Error, Job, Result,
    kit::replicas::{self, Work},
    now,
    operation::{Operation, erased, parse_intent, unobserved},
    runner::JobContext,
};

pub const OPERATION: &str = "tiers";

pub(crate) struct ApplyTiers;

#[async_trait]
impl Operation for ApplyTiers {
    fn name(&self) -> &'static str {
        OPERATION
    }

    async fn plan(&self, engine: &Engine, intent: Value) -> Result<(Value, Planned<Value>)> {
        let mut intent = parse_intent::<TiersIntent>(intent)?.validated().map_err(Error::Invalid)?;
        intent.cluster = engine.cluster(&intent.cluster).await?.name;
        let planned = match observe::snapshot(engine, &mut intent).await {
            Ok(seen) => {
                let intent = intent.clone();
                tokio::task::spawn_blocking(move || tiers::plan(&seen, &intent, now()))
                    .await
                    .map_err(|bug| Error::Failed(bug.to_string()))?
            }
            Err(error) => unobserved(tiers::outline(&intent), &intent.cluster, error)?,
        };
        erased(&intent, planned)
    }

    async fn run(&self, job: &JobContext, step: &str) -> Result<()> {
        let detail: TiersDetail = job.plan.detail()?;
        let work = Work::of(&detail.cluster, &detail.outlook, detail.options.clone(), 1);
        match step {
            tiers::SAVE => run::save(job, &detail).await,
            tiers::MOVE => run::between_servers(job, &work).await,
            tiers::RELOAD => run::between_directories(job, &detail).await,
            _ => run::verify(job, &detail, &work).await,
        }
    }

    async fn due(&self, engine: &Engine, cluster: &str, table: &str) -> Result<Option<Value>> {
        let (watcher, intent) = (engine.watcher(cluster).await?, json!({"cluster": cluster, "table": table}));
        let audit = observe::afresh(&watcher, table).await?.judge(|auditor| auditor.audit(now()))?;
        Ok((audit.to_move() > 0).then_some(intent))
    }

    async fn stop(&self, engine: &Engine, job: &Job) -> Result<()> {
        replicas::clean_up(engine, job, crate::runner::Exit::Cancelled).await.map(|_| ())
    }

    async fn after_failure(&self, engine: &Engine, job: &Job) -> Result<Option<String>> {
        replicas::clean_up(engine, job, crate::runner::Exit::Failed).await
    }

    async fn remedy(&self, engine: &Engine, job: &Job, key: &str) -> Result<()> {
        let remedy =
            decant_plan::key::parse(key).ok_or_else(|| Error::Invalid(format!("There is no action {key}.")))?;
        replicas::remedy(engine, job, remedy).await
    }

    fn left_behind(&self, job: &Job) -> String {
        let saved = if job.has_begun(tiers::SAVE) {
            "The new policy stays saved, and Pinot's relocator may act on it. "
        } else {
            ""
        };
        match job.has_done(tiers::MOVE) {
            true => format!("{saved}Every replica is on its tier's servers, but some may be in their old directory."),
            false => format!("{saved}{}", replicas::left_behind(job)),
        }
    }
}
