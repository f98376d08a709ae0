//! The instance tags that a table's config depends on.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::{
    diff::item_labels,
    model::{Definition, Instance, Role, TableConfig, TableType, flag, integer},
};

/// A place in a config that names a tag.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TagUse {
    pub tag: String,
    pub role: Role,
    /// Such as "tier cold".
    pub purpose: String,
    /// Live instances that the tag must have.
    pub needed: u32,
    /// A JSON pointer to the tag. Absent when the tag follows from a tenant.
    pub(crate) pointer: Option<String>,
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// The tags that a config spells out, beside those of its tenants.
pub(crate) fn named_in(config: &TableConfig, kind: TableType) -> Vec<TagUse> {
    let json = &config.0;
    let replicas = config.replication(kind);
    let mut uses = Vec::new();
    let mut add = |path: &[&str], role: Role, purpose: String, needed: u32| {
        let pointer: String =
            path.iter().map(|key| format!("/{}", key.replace('~', "~0").replace('/', "~1"))).collect();
        if let Some(tag) = json.pointer(&pointer).and_then(Value::as_str) {
            uses.push(TagUse { tag: tag.to_owned(), role, purpose, needed, pointer: Some(pointer) });
        }
    };
    for (key, purpose) in [("realtimeConsuming", "consuming segments"), ("realtimeCompleted", "completed segments")] {
        add(&["tenants", "tagOverrideConfig", key], Role::Server, purpose.to_owned(), replicas);
    }
    let tiers = json["tierConfigs"].as_array().map(|tiers| item_labels(tiers)).unwrap_or_default();
    for (index, tier) in tiers.iter().enumerate() {
        add(&["tierConfigs", &index.to_string(), "serverTag"], Role::Server, format!("tier {tier}"), replicas);
    }
    for (name, assignment) in entries(&json["instanceAssignmentConfigMap"]) {
        let setting = |key: &str| integer(&assignment["replicaGroupPartitionConfig"][key]).unwrap_or(0);
        let in_groups = setting("numReplicaGroups").saturating_mul(setting("numInstancesPerReplicaGroup").max(1));
        let needed = u32::try_from(in_groups.max(setting("numInstances"))).unwrap_or(u32::MAX).max(replicas);
        let path = ["instanceAssignmentConfigMap", name, "tagPoolConfig", "tag"];
        add(&path, Role::Server, format!("{name} instance assignment"), needed);
    }
    for (task, _) in entries(&json["task"]["taskTypeConfigsMap"]) {
        add(&["task", "taskTypeConfigsMap", task, "minionInstanceTag"], Role::Minion, task.clone(), 1);
    }
    uses
}

fn of_tenants(config: &TableConfig, kind: TableType) -> [TagUse; 2] {
    let assignment = if kind == TableType::Offline { "OFFLINE" } else { "CONSUMING" };
    let overridden = config.0["instanceAssignmentConfigMap"][assignment].is_object()
        || config.0["instancePartitionsMap"][assignment].is_string()
        || (kind == TableType::Realtime && config.0["tenants"]["tagOverrideConfig"]["realtimeConsuming"].is_string());
    let tenant = |tag: String, role: Role, needed: u32| TagUse {
        tag,
        role,
        purpose: format!("{} tenant", role.noun()),
        needed,
        pointer: None,
    };
    [
        tenant(format!("{}_BROKER", config.tenant("broker")), Role::Broker, 1),
        // Pinot wants the tenant to exist even when no segment goes there.
        tenant(
            kind.suffixed(config.tenant("server")),
            Role::Server,
            if overridden { 1 } else { config.replication(kind) },
        ),
    ]
}

/// Every tag of a definition once, with its purposes joined and its greatest need.
fn merged(uses: impl Iterator<Item = TagUse>) -> Vec<TagUse> {
    let mut by_tag: BTreeMap<String, TagUse> = BTreeMap::new();
    for next in uses {
        let merged = by_tag.entry(next.tag.clone()).or_insert_with(|| next.clone());
        merged.needed = merged.needed.max(next.needed);
        if !merged.purpose.contains(&next.purpose) {
            merged.purpose = format!("{}, {}", merged.purpose, next.purpose);
        }
    }
    by_tag.into_values().collect()
}

/// The tags that the user can map to others.
pub fn mappable(definition: &Definition) -> Vec<TagUse> {
    merged(definition.configs.iter().flat_map(|(kind, config)| named_in(config, *kind)))
}

/// Every tag that must have live instances.
pub fn required(definition: &Definition) -> Vec<TagUse> {
    let of_config =
        |(kind, config): (&TableType, _)| of_tenants(config, *kind).into_iter().chain(named_in(config, *kind));
    merged(definition.configs.iter().flat_map(of_config))
}

/// The tags whose servers are chosen by their pools.
pub fn assigned_by_pool(definition: &Definition) -> BTreeSet<&str> {
    let assignments = definition.configs.values().flat_map(|config| entries(&config.0["instanceAssignmentConfigMap"]));
    let pooled =
        assignments.map(|(_, assignment)| &assignment["tagPoolConfig"]).filter(|pools| flag(&pools["poolBased"]));
    pooled.filter_map(|pools| pools["tag"].as_str()).collect()
}

/// The tags of the servers that one half of a table is placed on.
pub fn of_servers(config: &TableConfig, kind: TableType) -> Vec<TagUse> {
    let uses = of_tenants(config, kind).into_iter().chain(named_in(config, kind));
    merged(uses.filter(|used| used.role == Role::Server))
}

/// The tags that instances of a role carry, each with its number of live instances.
pub fn offered(instances: &[Instance], role: Role) -> BTreeMap<&str, u32> {
    let mut tags = BTreeMap::new();
    for instance in instances.iter().filter(|instance| instance.role() == role) {
        for tag in &instance.tags {
            *tags.entry(tag.as_str()).or_default() += u32::from(instance.usable());
        }
    }
    tags
}

/// The tenants that have a tag for each of `suffixes`, with the fewest live instances among those tags.
pub fn offered_tenants<'a>(instances: &'a [Instance], role: Role, suffixes: &[&str]) -> BTreeMap<&'a str, u32> {
    let tags = offered(instances, role);
    let live = |tenant: &str| suffixes.iter().map(|suffix| tags.get(&*format!("{tenant}_{suffix}")).copied()).min()?;
    tags.keys().filter_map(|tag| tag.rsplit_once('_')).filter_map(|(tenant, _)| Some((tenant, live(tenant)?))).collect()
}
