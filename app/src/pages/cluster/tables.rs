//! The list of a cluster's tables.

use decant_jobs::{Error, Topic};
use decant_plan::{
    model::TableType,
    picture::{Health, TableRow},
    words::number,
};
use leptos::prelude::*;

use super::{doubts, or_dash, trail};
use crate::{
    islands::FilterForm,
    ui::{Header, HealthTag, List, Search, Select, options},
    web::{PageResult, Section, Visit, paths},
};

const LIST: List = List {
    noun: "table",
    columns: &[
        ("Table", "name"),
        ("Health", "health"),
        ("Kind", ""),
        ("Tenant", ""),
        ("#Replicas", ""),
        ("#Segments", "-segments"),
        ("#Stale", "-stale"),
        ("#Rows", "-rows"),
        ("#Size", "-size"),
    ],
    default_sort: "health",
};

pub async fn list(visit: Visit) -> PageResult {
    let cluster_view = super::cluster_view(&visit).await?;
    if let Some(page) = super::waiting(&cluster_view, Section::Tables) {
        return Ok(page);
    }
    let cluster = cluster_view.cluster.clone();
    let listing = cluster_view.picture.list_tables(&visit.filters).map_err(Error::Invalid)?;
    let page = super::page(cluster_view, Section::Tables, "Tables", move |visit, cluster_view| {
        let [search, health, kind] = ["q", "health", "type"].map(|key| visit.query(key).unwrap_or_default().to_owned());
        view! {
            <Header title="Tables" trail=trail(cluster_view, &[]) />
            {doubts(cluster_view)}
            <FilterForm>
                <Search label="Search by name, tenant or kind" value=search />
                <Select name="health" label="Health" options=options("Any health", Health::ALL.map(|one| (one, one.label()))) selected=health />
                <Select name="type" label="Type" options=options("Any type", TableType::BOTH.map(|one| (one, one.label()))) selected=kind />
            </FilterForm>
            {LIST.draw(visit, listing, |table| row(&cluster_view.cluster, table))}
        }
    });
    Ok(page.following(Topic::Cluster(&cluster)))
}

fn row(cluster: &str, table: TableRow) -> impl IntoView + use<> {
    view! {
        <tr>
            <td class="name"><a href=paths::table(cluster, &table.name)>{table.name.clone()}</a></td>
            <td><HealthTag health=table.health /></td>
            <td class="dim">{table.sort}</td>
            <td class="dim">{or_dash(table.tenant, |tenant| tenant)}</td>
            <td class="number">{or_dash(table.replication, |replicas| replicas.to_string())}</td>
            <td class="number">{or_dash(table.segments, number)}</td>
            <td class="number"><a href=paths::refresh(cluster, &table.name)>{table.stale.map_or("Unknown".to_owned(), number)}</a></td>
            <td class="number">{or_dash(table.amount, |amount| amount.rows_text())}</td>
            <td class="number">{or_dash(table.amount, |amount| amount.bytes_text())}</td>
        </tr>
    }
}
