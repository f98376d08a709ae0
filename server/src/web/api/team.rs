//! Accounts and their tokens.

use decant_app::{
    Rule::{Admin, Viewer},
    paths,
};
use decant_jobs::{Account, ApiToken, Error, Role};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Api, Body, Call, clusters::Removed, shares::Revoked};

pub(super) fn add(api: Api) -> Api {
    api.add("GET /me", Viewer, "Who is asking", |call, ()| async move {
        Ok(Member { name: call.caller.name, role: call.caller.role })
    })
    .add("GET /accounts", Admin, "List the accounts", |call, ()| async move {
        call.engine.accounts.list(&call.caller).await
    })
    .add("POST /accounts", Admin, "Add a local account", |call, Body(Member { name, role })| async move {
        invite(&call, call.engine.accounts.add(&call.caller, &name, &role).await?).await
    })
    .add(
        "PUT /accounts/{name}/role",
        Admin,
        "Change a local account's role",
        |call, Body(RoleChange { role })| async move {
            call.engine.accounts.set_role(&call.caller, call.param("name"), &role).await
        },
    )
    .add(
        "POST /accounts/{name}/invitation",
        Admin,
        "Make a one-time link that sets a password",
        |call, ()| async move { invite(&call, call.engine.accounts.get(call.param("name")).await?).await },
    )
    .add("DELETE /accounts/{name}", Admin, "Remove an account, with its sessions and tokens", |call, ()| async move {
        call.engine.accounts.remove(&call.caller, call.param("name")).await?;
        Ok(Removed { removed: call.param("name").to_owned() })
    })
    .add("GET /tokens", Viewer, "List your API tokens, or all of them as an admin", |call, ()| async move {
        call.engine.accounts.tokens(&call.caller).await
    })
    .add("POST /tokens", Viewer, "Make an API token for yourself", make_token)
    .add("DELETE /tokens/{id}", Viewer, "Revoke an API token", |call, ()| async move {
        call.engine.accounts.revoke_token(&call.caller, call.param("id")).await?;
        Ok(Revoked { revoked: call.param("id").to_owned() })
    })
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Member {
    pub name: String,
    pub role: Role,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RoleChange {
    pub role: Role,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Invitation {
    #[serde(flatten)]
    pub account: Account,
    /// It works once, to set the account's password.
    pub url: String,
}

async fn invite(call: &Call, account: Account) -> Result<Invitation, Error> {
    let token = call.engine.accounts.invite(&call.caller, &account.name).await?;
    Ok(Invitation { account, url: call.console.url(&paths::welcome(&token)) })
}

#[derive(Serialize, Deserialize, JsonSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct TokenRequest {
    /// What the token is for
    pub label: String,
    /// Such as 12h, 90d or never [default: 30d]
    #[arg(long, value_name = "TIME")]
    pub expires: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct NewToken {
    #[serde(flatten)]
    pub record: ApiToken,
    /// It is shown only this once.
    pub token: String,
}

async fn make_token(call: Call, Body(TokenRequest { label, expires }): Body<TokenRequest>) -> Result<NewToken, Error> {
    let (record, token) =
        call.engine.accounts.make_token(&call.caller, &call.caller.name, &label, expires.as_deref()).await?;
    Ok(NewToken { record, token })
}
