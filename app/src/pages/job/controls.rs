//! Pausing, resuming and cancelling a job.

use decant_jobs::{Channel, Job, JobState};
use decant_plan::finding::Action;
use leptos::{prelude::*, server_fn::ServerFn};

use crate::{
    islands::Reply,
    ui::{Confirm, Hidden, ServerForm},
    web::{act, paths},
};

pub fn buttons(job: &Job, left_behind: String) -> impl IntoView + use<> {
    let button = |action: &str, class: &'static str, label: &'static str| {
        let id = job.id.clone();
        view! { <ServerForm action=action.to_owned()><Hidden name="job" value=id /> <button class=class>{label}</button></ServerForm> }
    };
    let resume_label = match job.state {
        JobState::Paused => "Resume",
        _ if job.receipt.is_some() => "Verify again",
        _ => "Resume from this step",
    };
    let id = job.id.clone();
    let cancel = job.state.is_open().then(|| {
        view! {
            <Confirm id="cancel" label="Cancel" question="Cancel this job for good?" yes="Cancel the job" action=CancelJob::PATH>
                <p>{left_behind}</p>
                <Hidden name="job" value=id />
            </Confirm>
        }
    });
    let class = if job.state == JobState::Verified { "button primary" } else { "button" };
    view! {
        {(job.state.is_active() && job.started_by.door != Channel::Pinot).then(|| button(PauseJob::PATH, "", "Pause"))}
        {cancel}
        {job.receipt.is_some().then(|| view! { <a class=class href=paths::receipt(&job.id) download>"Download the receipt"</a> })}
        {(job.state.can_resume() && job.started_by.door != Channel::Pinot).then(|| button(ResumeJob::PATH, "primary", resume_label))}
    }
}

pub fn remedy(job: &str, Action { key, label, .. }: Action) -> impl IntoView + use<> {
    let job = job.to_owned();
    view! {
        <ServerForm action=ApplyRemedy::PATH.to_owned()>
            <Hidden name="job" value=job /> <Hidden name="key" value=key /> <button>{label}</button>
        </ServerForm>
    }
}

#[server(prefix = "/actions", endpoint = "jobs/remedy")]
async fn apply_remedy(job: String, key: String) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move { engine.remedy(&caller, &job, &key).await.map(|_| Reply::Refresh) }).await
}

#[server(prefix = "/actions", endpoint = "jobs/pause")]
async fn pause_job(job: String) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move { engine.pause(&caller, &job).await.map(|_| Reply::Refresh) }).await
}

#[server(prefix = "/actions", endpoint = "jobs/resume")]
async fn resume_job(job: String) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move { engine.resume(&caller, &job).await.map(|_| Reply::Refresh) }).await
}

#[server(prefix = "/actions", endpoint = "jobs/cancel")]
async fn cancel_job(job: String) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move { engine.cancel(&caller, &job).await.map(|_| Reply::Refresh) }).await
}
