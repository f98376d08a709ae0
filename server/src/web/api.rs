//! The JSON API that the command line uses. Each route is one call to the engine.

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    body::Bytes,
    extract::{Path, Query, State},
    http::header,
    response::{IntoResponse, Response},
    routing::{delete, get, post},
};
use decant_jobs::{Caller, Cluster, Engine, Error, Job, JobFilter, JobState, Plan, probe::Report};
use decant_plan::{compare::Comparison, json_text, secrets::mask_text, words};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

pub(super) type Shared = State<Arc<Engine>>;
pub(super) type Answer<T> = Result<Json<T>, ApiError>;

pub fn routes(engine: Arc<Engine>) -> Router {
    Router::new()
        .route("/clusters", get(clusters).post(add_cluster))
        .route("/clusters/{name}", delete(remove_cluster))
        .route("/compare", post(compare))
        .route("/plans", post(make_plan))
        .route("/plans/{id}", get(plan))
        .route("/plans/{id}/start", post(start))
        .route("/jobs", get(jobs))
        .route("/jobs/{id}", get(job))
        .route("/jobs/{id}/receipt", get(receipt))
        .route("/jobs/{id}/{action}", post(control))
        .route("/jobs/{id}/remedy", post(remedy))
        .merge(super::picture::routes())
        .merge(super::replace::routes())
        .merge(super::shares::routes())
        .fallback(|| async { ApiError(Error::NotFound("The API has no such route.".to_owned())) })
        .with_state(engine)
}

pub(super) struct ApiError(Error);

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (decant_app::http_status(&self.0), Json(json!({"error": self.0.to_string()}))).into_response()
    }
}

/// Reads a body whatever its content type says. An empty one is an empty object.
pub(super) fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Error> {
    let value = if body.is_empty() {
        json!({})
    } else {
        json_text::parse(&String::from_utf8_lossy(body)).map_err(Error::Invalid)?
    };
    serde_json::from_value(value)
        .map_err(|error| Error::Invalid(format!("The request cannot be read: {}.", mask_text(&error.to_string()))))
}

async fn clusters(State(engine): Shared) -> Answer<Vec<Cluster>> {
    Ok(Json(engine.clusters().await?))
}

#[derive(Serialize, Deserialize)]
pub struct AddedCluster {
    #[serde(flatten)]
    pub cluster: Cluster,
    pub connection: Report,
}

async fn add_cluster(State(engine): Shared, body: Bytes) -> Answer<AddedCluster> {
    let (cluster, connection) = engine.save_cluster(&parse(&body)?, false).await?;
    Ok(Json(AddedCluster { cluster, connection }))
}

async fn remove_cluster(State(engine): Shared, Path(name): Path<String>) -> Answer<Value> {
    engine.remove_cluster(&name).await?;
    Ok(Json(json!({"removed": name})))
}

async fn compare(State(engine): Shared, body: Bytes) -> Answer<Comparison> {
    Ok(Json(engine.compare(&parse(&body)?).await?))
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlanRequest {
    pub operation: String,
    pub intent: Value,
}

#[derive(Serialize, Deserialize)]
pub struct PlanAnswer {
    /// `planned` or `blocked`.
    pub state: String,
    #[serde(flatten)]
    pub plan: Plan,
}

fn plan_answer(plan: Plan) -> Answer<PlanAnswer> {
    Ok(Json(PlanAnswer { state: if plan.is_blocked() { "blocked" } else { "planned" }.to_owned(), plan }))
}

async fn make_plan(State(engine): Shared, Extension(caller): Extension<Caller>, body: Bytes) -> Answer<PlanAnswer> {
    let PlanRequest { operation, intent } = parse(&body)?;
    plan_answer(engine.make_plan(&caller, &operation, intent).await?)
}

async fn plan(State(engine): Shared, Path(id): Path<String>) -> Answer<PlanAnswer> {
    plan_answer(engine.plan(&id).await?)
}

async fn start(
    State(engine): Shared,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    body: Bytes,
) -> Answer<Job> {
    Ok(Json(engine.start(&caller, &id, &parse(&body)?).await?))
}

#[derive(Serialize, Deserialize, clap::Args)]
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
    /// Only the newest so many
    #[arg(long)]
    limit: Option<u32>,
}

async fn jobs(State(engine): Shared, Query(query): Query<JobQuery>) -> Answer<Vec<Job>> {
    let JobQuery { state, operation, cluster, limit } = query;
    let unknown = |state: &str| {
        Error::Invalid(format!(
            "A job cannot be {state:?}. States: {}.",
            JobState::ALL.map(JobState::as_str).join(", ")
        ))
    };
    let state = state.map(|state| JobState::parse(&state).ok_or_else(|| unknown(&state))).transpose()?;
    Ok(Json(engine.jobs(&JobFilter { state, operation, cluster, limit, ..JobFilter::default() }).await?))
}

async fn job(State(engine): Shared, Path(id): Path<String>) -> Answer<Job> {
    Ok(Json(engine.job(&id).await?))
}

async fn receipt(State(engine): Shared, Path(id): Path<String>) -> Result<impl IntoResponse, ApiError> {
    let Job { id, plan_id, title, state, started_at, finished_at, receipt, .. } = engine.job(&id).await?;
    let receipt = receipt.ok_or_else(|| Error::NotFound(format!("Job {id} has no receipt yet.")))?;
    let document = json!({
        "job": id, "plan": plan_id, "title": title, "state": state, "started_at": started_at, "finished_at": finished_at,
        "checked_at": receipt.checked_at, "checks": receipt.checks,
    });
    let download = format!("attachment; filename=\"decant-receipt-{id}.json\"");
    Ok((
        [(header::CONTENT_TYPE, "application/json".to_owned()), (header::CONTENT_DISPOSITION, download)],
        json_text::pretty(&document) + "\n",
    ))
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Remedy {
    /// The key of an action among the job's findings.
    pub action: String,
}

async fn remedy(
    State(engine): Shared,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    body: Bytes,
) -> Answer<Job> {
    Ok(Json(engine.remedy(&caller, &id, &parse::<Remedy>(&body)?.action).await?))
}

async fn control(
    State(engine): Shared,
    Extension(caller): Extension<Caller>,
    Path((id, action)): Path<(String, String)>,
) -> Answer<Job> {
    Ok(Json(match action.as_str() {
        "pause" => engine.pause(&caller, &id).await?,
        "resume" => engine.resume(&caller, &id).await?,
        "cancel" => engine.cancel(&caller, &id).await?,
        _ => Err(Error::NotFound(format!("A job knows the actions {}.", words::list(["pause", "resume", "cancel"]))))?,
    }))
}
