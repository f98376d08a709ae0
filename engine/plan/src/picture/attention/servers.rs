//! Concerns about servers, and about how evenly they are loaded.

use std::collections::BTreeMap;

use super::{Concern, Lead, MOST_NAMED, Severity, filter};
use crate::{
    model::{Instance, InstanceState, Role},
    picture::{Load, Picture},
    words::{self, bytes, count},
};

/// Below these differences, a server that holds twice as much as its peer is not worth a word.
const NOTABLE_REPLICAS: u64 = 10;
const NOTABLE_BYTES: u64 = 1_000_000_000;

fn code(state: InstanceState) -> String {
    format!("server.{}", words::key(state))
}

fn predicate(state: InstanceState) -> String {
    if state == InstanceState::Unknown { "in an unknown state".to_owned() } else { state.label().to_lowercase() }
}

pub(super) fn across(picture: &Picture) -> Vec<Concern> {
    let of_state = |state| {
        let servers: Vec<&Instance> = picture.servers().filter(|server| server.state() == state).collect();
        if servers.len() <= MOST_NAMED {
            return servers.into_iter().filter_map(|server| of(picture, server)).collect();
        }
        let replicas: u64 = servers.iter().map(|server| picture.load_of(&server.id).replicas).sum();
        let title = format!("{} are {}", count(servers.len(), "server"), predicate(state));
        let detail = format!("{} hold {}.", words::list(servers.iter().map(|s| &s.id)), count(replicas, "replica"));
        vec![Concern::new(
            &code(state),
            Severity::Warning,
            title,
            detail,
            Lead::Servers { filter: filter("state", state) },
        )]
    };
    let no_broker = (picture.live(Role::Broker) == 0 && !picture.tables.is_empty()).then(|| {
        let title = "No broker is live".to_owned();
        Concern::new("broker.none", Severity::Critical, title, "No table can be queried.", Lead::Connection)
    });
    let states = InstanceState::ALL.into_iter().filter(|state| *state != InstanceState::Live);
    states.flat_map(of_state).chain(no_broker).chain(uneven(picture).take(MOST_NAMED)).collect()
}

pub(super) fn of(picture: &Picture, server: &Instance) -> Option<Concern> {
    let state = server.state();
    let id = &server.id;
    let held = match picture.load_of(id).replicas {
        0 => "It holds no replica, but Pinot assigns new ones to any server with a table's tag.".to_owned(),
        replicas => format!(
            "It is assigned {} of {}, which get no queries.",
            count(replicas, "replica"),
            count(picture.holdings(id).count(), "table")
        ),
    };
    let detail = match state {
        InstanceState::Live => return None,
        InstanceState::Unknown => "It is connected, but its config cannot be read.".to_owned(),
        _ => held,
    };
    let title = format!("{id} is {}", predicate(state));
    Some(Concern::new(&code(state), Severity::Warning, title, detail, Lead::Server { server: id.clone() }))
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
        Some(Concern::new("load.uneven", Severity::Warning, title, detail, lead))
    })
}
