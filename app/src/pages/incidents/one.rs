//! One incident. An alert's link leads here.

use decant_jobs::{Answer, Topic, now};
use decant_plan::{checks::incidents::Incident, picture::Concern, words::count};
use leptos::{prelude::*, server_fn::ServerFn};

use super::{lasted, state_tag};
use crate::{
    islands::Reply,
    pages::cluster::concern_notice,
    ui::{Field, Header, Hidden, Moment, Notice, Panel, Select, ServerForm, Table, Tone},
    web::{Page, PageResult, Section, Visit, act, paths},
};

const MOST_CONCERNS: usize = 20;
const SILENCES: [(&str, &str); 5] = [
    ("", "No, only acknowledge it"),
    ("1h", "For an hour"),
    ("8h", "For 8 hours"),
    ("1d", "For a day"),
    ("7d", "For a week"),
];

pub async fn show(visit: Visit) -> PageResult {
    let incident = visit.engine.incident(visit.param("id")).await?;
    let cluster = incident.cluster.clone();
    let page = Page::new(Section::Incidents, incident.title(), move |visit| {
        let cluster = &incident.cluster;
        let trail = view! { <a href=paths::overview(cluster)>{cluster.clone()}</a> " / " <a href=paths::incidents(cluster)>"Incidents"</a> };
        view! {
            <Header title=incident.title() trail=trail.into_any() badge=state_tag(&incident) />
            <div id="concerns" class="notices">{concerns(visit, &incident)}</div>
            <div class="columns"><div id="history">{history(&incident)}</div> <div id="answer">{answer(&incident)}</div></div>
        }
    });
    Ok(page.on_cluster(&cluster).following(Topic::Incidents(&cluster)).following(Topic::Cluster(&cluster)))
}

fn concerns(visit: &Visit, incident: &Incident) -> impl IntoView + use<> {
    let mut members = Vec::from_iter(&incident.concerns);
    members.sort_by_key(|member| {
        (member.gone_since.is_some(), member.concern != *incident.lead(), member.concern.severity)
    });
    let unshown = members.len().saturating_sub(MOST_CONCERNS);
    let notices = members.into_iter().take(MOST_CONCERNS).map(|member| {
        let concern = Concern { since: member.concern.since.or(Some(member.seen_from)), ..member.concern.clone() };
        match member.gone_since {
            None => concern_notice(visit, &incident.cluster, concern),
            Some(at) => view! {
                <Notice tone=Tone::Plain lead=format!("{}.", concern.title)>{concern.detail} <small>"Ended " <Moment at=at /> "."</small></Notice>
            }
            .into_any(),
        }
    });
    let rest = (unshown > 0).then(|| view! { <p class="dim">{format!("And {}.", count(unshown, "more concern"))}</p> });
    view! { {notices.collect_view()} {rest} }
}

fn history(incident: &Incident) -> impl IntoView + use<> {
    let mut events = vec![(incident.opened_at, "Noticed".to_owned())];
    events.extend(incident.paged.map(|paged| (paged.at, "Paged".to_owned())));
    events.extend(
        incident
            .acknowledged
            .iter()
            .map(|remark| (remark.at, format!("Acknowledged by {}: {}", remark.by, remark.reason))),
    );
    for silence in incident.silenced.iter() {
        events.push((silence.at, format!("Silenced by {}: {}", silence.by, silence.reason)));
        events.extend(
            silence
                .until
                .map(|until| (until, if until > now() { "The silence ends" } else { "The silence ended" }.to_owned())),
        );
    }
    events.extend(incident.cleared_at.map(|at| (at, "Cleared".to_owned())));
    events.sort_by_key(|(at, _)| *at);
    let rows = events
        .into_iter()
        .map(|(at, text)| view! { <tr><td class="dim"><Moment at=at /></td><td class="wrap">{text}</td></tr> });
    let rows = rows.collect_view();
    let lasted = format!("{} {}", if incident.cleared_at.is_some() { "Lasted" } else { "Open for" }, lasted(incident));
    view! { <Panel title="History" aside=lasted.into_any()><Table head=["When", "What"]>{rows}</Table></Panel> }
}

fn answer(incident: &Incident) -> Option<AnyView> {
    let id = incident.id.clone();
    if incident.silence(now()).is_some() {
        let form = view! {
            <ServerForm action=AnswerIncident::PATH.to_owned()>
                <Hidden name="id" value=id /> <Hidden name="ends_silence" value="true" />
                <Panel title="Silenced">
                    <p class="note">"It pages nobody for now, also if it gets worse or comes back."</p>
                    <footer class="actions"><span class="spacer"></span> <button>"End the silence"</button></footer>
                </Panel>
            </ServerForm>
        };
        return Some(form.into_any());
    }
    let silences = Vec::from_iter(SILENCES.map(|(value, label)| (value.to_owned(), label.to_owned())));
    let form = view! {
        <ServerForm action=AnswerIncident::PATH.to_owned()>
            <Hidden name="id" value=id />
            <Panel title="Acknowledge or silence">
                <div class="fields">
                    <Field label="Reason" hint="Whoever looks next sees this, with your name."><input name="reason" required maxlength="500" autocomplete="off" /></Field>
                    <Field label="Silence it" hint="An acknowledged incident pages again if it gets worse. A silenced one pages again when its time is up.">
                        <Select name="duration" options=silences selected="" />
                    </Field>
                </div>
                <footer class="actions"><span class="spacer"></span> <button class="primary">"Save"</button></footer>
            </Panel>
        </ServerForm>
    };
    incident.cleared_at.is_none().then(|| form.into_any())
}

#[server(prefix = "/actions", endpoint = "incidents/answer")]
async fn answer_incident(
    id: String,
    #[server(default)] reason: String,
    #[server(default)] duration: String,
    #[server(default)] ends_silence: bool,
) -> Result<Reply, ServerFnError> {
    let answer = match () {
        () if ends_silence => Answer::Unsilence,
        () if duration.is_empty() => Answer::Acknowledge { reason },
        () => Answer::Silence { reason, duration },
    };
    act(|engine, caller| async move { engine.answer_incident(&caller, &id, &answer).await.map(|_| Reply::Refresh) })
        .await
}
