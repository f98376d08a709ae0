//! Copies a table to another cluster.

mod create;
mod draft;
mod observe;
mod run;
mod stream;
mod transfer;
mod verify;

use async_trait::async_trait;
use decant_plan::{
    copy::{self, CopyIntent, steps},
    review::Planned,
};
pub use draft::{Choices, Draft};
pub(crate) use run::notes;
use serde_json::Value;

use self::run::CopyRun;
use crate::{
    Engine, Error, Job, Result, now,
    operation::{Operation, erased, parse_intent},
    runner::JobContext,
};

pub const OPERATION: &str = "copy";

pub(crate) struct CopyTable;

#[async_trait]
impl Operation for CopyTable {
    fn name(&self) -> &'static str {
        OPERATION
    }

    async fn plan(&self, engine: &Engine, intent: Value) -> Result<(Value, Planned<Value>)> {
        let mut intent = parse_intent::<CopyIntent>(intent)?.tidied();
        intent.validate().map_err(Error::Invalid)?;
        intent.from = engine.cluster(&intent.from).await?.name;
        intent.to = engine.cluster(&intent.to).await?.name;
        let snapshot = observe::both(engine, &mut intent).await;
        erased(&intent, copy::plan(&snapshot, &intent, now()))
    }

    async fn run(&self, job: &JobContext, step: &str) -> Result<()> {
        let run = CopyRun::load(job).await?;
        if ![steps::COMMIT_SOURCE, steps::PIN, steps::CREATE].contains(&step) {
            run.require_own_table().await?;
        }
        match step {
            steps::COMMIT_SOURCE => stream::commit_source(&run).await,
            steps::PIN => run.pin().await,
            steps::CREATE => create::schema_and_tables(&run).await,
            steps::PAUSE => stream::pause(&run).await,
            steps::ANCHOR => stream::anchor(&run).await,
            steps::RESUME => stream::resume(&run).await,
            steps::TRANSFER => transfer::all(&run).await,
            steps::COMMIT_TARGET => stream::commit_target(&run).await,
            steps::VERIFY => verify::everything(&run).await,
            unknown => Err(Error::Failed(format!("This version of Decant does not know the step {unknown}."))),
        }
    }

    fn left_behind(&self, job: &Job) -> String {
        let pending = |key| job.steps.iter().any(|step| step.key == key) && !job.has_done(key);
        let state = match (pending(steps::RESUME), pending(steps::TRANSFER)) {
            _ if !job.has_begun(steps::CREATE) => return "Nothing has been created on the target.".to_owned(),
            (true, true) => "It lacks part of its history, and keeps no new rows",
            (true, false) => "It keeps no new rows",
            (false, true) => "It lacks part of its history, so queries give partial answers",
            (false, false) => "It has its data, but has not been verified",
        };
        format!("The new table stays on the target. {state}. The source is unharmed.")
    }
}
