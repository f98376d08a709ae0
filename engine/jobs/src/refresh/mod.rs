//! Saves a change of config or schema, and brings a table's segments up to date.

mod backup;
mod observe;
mod pages;
mod put_back;
mod rebuild;
mod reload;
mod restore;
mod save;
mod verify;

use async_trait::async_trait;
use decant_plan::{
    finding::Finding,
    refresh::{self, RefreshDetail, RefreshIntent},
    review::Planned,
};
pub use pages::DefinitionDraft;
pub use reload::Growth;
pub use restore::RESTORE;
pub(crate) use restore::Restore;
use serde_json::{Value, json};

use crate::{
    Engine, Error, Job, Result, now,
    operation::{Operation, erased, parse_intent, unobserved},
    runner::JobContext,
    watcher::Watcher,
};

pub const OPERATION: &str = "refresh";

pub(crate) struct Refresh;

/// What each step works with.
struct Run<'a> {
    job: &'a JobContext,
    watcher: std::sync::Arc<Watcher>,
    detail: RefreshDetail,
}

impl Run<'_> {
    /// Queries fail while a conversion is half done, so a closing window does not hold one up.
    async fn await_window(&self) {
        if self.detail.conversions.is_empty() {
            self.job.await_window().await;
        }
    }

    /// Stops the job, with a finding on its page.
    async fn halt(&self, finding: Finding) -> Result<()> {
        let message = format!("{}.", finding.title);
        self.job.report(None, vec![finding], &Growth::default()).await?;
        Err(Error::Failed(message))
    }
}

#[async_trait]
impl Operation for Refresh {
    fn name(&self) -> &'static str {
        OPERATION
    }

    async fn plan(&self, engine: &Engine, intent: Value) -> Result<(Value, Planned<Value>)> {
        let mut intent = parse_intent::<RefreshIntent>(intent)?.validated().map_err(Error::Invalid)?;
        intent.cluster = engine.cluster(&intent.cluster).await?.name;
        let planned = match observe::snapshot(engine, &mut intent).await {
            Ok(seen) => refresh::plan(&seen, &intent, now()),
            Err(error) => unobserved(refresh::outline(&intent), &intent.cluster, error)?,
        };
        erased(&intent, planned)
    }

    async fn run(&self, job: &JobContext, step: &str) -> Result<()> {
        let detail: RefreshDetail = job.plan.detail()?;
        let run = Run { job, watcher: job.engine.watcher(&detail.cluster).await?, detail };
        job.report(None, Vec::new(), &job.recall::<Growth>(reload::GROWTH).await?.unwrap_or_default()).await?;
        match step {
            refresh::BACK_UP => backup::everything(&run).await,
            refresh::SAVE => save::edit(&run).await,
            refresh::COMMIT => save::commit(&run).await,
            refresh::REBUILD => rebuild::all(&run).await,
            refresh::RELOAD => reload::all(&run).await,
            _ => verify::all(&run).await,
        }
    }

    async fn due(&self, engine: &Engine, cluster: &str, table: &str) -> Result<Option<Value>> {
        let stale = engine.survey(cluster, table).await?.iter().any(|half| half.stale_segments > 0);
        Ok(stale.then(|| json!({"cluster": cluster, "table": table})))
    }

    async fn stop(&self, engine: &Engine, job: &Job) -> Result<()> {
        let detail: RefreshDetail = engine.plan(&job.plan_id).await?.detail()?;
        for work in detail.halves.iter().filter(|half| half.rebuilds && job.has_begun(refresh::REBUILD)) {
            rebuild::drop_held_rounds(&*engine.watcher(&detail.cluster).await?, &work.table).await?;
        }
        Ok(())
    }

    fn left_behind(&self, job: &Job) -> String {
        let has = |key| job.steps.iter().any(|step| step.key == key);
        let parts = [
            (job.has_done(refresh::SAVE), "The change stays saved."),
            (job.has_begun(refresh::SAVE) && !job.has_done(refresh::SAVE), "The change may have been saved."),
            (
                job.has_begun(refresh::REBUILD),
                "Rebuilt segments stay so, and the minions finish the round that they have.",
            ),
            (job.has_begun(refresh::REBUILD) && has(refresh::BACK_UP), "The old archives can be restored."),
            (job.has_begun(refresh::RELOAD), "Replicas that were not reloaded go on serving as they are."),
        ];
        let said = Vec::from_iter(parts.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text)).join(" ");
        if said.is_empty() { "Nothing has been changed.".to_owned() } else { said }
    }
}
