//! The API's routes that read a cluster's picture. They take the same filters as the pages.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{self, Path},
    routing::get,
};
use decant_jobs::{Engine, Error, Sight, Sighted};
use decant_plan::picture::{
    ClusterStatus, Holding, Listing, Query, SegmentRow, ServerRow, Table, TableRow, TableStatus,
};
use serde::{Deserialize, Serialize};

use super::api::{Answer, Shared};

type Filters = extract::Query<Query>;

pub fn routes() -> Router<Arc<Engine>> {
    Router::new()
        .route("/clusters/{name}/status", get(status))
        .route("/clusters/{name}/tables", get(tables))
        .route("/clusters/{name}/tables/{table}", get(table))
        .route("/clusters/{name}/tables/{table}/segments", get(segments))
        .route("/clusters/{name}/servers", get(servers))
        .route("/clusters/{name}/servers/{server}/tables", get(holdings))
}

async fn sight(engine: &Engine, cluster: &str) -> Result<Sight, Error> {
    engine.sight(cluster, None).await?.known()
}

async fn status(engine: Shared, Path(cluster): Path<String>) -> Answer<Sighted<ClusterStatus>> {
    let sight = sight(&engine, &cluster).await?;
    Ok(Json(sight.of(engine.cluster_status(&sight).await?)))
}

async fn tables(engine: Shared, Path(cluster): Path<String>, filters: Filters) -> Answer<Sighted<Listing<TableRow>>> {
    let sight = sight(&engine, &cluster).await?;
    Ok(Json(sight.of(sight.picture.list_tables(&filters).map_err(Error::Invalid)?)))
}

/// A table's one or two halves.
#[derive(Serialize, Deserialize)]
pub struct Halves {
    pub tables: Vec<TableStatus>,
}

async fn table(engine: Shared, Path((cluster, table)): Path<(String, String)>) -> Answer<Sighted<Halves>> {
    let mut sight = sight(&engine, &cluster).await?;
    let first = sight.picture.clone();
    for half in first.tables_called(&table) {
        sight = engine.look_at(&cluster, &half.name, None).await?;
    }
    let tables: Vec<_> =
        sight.picture.tables_called(&table).into_iter().map(|half| sight.picture.table_status(half)).collect();
    if tables.is_empty() {
        return Err(Error::NotFound(sight.picture.no_table(&table)).into());
    }
    Ok(Json(sight.of(Halves { tables })))
}

async fn segments(
    engine: Shared,
    Path((cluster, table)): Path<(String, String)>,
    filters: Filters,
) -> Answer<Sighted<Listing<SegmentRow>>> {
    let find = |sight: &Sight| -> Result<Arc<Table>, Error> {
        sight.picture.one_table(&table).cloned().map_err(Error::NotFound)
    };
    let sight = engine.look_at(&cluster, &find(&sight(&engine, &cluster).await?)?.name, None).await?;
    let segments = find(&sight)?.segments.clone().map_err(|unread| Error::Failed(unread.reason))?;
    Ok(Json(sight.of(segments.list(&filters).map_err(Error::Invalid)?)))
}

async fn servers(engine: Shared, Path(cluster): Path<String>, filters: Filters) -> Answer<Sighted<Listing<ServerRow>>> {
    let sight = sight(&engine, &cluster).await?;
    Ok(Json(sight.of(sight.picture.list_servers(&filters).map_err(Error::Invalid)?)))
}

async fn holdings(
    engine: Shared,
    Path((cluster, server)): Path<(String, String)>,
    filters: Filters,
) -> Answer<Sighted<Listing<Holding>>> {
    let sight = sight(&engine, &cluster).await?;
    let server = sight.picture.server(&server).map_err(Error::NotFound)?;
    Ok(Json(sight.of(sight.picture.list_holdings(&server.id, &filters).map_err(Error::Invalid)?)))
}
