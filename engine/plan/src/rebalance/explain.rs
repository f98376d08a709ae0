//! Why a dry run moves nothing or ends uneven, and which setting would change that.

use crate::{
    checks::moves::TableOutlook,
    finding::Finding,
    model::{
        InstanceState, Options, TableType,
        options::{BOOTSTRAP, CONSUMING, MINIMISE, REASSIGN},
    },
    picture::{Picture, Table},
    tags,
    words::{self, count},
};

/// The most and the fewest replicas that the servers of one tag end with, if they are far apart.
pub(super) fn spread(
    picture: &Picture,
    table: &Table,
    outlook: &TableOutlook,
) -> Option<((u64, String), (u64, String))> {
    let after = |id: &str| {
        outlook
            .servers
            .binary_search_by(|one| (*one.server).cmp(id))
            .map_or(0, |at| outlook.servers[at].after().replicas)
    };
    tags::of_servers(table.config.as_ref().ok()?, table.kind).iter().find_map(|used| {
        let held =
            || picture.servers().filter(|one| one.has_tag(&used.tag)).map(|one| (after(&one.id), one.id.clone()));
        Some((held().max()?, held().min()?)).filter(|((most, _), (least, _))| most - least > (most / 4).max(2))
    })
}

pub(super) fn result(picture: &Picture, table: &Table, outlook: &TableOutlook, options: &Options) -> Vec<Finding> {
    let uneven = spread(picture, table, outlook).map(|((most, fullest), (least, emptiest))| {
        let (cause, remedy) = why_uneven(table, options);
        Finding::note("rebalance.uneven", "The result is uneven")
            .because(format!("{fullest} ends with {}, and {emptiest} with {least}. {cause}", count(most, "replica")))
            .remedy(remedy)
    });
    let nothing = (outlook.moving_segments == 0).then(|| {
        let tags = table.config.iter().flat_map(|config| tags::of_servers(config, table.kind)).map(|used| used.tag);
        let tags: Vec<String> = tags.collect();
        let others = picture
            .servers()
            .filter(|one| one.state() == InstanceState::Live && !tags.iter().any(|tag| one.has_tag(tag)));
        let idle: Vec<&String> =
            others.filter(|one| picture.load_of(&one.id).replicas == 0).map(|one| &one.id).collect();
        let remedy = match idle.is_empty() {
            true => "Starting the plan only verifies it.".to_owned(),
            false => format!("To use {}, add the tag {}.", words::list(idle), words::list(&tags)),
        };
        Finding::note("rebalance.nothing", "Nothing would move")
            .because(format!("Pinot finds every replica in its place on the servers tagged {}.", words::list(&tags)))
            .remedy(remedy)
    });
    nothing.into_iter().chain(uneven).collect()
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
