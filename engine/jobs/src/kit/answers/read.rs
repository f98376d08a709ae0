//! Reads what one half of a table answers: a count of every segment, and digests of those that are chosen.

use std::time::Duration;

use decant_pinot::{Pinot, Rows};
use decant_plan::{
    Time,
    checks::answers::{BATCH_ROWS, Filled, Reading, Replicas, RollCall, SegmentReading, batches},
    model::{
        Definition, Placement, ReplicaState, RowCounts, Segment, TableType,
        digest::{Expected, Recipe, RowFilter, Scope, Term},
        structure::columns,
    },
    seen::{Seen, Unread},
    words::rounded,
};
use tokio::time::{Instant, sleep};

use super::pace::Pace;
use crate::{
    Result, now,
    runner::{JobContext, Note},
};

/// After so long, a replica that is behind is part of what the table answers.
const LONGEST_COMMIT: Duration = Duration::from_secs(30);
const LOOK_EVERY: Duration = Duration::from_millis(250);
const SAVE_EVERY: Duration = Duration::from_secs(30);
/// Digests that are older than this are made again after a restart.
const SAVED_FOR: chrono::TimeDelta = chrono::TimeDelta::hours(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ask {
    OneReplica,
    EveryReplica,
}

pub(crate) struct Half<'a> {
    pub pinot: &'a Pinot,
    /// Without its type.
    pub table: &'a str,
    pub kind: TableType,
    pub is_hybrid: bool,
}

impl Half<'_> {
    /// The segments that queries may reach, with or without a record.
    pub async fn segments(&self) -> Result<Vec<Segment>> {
        let listing = self.pinot.segments(self.table, self.kind).await?;
        let unrecorded = listing.unrecorded.into_iter().map(|name| Segment { name, ..Segment::default() });
        Ok(listing.segments.into_iter().chain(unrecorded).collect())
    }

    /// Waits a while for the replicas that still consume a committed segment, since those may lack its last rows.
    pub async fn await_last_commits(&self) -> Result<()> {
        if self.kind == TableType::Offline {
            return Ok(());
        }
        let view = self.pinot.external_view(self.table, self.kind).await?;
        let mut behind = self.segments().await?;
        behind.retain(|segment| segment.status.is_complete() && is_consumed(&view, &segment.name));
        let deadline = Instant::now() + LONGEST_COMMIT;
        while !behind.is_empty() && Instant::now() < deadline {
            sleep(LOOK_EVERY).await;
            let view = self.pinot.external_view(self.table, self.kind).await?;
            behind.retain(|segment| is_consumed(&view, &segment.name));
        }
        Ok(())
    }

    pub async fn counts(&self, scope: Scope, segments: &[String]) -> Result<RowCounts> {
        let rows = Rows { table: self.table, scope, filters: &[], recipe: &Recipe::default(), expected: 0 };
        Ok(self.pinot.count_by_segment(rows, segments).await?)
    }

    /// The columns in which one of these segments has rows, and only the default.
    pub async fn blank_columns(&self, definition: &Definition, segments: &[String]) -> Result<Vec<String>> {
        let scope = Scope::Stored(self.kind);
        let mut with_rows = Vec::from_iter(self.counts(scope, segments).await?.into_keys());
        with_rows.sort();
        let mut blank = Vec::new();
        for column in columns(&definition.schema) {
            let filters = &[RowFilter::Unlike(Term::of(column), Expected::Default(column.default_value()))];
            let rows = Rows { table: self.table, scope, filters, recipe: &Recipe::default(), expected: 0 };
            if self.pinot.count_by_segment(rows, &with_rows).await?.len() < with_rows.len() {
                blank.push(column.name.to_owned());
            }
        }
        Ok(blank)
    }

    /// The rows of each of these segments that lack the value which a server would fill in today.
    /// Where replicas differ in the column, every row of the segment counts.
    pub async fn unlike(&self, filled: &Filled, segments: &[String], ask: Ask) -> Seen<RowCounts> {
        let expected = filled.expected.clone().map_err(Unread::because)?;
        let filters = &[RowFilter::Unlike(filled.term.clone(), expected)];
        let scope = Scope::Stored(self.kind);
        let rows = Rows { table: self.table, scope, filters, recipe: &Recipe::default(), expected: 0 };
        let recipe = &Recipe { terms: vec![filled.term.clone()], ..Recipe::default() };
        let view = match ask {
            Ask::EveryReplica => self.pinot.external_view(self.table, self.kind).await?,
            Ask::OneReplica => Placement::new(),
        };
        let mut unlike = RowCounts::new();
        // One segment at a time, since the formula is worked out for every row.
        for segment in segments.chunks(1) {
            let name = &segment[0];
            // This comes first: the count below is of any one replica, so they must be alike by then.
            if replicas_up(&view, name) > 1 {
                let digests =
                    self.roll_call(Rows { filters: &[], recipe, ..rows }, segment, &view).await?.digests(name);
                if let Some(other) = digests.iter().find(|digest| **digest != digests[0]) {
                    unlike.insert(name.clone(), other.rows.max(digests[0].rows));
                    continue;
                }
            }
            unlike.extend(self.pinot.count_by_segment(rows, segment).await?);
        }
        Ok(unlike)
    }

    /// A reading with no digests yet.
    pub async fn count(&self, segments: &[Segment], recipes: Vec<Recipe>) -> Result<Reading> {
        let names = Vec::from_iter(segments.iter().map(|segment| segment.name.clone()));
        let boundary_segments = self.boundary_segments().await?;
        let visible = self.counts(Scope::Ordinary, &names).await?;
        let stored = self.counts(Scope::Stored(self.kind), &names).await?;
        let mut reading = Reading { recipes, boundary_segments, ..Reading::default() };
        for Segment { name, crc, status, .. } in segments {
            let counted = SegmentReading {
                crc: *crc,
                is_open: !status.is_complete(),
                stored: stored.get(name).copied().unwrap_or(0),
                visible: visible.get(name).copied().unwrap_or(0),
                ..SegmentReading::default()
            };
            reading.segments.insert(name.clone(), counted);
        }
        Ok(reading)
    }

    /// With their end times.
    async fn boundary_segments(&self) -> Result<Vec<(String, Option<i64>)>> {
        if !self.is_hybrid {
            return Ok(Vec::new());
        }
        let offline = self.pinot.segments(self.table, TableType::Offline).await?.segments;
        let newest = offline.into_iter().max_by_key(|segment| (segment.end_millis, segment.name.clone()));
        Ok(Vec::from_iter(newest.map(|segment| (segment.name, segment.end_millis))))
    }

    /// Adds the digests of `chosen`. A scan that is cut off goes on from what it has saved under `scan_name`.
    pub async fn digest(
        &self,
        job: &JobContext,
        scan_name: &str,
        reading: &mut Reading,
        chosen: &[String],
        ask: Ask,
    ) -> Result<()> {
        let progress: Note<(Time, Reading)> = Note::keyed(format!("scan of {scan_name}"));
        if let Some((_, saved)) = job.journal.read(&progress).await?.filter(|(at, _)| now() - *at < SAVED_FOR) {
            reading.keep_digests_of(&saved);
        }
        let is_due = |segment: &&SegmentReading| segment.stored > 0 && segment.sums.is_empty();
        let due =
            chosen.iter().filter_map(|name| Some((name.clone(), reading.segments.get(name).filter(is_due)?.stored)));
        let batches = batches(due, BATCH_ROWS);
        let mut rows_left: u64 = batches.iter().map(|(_, rows)| rows).sum();
        let view = match ask {
            Ask::EveryReplica if !batches.is_empty() => self.pinot.external_view(self.table, self.kind).await?,
            _ => Placement::new(),
        };
        let mut pace = Pace::of(self.pinot, self.table, Scope::Stored(self.kind), batches.len()).await;
        let mut waiting = job.waiting();
        let mut save_at = Instant::now() + SAVE_EVERY;
        for (batch, rows) in batches {
            waiting.say(format!("Digesting {scan_name}, with {} rows to go.", rounded(rows_left)));
            let both = async {
                self.digest_stored(reading, &batch, rows, &view).await?;
                self.digest_visible(reading, &batch, rows, &view).await
            };
            pace.run(both).await?;
            rows_left -= rows;
            let began = Instant::now();
            if began >= save_at {
                job.journal.write(&progress, &(now(), reading.clone())).await?;
                // So that saving takes a hundredth of the time at most, however many segments there are.
                save_at = Instant::now() + SAVE_EVERY.max(began.elapsed() * 100);
            }
        }
        job.journal.forget(&progress).await
    }

    /// The finished segments whose replicas do not store the same rows.
    pub async fn odd_segments(&self, recipe: Recipe) -> Result<Vec<String>> {
        let mut segments = self.segments().await?;
        self.await_last_commits().await?;
        let view = self.pinot.external_view(self.table, self.kind).await?;
        segments.retain(|segment| segment.status.is_complete() && replicas_up(&view, &segment.name) > 1);
        let mut reading = self.each_replica(&segments, recipe, &view).await?;
        reading.segments.retain(|_, segment| segment.replicas >= Replicas::Uneven);
        Ok(reading.segments.into_keys().collect())
    }

    /// The rows of a segment's fullest replica.
    pub async fn most_rows(&self, segment: &str, recipe: &Recipe, view: &Placement) -> Result<u64> {
        let rows = Rows { table: self.table, scope: Scope::Stored(self.kind), filters: &[], recipe, expected: 0 };
        let digests = self.roll_call(rows, &[segment.to_owned()], view).await?.digests(segment);
        Ok(digests.iter().map(|digest| digest.rows).max().unwrap_or(0))
    }

    /// Digests each replica of these finished segments that is up in `view`.
    pub async fn each_replica(&self, segments: &[Segment], recipe: Recipe, view: &Placement) -> Result<Reading> {
        let mut reading = self.count(segments, vec![recipe]).await?;
        // The replica that was counted may be an empty one.
        let rows = |segment: &Segment| reading.segments[&segment.name].stored.max(segment.rows.unwrap_or(0));
        let with_rows =
            segments.iter().map(|segment| (segment.name.clone(), rows(segment))).filter(|(_, rows)| *rows > 0);
        let batches = batches(with_rows, BATCH_ROWS);
        let mut pace = Pace::of(self.pinot, self.table, Scope::Stored(self.kind), batches.len()).await;
        for (batch, rows) in batches {
            pace.run(self.digest_stored(&mut reading, &batch, rows, view)).await?;
        }
        Ok(reading)
    }

    async fn digest_stored(
        &self,
        reading: &mut Reading,
        batch: &[String],
        expected: u64,
        view: &Placement,
    ) -> Result<()> {
        let first_rows = |name: &String| Some(RowFilter::FirstRows(name.clone(), reading.segments[name].first_rows?));
        let (consuming, finished): (Vec<_>, Vec<_>) =
            batch.iter().cloned().partition(|name| first_rows(name).is_some());
        let limits = Vec::from_iter(consuming.iter().filter_map(first_rows));
        // One query for each recipe, since an old server leaves out a segment that lacks a column of the query.
        let mut questions = vec![(&consuming, reading.consuming_recipe(), &limits[..])];
        questions.extend(reading.recipes.iter().map(|recipe| (&finished, recipe.clone(), &[][..])));
        for (segments, recipe, filters) in questions {
            let rows = Rows { table: self.table, scope: Scope::Stored(self.kind), filters, recipe: &recipe, expected };
            let call = self.roll_call(rows, segments, view).await?;
            for name in segments {
                let Some(segment) = reading.segments.get_mut(name) else { continue };
                segment.add_sum(&call.digests(name), call.has_heard_all(name));
            }
        }
        Ok(())
    }

    /// For the segments of which queries do not get every row.
    async fn digest_visible(
        &self,
        reading: &mut Reading,
        batch: &[String],
        expected: u64,
        view: &Placement,
    ) -> Result<()> {
        let Reading { recipes, segments, .. } = reading;
        let hides_rows = |segment: &SegmentReading| segment.first_rows.is_none() && segment.visible != segment.stored;
        let batch = Vec::from_iter(batch.iter().filter(|name| hides_rows(&segments[*name])).cloned());
        let rows = Rows { table: self.table, scope: Scope::Ordinary, filters: &[], recipe: &recipes[0], expected };
        let call = self.roll_call(rows, &batch, view).await?;
        for name in batch {
            let digests = call.digests(&name);
            segments.entry(name).and_modify(|segment| segment.add_visible(&digests));
        }
        Ok(())
    }

    /// Asks each replica that is up in `view`, and one of a segment that is not in it.
    pub(super) async fn roll_call(&self, rows: Rows<'_>, segments: &[String], view: &Placement) -> Result<RollCall> {
        let mut call = RollCall::of(segments.iter().map(|name| (name.clone(), replicas_up(view, name))));
        while let Some(mut filters) = call.next_question() {
            filters.extend_from_slice(rows.filters);
            call.hear(self.pinot.digest_by_segment(Rows { filters: &filters, ..rows }).await?);
        }
        Ok(call)
    }
}

fn replicas_up(view: &Placement, segment: &str) -> usize {
    let states = view.get(segment).into_iter().flat_map(|servers| servers.values());
    states.filter(|state| ReplicaState::parse(state).is_up()).count()
}

fn is_consumed(view: &Placement, segment: &str) -> bool {
    let mut states = view.get(segment).into_iter().flat_map(|servers| servers.values());
    states.any(|state| ReplicaState::parse(state) == ReplicaState::Consuming)
}
