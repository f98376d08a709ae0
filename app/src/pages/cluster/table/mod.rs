//! The pages of one table, and the frame that they share.

pub mod care;
pub mod config;
pub mod segment;
pub mod segments;
pub mod summary;
mod timeline;

use std::{sync::Arc, time::Duration};

use decant_jobs::{ClusterView, Error, Topic};
use decant_plan::{
    model::TableType,
    picture::{Segments, Table},
};
use leptos::prelude::*;

use super::{doubts, trail};
use crate::{
    ui::{Header, HealthTag, Notice, Tone},
    web::{Page, Section, Visit, paths},
};

#[derive(Clone)]
pub struct Looked {
    pub cluster_view: ClusterView,
    pub table: Arc<Table>,
}

/// The table in the address, or the page to show in its place.
pub async fn look(visit: &Visit) -> Result<Result<Looked, Page>, Error> {
    let cluster_view = super::cluster_view(visit).await?;
    let typed = visit.param("table");
    if let Some(page) = super::waiting(&cluster_view, Section::Tables) {
        return Ok(Err(page));
    }
    let found = cluster_view.picture.tables_called(typed).last().map(|table| Arc::clone(table));
    let table = found.ok_or_else(|| Error::NotFound(cluster_view.picture.no_table(typed)))?;
    if table.name != typed {
        let rest: String = visit.path.split('/').skip(5).map(|part| format!("/{part}")).collect();
        return Ok(Err(Page::redirect(
            visit.moved_to(&(paths::table(&cluster_view.cluster, &table.name) + &rest), &[]),
        )));
    }
    visit.engine.watch_table(&cluster_view.cluster, &table.name, Some(Duration::ZERO)).await?;
    Ok(Ok(Looked { cluster_view, table }))
}

impl Looked {
    pub fn segments(&self) -> Result<&Arc<Segments>, Error> {
        self.table.segments.as_ref().map_err(|unread| Error::Failed(format!("{} {unread}", self.table.name)))
    }

    /// A page that follows this table.
    pub fn page<V: IntoView + 'static>(
        self,
        title: &str,
        draw: impl FnOnce(&Visit, &Self) -> V + Send + 'static,
    ) -> Page {
        let cluster_view = self.cluster_view.clone();
        let name = self.table.name.clone();
        let page = super::page(cluster_view.clone(), Section::Tables, title, move |visit, _| draw(visit, &self));
        page.following(Topic::Table(&cluster_view.cluster, &name))
    }

    /// The title, the operations that apply, and the links between the table's pages.
    pub fn frame(&self, visit: &Visit) -> impl IntoView + use<> {
        let cluster = &self.cluster_view.cluster;
        let table = &self.table;
        let tab = |(href, label): (String, &'static str)| view! { <a aria-current=(href == visit.path).then_some("page") href=href.clone()>{label}</a> };
        let tabs = [
            (paths::table(cluster, &table.name), "Summary"),
            (paths::segments(cluster, &table.name), "Segments"),
            (paths::care(cluster, &table.name), "Check and repair"),
            (paths::config(cluster, &table.name), "Config and schema"),
            (paths::versions(cluster, &table.name), "Versions"),
            (paths::refresh(cluster, &table.name), "Refresh"),
            (paths::tiers(cluster, &table.name), "Tiers"),
        ];
        let other = TableType::BOTH.into_iter().filter(|kind| *kind != table.kind);
        let other = other.filter_map(|kind| self.cluster_view.picture.table(&kind.suffixed(table.raw_name()))).map(|other| {
            view! { <a class="other" href=paths::table(cluster, &other.name)>{format!("{} half", other.kind.label())}</a> }
        });
        let partial = table.segments.as_ref().is_ok_and(|segments| segments.records.is_none() && !segments.is_empty());
        let copy = paths::copy_from(cluster, table.raw_name());
        let edit = paths::config_editor(cluster, &table.name);
        let rebalance = paths::filtered(paths::rebalance(cluster), "table", &table.name);
        view! {
                    <Header title=table.name.clone() trail=trail(&self.cluster_view, &[("Tables", paths::tables(cluster))])
                        badge=view! { <span role="status"><HealthTag health=table.health() /></span> }.into_any()>
                        <a class="button" href=edit>"Change config or schema"</a>
        <a class="button" href=copy>"Copy to another cluster"</a>
                        <a class="button" href=rebalance>"Rebalance"</a>
                    </Header>
                    <nav class="subnav" aria-label="This table">{tabs.map(tab).collect_view()} {other.collect_view()}</nav>
                    {doubts(&self.cluster_view)}
                    <div id="partial">
                        {partial.then(|| view! {
                            <Notice tone=Tone::Plain lead="Sizes and times are not known yet.">"Decant is fetching the segments' records from the controller."</Notice>
                        })}
                    </div>
                }
    }
}
