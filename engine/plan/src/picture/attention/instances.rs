//! Concerns about controllers, brokers, minions and servers, and about how evenly servers are loaded.

use std::collections::BTreeMap;

use super::{BROKERS, CONTROLLERS, Concern, Kind, Lead, Severity};
use crate::{
    model::{Instance, InstanceState, Role},
    picture::{Load, Picture},
    words::{self, bytes, count},
};

/// Below these differences, a server that holds twice as much as its peer is not worth a word.
const NOTABLE_REPLICAS: u64 = 10;
const NOTABLE_BYTES: u64 = 1_000_000_000;

const WITHOUT_CONTROLLER: &str = "Queries go on for now. No segment can commit, so consumers stop once theirs are full, \
                                  and no replica is loaded or moved.";

pub(super) fn across(picture: &Picture) -> Vec<Concern> {
    let mut found = Vec::from_iter(picture.servers().filter_map(|server| of_server(picture, server)));
    if picture.of_role(Role::Controller).any(|controller| controller.live) {
        found.extend(dead(picture, Role::Controller, Kind::DEAD_CONTROLLER));
    } else {
        found.push(none_live(Kind::NO_CONTROLLER, "controller", WITHOUT_CONTROLLER).caused_by(Some(CONTROLLERS)));
    }
    if picture.live(Role::Broker) > 0 {
        found.extend(dead(picture, Role::Broker, Kind::DEAD_BROKER));
    } else if !picture.tables.is_empty() {
        found.push(none_live(Kind::NO_LIVE_BROKER, "broker", "No table can be queried.").caused_by(Some(BROKERS)));
    }
    found.extend(without_minions(picture));
    found.extend(uneven(picture));
    found
}

fn none_live(kind: Kind, role: &str, detail: &str) -> Concern {
    Concern::new(kind.code, Severity::Critical, format!("No {role} is live"), detail, Lead::Connection)
}

fn about(id: &str, concern: Concern) -> Concern {
    Concern { subject: Some(id.to_owned()), ..concern }.caused_by(Some(id))
}

fn dead(picture: &Picture, role: Role, kind: Kind) -> impl Iterator<Item = Concern> {
    let left = count(picture.of_role(role).filter(|instance| instance.live).count(), &format!("live {}", role.noun()));
    let detail = format!(
        "Clients that use only it get no answer. The cluster has {left}. If it is gone for good, drop the instance."
    );
    picture.of_role(role).filter(|instance| !instance.live).map(move |instance| {
        let title = format!("{} is dead", instance.id);
        about(&instance.id, Concern::new(kind.code, Severity::Warning, title, &detail, Lead::Connection))
    })
}

/// Minions come and go, so only a tag that some table's task needs is missed.
fn without_minions(picture: &Picture) -> impl Iterator<Item = Concern> {
    let mut needed: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for table in &picture.tables {
        let Ok(config) = &table.config else { continue };
        for task in config.tasks() {
            let tables = needed.entry(config.minion_tag(task)).or_default();
            tables.extend((tables.last() != Some(&&*table.name)).then_some(&*table.name));
        }
    }
    needed.retain(|tag, _| !picture.of_role(Role::Minion).any(|minion| minion.usable() && minion.has_tag(tag)));
    needed.into_iter().map(|(tag, tables)| {
        let title = format!("No minion with the tag {tag} is live");
        let detail = format!("The tasks of {} do not run.", words::list(&tables));
        let lead = Lead::Table { table: tables[0].to_owned() };
        about(tag, Concern::new(Kind::NO_MINION.code, Severity::Warning, title, detail, lead))
    })
}

pub(super) fn of_server(picture: &Picture, server: &Instance) -> Option<Concern> {
    let id = &server.id;
    let lead = || Lead::Server { server: id.clone() };
    let (kind, predicate) = match server.state() {
        InstanceState::Live => {
            let since = *picture.silent.get(id)?;
            let detail = format!(
                "ZooKeeper still lists it, so brokers send it queries for {}. Those fail or come back short. Restart it.",
                count(picture.holdings(id).count(), "table")
            );
            let title = format!("{id} does not answer");
            let concern = Concern::new(Kind::SILENT_SERVER.code, Severity::Critical, title, detail, lead());
            return Some(about(id, concern).since(Some(since)));
        }
        InstanceState::Dead => (Kind::DEAD_SERVER, "dead"),
        InstanceState::Unknown => (Kind::UNKNOWN_SERVER, "in an unknown state"),
        InstanceState::Disabled => (Kind::DISABLED_SERVER, "disabled"),
        InstanceState::Changing => (Kind::CHANGING_SERVER, "starting or stopping"),
        InstanceState::Unrouted => (Kind::UNROUTED_SERVER, "out of routing"),
    };
    let mut detail = match picture.load_of(id).replicas {
        _ if kind == Kind::UNKNOWN_SERVER => "It is connected, but its config cannot be read.".to_owned(),
        0 => "It holds no replica, but Pinot assigns new ones to any server with a table's tag.".to_owned(),
        replicas => format!(
            "It is assigned {} of {}, which get no queries.",
            count(replicas, "replica"),
            count(picture.holdings(id).count(), "table")
        ),
    };
    if server.queries_disabled && kind != Kind::UNROUTED_SERVER {
        detail += " Its queries are disabled too, so it stays out of routing until it is put back.";
    }
    Some(about(id, Concern::new(kind.code, Severity::Warning, format!("{id} is {predicate}"), detail, lead())))
}

/// Compares live servers with exactly the same tags, since only those are meant to hold alike.
fn uneven(picture: &Picture) -> impl Iterator<Item = Concern> {
    let mut peers: BTreeMap<Vec<&String>, Vec<(&str, Load)>> = BTreeMap::new();
    for server in picture.servers().filter(|server| server.state() == InstanceState::Live) {
        let mut tags: Vec<&String> = server.tags.iter().filter(|tag| *tag != "server_untagged").collect();
        tags.sort();
        peers.entry(tags).or_default().push((&server.id, picture.load_of(&server.id)));
    }
    peers.into_iter().filter_map(|(tags, servers)| {
        let spread = |measure: fn(&Load) -> u64, notable: u64, format: fn(u64) -> String| {
            let measured = || servers.iter().map(|(id, load)| (measure(load), *id));
            let (most, fullest) = measured().max()?;
            let (least, emptiest) = measured().min()?;
            (most > 2 * least && most - least >= notable)
                .then(|| format!("{fullest} holds {}, and {emptiest} holds {}.", format(most), format(least)))
        };
        let all_measured = servers.iter().all(|(_, load)| load.amount.unmeasured == 0);
        let detail = spread(|load| load.replicas, NOTABLE_REPLICAS, |replicas| count(replicas, "replica"))
            .or_else(|| spread(|load| load.amount.bytes, NOTABLE_BYTES, bytes).filter(|_| all_measured))?;
        let tag = tags.iter().find(|tag| !tag.starts_with("DefaultTenant_")).or(tags.first())?;
        let title = format!("The servers tagged {tag} are unevenly loaded");
        let lead = Lead::Rebalance { tenant: crate::model::split_table_name(tag).0.to_owned() };
        Some(about(tag, Concern::new(Kind::UNEVEN.code, Severity::Warning, title, detail, lead)))
    })
}
