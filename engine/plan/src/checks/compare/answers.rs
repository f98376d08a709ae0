//! What both brokers are asked about each column, and where their answers part.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Time, model::Definition};

pub const MAX_BUCKETS: usize = 20_000;
const MAX_COLUMNS: usize = 200;
const MOST_LISTED: usize = 100;
/// Two healthy consumers are a moment apart: by some rows, or by some times those that came during the comparison.
const LAG_ROWS: u64 = 100;
const LAG_FACTOR: u64 = 10;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Bucket {
    Hour,
    #[default]
    Day,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Measure {
    pub column: String,
    /// A sum, or else an estimate of the distinct values, which is the same for the same values.
    pub sums: bool,
    pub many_valued: bool,
    whole: bool,
}

pub struct Question {
    /// The time column with its format, and the buckets to cut it into.
    pub time: Option<(String, String, Bucket)>,
    pub measures: Vec<Measure>,
    pub skipped: Vec<String>,
}

/// By the start of each bucket in milliseconds: the count of rows, then each measure.
pub type Buckets = BTreeMap<i64, Vec<f64>>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Difference {
    /// Absent for a table with no time column.
    pub bucket: Option<Time>,
    pub rows: [u64; 2],
    /// The columns whose aggregates differ.
    pub columns: Vec<String>,
    /// Rows arrived in it during the comparison, and enough of them to explain the difference.
    pub arriving: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Answers {
    pub by: Option<Bucket>,
    pub rows: [u64; 2],
    pub columns: u64,
    /// Columns that one side lacks, that differ in type, or that have no aggregate.
    pub skipped: Vec<String>,
    pub buckets: u64,
    pub differing: u64,
    pub arriving: u64,
    /// The oldest of those that differ or are arriving.
    pub differences: Vec<Difference>,
}

fn fields(definition: &Definition) -> BTreeMap<&str, &Value> {
    let lists = ["dimensionFieldSpecs", "metricFieldSpecs", "dateTimeFieldSpecs", "complexFieldSpecs"];
    let all = lists.into_iter().filter_map(|list| definition.schema[list].as_array()).flatten();
    all.filter_map(|field| Some((field["name"].as_str()?, field))).collect()
}

impl Question {
    pub fn of(left: &Definition, right: &Definition, by: Bucket) -> Self {
        let ours = fields(left);
        let theirs = fields(right);
        let many_valued = |field: &Value| field["singleValueField"] == false;
        let shared = |name: &str| {
            let field = *ours.get(name)?;
            let other = *theirs.get(name)?;
            (field["dataType"] == other["dataType"]
                && field["format"] == other["format"]
                && many_valued(field) == many_valued(other))
            .then_some(field)
        };
        let measure = |name: &str| {
            let field = shared(name)?;
            let (sums, whole) = match field["dataType"].as_str()? {
                "INT" | "LONG" | "TIMESTAMP" | "BOOLEAN" => (true, true),
                "FLOAT" | "DOUBLE" | "BIG_DECIMAL" => (true, false),
                "STRING" | "JSON" => (false, true),
                _ => return None,
            };
            Some(Measure { column: name.to_owned(), sums, many_valued: many_valued(field), whole })
        };
        let mut measures = Vec::new();
        let mut skipped = Vec::new();
        for name in BTreeSet::from_iter(ours.keys().chain(theirs.keys()).copied()) {
            match measure(name).filter(|_| measures.len() < MAX_COLUMNS) {
                Some(measure) => measures.push(measure),
                None => skipped.push(name.to_owned()),
            }
        }
        let column = left.configs.values().find_map(|config| config.0["segmentsConfig"]["timeColumnName"].as_str());
        let time = column.and_then(|name| Some((name.to_owned(), shared(name)?["format"].as_str()?.to_owned(), by)));
        Self { time, measures, skipped }
    }

    /// The left table is asked before and after the right one, which shows where rows are arriving.
    pub fn weigh(&self, before: &Buckets, right: &Buckets, after: &Buckets) -> Answers {
        let rows =
            |figures: Option<&Vec<f64>>| figures.and_then(|figures| figures.first()).map_or(0, |rows| *rows as u64);
        let parted = |a: Option<&Vec<f64>>, b: Option<&Vec<f64>>| {
            let figure = |figures: Option<&Vec<f64>>, at: usize| {
                figures.and_then(|figures| figures.get(at + 1)).copied().unwrap_or(0.0)
            };
            let columns = self
                .measures
                .iter()
                .enumerate()
                .filter(|(at, measure)| !measure.agrees(figure(a, *at), figure(b, *at)));
            let columns: Vec<String> = columns.map(|(_, measure)| measure.column.clone()).collect();
            (rows(a) != rows(b) || !columns.is_empty()).then_some(columns)
        };
        let starts: BTreeSet<i64> = [before, right, after].into_iter().flat_map(Buckets::keys).copied().collect();
        let difference = |start: &i64| {
            let [before, right, after] = [before, right, after].map(|buckets| buckets.get(start));
            parted(before, right)?;
            let explained = LAG_ROWS + LAG_FACTOR * rows(after).abs_diff(rows(before));
            Some(Difference {
                bucket: self.time.as_ref().and_then(|_| Time::from_timestamp_millis(*start)),
                rows: [rows(after), rows(right)],
                columns: parted(after, right)?,
                arriving: parted(before, after).is_some() && rows(after).abs_diff(rows(right)) <= explained,
            })
        };
        let mut differences: Vec<Difference> = starts.iter().filter_map(difference).collect();
        let arriving = differences.iter().filter(|difference| difference.arriving).count() as u64;
        let differing = differences.len() as u64 - arriving;
        differences.truncate(MOST_LISTED);
        Answers {
            by: self.time.as_ref().map(|(_, _, by)| *by),
            rows: [after, right].map(|buckets| buckets.values().map(|figures| rows(Some(figures))).sum()),
            columns: self.measures.len() as u64,
            skipped: self.skipped.clone(),
            buckets: starts.len() as u64,
            differing,
            arriving,
            differences,
        }
    }
}

impl Measure {
    fn agrees(&self, a: f64, b: f64) -> bool {
        // Pinot adds in floating point, so only whole numbers up to here are exact in any order.
        const EXACT_UP_TO: f64 = (1_u64 << 52) as f64;
        const TOLERANCE: f64 = 1e-9;
        let size = a.abs().max(b.abs());
        a.total_cmp(&b).is_eq()
            || (a - b).abs() <= if self.whole && size < EXACT_UP_TO { 0.0 } else { TOLERANCE * size }
    }
}

impl Answers {
    pub fn bucket_noun(&self) -> &'static str {
        if self.by == Some(Bucket::Hour) { "hour" } else { "day" }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::{TableConfig, TableType};

    fn table(extra: &str) -> Definition {
        let schema = json!({
            "dimensionFieldSpecs": [{"name": extra, "dataType": "STRING"}, {"name": "raw", "dataType": "BYTES"}],
            "metricFieldSpecs": [{"name": "count", "dataType": "INT"}, {"name": "price", "dataType": "DOUBLE"}],
            "dateTimeFieldSpecs": [{"name": "ts", "dataType": "LONG", "format": "1:SECONDS:EPOCH"}],
        });
        Definition {
            schema,
            configs: [(TableType::Offline, TableConfig(json!({"segmentsConfig": {"timeColumnName": "ts"}})))].into(),
        }
    }

    #[test]
    fn a_difference_names_its_bucket_and_column_unless_rows_are_arriving() {
        let question = Question::of(&table("a"), &table("b"), Bucket::Day);
        assert_eq!(question.skipped, ["a", "b", "raw"]);
        let buckets = |count: f64, price: f64, newest: f64| {
            Buckets::from([(0, vec![5.0, count, price, 1.0]), (9, vec![newest, 1.0, 1.0, 1.0])])
        };
        let same = question.weigh(&buckets(1e12, 0.3, 1.0), &buckets(1e12, 0.1 + 0.2, 2.0), &buckets(1e12, 0.3, 3.0));
        assert_eq!((same.differing, same.arriving, same.rows), (0, 1, [8, 7]));
        let other = question.weigh(&buckets(1e12, 0.3, 1.0), &buckets(1e12 + 1.0, 0.3, 1.0), &buckets(1e12, 0.3, 1.0));
        assert_eq!((other.differing, &other.differences[0].columns[..]), (1, &["count".to_owned()][..]));
        for copied in [0.0, 2e6] {
            let far =
                question.weigh(&buckets(1.0, 1.0, 1e6), &buckets(1.0, 1.0, copied), &buckets(1.0, 1.0, 1e6 + 50.0));
            assert_eq!((far.differing, far.arriving), (1, 0));
        }
        let lacking = question.weigh(&buckets(1.0, 1.0, 1.0), &Buckets::new(), &buckets(1.0, 1.0, 1.0));
        assert_eq!((lacking.differing, lacking.differences[0].rows), (2, [5, 0]));
    }
}
