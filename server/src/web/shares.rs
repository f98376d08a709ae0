//! The API's routes for read-only links.

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    body::Bytes,
    extract::{Path, Query},
    routing::{delete, get},
};
use decant_app::Console;
use decant_jobs::{Caller, Engine, Share};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::api::{Answer, Shared, parse};

pub fn routes() -> Router<Arc<Engine>> {
    Router::new().route("/shares", get(list).post(create)).route("/shares/{id}", delete(revoke))
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ShareRequest {
    /// The id of a job or a plan.
    pub subject: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Link {
    pub url: String,
    #[serde(flatten)]
    pub share: Share,
}

async fn create(
    Extension(console): Extension<Console>,
    Extension(caller): Extension<Caller>,
    body: Bytes,
) -> Answer<Link> {
    let ShareRequest { subject, expires } = parse(&body)?;
    let (share, token) = console.engine.share(&caller, &subject, expires.as_deref()).await?;
    Ok(Json(Link { url: console.share_url(&token), share }))
}

async fn list(engine: Shared, Query(request): Query<ShareRequest>) -> Answer<Vec<Share>> {
    Ok(Json(engine.shares(&request.subject).await?))
}

async fn revoke(engine: Shared, Path(id): Path<String>) -> Answer<Value> {
    engine.revoke_share(&id).await?;
    Ok(Json(json!({"revoked": id})))
}
