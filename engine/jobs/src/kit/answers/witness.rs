//! Reads one half of a table before a job changes it, and holds it to the job's promise afterwards.

use std::{sync::Arc, time::Duration};

use decant_pinot::{Pinot, PinotError};
use decant_plan::{
    checks::answers::{
        Change, PromisedTable, Reading, Sameness, Scan, SegmentReading, Silence, filled_columns, sample,
    },
    model::{
        Definition, Segment, TableConfig, TableType,
        digest::{Recipe, Scope},
        split_table_name,
    },
    picture::Health,
    receipt::{Check, Outcome},
    words,
};
use tokio::time::{Instant, sleep};

use super::{
    Side,
    read::{Ask, Half},
    steps::{baseline, check_name},
};
use crate::{Error, Result, kit::definitions, runner::JobContext, watcher::Fresh};

/// Brokers learn of a change a moment after it is made, and an upsert segment can count twice for 10 s after it has
/// loaded. So counts that are off get a few more looks.
const SETTLE_FOR: Duration = Duration::from_secs(15);
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// One half of a table that a job works on in place.
pub(crate) struct Witness<'a> {
    job: &'a JobContext,
    cluster: &'a str,
    promised: &'a PromisedTable,
    pinot: Arc<Pinot>,
    definition: Definition,
    kind: TableType,
}

impl<'a> Witness<'a> {
    pub async fn of(job: &'a JobContext, cluster: &'a str, promised: &'a PromisedTable) -> Result<Self> {
        let (table, kind) = split_table_name(&promised.name);
        let pinot = job.engine.pinot(cluster).await?;
        let definition = definitions::read(&pinot, table).await?;
        Ok(Self { job, cluster, promised, pinot, definition, kind: kind.unwrap_or(TableType::Offline) })
    }

    fn half(&self) -> Half<'_> {
        let table = split_table_name(&self.promised.name).0;
        Half { pinot: &self.pinot, table, kind: self.kind, is_hybrid: self.definition.configs.len() > 1 }
    }

    fn config_says(&self, test: fn(&TableConfig) -> bool) -> bool {
        self.definition.configs.get(&self.kind).is_some_and(test)
    }

    async fn recipes(&self) -> Result<Vec<Recipe>> {
        let hash = self.pinot.hash_function(self.half().table, Scope::Stored(self.kind)).await?;
        Ok(self.promised.recipes(&self.definition, hash))
    }

    /// Whether a segment of it has one of these states. A broker fails every query on a hybrid table for either half.
    async fn has(&self, states: &[Health]) -> Result<bool> {
        let picture = self.job.engine.watcher(self.cluster).await?.look(Fresh::States).await?.picture;
        let halves = picture.tables_called(self.half().table);
        Ok(halves.iter().any(|half| states.iter().any(|health| half.has(*health))))
    }

    pub(super) async fn before(&self, share: f64) -> Result<Reading> {
        let segments = self.half().segments().await?;
        let mut attempts = 0;
        loop {
            if self.has(&[Health::Disabled, Health::Unavailable]).await? {
                return Ok(from_records(&segments, Silence::Unavailable));
            }
            match self.read_afresh(share).await {
                // A server that fails its queries may be the very reason for the job, so it must not stand in the way.
                Err(Error::Pinot(PinotError::Unusable(why))) if attempts == 2 => {
                    return Ok(from_records(&segments, Silence::Unread(why)));
                }
                Err(Error::Pinot(PinotError::Unusable(_))) => attempts += 1,
                outcome => return outcome,
            }
            sleep(LOOK_EVERY).await;
        }
    }

    async fn read_afresh(&self, share: f64) -> Result<Reading> {
        let half = self.half();
        let segments = half.segments().await?;
        half.await_last_commits().await?;
        let mut reading = half.count(&segments, self.recipes().await?).await?;
        reading.sorts_rows = self.config_says(TableConfig::sorts_rows);
        let mut chosen = sample(&segments, share);
        if !self.config_says(TableConfig::aggregates_rows) {
            let consuming = reading.fix_first_rows();
            reading.blank_columns = half.blank_columns(&self.definition, &consuming).await?;
            chosen.extend(consuming);
        }
        half.digest(self.job, &self.promised.name, &mut reading, &chosen, Ask::OneReplica).await?;
        Ok(reading)
    }

    /// A job that Decant only followed, or that an older release began, has no reading from before.
    pub(super) async fn after(&self, before: Option<Reading>, share: f64) -> Result<Vec<Check>> {
        let had_no_answers = before.as_ref().is_none_or(|before| before.silence == Some(Silence::Unavailable));
        if had_no_answers && self.has(&[Health::Disabled]).await? {
            return Ok(Vec::new());
        }
        let mut before = match before {
            Some(before) => before,
            None => from_records(&self.half().segments().await?, Silence::Unasked),
        };
        let mut chosen = Vec::from_iter(before.digested().cloned());
        if had_no_answers {
            // The replicas can still be held to each other.
            before.recipes = self.recipes().await?;
            let scan = Scan { rows: before.finished().map(|(_, rows)| rows).sum() };
            let share = if before.silence == Some(Silence::Unasked) { scan.unplanned_share() } else { share };
            chosen = sample(&self.half().segments().await?, share);
        }
        let after = self.read_like(&before, &chosen).await?;
        let sameness = self.sameness(&before, &after);
        let mut checks = vec![sameness.check(check_name(&self.promised.name))];
        if checks[0].outcome == Outcome::Passed {
            checks.extend(self.other_winners(&after).await?);
        }
        checks.extend(self.filled(&sameness).await);
        Ok(checks)
    }

    /// A failed check, if the replicas of a segment in the sample show different rows.
    async fn other_winners(&self, after: &Reading) -> Result<Option<Check>> {
        if self.kind == TableType::Offline {
            return Ok(None);
        }
        let mut side = Side::whole(&self.pinot, self.half().table, &self.definition);
        let unsampled = after.segments.iter().filter(|(_, segment)| segment.sums.is_empty());
        side.left_out = unsampled.map(|(name, _)| name.clone()).collect();
        let odd = side.odd_winners().await?;
        let check = Check::that(format!("Upsert winners of {}", self.promised.name), "The same on every replica");
        let found = format!("The replicas of {} show different rows", words::list(&odd));
        Ok((!odd.is_empty()).then(|| check.is(Outcome::Failed, found)))
    }

    fn sameness<'r>(&self, before: &'r Reading, after: &'r Reading) -> Sameness<'r> {
        Sameness {
            first: before,
            second: after,
            change: if self.promised.is_rebuilt { Change::Rebuilt } else { Change::SameFiles },
            is_upsert: self.config_says(TableConfig::is_upsert),
            labels: ["before", "after"],
        }
    }

    /// Looks until the answers are right, or have stopped getting better.
    async fn read_like(&self, before: &Reading, chosen: &[String]) -> Result<Reading> {
        let mut proved = Reading::default();
        let mut least_shortfall = u64::MAX;
        let mut better_at = None;
        loop {
            let looked = self.look(before, chosen, &proved).await;
            if let Ok(after) = &looked {
                let sameness = self.sameness(before, after);
                if sameness.problems().is_empty() || sameness.has_other_values() {
                    return looked;
                }
                if (1..least_shortfall).contains(&sameness.shortfall()) {
                    least_shortfall = sameness.shortfall();
                    better_at = Some(Instant::now());
                }
                proved = sameness.proved();
            }
            if better_at.get_or_insert_with(Instant::now).elapsed() >= SETTLE_FOR {
                return looked;
            }
            sleep(LOOK_EVERY).await;
        }
    }

    /// Counts every segment, and digests those of `chosen` that are not `proved`.
    async fn look(&self, before: &Reading, chosen: &[String], proved: &Reading) -> Result<Reading> {
        let half = self.half();
        let mut after = half.count(&half.segments().await?, before.recipes.clone()).await?;
        after.take_rows_like(before);
        after.keep_digests_of(proved);
        half.digest(self.job, &self.promised.name, &mut after, chosen, Ask::EveryReplica).await?;
        if before.sorts_rows || self.config_says(TableConfig::sorts_rows) {
            after.forget_sorted(&half.segments().await?);
        }
        Ok(after)
    }

    async fn filled(&self, sameness: &Sameness<'_>) -> Vec<Check> {
        let new = self.promised.filled.iter().filter(|filled| filled.is_new).map(|filled| (None, filled));
        let refilled = self.promised.refilled().enumerate().map(|(at, filled)| (Some(at + 1), filled));
        let columns = Vec::from_iter(new.chain(refilled));
        let mut checks = Vec::new();
        for (recipe, filled) in columns {
            let segments = sameness.changed_in(recipe);
            if !segments.is_empty() {
                let unlike = self.half().unlike(filled, &segments, Ask::OneReplica).await;
                checks.push(filled_columns(&self.promised.name, filled, &unlike));
            }
        }
        checks
    }

    /// For segments that are about to be rebuilt. One that somebody has replaced since it was read is read again, and
    /// those of a canary join the sample.
    pub async fn include(&self, segments: &[(String, Option<i64>)], is_canary: bool) -> Result<()> {
        let note = baseline(&self.promised.name);
        let Some(mut before) = self.job.journal.read(&note).await?.filter(|before| before.silence.is_none()) else {
            return Ok(());
        };
        let mut replaced = Vec::new();
        let mut to_digest = Vec::new();
        for (name, crc) in segments {
            let Some(read) = before.segments.get(name).filter(|read| !read.is_open) else { continue };
            if read.crc != *crc {
                replaced.push(Segment { name: name.clone(), crc: *crc, ..Segment::default() });
            }
            if read.crc != *crc || (is_canary && read.sums.is_empty()) {
                to_digest.push(name.clone());
            }
        }
        if to_digest.is_empty() {
            return Ok(());
        }
        before.segments.extend(self.half().count(&replaced, Vec::new()).await?.segments);
        self.half().digest(self.job, &self.promised.name, &mut before, &to_digest, Ask::OneReplica).await?;
        self.job.journal.write(&note, &before).await
    }

    /// What is wrong with the answers of these segments, which the job has just changed.
    pub async fn canary_problems(&self, segments: &[String]) -> Result<Vec<String>> {
        let Some(mut before) = self.job.journal.read(&baseline(&self.promised.name)).await? else {
            return Ok(Vec::new());
        };
        let segments = std::collections::HashSet::<&String>::from_iter(segments);
        before.segments.retain(|name, _| segments.contains(name));
        let chosen = Vec::from_iter(before.digested().cloned());
        let after = self.read_like(&before, &chosen).await?;
        Ok(self.sameness(&before, &after).problems())
    }
}

fn from_records(segments: &[Segment], silence: Silence) -> Reading {
    let mut reading = Reading { silence: Some(silence), ..Reading::default() };
    for segment in segments.iter().filter(|segment| segment.status.is_complete()) {
        if let Some(stored) = segment.rows {
            reading
                .segments
                .insert(segment.name.clone(), SegmentReading { crc: segment.crc, stored, ..Default::default() });
        }
    }
    reading
}
