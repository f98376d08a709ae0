//! What Pinot's validation accepts, and Pinot then refuses or ignores when it saves a change or rebuilds a segment.

use std::ops::Range;

use serde_json::Value;

use super::{HalfSnapshot, HalfWork, RefreshSnapshot, refill::with_rows};
use crate::{
    checks::definitions::assigns_alike,
    finding::{Code, Finding},
    model::{
        Definition, MINION_TAG, Role, TableConfig, flag, integer,
        structure::{Column, column, columns},
    },
    picture::Picture,
    words::{self, bytes, count},
};

/// From 1971 to 2071, in milliseconds.
const VALID_TIMES: Range<i64> = 31_536_000_000..3_187_296_000_001;

pub(super) fn of_saving(seen: &RefreshSnapshot) -> Vec<Finding> {
    let mut findings = Vec::from_iter(text_to_boolean(&seen.live, &seen.wanted));
    for (kind, after) in &seen.wanted.configs {
        if !assigns_alike(&seen.live.configs[kind], after) {
            findings.extend(too_few_servers(&seen.picture, after));
        }
        let Some(rules) = &seen.rules else { continue };
        if i64::from(after.replication(*kind)) < rules.min_replicas {
            findings.push(
                Finding::blocker(Code::RefreshOverruled, "Pinot would save another replication")
                    .because(format!("The controller's table.minReplicas is {}.", rules.min_replicas))
                    .remedy("Ask for at least that many replicas."),
            );
        }
        if let Some(most) = rules.dimension_bytes
            && after.is_dimension()
            && after.storage_quota().is_none_or(|quota| quota > most)
        {
            findings.push(
                Finding::blocker(Code::RefreshOverruled, "Pinot would not save this storage quota")
                    .because(format!("A dimension table must have one of at most {}.", bytes(most)))
                    .remedy("Set quota.storage, or raise the controller's controller.dimTable.maxSize."),
            );
        }
    }
    findings
}

fn text_to_boolean(live: &Definition, wanted: &Definition) -> Option<Finding> {
    let was_text = |new: &Column| column(&live.schema, new.name).is_some_and(|old| old.data_type == "STRING");
    let booleans = columns(&wanted.schema).filter(|new| new.data_type == "BOOLEAN");
    let names: Vec<&str> = booleans.filter(was_text).map(|new| new.name).collect();
    (!names.is_empty()).then(|| {
        Finding::blocker(Code::RefreshOverruled, format!("Pinot would keep {} as STRING", words::list(&names)))
            .because("It takes a change from STRING to BOOLEAN for an old client's mistake, and undoes it silently.")
            .remedy("Add a new BOOLEAN column that is derived from this one.")
    })
}

fn too_few_servers(picture: &Picture, config: &TableConfig) -> Vec<Finding> {
    let shortage = |(name, assignment): (&String, &Value)| {
        let tag = assignment["tagPoolConfig"]["tag"].as_str()?;
        let groups = &assignment["replicaGroupPartitionConfig"];
        let number = |key: &str| integer(&groups[key]).unwrap_or(0).max(1);
        let needed = match flag(&groups["replicaGroupBased"]) {
            true => number("numReplicaGroups") * number("numInstancesPerReplicaGroup"),
            false => number("numInstances"),
        };
        let tagged = picture.instances.values().filter(|instance| instance.has_tag(tag)).count();
        // Pinot assigns a tier's servers only in a rebalance.
        let is_for_table = ["OFFLINE", "CONSUMING", "COMPLETED"].contains(&name.as_str());
        (is_for_table && (tagged as i64) < needed).then(|| {
            Finding::blocker(Code::RefreshTooFewServers, format!("The {name} assignment needs {needed} servers"))
                .because(format!("Only {} tagged {tag}.", words::agree(tagged, "1 is", &format!("{tagged} are"))))
                .remedy("Tag more servers, or ask for fewer.")
        })
    };
    config.0["instanceAssignmentConfigMap"].as_object().into_iter().flatten().filter_map(shortage).collect()
}

/// Names the columns whose default is no value of their type. Pinot's own message does not.
pub(super) fn unreadable_default(schema: &Value) -> Option<Finding> {
    let is_unreadable = |column: &Column| {
        let Some(text) = column.spec["defaultNullValue"].as_str() else { return false };
        match column.data_type {
            "INT" => text.parse::<i32>().is_err(),
            "LONG" => text.parse::<i64>().is_err(),
            "FLOAT" | "DOUBLE" | "BIG_DECIMAL" => text.trim().parse::<f64>().is_err(),
            "BYTES" => text.len() % 2 == 1 || !text.chars().all(|digit| digit.is_ascii_hexdigit()),
            _ => false,
        }
    };
    let column = columns(schema).find(is_unreadable)?;
    let wanted = if column.data_type == "BYTES" { "pairs of hexadecimal digits" } else { "a number of that type" };
    let finding = Finding::blocker(Code::RefreshRejected, "Pinot does not accept the change")
        .because(format!("The default of {}, {:?}, is no {}.", column.name, column.default_value(), column.data_type))
        .remedy(format!("Give {wanted}, or no default."));
    Some(finding)
}

pub(super) fn quota(seen: &RefreshSnapshot, half: &HalfSnapshot, work: &HalfWork) -> Option<Finding> {
    let config = &seen.wanted.configs[&half.kind];
    let allowed = config.storage_quota()? * u64::from(config.replication(half.kind));
    let used = half.loaded_bytes.filter(|used| *used > allowed)?;
    if seen.rules.as_ref().is_some_and(|rules| !rules.enforces_quotas) {
        return None;
    }
    let is_new = seen.live.configs[&half.kind].storage_quota() != config.storage_quota();
    let (at_level, outcome): (fn(Code, String) -> Finding, _) = match (work.rebuilds, is_new) {
        (true, _) => (Finding::blocker, "Pinot would refuse the rebuilt archives"),
        (false, true) => (Finding::warning, "Pinot will refuse pushes, and pause consumers"),
        (false, false) => return None,
    };
    let finding = at_level(Code::RefreshQuota, format!("{} would be over its storage quota", work.table))
        .because(format!("Its replicas take {} and may take {}, so {outcome}.", bytes(used), bytes(allowed)))
        .remedy("Raise quota.storage in this edit.");
    Some(finding)
}

pub(super) fn strange_times(half: &HalfSnapshot, work: &HalfWork, config: &TableConfig) -> Option<Finding> {
    let check = &config.0["ingestionConfig"]["segmentTimeValueCheck"];
    if !config.0["segmentsConfig"]["timeColumnName"].is_string() || !(check.is_null() || flag(check)) {
        return None;
    }
    let segments = &half.segments;
    let is_strange = |at: &usize| {
        let Some(facts) = segments.facts(*at) else { return false };
        let is_valid = |time: Option<i64>| time.is_some_and(|time| VALID_TIMES.contains(&time));
        !is_valid(facts.start_millis.get()) || !is_valid(facts.end_millis.get())
    };
    let strange: Vec<&str> =
        with_rows(segments).filter(is_strange).map(|at| segments.layout().names().get(at)).collect();
    (!strange.is_empty()).then(|| {
        let title = format!("Pinot would refuse {} of {} once rebuilt", count(strange.len(), "segment"), work.table);
        Finding::blocker(Code::RefreshStrangeTimes, title)
            .because("It takes only archives whose times lie between 1971 and 2071.")
            .remedy("Set ingestionConfig.segmentTimeValueCheck to false in this edit.")
            .about(&strange)
    })
}

/// The tag of the live minions that should rebuild a table: its own for this task, the default, or its own for another.
pub(super) fn minion_tag(picture: &Picture, definition: &Definition) -> Option<String> {
    let minions: Vec<_> =
        picture.instances.values().filter(|instance| instance.role() == Role::Minion && instance.usable()).collect();
    let tasks = || definition.configs.values().map(|config| &config.0["task"]["taskTypeConfigsMap"]);
    let for_rebuilds = tasks().filter_map(|tasks| tasks["RefreshSegmentTask"]["minionInstanceTag"].as_str());
    let for_others = tasks().filter_map(Value::as_object).flatten();
    let for_others = for_others.filter_map(|(_, settings)| settings["minionInstanceTag"].as_str());
    // Where all minions have one tag, none is set aside for other work.
    let shared = minions.first().into_iter().flat_map(|minion| &minion.tags).map(String::as_str);
    let shared = shared.filter(|tag| minions.iter().all(|minion| minion.has_tag(tag)));
    let mut candidates = for_rebuilds.chain([MINION_TAG]).chain(for_others).chain(shared);
    candidates.find(|tag| minions.iter().any(|minion| minion.has_tag(tag))).map(str::to_owned)
}
