//! Joins pages and server functions to Axum.

mod action;
mod events;
mod page;
pub mod paths;
mod visit;

use std::sync::Arc;

pub(crate) use action::{PROBLEM_COOKIE, act, console, fragment};
use axum::{
    Router,
    http::StatusCode,
    routing::{get, post},
};
use decant_jobs::{Engine, Error};
pub(crate) use page::{CLUSTER_COOKIE, Head, Page, PageResult, Section, page, render};
pub(crate) use visit::Visit;

/// What every page and server function works with.
#[derive(Clone)]
pub struct Console {
    pub engine: Arc<Engine>,
    /// The path under which this build's styles and scripts are served.
    pub assets: &'static str,
    /// Where other people reach the console. Share links start with it.
    pub base_url: Arc<str>,
}

impl Console {
    pub fn share_url(&self, token: &str) -> String {
        format!("{}{}{token}", self.base_url, paths::SHARED)
    }
}

/// Every route expects the server's guard to have put a `Caller` on the request.
pub fn router(console: Console) -> Router {
    crate::pages::routes()
        .route("/events", get(events::stream))
        .route("/s/{token}/events", get(events::of_share))
        .route("/actions/{*name}", post(leptos_axum::handle_server_fns))
        .layer(axum::Extension(console))
}

pub fn http_status(error: &Error) -> StatusCode {
    match error {
        Error::Invalid(_) => StatusCode::BAD_REQUEST,
        Error::NotFound(_) => StatusCode::NOT_FOUND,
        Error::Blocked(_) | Error::Stale(_) => StatusCode::CONFLICT,
        Error::Failed(_) | Error::Interrupted(_) | Error::Pinot(_) => StatusCode::BAD_GATEWAY,
        Error::Store(_) => StatusCode::INTERNAL_SERVER_ERROR,
    }
}
