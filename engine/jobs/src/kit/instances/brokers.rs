//! Asks brokers which servers they send queries to.

use std::collections::{BTreeMap, BTreeSet};

use decant_pinot::{Pinot, RoutingQuestion};
use decant_plan::{
    checks::instances::{TablesOn, ready::Routing},
    picture::Table,
    seen::Seen,
};

/// A table can leave a server unpicked, for example when lineage hides its segments there.
const TABLES_TO_TRY: usize = 5;

/// For each broker of the table, the servers that it picks.
pub(super) async fn picks(pinot: &Pinot, table: &Table, sought: &BTreeSet<String>) -> Seen<Vec<BTreeSet<String>>> {
    let config = table.config.clone()?;
    // Enough to see every replica, whichever way a broker rotates among them.
    let calls = 4 * config.replication(table.kind).clamp(1, 10) as usize + 4;
    let question =
        RoutingQuestion { table: &table.name, fixed_replica: config.routes_to_fixed_replica(), sought, calls };
    Ok(pinot.routing(&question).await?)
}

/// Asks the brokers of each tenant that the server has an enabled table of.
pub(super) async fn routing_to(pinot: &Pinot, tables: &TablesOn<'_>, server: &str) -> Seen<Routing> {
    let mut by_tenant = BTreeMap::<String, Vec<&Table>>::new();
    for (table, _) in tables.enabled() {
        by_tenant.entry(table.config.clone()?.tenant("broker").to_owned()).or_default().push(table);
    }
    let mut routing = Routing::default();
    for tables in by_tenant.values() {
        let of_tenant = tenant_routing_to(pinot, tables, server).await?;
        routing.asked += of_tenant.asked;
        routing.picking += of_tenant.picking;
    }
    Ok(routing)
}

/// The answers for the table that the most brokers pick the server for.
async fn tenant_routing_to(pinot: &Pinot, tables: &[&Table], server: &str) -> Seen<Routing> {
    let sought = BTreeSet::from([server.to_owned()]);
    let mut best = Routing::default();
    for table in tables.iter().take(TABLES_TO_TRY) {
        let brokers = picks(pinot, table, &sought).await?;
        let picking = brokers.iter().filter(|picked| picked.contains(server)).count();
        if picking >= best.picking {
            best = Routing { asked: brokers.len(), picking };
        }
        if best.picking == best.asked {
            break;
        }
    }
    Ok(best)
}
