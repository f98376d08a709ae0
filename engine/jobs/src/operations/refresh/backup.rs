//! Keeps a checked copy of each archive that is about to be overwritten.

use decant_pinot::{Archive, ArchiveStore, Pinot};
use decant_plan::{
    Time,
    model::{Shape, split_table_name},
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
        archives::{Archives, LocalArchive, Origin},
        tables::TableState,
    },
    runner::Note,
};

const AT_ONCE: usize = 4;

/// A segment is pinned only once its backup is whole.
pub(super) fn pins_note(table: &str) -> Note<Pins> {
    Note::keyed(format!("pins of {table}"))
}

pub(super) async fn pins(engine: &Engine, job: &str, table: &str) -> Result<Pins> {
    Ok(engine.journal(job).read(&pins_note(table)).await?.unwrap_or_default())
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

/// The backups of one table, as `CLUSTER/TABLE/SEGMENT.CRC.tar.gz`.
/// With the checksum in its name, a file never replaces another archive of the same segment.
pub(super) struct Backup {
    store: ArchiveStore,
    cluster: String,
    table: String,
}

impl Backup {
    /// `None` if the refresh makes no backup.
    pub fn open(refresh: &RefreshDetail, table: &str) -> Result<Option<Self>> {
        let Some(location) = &refresh.backup_to else { return Ok(None) };
        Ok(Some(Self {
            store: ArchiveStore::open(location, &[])?,
            cluster: refresh.cluster.clone(),
            table: table.to_owned(),
        }))
    }

    pub async fn has(&self, segment: &str, crc: Option<i64>) -> Result<bool> {
        Ok(self.store.has(&[&self.cluster, &self.table, &file_name(segment, crc)]).await?)
    }

    /// `None` unless the file is there, opens, and has this checksum.
    pub async fn read(&self, engine: &Engine, segment: &str, crc: Option<i64>) -> Result<Option<LocalArchive>> {
        let Some(archive) = self.store.get(&[&self.cluster, &self.table, &file_name(segment, crc)]).await? else {
            return Ok(None);
        };
        Ok(LocalArchive::of(engine, segment, archive).await?.filter(|archive| archive.shape.crc == crc))
    }

    pub async fn write(&self, segment: &str, archive: &LocalArchive) -> Result<()> {
        let name = file_name(segment, archive.shape.crc);
        Ok(self.store.put(&[&self.cluster, &self.table, &name], Archive::from_file(&archive.file).await?).await?)
    }
}

fn file_name(segment: &str, crc: Option<i64>) -> String {
    format!("{segment}.{}.tar.gz", crc.unwrap_or_default())
}

/// The step that backs up before anything is saved, so that a faulty archive stops the job while nothing has changed.
pub(super) async fn everything(run: &RefreshRun<'_>) -> Result<()> {
    for work in run.detail.halves.iter().filter(|half| half.rebuilds) {
        let table = &work.table;
        let Some(backup) = Backup::open(run.detail, table)? else { return Ok(()) };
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
        add_pins(run, table, wanted).await?;
        run.job.event(format!("Backed up {} of {table}", count(total, "archive"))).await?;
    }
    Ok(())
}

/// Returns once the backup holds a sound copy of each of these archives, given by name and checksum.
pub(super) async fn secure(run: &RefreshRun<'_>, table: &str, archives: Vec<(String, Option<i64>)>) -> Result<()> {
    let Some(backup) = &Backup::open(run.detail, table)? else { return Ok(()) };
    let copies = archives.iter().map(|(segment, crc)| async move {
        match backup.read(&run.job.engine, segment, *crc).await? {
            Some(kept) => require_tested_types(run, segment, &kept.shape),
            None => copy(run, backup, segment, *crc).await,
        }
    });
    a_few_at_once(copies.collect()).await
}

pub(super) async fn add_pins(run: &RefreshRun<'_>, table: &str, added: Pins) -> Result<()> {
    let mut all = pins(&run.job.engine, &run.job.id, table).await?;
    all.extend(added);
    run.job.journal.write(&pins_note(table), &all).await
}

async fn a_few_at_once(copies: Vec<impl Future<Output = Result<()>> + Send>) -> Result<()> {
    let copies: Vec<_> = copies.into_iter().map(FutureExt::boxed).collect();
    stream::iter(copies).buffer_unordered(AT_ONCE).try_collect().await
}

async fn copy(run: &RefreshRun<'_>, backup: &Backup, segment: &str, crc: Option<i64>) -> Result<()> {
    let downloaded = download(&run.job.engine, &run.watcher.pinot(), &backup.table, segment).await;
    // Retention and merges go on meanwhile.
    if matches!(downloaded, Err(Error::Failed(_))) {
        let state = TableState::with_records(&run.watcher, &backup.table).await?;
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
