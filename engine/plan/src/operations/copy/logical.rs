//! Decides which logical tables a migration makes on its target, and judges them afterwards.

use std::collections::BTreeMap;

use serde_json::Value;

use super::migration::MigrationIntent;
use crate::{
    diff::{differing_paths, unmet_paths},
    finding::{Checks, Code, Finding},
    model::{Instance, LogicalTable, Release, live_with_tag},
    receipt::{Check, Outcome},
    seen::Seen,
    words::{self, count, number},
};

/// The source's logical tables that answer from a migrated table, and what the target has in their way.
#[derive(Debug, Clone, Default)]
pub struct LogicalSnapshot {
    pub on_source: Vec<LogicalTable>,
    pub release: Option<Release>,
    pub tables: Vec<String>,
    /// Those with the name of one of the source's.
    pub namesakes: Vec<LogicalTable>,
    pub schemas: BTreeMap<String, Value>,
    pub instances: Vec<Instance>,
}

/// Returns them as the target is to have them.
pub(super) fn carried(
    checks: &mut Checks,
    seen: &Seen<LogicalSnapshot>,
    intent: &MigrationIntent,
) -> Vec<LogicalTable> {
    let seen = match seen {
        Ok(seen) => seen,
        Err(unread) => {
            let finding =
                Finding::warning(Code::CopyLogicalTable, "Logical tables cannot be read, so none is migrated");
            checks.add([finding.because(&unread.reason).remedy("If these tables have any, create them by hand.")]);
            return Vec::new();
        }
    };
    let mut carried = Vec::new();
    for mut logical in seen.on_source.iter().cloned() {
        if let Some(tenant) = intent.of_table("").broker_tenant {
            logical.config["brokerTenant"] = tenant.into();
        }
        match obstacle(seen, &logical, intent) {
            Some(finding) => checks.add([finding]),
            None => carried.push(logical),
        }
    }
    carried
}

fn obstacle(seen: &LogicalSnapshot, logical: &LogicalTable, intent: &MigrationIntent) -> Option<Finding> {
    let LogicalTable { name, schema, .. } = logical;
    let to = &intent.to;
    let title = format!("The logical table {name} is not migrated");
    let mut absent = logical.members();
    absent.retain(|member| intent.tables.iter().chain(&seen.tables).all(|table| table != member));
    if !absent.is_empty() {
        let finding = Finding::note(Code::CopyLogicalTable, title)
            .because(format!("{to} would lack {}.", words::list(absent)))
            .remedy("The migration that brings its last table creates it.");
        return Some(finding);
    }
    if let Some(release) = seen.release.filter(|release| !release.has_logical_tables()) {
        let finding = Finding::warning(Code::CopyLogicalTable, title)
            .because(format!("{to} runs Pinot {release}, which has no logical tables."))
            .remedy("Upgrade it first, or have clients query the tables by their own names.");
        return Some(finding);
    }
    let is_taken = seen.tables.contains(name)
        || seen.schemas.get(name).is_some_and(|other| !differing_paths(schema, other).is_empty())
        || seen.namesakes.iter().any(|other| other.name == *name && !differences(logical, other).is_empty());
    if is_taken {
        let finding = Finding::warning(Code::CopyLogicalTable, title)
            .because(format!("{to} has a different table or schema of that name, which stays as it is."))
            .remedy("Delete that first, or edit it by hand afterwards.");
        return Some(finding);
    }
    let tenant = logical.broker_tenant();
    let has_broker = live_with_tag(&seen.instances, &format!("{tenant}_BROKER")).count() > 0;
    (!has_broker).then(|| {
        Finding::blocker(Code::CopyLogicalTable, format!("{to} has no live broker for the logical table {name}"))
            .because(format!("Its broker tenant is {tenant}."))
            .remedy("Choose another broker tenant, or tag a broker.")
    })
}

fn differences(planned: &LogicalTable, found: &LogicalTable) -> Vec<String> {
    let mut paths =
        [unmet_paths(&planned.config, &found.config), differing_paths(&planned.schema, &found.schema)].concat();
    if planned.halves() != found.halves() {
        paths.push("its tables".to_owned());
    }
    paths
}

/// A logical table as the target has it, and what it counts.
pub struct Found {
    pub on_target: Option<LogicalTable>,
    /// On the source, then on the target, then on the source again, since rows may be arriving.
    pub rows: [u64; 3],
}

/// The rows themselves are proved by the copy of each table.
pub fn check(planned: &LogicalTable, found: &Seen<Found>) -> Check {
    let check =
        Check::that(format!("Logical table {}", planned.name), "As planned, and with the source's count of rows");
    let Found { on_target, rows: [before, copied, after] } = match found {
        Ok(found) => found,
        Err(unread) => return check.is(Outcome::Unknown, &unread.reason),
    };
    let Some(on_target) = on_target else { return check.is(Outcome::Failed, "It does not exist") };
    let differences = differences(planned, on_target);
    if !differences.is_empty() {
        return check.is(Outcome::Failed, format!("It differs in {}", words::list(differences)));
    }
    if (before.min(after)..=before.max(after)).contains(&copied) {
        return check.is(Outcome::Passed, format!("{} on both", count(*copied, "row")));
    }
    check.is(Outcome::Failed, format!("{} on the target, and {} on the source", count(*copied, "row"), number(*after)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::finding::Level;

    fn all() -> LogicalTable {
        let config = json!({"brokerTenant": "retail", "physicalTableConfigMap": {"a_OFFLINE": {}, "b_REALTIME": {}}});
        LogicalTable { name: "all".to_owned(), config, schema: json!({"schemaName": "all"}) }
    }

    /// The broker tenants of those that are carried, and the levels of the findings.
    fn planned(change: impl FnOnce(&mut LogicalSnapshot, &mut MigrationIntent)) -> (Vec<String>, Vec<Level>) {
        let broker =
            Instance { tags: vec!["shop_BROKER".to_owned()], live: true, enabled: true, ..Instance::default() };
        let mut seen =
            LogicalSnapshot { on_source: vec![all()], instances: vec![broker], ..LogicalSnapshot::default() };
        let mut intent = serde_json::from_value(json!({"tables": ["a", "b"], "broker_tenant": "shop"})).unwrap();
        change(&mut seen, &mut intent);
        let mut checks = Checks::default();
        let tenants =
            carried(&mut checks, &Ok(seen), &intent).iter().map(|table| table.broker_tenant().to_owned()).collect();
        (tenants, checks.findings.iter().map(|finding| finding.level).collect())
    }

    #[test]
    fn a_logical_table_comes_with_its_last_table() {
        let is_carried = (vec!["shop".to_owned()], vec![]);
        assert_eq!(planned(|_, _| {}), is_carried);
        assert_eq!(planned(|_, intent| intent.tables.truncate(1)), (vec![], vec![Level::Note]));
        assert_eq!(planned(|seen, intent| seen.tables.extend(intent.tables.pop())), is_carried);
    }

    #[test]
    fn one_that_cannot_be_made_is_never_left_out_in_silence() {
        let warns = (vec![], vec![Level::Warning]);
        assert_eq!(planned(|seen, _| seen.release = Some(Release::V1_3)), warns);
        assert_eq!(planned(|seen, _| seen.tables.push("all".to_owned())), warns);
        assert_eq!(planned(|seen, _| seen.namesakes.push(all())), warns);
        assert_eq!(planned(|_, intent| intent.broker_tenant = None), (vec![], vec![Level::Blocker]));
    }

    #[test]
    fn it_must_have_the_same_tables_and_count() {
        let outcome = |on_target, rows| check(&all(), &Ok(Found { on_target, rows })).outcome;
        let mut wider = all();
        wider.config["physicalTableConfigMap"]["c_OFFLINE"] = json!({});
        assert_eq!(outcome(Some(all()), [5, 6, 7]), Outcome::Passed);
        assert_eq!(outcome(Some(all()), [5, 4, 5]), Outcome::Failed);
        assert_eq!(outcome(Some(wider), [5, 5, 5]), Outcome::Failed);
        assert_eq!(outcome(None, [5, 5, 5]), Outcome::Failed);
    }
}
