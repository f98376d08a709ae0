//! Plans a restart of instances in waves.

mod hazards;
mod intent;
mod packing;
pub mod single;
mod turn;
mod waves;

use std::collections::BTreeSet;

pub use hazards::{Exposure, held_elsewhere};
pub use intent::{PreStopIntent, PutBackIntent, RestartIntent, Selection, tenants};
use serde::{Deserialize, Serialize};
pub use turn::{Phase, RestartProgress, Turn, signs_of_role};
pub use waves::Placement;

use crate::{
    checks::{
        answers::{ExpectedHarm, Promise},
        instances::{TablesOn, other_roles, stop::StopReport},
    },
    finding::{Code, Finding, Level},
    key::Key,
    model::Role,
    picture::Picture,
    review::{Assumption, Call, Lock, Planned, Review, Step},
    words::{self, count},
};

/// Pinot's own order for an upgrade, which starts with what queries depend on least.
pub const ORDER: [Role; 4] = [Role::Minion, Role::Controller, Role::Broker, Role::Server];
const SECONDS_TO_RESTART: u64 = 60;
const LOADED_BYTES_PER_SECOND: u64 = 200_000_000;
pub const ESTIMATE: &str =
    "The estimate gives each wave a minute, and a server another second for every 200 MB that it holds.";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RestartStep {
    Digest,
    Role(Role),
}

impl Key for RestartStep {}

/// Each holds for one wave.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RestartRemedy {
    SkipCheck,
    SkipRouting,
    IsNew,
    /// Let queries reach a new process, although it has not loaded or caught up.
    RouteAnyway,
    /// Begin the next wave, although an instance lacks a sign of readiness.
    GoOn,
}

impl RestartRemedy {
    pub const ALL: [Self; 5] = [Self::SkipCheck, Self::SkipRouting, Self::IsNew, Self::RouteAnyway, Self::GoOn];
}

impl Key for RestartRemedy {}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Wave {
    pub role: Role,
    pub instances: Vec<String>,
    /// An estimate.
    pub seconds: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RestartDetail {
    pub intent: RestartIntent,
    pub waves: Vec<Wave>,
    /// The controller that led when the plan was made.
    pub leader: Option<String>,
    pub exposure: Exposure,
    /// Those whose answers are held to what they were, with their types.
    pub tables: Vec<String>,
}

impl RestartDetail {
    pub fn instances(&self) -> impl Iterator<Item = &String> {
        self.waves.iter().flat_map(|wave| &wave.instances)
    }

    pub fn seconds(&self) -> u64 {
        self.waves.iter().map(|wave| wave.seconds).sum()
    }

    pub fn promise(&self) -> Promise {
        Promise::same_answers(&self.intent.cluster, &self.tables, ExpectedHarm::None)
    }

    /// Leaves out the tables that are known to suffer while this role restarts, so that harm to any other still halts it.
    pub fn promise_during(&self, role: Role) -> Promise {
        let exposed: &[String] = match role {
            Role::Server => &self.exposure.single_replica,
            Role::Broker => &self.exposure.single_broker,
            Role::Controller | Role::Minion => &[],
        };
        let tables = self.tables.iter().filter(|table| !exposed.contains(table));
        Promise::same_answers(&self.intent.cluster, tables, ExpectedHarm::None)
    }
}

pub fn outline(intent: &RestartIntent) -> Planned<RestartDetail> {
    let title = format!("Restart {} on {}", intent.subject(), intent.cluster);
    Planned {
        review: Review { title, clusters: vec![intent.cluster.clone()], ..Review::default() },
        detail: RestartDetail { intent: intent.clone(), ..RestartDetail::default() },
        assumptions: Vec::new(),
    }
}

pub fn waves(placement: &Placement, selection: &Selection, leader: Option<&str>) -> Vec<Wave> {
    let mut waves = Vec::new();
    for role in ORDER {
        let of_role = selection.chosen.iter().filter(|instance| instance.role() == role);
        let mut groups = placement.waves_with_canary(&Vec::from_iter(of_role.map(|instance| instance.id.clone())));
        groups.sort_by_key(|group| group.iter().any(|id| Some(id.as_str()) == leader));
        for instances in groups {
            let bytes = instances.iter().map(|id| placement.picture.load_of(id).amount.bytes).max().unwrap_or(0);
            waves.push(Wave { role, instances, seconds: SECONDS_TO_RESTART + bytes / LOADED_BYTES_PER_SECOND });
        }
    }
    waves
}

pub struct RestartSnapshot<'a> {
    pub picture: &'a Picture,
    pub selection: Selection<'a>,
    pub waves: Vec<Wave>,
    pub leader: Option<String>,
    /// Of each role's canary.
    pub stops: Vec<StopReport>,
    /// What speaks against the restarter.
    pub restarter: Vec<Finding>,
}

pub fn plan(seen: RestartSnapshot, intent: &RestartIntent) -> Planned<RestartDetail> {
    let RestartSnapshot { picture, selection, waves, leader, stops, restarter } = seen;
    let mut review = outline(intent).review;
    let cluster = &intent.cluster;
    let ids = Vec::from_iter(selection.chosen.iter().map(|instance| instance.id.clone()));
    let has = |role| waves.iter().any(|wave| wave.role == role);
    let (mut exposure, short) = Exposure::of(picture, &ids);

    let checks = &mut review.checks;
    checks.check("Every instance is enabled", hazards::disabled(&selection.chosen));
    if has(Role::Server) {
        checks.check(
            "Every segment keeps a serving replica",
            hazards::short(&short).into_iter().chain(exposure.of_servers()),
        );
    }
    if has(Role::Broker) {
        checks.check("Every table keeps a broker", exposure.of_brokers());
    }
    if has(Role::Controller) {
        checks.check("The cluster keeps a controller", exposure.of_controllers());
    }
    if has(Role::Minion) {
        checks.add([Finding::note(Code::RestartMinions, "A minion's restart ends the tasks that it runs")
            .because("Pinot makes a scheduled task again at its next time.")]);
    }
    checks.add(hazards::left_out(&selection.left_out));
    checks.add(exposure.of_unrouted());
    checks.add(accept_doubts(&mut exposure, &stops));
    checks.add(restarter);

    review.locks = locks(picture, cluster, &ids);
    review.steps = steps(intent, &waves);
    let tables = tables_concerned(picture, &ids);
    let assumptions = vec![Assumption::new("The set of instances to restart", ids)];
    Planned { review, detail: RestartDetail { intent: intent.clone(), waves, leader, exposure, tables }, assumptions }
}

/// What could not be checked for the plan would hold up every wave, so it is put to the operator once.
fn accept_doubts(exposure: &mut Exposure, stops: &[StopReport]) -> Vec<Finding> {
    let doubts = stops.iter().flat_map(|stop| &stop.findings).filter(|finding| finding.is(Code::StopUnknown));
    exposure.doubts = doubts.clone().map(|finding| finding.cause.clone()).collect();
    doubts.map(|finding| Finding { level: Level::Warning, ..finding.clone() }).collect()
}

fn locks(picture: &Picture, cluster: &str, ids: &[String]) -> Vec<Lock> {
    let held = TablesOn::servers(picture, ids);
    let tables = BTreeSet::from_iter(held.known.iter().map(|(table, _)| table.raw_name().to_lowercase()));
    let mut locks = Vec::from_iter(tables.iter().map(|table| Lock::write_table(cluster, table)));
    for role in ORDER {
        let mut of_role = ids.iter().filter(|id| Role::of(id) == role).peekable();
        if role == Role::Server {
            locks.extend(of_role.map(|id| Lock::server(cluster, id)));
        } else if of_role.peek().is_some() {
            // Two jobs could each count on the instance that the other stops.
            locks.push(Lock::named(cluster, format!("the {}s", role.noun())));
        }
    }
    locks
}

fn tables_concerned(picture: &Picture, ids: &[String]) -> Vec<String> {
    let routes = picture.routes().unwrap_or_default();
    let mut names = BTreeSet::from_iter(other_roles::tables_of_brokers(&routes, ids).map(|(_, table)| table));
    names.extend(TablesOn::servers(picture, ids).known.iter().map(|(table, _)| table.name.as_str()));
    let has_controller = ids.iter().any(|id| Role::of(id) == Role::Controller);
    let tables = picture.tables.iter().filter(|table| has_controller || names.contains(table.name.as_str()));
    let with_segments = tables.filter(|table| table.segments.as_ref().is_ok_and(|segments| !segments.is_empty()));
    with_segments.map(|table| table.name.clone()).collect()
}

fn steps(intent: &RestartIntent, waves: &[Wave]) -> Vec<Step> {
    let cluster = &intent.cluster;
    let routing = || Call::read(cluster, "GET /debug/routingTable, on each broker");
    let mut steps = Vec::new();
    for of_role in waves.chunk_by(|one, next| one.role == next.role) {
        let role = of_role[0].role;
        let instances = count(of_role.iter().map(|wave| wave.instances.len()).sum::<usize>(), role.noun());
        let mut title = match &intent.by {
            Some(restarter) => format!("Have {restarter} restart {instances}"),
            None => format!("You restart {instances}"),
        };
        if of_role.len() > 1 {
            title += &format!(" in {}", words::count(of_role.len(), "wave"));
        }
        let mut calls = vec![Call::read(cluster, "GET /health, on each instance")];
        calls.extend(intent.by.as_ref().map(|restarter| Call::write(cluster, format!("RESTART by {restarter}"))));
        if role == Role::Server {
            title += ", each out of routing until it has caught up";
            calls.extend([Call::write(cluster, "PUT /zk/put, each instance config"), routing()]);
        }
        steps.push(Step::new(RestartStep::Role(role), title, calls));
    }
    let title = "Verify that each has a new process and serves, and that the answers are the same";
    steps.push(Step::verify(title, [routing(), Call::read(cluster, "POST /query/sql")]));
    steps
}

#[cfg(test)]
mod tests;
