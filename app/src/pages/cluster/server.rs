//! One server, and what it holds.

use decant_jobs::{Error, Topic};
use decant_plan::{
    picture::{Holding, ServerRow},
    words::{count, number},
};
use leptos::prelude::*;

use super::{attention, doubts, load_bar, trail};
use crate::{
    islands::FilterForm,
    ui::{Fact, Header, List, Search, StateTag},
    web::{PageResult, Section, Visit, paths},
};

const LIST: List = List {
    noun: "table",
    columns: &[
        ("Table", "name"),
        ("Load", ""),
        ("#Replicas", "-replicas"),
        ("#Serving", ""),
        ("#In error", ""),
        ("#Size", "-size"),
    ],
    default_sort: "name",
};

pub async fn show(visit: Visit) -> PageResult {
    let cluster_view = super::cluster_view(&visit).await?;
    if let Some(page) = super::waiting(&cluster_view, Section::Servers) {
        return Ok(page);
    }
    let cluster = cluster_view.cluster.clone();
    let picture = cluster_view.picture.clone();
    let instance = picture.server(visit.param("server")).map_err(Error::NotFound)?;
    let server = picture.server_row(instance);
    let concerns = visit.engine.concerns_about(&cluster, &instance.id, picture.concerns_of_server(instance)).await?;
    let listing = picture.list_holdings(&server.id, &visit.filters).map_err(Error::Invalid)?;
    let most = picture.holdings(&server.id).map(|(_, load)| load.replicas).max().unwrap_or(0);
    let page = super::page(cluster_view, Section::Servers, &instance.id, move |visit, cluster_view| {
        let cluster = &cluster_view.cluster;
        let search = visit.query("q").unwrap_or_default().to_owned();
        let drain = paths::filtered(paths::rebalance(cluster), "drain", &server.id);
        let stop = paths::filtered(paths::safe_to_stop(cluster), "servers", &server.id);
        let offered = crate::pages::operations::server_actions(cluster, &server.id);
        let tag = |tag: &String| view! { <a class="chip" href=paths::filtered(paths::servers(cluster), "tag", tag)>{tag.clone()}</a> };
        view! {
                    <Header title=server.id.clone() trail=trail(cluster_view, &[("Servers", paths::servers(cluster))])
                        badge=view! { <StateTag state=server.state /> }.into_any()>
                        <a class="button" href=stop>"Safe to stop?"</a>
        <a class="button" href=drain>"Drain"</a>
                        {offered}
                    </Header>
                    {doubts(cluster_view)}
                    {attention(visit, cluster, concerns)}
                    {facts(&server, listing.total)}
                    <p class="chips"><span class="dim">{if server.tags.is_empty() { "No tags" } else { "Tags" }}</span> {server.tags.iter().map(tag).collect_view()}</p>
                    <FilterForm><Search label="Search its tables" value=search /></FilterForm>
                    {LIST.draw(visit, listing, |holding| row(cluster, holding, most))}
                }
    });
    Ok(page.following(Topic::Cluster(&cluster)))
}

fn facts(server: &ServerRow, tables: u64) -> impl IntoView + use<> {
    let load = server.load;
    view! {
        <dl class="facts">
            <Fact label="Replicas serving" value=format!("{} of {}", number(load.serving), number(load.replicas)) note=format!("of {}", count(tables, "table")) />
            <Fact label="Size" value=load.amount.bytes_text() note=format!("{} rows", load.amount.rows_text()) />
            <Fact label="Consuming" value=number(load.consuming) note="stream partitions" />
            <Fact label="Version" value=server.version.clone().unwrap_or("Unknown".to_owned()) note=server.url.clone().unwrap_or_default() />
        </dl>
    }
}

fn row(cluster: &str, Holding { table, server, load, .. }: Holding, most: u64) -> impl IntoView + use<> {
    view! {
        <tr>
            <td class="name"><a href=paths::filtered(paths::segments(cluster, &table), "server", &server)>{table.clone()}</a></td>
            <td class="grow">{load_bar(load, most)}</td>
            <td class="number">{number(load.replicas)}</td>
            <td class="number">{number(load.serving)}</td>
            <td class="number">{number(load.errors)}</td>
            <td class="number">{load.amount.bytes_text()}</td>
        </tr>
    }
}
