//! Decides whether two readings of a table are the same answers.

use super::{Filled, Reading, Replicas, SegmentReading, Silence};
use crate::{
    model::RowCounts,
    receipt::{Check, Outcome},
    seen::Seen,
    words::{self, count, number},
};

/// What lies between the two readings.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Change {
    /// The segments keep their files. One with another CRC has been replaced by somebody else.
    SameFiles,
    Rebuilt,
}

pub struct Sameness<'a> {
    pub first: &'a Reading,
    pub second: &'a Reading,
    pub change: Change,
    /// Newer rows hide older ones.
    pub is_upsert: bool,
    /// How to name the two, such as `before` and `after`.
    pub labels: [&'a str; 2],
}

/// A segment in both readings.
type Pair<'a> = (&'a String, &'a SegmentReading, &'a SegmentReading);

impl Sameness<'_> {
    /// Those that nobody else has deleted or replaced in between.
    fn pairs(&self) -> impl Iterator<Item = Pair<'_>> {
        self.first.segments.iter().filter_map(|(name, first)| {
            let second = self.second.segments.get(name)?;
            let is_ours = first.is_open || self.change == Change::Rebuilt || first.crc == second.crc;
            is_ours.then_some((name, first, second))
        })
    }

    /// The rows that the second reading lacks. It falls while a consumer catches up.
    pub fn shortfall(&self) -> u64 {
        self.pairs().map(|(_, first, second)| first.stored.saturating_sub(second.stored)).sum()
    }

    pub fn problems(&self) -> Vec<String> {
        let mut problems = Vec::from_iter(self.pairs().filter_map(|pair| self.stored_problem(pair)));
        if problems.is_empty() && self.first.silence.is_none() {
            problems.extend(self.pairs().filter_map(|pair| self.visible_problem(pair)));
            problems.extend(self.hidden_for_no_reason());
        }
        problems
    }

    fn counts(&self, first: u64, second: u64) -> String {
        format!("{} {}, and {} {}", count(first, "row"), self.labels[0], number(second), self.labels[1])
    }

    fn stored_problem(&self, (name, first, second): Pair) -> Option<String> {
        if second.stored < first.stored || (second.stored > first.stored && !first.is_open) {
            return Some(format!("{name} has {}", self.counts(first.stored, second.stored)));
        }
        if second.replicas == Replicas::Uneven {
            return Some(format!("the replicas of {name} have different numbers of rows {}", self.labels[1]));
        }
        self.value_problem((name, first, second))
    }

    fn value_problem(&self, (name, first, second): Pair) -> Option<String> {
        if second.replicas == Replicas::Differ {
            return Some(format!("the replicas of {name} answer differently {}", self.labels[1]));
        }
        let (one, other) = first.sums.first().zip(second.sums.first())?;
        let has_the_rows = second.stored == first.stored || (first.is_open && second.stored > first.stored);
        (has_the_rows && second.replicas != Replicas::Uneven && one != other)
            .then(|| format!("{name} has other values {}", self.labels[1]))
    }

    /// No wait mends that, and another look could only hide it behind another replica.
    pub fn has_other_values(&self) -> bool {
        self.pairs().any(|pair| self.value_problem(pair).is_some())
    }

    /// The second reading, with only those segments that need no further look.
    pub fn proved(&self) -> Reading {
        let right = self.pairs().filter(|pair| self.stored_problem(*pair).or(self.visible_problem(*pair)).is_none());
        let segments = right.map(|(name, _, second)| (name.clone(), second.clone())).collect();
        Reading { segments, ..self.second.clone() }
    }

    fn visible_problem(&self, (name, first, second): Pair) -> Option<String> {
        let boundary_has_moved = self.first.boundary_segments != self.second.boundary_segments;
        let may_differ = first.is_open || boundary_has_moved || (self.is_upsert && second.visible < first.visible);
        if may_differ {
            return None;
        }
        if first.visible != second.visible {
            return Some(format!("queries get from {name} {}", self.counts(first.visible, second.visible)));
        }
        let (one, other) = first.visible_digest.zip(second.visible_digest)?;
        // Rows can arrive between the count and the digest.
        let is_comparable = !self.is_upsert || one.rows == other.rows;
        (is_comparable && one != other).then(|| format!("queries get other rows of {name} {}", self.labels[1]))
    }

    /// Each row that arrives in an upsert table hides at most one.
    fn hidden_for_no_reason(&self) -> Option<String> {
        if !self.is_upsert {
            return None;
        }
        let hidden: u64 = self.pairs().map(|(_, first, second)| first.visible.saturating_sub(second.visible)).sum();
        let known: u64 = self.pairs().map(|(_, first, _)| first.stored).sum();
        let arrived = self.second.segments.values().map(|segment| segment.stored).sum::<u64>().saturating_sub(known);
        (hidden > arrived)
            .then(|| format!("queries have lost {}, and only {} arrived", count(hidden, "row"), number(arrived)))
    }

    pub fn check(&self, name: String) -> Check {
        let check = Check::that(&name, format!("The same rows {} and {}", self.labels[0], self.labels[1]));
        let problems = self.problems();
        if !problems.is_empty() {
            return check.is(Outcome::Failed, words::capitalised(&words::list(problems)));
        }
        let rows: u64 = self.pairs().map(|(_, first, _)| first.stored).sum();
        let counted = count(rows, "row");
        match &self.first.silence {
            Some(Silence::Unread(why)) => {
                check.is(Outcome::Unknown, format!("It has {counted}, but was unreadable {}. {why}", self.labels[0]))
            }
            Some(Silence::Unavailable) => {
                let found = format!("It gave no answers {}. It has the {counted} on record", self.labels[0]);
                check.is(Outcome::Passed, format!("{found}, {}", self.coverage()))
            }
            Some(Silence::Unasked) => Check::that(name, "The rows on record, alike on their replicas")
                .is(Outcome::Passed, format!("{counted}, {}", self.coverage())),
            None => {
                let blank = apart_from_blank(&self.first.blank_columns);
                check.is(Outcome::Passed, format!("{counted}, {}{blank}{}", self.coverage(), self.left_out()))
            }
        }
    }

    fn coverage(&self) -> String {
        let all: u64 = self.pairs().map(|(_, first, _)| first.stored).sum();
        let digested = || self.pairs().filter(|(_, _, second)| !second.sums.is_empty());
        let rows: u64 = digested().map(|(_, first, _)| first.stored).sum();
        let replicas = match digested().all(|(_, _, second)| second.replicas == Replicas::Agree) {
            true => "on every replica",
            false => "on the replicas that brokers chose",
        };
        match (rows * 1000).checked_div(all) {
            None | Some(1000) => format!("equal in every column {replicas}"),
            Some(permille) => {
                format!("and a sample of {}.{}% is equal in every column {replicas}", permille / 10, permille % 10)
            }
        }
    }

    fn left_out(&self) -> String {
        match self.first.segments.len() - self.pairs().count() {
            0 => String::new(),
            gone => format!("; others have deleted or replaced {} meanwhile", count(gone, "segment")),
        }
    }

    /// The finished segments in which the recipe at this place gives another sum. All of them for `None`.
    pub fn changed_in(&self, recipe: Option<usize>) -> Vec<String> {
        let has_changed = |first: &SegmentReading, second: &SegmentReading| {
            let is_digested = !first.sums.is_empty() && !second.is_open;
            is_digested
                && recipe.is_none_or(|at| first.sums.get(at).is_some_and(|old| Some(old) != second.sums.get(at)))
        };
        self.pairs().filter(|(_, first, second)| has_changed(first, second)).map(|(name, ..)| name.clone()).collect()
    }
}

/// Ends a check's text, if it has left out columns in which a consumer had only defaults.
pub fn apart_from_blank(columns: &[String]) -> String {
    match columns {
        [] => String::new(),
        _ => format!("; consumers had only defaults in {}, which may have been filled in since", words::list(columns)),
    }
}

/// `unlike` counts the rows in each segment that lack the promised value.
pub fn filled_columns(table: &str, filled: &Filled, unlike: &Seen<RowCounts>) -> Check {
    let name = format!("{} in {table}", filled.term.column);
    Check::that(name, "Its default, or what its formula gives").judge(unlike, |unlike| {
        match unlike.values().sum::<u64>() {
            0 => Ok("The expected value in every row".to_owned()),
            rows => Err(format!("Another value in {} of {}", count(rows, "row"), count(unlike.len(), "segment"))),
        }
    })
}
