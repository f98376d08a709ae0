//! What stopping some servers would do to queries and to data.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use super::impact::Impact;
use super::{TablesOn, impact::SegmentsAtRisk};
use crate::{
    Time,
    finding::{Code, Finding, Level},
    picture::Picture,
    words::{self, agree, count},
};

/// What is known beyond ZooKeeper, which lists a crashed server for another 30 s.
#[derive(Debug, Clone, Default)]
pub struct Witness {
    /// Servers that ZooKeeper has as serving and that are not, each with how that shows.
    pub absent: BTreeMap<String, &'static str>,
    /// Servers that no broker was seen to use, and that none has ruled out.
    pub unconfirmed: BTreeSet<String>,
    /// Why health or routing could not be checked.
    pub doubts: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StopReport {
    pub servers: Vec<String>,
    pub as_of: Time,
    /// No finding is a blocker.
    pub safe: bool,
    pub findings: Vec<Finding>,
    /// Worst first.
    pub tables: Vec<Impact>,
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
    let findings = [
        last_replicas(&at_risk.last, &tables),
        only_copies(&at_risk.only_copy),
        doubts(witness, &held),
        absent_peers(witness, servers),
        unconfirmed_peers(witness),
        rebalances(&tables),
        down_to_one(&at_risk.one_left),
        consumers(&tables),
    ];
    let findings: Vec<Finding> = findings.into_iter().flatten().collect();
    let safe = findings.iter().all(|finding| finding.level != Level::Blocker);
    StopReport { servers: servers.to_vec(), as_of, safe, findings, tables }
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

fn only_copies(segments: &[String]) -> Option<Finding> {
    if segments.is_empty() {
        return None;
    }
    let title = format!("{} {} no other copy", count(segments.len(), "segment"), agree(segments.len(), "has", "have"));
    let cause = "Neither the deep store nor another serving replica has them, so they go with the disk.";
    Some(Finding::blocker(Code::StopOnlyCopy, title).because(cause).about(segments))
}

fn doubts(witness: &Witness, held: &TablesOn) -> Option<Finding> {
    let mut doubts = witness.doubts.clone();
    doubts.extend(held.doubt().map(|unread| unread.reason));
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
    let title = format!("{} {does} not count, whatever ZooKeeper says", count(peers.len(), "other server"));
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

fn rebalances(tables: &[Impact]) -> Option<Finding> {
    let moving: Vec<&String> = tables.iter().filter(|impact| impact.rebalancing).map(|impact| &impact.table).collect();
    if moving.is_empty() {
        return None;
    }
    let title = format!("Pinot is rebalancing {}", words::list(moving));
    Some(Finding::warning(Code::StopRebalancing, title).because("That stalls until the server is back."))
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
