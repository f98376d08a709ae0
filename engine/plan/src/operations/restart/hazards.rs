//! What a restart would cost, as its plan says it, and what must hold a wave back that the plan did not say.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::RestartRemedy;
use crate::{
    checks::instances::{TablesOn, other_roles, stop::StopReport},
    finding::{Code, Finding, Level},
    model::{Instance, InstanceState, Role},
    picture::{Health, Picture},
    words::{self, agree, count},
};

/// What no order of waves can avoid. The operator accepts it with the plan.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Exposure {
    /// Tables that have segments with one replica, on a server that restarts.
    pub single_replica: Vec<String>,
    /// Tables whose one broker restarts.
    pub single_broker: Vec<String>,
    pub single_controller: bool,
    /// Servers that are out of routing already, and that the job will put back.
    pub unrouted: Vec<String>,
    /// What could not be checked, in the words of the finding.
    pub doubts: Vec<String>,
}

impl Exposure {
    /// Also returns the segments that would lose their last serving replica although they should have more.
    pub(super) fn of(picture: &Picture, ids: &[String]) -> (Self, Vec<String>) {
        let chosen = BTreeSet::from_iter(ids.iter().map(String::as_str));
        let mut exposure = Self::default();
        let mut short = Vec::new();
        for (table, segments) in TablesOn::servers(picture, ids).enabled() {
            let layout = segments.layout();
            let restarts = Vec::from_iter(layout.servers().iter().map(|id| chosen.contains(id.as_str())));
            let is_live = Vec::from_iter(layout.servers().iter().map(|id| picture.state_of(id) == InstanceState::Live));
            let mut has_single = false;
            for at in 0..segments.len() {
                let wanted = || layout.replicas(at).iter().filter(|replica| replica.state.is_up());
                let touches = |replica: &&crate::model::Replica| restarts[usize::from(replica.server)];
                if wanted().count() == 1 {
                    has_single |= wanted().any(|replica| touches(&replica));
                } else if segments.serving(at) == 1 && segments.health(at) != Health::Loading {
                    let stops_it = wanted().filter(touches).any(|replica| segments.serves(at, *replica));
                    // Those that are down go first.
                    let revives_one = wanted().filter(touches).any(|replica| !is_live[usize::from(replica.server)]);
                    short
                        .extend((stops_it && !revives_one).then(|| format!("{} of {}", segments.name(at), table.name)));
                }
            }
            exposure.single_replica.extend(has_single.then(|| table.name.clone()));
        }
        exposure.single_replica.sort();

        let routes = picture.routes().unwrap_or_default();
        let served = other_roles::tables_of_brokers(&routes, ids);
        let single = served.filter(|(at, _)| other_roles::up(&routes, *at).count() == 1);
        exposure.single_broker = single.map(|(_, table)| table.to_owned()).collect();
        let controllers = Vec::from_iter(picture.of_role(Role::Controller).filter(|controller| controller.live));
        exposure.single_controller = matches!(controllers[..], [only] if chosen.contains(only.id.as_str()));
        let is_unrouted = |id: &&String| picture.instances.get(*id).is_some_and(|server| server.queries_disabled);
        exposure.unrouted = ids.iter().filter(is_unrouted).cloned().collect();
        (exposure, short)
    }

    pub(super) fn of_servers(&self) -> Option<Finding> {
        let tables = &self.single_replica;
        let title = format!("{} {} a single replica", count(tables.len(), "table"), agree(tables.len(), "has", "have"));
        let finding = Finding::warning(Code::RestartSingleReplica, title)
            .because(format!("Queries on {} fail or miss rows while that server restarts.", words::list(tables)))
            .remedy("Raise the replication and rebalance first, or accept the gap.");
        (!tables.is_empty()).then(|| finding.about(tables))
    }

    pub(super) fn of_brokers(&self) -> Option<Finding> {
        let tables = &self.single_broker;
        let title = format!("{} {} a single broker", count(tables.len(), "table"), agree(tables.len(), "has", "have"));
        let finding = Finding::warning(Code::RestartOnlyBroker, title)
            .because(format!("Nobody can query {} while that broker restarts.", words::list(tables)))
            .remedy("Give another broker the tenant's tag first, or accept the gap.");
        (!tables.is_empty()).then(|| finding.about(tables))
    }

    pub(super) fn of_controllers(&self) -> Option<Finding> {
        let finding = Finding::warning(Code::RestartOnlyController, "The cluster has a single live controller")
            .because("Queries go on while it restarts, but no segment can commit, load or move.");
        self.single_controller.then_some(finding)
    }

    pub(super) fn of_unrouted(&self) -> Option<Finding> {
        let servers = &self.unrouted;
        let title = format!("{} {} out of routing now", words::list(servers), agree(servers.len(), "is", "are"));
        let finding = Finding::warning(Code::RestartUnrouted, title)
            .because("Somebody has set queriesDisabled. The job clears that after the restart.");
        (!servers.is_empty()).then(|| finding.about(servers))
    }

    /// What a fresh report says against a wave, beyond what was accepted. The loss of a last replica cannot be overruled.
    pub fn dangers(&self, report: StopReport) -> Vec<Finding> {
        let mut losses = report.tables.iter().filter(|impact| impact.last > 0);
        let loses_as_planned =
            losses.all(|impact| impact.last == impact.sole && self.single_replica.contains(&impact.table));
        let unserved_as_planned = report.unserved.iter().all(|table| self.single_broker.contains(table));
        let is_accepted = |finding: &Finding| {
            (finding.is(Code::StopLastReplica) && loses_as_planned)
                || (finding.is(Code::StopLastBroker) && unserved_as_planned)
                || (finding.is(Code::StopLastController) && self.single_controller)
                || (finding.is(Code::StopUnknown) && self.doubts.contains(&finding.cause))
                // A restart keeps the disk.
                || finding.is(Code::StopOnlyCopy)
        };
        let holds = |finding: &Finding| finding.level == Level::Blocker || finding.is(Code::StopRebalancing);
        let dangers = report.findings.into_iter().filter(|finding| holds(finding) && !is_accepted(finding));
        let with_offer = |finding: Finding| match [Code::StopUnknown, Code::StopRebalancing, Code::StopPeerBehind]
            .into_iter()
            .any(|code| finding.is(code))
        {
            true => finding.offering(RestartRemedy::SkipCheck, "Restart this wave anyway"),
            false => finding,
        };
        dangers.map(with_offer).collect()
    }
}

pub(super) fn short(segments: &[String]) -> Option<Finding> {
    let title = format!(
        "{} {} down to one serving replica",
        count(segments.len(), "segment"),
        agree(segments.len(), "is", "are")
    );
    let finding = Finding::blocker(Code::RestartShort, title)
        .because("The job would wait for good at the server that has it.")
        .remedy("Repair the table first, or name the server that is down too, which then goes first.");
    (!segments.is_empty()).then(|| finding.about(segments))
}

pub(super) fn disabled(chosen: &[&Instance]) -> Option<Finding> {
    let ids = Vec::from_iter(chosen.iter().filter(|instance| !instance.enabled).map(|instance| &instance.id));
    let title = format!("{} would not serve after a restart", words::list(&ids));
    let finding = Finding::blocker(Code::RestartDisabled, title)
        .because("An instance that is disabled, or whose config cannot be read, loads nothing.")
        .remedy("Enable it first, or leave it out.");
    (!ids.is_empty()).then(|| finding.about(ids))
}

pub(super) fn left_out(instances: &[&Instance]) -> Option<Finding> {
    let title = format!("{} {} not restarted", count(instances.len(), "instance"), agree(instances.len(), "is", "are"));
    let described = |instance: &&Instance| format!("{} ({})", instance.id, instance.state().label().to_lowercase());
    let finding = Finding::warning(Code::RestartLeftOut, title)
        .because(format!("Somebody may want {} to stay so.", words::list(instances.iter().map(described))))
        .remedy("Name an instance to restart it anyway.");
    (!instances.is_empty()).then(|| finding.about(instances.iter().map(|instance| &instance.id)))
}

pub fn held_elsewhere(servers: &[&String]) -> Option<Finding> {
    let title = format!("Somebody else has taken {} out of service", words::list(servers));
    let finding = Finding::warning(Code::RestartHeld, title)
        .because(
            "It is disabled or out of routing, and was not when the plan was made. The job goes on once it is back.",
        )
        .offering(RestartRemedy::SkipCheck, "Restart this wave anyway");
    (!servers.is_empty()).then_some(finding)
}
