//! Making, listing and revoking API tokens.

use decant_jobs::ApiToken;
use leptos::{prelude::*, server_fn::ServerFn};

use crate::{
    islands::Reply,
    ui::{Field, Hidden, Issued, Moment, Panel, Select, ServerForm, Table},
    web::{act, fragment},
};

const EXPIRIES: [(&str, &str); 5] =
    [("1d", "In a day"), ("7d", "In a week"), ("30d", "In 30 days"), ("365d", "In a year"), ("never", "Never")];
/// How many of those an account of the identity provider may choose.
const EXTERNAL_EXPIRIES: usize = 3;

pub fn table(tokens: Vec<ApiToken>) -> Option<impl IntoView> {
    let row = |ApiToken { id, account, label, created_at, expires_at }| {
        let key = format!("token-{id}");
        let name = format!("Revoke {label}");
        view! {
            <tr id=key>
                <td class="wrap">{label}</td>
                <td>{account}</td>
                <td class="dim"><Moment at=created_at /></td>
                <td class="dim">{expires_at.map_or("Never".into_any(), |at| view! { <Moment at=at /> }.into_any())}</td>
                <td class="number">
                    <ServerForm action=RevokeToken::PATH.to_owned()><Hidden name="id" value=id /> <button class="small" aria-label=name>"Revoke"</button></ServerForm>
                </td>
            </tr>
        }
    };
    (!tokens.is_empty())
        .then(|| view! { <Table head=["For", "Account", "Made", "Expires", "#Action"]>{tokens.into_iter().map(row).collect_view()}</Table> })
}

pub fn panel(tokens: Vec<ApiToken>, external: bool) -> impl IntoView {
    let expiries = EXPIRIES.iter().take(if external { EXTERNAL_EXPIRIES } else { EXPIRIES.len() });
    let expiries = Vec::from_iter(expiries.map(|(value, label)| ((*value).to_owned(), (*label).to_owned())));
    view! {
        <Panel title="API tokens" aside="Each acts as you, with your role".into_any()>
            <div id="tokens">{table(tokens)}</div>
            <ServerForm action=MakeToken::PATH.to_owned()>
                <div class="fields inline">
                    <Field label="What it is for"><input name="label" required maxlength="80" placeholder="Nightly top-up" autocomplete="off" /></Field>
                    <Field label="Expires"><Select name="expires" options=expiries selected="30d" /></Field>
                    <button class="primary">"Make a token"</button>
                </div>
            </ServerForm>
        </Panel>
    }
}

#[server(prefix = "/actions", endpoint = "tokens/make")]
async fn make_token(label: String, expires: String) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move {
        let (_, token) = engine.accounts.make_token(&caller, &caller.name, &label, Some(&expires)).await?;
        Ok(fragment(|| view! { <Issued value=token note="Commands read it from DECANT_TOKEN." /> }))
    })
    .await
}

#[server(prefix = "/actions", endpoint = "tokens/revoke")]
async fn revoke_token(id: String) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move { engine.accounts.revoke_token(&caller, &id).await.map(|()| Reply::Refresh) }).await
}
