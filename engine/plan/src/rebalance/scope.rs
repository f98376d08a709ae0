//! Which tables a rebalance is about, and what is special about a tenant or a drain.

use std::{collections::BTreeMap, sync::Arc};

use super::{RebalanceIntent, Scope};
use crate::{
    checks::moves::Outlook,
    finding::Finding,
    model::{Layout, Preview, find_name, split_table_name},
    picture::{Picture, Table},
    seen::Seen,
    tags,
    words::{self, count},
};

/// The tag that Pinot gives a server that belongs to no tenant.
pub const UNTAGGED: &str = "server_untagged";
/// Each needs a dry run when the plan is made, and another when it starts.
const MAX_TABLES: usize = 1000;

fn server_tags(table: &Table) -> Vec<tags::TagUse> {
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
        Vec::from_iter(std::collections::BTreeSet::from_iter(tenants.map(|(tenant, _)| tenant.to_owned())))
    }
}

/// Estimates where a table's replicas go once `server` has no tag, which Pinot cannot preview.
/// Segments that share their servers, and their partition if they have one, stay together.
pub fn drained(picture: &Picture, table: &Table, server: &str) -> Seen<Preview> {
    let (segments, leaving) = (table.segments.clone()?, picture.instances.get(server));
    let (layout, mut uses) = (segments.layout(), server_tags(table));
    let refused = |why: String| Ok(Preview { refusal: Some(why), ..Preview::default() });
    if uses.iter().any(|used| leaving.is_some_and(|own| own.has_tag(&used.tag))) {
        uses.retain(|used| leaving.is_some_and(|own| own.has_tag(&used.tag)));
    }
    let with = |tag: &str| Vec::from_iter(picture.servers().filter(|one| one.id != server && one.has_tag(tag)));
    let everywhere = table.config.as_ref().is_ok_and(|config| config.is_dimension());
    if let Some(used) =
        uses.iter().find(|used| with(&used.tag).len() < if everywhere { 1 } else { used.needed as usize })
    {
        let left = count(with(&used.tag).len(), "server");
        return refused(format!(
            "Only {left} would have the tag {}, and its {} needs {}.",
            used.tag, used.purpose, used.needed
        ));
    }
    let held = |id: &str| layout.server_position(id).map_or(0, |at| segments.shares[usize::from(at)].replicas);
    let mut loads: BTreeMap<&str, u64> =
        uses.iter().flat_map(|used| with(&used.tag)).map(|one| (&*one.id, held(&one.id))).collect();
    let (mut target, mut chosen) = (Vec::new(), BTreeMap::new());
    let on_it = |at: &usize| layout.replicas(*at).iter().any(|replica| layout.server(*replica) == server);
    for at in (0..segments.len()).filter(on_it) {
        let name = layout.names().get(at);
        let mut servers: Vec<&str> = layout.replicas(at).iter().map(|replica| layout.server(*replica)).collect();
        let emptiest =
            loads.iter().filter(|(id, _)| !servers.contains(id)).min_by_key(|(_, load)| **load).map(|(id, _)| *id);
        let successor = match crate::model::LlcName::parse(name) {
            Some(llc) => *chosen.entry((llc.partition, servers.clone())).or_insert(emptiest),
            None => emptiest,
        };
        servers.retain(|id| *id != server);
        servers.extend(successor);
        successor.into_iter().for_each(|id| *loads.entry(id).or_default() += 1);
        target.push((name, servers));
    }
    Ok(Preview { target: Layout::from_iter(target), ..Preview::default() })
}

pub(super) fn findings(picture: &Picture, intent: &RebalanceIntent, outlook: &Outlook) -> Vec<Finding> {
    let unknown: Vec<_> =
        picture.tables.iter().filter(|table| table.segments.is_err() || table.config.is_err()).collect();
    let unknown = (!unknown.is_empty() && intent.table.is_none()).then(|| {
        Finding::warning("rebalance.tables_unknown", format!("{} cannot be read", count(unknown.len(), "table")))
            .because("Decant cannot tell whether they belong to this job.")
            .remedy("The overview says what is wrong with them.")
            .about(unknown.iter().map(|table| &table.name))
    });
    let own = match intent.scope() {
        Scope::Drain(server) if outlook.tables.is_empty() && picture.load_of(server).replicas == 0 => Some(
            Finding::note("rebalance.nothing", format!("{server} holds nothing"))
                .because("The job only takes its tags off."),
        ),
        Scope::Drain(_) => Some(
            Finding::note("rebalance.estimate", "The placement is an estimate")
                .because("Pinot can preview only saved tags, and it may move other replicas too.")
                .remedy("The job takes the tags off, then checks each table's real dry run before it moves anything."),
        ),
        Scope::Tenant(tenant) if outlook.adds + outlook.drops == 0 => Some(
            Finding::note("rebalance.nothing", format!("Pinot would move nothing in {tenant}"))
                .remedy("Plan a single table to see why, or turn on bootstrap to place every segment afresh."),
        ),
        _ => None,
    };
    unknown.into_iter().chain(own).collect()
}
