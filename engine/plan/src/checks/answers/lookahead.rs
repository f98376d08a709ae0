//! Finds before a job what would make a table answer differently after it.

use crate::{
    finding::{Code, Finding},
    model::{Definition, Segment, structure},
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
