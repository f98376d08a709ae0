//! The API's routes that read a cluster's picture. They take the same filters as the pages.

use std::sync::Arc;

use axum::{
    Json, Router,
    body::Bytes,
    extract::{self, Path},
    routing::get,
};
use decant_jobs::{Engine, Error, Routine, Sight, Sighted, refresh::Version, tiers::Standing};
use decant_plan::picture::{
    ClusterStatus, Holding, Listing, Query, SegmentRow, ServerRow, Table, TableRow, TableStatus,
};
use decant_plan::refresh::Staleness;
use serde::{Deserialize, Serialize};

use super::api::{Answer, Shared, parse};

type Filters = extract::Query<Query>;

pub fn routes() -> Router<Arc<Engine>> {
    Router::new()
        .route("/clusters/{name}/status", get(status))
        .route("/clusters/{name}/tables", get(tables))
        .route("/clusters/{name}/tables/{table}", get(table))
        .route("/clusters/{name}/tables/{table}/segments", get(segments))
        .route("/clusters/{name}/tables/{table}/routine", get(routine).put(set_routine))
        .route("/clusters/{name}/tables/{table}/staleness", get(staleness))
        .route("/clusters/{name}/tables/{table}/versions", get(versions))
        .route("/clusters/{name}/tiers", get(tiers))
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

#[derive(Serialize)]
struct Standings {
    tables: Vec<Standing>,
}

async fn tiers(engine: Shared, Path(cluster): Path<String>) -> Answer<Sighted<Standings>> {
    let sight = sight(&engine, &cluster).await?;
    Ok(Json(sight.of(Standings { tables: engine.tier_standings(&sight).await? })))
}

async fn staleness(engine: Shared, Path((cluster, table)): Path<(String, String)>) -> Answer<Vec<Staleness>> {
    Ok(Json(engine.survey(&cluster, &table).await?))
}

#[derive(Deserialize)]
struct Newest {
    from: Option<u32>,
}

async fn versions(
    engine: Shared,
    Path((cluster, table)): Path<(String, String)>,
    newest: extract::Query<Newest>,
) -> Answer<Vec<Version>> {
    let sight = sight(&engine, &cluster).await?;
    let table = &sight.picture.one_table(&table).map_err(Error::NotFound)?.name;
    Ok(Json(engine.versions(&sight.cluster, table, newest.from, 100).await?))
}

async fn routine(engine: Shared, Path((cluster, table)): Path<(String, String)>) -> Answer<Routine> {
    let sight = sight(&engine, &cluster).await?;
    Ok(Json(engine.routine(&sight.cluster, &sight.picture.one_table(&table).map_err(Error::NotFound)?.name).await?))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RoutineChange {
    window: Option<String>,
    operation: String,
    automatic: bool,
}

async fn set_routine(engine: Shared, Path((cluster, table)): Path<(String, String)>, body: Bytes) -> Answer<Routine> {
    let RoutineChange { window, operation, automatic } = parse(&body)?;
    Ok(Json(engine.set_routine(&cluster, &table, window.as_deref(), &operation, automatic).await?))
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
