//! The JSON API. Each route is one call to the engine, and describes itself in the OpenAPI document.

pub mod clusters;
mod exchange;
mod incidents;
pub mod jobs;
mod operations;
pub mod picture;
pub mod plans;
pub mod shares;
mod table;
pub mod team;
mod trail;

use axum::{
    Extension,
    body::Bytes,
    http::{HeaderMap, Method},
    response::Response,
    routing::post,
};
use decant_app::{Console, Routes, Rule, paths, refusal};
use exchange::{Body, Call, Download, Filter, Output};
use table::Api;

pub fn routes(routes: Routes) -> Routes {
    let parts = [
        clusters::add,
        picture::add,
        incidents::add,
        plans::add,
        jobs::add,
        operations::add,
        shares::add,
        team::add,
        trail::add,
    ];
    let api = parts.into_iter().fold(Api::new(routes), |api, add| add(api));
    api.finish().add(Method::POST, paths::REPORT, Rule::Anybody, post(report))
}

/// A predownload says how it stands. Its job's token is its only credential.
async fn report(Extension(console): Extension<Console>, headers: HeaderMap, body: Bytes) -> Response {
    let token = super::guard::bearer(&headers).unwrap_or_default();
    let taken = async { console.engine.take_report(token, exchange::parse(&body)?).await };
    taken.await.map_or_else(|error| refusal(paths::REPORT, &error), |()| serde_json::json!({}).respond())
}
