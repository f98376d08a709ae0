//! Finds before a job what would make a table answer differently after it.

use super::Filled;
use crate::{
    finding::{Code, Finding},
    model::{
        Definition, Segment, Shape, TableConfig, TableType,
        digest::Expected,
        flag,
        structure::{self, Column},
    },
    words::count,
};

/// The segments of an upsert table that a server would load without looking at their keys.
pub fn past_key_ttl(definition: &Definition, segments: &[Segment]) -> Vec<String> {
    let Some(config) = definition.realtime() else { return Vec::new() };
    let Some(ttl) = config.key_ttl() else { return Vec::new() };
    let upsert = &config.0["upsertConfig"];
    // The TTL is in the unit of the comparison column, and records have only the times of the time column.
    let time_column = config.0["segmentsConfig"]["timeColumnName"].as_str();
    let compares_time = upsert["comparisonColumns"][0].as_str().is_none_or(|column| Some(column) == time_column);
    let unit = time_column.and_then(|name| structure::column(&definition.schema, name)?.epoch_unit_nanos());
    let newest = segments.iter().filter_map(|segment| segment.end_millis).max();
    let limit =
        unit.zip(newest).filter(|_| compares_time).map(|(unit, newest)| newest - (ttl * unit as f64 / 1e6) as i64);
    let is_past = |segment: &&Segment| limit.zip(segment.end_millis).is_none_or(|(limit, end)| end < limit);
    let finished = segments.iter().filter(|segment| segment.status.is_complete());
    finished.filter(is_past).map(|segment| segment.name.clone()).collect()
}

/// `superseded` are the rows of those segments that queries do not get now.
pub fn forgotten_keys(table: &str, superseded: u64) -> Option<Finding> {
    let title = format!("{} of {table} that were superseded would count again", count(superseded, "row"));
    let finding = Finding::blocker(Code::AnswersKeyTtl, title)
        .because(
            "Their segments are older than metadataTTL. A server that loads such a segment without its snapshot takes \
             every row in it for current.",
        )
        .remedy("Run UpsertCompactionTask until those rows are gone, then plan again.");
    (superseded > 0).then_some(finding)
}

/// The columns that a loaded segment's archive lacks. A server that loads it anew fills them by today's definition.
/// `None` if the server lists no column, as it does until it has swapped a committed segment for its files.
pub fn filled_by_servers(definition: &Definition, kind: TableType, shape: &Shape) -> Option<Vec<Filled>> {
    if shape.columns.is_empty() {
        return None;
    }
    let config = definition.configs.get(&kind)?;
    let filled = |column: Column| {
        let mut filled = Filled::of(column, config, &definition.schema);
        let Some(loaded) = shape.columns.get(column.name) else {
            // Until a reload, the server only pretends to have the default, which is then not null.
            if matches!(filled.expected, Ok(Expected::Default(_))) && keeps_nulls(definition, config, column) {
                filled.expected = Ok(Expected::Null);
            }
            return Some(filled);
        };
        loaded.is_filled.then_some(filled)
    };
    Some(structure::columns(&definition.schema).filter_map(filled).collect())
}

fn keeps_nulls(definition: &Definition, config: &TableConfig, column: Column) -> bool {
    if flag(&definition.schema["enableColumnBasedNullHandling"]) {
        !flag(&column.spec["notNull"])
    } else {
        flag(&config.0["tableIndexConfig"]["nullHandlingEnabled"])
    }
}

/// `rows` do not have in `column` what a server would fill in today.
pub fn refilled_values(table: &str, column: &str, rows: u64) -> Option<Finding> {
    let title = format!("{column} of {table} would read differently in at least {}", count(rows, "row"));
    let finding = Finding::blocker(Code::AnswersRefilled, title)
        .because(
            "Their archives lack the column. A server that loads them anew fills it in by today's default or formula, \
             or with null, which is not what queries get now.",
        )
        .remedy(
            "If the new values are right, reload the table in Pinot with forceDownload=true. If not, put the old \
             default or formula back. Then plan again.",
        );
    (rows > 0).then_some(finding)
}
