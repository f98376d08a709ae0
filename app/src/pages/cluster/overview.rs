//! What needs attention, then the totals.

use decant_jobs::{ClusterView, Error, Topic};
use decant_plan::{
    checks::snapshots::SnapshotRecord,
    model::split_table_name,
    picture::{ClusterStatus, Health, Query, TableRow, TagRow},
    words::{count, number},
};
use leptos::prelude::*;

use super::{attention, doubts, or_dash, trail};
use crate::{
    ui::{Empty, Fact, Header, HealthTag, Moment, Notice, Panel, Table, Tag, Tone},
    web::{PageResult, Section, Visit, paths},
};

const MOST_ROWS: usize = 10;

pub async fn show(visit: Visit) -> PageResult {
    let cluster_view = super::cluster_view(&visit).await?;
    if let Some(page) = super::waiting(&cluster_view, Section::Overview) {
        return Ok(page);
    }
    let cluster = cluster_view.cluster.clone();
    let status = visit.engine.cluster_status(&cluster_view).await?;
    let column = if status.amount.unmeasured == 0 { "-size" } else { "-segments" };
    let largest = Query(vec![("sort".into(), column.into()), ("limit".into(), MOST_ROWS.to_string())]);
    let largest = cluster_view.picture.list_tables(&largest).map_err(Error::Invalid)?.rows;
    let has_stores = !visit.engine.store_names().is_empty();
    let snapshots = if has_stores { Some(visit.engine.snapshot_records(&cluster).await?) } else { None };
    let page = super::page(cluster_view, Section::Overview, "Overview", move |visit, cluster_view| {
        let connection = paths::connection(&cluster_view.cluster);
        view! {
            <Header title="Overview" trail=trail(cluster_view, &[])>
                <a class="button" href=connection>"Connection"</a>
            </Header>
            {doubts(cluster_view)}
            <div id="all-clear">{cluster_view.freshness.is_current().then(|| all_clear(&status))}</div>
            {attention(visit, &cluster_view.cluster, status.attention.clone())}
            {facts(&status)}
            <div class="columns">{tables(&cluster_view.cluster, largest, snapshots)} {tags(cluster_view)}</div>
        }
    });
    Ok(page.following(Topic::Cluster(&cluster)))
}

fn all_clear(status: &ClusterStatus) -> Option<impl IntoView + use<>> {
    let text = match status.load.replicas - status.load.serving {
        _ if status.tables == 0 => "The cluster has no table yet.".to_owned(),
        0 => "Every replica is serving, and every server is live.".to_owned(),
        loading => format!("Every server is live, with {} still loading.", count(loading, "new replica")),
    };
    status.is_calm().then(|| view! { <Notice tone=Tone::Good lead="Nothing needs attention.">{text}</Notice> })
}

fn facts(status: &ClusterStatus) -> impl IntoView + use<> {
    let healthy = status.tables_by_health.get(&Health::Healthy).copied().unwrap_or(0);
    let size_note = match status.amount.unmeasured {
        0 => format!("{} rows; {} with replicas", status.amount.rows_text(), status.load.amount.bytes_text()),
        some => format!("no size is known for {}", count(some, "segment")),
    };
    view! {
        <dl class="facts">
            <Fact label="Tables" value=number(status.tables) note=format!("{} healthy", number(healthy)) />
            <Fact label="Segments" value=number(status.segments)
                note=format!("{} of {} serving", number(status.load.serving), count(status.load.replicas, "replica")) />
            <Fact label="Size" value=status.amount.bytes_text() note=size_note />
            <Fact label="Live servers" value=format!("{} of {}", number(status.live_servers), number(status.servers))
                note=format!("and {}", count(status.live_brokers, "live broker")) />
        </dl>
    }
}

/// `snapshots` is absent if the settings have no store.
fn tables(cluster: &str, largest: Vec<TableRow>, snapshots: Option<Vec<SnapshotRecord>>) -> impl IntoView + use<> {
    let row = |table: TableRow| {
        let snapshot = snapshots.as_deref().map(|records| {
            let last = match SnapshotRecord::last_good_of(records, split_table_name(&table.name).0) {
                Some((_, good)) => view! { <Moment at=good.taken_at /> }.into_any(),
                None => "None".into_any(),
            };
            view! { <td class="dim">{last}</td> }
        });
        view! {
            <tr>
                <td class="name"><a href=paths::table(cluster, &table.name)>{table.name.clone()}</a></td>
                <td><HealthTag health=table.health /></td>
                <td class="number">{or_dash(table.segments, number)}</td>
                <td class="number">{or_dash(table.amount, |amount| amount.bytes_text())}</td>
                {snapshot}
            </tr>
        }
    };
    let rows: Vec<_> = largest.into_iter().map(row).collect();
    let body = match rows.is_empty() {
        true => view! { <Empty title="There are no tables." /> }.into_any(),
        false if snapshots.is_some() => {
            view! { <Table head=["Table", "Health", "#Segments", "#Size", "Snapshot"]>{rows}</Table> }.into_any()
        }
        false => view! { <Table head=["Table", "Health", "#Segments", "#Size"]>{rows}</Table> }.into_any(),
    };
    view! { <Panel title="Largest tables" aside=view! { <a href=paths::tables(cluster)>"All tables"</a> }.into_any()>{body}</Panel> }
}

fn tags(cluster_view: &ClusterView) -> impl IntoView + use<> {
    let servers = paths::servers(&cluster_view.cluster);
    let mut tags = cluster_view.picture.tags();
    tags.sort_by_key(|tag| (tag.live == tag.servers, std::cmp::Reverse(tag.servers)));
    let row = |TagRow { tag, servers: all, live }| {
        let text = format!("{} of {}", number(live), number(all));
        let live = if live == all { text.into_any() } else { view! { <Tag tone=Tone::Warn text=text /> }.into_any() };
        view! { <tr><td class="name"><a href=paths::filtered(servers.clone(), "tag", &tag)>{tag.clone()}</a></td><td class="number">{live}</td></tr> }
    };
    let rows: Vec<_> = tags.into_iter().take(MOST_ROWS).map(row).collect();
    let body = match rows.is_empty() {
        true => view! { <Empty title="There are no tagged servers." /> }.into_any(),
        false => view! { <Table head=["Tag", "#Live servers"]>{rows}</Table> }.into_any(),
    };
    view! { <Panel title="Server tags" aside=view! { <a href=servers>"All servers"</a> }.into_any()>{body}</Panel> }
}
