//! Every page, with the server functions behind its forms.

mod cluster;
mod clusters;
mod connection;
mod incidents;
mod job;
mod jobs;
mod jump;
mod mode;
mod moves;
mod operation_view;
pub(crate) mod operations;
mod plan;
mod routine;
mod share;
mod team;
mod two_clusters;

use axum::{http::Method, routing::get};

use crate::web::{
    Page, PageResult, Routes,
    Rule::{Admin, Anybody, Viewer},
    Visit, cookies, paths,
};

pub fn routes() -> Routes {
    operations::add_pages(Routes::default())
        .page("/", Viewer, home)
        .page(paths::SIGN_IN, Anybody, team::sign_in::show)
        .page("/welcome/{token}", Anybody, team::sign_in::welcome)
        .page(paths::ACCOUNT, Viewer, team::account::show)
        .page(paths::PEOPLE, Admin, team::people::show)
        .page(paths::AUDIT, Admin, team::audit::show)
        .page(paths::CONNECT, Admin, connection::new)
        .page(paths::CLUSTERS, Viewer, clusters::list)
        .page("/clusters/{cluster}", Viewer, cluster::overview::show)
        .page("/clusters/{cluster}/connection", Admin, connection::edit)
        .page("/clusters/{cluster}/incidents", Viewer, incidents::list::show)
        .page("/incidents/{id}", Viewer, incidents::one::show)
        .page("/clusters/{cluster}/tables", Viewer, cluster::tables::list)
        .page("/clusters/{cluster}/tables/{table}", Viewer, cluster::table::summary::show)
        .page("/clusters/{cluster}/tables/{table}/segments", Viewer, cluster::table::segments::list)
        .page("/clusters/{cluster}/tables/{table}/segment", Viewer, cluster::table::segment::show)
        .page("/clusters/{cluster}/tables/{table}/care", Viewer, cluster::table::care::show)
        .page("/clusters/{cluster}/tables/{table}/config", Viewer, cluster::table::config::show)
        .page("/clusters/{cluster}/servers", Viewer, cluster::servers::list)
        .page("/clusters/{cluster}/servers/{server}", Viewer, cluster::server::show)
        .page("/s/{token}", Anybody, share::show)
        .page(paths::JUMP, Viewer, jump::show)
        .add(Method::GET, "/jump/results", Viewer, get(jump::results))
        .page("/plans/{id}", Viewer, plan::show)
        .page(paths::JOBS, Viewer, jobs::list)
        .page("/jobs/{id}", Viewer, job::show)
}

async fn home(visit: Visit) -> PageResult {
    let clusters = visit.engine.clusters().await?;
    match clusters
        .iter()
        .find(|cluster| visit.cookie(cookies::CLUSTER).as_deref() == Some(&cluster.name))
        .or(clusters.first())
    {
        Some(cluster) => Ok(Page::redirect(paths::overview(&cluster.name))),
        None if visit.is_admin() => connection::new(visit).await,
        None => clusters::list(visit).await,
    }
}

/// Reads a form's hidden copy of what was saved when it was opened.
fn edit_base<T: serde::de::DeserializeOwned>(field: Option<String>) -> Result<Option<T>, decant_jobs::Error> {
    let damaged = |_| decant_jobs::Error::Invalid("The form is damaged. Open it again.".to_owned());
    field.map(|json| serde_json::from_str(&json).map_err(damaged)).transpose()
}
