//! Digests a job's tables before it changes them, and holds them to its promise afterwards.

use std::{sync::Arc, time::Duration};

use decant_pinot::{Pinot, PinotError, Rows};
use decant_plan::{
    checks::answers::{
        Change, Filled, Promise, PromisedTable, Reading, Sameness, Scan, SegmentReading, Silence, filled_columns,
        sample,
    },
    finding::{Finding, Level},
    key::Key,
    model::{
        Definition, RowCounts, Segment, TableType,
        digest::{Recipe, RowFilter, Scope},
        split_table_name,
    },
    picture::{Health, Picture},
    receipt::{Check, Outcome},
    review::{Call, Review, Step},
    seen::{Seen, Unread},
};
use tokio::time::{Instant, sleep};

use super::{forgotten_keys, probes, read::Half};
use crate::{
    Engine, Error, Result,
    kit::definitions,
    runner::{DIGESTS_ALL, JobContext, Note},
    watcher::Fresh,
};

/// Brokers learn of a change a moment after it is made, and an upsert segment can count twice for 10 s after it has
/// loaded. So counts that are off get a few more looks.
const SETTLE_FOR: Duration = Duration::from_secs(15);
const LOOK_EVERY: Duration = Duration::from_secs(1);

pub(super) fn baseline(table: &str) -> Note<Reading> {
    Note::keyed(format!("answers of {table}"))
}

/// The key of the note with the answers of a table, which has its type. Only a verification needs it.
pub(crate) fn evidence(table: &str) -> String {
    baseline(table).key().to_owned()
}

/// Puts the step that calls [`record`] first in a plan. `if_loaded_anew` is the level of what is found against having
/// servers load the segments anew, for a job that does that.
pub(crate) async fn add_step(
    engine: &Engine,
    review: &mut Review,
    step: impl Key,
    promise: &Promise,
    if_loaded_anew: Option<Level>,
) -> Result<()> {
    if review.steps.is_empty() || promise.tables.is_empty() {
        return Ok(());
    }
    let picture = engine.watcher(&promise.cluster).await?.cluster_view().picture;
    let scan = scan_of(&picture, promise);
    let title = format!("Digest {}, to compare them afterwards", scan.text());
    review.steps.insert(0, Step::new(step, title, [Call::read(&promise.cluster, "POST /query/sql")]));
    review.digests_a_sample = scan.is_sampled();

    let Some(level) = if_loaded_anew else { return Ok(()) };
    for table in promise.tables.iter().filter_map(|promised| picture.table(&promised.name)) {
        if table.config.as_ref().is_ok_and(|config| config.key_ttl().is_some()) {
            let found = forgotten_keys(engine, &promise.cluster, table.raw_name()).await;
            review.checks.add(found.map(|finding| Finding { level, ..finding }));
        }
    }
    Ok(())
}

fn scan_of(picture: &Picture, promise: &Promise) -> Scan {
    let tables = promise.tables.iter().filter_map(|promised| picture.table(&promised.name));
    Scan { rows: tables.flat_map(|table| &table.segments).map(|segments| segments.amount.rows).sum() }
}

pub(crate) async fn record(job: &JobContext, promise: &Promise) -> Result<()> {
    let names = Vec::from_iter(promise.tables.iter().map(|table| table.name.clone()));
    let picture = job.engine.watcher(&promise.cluster).await?.look(Fresh::NewRecords(&names)).await?.picture;
    let share = scan_of(&picture, promise).share(job.journal.read(&DIGESTS_ALL).await?.is_some());
    for promised in &promise.tables {
        if job.journal.read(&baseline(&promised.name)).await?.is_none() {
            let reading = Witness::of(job, &promise.cluster, promised).await?.before(share).await?;
            job.journal.write(&baseline(&promised.name), &reading).await?;
        }
    }
    Ok(())
}

/// Judges the answers now, and those that the job's probes got.
pub(crate) async fn verify(job: &JobContext, promise: &Promise) -> Result<Vec<Check>> {
    let mut checks = verify_against(job, &job.id, promise).await?;
    checks.extend(probes::check(job, promise).await?);
    Ok(checks)
}

/// `first_job` has recorded the answers. It is this job, or the one that this job takes back.
pub(crate) async fn verify_against(job: &JobContext, first_job: &str, promise: &Promise) -> Result<Vec<Check>> {
    let mut checks = Vec::new();
    for promised in &promise.tables {
        let before = job.engine.journal(first_job).read(&baseline(&promised.name)).await?;
        let judged = async { Witness::of(job, &promise.cluster, promised).await?.after(before).await };
        match judged.await {
            Ok(found) => checks.extend(found),
            Err(error) if error.is_transient() || matches!(error, Error::Store(_)) => return Err(error),
            Err(error) => checks.push(unknown(&promised.name, &error.into())),
        }
    }
    Ok(checks)
}

fn unknown(table: &str, unread: &Unread) -> Check {
    Check::that(check_name(table), "The same rows before and after").is(Outcome::Unknown, &unread.reason)
}

fn check_name(table: &str) -> String {
    format!("Answers of {table}")
}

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

    /// Whether a segment of it has one of these states. A broker fails every query on a hybrid table for either half.
    async fn has(&self, states: &[Health]) -> Result<bool> {
        let picture = self.job.engine.watcher(self.cluster).await?.look(Fresh::States).await?.picture;
        let halves = picture.tables_called(self.half().table);
        Ok(halves.iter().any(|half| states.iter().any(|health| half.has(*health))))
    }

    async fn before(&self, share: f64) -> Result<Reading> {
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
        let hash = self.pinot.hash_function(half.table, Scope::Stored(self.kind)).await?;
        let mut reading = half.count(&segments, self.promised.recipes(&self.definition, hash)).await?;
        half.digest(self.job, &self.promised.name, &mut reading, &sample(&segments, share)).await?;
        Ok(reading)
    }

    /// A job that Decant only followed, or that an older release began, has no reading from before.
    async fn after(&self, before: Option<Reading>) -> Result<Vec<Check>> {
        let had_no_answers = before.as_ref().is_none_or(|before| before.silence == Some(Silence::Unavailable));
        if had_no_answers && self.has(&[Health::Disabled]).await? {
            return Ok(Vec::new());
        }
        let before = match before {
            Some(before) => before,
            None => from_records(&self.half().segments().await?, Silence::Unasked),
        };
        let chosen = Vec::from_iter(before.digested().cloned());
        let after = self.read_like(&before, &chosen).await?;
        let sameness = self.sameness(&before, &after);
        let mut checks = vec![sameness.check(check_name(&self.promised.name))];
        checks.extend(self.filled(&sameness).await);
        Ok(checks)
    }

    fn sameness<'r>(&self, before: &'r Reading, after: &'r Reading) -> Sameness<'r> {
        Sameness {
            first: before,
            second: after,
            change: if self.promised.is_rebuilt { Change::Rebuilt } else { Change::SameFiles },
            is_upsert: self.definition.configs.get(&self.kind).is_some_and(|config| config.is_upsert()),
            labels: ["before", "after"],
        }
    }

    /// Counts until the counts are right or have stopped getting better, and then digests `chosen`.
    async fn read_like(&self, before: &Reading, chosen: &[String]) -> Result<Reading> {
        let half = self.half();
        let mut least_shortfall = u64::MAX;
        let mut deadline = Instant::now() + SETTLE_FOR;
        let mut after = loop {
            let counted = async { half.count(&half.segments().await?, before.recipes.clone()).await }.await;
            if let Ok(after) = &counted {
                let sameness = self.sameness(before, after);
                if sameness.problems().is_empty() {
                    break counted?;
                }
                if sameness.shortfall() < least_shortfall {
                    least_shortfall = sameness.shortfall();
                    deadline = Instant::now() + SETTLE_FOR;
                }
            }
            if Instant::now() >= deadline {
                break counted?;
            }
            sleep(LOOK_EVERY).await;
        };
        half.digest(self.job, &self.promised.name, &mut after, chosen).await?;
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
                checks.push(filled_columns(&self.promised.name, filled, &self.unlike(filled, &segments).await));
            }
        }
        checks
    }

    async fn unlike(&self, filled: &Filled, segments: &[String]) -> Seen<RowCounts> {
        let expected = filled.expected.clone().map_err(Unread::because)?;
        let filters = &[RowFilter::Unlike(filled.term.clone(), expected)];
        let scope = Scope::Stored(self.kind);
        let mut unlike = RowCounts::new();
        // One segment at a time, since the formula is worked out for every row.
        for segment in segments.chunks(1) {
            let rows = Rows { table: self.half().table, scope, filters, recipe: &Recipe::default(), expected: 0 };
            unlike.extend(self.pinot.count_by_segment(rows, segment).await?);
        }
        Ok(unlike)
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
        self.half().digest(self.job, &self.promised.name, &mut before, &to_digest).await?;
        self.job.journal.write(&note, &before).await
    }

    /// What is wrong with the answers of these segments, which the job has just changed.
    pub async fn canary_problems(&self, segments: &[String]) -> Result<Vec<String>> {
        let Some(mut before) = self.job.journal.read(&baseline(&self.promised.name)).await? else {
            return Ok(Vec::new());
        };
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
