//! A cluster's open incidents, then its past ones.

use decant_jobs::{Incidents, PAST_INCIDENTS_A_PAGE, Topic, now};
use decant_plan::{Time, checks::incidents::Incident};
use leptos::prelude::*;

use super::{lasted, state_tag};
use crate::{
    ui::{Empty, Header, Moment, Panel, Table},
    web::{Page, PageResult, Section, Visit, paths},
};

const MOST_OPEN: usize = 100;

pub async fn show(visit: Visit) -> PageResult {
    let cluster = visit.engine.cluster(visit.param("cluster")).await?.name;
    let before = visit.query("before").and_then(|text| Time::from_timestamp_millis(text.parse().ok()?));
    let Incidents { mut open, past } = visit.engine.incidents(&cluster, before).await?;
    let unshown = open.len().saturating_sub(MOST_OPEN);
    open.truncate(MOST_OPEN);
    let oldest = past.get(PAST_INCIDENTS_A_PAGE as usize - 1);
    let older = oldest.map(|oldest| visit.with(&[("before", &oldest.opened_at.timestamp_millis().to_string())]));
    let trail = view! { <a href=paths::overview(&cluster)>{cluster.clone()}</a> }.into_any();
    let page = Page::new(Section::Incidents, format!("Incidents · {cluster}"), move |_| {
        view! {
            <Header title="Incidents" trail=trail />
            <Panel title="Open">
                {table(&open, "No incident is open.")}
                {(unshown > 0).then(|| view! { <p class="note">{format!("Worst first. {unshown} more are not shown.")}</p> })}
            </Panel>
            <Panel title="Past">
                {table(&past, "No incident has cleared yet.")}
                {older.map(|href| view! { <footer class="actions"><a class="button" href=href>"Older incidents"</a></footer> })}
            </Panel>
        }
    });
    Ok(page.on_cluster(&cluster).following(Topic::Incidents(&cluster)))
}

fn table(incidents: &[Incident], if_none: &'static str) -> AnyView {
    if incidents.is_empty() {
        return view! { <Empty title=if_none /> }.into_any();
    }
    let row = |incident: &Incident| {
        view! {
            <tr id=format!("incident-{}", incident.id)>
                <td class="wrap"><a href=paths::incident(&incident.id)>{incident.title()}</a> <small>{incident.standing(now())}</small></td>
                <td>{state_tag(incident)}</td>
                <td class="dim"><Moment at=incident.opened_at /></td>
                <td class="dim">{lasted(incident)}</td>
            </tr>
        }
    };
    let rows = incidents.iter().map(row).collect_view();
    view! { <div class="stacked"><Table head=["What", "State", "Began", "Lasted"]>{rows}</Table></div> }.into_any()
}
