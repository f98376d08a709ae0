//! Which tables a rebalance is about, and what is to be said of that choice.

use std::{collections::BTreeSet, sync::Arc};

use super::{RebalanceIntent, Scope};
use crate::{
    checks::moves::Outlook,
    finding::{Code, Finding},
    model::{find_name, split_table_name},
    picture::{Picture, Table},
    tags,
    words::{self, count},
};

/// Each needs a dry run when the plan is made, and another when it starts.
const MAX_TABLES: usize = 1000;

pub(super) fn server_tags(table: &Table) -> Vec<tags::TagUse> {
    table.config.as_ref().map(|config| tags::of_servers(config, table.kind)).unwrap_or_default()
}

/// Also puts the intent's names as the cluster has them.
pub fn tables_in(picture: &Picture, intent: &mut RebalanceIntent) -> Result<Vec<Arc<Table>>, String> {
    let tables: Vec<Arc<Table>> = match intent.clone().scope() {
        Scope::Table(typed) => {
            let table = picture.one_table(typed)?;
            intent.table = Some(table.name.clone());
            vec![table.clone()]
        }
        Scope::Tenant(typed) => {
            let known = picture.tenants();
            let unknown = || format!("There is no tenant {typed:?}. There are {}.", words::list(&known));
            let tenant = find_name(split_table_name(typed).0, known.iter().map(String::as_str)).ok_or_else(unknown)?;
            intent.tenant = Some(tenant.to_owned());
            let uses_it =
                |table: &&Arc<Table>| server_tags(table).iter().any(|used| split_table_name(&used.tag).0 == tenant);
            picture.tables.iter().filter(uses_it).cloned().collect()
        }
        Scope::Drain(typed) => {
            let server = &picture.server(typed)?.id;
            intent.drain = Some(server.clone());
            picture.holdings(server).filter_map(|(table, _)| picture.table(&table.name)).cloned().collect()
        }
    };
    within_limit(tables)
}

pub(super) fn within_limit(tables: Vec<Arc<Table>>) -> Result<Vec<Arc<Table>>, String> {
    match tables.len() {
        0..=MAX_TABLES => Ok(tables),
        many => Err(format!(
            "That is {}, and one job takes at most {MAX_TABLES}. Rebalance them singly.",
            count(many, "table")
        )),
    }
}

impl Picture {
    /// Those that have servers.
    pub fn tenants(&self) -> Vec<String> {
        let tags = self.tags();
        let tenants = tags.iter().map(|row| split_table_name(&row.tag)).filter(|(_, kind)| kind.is_some());
        let tenants: BTreeSet<&str> = tenants.map(|(tenant, _)| tenant).collect();
        tenants.into_iter().map(str::to_owned).collect()
    }
}

/// Whether what decides if a table belongs to the job is unread. A table lacks some of its records while it is made or
/// dropped, and that must not outdate the plans of others.
fn is_in_doubt(table: &Table, intent: &RebalanceIntent) -> bool {
    let is_empty = table.segments.as_ref().is_ok_and(|segments| segments.is_empty());
    match intent.scope() {
        Scope::Table(_) => false,
        Scope::Tenant(_) => table.config.is_err() && !is_empty,
        Scope::Drain(_) => table.segments.is_err(),
    }
}

pub(super) fn unknown_tables(picture: &Picture, intent: &RebalanceIntent) -> Option<Finding> {
    let unknown: Vec<_> = picture.tables.iter().filter(|table| is_in_doubt(table, intent)).collect();
    (!unknown.is_empty()).then(|| {
        Finding::warning(Code::RebalanceTablesUnknown, format!("{} cannot be read", count(unknown.len(), "table")))
            .because("Decant cannot tell whether they belong to this job.")
            .remedy("The overview says what is wrong with them.")
            .about(unknown.iter().map(|table| &table.name))
    })
}

pub(super) fn estimate() -> Finding {
    Finding::note(Code::RebalanceEstimate, "The placement is an estimate")
        .because("Pinot can preview only saved tags, and it may move other replicas too.")
        .remedy("The job takes the tags off, then checks each table's real dry run before it moves anything.")
}

pub(super) fn findings(picture: &Picture, intent: &RebalanceIntent, outlook: &Outlook) -> Vec<Finding> {
    let mut findings = Vec::from_iter(unknown_tables(picture, intent));
    match intent.scope() {
        Scope::Drain(server) if outlook.tables.is_empty() && picture.load_of(server).replicas == 0 => findings.push(
            Finding::note(Code::RebalanceNothing, format!("{server} holds nothing"))
                .because("The job only takes its tags off."),
        ),
        Scope::Drain(_) => findings.push(estimate()),
        Scope::Tenant(tenant) if outlook.adds + outlook.drops == 0 => findings.push(
            Finding::note(Code::RebalanceNothing, format!("Pinot would move nothing in {tenant}"))
                .remedy("Plan a single table to see why, or turn on bootstrap to place every segment afresh."),
        ),
        _ => {}
    }
    findings
}
