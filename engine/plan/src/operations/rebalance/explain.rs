//! Why a dry run moves nothing or ends uneven, and which setting would change that.

use super::scope::server_tags;
use crate::{
    checks::moves::TableOutlook,
    finding::{Code, Finding},
    model::{
        InstanceState, Options, TableType,
        options::{BOOTSTRAP, CONSUMING, MINIMISE, REASSIGN},
    },
    picture::{Picture, Table},
    words::{self, count},
};

/// The servers of one tag that end with the most and the fewest replicas.
pub(super) struct Spread<'a> {
    fullest: &'a str,
    most: u64,
    emptiest: &'a str,
    fewest: u64,
}

/// Absent if the result is about even.
pub(super) fn spread<'a>(picture: &'a Picture, table: &Table, outlook: &TableOutlook) -> Option<Spread<'a>> {
    let replicas_after = |id: &str| match outlook.servers.binary_search_by(|impact| impact.server.as_str().cmp(id)) {
        Ok(at) => outlook.servers[at].after().replicas,
        Err(_) => 0,
    };
    server_tags(table).iter().find_map(|used| {
        let tagged = picture.servers().filter(|server| server.has_tag(&used.tag));
        let held: Vec<_> = tagged.map(|server| (replicas_after(&server.id), server.id.as_str())).collect();
        let (most, fullest) = *held.iter().max()?;
        let (fewest, emptiest) = *held.iter().min()?;
        (most - fewest > (most / 4).max(2)).then_some(Spread { fullest, most, emptiest, fewest })
    })
}

pub(super) fn result(picture: &Picture, table: &Table, outlook: &TableOutlook, options: &Options) -> Vec<Finding> {
    let mut findings = Vec::new();
    if outlook.moving_segments == 0 {
        findings.push(nothing_moves(picture, table));
    }
    if let Some(Spread { fullest, most, emptiest, fewest }) = spread(picture, table, outlook) {
        let (cause, remedy) = why_uneven(table, options);
        findings.push(
            Finding::note(Code::RebalanceUneven, "The result is uneven")
                .because(format!(
                    "{fullest} ends with {}, and {emptiest} with {fewest}. {cause}",
                    count(most, "replica")
                ))
                .remedy(remedy),
        );
    }
    findings
}

fn nothing_moves(picture: &Picture, table: &Table) -> Finding {
    let tags: Vec<String> = server_tags(table).into_iter().map(|used| used.tag).collect();
    let idle: Vec<&String> = picture
        .servers()
        .filter(|server| server.state() == InstanceState::Live && !tags.iter().any(|tag| server.has_tag(tag)))
        .filter(|server| picture.load_of(&server.id).replicas == 0)
        .map(|server| &server.id)
        .collect();
    let remedy = if idle.is_empty() {
        "Starting the plan only verifies it.".to_owned()
    } else {
        format!("To use {}, add the tag {}.", words::list(idle), words::list(&tags))
    };
    Finding::note(Code::RebalanceNothing, "Nothing would move")
        .because(format!("Pinot finds every replica in its place on the servers tagged {}.", words::list(&tags)))
        .remedy(remedy)
}

fn why_uneven(table: &Table, options: &Options) -> (&'static str, &'static str) {
    let config = table.config.as_ref().map_or(&serde_json::Value::Null, |config| &config.0);
    let assigned = &config["instanceAssignmentConfigMap"];
    let relocates =
        assigned["COMPLETED"].is_object() || config["tenants"]["tagOverrideConfig"]["realtimeCompleted"].is_string();
    let by_partition = table.kind == TableType::Realtime && !relocates;
    let stored = assigned.as_object().is_some_and(|map| !map.is_empty());
    if stored && !options.flag(REASSIGN) {
        ("The table keeps its stored set of servers.", "Turn on reassignInstances.")
    } else if by_partition && !options.flag(CONSUMING) {
        ("Its consuming segments stay where they are.", "Turn on includeConsuming.")
    } else if by_partition && matches!(table.sort(), "Upsert" | "Dedup") {
        ("Each stream partition stays whole on its servers.", "Only more partitions spread it further.")
    } else if by_partition {
        (
            "Segments stay on the servers of their stream partition.",
            "Set tenants.tagOverrideConfig.realtimeCompleted in its config to spread them.",
        )
    } else if stored && options.get(MINIMISE) != "DISABLE" {
        (
            "Its instanceAssignmentConfigMap picks the servers.",
            "Raise its numbers of instances, or set minimizeDataMovement to DISABLE.",
        )
    } else if options.flag(BOOTSTRAP) {
        ("Its tiers or its replica groups divide the segments so.", "Change those in its config.")
    } else {
        (
            "Pinot keeps replicas in place where it can, and then calls the table balanced.",
            "Turn on bootstrap to place every segment afresh.",
        )
    }
}
