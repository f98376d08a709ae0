//! Makes a new realtime table start at exact offsets, which Pinot has no call for.
//!
//! The table is created *parked*, discarding every row, and paused, which commits an empty *placeholder* segment
//! in each partition. Each placeholder is replaced by an *anchor*: an empty segment that ends at the watermark.
//! On resuming, Pinot continues from the anchor's end.

use serde::{Deserialize, Serialize};

use super::{Manifest, manifest::by_partition};
use crate::{
    model::{LlcName, Segment, TableConfig},
    words,
};

/// True for every row. Old servers take a bare `true` for text, and filter nothing.
pub const PARKING_FILTER: &str = "startsWith('a', 'a')";

pub fn parked(config: &TableConfig) -> TableConfig {
    let mut parked = config.clone();
    parked.set(&["ingestionConfig", "filterConfig", "filterFunction"], PARKING_FILTER);
    for stream in parked.streams_mut().iter_mut().filter_map(|stream| stream.as_object_mut()) {
        stream.insert("stream.kafka.consumer.prop.auto.offset.reset".to_owned(), "largest".into());
    }
    parked
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Anchor {
    pub partition: u32,
    pub name: String,
    pub sequence: u32,
    pub offset: u64,
    /// The placeholder whose archive it is made from.
    pub template: String,
}

/// One anchor for each partition, or the reason why the copy would not be exact.
pub fn anchors(manifest: &Manifest, placeholders: &[Segment]) -> Result<Vec<Anchor>, String> {
    let unfit = placeholders.iter().filter(|segment| !segment.status.is_complete() || segment.rows != Some(0));
    let unfit: Vec<&str> = unfit.map(|segment| segment.name.as_str()).collect();
    if !unfit.is_empty() {
        return Err(format!(
            "The parked table should hold no rows, but {} is not an empty, finished segment.",
            words::list(unfit)
        ));
    }
    let found = by_partition(placeholders);
    let pinned: Vec<u32> = manifest.partitions.iter().map(|partition| partition.id).collect();
    if !found.keys().eq(&pinned) {
        return Err(format!(
            "The source consumes partitions {}, but the target sees partitions {}. They read different topics, \
             or the topic has grown and the source has not noticed yet.",
            words::list(pinned),
            words::list(found.keys()),
        ));
    }
    let anchors = manifest.partitions.iter().zip(found.values()).filter_map(|(partition, placeholders)| {
        let template = placeholders.last()?.1;
        let name = template.llc()?;
        let sequence = partition.watermark.sequence.max(name.sequence + 1);
        Some(Anchor {
            partition: partition.id,
            name: LlcName { sequence, ..name }.to_string(),
            sequence,
            offset: partition.watermark.offset,
            template: template.name.clone(),
        })
    });
    Ok(anchors.collect())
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
        if next.start_offset != Some(anchor.offset) {
            let found = next.start_offset.map_or("an unknown offset".to_owned(), words::number);
            moved.push(format!(
                "partition {} started at {found} instead of {}",
                anchor.partition,
                words::number(anchor.offset)
            ));
        }
    }
    if moved.is_empty() { Start::Exact } else { Start::Moved(moved) }
}
