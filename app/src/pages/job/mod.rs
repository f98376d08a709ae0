//! One job: how it stands, what it has done, and its receipt.

mod controls;
mod probes;
mod progress;
mod record;

use decant_jobs::{Channel, Job, JobState, Topic, schedule::Schedule};
use decant_plan::{
    finding::Finding,
    receipt::Outcome,
    words::{count, number},
};
use leptos::prelude::*;

use super::{operation_view::OperationView, operations, share};
use crate::{
    ui::{FindingNotice, Header, JobTag, Moment, Notice, Tone},
    web::{Page, PageResult, Section, Visit, paths},
};

pub async fn show(visit: Visit) -> PageResult {
    page(&visit, visit.param("id")).await
}

pub async fn page(visit: &Visit, id: &str) -> PageResult {
    let engine = &visit.engine;
    let job = engine.job(id).await?;
    let shares = engine.shares(&job.id).await?;
    let clusters = job.clusters.clone();
    let plan = engine.plan(&job.plan_id).await?;
    let events = engine.events(&job.id).await?;
    let samples = engine.samples(&job.id).await?;
    let operation = operations::view_of(&plan)?;
    let left_behind = engine.left_behind(&job)?;
    let id = job.id.clone();
    let title = format!("{} · {}", decant_plan::words::capitalised(job.state.as_str()), job.title);
    let moved = job
        .progress
        .as_ref()
        .filter(|progress| progress.total > 0)
        .map(|progress| format!("{} of {} done.", number(progress.done), count(progress.total, &progress.unit)));
    let summary = moved
        .into_iter()
        .chain(job.message.clone())
        .chain(operation.superseded(&job).or((job.state == JobState::Verified).then(|| operation.achievement())));
    let summary = summary.collect::<Vec<_>>().join(" ");
    let page = Page::new(Section::Jobs, title, move |visit| {
        let is_signed_in = !visit.is_shared();
        let to_plan = (is_signed_in && job.started_by.door != Channel::Pinot)
            .then(|| view! { " · " <a href=paths::plan(&job.plan_id)>"see the plan"</a> });
        let trail = view! {
            {visit.link(paths::at(paths::JOBS), "Jobs")} {format!(" / {} · started ", job.id)} <Moment at=job.started_at />
            {format!(" {}", job.started_by.origin())} {to_plan}
        };
        let sharing = visit.operates(&job.clusters).then(|| share::button(&job.id, "job", shares));
        let actions = is_signed_in
            .then(|| view! { {sharing} {operation.job_actions(&job)} {controls::buttons(&job, left_behind.clone())} });
        let general = || (progress::facts(&job).into_any(), progress::chart(visit, &samples).into_any());
        let (facts, charts) = operation.progress(visit, &job, &samples).unwrap_or_else(general);
        let obstacle = |finding: &Finding| {
            let action =
                finding.action.clone().filter(|_| is_signed_in).map(|action| controls::remedy(&job.id, action));
            view! { <FindingNotice finding=finding.clone() action=Some(action.into_any()) /> }
        };
        view! {
            <Header title=job.title.clone() trail=trail.into_any() badge=view! { <span role="status"><JobTag state=job.state /></span> }.into_any()>
                {actions}
            </Header>
            {operation.stepper(&plan, true).filter(|_| is_signed_in)}
            <div id="standing" class="notices">
                {job.obstacles().map(obstacle).collect_view()} {standing(&job, operation.as_ref(), left_behind)}
            </div>
            {facts}
            <div id="guide">{operation.guide(visit, &job)}</div>
            <div id="receipt">{job.receipt.clone().map(record::receipt)}</div>
            <div id="chart">{charts}</div>
            <div id="probes">{probes::chart(visit, &job)}</div>
            <div class="columns even">{record::steps(&job)} {record::events(events)}</div>
        }
    });
    Ok(page.summarised(summary).on_clusters(clusters).following(Topic::Job(&id)).following(Topic::Shares(&id)))
}

/// The one sentence that matters, unless the job is simply running.
fn standing(job: &Job, operation: &dyn OperationView, left_behind: String) -> Option<impl IntoView + use<>> {
    let achievement = operation.achievement();
    let measured = operation.measured(job);
    let message = job.message.clone().unwrap_or_default();
    let skipped = job.receipt.iter().flat_map(|receipt| receipt.with(Outcome::Skipped)).count();
    let superseded = operation.superseded(job);
    let tone = if superseded.is_some() { Tone::Plain } else { job.state.into() };
    let (lead, text) = match job.state {
        _ if superseded.is_some() => ("Undone.".to_owned(), superseded.unwrap_or_default()),
        JobState::Running | JobState::Waiting => return None,
        JobState::Stalled if job.obstacles().next().is_some() => return None,
        JobState::Verified if skipped > 0 => {
            (achievement, "The receipt names what could not be compared as well.".to_owned())
        }
        JobState::Verified => {
            (achievement, measured.unwrap_or("Every check below was made after the last step.".to_owned()))
        }
        JobState::Stalled => ("Nothing is moving.".to_owned(), message),
        JobState::Paused => ("Paused.".to_owned(), message),
        JobState::Scheduled => match &job.schedule {
            Some(Schedule::Window(window)) => (format!("Waiting for its window, {window}."), message),
            _ => ("Waiting for its time.".to_owned(), message),
        },
        JobState::Cancelled => ("Cancelled.".to_owned(), message),
        JobState::Unverified => (message, "The receipt says why. Remove the cause, then verify again.".to_owned()),
        JobState::Failed if job.obstacles().any(|obstacle| message.starts_with(&obstacle.title)) => {
            ("The job stopped.".to_owned(), left_behind)
        }
        JobState::Failed => ("The job stopped.".to_owned(), format!("{message} {left_behind}")),
    };
    Some(view! { <Notice tone=tone lead=lead>{text}</Notice> })
}
