//! How the consumers of a partition's newest segment stand, by the ideal state, the external view and its record.

use super::Segments;
use crate::model::{InstanceState, ReplicaState, SegmentStatus};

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

impl Segments {
    /// It has no end offset yet.
    pub fn is_open(&self, at: usize) -> bool {
        match self.facts(at) {
            Some(facts) => facts.status == SegmentStatus::InProgress,
            None => self.layout().replicas(at).iter().all(|replica| replica.state != ReplicaState::Online),
        }
    }

    /// It is open, and no server is meant to consume it. So it holds no row.
    pub fn is_abandoned(&self, at: usize) -> bool {
        self.is_open(at) && self.layout().replicas(at).iter().all(|replica| replica.state == ReplicaState::Offline)
    }

    /// Where the next consumer begins, if this segment's stops.
    pub fn restart_offset(&self, at: usize) -> Option<u64> {
        let facts = self.facts(at)?;
        if self.is_open(at) { facts.start_offset.count() } else { facts.end_offset.count() }
    }

    pub fn consumer_state(&self, at: usize) -> ConsumerState {
        let layout = self.layout();
        let replicas = layout.replicas(at);
        let is_assigned = replicas.iter().any(|replica| replica.state == ReplicaState::Consuming);
        match (self.is_open(at), is_assigned) {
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
            match (replica.state, self.state_in_view(at, *replica)) {
                (ReplicaState::Offline, _) => gave_up = Some(server.to_owned()),
                (_, Some(ReplicaState::Error)) => in_error = Some(server.to_owned()),
                (_, Some(ReplicaState::Consuming)) => consumes = true,
                _ => starts |= self.states[usize::from(replica.server)] > InstanceState::Disabled,
            }
        }
        match (consumes, in_error, gave_up) {
            (true, Some(server), _) | (true, _, Some(server)) => ConsumerState::Degraded(server),
            (false, Some(server), _) => ConsumerState::InError(server),
            (true, None, None) if !starts => ConsumerState::Running,
            _ => ConsumerState::Starting,
        }
    }

    /// The servers on which a segment is in error.
    pub fn in_error(&self, at: usize) -> Vec<String> {
        let replicas = self.layout().replicas(at).iter();
        let failed = replicas.filter(|replica| self.state_in_view(at, **replica) == Some(ReplicaState::Error));
        failed.map(|replica| self.layout().server(*replica).to_owned()).collect()
    }

    /// The servers on which the ideal state has a segment switched off, as it has once a consumer has given up.
    pub fn switched_off(&self, at: usize) -> Vec<String> {
        let off = self.layout().replicas(at).iter().filter(|replica| replica.state == ReplicaState::Offline);
        off.map(|replica| self.layout().server(*replica).to_owned()).collect()
    }
}
