//! Gets an answer from every replica of some segments.
//!
//! No query can choose a replica, but brokers take them in turn. So the question is repeated, and a filter turns away
//! the hosts that have answered, at next to no cost. Where that brings no new host, since servers share a machine, the
//! question is asked plainly, once for each replica.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::digest::{Digest, ReplicaDigest, RowFilter};

/// A broker that is busy with other queries passes over one of three replicas so often only once in 3,000 times.
const MOST_MISSES: usize = 20;

pub struct RollCall {
    /// How many replicas of each segment should answer.
    replicas: BTreeMap<String, usize>,
    /// By segment.
    heard: BTreeMap<String, Vec<ReplicaDigest>>,
    /// The segments of which some replica had no row to show.
    silent: BTreeSet<String>,
    rounds: usize,
    /// The rounds in a row that have brought no answer.
    misses: usize,
    plain_rounds: usize,
}

impl RollCall {
    pub fn of(replicas: impl IntoIterator<Item = (String, usize)>) -> Self {
        let replicas = replicas.into_iter().map(|(segment, replicas)| (segment, replicas.max(1))).collect();
        Self { replicas, heard: BTreeMap::new(), silent: BTreeSet::new(), rounds: 0, misses: 0, plain_rounds: 0 }
    }

    /// The filters of the next query. Absent once there is nothing more to ask.
    pub fn next_question(&self) -> Option<Vec<RowFilter>> {
        let due = self.due();
        if due.is_empty() {
            return None;
        }
        let mut done_on: BTreeMap<&String, Vec<String>> = BTreeMap::new();
        if self.misses < MOST_MISSES {
            for answer in due.iter().flat_map(|segment| self.answers(segment)) {
                done_on.entry(&answer.host).or_default().push(answer.segment.clone());
            }
        }
        let mut filters = vec![RowFilter::Segments(due)];
        filters.extend(done_on.into_iter().map(|(host, segments)| RowFilter::NotOnHost(host.clone(), segments)));
        Some(filters)
    }

    fn due(&self) -> Vec<String> {
        self.replicas.keys().filter(|segment| self.is_due(segment)).cloned().collect()
    }

    fn is_due(&self, segment: &str) -> bool {
        match self.replicas[segment] {
            1 => self.rounds == 0,
            replicas => !self.has_heard_all(segment) && self.plain_rounds < replicas,
        }
    }

    pub fn hear(&mut self, answers: Vec<ReplicaDigest>) {
        let has_turned_none_away = self.rounds == 0 || self.misses == MOST_MISSES;
        if has_turned_none_away {
            let is_silent = |segment: &String| answers.iter().all(|answer| answer.segment != *segment);
            self.silent.extend(self.due().into_iter().filter(is_silent));
        }
        self.rounds += 1;
        if self.misses == MOST_MISSES {
            self.plain_rounds += 1;
        } else {
            self.misses = if answers.is_empty() { self.misses + 1 } else { 0 };
        }
        for answer in answers {
            self.heard.entry(answer.segment.clone()).or_default().push(answer);
        }
    }

    fn answers(&self, segment: &str) -> &[ReplicaDigest] {
        self.heard.get(segment).map_or(&[], Vec::as_slice)
    }

    pub fn digests(&self, segment: &str) -> Vec<Digest> {
        let of_no_rows = self.silent.contains(segment).then(Digest::default);
        self.answers(segment).iter().map(|answer| answer.digest).chain(of_no_rows).collect()
    }

    /// Whether each replica is known by its host to have answered.
    pub fn has_heard_all(&self, segment: &str) -> bool {
        let hosts = BTreeSet::from_iter(self.answers(segment).iter().map(|answer| &answer.host));
        self.replicas.get(segment).is_some_and(|replicas| hosts.len() >= *replicas)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each replica's sum is its number. Returns the sums that were heard, the scans, and whether all are known.
    fn call(hosts: [&str; 3], mut choose: impl FnMut() -> usize) -> (BTreeSet<i64>, usize, bool) {
        let mut call = RollCall::of([("a".to_owned(), 3)]);
        while let Some(filters) = call.next_question() {
            let replica = choose();
            let host = hosts[replica].to_owned();
            let is_turned_away = filters.contains(&RowFilter::NotOnHost(host.clone(), vec!["a".to_owned()]));
            let digest = Digest { rows: 1, sum: replica as i64 };
            call.hear(Vec::from_iter((!is_turned_away).then(|| ReplicaDigest { segment: "a".into(), host, digest })));
        }
        let digests = call.digests("a");
        (digests.iter().map(|digest| digest.sum).collect(), digests.len(), call.has_heard_all("a"))
    }

    #[test]
    fn each_replica_is_scanned_once_in_whatever_order_a_broker_takes_them() {
        let mut order = [0, 0, 2, 0, 2, 2, 1].into_iter();
        assert_eq!(call(["x", "y", "z"], || order.next().unwrap()), ([0, 1, 2].into(), 3, true));
    }

    #[test]
    fn replicas_on_one_machine_are_asked_in_turn_and_not_called_heard() {
        let mut order = (0..3).cycle();
        assert_eq!(call(["x"; 3], || order.next().unwrap()), ([0, 1, 2].into(), 4, false));
    }

    #[test]
    fn a_replica_with_no_rows_is_not_taken_for_one_that_was_turned_away() {
        let full = ReplicaDigest { segment: "a".into(), host: "x".into(), digest: Digest { rows: 5, sum: 1 } };
        let mut call = RollCall::of([("a".to_owned(), 2)]);
        let mut has_rows = [true, false].into_iter().cycle();
        while let Some(filters) = call.next_question() {
            let answers = has_rows.next().unwrap() && filters.len() == 1;
            call.hear(Vec::from_iter(answers.then(|| full.clone())));
        }
        assert!(call.digests("a").contains(&Digest::default()));
    }

    #[test]
    fn a_broker_that_keeps_to_one_replica_ends_the_call_too() {
        assert_eq!(call(["x", "y", "z"], || 1), ([1].into(), 4, false));
    }
}
