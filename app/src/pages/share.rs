//! Giving out and revoking read-only links, and the page behind one.

use decant_jobs::Share;
use leptos::{prelude::*, server_fn::ServerFn};

use super::{job, plan};
use crate::{
    islands::Reply,
    ui::{Hidden, Issued, Moment, Select, ServerForm},
    web::{PageResult, Visit, act, answer, fragment, paths},
};

const EXPIRIES: [(&str, &str); 5] = [
    ("1h", "Expires in an hour"),
    ("1d", "Expires in a day"),
    ("7d", "Expires in a week"),
    ("30d", "Expires in 30 days"),
    ("never", "Never expires"),
];

pub async fn show(visit: Visit) -> PageResult {
    match visit.engine.open_share(visit.param("token")).await? {
        Share { job_id: Some(id), .. } => job::page(&visit, &id).await,
        Share { plan_id, .. } => plan::page(&visit, &plan_id).await,
    }
}

/// `noun` is what `id` belongs to.
pub fn button(id: &str, noun: &'static str, shares: Vec<Share>) -> impl IntoView + use<> {
    let id = id.to_owned();
    let expiries = EXPIRIES.map(|(value, label)| (value.to_owned(), label.to_owned())).to_vec();
    let given = shares.into_iter().map(|Share { id, created_at, expires_at, .. }| {
        let end = expires_at.map_or("never expires".into_any(), |at| view! { "expires " <Moment at=at /> }.into_any());
        let key = format!("link-{id}");
        view! {
            <li id=key>
                <span>"Made " <Moment at=created_at /> ", " {end}</span>
                <ServerForm action=RevokeLink::PATH.to_owned()><Hidden name="link" value=id /> <button class="small">"Revoke"</button></ServerForm>
            </li>
        }
    });
    view! {
        <button type="button" popovertarget="share">"Share"</button>
        <dialog id="share" popover="auto" aria-label=format!("Share this {noun}")>
            <h2>{format!("Share this {noun}")}</h2>
            <p class="dim">{format!("Whoever has the link sees this {noun} as it changes, with secrets masked, and nothing else.")}</p>
            <ServerForm action=MakeLink::PATH.to_owned()>
                <Hidden name="id" value=id />
                <div class="filters"><Select name="expires" label="Expiry" options=expiries selected="7d" /> <button class="primary">"Make a link"</button></div>
            </ServerForm>
            <ul class="links-given">{given.collect_view()}</ul>
        </dialog>
    }
}

#[server(prefix = "/actions", endpoint = "shares/make")]
async fn make_link(id: String, expires: String) -> Result<Reply, ServerFnError> {
    answer(|exchange| async move {
        let (_, token) = exchange.console.engine.share(exchange.caller()?, &id, Some(&expires)).await?;
        Ok(fragment(|| view! { <Issued value=exchange.console.url(&paths::shared(&token)) /> }))
    })
    .await
}

#[server(prefix = "/actions", endpoint = "shares/revoke")]
async fn revoke_link(link: String) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move { engine.revoke_share(&caller, &link).await.map(|()| Reply::Refresh) }).await
}
