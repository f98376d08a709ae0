//! Saves a reviewed change of a schema and its configs.

use decant_plan::{
    model::{Definition, DefinitionDiff},
    operations::refresh::RefreshIntent,
};

use super::{RefreshRun, trial};
use crate::{
    Error, Result,
    kit::definitions,
    runner::JobContext,
    watcher::{Fresh, Watcher, versions},
};

pub(super) async fn edit(run: &RefreshRun<'_>) -> Result<()> {
    let intent: RefreshIntent = run.job.intent().await?;
    let table = &run.detail.table;
    let diff = run.detail.diff.as_ref().ok_or_else(|| Error::Failed("The plan has no change to save.".to_owned()))?;
    let wanted = |live: &Definition| {
        let wanted = intent.wanted(table, live).map_err(Error::Failed)?;
        // The plan shows secrets only as masks, so a change to one is noticed only here.
        if !wanted.conflicts.is_empty() && diff.starts_from(live) {
            return Err(definitions::changed_since_plan(table, &wanted.conflicts));
        }
        Ok(wanted.value)
    };
    run.job.await_window().await;
    trial::mark_before(run).await?;
    reviewed(run.job, &run.watcher, table, diff, wanted).await
}

/// Saves what `wanted` makes of the definition, unless somebody else has changed that since `diff` was reviewed.
pub(super) async fn reviewed(
    job: &JobContext,
    watcher: &Watcher,
    table: &str,
    diff: &DefinitionDiff,
    wanted: impl FnOnce(&Definition) -> Result<Definition>,
) -> Result<()> {
    job.await_window().await;
    let edit = |live: &Definition| {
        let changed = diff.foreign_paths(live);
        if !changed.is_empty() {
            return Err(definitions::changed_since_plan(table, &changed));
        }
        Ok(diff.changed_documents(live, wanted(live)?))
    };
    definitions::save(job, &watcher.pinot(), table, edit).await?;
    record_versions(job, watcher, table).await?;
    job.event("Saved the change").await
}

/// The watcher does so too, but perhaps only once the job has ended, and then the version is not known as its work.
pub(super) async fn record_versions(job: &JobContext, watcher: &Watcher, table: &str) -> Result<()> {
    let cluster_view = watcher.look(Fresh::States).await?;
    let halves: Vec<_> =
        cluster_view.picture.tables_called(table).into_iter().filter_map(|half| versions::definition(half)).collect();
    job.engine.store.record_versions(&cluster_view.cluster, &halves).await
}
