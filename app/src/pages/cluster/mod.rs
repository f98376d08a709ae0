//! The pages that show a cluster's picture.

mod concerns;
pub mod overview;
pub mod server;
pub mod servers;
pub mod table;
pub mod tables;

use std::time::Duration;

pub use concerns::{attention, concern_notice};
use decant_jobs::{ClusterView, Error, Topic};
use decant_plan::{
    picture::{Load, Reach},
    words::number,
};
use leptos::prelude::*;

use crate::{
    ui::{Bar, Empty, Header, Moment, Notice, Select, Show, Tone},
    web::{Page, Section, Visit, paths},
};

/// After this, a page says that the cluster is still being read, and fills in when it has been.
const PATIENCE: Duration = Duration::from_millis(1500);

pub async fn cluster_view(visit: &Visit) -> Result<ClusterView, Error> {
    visit.engine.cluster_view(visit.param("cluster"), Some(PATIENCE)).await
}

/// Stands in for any page of a cluster that has no picture yet.
pub fn waiting(cluster_view: &ClusterView, section: Section) -> Option<Page> {
    let ClusterView { cluster, freshness, .. } =
        Some(cluster_view.clone()).filter(|cluster_view| !cluster_view.freshness.has_picture())?;
    let page = Page::new(section, cluster.clone(), move |_| {
        let href = paths::connection(&cluster);
        let body = match freshness.problem {
            Some(problem) => view! {
                <Empty title=format!("Nothing is known about {cluster} yet. {problem} Decant keeps trying.")>
                    <a class="button" href=href>"Check the connection"</a>
                </Empty>
            }
            .into_any(),
            None => view! { <div aria-busy="true"><Empty title=format!("Reading {cluster}…") /></div> }.into_any(),
        };
        view! { <Header title=cluster /> <section class="panel">{body}</section> }
    });
    Some(page.on_cluster(&cluster_view.cluster))
}

/// A page that follows how fresh the picture is. The caller adds what else it follows.
pub fn page<V: IntoView + 'static>(
    cluster_view: ClusterView,
    section: Section,
    title: &str,
    draw: impl FnOnce(&Visit, &ClusterView) -> V + Send + 'static,
) -> Page {
    let cluster = cluster_view.cluster.clone();
    let page = Page::new(section, format!("{title} · {cluster}"), move |visit| {
        view! { <div class:stale={cluster_view.freshness.state == Reach::Stale}>{draw(visit, &cluster_view)}</div> }
    });
    page.on_cluster(&cluster).following(Topic::Polled(&cluster)).following(Topic::Incidents(&cluster))
}

/// The links above a title, then how fresh the page is.
pub fn trail(cluster_view: &ClusterView, links: &[(&str, String)]) -> AnyView {
    let links = links.iter().map(|(label, href)| view! { " / " <a href=href.clone()>{(*label).to_owned()}</a> });
    let freshness = match (cluster_view.freshness.state, cluster_view.freshness.as_of) {
        (Reach::Polled, Some(at)) => {
            view! { "read through the controller at " <Moment at=at show=Show::Clock /> }.into_any()
        }
        (_, Some(at)) => view! { "as it was at " <Moment at=at /> }.into_any(),
        _ => "live from ZooKeeper".into_any(),
    };
    view! { <a href=paths::overview(&cluster_view.cluster)>{cluster_view.cluster.clone()}</a> {links.collect_view()} " · " {freshness} }.into_any()
}

/// Says so if the picture is stale, or is polled because ZooKeeper failed.
pub fn doubts(cluster_view: &ClusterView) -> impl IntoView + use<> {
    let notice = cluster_view.freshness.problem.clone().map(|problem| {
        let action =
            view! { <a class="button" href=paths::connection(&cluster_view.cluster)>"Check the connection"</a> }
                .into_any();
        let (tone, lead) = match cluster_view.freshness.state {
            Reach::Stale => (Tone::Bad, "This is the last state seen, and it may have changed."),
            _ => (Tone::Warn, "Changes show late, because Decant reads through the controller."),
        };
        view! { <Notice tone=tone lead=lead action=action>{problem}</Notice> }
    });
    view! { <div id="doubts">{notice}</div> }
}

/// Sends the page its own address with `table` set. Nothing, if the cluster has no table.
pub fn table_picker(cluster_view: &ClusterView, action: &'static str) -> impl IntoView + use<> {
    let tables =
        Vec::from_iter(cluster_view.picture.tables.iter().map(|table| (table.name.clone(), table.name.clone())));
    (!tables.is_empty()).then(|| {
        view! { <form class="filters"><Select name="table" label="Table" options=tables selected="" /> <button>{action}</button></form> }
    })
}

/// A server's replicas by state, as long as its share of `most`.
pub fn load_bar(load: Load, most: u64) -> impl IntoView {
    let missing = load.replicas - load.serving - load.errors;
    let label =
        format!("{} serving, {} in error, {} not serving", number(load.serving), number(load.errors), number(missing));
    view! {
        <div style=format!("width:{:.1}%", 100.0 * load.replicas as f64 / most.max(1) as f64)>
            <Bar parts=vec![(Tone::Busy, load.serving), (Tone::Warn, missing), (Tone::Bad, load.errors)] label=label />
        </div>
    }
}

pub fn load_legend() -> AnyView {
    view! { <span class="key busy">"serving"</span> <span class="key warn">"not serving"</span> <span class="key bad">"in error"</span> }.into_any()
}

/// A value that may not be known.
pub fn or_dash<T>(value: Option<T>, format: impl FnOnce(T) -> String) -> AnyView {
    value.map_or_else(
        || view! { <span class="dim" title="Unknown">"–"</span> }.into_any(),
        |value| format(value).into_any(),
    )
}
