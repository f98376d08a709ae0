//! Saves a config and a schema, and has consumers start new segments with them.

use std::time::Duration;

use decant_plan::{
    model::{Definition, DefinitionDiff, LlcName, ReplicaState},
    refresh::RefreshIntent,
    words::{self, count},
};

use super::Run;
use crate::{
    Error, Result,
    kit::{definitions, tables::TableState},
    runner::JobContext,
    watcher::{Watcher, versions},
};

const CONSUMING: &str = "consuming";
const COMMIT_AGAIN_AFTER: Duration = Duration::from_secs(60);

pub(super) async fn edit(Run { job, watcher, detail }: &Run<'_>) -> Result<()> {
    let intent: RefreshIntent = job.intent().await?;
    let diff = detail.diff.as_ref().ok_or_else(|| Error::Failed("The plan has no change to save.".to_owned()))?;
    let wanted = |live: &Definition| {
        let wanted = intent.wanted(&detail.table, live).map_err(Error::Failed)?;
        // The plan shows secrets only as masks, so a change to one is noticed only here.
        if !wanted.conflicts.is_empty() && diff.starts_from(live) {
            return Err(definitions::changed_since_plan(&detail.table, &wanted.conflicts));
        }
        Ok(wanted.value)
    };
    replace(job, watcher, &detail.table, diff, wanted).await
}

pub(super) async fn replace(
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
    // Recorded here too, so that the version is known as this job's even if the job ends at once.
    let sight = watcher.look_afresh().await?;
    let halves =
        Vec::from_iter(sight.picture.tables_called(table).into_iter().filter_map(|half| versions::definition(half)));
    job.engine.store.record_versions(&sight.cluster, &halves).await?;
    job.event("Saved the change").await
}

pub(super) async fn commit(Run { job, watcher, detail }: &Run<'_>) -> Result<()> {
    let Some(work) = detail.halves.iter().find(|half| half.commits) else { return Ok(()) };
    // A replica that did not commit goes on consuming a little longer than the ideal state says.
    let consuming = async |in_view_too: bool| -> Result<Vec<String>> {
        let TableState { segments, .. } = TableState::of(watcher.look_afresh().await?, &work.table)?;
        let layout = segments.layout();
        let consumes = |at: &usize| {
            let states = layout
                .replicas(*at)
                .iter()
                .flat_map(|own| [Some(own.state), segments.state_in_view(*at, *own).filter(|_| in_view_too)]);
            states.flatten().any(|state| state == ReplicaState::Consuming)
        };
        Ok((0..segments.len()).filter(consumes).map(|at| layout.names().get(at).to_owned()).collect())
    };
    let old: Vec<String> = match job.recall(CONSUMING).await? {
        Some(old) => old,
        None => consuming(true).await?,
    };
    job.remember(CONSUMING, &old).await?;
    let mut waiting = job.waiting();
    loop {
        let left = Vec::from_iter(consuming(true).await?.into_iter().filter(|name| old.contains(name)));
        if left.is_empty() {
            return job.event(format!("Committed {}", count(old.len(), "consuming segment"))).await;
        }
        if waiting.time_to_ask(COMMIT_AGAIN_AFTER) {
            // A partition whose old segment has been committed would have its new one cut short.
            let open = consuming(false).await?.into_iter().filter(|name| old.contains(name));
            let partitions = Vec::from_iter(open.filter_map(|name| Some(LlcName::parse(&name)?.partition)));
            if !partitions.is_empty() {
                watcher.pinot().force_commit(&detail.table, &partitions).await?;
            }
        }
        waiting.because(format!("Waiting for {} to commit.", words::list(left))).await?;
    }
}
