//! Has Pinot rebalance a table or a tenant, or empty a server, and watches it do so.

mod adopt;
mod observe;
mod retire;
mod tags;

use std::sync::Weak;

use async_trait::async_trait;
use decant_plan::{
    finding::{Finding, Level},
    operations::rebalance::{RebalanceDetail, RebalanceIntent, RebalanceRemedy, RebalanceStep, drain},
    picture::Kind,
    receipt::Check,
    review::Planned,
    seen::Unread,
};

pub use self::retire::Retire;
use crate::{
    Engine, Error, Job, Result,
    kit::{
        answers::{self, OnHarm},
        replicas::{self, Work},
    },
    runner::{Concerns, Exit, JobContext, Named, Operation},
    watcher::Fresh,
};

pub const OPERATION: &str = "rebalance";

#[derive(Default)]
pub struct Rebalance;

impl Named for Rebalance {
    const NAME: &'static str = OPERATION;
    const LABEL: &'static str = "Rebalance";
}

#[async_trait]
impl Operation for Rebalance {
    type Intent = RebalanceIntent;
    type Detail = RebalanceDetail;
    type Step = RebalanceStep;
    type Remedy = RebalanceRemedy;

    const CAUSES: &[Kind] = &[Kind::SHORT, Kind::UNKNOWN];

    fn concerns(intent: &RebalanceIntent) -> Concerns {
        Concerns::Clusters(vec![intent.cluster.clone()])
    }

    async fn plan(
        &self,
        engine: &Engine,
        intent: RebalanceIntent,
    ) -> Result<(RebalanceIntent, Planned<RebalanceDetail>)> {
        let mut intent = intent.validated().map_err(Error::Invalid)?;
        intent.cluster = engine.cluster(&intent.cluster).await?.name;
        let mut planned = observe::and_plan(engine, &mut intent).await?;
        replicas::check_options_for_release(engine, &mut planned.review, &intent.cluster, &intent.options).await?;
        let promise = work(&planned.detail).promise(&planned.review);
        let if_moved = (planned.detail.outlook.adds > 0).then_some(Level::Blocker);
        answers::add_step(engine, &mut planned.review, RebalanceStep::Digest, &promise, if_moved).await?;
        Ok((intent, planned))
    }

    /// The moves have none here, since each table is checked when its turn comes.
    async fn precondition(
        &self,
        job: &JobContext,
        detail: &RebalanceDetail,
        step: &RebalanceStep,
    ) -> Result<Vec<Finding>> {
        if *step != RebalanceStep::Untag {
            return Ok(Vec::new());
        }
        tags::unplanned(job, &detail.intent.cluster, &removed_tags(detail)).await
    }

    async fn run(&self, job: &JobContext, detail: &RebalanceDetail, step: &RebalanceStep) -> Result<()> {
        let work = work(detail);
        let promise = work.promise(&job.plan.review);
        match step {
            RebalanceStep::Digest => answers::record(job, &promise).await,
            RebalanceStep::Untag => tags::take_off(job, &detail.intent.cluster, &removed_tags(detail)).await,
            RebalanceStep::Move => {
                answers::probed(job, &promise, OnHarm::Stop, replicas::move_tables(job, &work)).await
            }
        }
    }

    async fn verify(&self, job: &JobContext, detail: &RebalanceDetail) -> Result<Vec<Check>> {
        let mut checks = replicas::verify_tables(job, &work(detail)).await?;
        if let Some(server) = &detail.intent.drain {
            let cluster_view =
                job.engine.watcher(&detail.intent.cluster).await?.look(Fresh::States).await.map_err(Unread::from);
            let picture = cluster_view.as_ref().map(|cluster_view| &*cluster_view.picture).map_err(Unread::clone);
            checks.extend(drain::checks(&picture, server));
        }
        Ok(checks)
    }

    async fn clean_up(
        &self,
        engine: &Engine,
        job: &Job,
        detail: &RebalanceDetail,
        exit: Exit,
    ) -> Result<Option<String>> {
        let left = replicas::clean_up(engine, job, exit).await?;
        if job.has_begun(RebalanceStep::Untag) {
            tags::offer(engine, &job.id, &removed_tags(detail)).await?;
        }
        Ok(left)
    }

    async fn remedy(
        &self,
        engine: &Engine,
        job: &Job,
        detail: &RebalanceDetail,
        remedy: RebalanceRemedy,
    ) -> Result<()> {
        match remedy {
            RebalanceRemedy::GiveTagsBack => tags::give_back(engine, job, &removed_tags(detail)).await,
            RebalanceRemedy::Move(remedy) => replicas::remedy(engine, job, remedy).await,
        }
    }

    fn evidence(&self, detail: &RebalanceDetail) -> Vec<String> {
        replicas::evidence(&work(detail))
    }

    async fn in_background(&self, engine: Weak<Engine>) {
        adopt::pick_up(engine).await;
    }

    fn left_behind(&self, job: &Job) -> String {
        let mut text = replicas::left_behind(job);
        if job.has_begun(RebalanceStep::Untag) {
            text += " The server stays without its tags until they are given back.";
        }
        text
    }
}

fn work(detail: &RebalanceDetail) -> Work {
    let intent = &detail.intent;
    Work::of(&intent.cluster, &detail.outlook, intent.options.clone(), intent.parallel())
}

fn removed_tags(detail: &RebalanceDetail) -> tags::RemovedTags {
    detail.intent.drain.iter().map(|server| (server.clone(), detail.removed_tags.clone())).collect()
}
