//! A realtime table by partition: its segments in order, and how the consumer of the newest stands.

use std::collections::BTreeMap;

pub use crate::picture::ConsumerState;
use crate::{
    model::{LlcName, ReplicaState},
    picture::Segments,
};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct StreamSegment {
    pub name: String,
    pub sequence: u32,
    /// It has no end offset yet.
    pub is_open: bool,
    pub start_offset: Option<u64>,
    pub end_offset: Option<u64>,
    pub rows: Option<u64>,
    /// It is open, and no server is meant to consume it. So it holds no row.
    pub is_abandoned: bool,
    /// A server still has it as a consuming segment.
    pub is_consumed: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Partition {
    pub id: u32,
    /// Oldest first, and never none.
    pub segments: Vec<StreamSegment>,
    pub state: ConsumerState,
}

impl Partition {
    pub fn all(segments: &Segments) -> Vec<Self> {
        let mut positions: BTreeMap<u32, Vec<(u32, usize)>> = BTreeMap::new();
        for (at, name) in segments.layout().names().iter().enumerate() {
            if let Some(name) = LlcName::parse(name) {
                positions.entry(name.partition).or_default().push((name.sequence, at));
            }
        }
        let partition = |(id, mut positions): (u32, Vec<(u32, usize)>)| {
            positions.sort_unstable();
            let state = segments.consumer_state(positions.last()?.1);
            let in_order = positions.into_iter().map(|(sequence, at)| stream_segment(segments, at, sequence));
            Some(Self { id, segments: in_order.collect(), state })
        };
        positions.into_iter().filter_map(partition).collect()
    }

    pub fn newest(&self) -> &StreamSegment {
        &self.segments[self.segments.len() - 1]
    }

    /// Those with this sequence number or a later one.
    pub fn since(&self, sequence: u32) -> &[StreamSegment] {
        &self.segments[self.segments.partition_point(|segment| segment.sequence < sequence)..]
    }

    /// Such as `t__0__4__20270101T0000Z is in error on Server_1`.
    pub fn text(&self) -> String {
        format!("{} {}", self.newest().name, self.state.text())
    }
}

fn stream_segment(segments: &Segments, at: usize, sequence: u32) -> StreamSegment {
    let facts = segments.facts(at);
    let facts = facts.as_ref();
    let replicas = segments.layout().replicas(at);
    let is_open = segments.is_open(at);
    let is_consumed = replicas.iter().any(|replica| {
        let consuming = ReplicaState::Consuming;
        replica.state == consuming || segments.state_in_view(at, *replica) == Some(consuming)
    });
    StreamSegment {
        name: segments.layout().names().get(at).to_owned(),
        sequence,
        is_open,
        start_offset: facts.and_then(|facts| facts.start_offset.count()),
        end_offset: facts.filter(|_| !is_open).and_then(|facts| facts.end_offset.count()),
        rows: facts.filter(|facts| facts.status.is_complete()).and_then(|facts| facts.rows.count()),
        is_abandoned: segments.is_abandoned(at),
        is_consumed,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{ConsumerState::*, *};
    use crate::picture::tests::{Cluster, TABLE};

    #[test]
    fn the_newest_segment_tells_how_a_consumer_stands() {
        let both = "a=CONSUMING,b=CONSUMING";
        let cases = [
            ("IN_PROGRESS", both, both, Running),
            ("IN_PROGRESS", "a=CONSUMING,dead=CONSUMING", "a=CONSUMING", Running),
            ("IN_PROGRESS", both, "a=CONSUMING", Starting),
            ("IN_PROGRESS", both, "a=CONSUMING,b=ERROR", Degraded("b".into())),
            ("IN_PROGRESS", "a=CONSUMING,b=OFFLINE", "a=CONSUMING,b=OFFLINE", Degraded("b".into())),
            ("IN_PROGRESS", both, "b=ERROR", InError("b".into())),
            ("IN_PROGRESS", "a=OFFLINE,b=OFFLINE", "a=ERROR", GaveUp),
            ("DONE", both, both, HalfCommitted),
            ("DONE", "a,b", "a,b", Ended),
        ];
        for (status, ideal, view, expected) in cases {
            let layout = |newest| format!("t__0__10__x:{newest} t__0__9__x:a,b pushed:a");
            let mut cluster = Cluster::with(&layout(ideal), &layout(view));
            cluster.record("t__0__10__x", json!({"segment.realtime.status": status}));
            let picture = cluster.picture();
            let partitions = Partition::all(picture.table(TABLE).unwrap().segments.as_ref().unwrap());
            let found = Vec::from_iter(partitions.iter().map(|found| (found.newest().sequence, &found.state)));
            assert_eq!(found, [(10, &expected)]);
        }
    }
}
