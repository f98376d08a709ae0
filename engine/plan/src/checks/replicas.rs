//! The one judge of whether a replica is as the ideal state wants it.

use std::fmt;

use crate::{
    model::{Layout, ReplicaState},
    receipt::Check,
    seen::Seen,
    words::{self, number},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    Settled,
    /// It answers queries, but still has to replace its consuming segment by the committed one.
    Committing,
    /// It is absent or offline in the external view.
    Missing,
    Failed,
    /// The ideal state does not want it up.
    SwitchedOff,
}

impl Condition {
    /// `wanted` is from the ideal state, and `found` from the external view.
    pub fn of(wanted: ReplicaState, found: Option<ReplicaState>) -> Self {
        match (wanted, found) {
            (ReplicaState::Offline | ReplicaState::Error, _) => Self::SwitchedOff,
            (_, Some(ReplicaState::Error)) => Self::Failed,
            (_, None | Some(ReplicaState::Offline)) => Self::Missing,
            (ReplicaState::Online, Some(ReplicaState::Consuming)) => Self::Committing,
            // The view is read after the ideal state, so a consuming segment may have finished in between.
            (_, Some(ReplicaState::Online | ReplicaState::Consuming)) => Self::Settled,
        }
    }
}

/// A replica that is not settled.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Straggler {
    pub segment: String,
    pub server: String,
    pub condition: Condition,
    pub found: Option<ReplicaState>,
}

impl fmt::Display for Straggler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = match self.found {
            _ if self.condition == Condition::SwitchedOff => "switched off",
            Some(ReplicaState::Error) => "in error",
            Some(ReplicaState::Consuming) => "still consuming",
            Some(_) => "offline",
            None => "absent",
        };
        write!(f, "{} is {state} on {}", self.segment, self.server)
    }
}

/// One table's external view against its ideal state.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ReplicaStates {
    pub assigned: u64,
    pub stragglers: Vec<Straggler>,
    /// Each segment and server that the view still lists, and the ideal state does not.
    pub surplus: Vec<(String, String)>,
}

impl ReplicaStates {
    /// Only segments that the `earlier` ideal state had too count, as a busy table always has a new one on its way.
    pub fn of(earlier: &Layout, ideal: &Layout, view: &Layout) -> Self {
        let mut states = Self::default();
        let in_view = ideal.names().positions_in(view.names());
        let in_earlier = ideal.names().positions_in(earlier.names());
        for (at, (in_view, in_earlier)) in in_view.zip(in_earlier).enumerate() {
            if in_earlier.is_some() {
                states.add_segment(ideal, at, view, in_view);
            }
        }
        states
    }

    fn add_segment(&mut self, ideal: &Layout, at: usize, view: &Layout, in_view: Option<usize>) {
        let segment = ideal.names().get(at);
        let listed = in_view.map(|at| view.replicas(at)).unwrap_or_default();
        for replica in ideal.replicas(at) {
            let server = ideal.server(*replica);
            let found = listed.iter().find(|other| view.server(**other) == server).map(|other| other.state);
            let condition = Condition::of(replica.state, found);
            self.assigned += 1;
            if condition != Condition::Settled {
                let straggler = Straggler { segment: segment.to_owned(), server: server.to_owned(), condition, found };
                self.stragglers.push(straggler);
            }
        }
        for server in listed.iter().map(|replica| view.server(*replica)) {
            if !ideal.servers_of(at).any(|assigned| assigned == server) {
                self.surplus.push((segment.to_owned(), server.to_owned()));
            }
        }
    }

    pub fn any(&self, condition: Condition) -> bool {
        self.stragglers.iter().any(|straggler| straggler.condition == condition)
    }
}

/// Passes if every assigned replica is settled.
pub fn all_serving(name: impl Into<String>, states: &Seen<ReplicaStates>) -> Check {
    Check::that(name, "Every replica online or consuming").judge(states, |states| {
        if states.stragglers.is_empty() {
            Ok(format!("{0} of {0}", number(states.assigned)))
        } else {
            Err(words::list(&states.stragglers))
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::picture::tests::layout;

    #[test]
    fn each_replica_that_is_not_as_wanted_is_named_with_its_state() {
        let ideal = layout("1:a,b 2:a,b 3:a=CONSUMING,b=OFFLINE new:a");
        let view = layout("1:a=ERROR,c 2:a=CONSUMING,b=OFFLINE 3:a");
        let states = ReplicaStates::of(&layout("1:a 2:a 3:a"), &ideal, &view);
        let named: Vec<String> = states.stragglers.iter().map(ToString::to_string).collect();
        let expected = [
            "1 is in error on a",
            "1 is absent on b",
            "2 is still consuming on a",
            "2 is offline on b",
            "3 is switched off on b",
        ];
        assert_eq!(named, expected);
        assert_eq!((states.assigned, states.surplus), (6, vec![("1".to_owned(), "c".to_owned())]));
    }
}
