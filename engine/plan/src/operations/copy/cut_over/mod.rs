//! Plans the end of a copy or a migration: the clients move, the source rests for a while, and is then dropped.

pub mod proof;
pub mod watch;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CopyData, CopyIntent, derive, loss};
use crate::{
    diff::DocumentDiff,
    finding::{Checks, Code, Finding, merged},
    key::Key,
    model::{Amount, Definition, TableType},
    review::{Assumption, Call, Lock, Planned, Review, Step},
    words::{self, count},
};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CutOverIntent {
    /// The id of the copy's or the migration's job.
    pub job: String,
    /// How long the source stays paused before it can be dropped, such as `12h`. An hour without it.
    pub grace: Option<String>,
    /// For the source's last snapshot. Without it, the first store of the settings.
    pub store: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CutOverStep {
    TopUp,
    Prove,
    MoveClients,
    Pause,
    Grace,
    Snapshot,
    Drop,
}

impl Key for CutOverStep {}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CutOverRemedy {
    Moved,
    Drop,
}

impl Key for CutOverRemedy {}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CutOverDetail {
    pub job: String,
    pub from: String,
    pub to: String,
    pub tables: Vec<MovedTable>,
    pub grace_seconds: u64,
    pub store: Option<String>,
    /// For each table that has any, how the target differs from a copy that would be made now.
    pub drift: Vec<DocumentDiff>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct MovedTable {
    pub copy_job: String,
    pub table: String,
    pub target_table: String,
    /// When each half of the source was created. No other table of its name is paused or dropped.
    pub created: BTreeMap<TableType, String>,
    pub amount: Amount,
}

impl MovedTable {
    pub fn has(&self, kind: TableType) -> bool {
        self.created.contains_key(&kind)
    }
}

/// The detail of a cut-over's job.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CutOverProgress {
    /// The plan of the top-up or the snapshot that it is waiting for.
    pub child_plan: Option<String>,
}

/// What was read of one table and its copy.
pub struct SeenPair {
    pub copy_job: String,
    pub intent: CopyIntent,
    /// `None` if it is gone.
    pub source: Option<Definition>,
    pub source_created: BTreeMap<TableType, String>,
    pub amount: Amount,
    /// `None` unless it is the table that the copy created.
    pub target: Option<Definition>,
    /// The shallow copies that refer to the source's files.
    pub dependents: Vec<String>,
    pub logical_tables: Vec<String>,
    /// What stands in the way of its top-up, or of its snapshot.
    pub blockers: Vec<Finding>,
}

/// `detail` has no tables yet.
pub fn plan(mut detail: CutOverDetail, pairs: Vec<SeenPair>) -> Planned<CutOverDetail> {
    let mut unfit = Vec::new();
    let mut drifted = Vec::new();
    let mut others = Vec::new();
    let mut assumptions = Vec::new();
    for pair in pairs {
        let CopyIntent { table, from, .. } = &pair.intent;
        unfit.extend(cannot_replace(&pair));
        unfit.extend(loss::shallow_copies_depend(table, &pair.dependents));
        unfit.extend(pair.blockers.iter().cloned());
        others.extend(logical_tables(table, &pair.logical_tables));
        let drift = drift(&pair);
        drifted.extend(drift_warning(table, &drift));
        detail.drift.extend(drift);
        assumptions
            .push(Assumption::new(format!("The table {table} on {from}"), serde_json::json!(pair.source_created)));
        detail.tables.push(MovedTable {
            table: table.clone(),
            target_table: pair.intent.target_table().to_owned(),
            copy_job: pair.copy_job,
            created: pair.source_created,
            amount: pair.amount,
        });
    }
    let mut checks = Checks::default();
    checks.check("Each copy is whole, and can take its source's place", merged(unfit));
    checks.check("The schemas and configs have not drifted apart", merged(drifted));
    checks.add(merged(others));
    checks.check("A snapshot is taken before the drop", detail.store.is_none().then(no_snapshot));

    let CutOverDetail { from, to, tables, .. } = &detail;
    let (what, confirmation) = match tables.as_slice() {
        [only] => (only.table.clone(), only.table.clone()),
        all => (count(all.len(), "table"), from.clone()),
    };
    let mut clusters = vec![from.clone(), to.clone()];
    clusters.dedup();
    let review = Review {
        title: format!("Cut {what} over from {from} to {to}"),
        clusters,
        checks,
        steps: steps(&detail),
        // The target stays free for repairs during a long grace. An undo of its copy needs this lock too.
        locks: tables.iter().map(|moved| Lock::write_table(from, &moved.table)).collect(),
        confirmation: Some(confirmation),
        ..Review::default()
    };
    Planned { review, detail, assumptions }
}

fn cannot_replace(pair: &SeenPair) -> Option<Finding> {
    let intent @ CopyIntent { table, from, to, .. } = &pair.intent;
    let name = intent.target_table();
    let (title, remedy) = match (&pair.source, &pair.target) {
        (None, _) => (format!("{from} has no table {table}"), "There is nothing left to cut over."),
        (_, None) => (format!("The table {name} that the copy created is not on {to}"), "Plan a new copy."),
        _ if intent.data != CopyData::Whole || intent.range().is_limited() || !intent.start_offsets.is_empty() => (
            format!("{name} was not meant to have the rows and offsets of {table}"),
            "Decant cannot prove that nothing would be lost, so drop the source yourself.",
        ),
        (Some(source), Some(target)) if source.configs.keys().any(|kind| !target.configs.contains_key(kind)) => {
            (format!("{table} is hybrid, and {name} on {to} is not"), "Undo the copy, and plan a new one.")
        }
        (_, Some(target)) if target.configs.values().any(|config| config.shallow_source().is_some()) => {
            (format!("{name} on {to} has no files of its own"), "Make the copy deep first.")
        }
        _ => return None,
    };
    Some(Finding::blocker(Code::CutOverUnfit, title).remedy(remedy))
}

/// The copy's own changes are no drift. Schedules that it left off are, since the target now needs them.
fn drift(pair: &SeenPair) -> Vec<DocumentDiff> {
    let Some((source, target)) = pair.source.as_ref().zip(pair.target.as_ref()) else { return Vec::new() };
    let intent = CopyIntent { keep_schedules: true, transfer: Default::default(), ..pair.intent.clone() };
    let expected = derive(source, &intent).map_or_else(|_| source.clone(), |derived| derived.definition);
    let document = |part: &str, before, after| {
        DocumentDiff::new(&format!("{part} of {}", intent.table), before, after, |_| "Drift".to_owned())
    };
    let configs = expected.configs.iter().filter_map(|(kind, config)| {
        Some(document(&format!("{} config", kind.label()), &config.0, &target.configs.get(kind)?.0))
    });
    let documents = configs.chain([document("Schema", &expected.schema, &target.schema)]);
    documents.filter(|document| !document.changes.is_empty()).collect()
}

fn drift_warning(table: &str, drift: &[DocumentDiff]) -> Option<Finding> {
    let paths = Vec::from_iter(drift.iter().flat_map(|document| &document.changes).map(|change| &change.path));
    (!paths.is_empty()).then(|| {
        Finding::warning(
            Code::CutOverDrift,
            format!("{table} and its copy differ in {}", count(paths.len(), "setting")),
        )
        .because("One of them has been changed since the copy, or the copy left a schedule off.")
        .remedy("Carry over what the target should have. The cut-over changes no config.")
        .about(paths)
    })
}

fn logical_tables(table: &str, names: &[String]) -> Option<Finding> {
    (!names.is_empty()).then(|| {
        Finding::warning(Code::CutOverLogicalTable, format!("{table} is also queried through {}", words::list(names)))
            .because("Pinot refuses to drop a table that a logical table answers from.")
            .remedy("Delete that from the source once the clients have moved.")
    })
}

fn no_snapshot() -> Finding {
    Finding::warning(Code::CutOverNoSnapshot, "The source is dropped with no snapshot")
        .because("The settings have no store. Pinot keeps the archives under Deleted_Segments for 7 days by default.")
        .remedy("Add a store to keep them for good.")
}

fn steps(detail: &CutOverDetail) -> Vec<Step> {
    let CutOverDetail { from, to, tables, store, .. } = detail;
    let any = |kind| tables.iter().any(|moved| moved.has(kind));
    let queries = || [from, to].map(|cluster| Call::read(cluster, "POST /query/sql"));
    let grace = words::duration(detail.grace_seconds);
    let drops = ["tables", "schemas"].map(|kind| Call::write(from, format!("DELETE /{kind}/{{table}}")));
    let steps = [
        any(TableType::Offline).then(|| {
            Step::new(
                CutOverStep::TopUp,
                "Top up the offline segments",
                [Call::write(to, "The calls of each table's top-up")],
            )
        }),
        Some(Step::new(CutOverStep::Prove, "Prove that both give the same answers, over every row", queries())),
        Some(Step::new(
            CutOverStep::MoveClients,
            format!("Wait while you move the clients to {to}"),
            [Call::read(from, "GET /queries")],
        )),
        any(TableType::Realtime).then(|| {
            let calls =
                ["POST /tables/{table}/pauseConsumption", "POST /tables/{table}/resumeConsumption, if the job stops"];
            Step::new(CutOverStep::Pause, "Pause the source", calls.map(|call| Call::write(from, call)))
        }),
        Some(Step::new(CutOverStep::Grace, format!("Keep the way back open for {grace}, then ask you"), [])),
        store.as_ref().map(|store| Step::new(CutOverStep::Snapshot, format!("Save the source to {store}"), [])),
        Some(Step::new(
            CutOverStep::Drop,
            format!("Prove that {to} has every row, and drop the source"),
            queries().into_iter().chain(drops),
        )),
        Some(Step::verify(
            "Verify that the source is gone, and that the target still answers",
            [Call::read(to, "POST /query/sql")],
        )),
    ];
    steps.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::TableConfig;

    fn table(tenant: &str, tasks: serde_json::Value) -> Option<Definition> {
        let config =
            json!({"tableName": "t_OFFLINE", "tenants": {"server": tenant}, "task": {"taskTypeConfigsMap": tasks}});
        Some(Definition {
            schema: json!({"schemaName": "t"}),
            configs: [(TableType::Offline, TableConfig(config))].into(),
        })
    }

    fn codes(change: impl FnOnce(&mut SeenPair)) -> Vec<String> {
        let mut pair = SeenPair {
            copy_job: String::new(),
            intent: CopyIntent { table: "t".into(), server_tenant: Some("shop".into()), ..CopyIntent::default() },
            source: table("retail", json!({})),
            source_created: [(TableType::Offline, String::new())].into(),
            amount: Amount::default(),
            target: table("shop", json!({})),
            dependents: Vec::new(),
            logical_tables: Vec::new(),
            blockers: Vec::new(),
        };
        change(&mut pair);
        let detail = CutOverDetail { store: Some("vault".into()), ..CutOverDetail::default() };
        plan(detail, vec![pair]).review.checks.findings.into_iter().map(|finding| finding.code).collect()
    }

    #[test]
    fn a_mapped_tenant_is_no_drift_and_a_schedule_that_was_left_off_is() {
        assert_eq!(codes(|_| {}), [""; 0]);
        let left_off = |pair: &mut SeenPair| {
            pair.source = table("retail", json!({"PurgeTask": {"schedule": "0 0 * * * ?"}}));
            pair.target = table("shop", json!({"PurgeTask": {}}));
        };
        assert_eq!(codes(left_off), ["cut_over.drift"]);
    }

    #[test]
    fn a_copy_that_is_partial_or_gone_cannot_replace_its_source() {
        assert_eq!(codes(|pair| pair.intent.since = Some("2027-01-01".into())), ["cut_over.unfit"]);
        assert_eq!(codes(|pair| pair.target = None), ["cut_over.unfit"]);
        assert_eq!(codes(|pair| pair.dependents.push("u on west".into())), [Code::CopyFilesInUse.as_str()]);
    }
}
