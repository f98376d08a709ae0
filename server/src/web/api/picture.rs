//! A cluster's tables and servers. Lists take the same filters as the pages.

use std::collections::BTreeMap;

use decant_app::Rule::{Operator, Viewer};
use decant_jobs::{ClusterView, Error, Observed, Routine};
use decant_plan::{
    model::Version,
    picture::{Query, SegmentRow, TableStatus},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Api, Body, Call, Filter};

pub(super) fn add(api: Api) -> Api {
    api.add("GET /clusters/{cluster}/status", Viewer, "What needs attention", |call, ()| async move {
        let cluster_view = cluster_view(&call).await?;
        Ok(cluster_view.of(call.engine.cluster_status(&cluster_view).await?))
    })
    .add("GET /clusters/{cluster}/tables", Viewer, "List the tables", |call, filters: Query| async move {
        let cluster_view = cluster_view(&call).await?;
        Ok(cluster_view.of(cluster_view.picture.list_tables(&filters).map_err(Error::Invalid)?))
    })
    .filtered_by(&["type", "health"])
    .add("GET /clusters/{cluster}/tables/{table}", Viewer, "How a table stands", table)
    .add("GET /clusters/{cluster}/tables/{table}/segments", Viewer, "List a table's segments", |call, filters: Query| async move {
        let (cluster_view, segments, _) = segments(&call).await?;
        Ok(cluster_view.of(segments.list(&filters).map_err(Error::Invalid)?))
    })
    .filtered_by(&["health", "server", "partition", "tier", "record", "from", "to"])
    .add("GET /clusters/{cluster}/tables/{table}/segment", Viewer, "One segment, with its record", segment)
    .add("GET /clusters/{cluster}/tables/{table}/versions", Viewer, "A table's recorded definitions", versions)
    .add("GET /clusters/{cluster}/tables/{table}/staleness", Viewer, "Which segments lag behind the config", |call, ()| async move {
        call.engine.survey(call.param("cluster"), call.param("table")).await
    })
    .add("GET /clusters/{cluster}/tables/{table}/routine", Viewer, "A table's window and automatic jobs", |call, ()| async move {
        let (cluster, table) = names(&call).await?;
        call.engine.routine(&cluster, &table).await
    })
    .add("PUT /clusters/{cluster}/tables/{table}/routine", Operator, "Change a table's routine", set_routine)
    .add("GET /clusters/{cluster}/servers", Viewer, "List the servers", |call, filters: Query| async move {
        let cluster_view = cluster_view(&call).await?;
        Ok(cluster_view.of(cluster_view.picture.list_servers(&filters).map_err(Error::Invalid)?))
    })
    .filtered_by(&["state", "tag"])
    .add("GET /clusters/{cluster}/servers/{server}/tables", Viewer, "What a server holds", |call, filters: Query| async move {
        let cluster_view = cluster_view(&call).await?;
        let server = cluster_view.picture.server(call.param("server")).map_err(Error::NotFound)?;
        Ok(cluster_view.of(cluster_view.picture.list_holdings(&server.id, &filters).map_err(Error::Invalid)?))
    })
    .filtered_by(&[])
    .add("GET /clusters/{cluster}/safe-to-stop", Viewer, "Whether instances can stop", |call, Filter(Servers { servers })| async move {
        call.engine.safe_to_stop(call.param("cluster"), &servers).await
    })
}

pub(super) async fn cluster_view(call: &Call) -> Result<ClusterView, Error> {
    call.engine.cluster_view(call.param("cluster"), None).await?.known()
}

/// Of the cluster and the table, as they spell them.
pub(super) async fn names(call: &Call) -> Result<(String, String), Error> {
    let cluster_view = cluster_view(call).await?;
    Ok((
        cluster_view.cluster.clone(),
        cluster_view.picture.one_table(call.param("table")).map_err(Error::NotFound)?.name.to_string(),
    ))
}

/// A table's one or two halves.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Halves {
    pub tables: Vec<TableStatus>,
}

async fn table(call: Call, (): ()) -> Result<Observed<Halves>, Error> {
    let mut cluster_view = cluster_view(&call).await?;
    let table = call.param("table");
    let first = cluster_view.picture.clone();
    for half in first.tables_called(table) {
        cluster_view = call.engine.watch_table(call.param("cluster"), &half.name, None).await?;
    }
    let mut tables = Vec::new();
    for half in cluster_view.picture.tables_called(table) {
        tables.push(call.engine.table_status(&cluster_view, half).await?);
    }
    if tables.is_empty() {
        return Err(Error::NotFound(cluster_view.picture.no_table(table)));
    }
    Ok(cluster_view.of(Halves { tables }))
}

/// With the name of their table.
async fn segments(call: &Call) -> Result<(ClusterView, std::sync::Arc<decant_plan::picture::Segments>, String), Error> {
    let (cluster, table) = names(call).await?;
    let cluster_view = call.engine.watch_table(&cluster, &table, None).await?;
    let segments = cluster_view.picture.one_table(&table).map_err(Error::NotFound)?.segments.clone();
    Ok((cluster_view, segments.map_err(|unread| Error::Failed(unread.reason))?, table))
}

#[derive(Deserialize, JsonSchema)]
struct Named {
    name: String,
}

#[derive(Serialize, JsonSchema)]
struct SegmentDetail {
    #[serde(flatten)]
    row: SegmentRow,
    /// Its record in ZooKeeper, masked.
    fields: BTreeMap<String, String>,
    /// What each server says about its replica in error.
    errors: BTreeMap<String, String>,
}

async fn segment(call: Call, Filter(Named { name }): Filter<Named>) -> Result<Observed<SegmentDetail>, Error> {
    let (cluster_view, segments, table) = segments(&call).await?;
    let row = segments.find(&name).ok_or_else(|| Error::NotFound(format!("{table} has no segment {name:?}.")))?;
    let detail = call.engine.segment_detail(&cluster_view.cluster, &table, &row).await?;
    let fields = detail.record.map_err(|unread| Error::Failed(unread.reason))?.into_iter().collect();
    Ok(cluster_view.of(SegmentDetail { row, fields, errors: detail.errors }))
}

#[derive(Deserialize, JsonSchema)]
struct Newest {
    /// The number of the newest of the 100 versions to list.
    from: Option<u32>,
}

async fn versions(call: Call, Filter(newest): Filter<Newest>) -> Result<Vec<Version>, Error> {
    let (cluster, table) = names(&call).await?;
    call.engine.versions(&cluster, &table, newest.from, 100).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RoutineChange {
    window: Option<String>,
    operation: String,
    automatic: bool,
}

async fn set_routine(call: Call, Body(change): Body<RoutineChange>) -> Result<Routine, Error> {
    let RoutineChange { window, operation, automatic } = change;
    let cluster = call.param("cluster");
    let table = call.param("table");
    call.engine.set_routine(&call.caller, cluster, table, window.as_deref(), &operation, automatic).await
}

#[derive(Deserialize, JsonSchema)]
struct Servers {
    /// Parted by commas.
    #[serde(default)]
    servers: String,
}
