//! Finds the rows that a copy has and its source does not.
//!
//! A segment that was uploaded is matched by name and CRC. One that was consumed is matched by its offsets, because
//! the two tables cut the same stream into different segments.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    ops::Range,
};

use super::{name_on_target, same_stream};
use crate::{
    finding::{Code, Finding},
    model::{Segment, SegmentStatus, TableConfig, TableType, before_a_rewind},
    words::{self, agree, count, number},
};

/// Segments of the target, each by its name and CRC.
pub type SegmentVersions = BTreeSet<(String, Option<i64>)>;

/// Rows of one segment of the target that the source does not have.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OnlyCopy {
    pub segment: String,
    pub crc: Option<i64>,
    /// Absent if Pinot does not say how many it holds.
    pub rows: Option<u64>,
    /// Empty unless the segment was consumed.
    pub offsets: Vec<Range<u64>>,
    /// They all lie past what the source has read, so a source that is consuming may soon have them.
    pub is_ahead: bool,
}

impl OnlyCopy {
    pub fn whole(segment: &Segment) -> Self {
        Self {
            segment: segment.name.clone(),
            crc: segment.crc,
            rows: segment.rows,
            offsets: Vec::new(),
            is_ahead: false,
        }
    }

    pub fn version(&self) -> (String, Option<i64>) {
        (self.segment.clone(), self.crc)
    }
}

impl std::fmt::Display for OnlyCopy {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let rows = self.rows.map_or("an unknown number of rows".to_owned(), |rows| count(rows, "row"));
        write!(f, "{rows} of {}", self.segment)?;
        if !self.offsets.is_empty() {
            let spans = self.offsets.iter().map(|span| format!("{} to {}", number(span.start), number(span.end - 1)));
            write!(f, " (offsets {})", words::list(spans))?;
        }
        Ok(())
    }
}

/// Absent if any part is unknown.
pub fn total_rows(lost: &[OnlyCopy]) -> Option<u64> {
    lost.iter().map(|part| part.rows).sum()
}

/// Whether the user has stated a count that covers all of `lost`.
pub fn is_accepted(lost: &[OnlyCopy], lose_rows: Option<u64>) -> bool {
    total_rows(lost).zip(lose_rows).is_some_and(|(rows, stated)| rows <= stated)
}

/// Such as "300 rows exist only on west".
pub fn headline(lost: &[OnlyCopy], cluster: &str) -> String {
    match total_rows(lost) {
        Some(rows) => format!("{} {} only on {cluster}", count(rows, "row"), agree(rows, "exists", "exist")),
        None => format!("An unknown number of rows may exist only on {cluster}"),
    }
}

/// Tells the user how to lose the rows on purpose.
pub fn how_to_accept(lost: &[OnlyCopy], lose_rows: Option<u64>) -> String {
    let Some(rows) = total_rows(lost) else {
        return "Pinot does not say how many rows there are. Check the table's servers, and plan again.".to_owned();
    };
    let choice = format!("To lose them, plan again with --lose-rows {rows}, or enter {rows} under Rows to lose.");
    match lose_rows {
        Some(stated) => format!("You chose to lose at most {}. {choice}", count(stated, "row")),
        None => choice,
    }
}

/// The blocker for a step that would delete or overwrite files that these tables refer to.
pub fn shallow_copies_depend(table: &str, dependents: &[String]) -> Option<Finding> {
    if dependents.is_empty() {
        return None;
    }
    let finding = Finding::blocker(Code::CopyFilesInUse, format!("A shallow copy depends on the files of {table}"))
        .because(format!("The servers of {} download their segments from it.", words::list(dependents)))
        .remedy("Make that copy deep, or undo it first.")
        .about(dependents);
    Some(finding)
}

/// Whether the source keeps every row that the target keeps of the same messages.
pub fn keeps_the_same_rows(source: &TableConfig, target: &TableConfig) -> bool {
    let filters_alike = source.row_filter().is_none() || source.row_filter() == target.row_filter();
    let dedups_alike = !source.is_dedup() || target.is_dedup();
    filters_alike && dedups_alike
}

pub fn reads_the_same_stream(one: &TableConfig, other: &TableConfig) -> bool {
    same_stream(one, other) == (true, true)
}

/// What one half of the source is known to hold.
#[derive(Debug, Clone, Default)]
pub struct SourceContents {
    /// Under the names that they have on the target.
    files: HashSet<(String, i64)>,
    /// By partition, in order.
    offsets: BTreeMap<u32, Vec<Range<u64>>>,
    /// Whether an offset stands for the same rows on both sides.
    offsets_compare: bool,
}

impl SourceContents {
    /// `served` are the segments that the source's brokers answer from.
    pub fn new(kind: TableType, served: &[Segment], target_table: &str, offsets_compare: bool) -> Self {
        let mut contents = Self { offsets_compare, ..Self::default() };
        let rewound = before_a_rewind(served);
        for segment in served {
            if let Some(crc) = segment.crc.filter(|_| segment.status.is_complete()) {
                contents.files.insert((name_on_target(kind, &segment.name, target_table), crc));
            }
            let Some((partition, span)) = consumed_span(segment) else { continue };
            // A purge or a compaction takes rows out of a segment, and leaves its offsets as they were.
            let may_lack_rows = segment.status == SegmentStatus::Uploaded && segment.rows < Some(length(&span));
            if offsets_compare && !may_lack_rows && !rewound.contains(segment.name.as_str()) {
                contents.offsets.entry(partition).or_default().push(span);
            }
        }
        for spans in contents.offsets.values_mut() {
            spans.sort_by_key(|span| span.start);
            // Joined, so that a search costs as much as there are gaps, and not segments.
            spans.dedup_by(|next, kept| {
                let adjoins = next.start <= kept.end;
                if adjoins {
                    kept.end = kept.end.max(next.end);
                }
                adjoins
            });
        }
        contents
    }

    /// The rows of these segments of the target that the source does not have.
    pub fn lacks(&self, on_target: &[Segment]) -> Vec<OnlyCopy> {
        on_target.iter().filter_map(|segment| self.lacks_of(segment)).collect()
    }

    fn lacks_of(&self, segment: &Segment) -> Option<OnlyCopy> {
        let has_file = segment.crc.is_some_and(|crc| self.files.contains(&(segment.name.clone(), crc)));
        if holds_nothing(segment) || (has_file && segment.status.is_complete()) {
            return None;
        }
        if segment.status == SegmentStatus::Uploaded {
            return Some(OnlyCopy::whole(segment));
        }
        let known_rows = segment.rows.filter(|_| segment.status.is_complete());
        let Some((partition, span)) = consumed_span(segment) else {
            return Some(OnlyCopy { rows: known_rows, ..OnlyCopy::whole(segment) });
        };
        let held = self.offsets.get(&partition).map_or(&[][..], Vec::as_slice);
        let offsets = uncovered(span.clone(), held);
        let first_missing = offsets.first()?.start;
        let missing: u64 = offsets.iter().map(length).sum();
        let rows = match known_rows {
            // One message can hold several rows.
            Some(rows) => rows.min(missing.saturating_mul(rows.div_ceil(length(&span)))),
            None => missing,
        };
        let is_ahead = self.offsets_compare && held.iter().all(|held| held.end <= first_missing);
        Some(OnlyCopy { rows: Some(rows), offsets, is_ahead, ..OnlyCopy::whole(segment) })
    }
}

pub fn holds_nothing(segment: &Segment) -> bool {
    if segment.status.is_complete() {
        return segment.rows == Some(0);
    }
    consumed_span(segment).is_some_and(|(_, span)| span.is_empty())
}

fn consumed_span(segment: &Segment) -> Option<(u32, Range<u64>)> {
    Some((segment.llc()?.partition, segment.start_offset?..segment.end_offset?))
}

fn length(span: &Range<u64>) -> u64 {
    span.end.saturating_sub(span.start)
}

/// The parts of `wanted` that lie in none of `held`, which is sorted.
fn uncovered(mut wanted: Range<u64>, held: &[Range<u64>]) -> Vec<Range<u64>> {
    let mut gaps = Vec::new();
    for span in held.iter().filter(|span| !span.is_empty()) {
        gaps.push(wanted.start..span.start.min(wanted.end));
        wanted.start = wanted.start.max(span.end);
    }
    gaps.push(wanted);
    gaps.retain(|gap| !gap.is_empty());
    gaps
}
