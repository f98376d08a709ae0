//! Queries through a broker, which are the independent witness of what a table holds.

use decant_plan::{
    checks::compare::{Bucket, Buckets, MAX_BUCKETS, Measure, Question},
    model::{RowCounts, TableType, ValueTest, integer},
    secrets::mask_text,
};
use serde_json::{Value, json};

use crate::{
    Pinot, PinotError, Result,
    http::{Request, parse, shortened},
};

const SEGMENTS_PER_QUERY: usize = 500;
const BROKERS_TO_TRY: usize = 3;
const QUERY_TIMEOUT_MILLIS: u32 = 40_000;

fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

fn figure(cell: &Value) -> f64 {
    cell.as_f64().or_else(|| cell.as_str()?.parse().ok()).unwrap_or(0.0)
}

impl Pinot {
    /// The rows stored in each of these segments, superseded upsert rows included.
    pub async fn rows_by_segment(&self, table: &str, kind: TableType, segments: &[String]) -> Result<RowCounts> {
        let mut counts = RowCounts::new();
        for batch in segments.chunks(SEGMENTS_PER_QUERY) {
            let names: Vec<String> = batch.iter().map(|name| literal(name)).collect();
            // Naming the half keeps a hybrid table's time boundary from hiding rows.
            let sql = format!(
                "SELECT $segmentName, COUNT(*) FROM {} WHERE $segmentName IN ({}) GROUP BY $segmentName LIMIT {SEGMENTS_PER_QUERY}",
                identifier(&kind.suffixed(table)),
                names.join(", "),
            );
            let rows = self.query(table, &sql, true).await?;
            counts.extend(
                rows.iter().filter_map(|row| Some((row[0].as_str()?.to_owned(), integer(&row[1])?.try_into().ok()?))),
            );
        }
        Ok(counts)
    }

    /// The count of a realtime table's rows, then the sum of each of `columns`.
    pub async fn totals(&self, table: &str, columns: &[&str], with_superseded: bool) -> Result<Vec<f64>> {
        let sums: String = columns.iter().map(|column| format!(", SUM({})", identifier(column))).collect();
        let sql = format!("SELECT COUNT(*){sums} FROM {}", identifier(&TableType::Realtime.suffixed(table)));
        let rows = self.query(table, &sql, with_superseded).await?;
        let cells = rows.first().and_then(Value::as_array).into_iter().flatten();
        Ok(cells.map(figure).collect())
    }

    /// The aggregates of the rows that an ordinary query sees.
    pub async fn aggregates(&self, table: &str, question: &Question) -> Result<Buckets> {
        let measure = |measure: &Measure| {
            let function = if measure.sums { "SUM" } else { "DISTINCTCOUNTHLL" };
            let many = if measure.many_valued { "MV" } else { "" };
            format!(", {function}{many}({})", identifier(&measure.column))
        };
        let figures =
            format!("COUNT(*){} FROM {}", String::from_iter(question.measures.iter().map(measure)), identifier(table));
        let Some((column, format, by)) = &question.time else {
            let rows = self.query(table, &format!("SELECT {figures}"), false).await?;
            return Ok(rows
                .iter()
                .filter_map(Value::as_array)
                .map(|cells| (0, cells.iter().map(figure).collect()))
                .collect());
        };
        let size = if *by == Bucket::Hour { "1:HOURS" } else { "1:DAYS" };
        let bucket =
            format!("DATETIMECONVERT({}, {}, '1:MILLISECONDS:EPOCH', '{size}')", identifier(column), literal(format));
        let rows = self
            .query(table, &format!("SELECT {bucket}, {figures} GROUP BY {bucket} LIMIT {MAX_BUCKETS}"), false)
            .await?;
        if rows.len() >= MAX_BUCKETS {
            return Err(PinotError::Unusable(format!(
                "{table} has {MAX_BUCKETS} buckets of time or more. Compare it by day."
            )));
        }
        let split = |row: &Value| {
            let (start, cells) = row.as_array()?.split_first()?;
            Some((figure(start) as i64, cells.iter().map(figure).collect()))
        };
        Ok(rows.iter().filter_map(split).collect())
    }

    /// The stored rows whose value in `column` fails a test.
    pub async fn misfits(&self, table: &str, kind: TableType, column: &str, test: &ValueTest) -> Result<u64> {
        let column = identifier(column);
        let fails = match test {
            ValueTest::Matches(pattern) => format!("NOT REGEXP_LIKE({column}, {})", literal(pattern)),
            ValueTest::NoLongerThan(length) => format!("LENGTH({column}) > {length}"),
            ValueTest::Between { least, most, whole } => {
                let fraction = if *whole { format!(" OR {column} - FLOOR({column}) <> 0") } else { String::new() };
                format!("{column} < {least} OR {column} > {most}{fraction}")
            }
        };
        let sql = format!("SELECT COUNT(*) FROM {} WHERE {fails}", identifier(&kind.suffixed(table)));
        // When every segment is pruned, there is no row at all.
        let rows = self.query(table, &sql, true).await?;
        Ok(rows.first().and_then(|row| integer(&row[0])).map_or(0, i64::unsigned_abs))
    }

    /// Tries the configured broker, then those that serve the table, then the controller's own forwarding.
    async fn query(&self, table: &str, sql: &str, skip_upsert: bool) -> Result<Vec<Value>> {
        let options = format!("skipUpsert={skip_upsert};timeoutMs={QUERY_TIMEOUT_MILLIS}");
        let request =
            |path| Request::post(path).only_reads().about(table).json(json!({"sql": sql, "queryOptions": options}));
        let direct = request(&["query", "sql"]);
        let mut first_failure = None;
        if let Some(broker) = &self.connection.broker {
            match self.ask(broker, &direct).await {
                Ok(rows) => return Ok(rows),
                Err(failure) => first_failure = Some(failure),
            }
        }
        for broker in self.brokers(table).await.unwrap_or_default().into_iter().take(BROKERS_TO_TRY) {
            match self.ask(&broker, &direct).await {
                Ok(rows) => return Ok(rows),
                Err(failure) => first_failure = first_failure.or(Some(failure)),
            }
        }
        self.ask(self.controller(), &request(&["sql"])).await.map_err(|failure| first_failure.unwrap_or(failure))
    }

    pub(crate) async fn brokers(&self, table: &str) -> Result<Vec<String>> {
        let request = Request::get(&["v2", "brokers", "tables", table]).query("state", "ONLINE").about(table);
        let brokers: Vec<Value> = self.fetch(request).await?;
        // Brokers do not record their scheme. Taking the controller's keeps credentials off plain HTTP where it uses TLS.
        let scheme = self.controller().split(':').next().unwrap_or("https");
        let url = |broker: &Value| {
            let host = broker["host"].as_str()?;
            Some(format!("{scheme}://{}:{}", host.strip_prefix("Broker_").unwrap_or(host), integer(&broker["port"])?))
        };
        Ok(brokers.iter().filter_map(url).collect())
    }

    async fn ask(&self, base: &str, request: &Request) -> Result<Vec<Value>> {
        complete_rows(parse(request, self.send_to(base, request).await?).await?)
            .map_err(|problem| PinotError::Unusable(format!("The answer from {base} is incomplete: {problem}")))
    }
}

/// Pinot answers 200 even when servers failed, with whatever the others returned.
fn complete_rows(mut reply: Value) -> std::result::Result<Vec<Value>, String> {
    if let Some(exception) = reply["exceptions"].get(0) {
        return Err(shortened(&mask_text(exception["message"].as_str().unwrap_or("an unnamed error"))));
    }
    let asked = &reply["numServersQueried"];
    let answered = &reply["numServersResponded"];
    if asked.is_null() || asked != answered {
        return Err(format!("{answered} of {asked} servers responded."));
    }
    Ok(reply.pointer_mut("/resultTable/rows").and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text_in_sql() {
        assert_eq!((identifier(r#"a"b"#), literal("it's")), (r#""a""b""#.to_owned(), "'it''s'".to_owned()));
    }

    #[test]
    fn a_partial_answer_is_no_answer() {
        let reply = |exceptions: Value, answered: u32| {
            complete_rows(json!({
                "exceptions": exceptions, "numServersQueried": 2, "numServersResponded": answered, "resultTable": {"rows": [[5]]},
            }))
        };
        assert_eq!(reply(json!([]), 2), Ok(vec![json!([5])]));
        assert_eq!(reply(json!([]), 1), Err("1 of 2 servers responded.".to_owned()));
        assert_eq!(reply(json!([{"message": "3 segments unavailable"}]), 2), Err("3 segments unavailable".to_owned()));
        assert!(complete_rows(json!({})).is_err());
    }
}
