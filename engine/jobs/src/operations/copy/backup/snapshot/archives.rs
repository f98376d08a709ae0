//! Puts a table's archives into the store, but for those that are there already.

use std::{collections::HashMap, time::Duration};

use decant_pinot::Pinot;
use decant_plan::{
    model::{Amount, Segment, StoredFile, TableType},
    operations::copy::{Manifest, backup::Contents},
};
use futures::{StreamExt, future::BoxFuture, stream};
use tokio::time::Instant;

use crate::{
    Result,
    kit::{archives::Archives, stores::StoredTable},
    operations::copy::backup::FILES_AT_ONCE,
    runner::{JobContext, Note},
};

const NOTE_EVERY: Duration = Duration::from_secs(5);

/// A segment's half, name, CRC and rows. With any other, it is another segment.
type Version = (TableType, String, Option<i64>, Option<u64>);

fn version(kind: TableType, segment: &Segment) -> Version {
    (kind, segment.name.clone(), segment.crc, segment.rows)
}

pub(super) struct SavedArchives<'a> {
    job: &'a JobContext,
    stored: &'a StoredTable<'a>,
    table: &'a str,
    files: HashMap<Version, StoredFile>,
    /// It lets a job that is cut off go on with what it had stored.
    note: Note<Vec<(Version, StoredFile)>>,
    /// What this attempt has sent to the store.
    pub moved: Amount,
}

impl<'a> SavedArchives<'a> {
    /// `last` is an earlier snapshot of the same table.
    pub async fn load(
        job: &'a JobContext,
        stored: &'a StoredTable<'a>,
        table: &'a str,
        last: Option<&Contents>,
    ) -> Result<Self> {
        let note = Note::keyed(format!("archives of {table}"));
        let mut files = HashMap::new();
        if let Some(last) = last {
            for (kind, segment) in last.pinned.by_half().filter(|(_, segment)| segment.crc.is_some()) {
                files.extend(last.file(kind, &segment.name).map(|file| (version(kind, segment), file.clone())));
            }
        }
        files.extend::<Vec<_>>(job.journal.gathered(&note).await?);
        Ok(Self { job, stored, table, files, note, moved: Amount::default() })
    }

    pub fn file(&self, kind: TableType, segment: &Segment) -> Option<&StoredFile> {
        self.files.get(&version(kind, segment))
    }

    /// Returns once the store has a whole archive of each pinned segment.
    pub async fn complete(&mut self, pinot: &Pinot, pinned: &Manifest) -> Result<()> {
        self.forget_damaged(pinned).await?;
        let lacking = Vec::from_iter(pinned.by_half().filter(|(kind, segment)| self.file(*kind, segment).is_none()));
        let total = pinned.all_segments().count() as u64;
        let Self { job, stored, table, .. } = *self;
        let weight = |segment: &Segment| segment.bytes.unwrap_or(1);
        job.meter.begin(
            "archive",
            total - lacking.len() as u64,
            total,
            lacking.iter().map(|(_, segment)| weight(segment)).sum(),
        );

        let offline = &Archives::of(&job.engine, pinot, table, TableType::Offline);
        let realtime = &Archives::of(&job.engine, pinot, table, TableType::Realtime);
        let mut saves: Vec<BoxFuture<Result<(Version, StoredFile)>>> = Vec::new();
        for (kind, segment) in lacking {
            saves.push(Box::pin(async move {
                job.await_window().await;
                let archives = if kind == TableType::Offline { offline } else { realtime };
                let file = stored.put_archive(&archives.download_recorded(segment).await?).await?;
                job.meter.add_bytes(file.bytes);
                job.meter.finish_item(weight(segment));
                Ok((version(kind, segment), file))
            }));
        }
        let mut saves = stream::iter(saves).buffer_unordered(FILES_AT_ONCE);
        let mut noted_at = Instant::now();
        let mut unnoted = Vec::new();
        let mut outcome = Ok(());
        while let Some(saved) = saves.next().await {
            match saved {
                Ok((version, file)) => {
                    self.moved += Amount::one(version.3, Some(file.bytes));
                    self.files.insert(version.clone(), file.clone());
                    unnoted.push((version, file));
                }
                Err(error) => {
                    outcome = Err(error);
                    break;
                }
            }
            if noted_at.elapsed() >= NOTE_EVERY {
                job.journal.append(&self.note, &std::mem::take(&mut unnoted)).await?;
                noted_at = Instant::now();
            }
        }
        job.journal.append(&self.note, &unnoted).await?;
        outcome
    }

    /// Such a file is then stored again, which also mends the earlier snapshots that need it.
    async fn forget_damaged(&mut self, pinned: &Manifest) -> Result<()> {
        let listed = self.stored.files().await?;
        for (kind, segment) in pinned.by_half() {
            let version = version(kind, segment);
            let Some(file) = self.files.remove(&version) else { continue };
            let found = listed.get(&file.path);
            if self.stored.store.fault_by_listing(&file, found).await?.is_none() {
                self.files.insert(version, StoredFile { etag: found.and_then(|found| found.etag.clone()), ..file });
            }
        }
        Ok(())
    }

    pub async fn forget_note(&self) -> Result<()> {
        self.job.journal.forget(&self.note).await
    }
}
