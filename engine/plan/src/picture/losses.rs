//! Notices a dropped table, and the deletion of much of one. Neither leaves a trace in the cluster's records.

use chrono::TimeDelta;

use super::Segments;
use crate::{
    Time,
    model::{Amount, Facts, TableConfig, TableType},
};

/// Deletions that follow each other within this time count as one.
const ONE_DELETION: TimeDelta = TimeDelta::minutes(10);
const FEWEST_SEGMENTS: u64 = 2;
const LEAST_SHARE: f64 = 0.25;
/// With so many, their share does not matter.
const MANY_SEGMENTS: u64 = 1000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Loss {
    /// With its type.
    pub table: String,
    pub at: Time,
    pub lost: Amount,
    /// The segments that it had before. Absent if the table has been dropped.
    pub out_of: Option<u64>,
}

impl Loss {
    /// Nothing is known of what the table had.
    pub fn unwatched_drop(table: String, at: Time) -> Self {
        Self { table, at, lost: Amount::default(), out_of: None }
    }
}

/// The recent deletions of one table.
#[derive(Debug, Default)]
pub(super) struct Deletions {
    first_at: Time,
    last_at: Time,
    lost: Amount,
}

impl Deletions {
    /// Returns a loss if the deletions have come to a large part of the table.
    pub fn add(&mut self, table: &str, lost: Amount, left: u64, now: Time) -> Option<Loss> {
        if lost.segments == 0 {
            return None;
        }
        if now - self.last_at > ONE_DELETION {
            *self = Self { first_at: now, ..Self::default() };
        }
        self.last_at = now;
        self.lost += lost;
        let deleted = self.lost.segments;
        let out_of = deleted + left;
        let is_much = deleted >= FEWEST_SEGMENTS && deleted as f64 >= out_of as f64 * LEAST_SHARE;
        let loss = || Loss { table: table.to_owned(), at: self.first_at, lost: self.lost, out_of: Some(out_of) };
        (is_much || left == 0 || deleted >= MANY_SEGMENTS).then(loss)
    }
}

/// The finished segments that `after` lacks, but for those that retention or newer segments account for.
pub(super) fn deleted(before: &Segments, after: &Segments, config: &TableConfig, kind: TableType, now: Time) -> Amount {
    let positions = before.layout().names().positions_in(after.layout().names());
    let gone = positions.enumerate().filter(|(at, position)| position.is_none() && !before.is_open(*at));
    let gone: Vec<Option<Facts>> = gone.map(|(at, _)| before.facts(at)).collect();
    // Compaction deletes the segments whose rows have all been superseded.
    let compacts = config.tasks().any(|task| task.starts_with("UpsertCompact"));
    // Without their records, the work of retention or a task cannot be told from a loss.
    let may_be_routine =
        before.records.is_none() && (config.retention_millis(kind).is_some() || replaces_segments(config));
    if gone.is_empty() || ((may_be_routine || compacts) && !after.is_empty()) {
        return Amount::default();
    }
    let expiry = config.retention_millis(kind).map(|retention| now.timestamp_millis() - retention);
    let is_expired = |facts: &Facts| facts.end_millis.get().zip(expiry).is_some_and(|(end, expiry)| end < expiry);
    let successors = replaces_segments(config).then(|| Successors::of(after));
    let rounding = config.merge_rounding_millis();
    let is_replaced = |facts: &Facts| successors.as_ref().is_some_and(|successors| successors.cover(facts, rounding));
    let is_accounted_for = |facts: &Facts| facts.rows.count() == Some(0) || is_expired(facts) || is_replaced(facts);
    let unexplained = gone.into_iter().filter(|facts| !facts.as_ref().is_some_and(is_accounted_for));
    unexplained.map(|facts| Amount::one(facts.and_then(|facts| facts.rows.count()), None)).sum()
}

/// Whether Pinot deletes segments of it after others have taken their place.
fn replaces_segments(config: &TableConfig) -> bool {
    let pushes = &config.0["ingestionConfig"]["batchIngestionConfig"];
    config.tasks().next().is_some() || crate::model::flag(&pushes["consistentDataPush"])
}

/// The finished segments that are left, newest first.
struct Successors(Vec<Facts>);

impl Successors {
    /// More are not looked at, which bounds the work.
    const NEWEST: usize = 2000;

    fn of(segments: &Segments) -> Self {
        let mut all: Vec<Facts> = (0..segments.len()).filter_map(|at| segments.facts(at)).collect();
        all.retain(|facts| facts.status.is_complete());
        all.sort_by_key(|facts| std::cmp::Reverse(facts.arrived_millis));
        all.truncate(Self::NEWEST);
        Self(all)
    }

    /// Whether a newer segment has rows of the same times.
    fn cover(&self, old: &Facts, rounding_millis: i64) -> bool {
        let mut newer = self.0.iter().take_while(|new| new.arrived_millis > old.arrived_millis);
        let rounded_start = old.start_millis.get().map(|start| start.saturating_sub(rounding_millis));
        newer.any(|new| new.start_millis <= old.end_millis && rounded_start <= new.end_millis.get())
    }
}
