//! Keeps a checked copy of each archive that is about to be overwritten.

use std::sync::Arc;

use decant_pinot::Pinot;
use decant_plan::{
    Time,
    model::{Shape, TableType, split_table_name},
    operations::refresh::{
        RefreshDetail,
        pace::{Pins, Rebuild},
    },
    words::count,
};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};

use super::{RefreshRun, observe};
use crate::{
    Engine, Error, Result,
    kit::{
        archives::{self, Archives, LocalArchive, Origin},
        stores::{Label, SnapshotStore, StoredTable},
        tables::TableState,
    },
    runner::Note,
    watcher::Fresh,
};

const AT_ONCE: usize = 4;

/// A segment is pinned only once its backup is whole.
fn pins_note(table: &str) -> Note<Pins> {
    Note::keyed(format!("pins of {table}"))
}

pub(super) async fn pins(engine: &Engine, job: &str, table: &str) -> Result<Pins> {
    engine.journal(job).gathered(&pins_note(table)).await
}

/// A segment's archive from the deep store. One that is missing or damaged is `Error::Failed`.
pub(super) async fn download(engine: &Engine, pinot: &Pinot, table: &str, segment: &str) -> Result<LocalArchive> {
    let (name, Some(kind)) = split_table_name(table) else {
        return Err(Error::Invalid(format!("{table} is not the name of an offline or a realtime table.")));
    };
    let mut archives = Archives::of(engine, pinot, name, kind);
    // A replica's files are not what a rebuild reads and overwrites.
    archives.origins = &[Origin::DeepStore];
    archives.download_checked(segment, None).await
}

/// `place` is the name of a store in the settings, a directory or a URL.
pub(super) fn store_at(engine: &Engine, place: &str) -> Result<Arc<SnapshotStore>> {
    if !place.contains('/') {
        return engine.snapshot_store(place).cloned().map_err(|error| {
            Error::Invalid(format!("The place for backups is wrong. {error} Or give an absolute path or a URL."))
        });
    }
    let store = SnapshotStore::at(place, place, &[]);
    store.map(Arc::new).map_err(|why| Error::Invalid(format!("The place for backups is wrong. {why}")))
}

/// The backups of one half of a table.
pub(super) struct Backup {
    store: Arc<SnapshotStore>,
    cluster: String,
    /// With its type.
    table: String,
}

impl Backup {
    /// `None` if the refresh makes no backup.
    pub fn open(engine: &Engine, refresh: &RefreshDetail, table: &str) -> Result<Option<Self>> {
        let Some(place) = &refresh.backup_to else { return Ok(None) };
        Ok(Some(Self { store: store_at(engine, place)?, cluster: refresh.cluster.clone(), table: table.to_owned() }))
    }

    fn stored(&self) -> StoredTable<'_> {
        self.store.table(&self.cluster, split_table_name(&self.table).0)
    }

    fn label<'a>(&self, segment: &'a str, crc: Option<i64>) -> Label<'a> {
        Label { kind: split_table_name(&self.table).1.unwrap_or(TableType::Offline), segment, crc }
    }

    pub async fn has(&self, segment: &str, crc: Option<i64>) -> Result<bool> {
        let stored = self.stored();
        for sha256 in stored.labelled(self.label(segment, crc)).await? {
            if self.store.objects.has_file(&stored.archive_path(&sha256)).await? {
                return Ok(true);
            }
        }
        Ok(self.store.objects.has(&[&self.cluster, &self.table, &name_by_0_1_0(segment, crc)]).await?)
    }

    /// `None` unless a file is there, is whole, and has this checksum.
    pub async fn read(&self, engine: &Engine, segment: &str, crc: Option<i64>) -> Result<Option<LocalArchive>> {
        let stored = self.stored();
        let fitting = async |file| LocalArchive::of(segment, file).await.filter(|archive| archive.shape.crc == crc);
        for sha256 in stored.labelled(self.label(segment, crc)).await? {
            if let Some((file, found)) = self.store.download(&engine.spool, &stored.archive_path(&sha256)).await?
                && found == sha256
            {
                return Ok(fitting(file).await);
            }
        }
        match self.store.objects.get(&[&self.cluster, &self.table, &name_by_0_1_0(segment, crc)]).await? {
            Some(archive) => Ok(fitting(archives::save(&engine.spool, segment, archive).await?).await),
            None => Ok(None),
        }
    }

    pub async fn write(&self, segment: &str, archive: &LocalArchive) -> Result<()> {
        self.stored().back_up(self.label(segment, archive.shape.crc), &archive.file).await
    }
}

/// What 0.1.0 stored is `CLUSTER/TABLE/` and this.
fn name_by_0_1_0(segment: &str, crc: Option<i64>) -> String {
    format!("{segment}.{}.tar.gz", crc.unwrap_or_default())
}

/// The step that backs up before anything is saved, so that a faulty archive stops the job while nothing has changed.
pub(super) async fn everything(run: &RefreshRun<'_>) -> Result<()> {
    for work in run.detail.halves.iter().filter(|half| half.rebuilds) {
        let table = &work.table;
        let Some(backup) = Backup::open(&run.job.engine, run.detail, table)? else { return Ok(()) };
        let changed_at =
            if run.detail.saves() { Time::MAX_UTC } else { observe::changed_at(&run.watcher, table).await? };
        let state = TableState::with_records(&run.watcher, table).await?;
        let wanted = Rebuild::of(&state.segments, &Pins::new(), changed_at).unpinned;
        let total = wanted.len();
        run.job.meter.begin("segment", 0, total as u64, wanted.values().filter_map(|pin| pin.bytes).sum());
        let backup = &backup;
        let copies = wanted.iter().map(|(segment, pin)| async move {
            run.job.await_window().await;
            if !backup.has(segment, pin.crc).await? {
                copy(run, backup, segment, pin.crc).await?;
            }
            run.job.meter.add_bytes(pin.bytes.unwrap_or(0));
            run.job.meter.finish_item(pin.bytes.unwrap_or(0));
            Ok(())
        });
        a_few_at_once(copies.collect()).await?;
        add_pins(run, table, &wanted).await?;
        run.job.event(format!("Backed up {} of {table}", count(total, "archive"))).await?;
    }
    Ok(())
}

/// Returns once the backup holds a sound copy of each of these archives, given by name and checksum.
pub(super) async fn secure(run: &RefreshRun<'_>, table: &str, archives: Vec<(String, Option<i64>)>) -> Result<()> {
    let Some(backup) = &Backup::open(&run.job.engine, run.detail, table)? else { return Ok(()) };
    let copies = archives.iter().map(|(segment, crc)| async move {
        match backup.read(&run.job.engine, segment, *crc).await? {
            Some(kept) => require_tested_types(run, segment, &kept.shape),
            None => copy(run, backup, segment, *crc).await,
        }
    });
    a_few_at_once(copies.collect()).await
}

pub(super) async fn add_pins(run: &RefreshRun<'_>, table: &str, added: &Pins) -> Result<()> {
    if added.is_empty() { Ok(()) } else { run.job.journal.append(&pins_note(table), added).await }
}

async fn a_few_at_once(copies: Vec<impl Future<Output = Result<()>> + Send>) -> Result<()> {
    let copies: Vec<_> = copies.into_iter().map(FutureExt::boxed).collect();
    stream::iter(copies).buffer_unordered(AT_ONCE).try_collect().await
}

async fn copy(run: &RefreshRun<'_>, backup: &Backup, segment: &str, crc: Option<i64>) -> Result<()> {
    let downloaded = download(&run.job.engine, &run.watcher.pinot(), &backup.table, segment).await;
    // Retention and merges go on meanwhile.
    if matches!(downloaded, Err(Error::Failed(_))) {
        let state = TableState::of(run.watcher.look(Fresh::States).await?, &backup.table)?;
        if state.segments.layout().names().position(segment).is_none() {
            return Ok(());
        }
    }
    let archive = downloaded?;
    require_tested_types(run, segment, &archive.shape)?;
    if archive.shape.crc != crc {
        return Err(Error::Interrupted(format!("The archive of {segment} does not have its recorded checksum.")));
    }
    backup.write(segment, &archive).await
}

fn require_tested_types(run: &RefreshRun<'_>, segment: &str, shape: &Shape) -> Result<()> {
    match run.detail.unplanned_conversion(shape) {
        Some(column) => Err(Error::Failed(format!(
            "The archive of {segment} has another type for {column}, which this plan has not tested. \
             Put that type back in the schema first."
        ))),
        None => Ok(()),
    }
}
