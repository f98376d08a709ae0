//! What needs attention, each with what can be done about it.

use decant_plan::picture::{Alarm, Concern, Lead};
use leptos::prelude::*;

use crate::{
    pages::operations,
    ui::{Moment, Notice},
    web::{Visit, paths},
};

pub fn attention(visit: &Visit, cluster: &str, concerns: Vec<Concern>) -> impl IntoView + use<> {
    let notices = concerns.into_iter().map(|concern| concern_notice(visit, cluster, concern)).collect_view();
    view! { <div id="attention" class="notices">{notices}</div> }
}

pub fn concern_notice(visit: &Visit, cluster: &str, concern: Concern) -> AnyView {
    let href = Some(paths::lead(cluster, &concern.lead)).filter(|href| *href != visit.path);
    let look = href.map(|href| view! { <a class="button" href=href>{label(&concern.lead)}</a> });
    let remedy = operations::concern_action(cluster, &concern);
    let actions = view! { <div class="actions">{look} {remedy}</div> }.into_any();
    let since = concern.since.map(|at| view! { "Since " <Moment at=at /> ". " });
    let has_footnote = since.is_some() || concern.alarm.is_some();
    let footnote = has_footnote.then(|| view! { <small>{since} {concern.alarm.map(answer)}</small> });
    view! {
        <Notice tone=concern.severity.into() lead=format!("{}.", concern.title) action=actions>{concern.detail} {footnote}</Notice>
    }
    .into_any()
}

fn answer(Alarm { incident, acknowledged, silenced }: Alarm) -> impl IntoView {
    let text = match (silenced, acknowledged) {
        (Some(silence), _) => format!("Silenced by {}: {}", silence.by, silence.reason),
        (None, Some(remark)) => format!("Acknowledged by {}: {}", remark.by, remark.reason),
        (None, None) => "Acknowledge or silence".to_owned(),
    };
    view! { <a href=paths::incident(&incident)>{text}</a> }
}

fn label(lead: &Lead) -> &'static str {
    match lead {
        Lead::Refresh { .. } => "See why",
        Lead::Table { .. } => "See the table",
        Lead::Segments { .. } => "See the segments",
        Lead::Tables { .. } => "See the tables",
        Lead::Server { .. } => "See the server",
        Lead::Servers { .. } => "See the servers",
        Lead::Job { .. } => "See the job",
        Lead::Plan { .. } => "Review it",
        Lead::Rebalance { .. } => "Plan a rebalance",
        Lead::Snapshots => "See the snapshots",
        Lead::Connection => "See the connection",
    }
}
