//! Finds what a table can be recovered from: a snapshot, or else its last definition and Pinot's deleted segments.

use std::sync::Arc;

use decant_pinot::archive;
use decant_plan::{
    finding::Finding,
    model::{Definition, Segment, StoredFile, TableType, find_name, split_table_name},
    operations::copy::backup::{
        Contents, damaged_files,
        deleted::{self, DeletedArchive, last_deletion},
        recover::{Origin, RecoverIntent, nothing_to_recover_from},
        replaced::{self, Replaced},
    },
};
use futures::future::BoxFuture;

use crate::{
    Engine, Result,
    kit::{
        archives::blocking,
        stores::{Fault, SnapshotStore},
    },
    operations::copy::backup::{a_few_at_once, read_contents},
    snapshots::WantedSnapshot,
};

pub(super) struct Source {
    pub origin: Origin,
    /// Of deleted archives, it has only the definition so far.
    pub contents: Contents,
    pub unreadable: Vec<String>,
}

pub(super) fn wanted(intent: &RecoverIntent) -> WantedSnapshot {
    WantedSnapshot {
        cluster: intent.cluster.clone(),
        table: intent.table.clone(),
        store: intent.store.clone(),
        id: intent.snapshot.clone(),
        from: intent.from.clone().or(intent.deleted.then(|| intent.cluster.clone())),
    }
}

/// It writes what it has found into the intent, so that the job takes no other. The inner error is a blocker.
pub(super) async fn find(engine: &Engine, intent: &mut RecoverIntent) -> Result<Result<Source, Finding>> {
    let found = engine.find_snapshot(&wanted(intent)).await?;
    if let Some(snapshot) = found.snapshot.filter(|_| !intent.deleted) {
        let manifest = snapshot.manifest;
        intent.table.clone_from(&manifest.table);
        intent.from = Some(manifest.cluster.clone());
        intent.snapshot = Some(manifest.id.clone());
        let store = engine.snapshot_store(intent.store.insert(snapshot.store))?;
        return Ok(match read_contents(store, &manifest).await? {
            Ok(contents) => {
                Ok(Source { origin: Origin::Snapshot(Box::new(manifest)), contents, unreadable: found.unreadable })
            }
            Err(fault) => Err(damaged_files(&store.name, &[fault]).expect("there is a fault")),
        });
    }
    let seen = last_seen(engine, intent.origin(), &intent.table).await?;
    let Some((table, definition)) = seen.filter(|_| intent.snapshot.is_none()) else {
        return Ok(Err(nothing_to_recover_from(intent, &found.elsewhere, &found.unreadable)));
    };
    intent.table = table;
    let named = intent.store.as_deref().map(|name| engine.snapshot_store(name)).transpose()?;
    let mut files = Vec::new();
    for store in named.into_iter().chain(deep_store_of(engine, intent.origin()).await) {
        if files.is_empty() {
            files = store.objects.deleted_archives(&intent.table).await?;
            intent.store = Some(store.name.clone());
        }
    }
    let unreadable = if intent.deleted { Vec::new() } else { found.unreadable };
    intent.deleted = true;
    let (chosen, earlier) = last_deletion(files, &definition, &intent.segments);
    Ok(Ok(Source {
        origin: Origin::Deleted { chosen, earlier },
        contents: deleted::contents(&definition, Vec::new()),
        unreadable,
    }))
}

/// The table's name as it was spelt, and the last config of each half, masked.
pub(crate) async fn last_seen(engine: &Engine, cluster: &str, typed: &str) -> Result<Option<(String, Definition)>> {
    let known = engine.store.versioned_tables(cluster).await?;
    let Some(table) = find_name(typed, known.iter().map(|name| split_table_name(name).0)) else { return Ok(None) };
    let mut versions = Vec::new();
    for kind in TableType::BOTH {
        versions.extend(engine.store.versions(cluster, &kind.suffixed(table), u32::MAX, 1).await?);
    }
    // The halves share one schema, so the later version has the last.
    versions.sort_by_key(|version| version.seen_at);
    let merge = |mut earlier: Definition, later: Definition| {
        earlier.configs.extend(later.configs);
        Definition { schema: later.schema, ..earlier }
    };
    Ok(versions
        .into_iter()
        .map(|version| version.definition)
        .reduce(merge)
        .map(|definition| (table.to_owned(), definition)))
}

/// The store whose root is the cluster's `controller.data.dir`.
pub(crate) async fn deep_store_of<'a>(engine: &'a Engine, cluster: &str) -> Option<&'a Arc<SnapshotStore>> {
    engine.stores.first()?;
    let location = engine.pinot(cluster).await.ok()?.deep_store().await.ok()?.location;
    engine.stores.iter().find(|store| store.is_at(&location))
}

pub(super) struct ReadArchives {
    pub contents: Contents,
    pub replaced: Replaced,
    /// What is wrong with any of the files.
    pub faults: Vec<String>,
}

/// Reads deleted archives to their end, since only they say what they hold. Each is given by its half and its path.
pub(super) async fn read_deleted(
    engine: &Engine,
    intent: &RecoverIntent,
    definition: &Definition,
    files: &[(TableType, String)],
) -> Result<ReadArchives> {
    let mut reads: Vec<BoxFuture<Result<_>>> = Vec::new();
    for (kind, path) in files {
        let store = engine.snapshot_store(intent.store.as_deref().unwrap_or_default())?;
        reads.push(Box::pin(async move {
            Ok(read_archive(engine, store, *kind, path).await?.map_err(|fault| format!("{path} {fault}")))
        }));
    }
    let mut archives = Vec::new();
    let mut faults = Vec::new();
    for read in a_few_at_once(reads).await? {
        match read {
            Ok(archive) => archives.push(archive),
            Err(fault) => faults.push(fault),
        }
    }
    faults.sort();
    // Whoever names the segments has chosen among them.
    let replaced =
        if intent.segments.is_empty() { replaced::take_out(&mut archives, definition) } else { Replaced::default() };
    Ok(ReadArchives { contents: deleted::contents(definition, archives), replaced, faults })
}

async fn read_archive(
    engine: &Engine,
    store: &SnapshotStore,
    kind: TableType,
    path: &str,
) -> Result<Result<DeletedArchive, Fault>> {
    let Some((local, sha256)) = store.download(&engine.spool, path).await? else { return Ok(Err(Fault::Missing)) };
    let bytes = tokio::fs::metadata(&local).await?.len();
    let Ok((segment, created_millis)) = blocking(move || archive::record(&local)).await else {
        return Ok(Err(Fault::Damaged));
    };
    let file = StoredFile { path: path.to_owned(), bytes, sha256, etag: None };
    Ok(Ok(DeletedArchive { kind, segment: Segment { bytes: Some(bytes), ..segment }, created_millis, file }))
}
