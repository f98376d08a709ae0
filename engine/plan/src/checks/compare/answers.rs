//! What both tables are asked, and where their answers part.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{RowPair, Verdict};
use crate::{
    Time,
    model::{
        Definition,
        digest::{Clock, Grain, Groups, Term},
        structure::{column, columns},
    },
    words::{self, count, number},
};

/// Of buckets, and of rows.
pub const MOST_LISTED: usize = 100;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Bucket {
    Hour,
    #[default]
    Day,
}

pub struct Question {
    /// Absent for tables with no time column in common.
    pub buckets: Option<Grain>,
    /// The columns that both have, with one type.
    pub terms: Vec<Term>,
    pub unmatched: Vec<String>,
}

impl Question {
    pub fn of(left: &Definition, right: &Definition, by: Bucket) -> Self {
        let shared = |name: &str| {
            let one = column(&left.schema, name)?;
            let other = column(&right.schema, name)?;
            (Term::of(one) == Term::of(other) && one.counts_time_like(other)).then_some(one)
        };
        let names = BTreeSet::from_iter(columns(&left.schema).chain(columns(&right.schema)).map(|column| column.name));
        let time_column =
            left.configs.values().find_map(|config| config.0["segmentsConfig"]["timeColumnName"].as_str());
        let minutes = if by == Bucket::Hour { 60 } else { 24 * 60 };
        Self {
            buckets: time_column.and_then(|name| Some(Grain { clock: Clock::of(shared(name)?)?, minutes })),
            terms: names.iter().filter_map(|name| shared(name)).map(Term::of).collect(),
            unmatched: names.iter().filter(|name| shared(name).is_none()).map(|name| (*name).to_owned()).collect(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Difference {
    /// Absent for a table with no time column.
    pub bucket: Option<Time>,
    pub rows: [u64; 2],
    /// Those in which the rows that are shown differ.
    pub columns: Vec<String>,
    /// Its rows differ only by messages that a paused side has yet to read.
    pub arriving: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Answers {
    pub by: Option<Bucket>,
    pub rows: [u64; 2],
    pub columns: u64,
    /// Columns that one side lacks, or has with another type. They are a difference.
    pub skipped: Vec<String>,
    pub buckets: u64,
    pub differing: u64,
    pub arriving: u64,
    /// The oldest of those that differ or are arriving.
    pub differences: Vec<Difference>,
    /// The compared columns, in the order of the cells of `shown`.
    #[serde(default)]
    pub column_names: Vec<String>,
    /// Up to 100 of the rows that differ.
    #[serde(default)]
    pub shown: Vec<RowPair>,
    /// The rows that were found on one side only. The search ends soon after there are enough to show.
    #[serde(default)]
    pub only_on: [u64; 2],
    /// How far each side has read beyond the other, which is paused.
    #[serde(default)]
    pub leads: [Lead; 2],
    /// The segments whose replicas differ from each other. They are looked for if nothing else differs.
    #[serde(default)]
    pub odd_segments: [Vec<String>; 2],
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Lead {
    pub messages: u64,
    /// Those of them that share a segment with rows that both have read. The others were left out.
    pub compared: u64,
    /// Whether each message is one more row, and changes no other.
    pub adds_one_row_each: bool,
}

impl Answers {
    pub fn bucket_noun(&self) -> &'static str {
        if self.by == Some(Bucket::Hour) { "hour" } else { "day" }
    }

    /// Whether more rows are on one side only than the leads can explain.
    pub fn exceeds_leads(&self) -> bool {
        [0, 1].into_iter().any(|side| {
            let other = self.leads[1 - side];
            let superseded = if other.adds_one_row_each { 0 } else { other.compared };
            self.only_on[side] > self.leads[side].compared + superseded
        })
    }

    pub fn judge(&self) -> (Verdict, String) {
        let lead = self.leads[0].messages + self.leads[1].messages;
        let is_explained = [0, 1].into_iter().all(|side| {
            let Lead { compared, adds_one_row_each, .. } = self.leads[side];
            self.only_on[side] == compared && (adds_one_row_each || compared == 0)
        });
        if self.exceeds_leads() {
            let summary = match self.by {
                Some(_) => format!(" in {} of {}", number(self.differing), count(self.buckets, self.bucket_noun())),
                None => String::new(),
            };
            return (Verdict::Different, format!("Their answers differ{summary}.{}", self.unmatched_columns()));
        }
        if !self.skipped.is_empty() {
            return (Verdict::Different, self.unmatched_columns().trim_start().to_owned());
        }
        if let Some(side) = self.odd_segments.iter().position(|segments| !segments.is_empty()) {
            let odd = words::list(&self.odd_segments[side]);
            let table = ["first", "second"][side];
            return (Verdict::Different, format!("In the {table} table, the replicas of {odd} answer differently."));
        }
        if lead == 0 {
            return (Verdict::Same, format!("Both give the same answers over {}.", count(self.rows[0], "row")));
        }
        let behind = format!("A paused side has {} yet to read", count(lead, "message"));
        if is_explained {
            return (Verdict::Arriving, format!("Both give the same answers as far as both have read. {behind}."));
        }
        (Verdict::Unknown, format!("{behind}, and those are not one row each. Let it catch up, then compare again."))
    }

    fn unmatched_columns(&self) -> String {
        match &self.skipped[..] {
            [] => String::new(),
            columns => format!(" One side lacks {}, or has another type for that.", words::list(columns)),
        }
    }
}

/// The keys at which two readings differ, each with the larger of its two counts of rows.
pub fn differing([left, right]: &[Groups; 2]) -> Vec<(i64, u64)> {
    let rows = |groups: &Groups, key| groups.get(key).map_or(0, |digest| digest.rows);
    let keys = BTreeSet::from_iter(left.keys().chain(right.keys()));
    let keys = keys.into_iter().filter(|key| left.get(key) != right.get(key));
    keys.map(|key| (*key, rows(left, key).max(rows(right, key)))).collect()
}

/// For each side, the hashes of the rows that only it has, with their counts. Both readings are by hash, and between
/// them each side has passed the other's offsets. So a row that was merely on its way, or has been superseded since,
/// is not among them.
pub fn lasting(first: &[Groups; 2], second: &[Groups; 2]) -> [Vec<(i64, u64)>; 2] {
    [0, 1].map(|side| {
        let surplus = |hash: &i64| {
            let rows = |reading: &[Groups; 2], side: usize| reading[side].get(hash).map_or(0, |digest| digest.rows);
            let always_here = rows(first, side).min(rows(second, side));
            let ever_there = rows(first, 1 - side).max(rows(second, 1 - side));
            (always_here > ever_there).then(|| (*hash, always_here - ever_there))
        };
        first[side].keys().filter_map(surplus).collect()
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::{TableConfig, TableType, digest::Digest};

    fn table(extra: &str, count_type: &str) -> Definition {
        let schema = json!({
            "dimensionFieldSpecs": [{"name": extra, "dataType": "STRING"}, {"name": "raw", "dataType": "BYTES"}],
            "metricFieldSpecs": [{"name": "count", "dataType": count_type}],
            "dateTimeFieldSpecs": [{"name": "ts", "dataType": "LONG", "format": "1:SECONDS:EPOCH"}],
        });
        let config = TableConfig(json!({"segmentsConfig": {"timeColumnName": "ts"}}));
        Definition { schema, configs: [(TableType::Offline, config)].into() }
    }

    #[test]
    fn a_missing_or_retyped_column_is_a_difference() {
        let question = Question::of(&table("a", "INT"), &table("b", "LONG"), Bucket::Day);
        assert_eq!(question.unmatched, ["a", "b", "count"]);
        assert_eq!(Answers { skipped: question.unmatched, ..Answers::default() }.judge().0, Verdict::Different);
    }

    #[test]
    fn only_a_row_that_stays_on_one_side_is_a_difference() {
        let rows = |hashes: &[i64]| Groups::from_iter(hashes.iter().map(|hash| (*hash, Digest { rows: 1, sum: 0 })));
        // 1 is lost, 2 is on its way, 3 gets superseded, 4 is a stranger, and 5 is too new to judge.
        let found = lasting(&[rows(&[1, 2, 3]), rows(&[4])], &[rows(&[1, 2, 5]), rows(&[2, 4])]);
        assert_eq!(found, [vec![(1, 1)], vec![(4, 1)]]);
    }

    #[test]
    fn a_lead_explains_exactly_its_own_rows() {
        let verdict = |only_on, adds_one_row_each| {
            let leads = [Lead { messages: 30, compared: 10, adds_one_row_each }, Lead::default()];
            Answers { only_on, leads, ..Answers::default() }.judge().0
        };
        assert_eq!(verdict([10, 0], true), Verdict::Arriving);
        assert_eq!(verdict([11, 0], true), Verdict::Different);
        assert_eq!(verdict([10, 1], true), Verdict::Different);
        assert_eq!(verdict([9, 0], true), Verdict::Unknown);
        assert_eq!(verdict([10, 4], false), Verdict::Unknown);
        assert_eq!(verdict([10, 11], false), Verdict::Different);
    }
}
