//! Reads what the rebalance planner needs. It only reads.

use std::sync::Arc;

use decant_plan::{
    operations::rebalance::{self, RebalanceDetail, RebalanceIntent, RebalanceSnapshot, Scope, drain, tables_in},
    picture::Table,
    review::Planned,
    seen::Unread,
};
use futures::{StreamExt, stream};

use crate::{Engine, Error, Result, kit::replicas::disks, runner::unobserved, watcher::Fresh};

const DRY_RUNS_AT_ONCE: usize = 2;

/// Also puts the intent's names as the cluster has them.
pub(super) async fn and_plan(engine: &Engine, intent: &mut RebalanceIntent) -> Result<Planned<RebalanceDetail>> {
    match snapshot(engine, intent).await {
        Ok(seen) => {
            let intent = intent.clone();
            tokio::task::spawn_blocking(move || rebalance::plan(&seen, &intent))
                .await
                .map_err(|bug| Error::Failed(bug.to_string()))
        }
        Err(error) => unobserved(rebalance::outline(intent), &intent.cluster, error),
    }
}

async fn snapshot(engine: &Engine, intent: &mut RebalanceIntent) -> Result<RebalanceSnapshot> {
    let watcher = engine.watcher(&intent.cluster).await?;
    let pinot = watcher.pinot();
    let mut picture = watcher.look(Fresh::States).await?.picture;
    let mut tables = tables_in(&picture, intent).map_err(Error::NotFound)?;
    if tables.iter().flat_map(|table| &table.segments).any(|segments| segments.records_lag()) {
        let names: Vec<String> = tables.iter().map(|table| table.name.clone()).collect();
        picture = watcher.look(Fresh::NewRecords(&names)).await?.picture;
        tables = tables_in(&picture, intent).map_err(Error::NotFound)?;
    }
    let intent = &*intent;
    let preview = |table: Arc<Table>| async {
        let preview = match intent.scope() {
            Scope::Drain(server) => drain::preview(&picture, &table, &[server]),
            _ => pinot.preview(&table.name, &intent.options, true).await.map_err(Unread::from),
        };
        (table, preview)
    };
    let dry_runs: Vec<_> = tables.iter().cloned().map(preview).collect();
    let previews = stream::iter(dry_runs).buffered(DRY_RUNS_AT_ONCE).collect::<Vec<_>>();
    let other_preview = async {
        let table = tables.first()?;
        pinot.preview(&table.name, &rebalance::alternatives(intent, table)?, false).await.ok()
    };
    let (previews, other_preview, disks) = tokio::join!(previews, other_preview, disks(&watcher, &picture, &tables));
    Ok(RebalanceSnapshot { picture, previews, other_preview, disks })
}
