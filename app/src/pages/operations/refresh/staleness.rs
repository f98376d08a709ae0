//! Whether one table's loaded copies are current, and whether its archives are.

use std::collections::BTreeMap;

use decant_jobs::operations::refresh::OPERATION;
use decant_plan::{
    picture::{StaleGroup, Staleness},
    words::{self, agree, count, number},
};
use leptos::{prelude::*, server_fn::ServerFn};

use super::{amount_cells, editor::PlanRefresh, remedy_tag};
use crate::{
    pages::{
        cluster::{or_dash, table},
        routine,
    },
    ui::{Empty, Fact, Hidden, Moment, Notice, Panel, ServerForm, Show, Table, Tone},
    web::{PageResult, Visit, paths},
};

const OFFER: (&str, &str) = (
    "Refresh stale segments by itself",
    "Within the window, with backups on, and only if the plan has no warning. Otherwise the plan waits for review.",
);

pub async fn show(visit: Visit) -> PageResult {
    let looked = match table::look(&visit).await? {
        Ok(looked) => looked,
        Err(instead) => return Ok(instead),
    };
    let cluster = looked.cluster_view.cluster.clone();
    let name = looked.table.name.clone();
    visit.engine.watch_staleness(&cluster, &name).await?;
    let routine = visit.engine.routine(&cluster, &name).await?;
    Ok(looked.page(&format!("Refresh of {name}"), move |visit, looked| {
        let stale = looked.table.staleness();
        let body = match stale {
            Some(stale) => view! { {loaded(&cluster, stale)} {archives(&cluster, stale)} }.into_any(),
            None => view! { <section class="panel"><Empty title="No server has answered yet." /></section> }.into_any(),
        };
        view! {
            {looked.frame(visit)}
            <div id="verdict" class="notices">{stale.map(|stale| verdict(&cluster, stale))}</div>
            <div id="survey">{body}</div>
            {routine::panel(routine, OPERATION, OFFER, None)}
        }
    }))
}

fn plan_button(cluster: &str, table: &str, rebuild: bool) -> AnyView {
    let cluster = cluster.to_owned();
    let table = table.to_owned();
    view! {
        <ServerForm action=PlanRefresh::PATH.to_owned()>
            <Hidden name="cluster" value=cluster /> <Hidden name="table" value=table /> <Hidden name="fields[rebuild]" value=rebuild.to_string() />
            <button>{if rebuild { "Plan a rebuild" } else { "Plan the refresh" }}</button>
        </ServerForm>
    }
    .into_any()
}

fn verdict(cluster: &str, stale: &Staleness) -> impl IntoView + use<> {
    let Staleness { table, stale_segments, unknown, in_error, unanswered, .. } = stale;
    let due = (*stale_segments > 0).then(|| {
        let lead = format!(
            "{} {} behind the config or schema.",
            count(*stale_segments, "segment"),
            agree(*stale_segments, "is", "are")
        );
        view! { <Notice tone=Tone::Warn lead=lead action=plan_button(cluster, table, false)>""</Notice> }
    });
    let doubt = (*unknown > 0).then(|| {
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        for (server, why) in unanswered {
            by_reason.entry(why.trim_end_matches('.')).or_default().push(server);
        }
        let why = words::list(by_reason.into_iter().map(|(why, servers)| format!("{} ({why})", words::list(servers))));
        view! { <Notice tone=Tone::Plain lead=format!("Nothing is known of {}.", count(*unknown, "replica"))>{format!("They are on {why}.")}</Notice> }
    });
    let fine = (stale_segments + unknown + in_error == 0).then(|| {
        let lead = if stale.groups.is_empty() {
            "Every loaded copy is current."
        } else {
            "Every loaded copy is as current as Pinot can make it."
        };
        view! { <Notice tone=Tone::Good lead=lead>""</Notice> }
    });
    view! { {due} {doubt} {fine} }
}

fn loaded(cluster: &str, stale: &Staleness) -> impl IntoView + use<> {
    let link =
        |segment: &String| view! { <a href=paths::segment(cluster, &stale.table, segment)>{segment.clone()}</a> };
    let row = |group: &StaleGroup| {
        view! {
            <tr>
                <td class="wrap">{group.reason.what.clone()}</td>
                <td><code>{or_dash(group.reason.column.clone(), |name| name)}</code></td>
                <td>{remedy_tag(group.reason.remedy)}</td>
                <td class="number">{number(group.replicas)}</td>
                {amount_cells(group.amount)}
                <td><details><summary>"Examples"</summary><ul class="subjects">{group.examples.iter().map(|name| view! { <li>{link(name)}</li> }).collect_view()}</ul></details></td>
            </tr>
        }
    };
    let rows = stale.groups.iter().map(row).collect_view();
    let groups = (!stale.groups.is_empty()).then(|| view! { <Table head=["Reason", "Column", "Remedy", "#Replicas", "#Segments", "#Size", "Which"]>{rows}</Table> });
    let rows = stale.errors.iter().map(|(segment, server)| view! { <tr><td class="name">{link(segment)}</td> <td class="dim">{server.clone()}</td></tr> }).collect_view();
    let errors = (stale.in_error > 0).then(|| view! { <Table head=["Replica in error", "Server"]>{rows}</Table> });
    let note = match stale.old_servers.is_empty() {
        true => "A server gives only its first reason for a segment. Consuming segments are not counted.".to_owned(),
        false => format!(
            "{} cannot say what is stale, so Decant compared columns, types, encodings and four kinds of index.",
            words::list(&stale.old_servers)
        ),
    };
    let facts = [
        ("Current", stale.current, "replicas"),
        ("Stale", stale.groups.iter().map(|group| group.replicas).sum(), "replicas"),
        ("In error", stale.in_error, "which no reload repairs"),
        ("Unknown", stale.unknown, "whose server did not say"),
    ];
    view! {
        <Panel title="Loaded copies, which answer queries" aside=view! { "As of " <Moment at=stale.as_of show=Show::Clock /> }.into_any()>
            {figures(facts)} {groups} {errors} <p class="note">{note}</p>
        </Panel>
    }
}

fn figures<const N: usize>(facts: [(&'static str, u64, &'static str); N]) -> impl IntoView {
    view! { <dl class="facts inside first">{facts.map(|(label, value, note)| view! { <Fact label=label value=number(value) note=note /> })}</dl> }
}

fn archives(cluster: &str, stale: &Staleness) -> impl IntoView + use<> {
    let (body, action) = match stale.archives.clone() {
        None => (view! { <Empty title="Their records have not been read yet." /> }.into_any(), None),
        Some(ages) => {
            let facts = [
                ("Current", ages.current, "rebuilt since the last change"),
                ("Older", ages.older, "than the last change"),
                ("Unknown", ages.unknown, "arrived since, from some config"),
            ];
            let body = view! {
                {figures(facts)}
                <p class="note">"The last change was on " <Moment at=ages.changed_at /> ". A server that downloads an old archive adds indexes and columns itself, so only a new data type needs a rebuild."</p>
            };
            (body.into_any(), (ages.older + ages.unknown > 0).then(|| plan_button(cluster, &stale.table, true)))
        }
    };
    view! { <Panel title="Archives in the deep store" aside=action.into_any()>{body}</Panel> }
}
