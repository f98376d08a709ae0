//! The routes of a replacement, and the one at which a predownload reports.

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    body::Bytes,
    extract::{Path, Query},
    http::{HeaderMap, header},
    routing::{get, post},
};
use decant_app::{Console, paths};
use decant_jobs::{Engine, Error};
use decant_plan::replace::{predownload::Instructions, stop::StopReport};
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::{Answer, Shared, parse};

pub fn routes() -> Router<Arc<Engine>> {
    Router::new()
        .route("/clusters/{name}/safe-to-stop", get(safe_to_stop))
        .route("/jobs/{id}/instructions", get(instructions))
}

pub fn reports(engine: Arc<Engine>) -> Router {
    Router::new().route(paths::REPORT, post(report)).with_state(engine)
}

#[derive(Deserialize)]
struct Servers {
    #[serde(default)]
    servers: String,
}

async fn safe_to_stop(engine: Shared, Path(cluster): Path<String>, Query(query): Query<Servers>) -> Answer<StopReport> {
    Ok(Json(engine.safe_to_stop(&cluster, &query.servers).await?))
}

async fn instructions(
    Extension(Console { engine, base_url, .. }): Extension<Console>,
    Path(id): Path<String>,
) -> Answer<Instructions> {
    let job = Some(engine.job(&id).await?).filter(|job| job.operation == decant_jobs::replace::OPERATION);
    let job = job.ok_or_else(|| Error::Invalid(format!("Job {id} is not a replacement.")))?;
    Ok(Json(engine.instructions(&job, &engine.plan(&job.plan_id).await?.detail()?, &base_url)))
}

async fn report(engine: Shared, headers: HeaderMap, body: Bytes) -> Answer<Value> {
    let token = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    engine.take_report(token.unwrap_or_default(), parse(&body)?).await?;
    Ok(Json(json!({})))
}
