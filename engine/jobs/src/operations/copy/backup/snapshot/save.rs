//! Takes one table's snapshot: its archives, then its digests, and last its manifest.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use decant_pinot::Pinot;
use decant_plan::{
    Time,
    checks::answers::{PromisedTable, Reading, Scan, sample},
    model::{Definition, STORE_FORMAT, Segment, SnapshotManifest, TableType, digest::Scope},
    operations::copy::{
        CopyIntent, Manifest,
        backup::{
            Contents,
            save::{PlannedTable, SnapshotDetail, SnapshotIntent, unfinished},
            stream::consumed_to,
            verify::miscounted,
        },
    },
    words::{self, count},
};

use super::{archives::SavedArchives, observe::earlier_snapshots, snapshot_id};
use crate::{
    Error, Result,
    kit::{
        answers::{Ask, Half},
        consumers, definitions,
        stores::StoredTable,
    },
    now,
    operations::copy::{observe, pin},
    runner::{DIGESTS_ALL, JobContext},
};

/// How often the table may change under one attempt. A new round moves and scans only what has changed.
const MOST_ROUNDS: u32 = 5;
/// Brokers learn of a segment a moment after the controller, and a new upsert segment can count twice for 10 s.
const SETTLE_FOR: Duration = Duration::from_secs(15);

pub(super) async fn table(job: &JobContext, detail: &SnapshotDetail, planned: &PlannedTable) -> Result<()> {
    let engine = &job.engine;
    let id = snapshot_id(&engine.job(&job.id).await?);
    let stored = &engine.snapshot_store(&detail.store)?.table(&detail.cluster, &planned.table);
    if matches!(stored.manifest(&id).await?, Some(Ok(_))) {
        return stored.release(&job.id).await;
    }
    let mut waiting = job.waiting();
    while !stored.begin_saving(&job.id).await? {
        waiting.because(format!("Waiting for the pruning of {} in {} to end.", planned.table, detail.store)).await?;
    }
    drop(waiting);
    let intent = job.intent::<SnapshotIntent>().await?.as_copy(&planned.table);
    let pinot = &*engine.pinot(&detail.cluster).await?;
    let saver = Saver { job, pinot, stored, detail, planned, intent, id };
    stored.while_saving(&job.id, Box::pin(saver.save())).await
}

struct Saver<'a> {
    job: &'a JobContext,
    pinot: &'a Pinot,
    stored: &'a StoredTable<'a>,
    detail: &'a SnapshotDetail,
    planned: &'a PlannedTable,
    intent: CopyIntent,
    id: String,
}

/// The table at one moment. Its definition has its secrets.
struct Moment {
    at: Time,
    created: BTreeMap<TableType, String>,
    definition: Definition,
    pinned: Manifest,
}

impl Saver<'_> {
    async fn save(&self) -> Result<()> {
        let table = &self.planned.table;
        let mut moment = self.look().await?;
        let (earlier, last) = earlier_snapshots(self.stored.store, &self.detail.cluster, table).await?;
        // Another table of the same name can have other rows under the same labels.
        let mut last = last.filter(|_| earlier[0].created == moment.created);
        let mut archives = SavedArchives::load(self.job, self.stored, table, last.as_ref()).await?;
        for _ in 0..MOST_ROUNDS {
            let gathered = self.gather(&moment, &mut archives, last.as_ref()).await;
            if gathered.as_ref().is_err_and(Error::is_transient) {
                return gathered.map(drop);
            }
            // A change also explains an archive that is gone, or a count that is off.
            if self.still_has(&moment).await? {
                self.publish(&moment, &gathered?, &archives).await?;
                return archives.forget_note().await;
            }
            self.job.event(format!("{table} has changed meanwhile, and is read again")).await?;
            last = gathered.ok().or(last);
            moment = self.look().await?;
        }
        Err(Error::Failed(format!(
            "The segments of {table} keep changing. Stop its minion tasks or pushes, then resume."
        )))
    }

    async fn look(&self) -> Result<Moment> {
        let table = &self.planned.table;
        let at = now();
        let definition = definitions::read(self.pinot, table).await?;
        let created = self.pinot.creation_times(table).await?;
        if let Some(obstacle) = unfinished(table, &definition, false) {
            return Err(self.job.halt(vec![obstacle]).await);
        }
        let pinned = pin::read(self.job, self.pinot, &self.intent, &definition).await?;
        if definition.realtime().is_some() && (pinned.partitions.is_empty() || !pinned.unreadable_offsets.is_empty()) {
            return Err(Error::Failed(format!(
                "The offsets of {table} have become incomplete. Plan again to see where."
            )));
        }
        Ok(Moment { at, created, definition, pinned })
    }

    /// Whether the digests were of the very segments whose archives are saved. Newer segments do not matter.
    async fn still_has(&self, moment: &Moment) -> Result<bool> {
        let table = &self.planned.table;
        if definitions::read(self.pinot, table).await? != moment.definition {
            return Ok(false);
        }
        let halves = observe::halves(self.pinot, table, &moment.definition).await?;
        let mut present = HashSet::new();
        for (kind, half) in &halves {
            present.extend(half.segments.iter().map(|segment| (*kind, &segment.name, segment.crc)));
        }
        let has_all =
            moment.pinned.by_half().all(|(kind, segment)| present.contains(&(kind, &segment.name, segment.crc)));
        Ok(has_all && self.pinot.creation_times(table).await? == moment.created)
    }

    async fn gather(
        &self,
        moment: &Moment,
        archives: &mut SavedArchives<'_>,
        last: Option<&Contents>,
    ) -> Result<Contents> {
        let Moment { definition, pinned, .. } = moment;
        let table = &self.planned.table;
        archives.complete(self.pinot, pinned).await?;

        let (mut contents, secrets) = Contents::new(definition, pinned.clone());
        if contents.hides(&secrets) {
            contents.sealed = Some(self.job.engine.seal(&secrets)?);
        }
        contents.caveats.clone_from(&self.planned.caveats);
        contents.time_boundary = self.time_boundary(definition).await?;
        // A new default or formula changes what the same files answer.
        let last = last.filter(|last| last.definition == contents.definition);
        for (kind, segments) in &pinned.segments {
            let earlier = last.and_then(|last| last.halves.get(kind)?.answers.as_ref());
            let half = contents.halves.entry(*kind).or_default();
            half.answers = Some(self.digest(definition, *kind, segments, earlier).await?);
            for segment in segments {
                half.files.extend(archives.file(*kind, segment).map(|file| (segment.name.clone(), file.clone())));
            }
        }
        // After the digests, since every message up to here may have hidden a row from them.
        if let Some(config) = definition.realtime() {
            contents.consumed_to = consumed_to(&consumers::read_at_least(self.pinot, table, config).await?);
        }
        Ok(contents)
    }

    async fn time_boundary(&self, definition: &Definition) -> Result<Option<i64>> {
        if definition.configs.len() < 2 {
            return Ok(None);
        }
        match self.pinot.fixed_time_boundary(&self.planned.table).await {
            // Most tables have none. If this one has, a recovery finds the other answers.
            Err(error) if error.status() == Some(403) => Ok(None),
            boundary => Ok(boundary?),
        }
    }

    /// Scans only the segments of which `earlier` has no digest that still holds.
    async fn digest(
        &self,
        definition: &Definition,
        kind: TableType,
        segments: &[Segment],
        earlier: Option<&Reading>,
    ) -> Result<Reading> {
        let table = &self.planned.table;
        let name = kind.suffixed(table);
        let half = Half { pinot: self.pinot, table, kind, is_hybrid: definition.configs.len() > 1 };
        let hash = self.pinot.hash_function(table, Scope::Stored(kind)).await?;
        let recipes = PromisedTable { name: name.clone(), ..PromisedTable::default() }.recipes(definition, hash);
        let digests_all = self.job.journal.read(&DIGESTS_ALL).await?.is_some();
        half.await_last_commits().await?;
        let count = || half.count(segments, recipes.clone());
        let mut reading =
            self.job.settle(SETTLE_FOR, count, |reading| miscounted(reading, segments).is_empty()).await?;
        require_counts(&name, &reading, segments)?;
        if let Some(earlier) = earlier {
            reading.keep_digests_of(earlier);
        }
        let mut unscanned = segments.to_vec();
        unscanned.retain(|segment| reading.segments[&segment.name].sums.is_empty());
        let scan = Scan { rows: unscanned.iter().filter_map(|segment| segment.rows).sum() };
        half.digest(self.job, &name, &mut reading, &sample(&unscanned, scan.share(digests_all)), Ask::OneReplica)
            .await?;
        if !miscounted(&reading, segments).is_empty() {
            return Err(Error::Interrupted(format!("A segment of {name} changed while it was digested.")));
        }
        Ok(reading)
    }

    async fn publish(&self, moment: &Moment, contents: &Contents, archives: &SavedArchives<'_>) -> Result<()> {
        let manifest = SnapshotManifest {
            format: STORE_FORMAT,
            id: self.id.clone(),
            cluster: self.detail.cluster.clone(),
            table: self.planned.table.clone(),
            taken_at: moment.at,
            created: moment.created.clone(),
            amount: contents.amount(),
            expires: self.detail.keep.is_some(),
            contents: self.stored.put_document(contents).await?,
        };
        self.stored.put_manifest(&manifest).await?;
        let saved = count(manifest.amount.segments, "archive");
        let moved = archives.moved.segments;
        self.job.event(format!("Saved {} as {}, with {saved}, {moved} of them new", manifest.table, manifest.id)).await
    }
}

fn require_counts(table: &str, reading: &Reading, segments: &[Segment]) -> Result<()> {
    let wrong = miscounted(reading, segments);
    if wrong.is_empty() {
        return Ok(());
    }
    Err(Error::Failed(format!("In {table}, {}. Check and repair the table, then resume.", words::list(wrong))))
}
