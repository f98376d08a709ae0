//! What has been dropped from a cluster, how its tables are protected, and what the stores hold.

use decant_jobs::{
    ListedSnapshot, SnapshotList, Topic,
    operations::copy::{Dropped, DroppedTable},
};
use decant_plan::{
    checks::snapshots::{SnapshotRecord, SnapshotSchedule},
    picture::{Kind, Picture},
    words::{self, count, number},
};
use leptos::prelude::*;

use super::{
    recover::{Wanted, button},
    snapshot,
};
use crate::{
    islands::FilterForm,
    pages::cluster::{attention, cluster_view, doubts, page, trail},
    ui::{Empty, Header, Moment, Notice, Panel, Search, Table, Tone},
    web::{PageResult, Section, Visit},
};

const MOST_ROWS: usize = 100;

pub async fn show(visit: Visit) -> PageResult {
    let engine = &visit.engine;
    let cluster_view = cluster_view(&visit).await?;
    let cluster = cluster_view.cluster.clone();
    let stores = engine.store_names();
    let list = engine.snapshots(None, None).await?;
    let dropped = engine.dropped_tables(&cluster, &list).await.unwrap_or_else(|error| Dropped {
        unreadable: vec![format!("It is not known which tables {cluster} has lost. {error}")],
        ..Dropped::default()
    });
    let records = engine.snapshot_records(&cluster).await?;
    let schedules = Vec::from_iter(engine.snapshot_schedules(&cluster).into_iter().cloned());
    let mut concerns = engine.concerns(&cluster_view).await?;
    concerns.retain(|concern| concern.is(Kind::SNAPSHOT_FAILED) || concern.is(Kind::SNAPSHOT_LATE));

    let page = page(cluster_view, Section::Snapshots, "Snapshots", move |visit, cluster_view| {
        let cluster = &cluster_view.cluster;
        let search = visit.query("q").unwrap_or_default().to_owned();
        let matches = |table: &str| table.to_lowercase().contains(&search.trim().to_lowercase());
        let unreadable = list.unreadable.iter().chain(&dropped.unreadable).cloned();
        let unreadable =
            unreadable.map(|why| view! { <Notice tone=Tone::Warn lead="This page may lack something.">{why}</Notice> });
        let unreadable = unreadable.collect_view();
        let dropped =
            dropped_tables(cluster, dropped.tables.into_iter().filter(|dropped| matches(&dropped.table)).collect());
        let protection = Protection { picture: &cluster_view.picture, records: &records, schedules: &schedules };
        let stored = match stores.is_empty() {
            true => no_store().into_any(),
            false => view! {
                <div class="columns">
                    <div>{protection.panel(matches)}</div>
                    <div>{snapshot::form(cluster, &cluster_view.picture, &stores)}</div>
                </div>
                {in_stores(cluster, list, matches)}
            }
            .into_any(),
        };
        view! {
            <Header title="Snapshots" trail=trail(cluster_view, &[]) />
            {doubts(cluster_view)}
            {attention(visit, cluster, concerns)}
            <div id="unreadable" class="notices">{unreadable}</div>
            <FilterForm><Search label="Find tables" value=search /></FilterForm>
            <div id="dropped">{dropped}</div>
            {stored}
        }
    });
    Ok(page.following(Topic::Cluster(&cluster)))
}

fn no_store() -> impl IntoView {
    let title =
        "There is no store for snapshots. Add one to the settings, as [stores.NAME] with a url, and restart Decant.";
    view! { <section class="panel"><Empty title=title /></section> }
}

fn unshown(all: usize) -> Option<impl IntoView> {
    let text = format!(
        "{} more are not shown. Search for a table to see its own.",
        number(all.saturating_sub(MOST_ROWS) as u64)
    );
    (all > MOST_ROWS).then(|| view! { <p class="note">{text}</p> })
}

fn dropped_tables(cluster: &str, tables: Vec<DroppedTable>) -> Option<impl IntoView + use<>> {
    tables.first()?;
    let row = |DroppedTable { table, last_seen, snapshot, deleted, kept_until }| {
        let wanted = Wanted { from: Some(cluster.to_owned()), ..Wanted::of(cluster, &table) };
        let from_snapshot = match snapshot {
            Some(ListedSnapshot { store, manifest }) => view! {
                {button(wanted.clone(), "Recover the snapshot")}
                <small><Moment at=manifest.taken_at /> {format!(" in {store}, with {} rows", manifest.amount.rows_text())}</small>
            }
            .into_any(),
            None => view! { <span class="dim">"None"</span> }.into_any(),
        };
        let wanted = Wanted { deleted: true, ..wanted };
        let without = match deleted.zip(kept_until) {
            Some((amount, until)) => view! {
                {button(wanted, "Recover the deleted segments")}
                <small>{format!("{} of {}, until ", count(amount.segments, "archive"), amount.bytes_text())} <Moment at=until /></small>
            }
            .into_any(),
            None if last_seen.is_none() => view! { <span class="dim">"Nothing"</span> }.into_any(),
            None => view! {
                {button(wanted, "Recover the definition")}
                <small>{if deleted.is_some() { "Pinot has kept no archive" } else { "No store leads to Pinot's deep store" }}</small>
            }
            .into_any(),
        };
        view! {
            <tr id=format!("dropped-{table}")>
                <td class="wrap">{table.clone()} {last_seen.map(|at| view! { <small>"Last seen " <Moment at=at /></small> })}</td>
                <td class="wrap">{from_snapshot}</td>
                <td class="wrap">{without}</td>
            </tr>
        }
    };
    let rows = tables.into_iter().map(row).collect_view();
    Some(view! {
        <Panel title="Dropped tables">
            <div class="stacked"><Table head=["Table", "Snapshot", "Without a snapshot"]>{rows}</Table></div>
        </Panel>
    })
}

struct Protection<'a> {
    picture: &'a Picture,
    records: &'a [SnapshotRecord],
    schedules: &'a [SnapshotSchedule],
}

impl Protection<'_> {
    fn panel(&self, matches: impl Fn(&str) -> bool) -> AnyView {
        let scheduled =
            Vec::from_iter(self.schedules.iter().map(|schedule| (schedule, schedule.tables_in(self.picture))));
        let mut tables = snapshot::table_names(self.picture);
        tables.retain(|table| matches(table));
        let row = |table: &String| {
            let last = match SnapshotRecord::last_good_of(self.records, table) {
                Some((store, good)) => {
                    view! { <Moment at=good.taken_at /> <span class="dim">" in " {store.to_owned()}</span> }.into_any()
                }
                None => view! { <span class="dim">"None"</span> }.into_any(),
            };
            let own = scheduled.iter().filter(|(_, tables)| tables.contains(table));
            let own = Vec::from_iter(own.map(|(schedule, _)| schedule.text()));
            let schedule = if own.is_empty() { "None".to_owned() } else { words::capitalised(&own.join("; ")) };
            view! { <tr><td class="wrap">{table.clone()}</td><td class="wrap">{last}</td><td class="wrap" class:dim=own.is_empty()>{schedule}</td></tr> }
        };
        let rows = tables.iter().take(MOST_ROWS).map(row).collect_view();
        let body = match tables.is_empty() {
            true => view! { <Empty title="There is no table to show." /> }.into_any(),
            false => view! { <Table head=["Table", "Last good snapshot", "Schedule"]>{rows}</Table> }.into_any(),
        };
        let unshown = unshown(tables.len());
        view! { <Panel title="Tables">{body} {unshown}</Panel> }.into_any()
    }
}

fn in_stores(cluster: &str, list: SnapshotList, matches: impl Fn(&str) -> bool) -> AnyView {
    let snapshots = Vec::from_iter(list.snapshots.into_iter().filter(|snapshot| matches(&snapshot.manifest.table)));
    let row = |ListedSnapshot { store, manifest }: &ListedSnapshot| {
        let wanted = Wanted {
            store: Some(store.clone()),
            snapshot: Some(manifest.id.clone()),
            from: Some(manifest.cluster.clone()),
            ..Wanted::of(cluster, &manifest.table)
        };
        let drill = button(Wanted { drill: true, ..wanted.clone() }, "Drill");
        view! {
            <tr>
                <td class="wrap">{format!("{} of {}", manifest.table, manifest.cluster)} <small>{format!("{} in {store}", manifest.id)}</small></td>
                <td><Moment at=manifest.taken_at /></td>
                <td class="dim">{format!("{} rows, {}", manifest.amount.rows_text(), manifest.amount.bytes_text())}</td>
                <td><div class="actions">{drill} {button(wanted, "Recover")}</div></td>
            </tr>
        }
    };
    let rows = snapshots.iter().take(MOST_ROWS).map(row).collect_view();
    let body = match snapshots.is_empty() {
        true => view! { <Empty title="There is no snapshot to show." /> }.into_any(),
        false => {
            view! { <div class="stacked"><Table head=["Snapshot", "Taken", "Archives", "#Plan"]>{rows}</Table></div> }
                .into_any()
        }
    };
    let aside = format!("Of every cluster. They are recovered on {cluster}").into_any();
    let unshown = unshown(snapshots.len());
    view! { <Panel title="In the stores" aside=aside>{body} {unshown}</Panel> }.into_any()
}
