//! Read-only links.

use decant_app::{
    Rule::{Operator, Viewer},
    paths,
};
use decant_jobs::{Error, Share};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Api, Body, Call, Filter};

pub(super) fn add(api: Api) -> Api {
    api.add("POST /shares", Operator, "Make a read-only link", create)
        .add("GET /shares", Viewer, "List the links that still work", |call, Filter(Subject { subject })| async move {
            call.engine.shares(&subject).await
        })
        .add("DELETE /shares/{id}", Operator, "Make a link stop working", |call, ()| async move {
            call.engine.revoke_share(&call.caller, call.param("id")).await?;
            Ok(Revoked { revoked: call.param("id").to_owned() })
        })
}

#[derive(Deserialize, JsonSchema)]
struct Subject {
    /// The id of a job or a plan.
    subject: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ShareRequest {
    /// The id of a job or a plan.
    pub subject: String,
    /// Such as `30m`, `12h` or `never`. The default is `7d`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Link {
    pub url: String,
    #[serde(flatten)]
    pub share: Share,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Revoked {
    pub revoked: String,
}

async fn create(call: Call, Body(request): Body<ShareRequest>) -> Result<Link, Error> {
    let (share, token) = call.engine.share(&call.caller, &request.subject, request.expires.as_deref()).await?;
    Ok(Link { url: call.console.url(&paths::shared(&token)), share })
}
