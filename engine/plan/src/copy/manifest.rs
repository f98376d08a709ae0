//! Divides the source into what is copied as files and what is read from the stream.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{CopyData, SourceHalf};
use crate::model::{Amount, LlcName, Segment, SegmentStatus, TableType};

/// The first sequence number that is not copied as a file, and the offset at which it starts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Watermark {
    pub sequence: u32,
    pub offset: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Partition {
    pub id: u32,
    pub watermark: Watermark,
    /// Where the source's oldest segment starts. With no finished segment, that is the watermark.
    pub first_offset: u64,
    /// The finished segments below the watermark.
    pub history: Amount,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    pub partitions: Vec<Partition>,
    /// What to transfer, under the source's names, oldest first.
    pub segments: BTreeMap<TableType, Vec<Segment>>,
    /// Gaps and overlaps among the segments to transfer.
    pub breaks: Vec<String>,
    /// Consumed segments whose offsets are missing or are not numbers.
    pub unreadable_offsets: Vec<String>,
}

impl Manifest {
    pub fn pin(halves: &BTreeMap<TableType, SourceHalf>, data: CopyData) -> Self {
        let mut manifest = Self::default();
        let consumed = halves.get(&TableType::Realtime).map(|half| by_partition(&half.segments)).unwrap_or_default();
        for (id, segments) in consumed {
            manifest.add_partition(id, &segments);
        }
        if data != CopyData::Whole {
            return Self { breaks: Vec::new(), ..manifest };
        }
        for (kind, half) in halves {
            let wanted = |segment: &&Segment| {
                segment.status.is_complete() && !(*kind == TableType::Realtime && manifest.is_streamed(segment))
            };
            let mut segments: Vec<Segment> = half.segments.iter().filter(wanted).cloned().collect();
            // A hybrid table's time boundary follows its newest offline segment, so that one must come last.
            segments.sort_by(|a, b| (a.end_millis, &a.name).cmp(&(b.end_millis, &b.name)));
            manifest.segments.insert(*kind, segments);
        }
        manifest
    }

    fn add_partition(&mut self, id: u32, segments: &[(u32, &Segment)]) {
        let lacks_offsets = |segment: &&Segment| {
            segment.start_offset.is_none() || (segment.status.is_complete() && segment.end_offset.is_none())
        };
        let unreadable: Vec<_> = segments.iter().map(|(_, segment)| *segment).filter(lacks_offsets).collect();
        let Some(watermark) = watermark(segments).filter(|_| unreadable.is_empty()) else {
            return self.unreadable_offsets.extend(unreadable.into_iter().map(|segment| segment.name.clone()));
        };
        let below = segments
            .iter()
            .filter(|(sequence, segment)| *sequence < watermark.sequence && segment.status.is_complete());
        let history: Vec<&Segment> = below.map(|(_, segment)| *segment).collect();
        let mut ranges: Vec<_> = history.iter().filter_map(|s| s.start_offset.zip(s.end_offset)).collect();
        ranges.push((watermark.offset, watermark.offset));
        self.breaks.extend(breaks(id, &ranges));
        self.partitions.push(Partition { id, watermark, first_offset: ranges[0].0, history: Amount::of(history) });
    }

    pub fn partition(&self, id: u32) -> Option<&Partition> {
        self.partitions.binary_search_by_key(&id, |partition| partition.id).ok().map(|at| &self.partitions[at])
    }

    /// Whether a realtime segment lies at or above its watermark, so that the stream delivers its rows.
    pub fn is_streamed(&self, segment: &Segment) -> bool {
        let at_or_above = |name: LlcName| Some(name.sequence >= self.partition(name.partition)?.watermark.sequence);
        segment.llc().and_then(at_or_above).unwrap_or(false)
    }

    pub fn all_segments(&self) -> impl Iterator<Item = &Segment> {
        self.segments.values().flatten()
    }
}

/// Consumed segments by partition, each with its sequence number and in that order.
pub(super) fn by_partition<'a>(
    segments: impl IntoIterator<Item = &'a Segment>,
) -> BTreeMap<u32, Vec<(u32, &'a Segment)>> {
    let mut partitions: BTreeMap<u32, Vec<_>> = BTreeMap::new();
    for segment in segments {
        if let Some(name) = segment.llc() {
            partitions.entry(name.partition).or_default().push((name.sequence, segment));
        }
    }
    partitions.values_mut().for_each(|segments| segments.sort_by_key(|(sequence, _)| *sequence));
    partitions
}

fn watermark(segments: &[(u32, &Segment)]) -> Option<Watermark> {
    // A segment that is still committing has no file, so its rows must come from the stream too.
    let committing = segments.iter().find(|(_, segment)| segment.status == SegmentStatus::Committing);
    let (sequence, segment) = *committing.or(segments.last())?;
    Some(match segment.status.is_complete() {
        true => Watermark { sequence: sequence + 1, offset: segment.end_offset? },
        false => Watermark { sequence, offset: segment.start_offset? },
    })
}

/// Describes each place where one range of offsets does not end where the next starts.
pub(super) fn breaks(partition: u32, ranges: &[(u64, u64)]) -> Vec<String> {
    let describe = |pair: &[(u64, u64)]| match (pair[0].1, pair[1].0) {
        (end, next) if end < next => Some(format!("partition {partition} lacks offsets {end} to {}", next - 1)),
        (end, next) if end > next => Some(format!("partition {partition} has offsets {next} to {} twice", end - 1)),
        _ => None,
    };
    ranges.windows(2).filter_map(describe).collect()
}

/// A consumed segment must carry its table's name, or the target never commits the next one. Others keep theirs.
pub fn name_on_target(kind: TableType, segment: &str, target_table: &str) -> String {
    match LlcName::parse(segment) {
        Some(name) if kind == TableType::Realtime => LlcName { table: target_table, ..name }.to_string(),
        _ => segment.to_owned(),
    }
}
