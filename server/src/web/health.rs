//! What a supervisor and a monitor ask.

use std::sync::Arc;

use axum::{
    Extension,
    http::{Method, StatusCode, header},
    response::IntoResponse,
    routing::get,
};
use decant_app::{Console, Routes, Rule, refusal};

use super::Metrics;

pub const PROBES: [&str; 2] = ["/healthz", "/readyz"];
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub fn routes(routes: Routes, metrics: Arc<Metrics>) -> Routes {
    let measure = async move |Extension(console): Extension<Console>| match metrics.text(&console.engine).await {
        Ok(text) => ([(header::CONTENT_TYPE, OPEN_METRICS)], text).into_response(),
        Err(error) => refusal("", &error),
    };
    let [alive, ready] = PROBES;
    routes
        .add(Method::GET, alive, Rule::Anybody, get("alive\n"))
        .add(Method::GET, ready, Rule::Anybody, get(readiness))
        .add(Method::GET, super::scraper::METRICS, Rule::Viewer, get(measure))
}

/// It does not depend on the clusters: the console is needed most when one of them is down.
async fn readiness(Extension(console): Extension<Console>) -> (StatusCode, &'static str) {
    if console.engine.is_ready().await {
        (StatusCode::OK, "ready\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "not ready\n")
    }
}
