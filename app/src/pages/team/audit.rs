//! The audit log.

use decant_jobs::{Action, AuditEntry, AuditFilter, Caller, Role};
use leptos::prelude::*;

use crate::{
    islands::FilterForm,
    ui::{Empty, Header, Moment, Search, Select, Table, Tag, Tone, options},
    web::{Page, PageResult, Section, Visit, paths},
};

const PAGE_SIZE: usize = 100;

pub async fn show(visit: Visit) -> PageResult {
    let engine = &visit.engine;
    let caller = visit.caller()?;
    let [who, action, cluster, q, since, until] =
        ["who", "action", "cluster", "q", "since", "until"].map(|key| visit.query(key).map(str::to_owned));
    let before = visit.query("before").and_then(|text| text.parse().ok());
    let limit = Some(PAGE_SIZE as u32 + 1);
    let filter = AuditFilter { who, action, cluster, q, since, until, before, limit };
    let mut entries = engine.audit(caller, &filter).await?;
    let older =
        (entries.len() > PAGE_SIZE).then(|| visit.with(&[("before", &entries[PAGE_SIZE - 1].number.to_string())]));
    entries.truncate(PAGE_SIZE);
    let clusters = Vec::from_iter(engine.clusters().await?.into_iter().map(|cluster| cluster.name));
    Ok(Page::new(Section::Audit, "Audit log", move |visit| {
        let export = visit.moved_to(&paths::at(&format!("{}{}/export", paths::API, paths::AUDIT)), &[("before", "")]);
        let body = match (entries.is_empty(), visit.filters.0.is_empty()) {
            (false, _) => view! { <Table head=["When", "Who", "Did", "Clusters", "What"]>{entries.into_iter().map(row).collect_view()}</Table> }.into_any(),
            (true, true) => view! { <Empty title="Nothing has been done yet." /> }.into_any(),
            (true, false) => view! { <Empty title="No entry matches these filters."><a class="button" href=paths::at(paths::AUDIT)>"Show all entries"</a></Empty> }.into_any(),
        };
        view! {
            <Header title="Audit log"><a class="button" href=export download>"Export as CSV"</a></Header>
            {filters(filter, clusters)}
            <section class="panel stacked">{body} {older.map(|href| view! { <footer class="actions"><a class="button" href=href>"Older entries"</a></footer> })}</section>
        }
    }))
}

fn filters(
    AuditFilter { who, action, cluster, q, since, until, .. }: AuditFilter,
    clusters: Vec<String>,
) -> impl IntoView {
    let actions = options("Any action", Action::ALL);
    let clusters = options("Any cluster", clusters.iter().map(|name| (name, name)));
    view! {
        <FilterForm>
            <Search label="Search by table, call or id" value=q.unwrap_or_default() />
            <input name="who" aria-label="Who" placeholder="Who" size="12" value=who autocomplete="off" />
            <Select name="action" label="Action" options=actions selected=action.unwrap_or_default() />
            <Select name="cluster" label="Cluster" options=clusters selected=cluster.unwrap_or_default() />
            <label class="dim" title="A day in UTC">"From " <input type="date" name="since" value=since /></label>
            <label class="dim" title="A day in UTC">"to " <input type="date" name="until" value=until /></label>
        </FilterForm>
    }
}

fn row(AuditEntry { number, at, who, door, action, clusters, subject, text, status }: AuditEntry) -> impl IntoView {
    use Action::*;
    let href = match action {
        _ if subject.is_empty() => None,
        Planned | Asked | Approved | Declined => Some(paths::plan(&subject)),
        Started | Paused | Resumed | Cancelled | Remedied | Wrote => Some(paths::job(&subject)),
        Acknowledged | Silenced => Some(paths::incident(&subject)),
        _ => None,
    };
    let answer = (action == Wrote).then(|| match status {
        Some(status) => {
            view! { <Tag tone={if status < 300 { Tone::Good } else { Tone::Bad }} text=status.to_string() /> }
        }
        None => view! { <Tag tone=Tone::Warn text="No answer" /> },
    });
    let text = if action == Wrote { view! { <code>{text}</code> }.into_any() } else { text.into_any() };
    let origin = Caller { name: who.clone(), door, role: Role::Viewer }.origin();
    view! {
        <tr id=format!("entry-{number}")>
            <td class="dim"><Moment at=at /></td>
            <td title=origin>{who}</td>
            <td>{action.label()} " " {answer}</td>
            <td class="dim">{clusters.join(", ")}</td>
            <td class="wrap">{match href { Some(href) => view! { <a href=href>{text}</a> }.into_any(), None => text }}</td>
        </tr>
    }
}
