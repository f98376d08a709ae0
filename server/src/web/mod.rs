//! The HTTP server: pages, server functions, the JSON API and assets, all behind one guard.

pub mod api;
mod assets;
pub mod guard;
pub mod picture;
mod replace;
pub mod shares;

use std::sync::Arc;

use axum::{Router, middleware};
use decant_app::Console;
use decant_jobs::Engine;
use tower_http::{CompressionLevel, compression::CompressionLayer, limit::RequestBodyLimitLayer};

/// A config of the largest size, in the threefold length that form encoding can give it.
const MAX_REQUEST_BYTES: usize = 4_000_000;

/// With a `public_url`, share links start with it and are answered there. Otherwise they start with `own_url`.
pub fn router(engine: Arc<Engine>, own_url: &str, public_url: Option<&str>) -> Router {
    let console =
        Console { engine: engine.clone(), assets: assets::BASE, base_url: public_url.unwrap_or(own_url).into() };
    let public_host = public_url.and_then(|url| url.split('/').nth(2)).map(Arc::from);
    decant_app::router(console.clone())
        .merge(replace::reports(engine.clone()))
        .nest("/api/v1", api::routes(engine).layer(axum::Extension(console)))
        .merge(assets::routes())
        .layer(CompressionLayer::new().quality(CompressionLevel::Fastest))
        .layer(RequestBodyLimitLayer::new(MAX_REQUEST_BYTES))
        .layer(middleware::from_fn_with_state(public_host, guard::admit))
}
