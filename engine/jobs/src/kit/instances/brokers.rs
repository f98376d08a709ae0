//! Asks brokers which servers they send queries to.

use std::collections::{BTreeMap, BTreeSet};

use decant_pinot::{Pinot, RoutingQuestion};
use decant_plan::{
    checks::instances::{Picks, TablesOn, ready::Routing},
    picture::{Segments, Table},
    seen::Seen,
};

/// A table can leave a server unpicked, for example when lineage hides its segments there.
const TABLES_TO_TRY: usize = 5;

/// What each broker of the table picks.
pub(super) async fn picks(pinot: &Pinot, table: &Table, sought: &BTreeSet<String>) -> Seen<Vec<Picks>> {
    // Enough to see every replica, whichever way a broker rotates among them.
    let calls = 4 * table.config.clone()?.replication(table.kind).clamp(1, 10) as usize + 4;
    Ok(pinot.routing(&RoutingQuestion { table: &table.name, sought, calls }).await?)
}

/// The enabled tables, in groups that have the same brokers.
pub(super) fn by_tenant<'a>(tables: &TablesOn<'a>) -> Seen<Vec<Vec<(&'a Table, &'a Segments)>>> {
    let mut groups = BTreeMap::<String, Vec<_>>::new();
    for (table, segments) in tables.enabled() {
        groups.entry(table.config.clone()?.tenant("broker").to_owned()).or_default().push((table, segments));
    }
    Ok(groups.into_values().collect())
}

/// Asks the brokers of each tenant that the servers have an enabled table of. A server without one is left out.
pub(super) async fn routing_to(
    pinot: &Pinot,
    tables: &TablesOn<'_>,
    servers: &[String],
) -> Seen<BTreeMap<String, Routing>> {
    let mut all = BTreeMap::<String, Routing>::new();
    for tables in by_tenant(tables)? {
        for (server, (of_tenant, _)) in tenant_routing_to(pinot, &tables, servers).await? {
            let routing = all.entry(server).or_default();
            routing.asked += of_tenant.asked;
            routing.picking += of_tenant.picking;
            routing.adaptive += of_tenant.adaptive;
        }
    }
    Ok(all)
}

/// For each server, the answers for the table that the most brokers pick it for, and how many tables were tried.
async fn tenant_routing_to(
    pinot: &Pinot,
    tables: &[(&Table, &Segments)],
    servers: &[String],
) -> Seen<BTreeMap<String, (Routing, usize)>> {
    let mut found = BTreeMap::<String, (Routing, usize)>::new();
    for (table, segments) in tables {
        let holders = servers.iter().filter(|id| segments.layout().server_position(id).is_some());
        let is_open = |(best, tried): &(Routing, usize)| best.picking < best.asked && *tried < TABLES_TO_TRY;
        let sought = BTreeSet::from_iter(holders.filter(|id| found.get(*id).is_none_or(is_open)).cloned());
        if sought.is_empty() {
            continue;
        }
        let brokers = picks(pinot, table, &sought).await?;
        for server in sought {
            let routing = Routing::to(&server, &brokers);
            let (best, tried) = found.entry(server).or_default();
            *tried += 1;
            if routing.picking >= best.picking {
                *best = routing;
            }
        }
    }
    Ok(found)
}
