//! Keeps a scan of a production table bounded and gentle.

use std::time::Duration;

use crate::{
    model::Segment,
    words::{duration, rounded},
};

/// A job digests at most about this many rows, unless it is told to digest all.
const BUDGET_ROWS: u64 = 200_000_000;
/// The same for a job that nobody has planned in Decant. Pinot's relocator can start one every hour.
const UNPLANNED_BUDGET_ROWS: u64 = 10_000_000;
/// For one query.
pub const BATCH_ROWS: u64 = 5_000_000;
const BATCH_SEGMENTS: usize = 500;
/// About what two cores manage on five columns. It is only for the estimate in a plan.
const ROWS_PER_SECOND: u64 = 2_000_000;
const LONGEST_REST: u32 = 16;

/// The scan of all of a job's tables.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Scan {
    pub rows: u64,
}

impl Scan {
    pub fn is_sampled(self) -> bool {
        self.rows > BUDGET_ROWS
    }

    /// Of each table's rows.
    pub fn share(self, digests_all: bool) -> f64 {
        if digests_all || !self.is_sampled() { 1.0 } else { BUDGET_ROWS as f64 / self.rows as f64 }
    }

    pub fn unplanned_share(self) -> f64 {
        (UNPLANNED_BUDGET_ROWS as f64 / self.rows as f64).min(1.0)
    }

    /// Completes "Digest …".
    pub fn text(self) -> String {
        if !self.is_sampled() {
            return self.whole_text();
        }
        let sample = Self { rows: BUDGET_ROWS };
        let share = format!("{} of {} rows", rounded(sample.rows), rounded(self.rows));
        format!("a sample of {share} in about {}, or all in {}", sample.time(), self.time())
    }

    /// The same, for a scan that never takes a sample.
    pub fn whole_text(self) -> String {
        format!("{} rows, in about {}", rounded(self.rows), self.time())
    }

    fn time(self) -> String {
        duration(self.rows.div_ceil(ROWS_PER_SECOND).max(1))
    }
}

/// Segments with about `share` of the rows, evenly spread over partitions and over time. The first is always among them.
pub fn sample(segments: &[Segment], share: f64) -> Vec<String> {
    let mut ordered = Vec::from_iter(segments.iter().filter(|segment| segment.status.is_complete()));
    ordered.sort_by_key(|segment| (segment.llc().map(|name| name.partition), segment.end_millis, &segment.name));
    let mut chosen = Vec::new();
    let mut passed = 0;
    let mut taken = 0;
    for segment in ordered {
        let rows = segment.rows.unwrap_or(1);
        if taken as f64 <= passed as f64 * share {
            chosen.push(segment.name.clone());
            taken += rows;
        }
        passed += rows;
    }
    chosen
}

/// Puts neighbours together for as long as their rows stay within `most_rows`. Gives each batch with its rows.
pub fn batches<T>(items: impl IntoIterator<Item = (T, u64)>, most_rows: u64) -> Vec<(Vec<T>, u64)> {
    let mut batches: Vec<(Vec<T>, u64)> = Vec::new();
    for (item, rows) in items {
        match batches.last_mut() {
            Some((batch, total)) if *total + rows <= most_rows && batch.len() < BATCH_SEGMENTS => {
                batch.push(item);
                *total += rows;
            }
            _ => batches.push((vec![item], rows)),
        }
    }
    batches
}

/// How long to rest after a batch, as a multiple of the time that it took.
/// `usual` is the table's response time before the scan, and `now` is that during the batch.
pub fn next_rest(last: u32, usual: Duration, now: Duration) -> u32 {
    let is_slow = now > usual * 3 + Duration::from_millis(250);
    if is_slow { (last * 2).clamp(1, LONGEST_REST) } else { last / 2 }
}
