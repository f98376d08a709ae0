//! How a table stands: its health, its segments over time, its servers and its partitions.

use decant_plan::{
    natural,
    picture::{Health, Holding, PartitionRow, TableStatus},
    words::{bytes, count, number},
};
use leptos::prelude::*;

use super::timeline;
use crate::{
    pages::cluster::{attention, load_bar, load_legend, or_dash},
    ui::{Fact, HealthTag, Moment, Panel, Show, Table, Tone},
    web::{PageResult, Visit, paths},
};

/// These keep the page small for a table on a thousand servers.
const MOST_SERVERS: usize = 100;
const MOST_PARTITIONS: usize = 64;

pub async fn show(visit: Visit) -> PageResult {
    let looked = match super::look(&visit).await? {
        Ok(looked) => looked,
        Err(instead) => return Ok(instead),
    };
    let status = visit.engine.table_status(&looked.cluster_view, &looked.table).await?;
    Ok(looked.page(&status.table.name.clone(), move |visit, looked| {
        let cluster = &looked.cluster_view.cluster;
        let list = paths::segments(&looked.cluster_view.cluster, &status.table.name);
        view! {
            {looked.frame(visit)}
            {attention(visit, cluster, status.attention.clone())}
            {facts(&status)}
            <div id="partitions">{(!status.partitions.is_empty()).then(|| partitions(&list, &status))}</div>
            <div id="timeline">{timeline::panel(visit, &list, &status.timeline)}</div>
            <div id="replicas">{(!status.servers.is_empty()).then(|| replica_map(&list, status.servers))}</div>
        }
    }))
}

fn facts(status: &TableStatus) -> impl IntoView + use<> {
    let table = &status.table;
    let load = status.load;
    let unknown = || "Unknown".to_owned();
    let by_health =
        status.segments_by_health.iter().map(|(health, n)| format!("{} {}", number(*n), health.label().to_lowercase()));
    let read = table.segments.is_some() && !status.segments_by_health.contains_key(&Health::Unknown);
    let serving = if read { format!("{} of {}", number(load.serving), number(load.replicas)) } else { unknown() };
    let placed = table
        .replication
        .zip(table.tenant.as_ref())
        .map(|(each, tenant)| format!("{each} for each segment, on tenant {tenant}"));
    view! {
        <dl class="facts">
            <Fact label="Segments" value=table.segments.map_or_else(unknown, number) note=Vec::from_iter(by_health).join(", ") />
            <Fact label="Replicas serving" value=serving note=placed.unwrap_or_default() />
            <Fact label="Rows" value=table.amount.map_or_else(unknown, |amount| amount.rows_text()) note="in finished segments" />
            <Fact label="Size" value=table.amount.map_or_else(unknown, |amount| amount.bytes_text())
                note=table.amount.filter(|amount| amount.bytes > 0).map(|_| format!("{} with replicas", bytes(load.amount.bytes))).unwrap_or_default() />
        </dl>
    }
}

fn partitions(list: &str, status: &TableStatus) -> impl IntoView + use<> {
    let mut rows = status.partitions.clone();
    let unshown = rows.len().saturating_sub(MOST_PARTITIONS);
    if unshown > 0 {
        rows.sort_by_key(|row| (row.health, std::cmp::Reverse(row.lag)));
    }
    let row = |row: PartitionRow| {
        view! {
            <tr>
                <td><a href=paths::filtered(list.to_owned(), "partition", &row.id.to_string())>{format!("Partition {}", row.id)}</a></td>
                <td><HealthTag health=row.health /></td>
                <td class="number">{number(row.segments)}</td>
                {[row.first_offset, row.committed_offset, row.current_offset, row.lag].map(|offset| view! { <td class="number">{or_dash(offset, number)}</td> }).collect_view()}
            </tr>
        }
    };
    let rows = rows.into_iter().take(MOST_PARTITIONS).map(row).collect_view();
    let aside =
        status.lag_as_of.map(|at| view! { "Slowest replicas at " <Moment at=at show=Show::Clock /> }).into_any();
    let endless = status.partitions.iter().any(|row| row.current_offset.is_some() && row.lag.is_none());
    let nearest = status.partitions.iter().filter_map(|row| Some((row.margin?, row.id))).min();
    let notes = [
        status.lag_problem.as_ref().map(|problem| format!("The lag is unknown. {problem}")),
        endless.then(|| "Neither the servers nor Kafka said where the stream ends, so the lag is unknown.".to_owned()),
        nearest.map(|(margin, id)| {
            format!(
                "Kafka is nearest to dropping unread messages in partition {id}, where it holds {} before them.",
                count(margin, "message")
            )
        }),
        (unshown > 0).then(|| format!("Worst first. {} with less lag are not shown.", count(unshown, "partition"))),
    ];
    view! {
        <Panel title="Partitions" aside=aside>
            <Table head=["Partition", "Health", "#Segments", "#First offset", "#Committed up to", "#Consumed up to", "#Lag"]>{rows}</Table>
            {notes.into_iter().flatten().map(|note| view! { <p class="note">{note}</p> }).collect_view()}
        </Panel>
    }
}

fn replica_map(list: &str, servers: Vec<Holding>) -> impl IntoView + use<> {
    let mut servers = natural::sorted(servers, |holding| &holding.server);
    let most = servers.iter().map(|holding| holding.load.replicas).max().unwrap_or(0);
    let unshown = servers.len().saturating_sub(MOST_SERVERS);
    servers.sort_by_key(|holding| (holding.state, holding.load.serving == holding.load.replicas));
    let tile = |Holding { server, state, load, .. }| {
        let tone = Some(Tone::from(state)).filter(|tone| *tone != Tone::Good);
        let note = if tone.is_some() { state.label().to_owned() } else { load.amount.bytes_text() };
        view! {
            <a class=tone.map(Tone::class) href=paths::filtered(list.to_owned(), "server", &server)>
                <b>{server.clone()}</b> {load_bar(load, most)} <small>{format!("{} · {note}", count(load.replicas, "replica"))}</small>
            </a>
        }
    };
    let tiles = servers.into_iter().take(MOST_SERVERS).map(tile).collect_view();
    view! {
        <Panel title="Replicas by server" aside=load_legend()>
            <div class="tiles">{tiles}</div>
            {(unshown > 0).then(|| view! { <p class="note">{format!("Worst first. {} more are not shown.", count(unshown, "server"))}</p> })}
        </Panel>
    }
}
