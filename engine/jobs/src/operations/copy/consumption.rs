//! Makes the source or the target commit, and the target stop consuming.

use decant_pinot::Pinot;
use decant_plan::{
    finding::{Code, Finding},
    model::{TableConfig, TableType::Realtime},
    operations::copy::anchor::PARKING_FILTER,
};

use super::{notes, run::CopyRun};
use crate::{
    Engine, Result,
    kit::{consumers, insist},
};

pub(super) async fn commit_source(run: &CopyRun<'_>) -> Result<()> {
    commit(run, run.source()?, &run.intent.table, &run.intent.from).await
}

pub(super) async fn commit_target(run: &CopyRun<'_>) -> Result<()> {
    // A table that took over a name too early can commit once, and never again.
    let rounds = if run.journal.read(&notes::NAME_REUSED).await? == Some(true) { 2 } else { 1 };
    for _ in 0..rounds {
        run.require_replicas().await?;
        commit(run, &run.target, run.name(), &run.intent.to).await?;
    }
    Ok(())
}

async fn commit(run: &CopyRun<'_>, pinot: &Pinot, table: &str, cluster: &str) -> Result<()> {
    let consuming = pinot.consumption(table).await?.consuming;
    consumers::commit(run.job, pinot, table, &consuming, |left| cannot_commit(table, cluster, left)).await
}

fn cannot_commit(table: &str, cluster: &str, segments: &[String]) -> Finding {
    Finding::blocker(Code::CopyCannotCommit, format!("{table} consumes on {cluster}, but does not commit"))
        .because("Its servers cannot build or upload a segment, which their logs say, or it took over the name of a dropped table too soon.")
        .remedy("Check the deep store. For a reused name, undo the copy or drop the table, wait a minute and plan again.")
        .about(segments)
}

pub(super) async fn pause(run: &CopyRun<'_>) -> Result<()> {
    run.require_replicas().await?;
    consumers::pause(run.job, &run.target, run.name()).await
}

/// Stops a target that may have consumed rows already.
pub(super) async fn halt(run: &CopyRun<'_>) -> Result<()> {
    let pair = &run.pair()?;
    let source_has_the_rows = || async move {
        let mut consuming = pair.target_contents(Realtime).await?;
        consuming.retain(|segment| !segment.status.is_complete());
        Ok(pair.only_on_target(Realtime, &consuming).await?.is_empty())
    };
    consumers::halt(&run.target, run.name(), &run.job.id, source_has_the_rows).await
}

/// A parked table would go on reading its topic only to discard every row.
pub(super) async fn halt_if_parked(engine: &Engine, cluster: &str, table: &str, job_id: &str) -> Result<()> {
    let pinot = &*engine.pinot(cluster).await?;
    let is_parked = || async move {
        let configs = pinot.configs(table).await?;
        Ok(configs.get(&Realtime).and_then(TableConfig::row_filter) == Some(PARKING_FILTER))
    };
    if insist(is_parked).await? {
        consumers::halt(pinot, table, job_id, is_parked).await?;
    }
    Ok(())
}
