//! What stopping some servers would do to queries and to data.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Time,
    finding::{Finding, Level},
    model::{Replica, ReplicaState, SegmentStatus},
    picture::{Health, Picture, Segments, Table},
    words::{self, agree, count},
};

/// What is known beyond ZooKeeper, which lists a crashed server for another 30 s.
#[derive(Debug, Clone, Default)]
pub struct Witness {
    /// Servers that ZooKeeper has as serving and that are not, each with how that shows.
    pub absent: BTreeMap<String, &'static str>,
    /// Why health or routing could not be checked.
    pub doubts: Vec<String>,
}

/// Counts of one table's segments.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Impact {
    pub table: String,
    pub held: u64,
    /// No serving replica would be left.
    pub last: u64,
    pub one_left: u64,
    /// Neither the deep store nor another server has them.
    pub only_copy: u64,
    pub consuming: u64,
    pub rebalancing: bool,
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

const LAST_REPLICA: &str = "stop.last_replica";
pub const ONLY_COPY: &str = "stop.only_copy";

impl StopReport {
    /// The blockers that go beyond what was accepted with `reviewed`. A risk to data is never accepted ahead.
    pub fn worse_than(self, reviewed: &Self) -> Vec<Finding> {
        let was_as_bad = |own: &Impact| {
            reviewed.tables.iter().any(|old| old.table == own.table && (old.last >= own.last || old.last == old.held))
        };
        let is_accepted = |finding: &Finding| match finding.code.as_str() {
            LAST_REPLICA => self.tables.iter().filter(|own| own.last > 0).all(was_as_bad),
            code => {
                code != ONLY_COPY
                    && reviewed.findings.iter().any(|old| (&old.code, &old.cause) == (&finding.code, &finding.cause))
            }
        };
        self.findings
            .iter()
            .filter(|finding| finding.level == Level::Blocker && !is_accepted(finding))
            .cloned()
            .collect()
    }
}

/// Each table of which one of `servers` is assigned a replica.
pub fn tables_on<'a>(picture: &'a Picture, servers: &'a [String]) -> impl Iterator<Item = (&'a Table, &'a Segments)> {
    let tables = picture.tables.iter().filter_map(|table| Some((&**table, &**table.segments.as_ref().ok()?)));
    tables.filter(|(_, segments)| servers.iter().any(|server| segments.layout().server_position(server).is_some()))
}

#[derive(Default)]
struct Named {
    last: Vec<String>,
    one_left: Vec<String>,
    only_copy: Vec<String>,
}

fn group(segments: &Segments, at: usize) -> Vec<u16> {
    segments.layout().replicas(at).iter().map(|replica| replica.server).collect()
}

/// With strict routing, a server that lacks one segment gets no query for any that lie on the same group of servers.
fn lame_peers(table: &Table, segments: &Segments) -> BTreeSet<(Vec<u16>, u16)> {
    let is_strict = table.config.as_ref().is_ok_and(|config| config.routes_strictly());
    let settled = (0..segments.len()).filter(|at| is_strict && segments.health(*at) != Health::Loading);
    let lacking = |at: usize| {
        let replicas =
            segments.layout().replicas(at).iter().filter(move |own| own.state.is_up() && !segments.serves(at, **own));
        replicas.map(move |own| (group(segments, at), own.server))
    };
    settled.flat_map(lacking).collect()
}

fn impact(table: &Table, segments: &Segments, servers: &[String], witness: &Witness, named: &mut Named) -> Impact {
    let (layout, mut impact) = (segments.layout(), Impact { table: table.name.clone(), ..Impact::default() });
    let stops = Vec::from_iter(layout.servers().iter().map(|id| servers.contains(id)));
    let absent = Vec::from_iter(layout.servers().iter().map(|id| witness.absent.contains_key(id)));
    let lame = lame_peers(table, segments);
    for (at, name) in layout.names().iter().enumerate() {
        let replicas = || layout.replicas(at).iter().filter(|replica| replica.state.is_up());
        let (own, others): (Vec<&Replica>, Vec<_>) = replicas().partition(|replica| stops[usize::from(replica.server)]);
        let Some(first) = own.first() else { continue };
        let counts = |replica: Replica| {
            segments.serves(at, replica)
                && !absent[usize::from(replica.server)]
                && (lame.is_empty() || !lame.contains(&(group(segments, at), replica.server)))
        };
        let left = others.iter().filter(|replica| counts(***replica)).count();
        // Also when it is out of routing or slow to answer, since it could serve again.
        let serves_now =
            own.iter().any(|replica| segments.state_in_view(at, **replica).is_some_and(ReplicaState::is_up));
        let unstored = first.state == ReplicaState::Online
            && segments
                .facts(at)
                .is_none_or(|facts| facts.only_on_servers || facts.status == SegmentStatus::Committing);
        impact.held += 1;
        impact.consuming += u64::from(first.state == ReplicaState::Consuming);
        for (applies, tally, names) in [
            (left == 0 && serves_now && segments.ideal.enabled, &mut impact.last, &mut named.last),
            (left == 1, &mut impact.one_left, &mut named.one_left),
            (left == 0 && unstored, &mut impact.only_copy, &mut named.only_copy),
        ] {
            *tally += u64::from(applies);
            names.extend(applies.then(|| format!("{name} of {}", table.name)));
        }
    }
    impact
}

pub fn judge(picture: &Picture, servers: &[String], witness: &Witness, as_of: Time) -> StopReport {
    let mut named = Named::default();
    let each = tables_on(picture, servers).map(|(table, segments)| Impact {
        rebalancing: picture.running_rebalance(&table.name).is_some(),
        ..impact(table, segments, servers, witness, &mut named)
    });
    let mut tables = Vec::from_iter(each);
    tables.sort_by_key(|own| std::cmp::Reverse((own.only_copy, own.last, own.one_left)));
    let with = |has: fn(&Impact) -> bool| words::list(tables.iter().filter(|own| has(own)).map(|own| &own.table));
    let unreadable = picture.tables.iter().filter(|table| match &table.segments {
        Ok(segments) => segments.view.is_err() && tables.iter().any(|own| own.table == table.name),
        Err(_) => true,
    });
    let unreadable = BTreeSet::from_iter(unreadable.map(|table| &table.name));
    let unreadable =
        (!unreadable.is_empty()).then(|| format!("The state of {} cannot be read.", words::list(unreadable)));
    let doubts = Vec::from_iter(witness.doubts.iter().cloned().chain(unreadable));
    let absent = Vec::from_iter(
        witness.absent.iter().filter(|(id, _)| !servers.contains(id)).map(|(id, how)| format!("{id} {how}")),
    );
    let (Named { last, one_left, only_copy }, consuming) = (named, tables.iter().map(|own| own.consuming).sum::<u64>());
    let findings = [
        (!last.is_empty()).then(|| {
            let title = format!(
                "{} would lose {} last serving replica",
                count(last.len(), "segment"),
                agree(last.len(), "its", "their")
            );
            Finding::blocker(LAST_REPLICA, title)
                .because(format!("Queries on {} would miss rows.", with(|own| own.last > 0)))
                .remedy("Wait for the other replicas, or drain the server first.")
                .about(last)
        }),
        (!only_copy.is_empty()).then(|| {
            Finding::blocker(
                ONLY_COPY,
                format!(
                    "{} {} no other copy",
                    count(only_copy.len(), "segment"),
                    agree(only_copy.len(), "has", "have")
                ),
            )
            .because("Neither the deep store nor another serving replica has them, so they go with the disk.")
            .about(only_copy)
        }),
        (!doubts.is_empty())
            .then(|| Finding::blocker("stop.unknown", "Not everything could be checked").because(doubts.join(" "))),
        (!absent.is_empty()).then(|| {
            Finding::warning(
                "stop.peer_absent",
                format!(
                    "{} {} not count, whatever ZooKeeper says",
                    count(absent.len(), "other server"),
                    agree(absent.len(), "does", "do")
                ),
            )
            .because(format!("{}.", words::list(absent)))
        }),
        tables.iter().any(|own| own.rebalancing).then(|| {
            Finding::warning("stop.rebalancing", format!("Pinot is rebalancing {}", with(|own| own.rebalancing)))
                .because("That stalls until the server is back.")
        }),
        (!one_left.is_empty()).then(|| {
            Finding::note("stop.one_left", format!("{} would be down to one replica", count(one_left.len(), "segment")))
                .remedy("Stop no other server of those tables meanwhile.")
                .about(one_left)
        }),
        (consuming > 0).then(|| {
            Finding::note(
                "stop.consuming",
                format!("{} {} consuming there", count(consuming, "segment"), agree(consuming, "is", "are")),
            )
            .because("After a start, each is read from the stream again.")
        }),
    ];
    let findings = Vec::from_iter(findings.into_iter().flatten());
    let safe = findings.iter().all(|finding| finding.level != Level::Blocker);
    StopReport { servers: servers.to_vec(), as_of, safe, findings, tables }
}
