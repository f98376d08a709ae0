//! The HTTP server: pages, server functions, the JSON API and assets, all behind one guard.

pub mod api;
mod assets;
mod guard;
mod health;
mod metrics;
mod oidc;
mod origin;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use axum::{Router, middleware};
use decant_app::{Console, Routes};
use decant_jobs::Engine;
pub use guard::{COMMAND_LINE_AGENT, Policy};
pub use metrics::Metrics;
pub use oidc::Provider;
use tower_http::{CompressionLevel, compression::CompressionLayer, limit::RequestBodyLimitLayer};

/// A config of the largest size, in the threefold length that form encoding can give it.
const MAX_REQUEST_BYTES: usize = 4_000_000;

pub fn console(engine: Arc<Engine>, origin: &str, provider: Option<&Provider>) -> Console {
    Console {
        engine,
        assets: assets::BASE,
        origin: origin.into(),
        provider: provider.map(|provider| provider.name().into()),
    }
}

fn routes(provider: Option<Provider>, metrics: Arc<Metrics>) -> Routes {
    let routes = api::routes(assets::routes(decant_app::routes()));
    oidc::routes(health::routes(routes, metrics), provider)
}

/// It must be served with each connection's address.
pub fn router(console: Console, policy: Policy, provider: Option<Provider>, metrics: Arc<Metrics>) -> Router {
    let guard = Arc::new(guard::Guard::new(console.clone(), policy, metrics.clone()));
    let guarded = console
        .serve(routes(provider, metrics))
        .layer(CompressionLayer::new().quality(CompressionLevel::Fastest))
        .layer(RequestBodyLimitLayer::new(MAX_REQUEST_BYTES));
    // The guard takes the prefix off the path, so it must come before the routing.
    Router::new().fallback_service(guarded).layer(middleware::from_fn_with_state(guard, guard::admit))
}
