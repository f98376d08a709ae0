//! What one half of a table answered, segment by segment.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::{
    Segment, SegmentStatus,
    digest::{Digest, Recipe},
};

/// For a segment that gave no answer by a recipe. No rows add up to it.
const NO_SUM: i64 = i64::MIN;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub recipes: Vec<Recipe>,
    pub segments: BTreeMap<String, SegmentReading>,
    /// The segments of a hybrid table's offline half, which set its time boundary.
    pub boundary_segments: Vec<(String, Option<i64>)>,
    /// A consuming segment's rows change places when it commits.
    pub sorts_rows: bool,
    /// The columns in which a consuming segment had only the default. Its consumer may be older than they are, and
    /// the next one fills them in.
    pub blank_columns: Vec<String>,
    /// Why it gave no answers. The counts are then those of the segments' records.
    pub silence: Option<Silence>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Silence {
    /// It was disabled, or had segments that no replica served. So there were no answers to keep.
    Unavailable,
    Unread(String),
    /// The work had begun before Decant followed it, or an older release began it.
    Unasked,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SegmentReading {
    pub crc: Option<i64>,
    /// It is consuming.
    pub is_open: bool,
    /// The digest takes only so many of its rows, since more arrive, or have since the first reading.
    pub first_rows: Option<u64>,
    pub stored: u64,
    /// The rows that an ordinary query gets.
    pub visible: u64,
    /// One for each recipe. Empty unless it is in the sample.
    pub sums: Vec<i64>,
    /// Only where queries get some of its rows, and not all.
    pub visible_digest: Option<Digest>,
    pub replicas: Replicas,
}

/// What a segment's digests say about its replicas, from best to worst.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Replicas {
    /// Each that was asked for has answered, and alike.
    #[default]
    Agree,
    /// The answers are alike, but Pinot does not show that each replica gave one.
    Unnamed,
    /// They have different numbers of rows, as they do while one loads or catches up.
    Uneven,
    Differ,
}

impl SegmentReading {
    /// Adds the sum of the next recipe, from what replicas have answered.
    pub fn add_sum(&mut self, digests: &[Digest], has_heard_all: bool) {
        let is_first = self.sums.is_empty();
        let shortest = digests.iter().min_by_key(|digest| digest.rows).copied().unwrap_or_default();
        let is_behind = self.first_rows.is_some_and(|wanted| shortest.rows < wanted);
        // A segment that has gone since it was counted shows as no rows.
        if is_first && (is_behind || self.first_rows.is_none()) {
            self.stored = shortest.rows;
        }
        self.sums.push(if shortest.rows == 0 { NO_SUM } else { shortest.sum });

        let rows_of_each = self.first_rows.map_or(shortest.rows, |wanted| wanted.min(shortest.rows));
        let replicas = if digests.iter().any(|digest| digest.rows != rows_of_each) {
            Replicas::Uneven
        } else if digests.iter().any(|digest| digest.sum != shortest.sum) {
            Replicas::Differ
        } else if has_heard_all {
            Replicas::Agree
        } else {
            Replicas::Unnamed
        };
        self.replicas = self.replicas.max(replicas);
    }

    /// Arriving rows only ever hide others, so the replica that shows most is the one to judge.
    pub fn add_visible(&mut self, digests: &[Digest]) {
        self.visible_digest = digests.iter().max_by_key(|digest| digest.rows).copied();
        self.visible = self.visible.max(self.visible_digest.map_or(0, |digest| digest.rows));
    }

    pub fn forget_digests(&mut self) {
        self.sums.clear();
        self.visible_digest = None;
        self.replicas = Replicas::default();
    }
}

impl Reading {
    /// The finished segments with rows, and how many each has.
    pub fn finished(&self) -> impl Iterator<Item = (&String, u64)> {
        let with_rows = self.segments.iter().filter(|(_, segment)| !segment.is_open && segment.stored > 0);
        with_rows.map(|(name, segment)| (name, segment.stored))
    }

    pub fn digested(&self) -> impl Iterator<Item = &String> {
        self.segments.iter().filter(|(_, segment)| !segment.sums.is_empty()).map(|(name, _)| name)
    }

    /// Has the digests take the rows that each consuming segment has now. Returns those segments.
    pub fn fix_first_rows(&mut self) -> Vec<String> {
        let mut consuming = Vec::new();
        for (name, segment) in self.segments.iter_mut().filter(|(_, segment)| segment.is_open) {
            segment.first_rows = Some(segment.stored);
            consuming.push(name.clone());
        }
        consuming
    }

    /// Has the digests take the rows that those of `first` took.
    pub fn take_rows_like(&mut self, first: &Self) {
        self.blank_columns.clone_from(&first.blank_columns);
        for (name, segment) in &mut self.segments {
            segment.first_rows = first.segments.get(name).filter(|old| old.is_open).map(|old| old.stored);
        }
    }

    /// For the segments with `first_rows`. They have only one, since a second query could reach a consumer that is
    /// further behind.
    pub fn consuming_recipe(&self) -> Recipe {
        let mut recipe = self.recipes[0].clone();
        recipe.terms.retain(|term| !self.blank_columns.contains(&term.column));
        recipe
    }

    /// For a table that sorts: a segment that has committed with more rows has other first ones.
    pub fn forget_sorted(&mut self, listed: &[Segment]) {
        for record in listed.iter().filter(|record| record.status != SegmentStatus::InProgress) {
            let Some(segment) = self.segments.get_mut(&record.name) else { continue };
            if segment.first_rows.is_some_and(|rows| Some(rows) != record.rows) {
                segment.forget_digests();
            }
        }
    }

    /// Takes over the digests of an earlier look, for the segments that have not changed since.
    pub fn keep_digests_of(&mut self, earlier: &Self) {
        if earlier.recipes != self.recipes || earlier.blank_columns != self.blank_columns {
            return;
        }
        for (name, segment) in &mut self.segments {
            let Some(old) = earlier.segments.get(name) else { continue };
            let counts = |of: &SegmentReading| (of.crc, of.is_open, of.first_rows, of.stored, of.visible);
            if counts(old) == counts(segment) {
                segment.clone_from(old);
            }
        }
    }
}
