//! Divides the source into what is copied as files and what is read from the stream.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use serde_json::Value;

use super::{CopyData, CopyIntent};
use crate::{
    checks::answers::Scan,
    model::{Amount, Definition, LlcName, Segment, SegmentListing, SegmentStatus, TableType},
};

/// These delete or merge consumed segments anywhere in a partition.
const TASKS_THAT_LEAVE_HOLES: [&str; 3] = ["MergeRollupTask", "UpsertCompactionTask", "UpsertCompactMergeTask"];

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
    /// Where the target begins to consume: the watermark's offset, unless the user gave another.
    pub start: u64,
    /// Stretches of offsets that have no segment of their own, because a minion merged or compacted it away.
    pub holes: Vec<(u64, u64)>,
    /// The other places where one segment ends at the first offset, and the next starts at the second.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub breaks: Vec<(u64, u64)>,
}

/// What a minion task has noted in ZooKeeper about one half of a table.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskWatermark {
    pub kind: TableType,
    pub task: String,
    pub record: Value,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    pub partitions: Vec<Partition>,
    /// What to transfer, under the source's names, oldest first.
    pub segments: BTreeMap<TableType, Vec<Segment>>,
    /// Consumed segments whose offsets are missing or are not numbers.
    pub unreadable_offsets: Vec<String>,
    /// Only if the target is to get them.
    pub tasks: Vec<TaskWatermark>,
}

impl Manifest {
    pub fn pin(halves: &BTreeMap<TableType, SegmentListing>, source: &Definition, intent: &CopyIntent) -> Self {
        let mut manifest = Self::default();
        let range = intent.range();
        let mut history = HashSet::new();
        if let Some(half) = halves.get(&TableType::Realtime) {
            let tidied = source
                .realtime()
                .is_some_and(|config| config.tasks().any(|task| TASKS_THAT_LEAVE_HOLES.contains(&task)));
            let has_merged = half.segments.iter().any(|segment| segment.llc().is_none());
            let replaced = by_partition(half.hidden.iter().filter(|_| has_merged));
            for (id, segments) in by_partition(&half.segments) {
                let replaced = replaced.get(&id).map_or(&[][..], Vec::as_slice);
                let added = manifest.add_partition(id, &segments, intent, |gap| tidied || covers(replaced, gap));
                history.extend(added.into_iter().map(|segment| &segment.name));
            }
        }
        if intent.data != CopyData::Whole {
            manifest.partitions.iter_mut().for_each(|partition| partition.breaks.clear());
            return manifest;
        }
        for (kind, half) in halves {
            let wanted = |segment: &&Segment| {
                let partition = segment
                    .llc()
                    .filter(|_| *kind == TableType::Realtime)
                    .and_then(|name| manifest.partition(name.partition));
                segment.status.is_complete()
                    && if partition.is_some() { history.contains(&segment.name) } else { range.touches(segment) }
            };
            let mut segments: Vec<Segment> = half.segments.iter().filter(wanted).cloned().collect();
            // A hybrid table's time boundary follows its newest offline segment, so that one must come last.
            segments.sort_by(|a, b| (a.end_millis, &a.name).cmp(&(b.end_millis, &b.name)));
            manifest.segments.insert(*kind, segments);
        }
        manifest
    }

    /// Returns its history.
    fn add_partition<'s>(
        &mut self,
        id: u32,
        segments: &[(u32, &'s Segment)],
        intent: &CopyIntent,
        explains: impl Fn((u64, u64)) -> bool,
    ) -> Vec<&'s Segment> {
        let lacks_offsets = |segment: &&Segment| {
            segment.start_offset.is_none() || (segment.status.is_complete() && segment.end_offset.is_none())
        };
        let unreadable: Vec<_> = segments.iter().map(|(_, segment)| *segment).filter(lacks_offsets).collect();
        let Some(watermark) = watermark(segments).filter(|_| unreadable.is_empty()) else {
            self.unreadable_offsets.extend(unreadable.into_iter().map(|segment| segment.name.clone()));
            return Vec::new();
        };
        let below = segments
            .iter()
            .filter(|(sequence, segment)| *sequence < watermark.sequence && segment.status.is_complete());
        // A time range cuts only the start off, so that what is left has no gap.
        let range = intent.range();
        let history: Vec<&Segment> =
            below.map(|(_, segment)| *segment).skip_while(|segment| !range.touches(segment)).collect();
        let mut ranges: Vec<_> = history.iter().filter_map(|s| s.start_offset.zip(s.end_offset)).collect();
        ranges.push((watermark.offset, watermark.offset));
        let uneven = seams(&ranges).filter(|(end, next)| end != next);
        let (holes, breaks) = uneven.partition(|&(end, next)| end < next && explains((end, next)));
        let start = intent.start_offsets.get(&id).copied().unwrap_or(watermark.offset);
        self.partitions.push(Partition {
            id,
            watermark,
            first_offset: ranges[0].0,
            history: Amount::of(history.iter().copied()),
            start,
            holes,
            breaks,
        });
        history
    }

    /// The gaps and overlaps among the segments to transfer, in words.
    pub fn breaks(&self) -> Vec<String> {
        self.breaks_since(&[])
    }

    /// Those that the `earlier` partitions did not have.
    pub fn breaks_since(&self, earlier: &[Partition]) -> Vec<String> {
        let mut found = Vec::new();
        for Partition { id, breaks, .. } in &self.partitions {
            let known: HashSet<_> = earlier.iter().filter(|old| old.id == *id).flat_map(|old| &old.breaks).collect();
            found.extend(breaks.iter().filter(|seam| !known.contains(seam)).filter_map(|seam| describe(*id, *seam)));
        }
        found
    }

    /// The same, with these partitions starting elsewhere than at their watermarks.
    pub fn starting_at(&self, starts: &BTreeMap<u32, u64>) -> Self {
        let mut manifest = self.clone();
        for partition in &mut manifest.partitions {
            partition.start = starts.get(&partition.id).copied().unwrap_or(partition.start);
        }
        manifest
    }

    pub fn partition(&self, id: u32) -> Option<&Partition> {
        self.partitions.binary_search_by_key(&id, |partition| partition.id).ok().map(|at| &self.partitions[at])
    }

    /// Whether a realtime segment lies at or above its watermark, so that the stream delivers its rows.
    pub fn is_streamed(&self, segment: &Segment) -> bool {
        let at_or_above = |name: LlcName| Some(name.sequence >= self.partition(name.partition)?.watermark.sequence);
        segment.llc().and_then(at_or_above).unwrap_or(false)
    }

    /// Each segment to transfer, with its half.
    pub fn by_half(&self) -> impl Iterator<Item = (TableType, &Segment)> {
        self.segments.iter().rev().flat_map(|(kind, segments)| segments.iter().map(move |segment| (*kind, segment)))
    }

    pub fn scan(&self) -> Scan {
        Scan { rows: Amount::of(self.all_segments()).rows }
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
    Some(if segment.status.is_complete() {
        Watermark { sequence: sequence + 1, offset: segment.end_offset? }
    } else {
        Watermark { sequence, offset: segment.start_offset? }
    })
}

/// Whether some of these segments, end to end, hold exactly the offsets of `gap`.
fn covers(segments: &[(u32, &Segment)], gap: (u64, u64)) -> bool {
    let ranges = segments.iter().filter_map(|(_, segment)| segment.start_offset.zip(segment.end_offset));
    ranges.fold(gap.0, |reached, (start, end)| if start == reached && end <= gap.1 { end } else { reached }) == gap.1
}

/// The end of each range of offsets, with the start of the next.
fn seams(ranges: &[(u64, u64)]) -> impl Iterator<Item = (u64, u64)> {
    ranges.windows(2).map(|pair| (pair[0].1, pair[1].0))
}

/// Describes each seam at which the two offsets differ, unless it is excused.
pub(super) fn breaks(partition: u32, ranges: &[(u64, u64)], excused: &[(u64, u64)]) -> Vec<String> {
    let excused: HashSet<_> = excused.iter().collect();
    seams(ranges).filter(|seam| !excused.contains(seam)).filter_map(|seam| describe(partition, seam)).collect()
}

fn describe(partition: u32, seam: (u64, u64)) -> Option<String> {
    match seam {
        (end, next) if end < next => Some(format!("partition {partition} lacks offsets {end} to {}", next - 1)),
        (end, next) if end > next => Some(format!("partition {partition} has offsets {next} to {} twice", end - 1)),
        _ => None,
    }
}

/// Whether an archive must be edited on its way. One that was rebuilt since it was consumed may have lost its offsets.
pub fn needs_edit(kind: TableType, segment: &Segment, target_table: &str) -> bool {
    let consumed = segment.llc().filter(|_| kind == TableType::Realtime);
    consumed.is_some_and(|name| name.table != target_table || segment.status != SegmentStatus::Done)
}

/// A consumed segment must carry its table's name, or the target never commits the next one. Others keep theirs.
pub fn name_on_target(kind: TableType, segment: &str, target_table: &str) -> String {
    match LlcName::parse(segment) {
        Some(name) if kind == TableType::Realtime => LlcName { table: target_table, ..name }.to_string(),
        _ => segment.to_owned(),
    }
}
