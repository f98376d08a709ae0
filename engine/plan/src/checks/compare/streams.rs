//! How far two tables have read their streams, which says what one may still lack of the other.

use std::collections::BTreeMap;

use super::Lead;
use crate::{
    model::{Segment, TableConfig, before_a_rewind},
    picture::Position,
};

/// By partition.
pub type Offsets = BTreeMap<u32, u64>;

/// The realtime half of a table, at one moment.
#[derive(Debug, Clone, Default)]
pub struct StreamState {
    /// It has been paused, and has no consumer left.
    pub is_paused: bool,
    pub segments: Vec<Segment>,
    pub positions: Vec<Position>,
}

impl StreamState {
    /// Of each partition's fastest replica.
    pub fn fastest(&self) -> Offsets {
        self.reached(u64::max)
    }

    fn since_last_rewind(&self) -> impl Iterator<Item = &Segment> {
        let rewound = before_a_rewind(&self.segments);
        self.segments.iter().filter(move |segment| !rewound.contains(segment.name.as_str()))
    }

    fn reached(&self, pick: fn(u64, u64) -> u64) -> Offsets {
        let mut consumed = Offsets::new();
        for position in &self.positions {
            if let Some(offset) = position.offset {
                consumed.entry(position.partition).and_modify(|other| *other = pick(*other, offset)).or_insert(offset);
            }
        }
        let mut reached = Offsets::new();
        for segment in self.since_last_rewind() {
            if let Some((name, offset)) = segment.llc().zip(segment.end_offset.or(segment.start_offset)) {
                let furthest = reached.entry(name.partition).or_default();
                *furthest = offset.max(*furthest);
            }
        }
        // A replica can be behind its partition's last commit.
        reached.extend(consumed);
        reached
    }

    /// The ends of its stream's partitions, where its servers report them.
    pub fn stream_ends(&self) -> Offsets {
        self.positions.iter().filter_map(|position| Some((position.partition, position.latest?))).collect()
    }

    /// The messages that its slowest replicas must read to pass `marks`, in partitions that have a consumer and in
    /// those that have none. No mark counts beyond the end of its own stream.
    pub fn behind(&self, marks: &Offsets) -> (u64, u64) {
        let reached = self.reached(u64::min);
        let ends = self.stream_ends();
        let mut consuming = 0;
        let mut abandoned = 0;
        for (partition, mark) in marks {
            let mark = ends.get(partition).map_or(*mark, |end| *end.min(mark));
            let messages = mark.saturating_sub(reached.get(partition).copied().unwrap_or(0));
            let is_open = |segment: &Segment| {
                !segment.status.is_complete() && segment.llc().is_some_and(|name| name.partition == *partition)
            };
            if self.segments.iter().any(is_open) {
                consuming += messages;
            } else {
                abandoned += messages;
            }
        }
        (consuming, abandoned)
    }

    /// How far it has read beyond `cut`, where the other side is paused.
    pub fn lead(&self, cut: &Offsets, config: &TableConfig) -> Lead {
        let fastest = self.fastest();
        let beyond = |partition: u32, offset: u64| offset.saturating_sub(cut.get(&partition).copied().unwrap_or(0));
        let messages = fastest.iter().map(|(partition, offset)| beyond(*partition, *offset)).sum();
        let mut compared = 0;
        for segment in self.since_last_rewind().filter(|segment| !lies_beyond(segment, cut)) {
            let Some(name) = segment.llc() else { continue };
            let end = segment.end_offset.or(fastest.get(&name.partition).copied());
            compared += beyond(name.partition, end.unwrap_or(0));
        }
        // Leaving an upsert table's newer segments out would not bring back the rows that they hide.
        let compared = if config.is_upsert() { messages } else { compared };
        Lead { messages, compared, adds_one_row_each: !config.is_upsert() && !config.discards_rows() }
    }
}

/// Whether it has only messages from `cut` on.
pub fn lies_beyond(segment: &Segment, cut: &Offsets) -> bool {
    let Some((name, start)) = segment.llc().zip(segment.start_offset) else { return false };
    cut.get(&name.partition).is_some_and(|cut| start >= *cut)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::SegmentStatus;

    /// Partition 0 has committed 0 to 100, and its replicas are at 120 and 130. Partition 1 has no consumer.
    fn state() -> StreamState {
        let segment = |name: &str, start, end: Option<u64>| Segment {
            name: format!("t__{name}__20260101T0000Z"),
            status: if end.is_some() { SegmentStatus::Done } else { SegmentStatus::InProgress },
            start_offset: Some(start),
            end_offset: end,
            ..Segment::default()
        };
        let replica = |offset| Position {
            partition: 0,
            last_row_at: None,
            server: String::new(),
            offset: Some(offset),
            latest: Some(150),
        };
        let segments = vec![segment("0__0", 0, Some(100)), segment("0__1", 100, None), segment("1__0", 0, Some(50))];
        StreamState { is_paused: false, segments, positions: vec![replica(120), replica(130)] }
    }

    #[test]
    fn the_slowest_replica_must_pass_the_marks() {
        assert_eq!(state().behind(&[(0, 125), (1, 60)].into()), (5, 10));
        assert_eq!(state().behind(&[(0, 9000)].into()), (30, 0));
    }

    #[test]
    fn only_the_segment_that_has_the_cut_in_it_is_compared() {
        let lead = state().lead(&[(0, 90), (1, 50)].into(), &TableConfig(json!({})));
        assert_eq!(lead, Lead { messages: 40, compared: 10, adds_one_row_each: true });
    }
}
