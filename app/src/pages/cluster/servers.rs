//! The list of a cluster's servers.

use decant_jobs::{Error, Topic};
use decant_plan::{
    model::InstanceState,
    picture::ServerRow,
    words::{self, number},
};
use leptos::prelude::*;

use super::{doubts, load_bar, or_dash, trail};
use crate::{
    islands::FilterForm,
    ui::{Header, List, Search, Select, StateTag, options},
    web::{PageResult, Section, Visit, paths},
};

const LIST: List = List {
    noun: "server",
    columns: &[
        ("Server", "name"),
        ("State", "state"),
        ("Tags", ""),
        ("Version", ""),
        ("Load", ""),
        ("#Replicas", "-replicas"),
        ("#Size", "-size"),
    ],
    default_sort: "state",
};

pub async fn list(visit: Visit) -> PageResult {
    let cluster_view = super::cluster_view(&visit).await?;
    if let Some(page) = super::waiting(&cluster_view, Section::Servers) {
        return Ok(page);
    }
    let cluster = cluster_view.cluster.clone();
    let listing = cluster_view.picture.list_servers(&visit.filters).map_err(Error::Invalid)?;
    let page = super::page(cluster_view, Section::Servers, "Servers", move |visit, cluster_view| {
        let [search, state, tag] = ["q", "state", "tag"].map(|key| visit.query(key).unwrap_or_default().to_owned());
        let states = options("Any state", InstanceState::ALL.map(|one| (one, one.label())));
        let tags = options("Any tag", cluster_view.picture.tags().into_iter().map(|row| (row.tag.clone(), row.tag)));
        let [replace, retire, restart] =
            [paths::safe_to_stop, paths::retire, paths::restart].map(|path| path(&cluster_view.cluster));
        let most = cluster_view.picture.loads.values().map(|load| load.replicas).max().unwrap_or(0);
        view! {
            <Header title="Servers" trail=trail(cluster_view, &[])>
                <a class="button" href=replace>"Replace a server"</a>
                <a class="button" href=retire>"Retire servers"</a>
                <a class="button" href=restart>"Restart"</a>
            </Header>
            {doubts(cluster_view)}
            <FilterForm>
                <Search label="Search by name, tag or version" value=search />
                <Select name="state" label="State" options=states selected=state />
                <Select name="tag" label="Tag" options=tags selected=tag />
            </FilterForm>
            {LIST.draw(visit, listing, |server| row(&cluster_view.cluster, server, most))}
        }
    });
    Ok(page.following(Topic::Cluster(&cluster)))
}

fn row(cluster: &str, server: ServerRow, most: u64) -> impl IntoView + use<> {
    view! {
        <tr>
            <td class="name"><a href=paths::server(cluster, &server.id)>{server.id.clone()}</a></td>
            <td><StateTag state=server.state /></td>
            <td class="dim clipped" title=server.tags.join(", ")>{words::list(&server.tags)}</td>
            <td class="dim">{or_dash(server.version, |version| version)}</td>
            <td class="gauge">{load_bar(server.load, most)}</td>
            <td class="number">{number(server.load.replicas)}</td>
            <td class="number">{server.load.amount.bytes_text()}</td>
        </tr>
    }
}
