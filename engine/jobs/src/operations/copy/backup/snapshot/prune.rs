//! Removes a table's snapshots that its retention rule lets go, and then the files that no other needs.

use std::collections::HashSet;

use decant_plan::{
    checks::snapshots::expired,
    operations::copy::backup::{damaged_files, recover::RecoverDetail, save::SnapshotDetail},
    words::{self, count},
};

use super::{snapshot_id, verify};
use crate::{
    Engine, Job, JobFilter, Named, Result,
    kit::stores::StoredTable,
    now,
    operations::copy::backup::{Recover, read_contents},
    runner::JobContext,
};

const KEPT_FOR_A_RESUME: chrono::TimeDelta = chrono::TimeDelta::days(7);

pub(super) async fn table(job: &JobContext, detail: &SnapshotDetail, table: &str) -> Result<()> {
    let Some(keep) = detail.keep else { return Ok(()) };
    let engine = &job.engine;
    let stored = &engine.snapshot_store(&detail.store)?.table(&detail.cluster, table);
    // An older snapshot may go only for one that is whole.
    let faults = verify::in_store(stored, &snapshot_id(&engine.job(&job.id).await?)).await?.err();
    if let Some(obstacle) = damaged_files(&detail.store, &faults.unwrap_or_default()) {
        return Err(job.halt(vec![obstacle]).await);
    }
    let manifests = Vec::from_iter(stored.list().await?.snapshots.into_iter().map(|snapshot| snapshot.manifest));
    let in_use = being_recovered(engine).await?;
    // Manifests go first, so that a kill leaves files that nothing needs, and no snapshot that lacks one.
    for old in expired(&manifests, keep).into_iter().filter(|old| !in_use.contains(&old.id)) {
        stored.delete_manifest(&old.id).await?;
        job.event(format!("Removed the snapshot {} of {table}", old.id)).await?;
    }
    match stored.sweep(&job.id, needed_files(stored)).await? {
        Some(removed) if removed.is_empty() => Ok(()),
        Some(removed) => {
            let size = words::bytes(removed.iter().map(|file| file.bytes).sum());
            job.event(format!(
                "Removed {} of {table} with {size}, which no snapshot needs",
                count(removed.len(), "file")
            ))
            .await
        }
        None => {
            job.event(format!("Kept every file of {table}, since another snapshot is running or cannot be read")).await
        }
    }
}

/// The ids of the snapshots that this console's recoveries read, or would if they were resumed.
async fn being_recovered(engine: &Engine) -> Result<HashSet<String>> {
    let filter = JobFilter { operation: Some(Recover::NAME.to_owned()), ..JobFilter::default() };
    let mut ids = HashSet::new();
    let may_go_on =
        |job: &&Job| job.state.can_resume() && job.finished_at.is_some_and(|end| now() - end < KEPT_FOR_A_RESUME);
    for job in engine.jobs(&filter).await?.iter().filter(|job| job.state.is_open() || may_go_on(job)) {
        let detail: RecoverDetail = engine.plan(&job.plan_id).await?.detail()?;
        ids.extend(detail.snapshot.map(|snapshot| snapshot.id));
    }
    Ok(ids)
}

/// `None` if a snapshot cannot be read, since it may need any file.
async fn needed_files(stored: &StoredTable<'_>) -> Result<Option<HashSet<String>>> {
    let list = stored.list().await?;
    if !list.unreadable.is_empty() || list.snapshots.is_empty() {
        return Ok(None);
    }
    let mut needed = HashSet::new();
    for snapshot in list.snapshots {
        let Ok(contents) = read_contents(stored.store, &snapshot.manifest).await? else { return Ok(None) };
        needed.extend(contents.files().map(|(_, file)| file.path.clone()));
        needed.insert(snapshot.manifest.contents.path);
    }
    Ok(Some(needed))
}
