//! Reads each snapshot back from the store, and holds it to what brokers answer now.

use std::time::Duration;

use decant_pinot::Pinot;
use decant_plan::{
    model::{SnapshotManifest, digest::Scope},
    operations::copy::backup::{Contents, save::SnapshotDetail, verify::Recount},
    receipt::{Check, Outcome},
    seen::Unread,
    words::{self, count},
};

use super::snapshot_id;
use crate::{
    Result, Topic,
    kit::{answers::Half, stores::StoredTable},
    operations::copy::backup::{listed_faults, read_contents},
    runner::JobContext,
};

/// A broker lacks a segment for a moment while it moves or is replaced.
const SETTLE_FOR: Duration = Duration::from_secs(12);

pub(super) async fn everything(job: &JobContext, detail: &SnapshotDetail) -> Result<Vec<Check>> {
    let engine = &job.engine;
    let id = snapshot_id(&engine.job(&job.id).await?);
    let store = engine.snapshot_store(&detail.store)?;
    let pinot = engine.pinot(&detail.cluster).await?;
    let mut checks = Vec::new();
    for table in detail.tables.iter().map(|planned| &planned.table) {
        let stored = &store.table(&detail.cluster, table);
        let rows = match read_back(stored, &id).await? {
            Ok((manifest, contents)) => Some(rows(job, &pinot, &manifest, &contents).await?),
            Err(_) => None,
        };
        // The store comes last, since asking the cluster can take long.
        let found = in_store(stored, &id).await?;
        let files =
            Check::that(format!("Snapshot of {table}"), format!("Its manifest and every file in {}", store.name));
        checks.push(match &found {
            Ok(SnapshotManifest { amount, .. }) => {
                let archives = count(amount.segments, "archive");
                files.is(Outcome::Passed, format!("{id} has {archives} of {}", amount.bytes_text()))
            }
            Err(faults) => files.is(Outcome::Failed, words::list(faults)),
        });
        let rows = rows.unwrap_or_else(|| Recount::check(table, &Err(Unread::because("The snapshot cannot be read."))));
        if let Some(manifest) = found.ok().filter(|_| rows.outcome == Outcome::Passed) {
            engine
                .store
                .edit_snapshot_record(&detail.cluster, table, &detail.store, |record| record.succeed(manifest))
                .await?;
        }
        checks.push(rows);
    }
    engine.changes.announce(Topic::Cluster(&detail.cluster));
    Ok(checks)
}

async fn read_back(stored: &StoredTable<'_>, id: &str) -> Result<Result<(SnapshotManifest, Contents), String>> {
    Ok(match stored.manifest(id).await? {
        Some(Ok(manifest)) => read_contents(stored.store, &manifest).await?.map(|contents| (manifest, contents)),
        Some(Err(problem)) => Err(problem.trim_end_matches('.').to_owned()),
        None => Err(format!("the manifest of {id} is missing")),
    })
}

/// The manifest of a snapshot that is whole, or else what is wrong with its files.
pub(super) async fn in_store(stored: &StoredTable<'_>, id: &str) -> Result<Result<SnapshotManifest, Vec<String>>> {
    let (manifest, contents) = match read_back(stored, id).await? {
        Ok(read) => read,
        Err(fault) => return Ok(Err(vec![fault])),
    };
    let faults = listed_faults(stored.store, &manifest, &contents).await?;
    Ok(if faults.is_empty() { Ok(manifest) } else { Err(faults) })
}

async fn rows(job: &JobContext, pinot: &Pinot, manifest: &SnapshotManifest, contents: &Contents) -> Result<Check> {
    let look = || async {
        match recount(pinot, manifest, contents).await {
            Err(error) if error.is_transient() => Err(error),
            recount => Ok(Recount::check(&manifest.table, &recount.map_err(Unread::from))),
        }
    };
    job.settle(SETTLE_FOR, look, |check| check.outcome == Outcome::Passed).await
}

async fn recount(pinot: &Pinot, manifest: &SnapshotManifest, contents: &Contents) -> Result<Recount> {
    let table = &manifest.table;
    let present = pinot.configs(table).await?;
    let mut recount = Recount::default();
    for (&kind, half) in &contents.halves {
        let Some(saved) = &half.answers else { continue };
        if !present.contains_key(&kind) {
            recount.add(saved, &[], &Default::default());
            continue;
        }
        let names = Vec::from_iter(saved.segments.keys().cloned());
        let counts = Half { pinot, table, kind, is_hybrid: false }.counts(Scope::Stored(kind), &names).await?;
        recount.add(saved, &pinot.segments(table, kind).await?.segments, &counts);
    }
    Ok(recount)
}
