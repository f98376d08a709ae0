//! What is special about draining a server: its tags go first, and it must end empty.

use std::collections::{BTreeMap, BTreeSet};

use super::{RebalanceRemedy, scope::server_tags};
use crate::{
    finding::{Code, Finding},
    model::{Instance, Layout, LlcName, Preview, UNTAGGED},
    picture::{Picture, Segments, Table},
    receipt::Check,
    seen::{Seen, Unread},
    words::{self, count},
};

/// Estimates where a table's replicas go once the `leaving` servers have no tag, which Pinot cannot preview.
pub fn preview(picture: &Picture, table: &Table, leaving: &[impl AsRef<str>]) -> Seen<Preview> {
    let segments = table.segments.clone()?;
    let leaving = BTreeSet::from_iter(leaving.iter().map(AsRef::as_ref));
    let has_tag =
        |tag: &str| leaving.iter().filter_map(|id| picture.instances.get(*id)).any(|server| server.has_tag(tag));
    let mut uses = server_tags(table);
    if uses.iter().any(|used| has_tag(&used.tag)) {
        uses.retain(|used| has_tag(&used.tag));
    }
    let is_dimension = table.config.as_ref().is_ok_and(|config| config.is_dimension());
    let mut candidates = Vec::new();
    let mut may_reshuffle = false;
    for used in &uses {
        let staying: Vec<_> = picture
            .servers()
            .filter(|other| !leaving.contains(other.id.as_str()) && other.has_tag(&used.tag))
            .collect();
        let needed = if is_dimension { 1 } else { used.needed as usize };
        if staying.len() < needed {
            let left = count(staying.len(), "server");
            let why =
                format!("Only {left} would have the tag {}, and its {} needs {}.", used.tag, used.purpose, used.needed);
            return Ok(Preview { refusal: Some(why), ..Preview::default() });
        }
        may_reshuffle |= !is_dimension && staying.len() > needed;
        candidates.extend(staying);
    }
    Ok(Preview { target: hand_over(&segments, &leaving, &candidates), may_reshuffle, ..Preview::default() })
}

/// Gives each replica of the `leaving` servers to the emptiest candidate. A partition's segments stay together.
fn hand_over(segments: &Segments, leaving: &BTreeSet<&str>, candidates: &[&Instance]) -> Layout {
    let layout = segments.layout();
    let held = |id: &str| layout.server_position(id).map_or(0, |at| segments.shares[usize::from(at)].replicas);
    let mut loads: BTreeMap<&str, u64> = candidates.iter().map(|other| (other.id.as_str(), held(&other.id))).collect();
    let mut successors = BTreeMap::new();
    let mut target = Vec::new();
    for (at, name) in layout.names().iter().enumerate() {
        if !layout.servers_of(at).any(|id| leaving.contains(id)) {
            continue;
        }
        let mut servers: Vec<&str> = layout.servers_of(at).collect();
        for server in layout.servers_of(at).filter(|id| leaving.contains(id)) {
            let without_it = loads.iter().filter(|(id, _)| !servers.contains(id));
            let emptiest = without_it.min_by_key(|(_, load)| **load).map(|(id, _)| *id);
            let successor = match LlcName::parse(name) {
                Some(llc) => *successors.entry((llc.partition, servers.clone())).or_insert(emptiest),
                None => emptiest,
            };
            servers.retain(|id| *id != server);
            if let Some(successor) = successor {
                servers.push(successor);
                *loads.entry(successor).or_default() += 1;
            }
        }
        target.push((name, servers));
    }
    Layout::from_iter(target)
}

/// The tags with which a table can claim the server.
fn tenant_tags<'a>(picture: &'a Picture, server: &str) -> Seen<Vec<&'a String>> {
    match picture.instances.get(server) {
        Some(instance) if instance.unreadable => {
            Err(Unread::because(format!("The config of {server} cannot be read.")))
        }
        Some(instance) => Ok(instance.tags.iter().filter(|tag| *tag != UNTAGGED).collect()),
        None => Ok(Vec::new()),
    }
}

/// The plan is the only record of the tags that the server loses, so it must list each of them.
pub fn unplanned_tags(picture: &Picture, server: &str, planned: &[String]) -> Seen<Option<Finding>> {
    let mut tags = tenant_tags(picture, server)?;
    tags.retain(|tag| !planned.contains(tag));
    if tags.is_empty() {
        return Ok(None);
    }
    let finding =
        Finding::blocker(Code::RebalanceTagsChanged, format!("{server} has tags that the plan does not list"))
            .because(format!("It has been given {} since the plan was made.", words::list(&tags)))
            .remedy("Plan the drain again.")
            .about(tags);
    Ok(Some(finding))
}

/// What a drain that has stopped offers. `removed` has each server's tags.
pub fn offer_of_tags(removed: &BTreeMap<String, Vec<String>>) -> Option<Finding> {
    let tags = BTreeSet::from_iter(removed.values().flatten().filter(|tag| *tag != UNTAGGED));
    let servers = words::list(removed.keys());
    let title = match removed.len() {
        1 => format!("{servers} is without its tags, so it gets no new segment"),
        _ => format!("{servers} are without their tags, so they get no new segment"),
    };
    (!tags.is_empty()).then(|| {
        Finding::note(Code::RebalanceUntagged, title)
            .because(format!("This job took off {}.", words::list(tags)))
            .remedy("Giving them back moves no replica. A rebalance then spreads the tables again.")
            .offering_to_undo(RebalanceRemedy::GiveTagsBack, "Give the tags back")
    })
}

/// The tags that it had, and any that it has been given since.
pub fn tags_given_back(present: &[String], removed: &[String]) -> Vec<String> {
    let tags = BTreeSet::from_iter(present.iter().chain(removed).filter(|tag| *tag != UNTAGGED));
    tags.into_iter().cloned().collect()
}

/// Every table counts, since one may have been created on the server while it was drained.
pub fn checks(picture: &Seen<&Picture>, server: &str) -> [Check; 2] {
    let holders = picture.clone().and_then(|picture| tables_naming(picture, server));
    let emptied = Check::that("Drained server", format!("No table names {server}")).judge(&holders, |tables| {
        if tables.is_empty() {
            Ok("No table uses it".to_owned())
        } else {
            Err(format!("It still holds {}", words::list(tables)))
        }
    });
    let tags = picture.clone().and_then(|picture| tenant_tags(picture, server));
    let untagged =
        Check::that("Tags", format!("{server} has no tag, so it gets no new segment")).judge(&tags, |tags| {
            if tags.is_empty() { Ok("It has no tag".to_owned()) } else { Err(format!("It has {}", words::list(tags))) }
        });
    [emptied, untagged]
}

fn tables_naming<'a>(picture: &'a Picture, server: &str) -> Seen<Vec<&'a String>> {
    let mut tables = Vec::new();
    for table in &picture.tables {
        let segments = table.segments.clone()?;
        let view = segments.view.clone()?;
        if segments.layout().server_position(server).is_some() || view.server_position(server).is_some() {
            tables.push(&table.name);
        }
    }
    Ok(tables)
}
