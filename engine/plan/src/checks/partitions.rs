//! A realtime table by partition: its segments in order, and how the consumer of the newest stands.

use std::collections::BTreeMap;

use crate::{
    model::{LlcName, ReplicaState, SegmentStatus},
    picture::{Picture, Segments},
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ConsumerState {
    /// On every server that is up.
    Running,
    Starting,
    /// Some replicas consume, and the one on this server does not.
    Degraded(String),
    /// No replica consumes, and the one on this server is in error.
    InError(String),
    /// Every replica has told the controller that it has stopped.
    GaveUp,
    /// The record says that the segment is finished, and Pinot has yet to make the next.
    HalfCommitted,
    /// The segment is finished and has no successor, as in a paused table.
    Ended,
}

impl ConsumerState {
    pub fn is_stopped(&self) -> bool {
        matches!(self, Self::InError(_) | Self::GaveUp)
    }

    /// Whether a replica would hear a request to commit.
    pub fn can_commit(&self) -> bool {
        matches!(self, Self::Running | Self::Starting | Self::Degraded(_))
    }

    /// Goes after the name of its segment.
    pub fn text(&self) -> String {
        match self {
            Self::Running => "consumes".to_owned(),
            Self::Starting => "has not started to consume".to_owned(),
            Self::Degraded(server) => format!("does not consume on {server}"),
            Self::InError(server) => format!("is in error on {server}"),
            Self::GaveUp => "was given up by every server".to_owned(),
            Self::HalfCommitted | Self::Ended => "has committed, and Pinot starts no next segment".to_owned(),
        }
    }
}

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
    pub fn all(picture: &Picture, segments: &Segments) -> Vec<Self> {
        let mut positions: BTreeMap<u32, Vec<(u32, usize)>> = BTreeMap::new();
        for (at, name) in segments.layout().names().iter().enumerate() {
            if let Some(name) = LlcName::parse(name) {
                positions.entry(name.partition).or_default().push((name.sequence, at));
            }
        }
        let partition = |(id, mut positions): (u32, Vec<(u32, usize)>)| {
            positions.sort_unstable();
            let state = consumer_state(picture, segments, positions.last()?.1);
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

fn is_open(segments: &Segments, at: usize) -> bool {
    match segments.facts(at) {
        Some(facts) => facts.status == SegmentStatus::InProgress,
        None => segments.layout().replicas(at).iter().all(|replica| replica.state != ReplicaState::Online),
    }
}

fn stream_segment(segments: &Segments, at: usize, sequence: u32) -> StreamSegment {
    let facts = segments.facts(at);
    let replicas = segments.layout().replicas(at);
    let is_open = is_open(segments, at);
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
        is_abandoned: is_open && replicas.iter().all(|replica| replica.state == ReplicaState::Offline),
        is_consumed,
    }
}

fn consumer_state(picture: &Picture, segments: &Segments, at: usize) -> ConsumerState {
    let layout = segments.layout();
    let replicas = layout.replicas(at);
    let is_assigned = replicas.iter().any(|replica| replica.state == ReplicaState::Consuming);
    match (is_open(segments, at), is_assigned) {
        (false, true) => return ConsumerState::HalfCommitted,
        (false, false) => return ConsumerState::Ended,
        // The record can be older than the ideal state.
        (true, false) if replicas.iter().any(|replica| replica.state == ReplicaState::Online) => {
            return ConsumerState::Ended;
        }
        (true, false) => return ConsumerState::GaveUp,
        (true, true) => {}
    }
    let mut consumes = false;
    let mut starts = false;
    let mut in_error = None;
    let mut gave_up = None;
    for replica in replicas {
        let server = layout.server(*replica);
        match (replica.state, segments.state_in_view(at, *replica)) {
            (ReplicaState::Offline, _) => gave_up = Some(server.to_owned()),
            (_, Some(ReplicaState::Error)) => in_error = Some(server.to_owned()),
            (_, Some(ReplicaState::Consuming)) => consumes = true,
            _ => starts |= picture.instances.get(server).is_some_and(|instance| instance.usable()),
        }
    }
    match (consumes, in_error, gave_up) {
        (true, Some(server), _) | (true, _, Some(server)) => ConsumerState::Degraded(server),
        (false, Some(server), _) => ConsumerState::InError(server),
        (true, None, None) if !starts => ConsumerState::Running,
        _ => ConsumerState::Starting,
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
            let partitions = Partition::all(&picture, picture.table(TABLE).unwrap().segments.as_ref().unwrap());
            let found = Vec::from_iter(partitions.iter().map(|found| (found.newest().sequence, &found.state)));
            assert_eq!(found, [(10, &expected)]);
        }
    }
}
