//! Joins pages and server functions to Axum.

mod action;
pub mod cookies;
mod events;
mod page;
pub mod paths;
mod routes;
mod visit;

use std::{net::IpAddr, sync::Arc};

pub use action::server_functions;
pub(crate) use action::{Rights, act, answer, fragment};
use axum::{
    Router,
    http::{Method, StatusCode},
    routing::get,
};
use decant_jobs::{Engine, Error};
pub(crate) use page::{Head, Page, PageResult, Section, render};
pub use routes::{Pattern, Routes, Rule, refusal};
pub(crate) use visit::Visit;

/// What every page and server function works with.
#[derive(Clone)]
pub struct Console {
    pub engine: Arc<Engine>,
    /// The path under which this build's styles and scripts are served.
    pub assets: &'static str,
    /// The scheme, host and port at which other people reach the console.
    pub origin: Arc<str>,
    /// What people call the identity provider, if there is one.
    pub provider: Option<Arc<str>>,
    /// Until there is an account, its key lets people in.
    pub has_key: bool,
}

/// The address that a request comes from, behind any trusted proxy.
#[derive(Clone, Copy)]
pub struct Peer(pub IpAddr);

impl Console {
    /// `path` comes from `paths`.
    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.origin)
    }

    /// What commands take as `--url`.
    pub fn base_url(&self) -> String {
        self.url(&paths::at(""))
    }

    pub fn is_secure(&self) -> bool {
        self.origin.starts_with("https://")
    }

    /// It expects the server's guard to have put a `Peer`, and any `Caller`, on each request.
    pub fn serve(self, routes: Routes) -> Router {
        routes.router.fallback(routes::unknown).layer(axum::Extension(self))
    }
}

/// The pages, their event streams and their server functions.
pub fn routes() -> Routes {
    action::routes(crate::pages::routes()).add(Method::GET, paths::EVENTS, Rule::Viewer, get(events::stream)).add(
        Method::GET,
        "/s/{token}/events",
        Rule::Anybody,
        get(events::of_share),
    )
}

pub fn http_status(error: &Error) -> StatusCode {
    match error {
        Error::Invalid(_) => StatusCode::BAD_REQUEST,
        Error::Unidentified(_) => StatusCode::UNAUTHORIZED,
        Error::Forbidden(_) => StatusCode::FORBIDDEN,
        Error::NotFound(_) => StatusCode::NOT_FOUND,
        Error::Blocked(_) | Error::Stale(_) => StatusCode::CONFLICT,
        Error::TooOften(_) => StatusCode::TOO_MANY_REQUESTS,
        Error::Failed(_) | Error::Interrupted(_) | Error::Pinot(_) => StatusCode::BAD_GATEWAY,
        Error::Store(_) => StatusCode::INTERNAL_SERVER_ERROR,
    }
}
