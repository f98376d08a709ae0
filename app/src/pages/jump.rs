//! Finds tables, servers, clusters and jobs by part of their name.

use std::time::Duration;

use axum::response::{Html, IntoResponse};
use decant_jobs::{Error, JobFilter};
use decant_plan::words::capitalised;
use leptos::prelude::*;

use crate::{
    islands::FilterForm,
    ui::{Header, Search},
    web::{Page, PageResult, Section, Visit, cookies, paths, render},
};

const MOST_SHOWN: usize = 12;

struct Hit {
    /// Lower is better.
    rank: (u8, bool),
    name: String,
    kind: String,
    href: String,
}

/// Whole names come before beginnings, and those before other parts.
fn rank(name: &str, search: &str) -> Option<u8> {
    let name = name.to_lowercase();
    let plain = name.trim_end_matches("_offline").trim_end_matches("_realtime").trim_start_matches("server_");
    let whole = [plain, &name].contains(&search);
    let begins = plain.starts_with(search) || name.starts_with(search);
    search.split_whitespace().all(|word| name.contains(word)).then_some(u8::from(!whole) + u8::from(!begins))
}

async fn find(visit: &Visit) -> Result<Vec<Hit>, Error> {
    let engine = &visit.engine;
    let search = visit.query("q").unwrap_or_default().to_lowercase();
    let mut hits = Vec::new();
    for cluster in engine.clusters().await? {
        let name = &*cluster.name;
        let elsewhere = visit.cookie(cookies::CLUSTER).as_deref() != Some(&cluster.name);
        let mut offer = |label: &str, kind: &str, href: &dyn Fn() -> String| {
            let kind = || if label == name { kind.to_owned() } else { format!("{kind} on {name}") };
            let hit = |rank| Hit { rank: (rank, elsewhere), name: label.to_owned(), kind: kind(), href: href() };
            hits.extend(rank(label, &search).map(hit));
        };
        if let Ok(cluster_view) = engine.cluster_view(name, Some(Duration::ZERO)).await {
            cluster_view
                .picture
                .tables
                .iter()
                .for_each(|one| offer(&one.name, "Table", &|| paths::table(name, &one.name)));
            cluster_view.picture.servers().for_each(|one| offer(&one.id, "Server", &|| paths::server(name, &one.id)));
        }
        offer(name, "Cluster", &|| paths::overview(name));
    }
    let filter = JobFilter { text: Some(search.clone()), limit: Some(MOST_SHOWN as u32), ..JobFilter::default() };
    hits.extend(engine.jobs(&filter).await?.into_iter().map(|job| Hit {
        rank: (if job.id == search { 0 } else { 2 }, false),
        kind: format!("{} job {}", capitalised(job.state.as_str()), job.id),
        href: paths::job(&job.id),
        name: job.title,
    }));
    hits.sort_by_key(|hit| hit.rank);
    hits.truncate(MOST_SHOWN);
    Ok(hits)
}

fn list(hits: Result<Vec<Hit>, Error>) -> AnyView {
    let item = |hit: Hit| view! { <li><a href=hit.href><span>{hit.name}</span> <small>{hit.kind}</small></a></li> };
    match hits {
        Ok(hits) if hits.is_empty() => {
            view! { <p class="note">"No table, server or job has that in its name."</p> }.into_any()
        }
        Ok(hits) => view! { <ul class="hits">{hits.into_iter().map(item).collect_view()}</ul> }.into_any(),
        Err(error) => view! { <p class="note">{error.to_string()}</p> }.into_any(),
    }
}

/// For the jump box.
pub async fn results(visit: Visit) -> impl IntoResponse {
    let hits = find(&visit).await;
    ([("cache-control", "no-store")], Html(render(|| list(hits))))
}

pub async fn show(visit: Visit) -> PageResult {
    let hits = find(&visit).await;
    Ok(Page::new(Section::None, "Jump to", |visit| {
        let search = visit.query("q").unwrap_or_default().to_owned();
        view! {
            <Header title="Jump to" />
            <FilterForm><Search label="Find a table, server or job" value=search /></FilterForm>
            <section class="panel narrow">{list(hits)}</section>
        }
    }))
}
