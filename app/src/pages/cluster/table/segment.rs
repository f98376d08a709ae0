//! One segment: its replicas and its record.

use decant_jobs::{ClusterView, Error, SegmentDetail};
use decant_plan::{
    model::ReplicaState,
    picture::{ReplicaRow, SegmentRow},
    words::{bytes, number},
};
use leptos::prelude::*;

use crate::{
    pages::cluster::{doubts, trail},
    ui::{Empty, Fact, Header, HealthTag, Moment, Notice, Panel, StateTag, Table, Tag, Tone},
    web::{PageResult, Visit, paths},
};

pub async fn show(visit: Visit) -> PageResult {
    let looked = match super::look(&visit).await? {
        Ok(looked) => looked,
        Err(instead) => return Ok(instead),
    };
    let name = visit.filters.exact("name").unwrap_or_default();
    let table = &looked.table.name;
    let gone = || Error::NotFound(format!("{table} has no segment {name:?}. It may have been purged or merged."));
    let segment = looked.segments()?.find(name).ok_or_else(gone)?;
    let detail = visit.engine.segment_detail(&looked.cluster_view.cluster, table, &segment).await?;
    Ok(looked.page(name, move |_, looked| {
        let cluster_view = &looked.cluster_view;
        let table = &looked.table.name;
        let links = [(&**table, paths::table(&cluster_view.cluster, table)), ("Segments", paths::segments(&cluster_view.cluster, table))];
        view! {
            <Header title=segment.name.clone() trail=trail(cluster_view, &links) badge=view! { <HealthTag health=segment.health /> }.into_any() />
            {doubts(cluster_view)}
            <div id="errors" class="notices">{errors(&segment, &detail)}</div>
            {facts(&segment)}
            {replicas(cluster_view, segment.replicas)}
            {record(detail)}
        }
    }))
}

fn errors(segment: &SegmentRow, detail: &SegmentDetail) -> impl IntoView + use<> {
    let failed = segment.replicas.iter().filter(|replica| replica.view == Some(ReplicaState::Error));
    let notice = |replica: &ReplicaRow| {
        let why = detail.errors.get(&replica.server).cloned().unwrap_or("Only its log says why.".to_owned());
        view! { <Notice tone=Tone::Bad lead=format!("{} failed to load it.", replica.server)>{why}</Notice> }
    };
    failed.map(notice).collect_view()
}

fn facts(segment: &SegmentRow) -> impl IntoView + use<> {
    let known = |value: Option<u64>, format: fn(u64) -> String| value.map_or("Unknown".to_owned(), format);
    let offsets = segment.start_offset.map(|start| match segment.end_offset {
        Some(end) => format!("offsets {} to {}", number(start), number(end)),
        None => format!("consuming from offset {}", number(start)),
    });
    let tier = segment.tier.clone().or(segment.status.map(|_| "Default".to_owned())).unwrap_or("Unknown".to_owned());
    view! {
        <dl class="facts">
            <Fact label="Rows" value=known(segment.rows, number) note=offsets.unwrap_or_default() />
            <Fact label="Size" value=known(segment.bytes, bytes) note=segment.crc.map(|crc| format!("CRC {crc}")).unwrap_or_default() />
            <div>
                <dt>"Newest row"</dt>
                <dd class="figure">{segment.end_time.map_or("Unknown".into_any(), |at| view! { <Moment at=at /> }.into_any())}</dd>
                <dd>{segment.start_time.map(|at| view! { "oldest " <Moment at=at /> })}</dd>
            </div>
            <Fact label="Target tier" value=tier note="" />
        </dl>
    }
}

fn replicas(cluster_view: &ClusterView, replicas: Vec<ReplicaRow>) -> impl IntoView + use<> {
    let row = |replica: ReplicaRow| {
        let tone = match replica.view {
            Some(ReplicaState::Error) => Tone::Bad,
            _ if replica.serving => Tone::Good,
            _ => Tone::Warn,
        };
        view! {
            <tr>
                <td class="name"><a href=paths::server(&cluster_view.cluster, &replica.server)>{replica.server.clone()}</a></td>
                <td><StateTag state=cluster_view.picture.state_of(&replica.server) /></td>
                <td>{replica.ideal.map_or("Dropped", ReplicaState::label)}</td>
                <td><Tag tone=tone text=replica.view.map_or("Absent", ReplicaState::label) /></td>
                <td>{if replica.serving { "Yes" } else { "No" }}</td>
            </tr>
        }
    };
    let rows = replicas.into_iter().map(row).collect_view();
    view! { <Panel title="Replicas"><Table head=["Server", "Its state", "Ideal state", "External view", "Serving"]>{rows}</Table></Panel> }
}

fn record(detail: SegmentDetail) -> impl IntoView {
    let row = |(key, value)| view! { <tr><td><code>{key}</code></td><td class="wrap"><code>{value}</code></td></tr> };
    let body = match detail.record {
        Ok(fields) => {
            view! { <Table head=["Field", "Value"]>{fields.into_iter().map(row).collect_view()}</Table> }.into_any()
        }
        Err(unread) => view! { <Empty title=unread.reason /> }.into_any(),
    };
    view! { <Panel title="Its record in ZooKeeper">{body}</Panel> }
}
