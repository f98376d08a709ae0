//! What the earlier segments of a realtime table's partitions show: gaps in offsets, and commits that never ended.

use super::Segments;
use crate::{Time, model::SegmentStatus};

/// Messages between two segments, which neither holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Gap {
    pub partition: u32,
    pub offsets: std::ops::Range<u64>,
    /// The segment that had them has been deleted. Otherwise none ever had.
    pub is_deletion: bool,
    /// The time of the last row before it.
    pub after_millis: Option<i64>,
    /// When the segment after it began.
    pub at: Option<Time>,
}

#[derive(Debug, Default)]
pub(super) struct History {
    pub gaps: Vec<Gap>,
    /// The segments that every server gave up, and that have a successor.
    pub dead: Vec<usize>,
    /// Not among those are the ones that begin a gap, which would look like a deletion without them.
    pub dead_at_gaps: u64,
    /// The segments of a pauseless table that have no archive yet, with the time at which their successors began.
    pub committing: Vec<(usize, Time)>,
}

impl History {
    /// `consumed` has each segment's partition, sequence number and position.
    pub fn of(segments: &Segments, mut consumed: Vec<(u32, u32, usize)>) -> Self {
        consumed.sort_unstable();
        let mut history = Self::default();
        for (&(partition, sequence, earlier), &(next_partition, next_sequence, later)) in
            consumed.iter().zip(consumed.iter().skip(1))
        {
            let (Some(before), Some(after)) = (segments.facts(earlier), segments.facts(later)) else { continue };
            if partition != next_partition {
                continue;
            }
            let at = after.arrived_millis.get().and_then(Time::from_timestamp_millis);
            if segments.is_abandoned(earlier) && before.start_offset < after.start_offset {
                history.dead_at_gaps += 1;
            } else if segments.is_abandoned(earlier) {
                history.dead.push(earlier);
            } else if before.status == SegmentStatus::InProgress {
                // Its record is older than the ideal state.
                continue;
            }
            if before.status == SegmentStatus::Committing {
                history.committing.extend(at.map(|at| (earlier, at)));
            }
            if let (Some(end), Some(start)) = (segments.restart_offset(earlier), after.start_offset.count())
                && end < start
            {
                let is_deletion = next_sequence > sequence + 1;
                let after_millis = before.end_millis.get();
                history.gaps.push(Gap { partition, offsets: end..start, is_deletion, after_millis, at });
            }
        }
        history
    }
}
