//! Every page, with the server functions behind its forms.

mod clusters;
mod connection;
mod copy;
mod job;
mod jobs;
mod operations;
mod plan;
mod undo;

use axum::Router;
use decant_jobs::Error;

use crate::web::{Page, PageResult, Visit, page, paths};

pub fn routes() -> Router {
    Router::new()
        .route("/", page(home))
        .route(paths::CONNECT, page(connection::new))
        .route(paths::CLUSTERS, page(clusters::list))
        .route("/clusters/{cluster}/connection", page(connection::edit))
        .route(paths::COPY, page(copy::begin))
        .route("/copy/{draft}/table", page(copy::table::show))
        .route("/copy/{draft}/destination", page(copy::destination::show))
        .route("/copy/{draft}/config", page(copy::config::show))
        .route("/copy/{draft}/data", page(copy::data::show))
        .route("/plans/{id}", page(plan::show))
        .route(paths::JOBS, page(jobs::list))
        .route("/jobs/{id}", page(job::show))
        .fallback(page(unknown))
}

async fn home(visit: Visit) -> PageResult {
    if visit.engine.clusters().await?.is_empty() {
        connection::new(visit).await
    } else {
        Ok(Page::redirect(paths::COPY))
    }
}

async fn unknown(visit: Visit) -> PageResult {
    match visit.path.trim_matches('/') {
        tidy if visit.path.ends_with('/') && !tidy.contains('\\') => {
            Ok(Page::redirect(visit.moved_to(&format!("/{tidy}"), &[])))
        }
        _ => Err(Error::NotFound("Decant has no page at this address.".to_owned())),
    }
}
