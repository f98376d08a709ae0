//! Every page, with the server functions behind its forms.

mod cluster;
mod clusters;
mod compare;
mod connection;
mod copy;
mod job;
mod jobs;
mod jump;
mod operations;
mod plan;
mod rebalance;
mod refresh;
mod replace;
mod routine;
mod share;
mod tiers;
mod undo;

use axum::{Router, routing::get};
use decant_jobs::Error;

use crate::web::{CLUSTER_COOKIE, Page, PageResult, Visit, page, paths};

pub fn routes() -> Router {
    Router::new()
        .route("/", page(home))
        .route(paths::CONNECT, page(connection::new))
        .route(paths::CLUSTERS, page(clusters::list))
        .route("/clusters/{cluster}", page(cluster::overview::show))
        .route("/clusters/{cluster}/connection", page(connection::edit))
        .route("/clusters/{cluster}/tables", page(cluster::tables::list))
        .route("/clusters/{cluster}/tables/{table}", page(cluster::table::summary::show))
        .route("/clusters/{cluster}/tables/{table}/segments", page(cluster::table::segments::list))
        .route("/clusters/{cluster}/tables/{table}/segment", page(cluster::table::segment::show))
        .route("/clusters/{cluster}/tables/{table}/config", page(cluster::table::config::show))
        .route("/clusters/{cluster}/servers", page(cluster::servers::list))
        .route("/clusters/{cluster}/servers/{server}", page(cluster::server::show))
        .route("/clusters/{cluster}/rebalance", page(rebalance::form::show))
        .route("/clusters/{cluster}/tiers", page(tiers::cluster::show))
        .route("/clusters/{cluster}/tables/{table}/tiers", page(tiers::standing::show))
        .route("/clusters/{cluster}/tables/{table}/tiers/edit", page(tiers::editor::show))
        .route("/clusters/{cluster}/refresh", page(refresh::cluster::show))
        .route("/clusters/{cluster}/tables/{table}/refresh", page(refresh::staleness::show))
        .route("/clusters/{cluster}/tables/{table}/config/edit", page(refresh::editor::show))
        .route("/clusters/{cluster}/tables/{table}/versions", page(refresh::versions::show))
        .route("/clusters/{cluster}/safe-to-stop", page(replace::stop::show))
        .route("/s/{token}", page(share::show))
        .route(paths::JUMP, page(jump::show))
        .route("/jump/results", get(jump::results))
        .route(paths::COPY, page(copy::begin))
        .route("/copy/{draft}/table", page(copy::table::show))
        .route("/copy/{draft}/destination", page(copy::destination::show))
        .route("/copy/{draft}/config", page(copy::config::show))
        .route("/copy/{draft}/data", page(copy::data::show))
        .route(paths::MIGRATE, page(copy::migration::show))
        .route(paths::COMPARE, page(compare::show))
        .route("/plans/{id}", page(plan::show))
        .route(paths::JOBS, page(jobs::list))
        .route("/jobs/{id}", page(job::show))
        .fallback(page(unknown))
}

async fn home(visit: Visit) -> PageResult {
    let clusters = visit.engine.clusters().await?;
    match clusters.iter().find(|cluster| visit.cookie(CLUSTER_COOKIE) == Some(&cluster.name)).or(clusters.first()) {
        Some(cluster) => Ok(Page::redirect(paths::overview(&cluster.name))),
        None => connection::new(visit).await,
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
