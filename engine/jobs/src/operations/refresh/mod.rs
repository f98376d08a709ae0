//! Saves a change of config or schema, and brings a table's segments up to date.

mod backup;
mod canary;
mod commit;
mod fills;
mod observe;
mod pages;
mod put_back;
mod rebuild;
mod reload;
mod restore;
mod save;
mod take_back;
mod trial;
mod verify;

use std::sync::Arc;

use async_trait::async_trait;
use decant_plan::{
    finding::{Code, Finding, Level},
    key::NoRemedy,
    operations::refresh::{self, RefreshDetail, RefreshIntent, RefreshStep},
    picture::Kind,
    receipt::Check,
    review::Planned,
};

pub use pages::DefinitionDraft;
pub use reload::Growth;
pub use restore::{RESTORE, Restore};

use crate::{
    Engine, Error, Job, Result,
    kit::{
        answers::{self, OnHarm},
        definitions,
    },
    now,
    runner::{Concerns, Exit, JobContext, Named, Operation, unobserved},
    watcher::Watcher,
};

pub const OPERATION: &str = "refresh";

#[derive(Default)]
pub struct Refresh;

/// What each step works with.
struct RefreshRun<'a> {
    job: &'a JobContext,
    watcher: Arc<Watcher>,
    detail: &'a RefreshDetail,
}

impl<'a> RefreshRun<'a> {
    /// Also takes what stopped an earlier attempt off the job's page.
    async fn begin(job: &'a JobContext, detail: &'a RefreshDetail) -> Result<Self> {
        job.report(None, Vec::new(), &job.journal.read(&reload::GROWTH).await?.unwrap_or_default()).await?;
        Ok(Self { job, watcher: job.engine.watcher(&detail.cluster).await?, detail })
    }

    /// Queries fail while a conversion is half done, so a closing window does not hold one up.
    async fn await_window(&self) {
        if self.detail.conversions.is_empty() {
            self.job.await_window().await;
        }
    }
}

impl Named for Refresh {
    const NAME: &'static str = OPERATION;
    const LABEL: &'static str = "Refresh";
}

#[async_trait]
impl Operation for Refresh {
    type Intent = RefreshIntent;
    type Detail = RefreshDetail;
    type Step = RefreshStep;
    type Remedy = NoRemedy;

    const CAUSES: &[Kind] = &[Kind::UNKNOWN];

    fn concerns(intent: &RefreshIntent) -> Concerns {
        Concerns::Clusters(vec![intent.cluster.clone()])
    }

    async fn plan(&self, engine: &Engine, intent: RefreshIntent) -> Result<(RefreshIntent, Planned<RefreshDetail>)> {
        let mut intent = intent.validated().map_err(Error::Invalid)?;
        intent.cluster = engine.cluster(&intent.cluster).await?.name;
        let mut planned = match observe::snapshot(engine, &mut intent).await {
            Ok(seen) => refresh::plan(&seen, &intent, now()),
            Err(error) => unobserved(refresh::outline(&intent), &intent.cluster, error)?,
        };
        let if_anew = planned.detail.downloads().then_some(Level::Blocker);
        answers::add_step(engine, &mut planned.review, RefreshStep::Digest, &planned.detail.promise(), if_anew).await?;
        Ok((intent, planned))
    }

    /// Which archives a round overwrites is known only once Pinot has chosen it, so the step itself proves their backup.
    async fn precondition(&self, job: &JobContext, detail: &RefreshDetail, step: &RefreshStep) -> Result<Vec<Finding>> {
        let (RefreshStep::Rebuild, Some(diff)) = (step, &detail.diff) else { return Ok(Vec::new()) };
        let live = definitions::read(&job.engine.watcher(&detail.cluster).await?.pinot(), &detail.table).await?;
        Ok(Vec::from_iter(refresh::verify::unreviewed_definition(&detail.table, diff, &live)))
    }

    async fn run(&self, job: &JobContext, detail: &RefreshDetail, step: &RefreshStep) -> Result<()> {
        let run = RefreshRun::begin(job, detail).await?;
        let promise = &detail.promise();
        match step {
            RefreshStep::Digest => answers::record(job, promise).await,
            RefreshStep::BackUp => backup::everything(&run).await,
            RefreshStep::Save => save::edit(&run).await,
            RefreshStep::Commit => commit::consuming_segments(&run).await,
            RefreshStep::Rebuild => answers::probed(job, promise, OnHarm::Stop, rebuild::all(&run)).await,
            RefreshStep::Reload => answers::probed(job, promise, OnHarm::Stop, reload::all(&run)).await,
        }
    }

    async fn verify(&self, job: &JobContext, detail: &RefreshDetail) -> Result<Vec<Check>> {
        verify::all(&RefreshRun::begin(job, detail).await?).await
    }

    async fn clean_up(&self, engine: &Engine, job: &Job, detail: &RefreshDetail, exit: Exit) -> Result<Option<String>> {
        let mut remarks = Vec::new();
        if job.has_begun(RefreshStep::Rebuild) {
            remarks.extend(rebuild::withdraw(engine, detail).await);
        }
        remarks.extend(take_back::unfinished(engine, job, detail).await?);
        if let Some(diff) = &detail.diff
            && exit == Exit::Failed
            && job.has_begun(RefreshStep::Save)
        {
            remarks.extend(definitions::saved_so_far(engine, &detail.cluster, &detail.table, diff).await);
        }
        Ok((!remarks.is_empty()).then(|| remarks.join(" ")))
    }

    /// A restore is held to the answers from before the rebuild, so those stay for as long as its backup may.
    fn evidence(&self, detail: &RefreshDetail) -> Vec<String> {
        let halves = detail.halves.iter().filter(|_| detail.backup_to.is_none());
        halves.map(|half| answers::evidence(&half.table)).collect()
    }

    async fn due(&self, engine: &Engine, cluster: &str, table: &str) -> Result<Option<RefreshIntent>> {
        let is_stale = engine.survey(cluster, table).await?.iter().any(|half| half.stale_segments > 0);
        let intent = RefreshIntent { cluster: cluster.to_owned(), table: table.to_owned(), ..Default::default() };
        Ok(is_stale.then_some(intent))
    }

    fn left_behind(&self, job: &Job) -> String {
        if job.obstacles().any(|obstacle| obstacle.is(Code::RefreshTakenBack)) {
            return "The change has been taken back.".to_owned();
        }
        let mut sentences = Vec::new();
        if job.has_done(RefreshStep::Save) {
            sentences.push("The change stays saved.");
        } else if job.has_begun(RefreshStep::Save) {
            sentences.push("The change may have been saved.");
        }
        if job.has_begun(RefreshStep::Rebuild) {
            sentences.push("Rebuilt segments stay so, and the minions finish the round that they have.");
            if job.has_step(RefreshStep::BackUp) {
                sentences.push("The old archives can be restored.");
            }
        }
        if job.has_begun(RefreshStep::Reload) {
            sentences.push("Replicas that were not reloaded go on serving as they are.");
        }
        if sentences.is_empty() { "Nothing has been changed.".to_owned() } else { sentences.join(" ") }
    }
}
