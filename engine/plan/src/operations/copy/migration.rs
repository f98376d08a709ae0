//! Plans the copies of many tables as one job, from the plan of each.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    CopyDetail, CopyIntent, Transfer,
    logical::{self, LogicalSnapshot},
};
use crate::{
    address::tidy,
    diff::Change,
    finding::{Code, Finding, merged},
    key::Key,
    model::{Amount, LogicalTable, find_name, split_table_name},
    picture::Picture,
    review::{Assumption, Call, Planned, Review, Step},
    seen::Seen,
    typed::given,
    words::{self, count},
};

/// Each is planned when the migration is, when it starts, and when its own turn comes.
pub const MAX_TABLES: usize = 200;
pub const MAX_AT_ONCE: u32 = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MigrationStep {
    Copy,
    CreateLogical,
}

impl Key for MigrationStep {}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MigrationIntent {
    pub from: String,
    pub to: String,
    pub tables: Vec<String>,
    /// Adds every table of this server tenant of the source.
    pub tenant: Option<String>,
    pub except: Vec<String>,
    pub broker_tenant: Option<String>,
    pub server_tenant: Option<String>,
    pub tags: BTreeMap<String, String>,
    pub transfer: Transfer,
    /// For all tables together.
    pub megabytes_per_second: Option<f64>,
    pub keep_schedules: bool,
    /// Tables that are copied at once.
    pub parallel: Option<u32>,
}

/// Each table of a cluster without its type, and the server tenants of its halves.
pub fn tenants_by_table(picture: &Picture) -> BTreeMap<&str, Vec<&str>> {
    let mut tables: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for table in &picture.tables {
        tables.entry(table.raw_name()).or_default().extend(table.config.iter().map(|config| config.tenant("server")));
    }
    tables
}

impl MigrationIntent {
    /// Of no table yet, with the clusters, the mapping and the options of one copy.
    pub fn along(route: CopyIntent) -> Self {
        let route = route.tidied();
        Self {
            from: route.from,
            to: route.to,
            broker_tenant: route.broker_tenant,
            server_tenant: route.server_tenant,
            tags: route.tags,
            transfer: route.transfer,
            megabytes_per_second: route.megabytes_per_second,
            keep_schedules: route.keep_schedules,
            ..Self::default()
        }
    }

    pub fn parallel(&self) -> u32 {
        self.parallel.unwrap_or(2)
    }

    /// The same migration as a list of tables, under the names that the source has for them.
    pub fn resolved(self, source: &Picture) -> Result<Self, String> {
        let known = tenants_by_table(source);
        let proper = |typed: &String| {
            let name = find_name(split_table_name(tidy(typed)).0, known.keys().copied());
            name.ok_or_else(|| format!("{} has no table {typed:?}.", self.from))
        };
        let mut tables = self.tables.iter().map(proper).collect::<Result<Vec<_>, _>>()?;
        if let Some(typed) = given(&self.tenant) {
            if let Some((table, _)) = known.iter().find(|(_, tenants)| tenants.is_empty()) {
                return Err(format!(
                    "The config of {table} cannot be read, so it may belong to {typed}. Name the tables instead."
                ));
            }
            let of_tenant =
                known.iter().filter(|(_, tenants)| tenants.iter().any(|tenant| tenant.eq_ignore_ascii_case(typed)));
            let of_tenant: Vec<&str> = of_tenant.map(|(table, _)| *table).collect();
            if of_tenant.is_empty() {
                return Err(format!("No table of {} has the server tenant {typed:?}.", self.from));
            }
            tables.extend(of_tenant);
        }
        let except = self.except.iter().map(proper).collect::<Result<Vec<_>, _>>()?;
        tables.retain(|table| !except.contains(table));
        tables.sort_unstable();
        tables.dedup();
        if !(1..=MAX_TABLES).contains(&tables.len()) {
            return Err(format!("Choose from 1 to {MAX_TABLES} tables. You chose {}.", tables.len()));
        }
        if !(1..=MAX_AT_ONCE).contains(&self.parallel()) {
            return Err(format!("Copy from 1 to {MAX_AT_ONCE} tables at a time."));
        }
        let resolved =
            Self { tables: tables.into_iter().map(str::to_owned).collect(), tenant: None, except: Vec::new(), ..self };
        resolved.of_table(&resolved.tables[0]).validate().map(|()| resolved)
    }

    pub fn of_table(&self, table: &str) -> CopyIntent {
        let at_once = self.tables.len().min(self.parallel() as usize);
        let intent = CopyIntent {
            table: table.to_owned(),
            from: self.from.clone(),
            to: self.to.clone(),
            broker_tenant: self.broker_tenant.clone(),
            server_tenant: self.server_tenant.clone(),
            tags: self.tags.clone(),
            transfer: self.transfer,
            megabytes_per_second: self.megabytes_per_second.map(|cap| cap / at_once as f64),
            keep_schedules: self.keep_schedules,
            ..CopyIntent::default()
        };
        intent.tidied()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct MigrationDetail {
    pub intent: MigrationIntent,
    pub tables: Vec<TablePlan>,
    /// As the target is to have them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub logical_tables: Vec<LogicalTable>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TablePlan {
    pub table: String,
    pub kind: String,
    pub transferred: Option<Amount>,
    pub changes: Vec<Change>,
    pub findings: Vec<Finding>,
}

impl MigrationDetail {
    /// Absent if a table could not be read.
    pub fn transferred(&self) -> Option<Amount> {
        self.tables.iter().map(|table| table.transferred).sum()
    }
}

pub fn plan(
    intent: &MigrationIntent,
    copies: Vec<Planned<CopyDetail>>,
    logical: &Seen<LogicalSnapshot>,
) -> Planned<MigrationDetail> {
    let MigrationIntent { from, to, .. } = intent;
    let title = format!("Migrate {} from {from} to {to}", count(copies.len(), "table"));
    let mut review = Review { title, clusters: intent.of_table("").clusters(), ..Review::default() };
    let mut tables = Vec::new();
    let mut assumptions = Vec::new();
    let is_unused = |tag: &String| {
        let mentions = |copy: &Planned<CopyDetail>| {
            copy.detail
                .source
                .as_ref()
                .is_none_or(|source| super::tags::mappable(source).iter().any(|used| used.tag == *tag))
        };
        !copies.iter().any(mentions)
    };
    let unused: Vec<&String> = intent.tags.keys().filter(|tag| is_unused(tag)).collect();
    review.checks.add((!unused.is_empty()).then(|| {
        Finding::warning(Code::CopyUnusedMapping, "A tag mapping changes nothing")
            .because(format!("No table's config mentions {}.", words::list(unused)))
            .remedy("Check its spelling.")
    }));
    let holds_for_all = |claim: &&String| copies.iter().all(|copy| copy.review.checks.passed.contains(claim));
    review.checks.passed =
        copies.iter().take(1).flat_map(|copy| &copy.review.checks.passed).filter(holds_for_all).cloned().collect();

    for Planned { review, detail, assumptions: assumed } in copies {
        assumptions.extend(assumed);
        tables.push(TablePlan {
            kind: detail.source.as_ref().map_or("Unknown", |source| source.kind_label()).to_owned(),
            table: detail.table,
            transferred: detail.transferred,
            changes: detail.documents.into_iter().flat_map(|document| document.changes).collect(),
            findings: review
                .checks
                .findings
                .into_iter()
                // The migration judges these for all its tables together.
                .filter(|finding| !finding.is(Code::CopyUnusedMapping) && !finding.is(Code::CopyLogicalTable))
                .collect(),
        });
    }
    assumptions.sort_by(|a, b| a.subject.cmp(&b.subject));
    assumptions.dedup();
    let named = |planned: &TablePlan, finding: &Finding| {
        if tables.iter().all(|other| other.findings.contains(finding)) {
            finding.clone()
        } else {
            Finding { title: format!("{}: {}", planned.table, finding.title), ..finding.clone() }
        }
    };
    let found = tables.iter().flat_map(|planned| planned.findings.iter().map(|finding| named(planned, finding)));
    review.checks.add(merged(found.collect()));
    let logical_tables = logical::carried(&mut review.checks, logical, intent);
    for LogicalTable { name, config, schema } in &logical_tables {
        assumptions.push(Assumption::new(format!("The logical table {name}"), vec![config.clone(), schema.clone()]));
    }
    review.steps = steps(intent, &logical_tables);
    Planned { review, detail: MigrationDetail { intent: intent.clone(), tables, logical_tables }, assumptions }
}

fn steps(intent: &MigrationIntent, logical_tables: &[LogicalTable]) -> Vec<Step> {
    let to = &intent.to;
    let title = format!("Copy each table as a job of its own, {} at a time", intent.parallel());
    let mut steps = vec![Step::new(MigrationStep::Copy, title, [Call::write(to, "The calls of each table's copy")])];
    if !logical_tables.is_empty() {
        let noun = words::agree(logical_tables.len(), "table", "tables");
        let title =
            format!("Create the logical {noun} {}", words::list(logical_tables.iter().map(|logical| &logical.name)));
        let calls = ["POST /schemas?override=false", "POST /logicalTables"].map(|call| Call::write(to, call));
        steps.push(Step::new(MigrationStep::CreateLogical, title, calls));
    }
    steps.push(Step::verify("Verify that every copy has a clean receipt, and still has its segments", []));
    steps
}
