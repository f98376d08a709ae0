//! One job: how it stands, what it has done, and its receipt.

mod controls;
mod progress;
mod record;

use decant_jobs::{Job, JobState, Topic};
use decant_plan::receipt::Outcome;
use leptos::prelude::*;

use super::operations;
use crate::{
    ui::{Header, JobTag, Moment, Notice},
    web::{Page, PageResult, Section, Visit, paths},
};

pub async fn show(visit: Visit) -> PageResult {
    let engine = &visit.engine;
    let job = engine.job(visit.param("id")).await?;
    let (plan, events, samples) =
        (engine.plan(&job.plan_id).await?, engine.events(&job.id).await?, engine.samples(&job.id).await?);
    let (operation, left_behind, id) = (operations::view_of(&plan)?, engine.left_behind(&job)?, job.id.clone());
    let title = format!("{} · {}", decant_plan::words::capitalised(job.state.as_str()), job.title);
    let page = Page::new(Section::Jobs, title, move |visit| {
        let trail = view! {
            <a href=paths::JOBS>"Jobs"</a> {format!(" / {} · started ", job.id)} <Moment at=job.started_at />
            {format!(" {} · ", job.started_by.origin())} <a href=paths::plan(&job.plan_id)>"see the plan"</a>
        };
        let (extra, controls) = (operation.job_actions(&job), controls::buttons(&job, left_behind.clone()));
        view! {
            <Header title=job.title.clone() trail=trail.into_any() badge=view! { <span role="status"><JobTag state=job.state /></span> }.into_any()>
                {extra} {controls}
            </Header>
            {operation.stepper(&plan, true)}
            <div id="standing">{standing(&job, operation.achievement(), left_behind)}</div>
            {progress::facts(&job)}
            <div id="receipt">{job.receipt.clone().map(record::receipt)}</div>
            <div id="chart">{progress::chart(visit, &samples)}</div>
            <div class="columns even">{record::steps(&job)} {record::events(events)}</div>
        }
    });
    Ok(page.following(Topic::Job(&id)))
}

/// The one sentence that matters, unless the job is simply running.
fn standing(job: &Job, achievement: String, left_behind: String) -> Option<impl IntoView + use<>> {
    let message = job.message.clone().unwrap_or_default();
    let skipped = job.receipt.iter().flat_map(|receipt| receipt.with(Outcome::Skipped)).count();
    let (lead, text) = match job.state {
        JobState::Running => return None,
        JobState::Verified if skipped > 0 => {
            (achievement, "The receipt names what could not be compared as well.".to_owned())
        }
        JobState::Verified => (achievement, "Every check below was made after the last step.".to_owned()),
        JobState::Stalled => ("Nothing is moving.".to_owned(), message),
        JobState::Paused => ("Paused.".to_owned(), message),
        JobState::Cancelled => ("Cancelled.".to_owned(), message),
        JobState::Unverified => (message, "The receipt says why. Remove the cause, then verify again.".to_owned()),
        JobState::Failed => ("The job stopped.".to_owned(), format!("{message} {left_behind}")),
    };
    Some(view! { <Notice tone=job.state.into() lead=lead>{text}</Notice> })
}
