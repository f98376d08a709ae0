//! Whether some instances are safe to stop.

use decant_jobs::Error;
use decant_plan::{
    checks::instances::stop::{Impact, StopReport},
    model::Role,
    natural,
    picture::Picture,
    words::{self, number},
};
use leptos::prelude::*;

use super::plan_button;
use crate::{
    pages::cluster,
    ui::{Empty, FindingNotice, Header, Moment, Notice, Panel, Show, Table, Tag, Tone},
    web::{Page, PageResult, Section, Visit, paths},
};

const MOST_CHIPS: usize = 40;
const MOST_TABLES: usize = 200;

pub async fn show(visit: Visit) -> PageResult {
    let cluster_view = cluster::cluster_view(&visit).await?;
    if let Some(page) = cluster::waiting(&cluster_view, Section::Servers) {
        return Ok(page);
    }
    let name = cluster_view.cluster.clone();
    let typed = visit.query("servers").unwrap_or_default().trim().to_owned();
    let report = match typed.as_str() {
        "" => None,
        servers => Some(visit.engine.safe_to_stop(&name, servers).await),
    };
    // It follows nothing, since each look asks every peer and broker.
    let page = Page::new(Section::Servers, "Replace a server", move |visit| {
        let chosen = match &report {
            Some(Ok(report)) => report.servers.as_slice(),
            _ => &[],
        };
        let replace = (chosen.len() == 1 && Role::of(&chosen[0]) == Role::Server)
            .then(|| plan_button(&cluster_view.cluster, &chosen[0], "primary"));
        view! {
            <Header title="Replace a server" trail=cluster::trail(&cluster_view, &[])>{replace}</Header>
            {cluster::doubts(&cluster_view)}
            <form class="filters">
                <input type="search" name="servers" aria-label="Instances, separated by commas" placeholder="Instances, separated by commas" value=typed autocomplete="off" />
                <button>"Check now"</button>
            </form>
            {chips(visit, &cluster_view.picture, chosen)}
            {answer(visit, &cluster_view.cluster, report.as_ref())}
        }
    });
    Ok(page.on_cluster(&name))
}

fn chips(visit: &Visit, picture: &Picture, chosen: &[String]) -> Option<impl IntoView + use<>> {
    let chip = |id: &String| {
        let is_chosen = chosen.contains(id);
        let mut toggled = chosen.to_vec();
        if is_chosen {
            toggled.retain(|other| other != id);
        } else {
            toggled.push(id.clone());
        }
        view! { <a class="chip" href=visit.with(&[("servers", &toggled.join(","))]) aria-current=is_chosen.then_some("true")>{id.clone()}</a> }
    };
    let of_role = |role| natural::sorted(picture.of_role(role), |instance| &instance.id);
    let servers = [Role::Server, Role::Broker, Role::Controller].map(of_role).concat();
    (servers.len() <= MOST_CHIPS)
        .then(|| view! { <p class="chips">{servers.iter().map(|server| chip(&server.id)).collect_view()}</p> })
}

fn answer(visit: &Visit, cluster: &str, report: Option<&Result<StopReport, Error>>) -> AnyView {
    let report = match report {
        None => return view! { <section class="panel"><Empty title="Choose instances, to see what stopping them would do." /></section> }.into_any(),
        Some(Err(error)) => {
            let why = error.to_string();
            return view! { <Notice tone=Tone::Bad lead="It cannot be checked.">{why}</Notice> }.into_any();
        }
        Some(Ok(report)) => report,
    };
    let (tone, verdict) = if report.safe { (Tone::Good, "safe") } else { (Tone::Bad, "not safe") };
    let lead = format!("It is {verdict} to stop {}.", words::list(&report.servers));
    let as_of = report.as_of;
    let findings =
        report.findings.iter().cloned().map(|finding| view! { <FindingNotice finding=finding /> }).collect_view();
    view! {
        <div class="notices">
            <Notice tone=tone lead=lead>"By ZooKeeper, the instances' health and the brokers' routing at " <Moment at=as_of show=Show::Clock /> "."</Notice>
            {findings}
        </div>
        {report.servers.iter().any(|id| Role::of(id) == Role::Server).then(|| tables(visit, cluster, report))}
    }
    .into_any()
}

pub fn tables(visit: &Visit, cluster: &str, report: &StopReport) -> AnyView {
    let row = |impact: &Impact| {
        let (tone, word) = match impact {
            Impact { only_copy: 1.., .. } => (Tone::Bad, "Data at risk"),
            Impact { last: 1.., .. } => (Tone::Bad, "Misses rows"),
            Impact { rebalancing: true, .. } => (Tone::Warn, "Rebalancing"),
            _ => (Tone::Good, "Keeps serving"),
        };
        let counts = [impact.held, impact.last, impact.one_left, impact.only_copy, impact.consuming]
            .map(|n| view! { <td class="number" class:dim=n == 0>{number(n)}</td> });
        view! { <tr><td class="name">{visit.link(paths::table(cluster, &impact.table), &impact.table)}</td> <td><Tag tone=tone text=word /></td> {counts}</tr> }
    };
    let rows = report.tables.iter().take(MOST_TABLES).map(row).collect_view();
    let unshown = report.tables.len().saturating_sub(MOST_TABLES);
    let body = match report.tables.is_empty() {
        true => view! { <Empty title="No table has a replica there." /> }.into_any(),
        false => view! {
            <div class="bounded"><Table head=["Table", "If stopped", "#Segments there", "#Last replica", "#Down to one", "#No other copy", "#Consuming"]>{rows}</Table></div>
            {(unshown > 0).then(|| view! { <p class="note">{format!("Worst first. {unshown} more are not shown.")}</p> })}
        }
        .into_any(),
    };
    view! { <Panel title="Tables">{body}</Panel> }.into_any()
}
