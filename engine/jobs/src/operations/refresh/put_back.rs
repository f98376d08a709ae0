//! Uploads the archives of one table from a rebuild's backup, and checks that they are back.

use std::collections::{BTreeMap, BTreeSet};

use decant_pinot::Archive;
use decant_plan::{
    model::Segment,
    operations::refresh::{
        pace::{Pin, Pins, records},
        restore, verify as judge,
    },
    receipt::Check,
    seen::Unread,
    words::count,
};

use super::{
    backup::{self, Backup},
    rebuild::ROUND_IS_OPEN,
    verify,
};
use crate::{
    Engine, Error, Result,
    kit::{archives::LocalArchive, replicas::await_checksums, tables::TableState},
    pulse::Pulse,
    runner::{JobContext, Note},
    watcher::Watcher,
};

/// The pins of a rebuild, without those that it never got to. Only a later rebuild can have replaced those.
pub(super) async fn reached_pins(engine: &Engine, refresh_job: &str, table: &str) -> Result<Pins> {
    let mut pins = backup::pins(engine, refresh_job, table).await?;
    if engine.journal(refresh_job).read(&ROUND_IS_OPEN).await? != Some(true) {
        pins.retain(|_, pin| pin.result.is_some());
    }
    Ok(pins)
}

pub(super) struct TableRestore<'a> {
    pub job: &'a JobContext,
    pub watcher: &'a Watcher,
    pub refresh_job: &'a str,
    pub table: &'a str,
}

impl TableRestore<'_> {
    /// The segments that turned out to hold other rows than the rebuild was given.
    fn left_alone_note(&self) -> Note<BTreeSet<String>> {
        Note::keyed(format!("left alone in {}", self.table))
    }

    /// The segments that had their old archive when the uploads ended.
    fn restored_note(&self) -> Note<Vec<String>> {
        Note::keyed(format!("restored in {}", self.table))
    }

    pub async fn pins(&self) -> Result<Pins> {
        let mut pins = reached_pins(&self.job.engine, self.refresh_job, self.table).await?;
        let left_alone = self.job.journal.gathered(&self.left_alone_note()).await?;
        pins.retain(|segment, _| !left_alone.contains(segment));
        Ok(pins)
    }

    pub async fn upload(&self, backup: &Backup) -> Result<()> {
        let Self { job, watcher, table, .. } = *self;
        let state = TableState::with_records(watcher, table).await?;
        let wanted = restore::replaced(&state.segments, &self.pins().await?);
        let mut restored = 0_u64;
        job.meter.begin("segment", 0, wanted.len() as u64, wanted.len() as u64);
        for current in watcher.pinot().segment_records(state.table.raw_name(), state.table.kind).await? {
            let Some(pin) = wanted.get(&current.name) else { continue };
            // The upload is conditional on the record's checksum, which must be the one that was judged.
            if current.crc != state.facts(&current.name).and_then(|facts| facts.crc.get()) {
                return Err(changed_meanwhile(&current.name));
            }
            job.await_window().await;
            let Some(old) = backup.read(&job.engine, &current.name, pin.crc).await? else {
                return Err(Error::Failed(format!("The backup's copy of {} is missing or damaged.", current.name)));
            };
            if self.may_overwrite(backup, &current, pin, &old).await? {
                self.put_back(&state, &current, &old).await?;
                restored += 1;
            } else {
                self.leave_alone(&current.name).await?;
            }
            job.meter.finish_item(1);
        }
        let back = self.restored_now().await?;
        job.journal.write(&self.restored_note(), &back.keys().cloned().collect()).await?;
        await_checksums(job, &watcher.pinot(), table, back).await?;
        job.event(format!("Restored {} of {table}", count(restored, "archive"))).await
    }

    /// Whether the present archive was made from `old`. If so, it is in the backup too when this returns.
    async fn may_overwrite(&self, backup: &Backup, current: &Segment, pin: &Pin, old: &LocalArchive) -> Result<bool> {
        let present = match backup::download(&self.job.engine, &self.watcher.pinot(), self.table, &current.name).await {
            Ok(present) => present,
            // The rebuild's own result is lost or damaged, which is a reason to restore.
            Err(Error::Failed(_)) if pin.result == current.crc => return Ok(true),
            Err(error) => return Err(error),
        };
        if present.shape.crc != current.crc {
            return Err(changed_meanwhile(&current.name));
        }
        // A segment that was pushed anew and rebuilt again has a marker too, but not the old time of creation.
        if present.shape.created_millis != old.shape.created_millis {
            return Ok(false);
        }
        backup.write(&current.name, &present).await?;
        Ok(true)
    }

    async fn put_back(&self, state: &TableState, current: &Segment, old: &LocalArchive) -> Result<()> {
        let meter = self.job.meter.clone();
        let pulse = Pulse::default();
        let archive = pulse.on(Archive::from_file(&old.file).await?.metered(move |bytes| meter.add_bytes(bytes)));
        let upload = async {
            match self.watcher.pinot().put_back(state.table.raw_name(), state.table.kind, archive, current).await {
                // The checksum is no longer the one that was judged, or the segment is gone.
                Err(error) if matches!(error.status(), Some(410 | 412)) => Err(changed_meanwhile(&current.name)),
                outcome => Ok(outcome?),
            }
        };
        pulse.watch(&current.name, upload).await
    }

    async fn leave_alone(&self, segment: &str) -> Result<()> {
        self.job.journal.append(&self.left_alone_note(), &[segment.to_owned()].into()).await?;
        self.job.event(format!("Left {segment} alone, since it was pushed anew after the backup")).await
    }

    /// The segments whose record has the old checksum again, each with that.
    async fn restored_now(&self) -> Result<BTreeMap<String, Option<i64>>> {
        let state = TableState::with_records(self.watcher, self.table).await?;
        Ok(restored(&state, &self.pins().await?))
    }

    pub async fn checks(&self) -> Result<Vec<Check>> {
        let Self { job, watcher, table, .. } = *self;
        let state = TableState::with_records(watcher, table).await?;
        let pins = self.pins().await?;
        let back = restored(&state, &pins);
        let mut not_back: BTreeSet<String> = restore::replaced(&state.segments, &pins).into_keys().collect();
        let once_back = job.journal.read(&self.restored_note()).await?.unwrap_or_default();
        // Retention may have deleted some since.
        let has_changed = |segment: &String| !back.contains_key(segment) && state.facts(segment).is_some();
        not_back.extend(once_back.into_iter().filter(has_changed));
        let segments: Vec<&str> = back.keys().map(String::as_str).collect();
        let shapes = watcher.pinot().loaded_shapes(table, &segments).await.map_err(Unread::from);
        Ok(vec![
            judge::restored_archives(table, back.len(), &not_back),
            judge::restored_replicas(table, &back, &shapes),
            verify::rows(watcher, &state, &pins).await?,
        ])
    }
}

fn restored(state: &TableState, pins: &Pins) -> BTreeMap<String, Option<i64>> {
    let mut restored = BTreeMap::new();
    for (segment, facts) in records(&state.segments) {
        if pins.get(segment).is_some_and(|pin| pin.crc == facts.crc.get() && pin.result != pin.crc) {
            restored.insert(segment.to_owned(), facts.crc.get());
        }
    }
    restored
}

fn changed_meanwhile(segment: &str) -> Error {
    Error::Interrupted(format!("{segment} was replaced while it was being restored."))
}
