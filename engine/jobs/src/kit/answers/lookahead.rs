//! Asks before a job what would make a table answer differently after it.

use std::{collections::BTreeMap, time::Duration};

use decant_pinot::Rows;
use decant_plan::{
    checks::answers::{self, PromisedTable},
    finding::Finding,
    model::{
        Instance,
        TableType::Realtime,
        digest::{Recipe, RowFilter, Scope},
        split_table_name,
    },
    picture::{Picture, Segments},
};
use futures::{StreamExt, stream};
use tokio::time::{Instant, sleep};

use super::Half;
use crate::{Engine, Result, kit::definitions, watcher::Fresh};

/// The search for filled columns asks the servers themselves, which may be out of reach.
const LONGEST_SEARCH: Duration = Duration::from_secs(10);
const TABLES_AT_ONCE: usize = 8;
const MOST_SEGMENTS: usize = 20;

/// The blocker for an upsert table whose old rows would come back if servers loaded its segments anew.
pub(crate) async fn forgotten_keys(engine: &Engine, cluster: &str, table: &str) -> Option<Finding> {
    match superseded_past_ttl(engine, cluster, table).await {
        Ok(rows) => answers::forgotten_keys(table, rows),
        Err(error) => Some(Finding::unreadable(cluster, &error.into())),
    }
}

async fn superseded_past_ttl(engine: &Engine, cluster: &str, table: &str) -> Result<u64> {
    let pinot = &*engine.pinot(cluster).await?;
    let Some(definition) = pinot.definition(table).await? else { return Ok(0) };
    let half = Half { pinot, table, kind: Realtime, is_hybrid: false };
    let old = answers::past_key_ttl(&definition, &half.segments().await?);
    let stored: u64 = half.counts(Scope::Stored(Realtime), &old).await?.values().sum();
    let visible: u64 = half.counts(Scope::Ordinary, &old).await?.values().sum();
    Ok(stored.saturating_sub(visible))
}

/// A blocker for each column that would get other values if servers loaded the segments anew. What this cannot read
/// is left to the verification.
pub(crate) async fn refilled_values(engine: &Engine, cluster: &str, tables: &[PromisedTable]) -> Vec<Finding> {
    let searches = Vec::from_iter(tables.iter().map(|promised| refilled_in(engine, cluster, promised)));
    let in_time = stream::iter(searches).buffered(TABLES_AT_ONCE).take_until(sleep(LONGEST_SEARCH));
    in_time.collect::<Vec<_>>().await.into_iter().flatten().flatten().collect()
}

async fn refilled_in(engine: &Engine, cluster: &str, promised: &PromisedTable) -> Result<Vec<Finding>> {
    let watcher = engine.watcher(cluster).await?;
    let pinot = watcher.pinot();
    let picture = watcher.look(Fresh::NewRecords(std::slice::from_ref(&promised.name))).await?.picture;
    let began = Instant::now();
    let segments = picture.table(&promised.name).and_then(|table| table.segments.as_ref().ok());
    let ((table, Some(kind)), Some(segments)) = (split_table_name(&promised.name), segments) else {
        return Ok(Vec::new());
    };
    let definition = definitions::read(&pinot, table).await?;
    let mut rows_by_column: BTreeMap<String, u64> = BTreeMap::new();
    for (segment, server) in oldest(&picture, segments) {
        let shape = pinot.replica_shape(&promised.name, &segment, server).await?;
        let Some(filled_columns) = answers::filled_by_servers(&definition, kind, &shape) else { continue };
        // The newer ones were made after the last column came.
        if filled_columns.is_empty() {
            break;
        }
        for filled in filled_columns.into_iter().filter(|filled| !promised.changes(&filled.term.column)) {
            let Ok(expected) = filled.expected else { continue };
            let rows = rows_by_column.entry(filled.term.column.clone()).or_default();
            let filters = &[RowFilter::Unlike(filled.term, expected)];
            let unlike = Rows { table, scope: Scope::Stored(kind), filters, recipe: &Recipe::default(), expected: 0 };
            *rows += pinot.count_by_segment(unlike, std::slice::from_ref(&segment)).await?.values().sum::<u64>();
        }
        // What has been found must not be lost to the limit.
        if began.elapsed() > LONGEST_SEARCH / 2 {
            break;
        }
    }
    Ok(rows_by_column.iter().filter_map(|(column, rows)| answers::refilled_values(table, column, *rows)).collect())
}

/// The first segments to have arrived, each with a server that serves it.
fn oldest<'a>(picture: &'a Picture, segments: &Segments) -> Vec<(String, &'a Instance)> {
    let arrival = |at: usize| {
        let facts = segments.facts(at).filter(|facts| facts.status.is_complete() && facts.rows.count() > Some(0))?;
        Some((facts.arrived_millis, at))
    };
    let mut arrivals = Vec::from_iter((0..segments.len()).filter_map(arrival));
    arrivals.sort_unstable();
    let layout = segments.layout();
    let with_server = |(_, at): (_, usize)| {
        let replica = layout.replicas(at).iter().find(|replica| segments.serves(at, **replica))?;
        Some((layout.names().get(at).to_owned(), picture.server(layout.server(*replica)).ok()?))
    };
    arrivals.into_iter().filter_map(with_server).take(MOST_SEGMENTS).collect()
}
