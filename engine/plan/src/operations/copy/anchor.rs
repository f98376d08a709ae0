//! Makes a new realtime table start at exact offsets, which Pinot has no call for.
//!
//! The table is created *parked*, discarding every row, and paused, which commits an empty *placeholder* segment
//! in each partition. Each placeholder is replaced by an *anchor*: an empty segment that ends at the watermark.
//! On resuming, Pinot continues from the anchor's end.
//!
//! To pin again, everything that the target holds from its anchors on takes the part of the placeholders.

use serde::{Deserialize, Serialize};

use super::{Manifest, manifest::by_partition, same_stream, stream_checks::lost};
use crate::{
    Time,
    model::{LlcName, Segment, TableConfig},
    words,
};

/// True for every row. Old servers take a bare `true` for text, and filter nothing.
pub const PARKING_FILTER: &str = "startsWith('a', 'a')";

const FILTER: [&str; 3] = ["ingestionConfig", "filterConfig", "filterFunction"];
const OFFSET_RESET: &str = "stream.kafka.consumer.prop.auto.offset.reset";
const PARKING_RESET: &str = "largest";

pub fn parked(config: &TableConfig) -> TableConfig {
    let mut parked = config.clone();
    parked.set(&FILTER, PARKING_FILTER);
    for stream in parked.streams_mut().iter_mut().filter_map(|stream| stream.as_object_mut()) {
        stream.insert(OFFSET_RESET.to_owned(), PARKING_RESET.into());
    }
    parked
}

/// Takes back what `parked` did to `planned`, and keeps whatever else has been saved since.
/// `None` if `live` has been given another stream or filter, with which the copy would not be exact.
pub fn unparked(live: &TableConfig, planned: &TableConfig) -> Option<TableConfig> {
    if same_stream(live, planned) != (true, true) {
        return None;
    }
    let mut config = live.clone();
    if live.row_filter() != Some(PARKING_FILTER) {
        return (live.row_filter() == planned.row_filter()).then_some(config);
    }
    match planned.row_filter() {
        Some(filter) => config.set(&FILTER, filter),
        None => _ = config.0[FILTER[0]].as_object_mut()?.shift_remove(FILTER[1]),
    }
    for (stream, planned) in config.streams_mut().iter_mut().zip(planned.streams()) {
        if stream[OFFSET_RESET] == PARKING_RESET {
            match planned.get(OFFSET_RESET) {
                Some(reset) => stream[OFFSET_RESET] = reset.clone(),
                None => _ = stream.as_object_mut()?.shift_remove(OFFSET_RESET),
            }
        }
    }
    Some(config)
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Anchor {
    pub partition: u32,
    pub name: String,
    pub sequence: u32,
    pub offset: u64,
    /// The empty placeholder whose archive it is made from. A table that refuses to commit has none.
    pub template: Option<String>,
}

/// Whether a segment of the target is an anchor, or was consumed after one.
pub fn follows(anchors: &[Anchor], segment: &Segment) -> bool {
    segment.llc().is_some_and(|name| {
        anchors.iter().any(|anchor| anchor.partition == name.partition && name.sequence >= anchor.sequence)
    })
}

/// One anchor for each partition of `table`, or the reason why the copy would not be exact.
pub fn anchors(manifest: &Manifest, table: &str, placeholders: &[Segment], now: Time) -> Result<Vec<Anchor>, String> {
    let found = by_partition(placeholders);
    let pinned: Vec<u32> = manifest.partitions.iter().map(|partition| partition.id).collect();
    if !found.is_empty() && !found.keys().eq(&pinned) {
        return Err(format!(
            "The source consumes partitions {}, but the target sees partitions {}. They read different topics, \
             or the topic has grown and the source has not noticed yet.",
            words::list(pinned),
            words::list(found.keys()),
        ));
    }
    let time = &now.format("%Y%m%dT%H%MZ").to_string();
    let anchor = |partition: &super::Partition| {
        let in_partition = found.get(&partition.id).map_or(&[][..], Vec::as_slice);
        let sequence = partition.watermark.sequence.max(in_partition.last().map_or(0, |(sequence, _)| *sequence) + 1);
        let template =
            in_partition.iter().rfind(|(_, segment)| segment.status.is_complete() && segment.rows == Some(0));
        Anchor {
            partition: partition.id,
            name: LlcName { table, partition: partition.id, sequence, time }.to_string(),
            sequence,
            offset: partition.start,
            template: template.map(|(_, segment)| segment.name.clone()),
        }
    };
    Ok(manifest.partitions.iter().map(anchor).collect())
}

/// How consumption began after resuming.
#[derive(Debug, PartialEq, Eq)]
pub enum Start {
    /// Some partition has no segment after its anchor yet.
    Pending,
    Exact,
    /// Pinot moved these partitions' offsets without saying so, as it does when the stream has dropped them.
    Moved(Vec<String>),
}

pub fn judge_start(anchors: &[Anchor], on_target: &[Segment]) -> Start {
    let partitions = by_partition(on_target);
    let mut moved = Vec::new();
    for anchor in anchors {
        let segments = partitions.get(&anchor.partition).into_iter().flatten();
        let Some((_, next)) = segments.into_iter().find(|(sequence, _)| *sequence > anchor.sequence) else {
            return Start::Pending;
        };
        match next.start_offset {
            Some(offset) if offset == anchor.offset => {}
            Some(offset) => moved.push(lost(anchor.partition, anchor.offset, offset)),
            None => moved.push(format!("partition {} started at an unknown offset", anchor.partition)),
        }
    }
    if moved.is_empty() { Start::Exact } else { Start::Moved(moved) }
}
