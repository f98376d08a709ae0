//! What brokers answer, which is the proof of what a table holds. Tables are named without their type.

mod diff;
mod level;
mod lookahead;
mod pace;
mod probes;
mod read;
mod recent;
mod side;
mod steps;
mod winners;
mod witness;

use decant_pinot::Pinot;
use decant_plan::{
    model::{RowCounts, Segment, TableConfig, TableType, digest::Scope},
    seen::Seen,
    words::duration,
};
pub(crate) use diff::diff;
pub(crate) use level::await_stream_ends;
pub(crate) use lookahead::{forgotten_keys, refilled_values};
pub(crate) use probes::{OnHarm, probed};
pub(crate) use read::{Ask, Half};
pub(crate) use recent::RecentComparisons;
pub(crate) use side::Side;
pub(crate) use steps::{add_step, check_loading_anew, evidence, record, verify, verify_against};
pub(crate) use witness::Witness;

use crate::runner::JobContext;

/// The rows stored in each of these segments, superseded upsert rows included. An empty or absent one has no entry.
/// A partial answer is no answer.
pub(crate) async fn count_rows(pinot: &Pinot, table: &str, kind: TableType, segments: &[String]) -> Seen<RowCounts> {
    Ok(Half { pinot, table, kind, is_hybrid: false }.counts(Scope::Stored(kind), segments).await?)
}

/// Leaves out the segments whose records count rows that no query finds. They may have neither a file nor a replica.
pub(crate) async fn served(
    pinot: &Pinot,
    table: &str,
    kind: TableType,
    mut segments: Vec<Segment>,
) -> Seen<Vec<Segment>> {
    let names: Vec<String> = segments.iter().map(|segment| segment.name.clone()).collect();
    let counts = count_rows(pinot, table, kind, &names).await?;
    let may_be_empty = |segment: &Segment| !segment.status.is_complete() || segment.rows == Some(0);
    segments.retain(|segment| counts.contains_key(&segment.name) || may_be_empty(segment));
    Ok(segments)
}

/// For a while after it has loaded an upsert segment, a server adds it to queries that a peer answers too. Only some of
/// the broker's choices show that, so a look cannot tell that it is over.
pub(crate) async fn await_double_counts(job: &JobContext, configs: &[&TableConfig]) {
    let Some(longest) = configs.iter().filter_map(|config| config.new_segment_tracking()).max() else { return };
    let mut waiting = job.waiting();
    waiting.say(format!("Waiting {}, in which new upsert segments can count twice.", duration(longest.as_secs())));
    tokio::time::sleep(longest).await;
}
