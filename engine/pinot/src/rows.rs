//! Counts, digests and fetches a table's rows. Tables are named without their type.

use std::time::{Duration, Instant};

use decant_plan::{
    model::{
        RowCounts, TableType, ValueTest,
        digest::{Digest, FetchedRow, Grouping, Groups, HashFunction, Recipe, ReplicaDigest, RowFilter, Scope},
        integer,
    },
    words::number,
};
use serde_json::Value;

use crate::{
    Pinot, PinotError, Result,
    query::{Answer, Query},
    sql::{self, identifier, literal},
};

/// How many names of segments go into one query.
pub const SEGMENTS_PER_QUERY: usize = 500;
const MOST_GROUPS: usize = 100_000;
/// A query gets one more second for so many rows, which is far slower than any server.
const SLOWEST_ROWS_PER_SECOND: u64 = 50_000;
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
const LONGEST_CELL: usize = 300;

/// Some rows of a table.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub table: &'a str,
    pub scope: Scope,
    pub filters: &'a [RowFilter],
    pub recipe: &'a Recipe,
    /// About how many must be scanned, which sets the time limit.
    pub expected: u64,
}

impl Rows<'_> {
    fn query(&self, select: &str, rest: &str) -> Query<'_> {
        let rest = format!("{}{rest}", sql::where_clause(self.filters, self.recipe));
        let mut query = Query::new(self.table, self.scope, select, &rest);
        query.timeout += Duration::from_secs(self.expected / SLOWEST_ROWS_PER_SECOND);
        query.is_heavy = true;
        query
    }
}

impl Pinot {
    /// The rows in each of these segments that pass the filters. One with none has no entry.
    pub async fn count_by_segment(&self, rows: Rows<'_>, segments: &[String]) -> Result<RowCounts> {
        let mut counts = RowCounts::new();
        for batch in segments.chunks(SEGMENTS_PER_QUERY) {
            let filters = &[&[RowFilter::Segments(batch.to_vec())], rows.filters].concat();
            for (key, digest) in self.grouped(Rows { filters, ..rows }, &["$segmentName"], false).await? {
                counts.insert(text(&key[0]), digest.rows);
            }
        }
        Ok(counts)
    }

    /// Each segment answers from the one replica that the broker chooses.
    pub async fn digest_by_segment(&self, rows: Rows<'_>) -> Result<Vec<ReplicaDigest>> {
        let groups = self.grouped(rows, &["$segmentName", "$hostName"], true).await?.into_iter();
        Ok(groups.map(|(key, digest)| ReplicaDigest { segment: text(&key[0]), host: text(&key[1]), digest }).collect())
    }

    pub async fn digest(&self, rows: Rows<'_>, grouping: &Grouping) -> Result<Groups> {
        let key = sql::group_key(grouping, rows.recipe);
        // A row's hash is its own digest.
        let with_sum = *grouping != Grouping::Hash;
        let mut groups = Groups::new();
        for (name, digest) in self.grouped(rows, &[key.as_deref().unwrap_or("$segmentName")], with_sum).await? {
            let key = if key.is_some() { whole_number(&name[0])? } else { 0 };
            *groups.entry(key).or_default() += digest;
        }
        Ok(groups)
    }

    async fn grouped(&self, rows: Rows<'_>, keys: &[&str], with_sum: bool) -> Result<Vec<(Vec<Value>, Digest)>> {
        let key = keys.join(", ");
        let sum = if with_sum { format!(", SUM({})", sql::row_hash(rows.recipe)) } else { String::new() };
        let query = rows.query(&format!("{key}, COUNT(*){sum}"), &format!(" GROUP BY {key} LIMIT {MOST_GROUPS}"));
        read_groups(rows.table, keys.len(), self.query(&query).await?)
    }

    pub async fn fetch_rows(&self, rows: Rows<'_>, limit: usize) -> Result<Vec<FetchedRow>> {
        let terms = &rows.recipe.terms;
        let cells = terms.iter().map(|term| format!(", {}, {}", sql::cell(term), sql::is_null(&term.column)));
        let select = format!("{}{}", sql::row_hash(rows.recipe), String::from_iter(cells));
        let mut fetched = Vec::new();
        for row in self.query(&rows.query(&select, &format!(" LIMIT {limit}"))).await?.rows {
            let cell = |at: usize| (row[2 * at + 2] != true).then(|| readable(&row[2 * at + 1]));
            fetched.push(FetchedRow { hash: whole_number(&row[0])?, cells: (0..terms.len()).map(cell).collect() });
        }
        Ok(fetched)
    }

    /// The fastest hash that the table's servers have.
    pub async fn hash_function(&self, table: &str, scope: Scope) -> Result<HashFunction> {
        let query = Query::new(table, scope, "murmurHash2UTF8($segmentName)", " LIMIT 1");
        let has_murmur = self.query_once(&query).await?.is_ok_and(|answer| !answer.rows.is_empty());
        Ok(if has_murmur { HashFunction::Murmur } else { HashFunction::Md5 })
    }

    /// Asks one broker, once, how many stored rows pass these filters. Servers count whole segments, or their first rows,
    /// without a scan.
    /// The inner error is what a user would have got too.
    pub async fn probe_count(
        &self,
        table: &str,
        kind: TableType,
        filters: &[RowFilter],
    ) -> Result<Result<u64, String>> {
        let filter = sql::where_clause(filters, &Recipe::default());
        let mut query = Query::new(table, Scope::Stored(kind), "COUNT(*)", &filter);
        query.timeout = PROBE_TIMEOUT;
        Ok(self.query_once(&query).await?.map(|answer| first_count(&answer)))
    }

    /// The rows that a user's query counts. `table` can be a logical one.
    pub async fn count_all(&self, table: &str) -> Result<u64> {
        Ok(first_count(&self.query(&Query::new(table, Scope::Ordinary, "COUNT(*)", "")).await?))
    }

    /// How long the table takes over a query that has next to nothing to do.
    pub async fn response_time(&self, table: &str, scope: Scope) -> Duration {
        let began = Instant::now();
        // A failure has taken its time too, and the scan beside it says why.
        _ = self.query_once(&Query::new(table, scope, "$segmentName", " LIMIT 1")).await;
        began.elapsed()
    }

    /// The stored rows whose value in `column` fails a test.
    pub async fn misfits(&self, table: &str, kind: TableType, column: &str, test: &ValueTest) -> Result<u64> {
        let column = identifier(column);
        let fails = match test {
            ValueTest::Matches(pattern) => format!("NOT REGEXP_LIKE({column}, {})", literal(pattern)),
            ValueTest::NoLongerThan(length) => format!("LENGTH({column}) > {length}"),
            ValueTest::NotNull => format!("{column} IS NULL"),
            ValueTest::Between { least, most, whole } => {
                let fraction = if *whole { format!(" OR {column} - FLOOR({column}) <> 0") } else { String::new() };
                format!("{column} < {least} OR {column} > {most}{fraction}")
            }
        };
        let mut query = Query::new(table, Scope::Stored(kind), "COUNT(*)", &format!(" WHERE {fails}"));
        query.timeout = Duration::from_secs(40);
        Ok(first_count(&self.query(&query).await?))
    }
}

/// When every segment is pruned, there is no row at all.
fn first_count(answer: &Answer) -> u64 {
    answer.rows.first().and_then(|row| integer(&row[0])).map_or(0, i64::unsigned_abs)
}

/// A broker can lower LIMIT without a word, so the groups must account for every row that was scanned.
fn read_groups(table: &str, keys: usize, answer: Answer) -> Result<Vec<(Vec<Value>, Digest)>> {
    let mut groups = Vec::new();
    for row in &answer.rows {
        let sum = row.get(keys + 1).map(whole_number).transpose()?.unwrap_or(0);
        let key = Vec::from_iter((0..keys).map(|at| row[at].clone()));
        groups.push((key, Digest { rows: whole_number(&row[keys])?.unsigned_abs(), sum }));
    }
    let counted: u64 = groups.iter().map(|(_, digest)| digest.rows).sum();
    if counted != answer.scanned {
        return Err(PinotError::Unusable(format!(
            "The broker's answer about {table} has {} of {} rows, so it was cut short. Raise \
             pinot.broker.query.response.limit to {MOST_GROUPS}.",
            number(counted),
            number(answer.scanned)
        )));
    }
    Ok(groups)
}

fn text(cell: &Value) -> String {
    cell.as_str().unwrap_or_default().to_owned()
}

fn whole_number(cell: &Value) -> Result<i64> {
    let as_float = || cell.as_f64().or_else(|| cell.as_str()?.parse().ok()).filter(|figure| figure.is_finite());
    let figure = integer(cell).or_else(|| Some(as_float()?.round() as i64));
    figure.ok_or_else(|| PinotError::Unusable("A broker's answer has something else in place of a number.".to_owned()))
}

fn readable(cell: &Value) -> String {
    let text = cell.as_str().map_or_else(|| cell.to_string(), str::to_owned);
    match text.char_indices().nth(LONGEST_CELL) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn groups_that_a_broker_has_capped_are_no_answer() {
        let answer = |scanned| Answer { rows: vec![json!([1, 10, -5.0]), json!([2, 20, "7.0"])], scanned };
        assert_eq!(read_groups("t", 1, answer(30)).unwrap()[1], (vec![json!(2)], Digest { rows: 20, sum: 7 }));
        assert!(read_groups("t", 1, answer(31)).unwrap_err().to_string().contains("30 of 31 rows"));
        assert!(read_groups("t", 1, Answer { rows: vec![json!([1, 1, null])], scanned: 1 }).is_err());
    }
}
