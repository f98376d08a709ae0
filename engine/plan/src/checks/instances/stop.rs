//! What stopping some instances would do to queries and to data.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use super::impact::Impact;
use super::{TablesOn, impact::SegmentsAtRisk, other_roles};
use crate::{
    Time,
    finding::{Code, Finding, Level},
    model::{Role, replica_groups::ReplicaGroups},
    picture::Picture,
    words::{self, agree, count},
};

/// What is known beyond ZooKeeper, which lists a crashed server for another 30 s.
#[derive(Debug, Clone, Default)]
pub struct Witness {
    /// Instances that ZooKeeper has as serving and that are not, each with how that shows.
    pub absent: BTreeMap<String, &'static str>,
    /// Servers that no broker was seen to use, and that none has ruled out.
    pub unconfirmed: BTreeSet<String>,
    /// The partitions in which every replica that stays lacks rows that a stopping one has.
    pub lagging: Vec<String>,
    /// Of the tables whose queries need a whole group.
    pub replica_groups: BTreeMap<String, ReplicaGroups>,
    /// Why health or routing could not be checked.
    pub doubts: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StopReport {
    /// The instances that would stop, of any role.
    pub servers: Vec<String>,
    pub as_of: Time,
    /// No finding is a blocker.
    pub safe: bool,
    pub findings: Vec<Finding>,
    /// Worst first.
    pub tables: Vec<Impact>,
    /// The tables that would have no broker.
    #[serde(default)]
    pub unserved: Vec<String>,
}

impl StopReport {
    /// The blockers that go beyond what was accepted with `reviewed`. A risk to data is never accepted ahead.
    pub fn worse_than(self, reviewed: &Self) -> Vec<Finding> {
        let was_as_bad = |now: &Impact| {
            reviewed.tables.iter().any(|old| old.table == now.table && (old.last >= now.last || old.last == old.held))
        };
        let is_accepted = |finding: &Finding| {
            if finding.is(Code::StopLastReplica) {
                return self.tables.iter().filter(|impact| impact.last > 0).all(was_as_bad);
            }
            let is_alike = |old: &Finding| old.code == finding.code && old.cause == finding.cause;
            !finding.is(Code::StopOnlyCopy) && reviewed.findings.iter().any(is_alike)
        };
        self.findings.into_iter().filter(|finding| finding.level == Level::Blocker && !is_accepted(finding)).collect()
    }
}

pub fn judge(picture: &Picture, servers: &[String], witness: &Witness, as_of: Time) -> StopReport {
    let held = TablesOn::servers(picture, servers);
    let mut at_risk = SegmentsAtRisk::default();
    let mut tables = Vec::new();
    for (table, segments) in &held.known {
        let rebalancing = picture.running_rebalance(&table.name).is_some();
        tables.push(Impact { rebalancing, ..Impact::of(table, segments, servers, witness, &mut at_risk) });
    }
    tables.sort_by_key(|impact| Reverse((impact.only_copy, impact.last, impact.one_left)));
    let unserved = other_roles::unserved(picture, servers, witness);
    let mut reasons = witness.doubts.clone();
    // An unreadable table can lie only on servers.
    let stops_a_server = servers.iter().any(|id| Role::of(id) == Role::Server);
    reasons.extend(held.doubt().filter(|_| stops_a_server).map(|unread| unread.reason));
    reasons.extend(unserved.as_ref().err().map(|unread| unread.reason.clone()));
    let unserved = unserved.unwrap_or_default();
    let findings = [
        last_replicas(&at_risk.last, &tables),
        only_copies(&at_risk.only_copy),
        lagging_peers(&witness.lagging),
        other_roles::last_broker(&unserved),
        other_roles::last_controller(picture, servers, witness),
        doubts(&reasons),
        absent_peers(witness, servers),
        unconfirmed_peers(witness),
        rebalances(picture, servers, &tables),
        down_to_one(&at_risk.one_left),
        consumers(&tables),
    ];
    let findings: Vec<Finding> = findings.into_iter().flatten().collect();
    let safe = findings.iter().all(|finding| finding.level != Level::Blocker);
    StopReport { servers: servers.to_vec(), as_of, safe, findings, tables, unserved }
}

fn last_replicas(segments: &[String], tables: &[Impact]) -> Option<Finding> {
    if segments.is_empty() {
        return None;
    }
    let their = agree(segments.len(), "its", "their");
    let title = format!("{} would lose {their} last serving replica", count(segments.len(), "segment"));
    let hit = tables.iter().filter(|impact| impact.last > 0).map(|impact| &impact.table);
    let finding = Finding::blocker(Code::StopLastReplica, title)
        .because(format!("Queries on {} would miss rows.", words::list(hit)))
        .remedy("Wait for the other replicas, or drain the server first.")
        .about(segments);
    Some(finding)
}

fn lagging_peers(partitions: &[String]) -> Option<Finding> {
    let finding = Finding::blocker(Code::StopPeerBehind, "The replicas that would stay have not caught up")
        .because(format!("Queries would lack the newest rows of {}, with no error.", words::list(partitions)))
        .remedy("Wait for those consumers, or repair the table.");
    (!partitions.is_empty()).then(|| finding.about(partitions))
}

fn only_copies(segments: &[String]) -> Option<Finding> {
    if segments.is_empty() {
        return None;
    }
    let title = format!("{} {} no other copy", count(segments.len(), "segment"), agree(segments.len(), "has", "have"));
    let cause = "Neither the deep store nor another serving replica has them, so they go with the disk.";
    Some(Finding::blocker(Code::StopOnlyCopy, title).because(cause).about(segments))
}

fn doubts(doubts: &[String]) -> Option<Finding> {
    if doubts.is_empty() {
        return None;
    }
    Some(Finding::blocker(Code::StopUnknown, "Not everything could be checked").because(doubts.join(" ")))
}

fn absent_peers(witness: &Witness, servers: &[String]) -> Option<Finding> {
    let peers = witness.absent.iter().filter(|(id, _)| !servers.contains(id));
    let peers: Vec<String> = peers.map(|(id, how)| format!("{id} {how}")).collect();
    if peers.is_empty() {
        return None;
    }
    let does = agree(peers.len(), "does", "do");
    let title = format!("{} {does} not count, whatever ZooKeeper says", count(peers.len(), "other instance"));
    Some(Finding::warning(Code::StopPeerAbsent, title).because(format!("{}.", words::list(peers))))
}

fn unconfirmed_peers(witness: &Witness) -> Option<Finding> {
    if witness.unconfirmed.is_empty() {
        return None;
    }
    let title = format!("No broker was seen to use {}", words::list(&witness.unconfirmed));
    let cause = "With adaptive selection, brokers show only the replicas that they prefer. The others count on the word \
                 of ZooKeeper and of their admin ports.";
    Some(Finding::warning(Code::StopPeerUnconfirmed, title).because(cause))
}

fn rebalances(picture: &Picture, stopping: &[String], tables: &[Impact]) -> Option<Finding> {
    let mut moving = BTreeSet::from_iter(tables.iter().filter(|impact| impact.rebalancing).map(|impact| &impact.table));
    let mut cause = "That stalls until the server is back.";
    if stopping.iter().any(|id| Role::of(id) == Role::Controller) {
        moving.extend(
            picture.tables.iter().map(|table| &table.name).filter(|name| picture.running_rebalance(name).is_some()),
        );
        cause = "A rebalance ends with the controller that runs it.";
    }
    if moving.is_empty() {
        return None;
    }
    let title = format!("Pinot is rebalancing {}", words::list(moving));
    Some(Finding::warning(Code::StopRebalancing, title).because(cause))
}

fn down_to_one(segments: &[String]) -> Option<Finding> {
    if segments.is_empty() {
        return None;
    }
    let title = format!("{} would be down to one replica", count(segments.len(), "segment"));
    Some(
        Finding::note(Code::StopOneLeft, title)
            .remedy("Stop no other server of those tables meanwhile.")
            .about(segments),
    )
}

fn consumers(tables: &[Impact]) -> Option<Finding> {
    let consuming: u64 = tables.iter().map(|impact| impact.consuming).sum();
    if consuming == 0 {
        return None;
    }
    let title = format!("{} {} consuming there", count(consuming, "segment"), agree(consuming, "is", "are"));
    Some(Finding::note(Code::StopConsuming, title).because("After a start, each is read from the stream again."))
}
