//! The tables of a cluster whose segments are behind their config or schema.

use decant_jobs::Topic;
use decant_plan::{
    picture::Table as PinotTable,
    words::{self, count, number},
};
use leptos::prelude::*;

use crate::{
    pages::cluster,
    ui::{Empty, Header, Table},
    web::{Page, PageResult, Section, Visit, paths},
};

const MOST_ROWS: usize = 200;

pub async fn show(visit: Visit) -> PageResult {
    let cluster_view = cluster::cluster_view(&visit).await?;
    if let Some(page) = cluster::waiting(&cluster_view, Section::Refresh) {
        return Ok(page);
    }
    if let Some(table) = visit.query("table") {
        return Ok(Page::redirect(paths::config_editor(&cluster_view.cluster, table)));
    }
    let name = cluster_view.cluster.clone();
    let page = cluster::page(cluster_view, Section::Refresh, "Refresh", move |_, cluster_view| {
        let mut open =
            Vec::from_iter(cluster_view.picture.tables.iter().filter(|table| table.stale_segments() != Some(0)));
        open.sort_by_key(|table| std::cmp::Reverse(table.stale_segments()));
        let rows = open.iter().take(MOST_ROWS).map(|table| row(&cluster_view.cluster, table)).collect_view();
        let current = match cluster_view.picture.tables.len() - open.len() {
            0 => String::new(),
            others => format!("{} {} up to date. ", count(others, "other table"), words::agree(others, "is", "are")),
        };
        let note = current + "Servers are asked in turn, and after each change.";
        let body = match open.is_empty() {
            true if cluster_view.picture.tables.is_empty() => {
                view! { <Empty title=format!("{} has no tables.", cluster_view.cluster) /> }.into_any()
            }
            true => view! { <Empty title="Every segment fits its table's config and schema." /> }.into_any(),
            false => {
                view! { <Table head=["Table", "#Stale segments", "Why"]>{rows}</Table> <p class="note">{note}</p> }
                    .into_any()
            }
        };
        view! {
            <Header title="Refresh" trail=cluster::trail(cluster_view, &[]) />
            {cluster::doubts(cluster_view)}
            {cluster::table_picker(cluster_view, "Change its config or schema")}
            <section class="panel">{body}</section>
        }
    });
    Ok(page.following(Topic::Cluster(&name)))
}

fn row(cluster: &str, table: &PinotTable) -> impl IntoView + use<> {
    let why = match table.staleness() {
        Some(stale) if stale.stale_segments > 0 => words::list(stale.fixable().map(|group| group.reason.text())),
        Some(_) => "Not every server has answered".to_owned(),
        None => "Not asked yet".to_owned(),
    };
    view! {
        <tr>
            <td class="name"><a href=paths::refresh(cluster, &table.name)>{table.name.clone()}</a></td>
            <td class="number">{table.stale_segments().map_or("Unknown".to_owned(), number)}</td>
            <td class="dim wrap">{why}</td>
        </tr>
    }
}
