//! Reads what one half of a table answers: a count of every segment, and digests of those that are chosen.

use std::time::Duration;

use decant_pinot::{Pinot, Rows};
use decant_plan::{
    Time,
    checks::answers::{BATCH_ROWS, Reading, SegmentReading, batches},
    model::{
        RowCounts, Segment, TableType,
        digest::{Recipe, RowFilter, Scope},
    },
    words::rounded,
};
use tokio::time::Instant;

use super::pace::Pace;
use crate::{
    Result, now,
    runner::{JobContext, Note},
};

/// For a segment that gave no answer by a recipe. No rows add up to it.
const NO_SUM: i64 = i64::MIN;
const SAVE_EVERY: Duration = Duration::from_secs(30);
/// Digests that are older than this are made again after a restart.
const SAVED_FOR: chrono::TimeDelta = chrono::TimeDelta::hours(1);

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

    pub async fn counts(&self, scope: Scope, segments: &[String]) -> Result<RowCounts> {
        let rows = Rows { table: self.table, scope, filters: &[], recipe: &Recipe::default(), expected: 0 };
        Ok(self.pinot.count_by_segment(rows, segments).await?)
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
    ) -> Result<()> {
        let progress: Note<(Time, Reading)> = Note::keyed(format!("scan of {scan_name}"));
        if let Some((_, saved)) = job.journal.read(&progress).await?.filter(|(at, _)| now() - *at < SAVED_FOR) {
            reading.keep_digests_of(&saved);
        }
        let is_due = |segment: &&SegmentReading| !segment.is_open && segment.stored > 0 && segment.sums.is_empty();
        let due =
            chosen.iter().filter_map(|name| Some((name.clone(), reading.segments.get(name).filter(is_due)?.stored)));
        let batches = batches(due, BATCH_ROWS);
        let mut rows_left: u64 = batches.iter().map(|(_, rows)| rows).sum();
        let mut pace = Pace::of(self.pinot, self.table, Scope::Stored(self.kind), batches.len()).await;
        let mut waiting = job.waiting();
        let mut saved_at = Instant::now();
        for (batch, rows) in batches {
            waiting.say(format!("Digesting {scan_name}, with {} rows to go.", rounded(rows_left)));
            pace.run(self.digest_batch(reading, batch, rows)).await?;
            rows_left -= rows;
            if saved_at.elapsed() >= SAVE_EVERY {
                job.journal.write(&progress, &(now(), reading.clone())).await?;
                saved_at = Instant::now();
            }
        }
        job.journal.forget(&progress).await
    }

    async fn digest_batch(&self, reading: &mut Reading, mut batch: Vec<String>, expected: u64) -> Result<()> {
        let Reading { recipes, segments, .. } = reading;
        let filters = &[RowFilter::Segments(batch.clone())];
        let rows = Rows { table: self.table, scope: Scope::Stored(self.kind), filters, recipe: &recipes[0], expected };
        // One query for each, since an old server leaves out a segment that lacks a column of the query.
        let mut digests = Vec::new();
        for recipe in recipes.iter() {
            digests.push(self.pinot.digest_by_segment(Rows { recipe, ..rows }).await?);
        }
        for name in &batch {
            let Some(segment) = segments.get_mut(name) else { continue };
            // It may have gone since it was counted, which then shows as no rows.
            segment.stored = digests[0].get(name).map_or(0, |digest| digest.rows);
            segment.sums = digests.iter().map(|found| found.get(name).map_or(NO_SUM, |digest| digest.sum)).collect();
        }

        batch.retain(|name| segments[name].is_partly_visible());
        if batch.is_empty() {
            return Ok(());
        }
        let rows = Rows { scope: Scope::Ordinary, filters: &[RowFilter::Segments(batch)], ..rows };
        for (name, digest) in self.pinot.digest_by_segment(rows).await? {
            segments.entry(name).and_modify(|segment| segment.visible_digest = Some(digest));
        }
        Ok(())
    }
}
