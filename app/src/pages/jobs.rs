//! The history of jobs.

use decant_jobs::{Job, JobFilter, JobState, now};
use decant_plan::words::{capitalised, duration};
use leptos::prelude::*;

use super::operations;
use crate::{
    islands::FilterForm,
    ui::{Empty, Header, JobTag, Moment, Search, Select, Table, options},
    web::{Page, PageResult, Section, Visit, paths},
};

const PAGE_SIZE: usize = 50;

pub async fn list(visit: Visit) -> PageResult {
    let text = |key| visit.query(key).map(str::to_owned);
    let filter = JobFilter {
        state: visit.query("state").and_then(JobState::parse),
        operation: text("operation"),
        cluster: text("cluster"),
        text: text("q"),
        before: text("before"),
        limit: Some(PAGE_SIZE as u32 + 1),
    };
    let mut jobs = visit.engine.jobs(&filter).await?;
    let clusters = visit.engine.clusters().await?.into_iter().map(|cluster| cluster.name).collect();
    let older = (jobs.len() > PAGE_SIZE).then(|| visit.with(&[("before", &jobs[PAGE_SIZE - 1].id)]));
    jobs.truncate(PAGE_SIZE);
    let asked = visit.engine.plans_awaiting_approval().await?;
    Ok(Page::new(Section::Jobs, "Jobs", move |visit| {
        let may_copy = visit.operates(&[]);
        let body = match (jobs.is_empty(), visit.with(&[]) == paths::at(paths::JOBS)) {
            (false, _) => table(jobs).into_any(),
            (true, true) => view! { <Empty title="No job has run yet.">{may_copy.then(|| view! { <a class="button primary" href=paths::at(paths::COPY)>"Copy a table"</a> })}</Empty> }.into_any(),
            (true, false) => view! { <Empty title="No job matches these filters."><a class="button" href=paths::at(paths::JOBS)>"Show all jobs"</a></Empty> }.into_any(),
        };
        view! {
            <Header title="Jobs" />
            <div id="asked" class="notices">{asked.into_iter().map(super::plan::approval::waiting).collect_view()}</div>
            {filters(filter, clusters)}
            <section class="panel">{body} {older.map(|href| view! { <footer class="actions"><a class="button" href=href>"Older jobs"</a></footer> })}</section>
        }
    }))
}

fn filters(filter: JobFilter, clusters: Vec<String>) -> impl IntoView {
    let states = options("Any state", JobState::ALL.map(|state| (state, capitalised(state.as_str()))));
    let operations = options("Any operation", operations::labels());
    let clusters = options("Any cluster", clusters.iter().map(|name| (name, name)));
    view! {
        <FilterForm>
            <Search label="Search by table or id" value=filter.text.unwrap_or_default() />
            <Select name="state" label="State" options=states selected=filter.state.map_or("", JobState::as_str) />
            <Select name="operation" label="Operation" options=operations selected=filter.operation.unwrap_or_default() />
            <Select name="cluster" label="Cluster" options=clusters selected=filter.cluster.unwrap_or_default() />
        </FilterForm>
    }
}

fn table(jobs: Vec<Job>) -> impl IntoView {
    let row = |job: Job| {
        let took = job.finished_at.map(|end| duration((end - job.started_at).num_seconds().unsigned_abs()));
        let so_far = || format!("{} so far", duration((now() - job.started_at).num_seconds().unsigned_abs()));
        view! {
            <tr>
                <td class="wrap"><a href=paths::job(&job.id)>{job.title.clone()}</a></td>
                <td><JobTag state=job.state /></td>
                <td class="dim"><Moment at=job.started_at /> " " {job.started_by.origin()}</td>
                <td class="number">{took.unwrap_or_else(so_far)}</td>
                <td class="dim"><code>{job.id.clone()}</code></td>
            </tr>
        }
    };
    view! { <Table head=["Job", "State", "Started", "#Took", "Id"]>{jobs.into_iter().map(row).collect_view()}</Table> }
}
