//! The list of a table's segments.

use decant_jobs::Error;
use decant_plan::{
    Time,
    model::SegmentStatus,
    natural,
    picture::{Health, SegmentRow, Segments},
    words::{bytes, number},
};
use leptos::prelude::*;

use crate::{
    islands::FilterForm,
    pages::cluster::or_dash,
    ui::{HealthTag, Hidden, List, Moment, Search, Select, Tag, Tone, options},
    web::{PageResult, Visit, paths},
};

const LIST: List = List {
    noun: "segment",
    columns: &[
        ("Segment", "name"),
        ("Health", "health"),
        ("#Serving", ""),
        ("Servers", ""),
        ("Newest row", "-time"),
        ("#Rows", "-rows"),
        ("#Size", "-size"),
    ],
    default_sort: "health",
};

pub async fn list(visit: Visit) -> PageResult {
    let looked = match super::look(&visit).await? {
        Ok(looked) => looked,
        Err(instead) => return Ok(instead),
    };
    let segments = looked.segments()?.clone();
    let title = format!("Segments of {}", looked.table.name);
    let listing = segments.list(&visit.filters).map_err(Error::Invalid)?;
    Ok(looked.page(&title, move |visit, looked| {
        view! {
            {looked.frame(visit)}
            {filters(visit, &segments)}
            {LIST.draw(visit, listing, |segment| row(&looked.cluster_view.cluster, &looked.table.name, segment))}
        }
    }))
}

fn filters(visit: &Visit, segments: &Segments) -> impl IntoView + use<> {
    let [search, health, server] = ["q", "health", "server"].map(|key| visit.query(key).unwrap_or_default().to_owned());
    let healths = options("Any health", Health::ALL.map(|one| (one, one.label())));
    let servers = natural::sorted(segments.layout().servers(), |id| id);
    let servers = options("Any server", servers.into_iter().map(|id| (id, id)));
    // These are set by following a link, and can only be taken off here.
    let linked =
        [("partition", "Partition "), ("tier", "Tier "), ("record", "Record "), ("from", "From "), ("to", "Before ")];
    let chips = linked.map(|(key, label)| {
        let value = visit.query(key)?.to_owned();
        let time = value.parse().ok().and_then(Time::from_timestamp_millis).filter(|_| matches!(key, "from" | "to"));
        let shown = time.map_or(value.clone().into_any(), |at| view! { <Moment at=at /> }.into_any());
        Some(view! {
            <Hidden name=key value=value />
            <a class="chip" href=visit.with(&[(key, ""), ("page", "")]) data-in-place title="Remove this filter">{label} {shown} " ✕"</a>
        })
    });
    let chips = chips.into_iter().flatten().collect_view();
    view! {
        <FilterForm>
            <Search label="Search by name" value=search />
            <Select name="health" label="Health" options=healths selected=health />
            <Select name="server" label="Server" options=servers selected=server />
            {chips}
        </FilterForm>
    }
}

fn row(cluster: &str, table: &str, segment: SegmentRow) -> impl IntoView + use<> {
    let assigned: Vec<_> = segment.replicas.iter().filter(|replica| replica.ideal.is_some()).collect();
    let serving = format!("{} of {}", assigned.iter().filter(|replica| replica.serving).count(), assigned.len());
    let servers = decant_plan::words::list(assigned.iter().map(|replica| replica.server.trim_start_matches("Server_")));
    let newest = match segment.end_time {
        _ if segment.unreadable => view! { <Tag tone=Tone::Warn text="Unreadable record" /> }.into_any(),
        Some(at) => view! { <Moment at=at /> }.into_any(),
        None if segment.status == Some(SegmentStatus::InProgress) => "Consuming".into_any(),
        None => or_dash(None::<String>, |text| text),
    };
    view! {
        <tr>
            <td class="name"><a href=paths::segment(cluster, table, &segment.name)>{segment.name.clone()}</a></td>
            <td><HealthTag health=segment.health /></td>
            <td class="number">{or_dash(Some(serving).filter(|_| segment.health != Health::Unknown), |text| text)}</td>
            <td class="dim clipped">{servers}</td>
            <td class="dim">{newest}</td>
            <td class="number">{or_dash(segment.rows, number)}</td>
            <td class="number">{or_dash(segment.bytes, bytes)}</td>
        </tr>
    }
}
