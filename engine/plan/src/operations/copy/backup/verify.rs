//! Holds what a table answers to what its snapshot has recorded.

use std::collections::HashSet;

use crate::{
    checks::answers::{Change, Reading, Sameness, SegmentReading, Silence},
    model::{RowCounts, Segment, digest::Recipe},
    receipt::{Check, Outcome},
    seen::Seen,
    words::{self, count},
};

/// A snapshot's counts, held to those of the segments that its table still has.
#[derive(Debug, Default)]
pub struct Recount {
    rows: u64,
    digested_rows: u64,
    gone: u64,
    problems: Vec<String>,
}

impl Recount {
    pub fn add(&mut self, saved: &Reading, present: &[Segment], counts: &RowCounts) {
        let present: HashSet<_> = present.iter().map(|segment| (&segment.name, segment.crc)).collect();
        for (name, segment) in &saved.segments {
            self.rows += segment.stored;
            self.digested_rows += if segment.sums.is_empty() { 0 } else { segment.stored };
            let answered = counts.get(name).copied().unwrap_or(0);
            if !present.contains(&(name, segment.crc)) {
                self.gone += 1;
            } else if answered != segment.stored {
                self.problems
                    .push(format!("{name} answers with {answered} rows, and was saved with {}", segment.stored));
            }
        }
    }

    pub fn check(table: &str, recount: &Seen<Self>) -> Check {
        Check::that(format!("Rows of {table}"), "As many as brokers count in each saved segment").judge(
            recount,
            |recount| {
                let Self { rows, digested_rows, gone, problems } = recount;
                if !problems.is_empty() {
                    return Err(words::list(problems));
                }
                let digested = if digested_rows == rows { "all".to_owned() } else { words::number(*digested_rows) };
                let gone = match gone {
                    0 => String::new(),
                    _ => format!("; the table has lost or replaced {} since", count(*gone, "segment")),
                };
                Ok(format!("{}, {digested} with digests{gone}", count(*rows, "row")))
            },
        )
    }
}

/// The segments of which brokers do not give the rows on record.
pub fn miscounted(reading: &Reading, segments: &[Segment]) -> Vec<String> {
    let problem = |segment: &Segment| {
        let answered = reading.segments.get(&segment.name).map_or(0, |read| read.stored);
        let recorded = segment.rows.filter(|rows| *rows != answered)?;
        Some(format!("{} answers with {answered} of its {recorded} rows", segment.name))
    };
    segments.iter().filter_map(problem).collect()
}

/// What these segments should answer, each under its name on the target. With no snapshot, only their counts are known.
pub fn expected(saved: Option<&Reading>, recipes: Vec<Recipe>, segments: &[(String, &Segment)]) -> Reading {
    let mut expected = match saved {
        Some(saved) => Reading {
            recipes: saved.recipes.clone(),
            boundary_segments: saved.boundary_segments.clone(),
            ..Reading::default()
        },
        None => Reading { recipes, silence: Some(Silence::Unasked), ..Reading::default() },
    };
    for (name, segment) in segments {
        let rows = segment.rows.unwrap_or(0);
        let counted = SegmentReading { crc: segment.crc, stored: rows, visible: rows, ..SegmentReading::default() };
        let recorded = saved.and_then(|saved| saved.segments.get(&segment.name));
        expected.segments.insert(name.clone(), recorded.cloned().unwrap_or(counted));
    }
    expected
}

/// `skipped` counts the messages that Kafka had dropped before the table could read them again.
pub fn answers(name: &str, mut expected: Reading, found: &Reading, is_upsert: bool, skipped: u64) -> Check {
    // A comparison passes over a segment that others have deleted or replaced, but a recovery must have it.
    let is_absent = |(name, saved): &(&String, &SegmentReading)| {
        found.segments.get(*name).is_none_or(|found| found.crc != saved.crc)
    };
    let absent = Vec::from_iter(expected.segments.iter().filter(is_absent).map(|(name, _)| name));
    if !absent.is_empty() {
        return Check::that(name, "The saved rows")
            .is(Outcome::Failed, format!("The table lacks {}", words::list(absent)));
    }
    if is_upsert {
        excuse_skipped(&mut expected, found, skipped);
    }
    let labels = [if expected.silence.is_some() { "in its archive" } else { "in the snapshot" }, "on the cluster"];
    Sameness { first: &expected, second: found, change: Change::SameFiles, is_upsert, labels }.check(name.to_owned())
}

/// `doubtful` are the segments that were put back, and whose rows others may have too by now.
pub fn counted_once(doubtful: &[String]) -> Check {
    let check = Check::that("Other segments", "None with the rows of those that were put back");
    match doubtful {
        [] => check.is(Outcome::Passed, "None has their offsets, and none that may replace them has been pushed"),
        _ => check.is(
            Outcome::Unknown,
            format!("The table has changed, and may have the rows of {} twice", words::list(doubtful)),
        ),
    }
}

/// Each message that an upsert table has skipped may have hidden one row, which now shows again.
fn excuse_skipped(expected: &mut Reading, found: &Reading, mut messages: u64) {
    for (name, segment) in &mut expected.segments {
        let shown = found.segments.get(name).map_or(0, |found| found.visible);
        let excused = shown.saturating_sub(segment.visible).min(messages);
        segment.visible += excused;
        segment.visible_digest = segment.visible_digest.filter(|_| excused == 0);
        messages -= excused;
    }
}
