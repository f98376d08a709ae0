//! Has Pinot rebalance tables, and watches it do so.

mod adopt;
mod observe;

pub(crate) use adopt::pick_up;
use async_trait::async_trait;
use decant_plan::{
    rebalance::{self, RebalanceDetail, RebalanceIntent, Scope, UNTAGGED},
    review::Planned,
};
use serde_json::Value;

use crate::{
    Engine, Error, Job, Result,
    kit::replicas::{Work, emptied, left_behind, move_tables, remedy, stop_all, verify_tables},
    operation::{Operation, erased, parse_intent},
    runner::JobContext,
};

pub const OPERATION: &str = "rebalance";
pub(crate) struct Rebalance;

#[async_trait]
impl Operation for Rebalance {
    fn name(&self) -> &'static str {
        OPERATION
    }

    async fn plan(&self, engine: &Engine, intent: Value) -> Result<(Value, Planned<Value>)> {
        let mut intent = parse_intent::<RebalanceIntent>(intent)?.validated().map_err(Error::Invalid)?;
        intent.cluster = engine.cluster(&intent.cluster).await?.name;
        let planned = observe::and_plan(engine, &mut intent).await?;
        erased(&intent, planned)
    }

    async fn run(&self, job: &JobContext, step: &str) -> Result<()> {
        let RebalanceDetail { intent, outlook, .. } = job.plan.detail()?;
        let work = Work::of(&intent.cluster, &outlook, intent.options.clone(), intent.parallel());
        match (step, intent.scope()) {
            (rebalance::UNTAG, Scope::Drain(server)) => {
                job.engine.pinot(&intent.cluster).await?.set_tags(server, &[UNTAGGED.to_owned()]).await?;
                job.event(format!("Took the tags off {server}")).await
            }
            (rebalance::MOVE, _) => move_tables(job, &work).await,
            (_, scope) => {
                let mut checks = verify_tables(job, &work).await?;
                if let Scope::Drain(server) = scope {
                    checks.push(emptied(job, &intent.cluster, server).await);
                }
                job.file_receipt(checks).await
            }
        }
    }

    async fn stop(&self, engine: &Engine, job: &Job) -> Result<()> {
        stop_all(engine, job).await
    }

    async fn remedy(&self, engine: &Engine, job: &Job, key: &str) -> Result<()> {
        remedy(engine, job, key).await
    }

    fn left_behind(&self, job: &Job) -> String {
        let untagged =
            job.has_begun(rebalance::UNTAG).then_some(" The server stays without its tags, which the plan lists.");
        format!("{}{}", left_behind(job), untagged.unwrap_or_default())
    }
}
