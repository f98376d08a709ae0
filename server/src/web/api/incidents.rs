//! Incidents, and what people say about them.

use decant_app::Rule::{Operator, Viewer};
use decant_jobs::Answer;
use decant_plan::Time;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Api, Body, Filter};

#[derive(Deserialize, JsonSchema)]
struct Older {
    /// Of the past ones, those that opened before this.
    before: Option<Time>,
}

pub(super) fn add(api: Api) -> Api {
    api.add(
        "GET /clusters/{cluster}/incidents",
        Viewer,
        "Open and past incidents",
        |call, Filter(Older { before })| async move { call.engine.incidents(call.param("cluster"), before).await },
    )
    .add("GET /incidents/{id}", Viewer, "One incident", |call, ()| async move {
        call.engine.incident(call.param("id")).await
    })
    .add(
        "POST /incidents/{id}/answer",
        Operator,
        "Acknowledge or silence an incident",
        |call, Body::<Answer>(answer)| async move {
            call.engine.answer_incident(&call.caller, call.param("id"), &answer).await
        },
    )
}
