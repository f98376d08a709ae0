//! What stopping brokers or controllers would do, and what a broker that has started must serve.

use super::stop::Witness;
use crate::{
    finding::{Code, Finding},
    model::{Layout, Role},
    picture::Picture,
    receipt::{Check, Outcome},
    seen::Seen,
    words::{self, agree, count},
};

/// The tables that one of these brokers serves.
pub fn tables_of_brokers<'a>(routes: &'a Layout, brokers: &'a [String]) -> impl Iterator<Item = (usize, &'a str)> {
    routes.names().iter().enumerate().filter(|(at, _)| up(routes, *at).any(|id| brokers.iter().any(|one| one == id)))
}

/// The brokers that have the table at this position online.
pub fn up(routes: &Layout, at: usize) -> impl Iterator<Item = &str> {
    routes.replicas(at).iter().filter(|broker| broker.state.is_up()).map(|broker| routes.server(*broker))
}

fn stays(picture: &Picture, id: &str, stopping: &[String], witness: &Witness) -> bool {
    let is_usable = picture.instances.get(id).is_some_and(|instance| instance.usable());
    is_usable && !witness.absent.contains_key(id) && stopping.iter().all(|other| other != id)
}

/// The tables that no broker would serve.
pub(super) fn unserved(picture: &Picture, stopping: &[String], witness: &Witness) -> Seen<Vec<String>> {
    if !stopping.iter().any(|id| Role::of(id) == Role::Broker) {
        return Ok(Vec::new());
    }
    let routes = picture.routes()?;
    let served = tables_of_brokers(&routes, stopping);
    let unserved = served.filter(|(at, _)| !up(&routes, *at).any(|id| stays(picture, id, stopping, witness)));
    Ok(unserved.map(|(_, table)| table.to_owned()).collect())
}

pub(super) fn last_broker(tables: &[String]) -> Option<Finding> {
    if tables.is_empty() {
        return None;
    }
    let title =
        format!("{} would lose {} last broker", count(tables.len(), "table"), agree(tables.len(), "its", "their"));
    let finding = Finding::blocker(Code::StopLastBroker, title)
        .because(format!("Nobody could query {}.", words::list(tables)))
        .remedy("Wait for the other brokers, or give one more the tenant's tag.");
    Some(finding.about(tables))
}

pub(super) fn last_controller(picture: &Picture, stopping: &[String], witness: &Witness) -> Option<Finding> {
    let controllers = || picture.of_role(Role::Controller).filter(|controller| controller.live);
    let stops_one = controllers().any(|controller| stopping.contains(&controller.id));
    if !stops_one || controllers().any(|controller| stays(picture, &controller.id, stopping, witness)) {
        return None;
    }
    let finding = Finding::blocker(Code::StopLastController, "No controller would be left")
        .because("Queries would go on, but no segment could commit, load or move.");
    Some(finding.remedy("Wait for another controller, or start one."))
}

/// `assigned` is the ideal state of Pinot's broker resource, and `routes` its external view.
pub fn broker_tables(broker: &str, assigned: &Layout, routes: &Layout) -> Check {
    let brokers = [broker.to_owned()];
    let wanted = Vec::from_iter(tables_of_brokers(assigned, &brokers).map(|(_, table)| table));
    let serves = |table: &str| routes.names().position(table).is_some_and(|at| up(routes, at).any(|id| id == broker));
    let lacking = Vec::from_iter(wanted.iter().filter(|table| !serves(table)));
    let check = Check::that("Tables", "It serves each one that it is assigned");
    match lacking.as_slice() {
        [] => check.is(Outcome::Passed, format!("{} online", count(wanted.len(), "table"))),
        _ => check.is(Outcome::Failed, format!("It lacks {}", words::list(lacking))),
    }
}
