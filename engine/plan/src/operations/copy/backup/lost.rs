//! Tells the saved segments that a living table has lost from those that it is rightly without.
//!
//! Putting back one that was merged, replaced or consumed again would double its rows.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::{
    Contents,
    spans::{ALL_TIME, Spans, span_before_rounding, time_span},
};
use crate::{
    Time,
    model::{Definition, Segment, SegmentListing, TableConfig, TableType},
    operations::copy::{loss::SegmentVersions, verify::past_retention},
};

/// Segments, each by its half and name.
pub type Names = BTreeSet<(TableType, String)>;

#[derive(Debug, Clone)]
pub struct LivingTable {
    pub definition: Definition,
    pub created: BTreeMap<TableType, String>,
    /// Their hidden segments are only those that lineage hides.
    pub halves: BTreeMap<TableType, SegmentListing>,
    /// Those with a record, but with neither a replica online nor an archive.
    pub without_file: Vec<String>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Sorted {
    pub lost: Names,
    /// They cannot come back while they have a record: Pinot discards an upload whose CRC it has on record.
    pub only_record: Names,
    /// Newer segments may have their rows.
    pub doubtful: Names,
    /// Retention has removed them, or the table has their offsets or a newer version.
    pub superseded: Names,
}

/// With `named`, only those count, and nothing about them is in doubt.
pub fn sort(saved: &Contents, living: &LivingTable, named: &[String], now: Time) -> Sorted {
    let named: HashSet<&String> = named.iter().collect();
    let without_file: HashSet<&String> = living.without_file.iter().collect();
    let mut sorted = Sorted::default();
    for (kind, segments) in &saved.pinned.segments {
        let Some((listing, config)) = living.halves.get(kind).zip(living.definition.configs.get(kind)) else {
            continue;
        };
        let half = LivingHalf::of(listing, config, segments);
        for segment in segments.iter().filter(|segment| named.is_empty() || named.contains(&segment.name)) {
            let group = match half.visible.get(&segment.name) {
                Some(present) if present.crc != segment.crc => &mut sorted.superseded,
                Some(_) if without_file.contains(&segment.name) => &mut sorted.only_record,
                Some(_) => continue,
                None if segment.rows == Some(0) => continue,
                None if half.hidden.contains(&segment.name) || half.has_offsets_of(*kind, segment) => {
                    &mut sorted.superseded
                }
                None if past_retention(segment, config.retention_millis(*kind), now) => &mut sorted.superseded,
                None if named.is_empty() && half.may_have_replaced(segment) => &mut sorted.doubtful,
                None => &mut sorted.lost,
            };
            group.insert((*kind, segment.name.clone()));
        }
    }
    sorted
}

/// Those of `planned` that the table should no longer get, or should not have got. It may have any of them by now.
/// `neighbours` are the snapshot's other segments, which replace none of these whatever times they have.
pub fn no_longer_lost(
    saved: &Contents,
    neighbours: &SegmentVersions,
    mut living: LivingTable,
    planned: &Names,
    named: &[String],
    now: Time,
) -> Vec<String> {
    for half in living.halves.values_mut() {
        half.segments
            .retain(|segment| segment.llc().is_some() || !neighbours.contains(&(segment.name.clone(), segment.crc)));
    }
    // A segment that has come back counts as still lost, and is then held to the others.
    for (kind, segments) in &saved.pinned.segments {
        let Some(half) = living.halves.get_mut(kind) else { continue };
        let versions: HashSet<_> = segments.iter().map(|segment| (&segment.name, segment.crc)).collect();
        half.segments.retain(|segment| !versions.contains(&(&segment.name, segment.crc)));
    }
    let lost = sort(saved, &living, named, now).lost;
    planned.difference(&lost).map(|(_, name)| name.clone()).collect()
}

struct LivingHalf<'a> {
    visible: HashMap<&'a String, &'a Segment>,
    hidden: HashSet<&'a String>,
    /// By partition.
    offsets: HashMap<u32, Spans<u64>>,
    newest_sequences: HashMap<u32, u32>,
    /// Of the segments that have been pushed, or pushed again, since.
    pushed_times: Spans<i64>,
    /// A compaction deletes segments and leaves no successor.
    compacts: bool,
    /// Each push takes the place of the whole table, whatever times it has.
    is_replaced_whole: bool,
}

impl<'a> LivingHalf<'a> {
    fn of(listing: &'a SegmentListing, config: &TableConfig, saved: &[Segment]) -> Self {
        let saved: HashSet<_> = saved.iter().map(|segment| (&segment.name, segment.crc)).collect();
        let mut offsets: HashMap<u32, Vec<(u64, u64)>> = HashMap::new();
        let mut newest_sequences = HashMap::new();
        let mut pushed_times = Vec::new();
        for segment in &listing.segments {
            match segment.llc() {
                Some(name) => {
                    let newest = newest_sequences.entry(name.partition).or_default();
                    *newest = name.sequence.max(*newest);
                    offsets.entry(name.partition).or_default().extend(offset_span(segment));
                }
                None if saved.contains(&(&segment.name, segment.crc)) => {}
                None => pushed_times.push(span_before_rounding(segment, config)),
            }
        }
        let push_type = config.0["ingestionConfig"]["batchIngestionConfig"]["segmentIngestionType"].as_str();
        let push_type = push_type.or(config.0["segmentsConfig"]["segmentPushType"].as_str());
        Self {
            visible: listing.segments.iter().map(|segment| (&segment.name, segment)).collect(),
            hidden: listing.hidden.iter().map(|segment| &segment.name).chain(&listing.unrecorded).collect(),
            offsets: offsets.into_iter().map(|(partition, spans)| (partition, Spans::of(spans))).collect(),
            newest_sequences,
            pushed_times: Spans::of(pushed_times),
            compacts: config.tasks().any(|task| task.starts_with("UpsertCompact")),
            is_replaced_whole: push_type.is_some_and(|push| push.eq_ignore_ascii_case("REFRESH")),
        }
    }

    /// Also if it would become its partition's newest segment, from whose end Pinot would then consume.
    fn has_offsets_of(&self, kind: TableType, segment: &Segment) -> bool {
        let Some(name) = segment.llc().filter(|_| kind == TableType::Realtime) else { return false };
        let would_be_newest = self.newest_sequences.get(&name.partition).is_some_and(|newest| name.sequence >= *newest);
        let spans = self.offsets.get(&name.partition).zip(offset_span(segment));
        would_be_newest || spans.is_some_and(|(spans, span)| spans.overlap(span))
    }

    fn may_have_replaced(&self, segment: &Segment) -> bool {
        let times = if self.is_replaced_whole { ALL_TIME } else { time_span(segment) };
        self.compacts || self.pushed_times.overlap(times)
    }
}

/// The first and the last offset. What is still consuming has no end, and an empty segment has no span.
fn offset_span(segment: &Segment) -> Option<(u64, u64)> {
    let start = segment.start_offset?;
    let end = segment.end_offset.filter(|_| segment.status.is_complete()).unwrap_or(u64::MAX);
    (end > start).then(|| (start, end - 1))
}
