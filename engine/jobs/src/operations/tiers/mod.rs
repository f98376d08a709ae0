//! Saves a tier policy, and moves a table's replicas to where it wants them.

mod directories;
mod observe;
mod pages;
mod run;

use async_trait::async_trait;
use decant_plan::{
    checks::moves::MoveRemedy,
    finding::Level,
    operations::tiers::{self, TiersDetail, TiersIntent, TiersStep},
    picture::Kind,
    receipt::{Check, Outcome},
    review::Planned,
};
pub use pages::{PolicyDraft, TierAudit};

use crate::{
    Engine, Error, Job, Result,
    kit::{
        answers::{self, OnHarm},
        replicas::{self, Work},
    },
    now,
    runner::{Concerns, Exit, JobContext, Named, Operation, unobserved},
};

pub const OPERATION: &str = "tiers";

#[derive(Default)]
pub struct ApplyTiers;

fn work(detail: &TiersDetail) -> Work {
    Work::of(&detail.cluster, &detail.outlook, detail.options.clone(), 1)
}

impl Named for ApplyTiers {
    const NAME: &'static str = OPERATION;
    const LABEL: &'static str = "Tiers";
}

#[async_trait]
impl Operation for ApplyTiers {
    type Intent = TiersIntent;
    type Detail = TiersDetail;
    type Step = TiersStep;
    type Remedy = MoveRemedy;

    const CAUSES: &[Kind] = &[Kind::SHORT, Kind::UNKNOWN];

    fn concerns(intent: &TiersIntent) -> Concerns {
        Concerns::Clusters(vec![intent.cluster.clone()])
    }

    async fn plan(&self, engine: &Engine, intent: TiersIntent) -> Result<(TiersIntent, Planned<TiersDetail>)> {
        let mut intent = intent.validated().map_err(Error::Invalid)?;
        intent.cluster = engine.cluster(&intent.cluster).await?.name;
        let mut planned = match observe::snapshot(engine, &mut intent).await {
            Ok(seen) => {
                let intent = intent.clone();
                tokio::task::spawn_blocking(move || tiers::plan(&seen, &intent, now()))
                    .await
                    .map_err(|bug| Error::Failed(bug.to_string()))?
            }
            Err(error) => unobserved(tiers::outline(&intent), &intent.cluster, error)?,
        };
        replicas::check_options_for_release(engine, &mut planned.review, &intent.cluster, &intent.options).await?;
        let promise = work(&planned.detail).promise(&planned.review);
        let if_moved = (planned.detail.outlook.adds > 0).then_some(Level::Blocker);
        answers::add_step(engine, &mut planned.review, TiersStep::Digest, &promise, if_moved).await?;
        Ok((intent, planned))
    }

    async fn run(&self, job: &JobContext, detail: &TiersDetail, step: &TiersStep) -> Result<()> {
        let work = work(detail);
        let promise = work.promise(&job.plan.review);
        match step {
            TiersStep::Digest => answers::record(job, &promise).await,
            TiersStep::Save => run::save(job, detail).await,
            TiersStep::Move => {
                answers::probed(job, &promise, OnHarm::Stop, run::between_servers(job, detail, &work)).await
            }
            TiersStep::Reload => answers::probed(job, &promise, OnHarm::Stop, directories::move_all(job, detail)).await,
        }
    }

    async fn verify(&self, job: &JobContext, detail: &TiersDetail) -> Result<Vec<Check>> {
        run::verify(job, detail, &work(detail)).await
    }

    async fn clean_up(&self, engine: &Engine, job: &Job, _: &TiersDetail, exit: Exit) -> Result<Option<String>> {
        let mut remarks = Vec::from_iter(replicas::clean_up(engine, job, exit).await?);
        if exit == Exit::Failed && job.has_done(TiersStep::Save) {
            remarks.push("The new policy is saved.".to_owned());
        }
        Ok((!remarks.is_empty()).then(|| remarks.join(" ")))
    }

    async fn remedy(&self, engine: &Engine, job: &Job, _: &TiersDetail, remedy: MoveRemedy) -> Result<()> {
        replicas::remedy(engine, job, remedy).await
    }

    fn evidence(&self, detail: &TiersDetail) -> Vec<String> {
        replicas::evidence(&work(detail))
    }

    async fn due(&self, engine: &Engine, cluster: &str, table: &str) -> Result<Option<TiersIntent>> {
        let watcher = engine.watcher(cluster).await?;
        let seen = observe::afresh(&watcher, table).await?;
        if seen.judge(|auditor| auditor.audit(now()))?.to_move() == 0 {
            return Ok(None);
        }
        let hidden = run::hidden(&watcher.pinot(), &seen.state).await?;
        let checks = seen.judge(|auditor| auditor.checks(now(), now(), &hidden))?;
        let is_due = hidden.is_empty() || checks.iter().any(|check| check.outcome == Outcome::Failed);
        let intent = TiersIntent { cluster: cluster.to_owned(), table: table.to_owned(), ..TiersIntent::default() };
        Ok(is_due.then_some(intent))
    }

    fn left_behind(&self, job: &Job) -> String {
        let policy = if job.has_done(TiersStep::Save) {
            "The new policy stays saved, and Pinot's relocator may act on it. "
        } else if job.has_begun(TiersStep::Save) {
            "The new policy may have been saved, and Pinot's relocator may act on it. "
        } else {
            ""
        };
        if job.has_done(TiersStep::Move) {
            format!("{policy}Every replica is on its tier's servers, but some may be in their old directory.")
        } else {
            format!("{policy}{}", replicas::left_behind(job))
        }
    }
}
