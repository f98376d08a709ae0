//! The HTTP server: pages, server functions, the JSON API and assets, all behind one guard.

pub mod api;
mod assets;
pub mod guard;
pub mod picture;

use std::sync::Arc;

use axum::{Router, middleware};
use decant_app::Console;
use decant_jobs::Engine;
use tower_http::{CompressionLevel, compression::CompressionLayer, limit::RequestBodyLimitLayer};

/// A config of the largest size, in the threefold length that form encoding can give it.
const MAX_REQUEST_BYTES: usize = 4_000_000;

pub fn router(engine: Arc<Engine>) -> Router {
    decant_app::router(Console { engine: engine.clone(), assets: assets::BASE })
        .nest("/api/v1", api::routes(engine))
        .merge(assets::routes())
        .layer(CompressionLayer::new().quality(CompressionLevel::Fastest))
        .layer(RequestBodyLimitLayer::new(MAX_REQUEST_BYTES))
        .layer(middleware::from_fn(guard::admit))
}
