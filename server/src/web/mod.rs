//! The HTTP server: pages, server functions, the JSON API and assets, all behind one guard.

pub mod api;
mod assets;
mod body;
pub mod connections;
mod guard;
mod health;
mod key;
mod metrics;
mod oidc;
mod origin;
mod scraper;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use axum::{Router, middleware};
use decant_app::{Console, Routes};
use decant_jobs::Engine;
pub use guard::{COMMAND_LINE_AGENT, Policy};
pub use key::{KEY_HEADER, Key, NEEDS_KEY};
pub use metrics::Metrics;
pub use oidc::Provider;
pub use scraper::Scraper;
use tower_http::{CompressionLevel, compression::CompressionLayer};

pub fn console(engine: Arc<Engine>, origin: &str, provider: Option<&Provider>, policy: &Policy) -> Console {
    Console {
        engine,
        assets: assets::BASE,
        origin: origin.into(),
        provider: provider.map(|provider| provider.name().into()),
        has_key: policy.key.is_some(),
    }
}

fn routes(key: Option<Key>, provider: Option<Provider>, metrics: Arc<Metrics>) -> Routes {
    let routes = api::routes(assets::routes(decant_app::routes()));
    oidc::routes(key::routes(health::routes(routes, metrics), key), provider)
}

/// It must be served by a `connections::Server`.
pub fn router(console: Console, policy: Policy, provider: Option<Provider>, metrics: Arc<Metrics>) -> Router {
    let routes = routes(policy.key.clone(), provider, metrics.clone());
    let guard = Arc::new(guard::Guard::new(console.clone(), policy, metrics));
    let guarded = console.serve(routes).layer(CompressionLayer::new().quality(CompressionLevel::Fastest));
    // The guard takes the prefix off the path, so it must come before the routing.
    Router::new().fallback_service(guarded).layer(middleware::from_fn_with_state(guard, guard::admit))
}
