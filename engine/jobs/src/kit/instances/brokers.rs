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

/// Asks the brokers of each tenant that the server has an enabled table of.
pub(super) async fn routing_to(pinot: &Pinot, tables: &TablesOn<'_>, server: &str) -> Seen<Routing> {
    let mut routing = Routing::default();
    for tables in by_tenant(tables)? {
        let of_tenant = tenant_routing_to(pinot, &tables, server).await?;
        routing.asked += of_tenant.asked;
        routing.picking += of_tenant.picking;
        routing.adaptive += of_tenant.adaptive;
    }
    Ok(routing)
}

/// The answers for the table that the most brokers pick the server for.
async fn tenant_routing_to(pinot: &Pinot, tables: &[(&Table, &Segments)], server: &str) -> Seen<Routing> {
    let sought = BTreeSet::from([server.to_owned()]);
    let mut best = Routing::default();
    for (table, _) in tables.iter().take(TABLES_TO_TRY) {
        let routing = Routing::to(server, &picks(pinot, table, &sought).await?);
        if routing.picking >= best.picking {
            best = routing;
        }
        if best.picking == best.asked {
            break;
        }
    }
    Ok(best)
}
