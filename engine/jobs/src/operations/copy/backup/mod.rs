//! A copy with a store at one end: a snapshot saves a table there, and a recovery brings it back.

mod dropped;
mod recover;
mod snapshot;

pub use dropped::{Dropped, DroppedTable};
use futures::{StreamExt, TryStreamExt, future::BoxFuture, stream};
pub(super) use recover::deep_store_of;
pub use recover::{Recover, RecoveryChanges};
pub use snapshot::Snapshot;

use decant_plan::{
    model::{SnapshotManifest, StoredFile},
    operations::copy::backup::Contents,
};

use crate::{
    Result,
    kit::stores::{Fault, SnapshotStore},
};

const FILES_AT_ONCE: usize = 4;

/// The results come in any order.
async fn a_few_at_once<T>(work: Vec<BoxFuture<'_, Result<T>>>) -> Result<Vec<T>> {
    stream::iter(work).buffer_unordered(FILES_AT_ONCE).try_collect().await
}

fn archive_fault(segment: &str, file: &StoredFile, fault: Fault) -> String {
    format!("{}, the archive of {segment}, {fault}", file.path)
}

/// The inner error names the file, and says what is wrong with it.
async fn read_contents(store: &SnapshotStore, manifest: &SnapshotManifest) -> Result<Result<Contents, String>> {
    let read = store.read_document(&manifest.contents).await?;
    Ok(read.map_err(|fault| format!("{}, the list of its contents, {fault}", manifest.contents.path)))
}

/// What the store's listing shows to be wrong with a snapshot's archives.
async fn listed_faults(store: &SnapshotStore, manifest: &SnapshotManifest, contents: &Contents) -> Result<Vec<String>> {
    let listed = &store.table(&manifest.cluster, &manifest.table).files().await?;
    let mut looks: Vec<BoxFuture<Result<Option<String>>>> = Vec::new();
    for (kind, segment) in contents.pinned.by_half() {
        looks.push(Box::pin(async move {
            let Some(file) = contents.file(kind, &segment.name) else {
                return Ok(Some(format!("the snapshot has no archive of {}", segment.name)));
            };
            let fault = store.fault_by_listing(file, listed.get(&file.path)).await?;
            Ok(fault.map(|fault| archive_fault(&segment.name, file, fault)))
        }));
    }
    let mut faults = Vec::from_iter(a_few_at_once(looks).await?.into_iter().flatten());
    faults.sort();
    Ok(faults)
}
