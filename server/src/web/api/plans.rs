//! Making, approving and starting plans.

use std::borrow::Cow;

use decant_app::Rule::{Operator, Viewer};
use decant_jobs::{Approval, Error, Plan};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Api, Body, Call};

pub(super) fn add(api: Api) -> Api {
    api.add("POST /plans", Operator, "Plan an operation, which changes nothing", |call, Body(PlanRequest { operation, intent })| async move {
        PlanAnswer::of(&call, call.engine.make_plan(&call.caller, &operation, intent).await?).await
    })
    .add("GET /plans/{id}", Viewer, "Read a plan", |call, ()| async move {
        PlanAnswer::of(&call, call.engine.plan(call.param("id")).await?).await
    })
    .add("POST /plans/{id}/again", Operator, "Plan the same again, from the clusters as they are", |call, ()| async move {
        PlanAnswer::of(&call, call.engine.plan_again(&call.caller, call.param("id")).await?).await
    })
    .add("POST /plans/{id}/ask", Operator, "Ask for a second person's approval", |call, ()| async move {
        PlanAnswer::of(&call, call.engine.ask_for_approval(&call.caller, call.param("id")).await?).await
    })
    .add("POST /plans/{id}/approve", Operator, "Approve what somebody else has asked for", |call, ()| async move {
        PlanAnswer::of(&call, call.engine.approve(&call.caller, call.param("id")).await?).await
    })
    .add("POST /plans/{id}/decline", Operator, "Decline a request, or withdraw it or its approval", |call, ()| async move {
        PlanAnswer::of(&call, call.engine.decline(&call.caller, call.param("id")).await?).await
    })
    .add("POST /plans/{id}/start", Operator, "Start a plan as a job", |call, Body(consent)| async move {
        call.engine.start(&call.caller, call.param("id"), &consent).await
    })
    .add("GET /approvals", Viewer, "List the plans that wait for approval", |call, ()| async move {
        let waiting = call.engine.plans_awaiting_approval().await?;
        futures::future::try_join_all(waiting.into_iter().map(|(plan, _)| PlanAnswer::of(&call, plan))).await
    })
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlanRequest {
    pub operation: String,
    pub intent: Value,
}

impl JsonSchema for PlanRequest {
    fn schema_name() -> Cow<'static, str> {
        "PlanRequest".into()
    }

    fn json_schema(schemas: &mut SchemaGenerator) -> Schema {
        let mut requests = Vec::new();
        for (name, intent) in decant_jobs::operations::intent_schemas(schemas) {
            let properties = json!({"operation": {"const": name}, "intent": intent});
            let required = ["operation", "intent"];
            requests.push(json!({"title": name, "type": "object", "required": required, "properties": properties}));
        }
        json_schema!({"oneOf": requests})
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct PlanAnswer {
    /// `planned` or `blocked`.
    pub state: String,
    #[serde(flatten)]
    pub plan: Plan,
    /// Null if the plan needs none.
    pub approval: Option<Approval>,
    /// The id of the job that it was started as.
    pub job: Option<String>,
}

impl PlanAnswer {
    pub(super) async fn of(call: &Call, plan: Plan) -> Result<Self, Error> {
        Ok(Self {
            state: if plan.is_blocked() { "blocked" } else { "planned" }.to_owned(),
            approval: call.engine.approval(&plan).await?,
            job: call.engine.job_of_plan(&plan.id).await?.map(|job| job.id),
            plan,
        })
    }
}
