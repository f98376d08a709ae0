//! Following and controlling jobs.

use decant_app::Rule::{Operator, Viewer};
use decant_jobs::{Error, Job, JobFilter, JobState};
use decant_plan::{Time, receipt::Receipt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Api, Body, Call, Download, Filter};

pub(super) fn add(api: Api) -> Api {
    api.add("GET /jobs", Viewer, "List jobs, newest first", list)
        .add("GET /jobs/{id}", Viewer, "Read a job", |call, ()| async move { job(&call).await })
        .add("GET /jobs/{id}/events", Viewer, "A job's log", |call, ()| async move { call.engine.events(&job(&call).await?.id).await })
        .add("GET /jobs/{id}/samples", Viewer, "A job's progress over time", |call, ()| async move {
            call.engine.samples(&job(&call).await?.id).await
        })
        .add("GET /jobs/{id}/receipt", Viewer, "What was checked when a job ended", receipt)
        .add("POST /jobs/{id}/pause", Operator, "Stop a job where it is", |call, ()| async move {
            call.engine.pause(&call.caller, call.param("id")).await
        })
        .add("POST /jobs/{id}/resume", Operator, "Continue a paused, failed or unverified job", |call, ()| async move {
            call.engine.resume(&call.caller, call.param("id")).await
        })
        .add("POST /jobs/{id}/cancel", Operator, "Stop a job for good", |call, ()| async move {
            call.engine.cancel(&call.caller, call.param("id")).await
        })
        .add("POST /jobs/{id}/remedy", Operator, "Carry out an action that a job offers", |call, Body(Remedy { action })| async move {
            call.engine.remedy(&call.caller, call.param("id"), &action).await
        })
}

async fn job(call: &Call) -> Result<Job, Error> {
    call.engine.job(call.param("id")).await
}

#[derive(Serialize, Deserialize, JsonSchema, clap::Args)]
pub struct JobQuery {
    /// Only jobs in this state
    #[arg(long)]
    state: Option<String>,
    /// Only jobs of this operation
    #[arg(long)]
    operation: Option<String>,
    /// Only jobs that touch this cluster
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// Only jobs with this in their title
    #[arg(long = "search", value_name = "TEXT")]
    q: Option<String>,
    /// Only the newest so many
    #[arg(long)]
    limit: Option<u32>,
}

async fn list(call: Call, Filter(query): Filter<JobQuery>) -> Result<Vec<Job>, Error> {
    let JobQuery { state, operation, cluster, q: text, limit } = query;
    let unknown = |state: &str| {
        Error::Invalid(format!(
            "A job cannot be {state:?}. States: {}.",
            JobState::ALL.map(JobState::as_str).join(", ")
        ))
    };
    let state = state.map(|state| JobState::parse(&state).ok_or_else(|| unknown(&state))).transpose()?;
    call.engine.jobs(&JobFilter { state, operation, cluster, text, limit, ..JobFilter::default() }).await
}

#[derive(Serialize, JsonSchema)]
struct ReceiptDocument {
    job: String,
    plan: String,
    title: String,
    state: JobState,
    started_at: Time,
    finished_at: Option<Time>,
    #[serde(flatten)]
    receipt: Receipt,
}

async fn receipt(call: Call, (): ()) -> Result<Download<ReceiptDocument>, Error> {
    let Job { id, plan_id: plan, title, state, started_at, finished_at, receipt, .. } = job(&call).await?;
    let receipt = receipt.ok_or_else(|| Error::NotFound(format!("Job {id} has no receipt yet.")))?;
    let name = format!("decant-receipt-{id}.json");
    Ok(Download(name, ReceiptDocument { job: id, plan, title, state, started_at, finished_at, receipt }))
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Remedy {
    /// The key of an action among the job's findings.
    pub action: String,
}
