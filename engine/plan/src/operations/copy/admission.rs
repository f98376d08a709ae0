//! What the target's validation lets through, and its creation of the table or an upload would then refuse or change.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{CopyData, CopyIntent};
use crate::{
    finding::{Code, Finding},
    model::{Admission, Definition, TableConfig, TableType, flag, integer, structure::items},
    words::{self, count},
};

const EDIT: &str = "Go back to Destination and edit the config.";

pub(super) fn refusals(admission: &Admission, definition: &Definition, intent: &CopyIntent) -> Vec<Finding> {
    let to = &intent.to;
    let mut findings = Vec::new();
    for (kind, config) in &definition.configs {
        findings.extend(raised_replication(admission, *kind, config, to));
        findings.extend(oversized_dimension(admission, config, to));
        let assignments = config.0["instanceAssignmentConfigMap"].as_object().into_iter().flatten();
        for (name, assignment) in assignments.filter(|(name, _)| is_heeded(name, *kind, config)) {
            let Some(cause) = pool_problem(admission, assignment, &kind.suffixed(intent.target_table())) else {
                continue;
            };
            let finding = Finding::blocker(
                Code::CopyTooFewInstances,
                format!("The pools of {to} do not fit the {name} assignment"),
            )
            .because(cause)
            .remedy("Put more servers into those pools, or edit instanceAssignmentConfigMap under Destination.");
            findings.push(finding);
        }
    }
    findings.extend(absent_instance_partitions(admission, to));
    findings.extend(full_disks(admission, to).filter(|_| intent.data != CopyData::Definition));
    findings.dedup();
    findings
}

/// Pinot passes over an assignment that is neither of this half nor of one of its tiers.
fn is_heeded(assignment: &str, kind: TableType, config: &TableConfig) -> bool {
    let of_half: &[&str] = if kind == TableType::Offline { &["OFFLINE"] } else { &["CONSUMING", "COMPLETED"] };
    of_half.contains(&assignment) || items(&config.0["tierConfigs"]).any(|tier| tier["name"] == assignment)
}

fn raised_replication(admission: &Admission, kind: TableType, config: &TableConfig, to: &str) -> Option<Finding> {
    let least =
        u32::try_from(admission.rules.as_ref()?.min_replicas).ok().filter(|least| config.replication(kind) < *least)?;
    let finding =
        Finding::blocker(Code::CopyInvalid, format!("{to} gives every table at least {}", count(least, "replica")))
            .because("Its table.minReplicas would change the replication that you reviewed.")
            .remedy(EDIT);
    Some(finding)
}

fn oversized_dimension(admission: &Admission, config: &TableConfig, to: &str) -> Option<Finding> {
    let allowed = admission.rules.as_ref()?.dimension_bytes.filter(|_| config.is_dimension())?;
    let quota = config.storage_quota().filter(|quota| *quota > allowed)?;
    let title = format!("{to} allows a dimension table at most {}", words::bytes(allowed));
    let finding = Finding::blocker(Code::CopyInvalid, title)
        .because(format!("The table's quota.storage is {}.", words::bytes(quota)))
        .remedy("Lower it under Destination, or raise controller.dimTable.maxSize.");
    Some(finding)
}

/// Follows Pinot's choice of pools, which starts at a place that depends on the table's name.
fn pool_problem(admission: &Admission, assignment: &Value, table: &str) -> Option<String> {
    let choice = &assignment["tagPoolConfig"];
    let tag = choice["tag"].as_str().filter(|_| flag(&choice["poolBased"]))?;
    let sizes = admission.pools.get(tag)?;
    let listed = Vec::from_iter(items(&choice["pools"]).filter_map(integer));
    let wanted = integer(&choice["numPools"]).and_then(|pools| usize::try_from(pools).ok()).filter(|pools| *pools > 0);
    if sizes.is_empty() {
        return Some(format!("No server has a pool for the tag {tag}."));
    }
    if let Some(absent) = listed.iter().find(|pool| !sizes.contains_key(pool)) {
        return Some(format!("No server tagged {tag} is in pool {absent}."));
    }
    let start = java_hash(table).unsigned_abs() as usize;
    let mut pools = match wanted {
        _ if !listed.is_empty() => listed,
        Some(wanted) if wanted > sizes.len() => {
            return Some(format!("The table wants {wanted} pools, and {tag} has {}.", sizes.len()));
        }
        _ => sizes.keys().cycle().skip(start % sizes.len()).take(wanted.unwrap_or(sizes.len())).copied().collect(),
    };
    pools.sort_unstable();
    pools.dedup();
    if assignment["partitionSelector"] == "FD_AWARE_INSTANCE_PARTITION_SELECTOR" {
        let sizes = || pools.iter().map(|pool| sizes[pool]);
        let is_uneven = sizes().max()? - sizes().min()? > 1;
        return is_uneven.then(|| format!("The pools of {tag} differ by more than one server."));
    }
    let needs = needs_by_pool(&assignment["replicaGroupPartitionConfig"], &pools, start);
    let (pool, needed) = needs.into_iter().find(|(pool, needed)| *needed > sizes[pool])?;
    Some(format!("The table needs {needed} servers in pool {pool} of {tag}, which has {}.", sizes[&pool]))
}

fn needs_by_pool(groups: &Value, pools: &[i64], start: usize) -> BTreeMap<i64, i64> {
    let setting = |key: &str| integer(&groups[key]).unwrap_or(0);
    let mut turns = pools.iter().copied().cycle().skip(start % pools.len());
    if !flag(&groups["replicaGroupBased"]) {
        return turns.next().map(|pool| (pool, setting("numInstances"))).into_iter().collect();
    }
    let mut needs = BTreeMap::new();
    for (pool, _) in turns.zip(0..setting("numReplicaGroups")) {
        *needs.entry(pool).or_default() += setting("numInstancesPerReplicaGroup").max(1);
    }
    needs
}

fn java_hash(text: &str) -> i32 {
    text.encode_utf16().fold(0, |hash: i32, unit| hash.wrapping_mul(31).wrapping_add(unit.into()))
}

fn absent_instance_partitions(admission: &Admission, to: &str) -> Option<Finding> {
    let absent = &admission.absent_instance_partitions;
    (!absent.is_empty()).then(|| {
        Finding::blocker(Code::CopyInvalid, format!("{to} has no instance partitions called {}", words::list(absent)))
            .because("The table's instancePartitionsMap takes its servers from there.")
            .remedy("Copy the table that they belong to first, or edit instancePartitionsMap under Destination.")
    })
}

fn full_disks(admission: &Admission, to: &str) -> Option<Finding> {
    let full = &admission.full_servers;
    (!full.is_empty()).then(|| {
        Finding::blocker(Code::CopyNoRoom, format!("{to} would refuse every upload to this table"))
            .because(format!("The disk of {} is over controller.disk.utilization.threshold.", words::list(full)))
            .remedy("Make room there, or choose another tenant.")
            .about(full)
    })
}
