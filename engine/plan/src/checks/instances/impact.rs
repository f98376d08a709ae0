//! Counts what one table would lose if some servers stopped.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::stop::Witness;
use crate::{
    model::{Replica, ReplicaState, SegmentStatus},
    picture::{Health, Segments, Table},
};

/// Counts of one table's segments.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Impact {
    pub table: String,
    pub held: u64,
    /// No serving replica would be left.
    pub last: u64,
    /// Those of `last` that the ideal state gives no other replica, so that no wait would help.
    #[serde(default)]
    pub sole: u64,
    pub one_left: u64,
    /// Neither the deep store nor another server has them.
    pub only_copy: u64,
    pub consuming: u64,
    pub rebalancing: bool,
}

/// The segments behind the counts, of all tables.
#[derive(Default)]
pub(super) struct SegmentsAtRisk {
    pub last: Vec<String>,
    pub one_left: Vec<String>,
    pub only_copy: Vec<String>,
}

impl Impact {
    pub(super) fn of(
        table: &Table,
        segments: &Segments,
        servers: &[String],
        witness: &Witness,
        at_risk: &mut SegmentsAtRisk,
    ) -> Self {
        let layout = segments.layout();
        let stops: Vec<bool> = layout.servers().iter().map(|id| servers.contains(id)).collect();
        let absent: Vec<bool> = layout.servers().iter().map(|id| witness.absent.contains_key(id)).collect();
        let shunned = shunned_by_strict_routing(table, segments);
        let gets_queries = |at: usize, replica: Replica| {
            segments.serves(at, replica)
                && !absent[usize::from(replica.server)]
                && (shunned.is_empty() || !shunned.contains(&(group(segments, at), replica.server)))
        };
        let breaks_every_group = witness.replica_groups.get(&table.name).is_some_and(|groups| {
            let is_lost = |id: &String| {
                layout.server_position(id).is_some_and(|server| {
                    let lacks = |at| segments.health(at) != Health::Loading && lacks_replica(segments, at, server);
                    stops[usize::from(server)] || absent[usize::from(server)] || (0..segments.len()).any(lacks)
                })
            };
            groups.iter().all(|group| group.iter().any(is_lost))
        });
        let mut impact = Self { table: table.name.clone(), ..Self::default() };
        for (at, name) in layout.names().iter().enumerate() {
            let up = layout.replicas(at).iter().filter(|replica| replica.state.is_up());
            let (stopping, staying): (Vec<Replica>, Vec<_>) =
                up.partition(|replica| stops[usize::from(replica.server)]);
            let Some(first) = stopping.first() else { continue };
            let left = staying.iter().filter(|replica| gets_queries(at, **replica)).count();
            // Also when it is out of routing or slow to answer, since it could serve again.
            let is_loaded =
                stopping.iter().any(|replica| segments.state_in_view(at, *replica).is_some_and(ReplicaState::is_up));
            let named = || format!("{name} of {}", table.name);
            impact.held += 1;
            if first.state == ReplicaState::Consuming {
                impact.consuming += 1;
            }
            if (left == 0 || breaks_every_group) && is_loaded && segments.ideal.enabled {
                impact.last += 1;
                impact.sole += u64::from(stopping.len() + staying.len() == 1);
                at_risk.last.push(named());
            }
            if left == 1 {
                impact.one_left += 1;
                at_risk.one_left.push(named());
            }
            if left == 0 && first.state == ReplicaState::Online && !is_in_deep_store(segments, at) {
                impact.only_copy += 1;
                at_risk.only_copy.push(named());
            }
        }
        impact
    }
}

fn lacks_replica(segments: &Segments, at: usize, server: u16) -> bool {
    let mut own = segments.layout().replicas(at).iter().filter(|replica| replica.server == server);
    own.any(|replica| replica.state.is_up() && !segments.serves(at, *replica))
}

fn is_in_deep_store(segments: &Segments, at: usize) -> bool {
    segments.facts(at).is_some_and(|facts| !facts.only_on_servers && facts.status != SegmentStatus::Committing)
}

fn group(segments: &Segments, at: usize) -> Vec<u16> {
    segments.layout().replicas(at).iter().map(|replica| replica.server).collect()
}

/// With strict routing, a server that lacks one segment gets no query for any that lie on the same group of servers.
/// Returns each such group with that server.
fn shunned_by_strict_routing(table: &Table, segments: &Segments) -> BTreeSet<(Vec<u16>, u16)> {
    let mut shunned = BTreeSet::new();
    if !table.config.as_ref().is_ok_and(|config| config.routes_strictly()) {
        return shunned;
    }
    for at in (0..segments.len()).filter(|at| segments.health(*at) != Health::Loading) {
        for replica in segments.layout().replicas(at) {
            if replica.state.is_up() && !segments.serves(at, *replica) {
                shunned.insert((group(segments, at), replica.server));
            }
        }
    }
    shunned
}
