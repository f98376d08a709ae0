//! Signing in, giving the key, and choosing a password through a one-time link.

use decant_jobs::{Error, SHORTEST_PASSWORD};
use leptos::{prelude::*, server_fn::ServerFn};

use crate::{
    islands::Reply,
    ui::{Field, Hidden, ServerForm},
    web::{Page, PageResult, Section, Visit, answer, paths},
};

pub async fn show(visit: Visit) -> PageResult {
    let next = paths::own_or_start(visit.query("next").unwrap_or_default());
    if visit.caller().is_ok() {
        return Ok(Page::redirect(next));
    }
    let is_empty = !visit.engine.accounts.any().await? && visit.console.provider.is_none();
    if is_empty && visit.console.has_key {
        return Ok(Page::new(Section::Outside, "Enter the key", move |_| key_form(next)));
    }
    Ok(Page::new(Section::Outside, "Sign in", move |visit| {
        let provider = visit.console.provider.as_ref().map(|name| {
            let href = paths::filtered(paths::at(paths::PROVIDER), "next", &next);
            view! { <a class="button primary" href=href>{format!("Sign in with {name}")}</a> <p class="or">"or with a local account"</p> }
        });
        let class = provider.is_none().then_some("primary");
        let first = is_empty.then(|| {
            view! {
                <p class="notice plain">
                    <span>"There is no account yet. Open the link that Decant printed when it started, or run " <code>"decant data admin NAME"</code> " on its host, with its " <code>"--config"</code> " or " <code>"--data"</code> "."</span>
                </p>
            }
        });
        view! {
            <section class="panel gate">
                <h1>"Sign in"</h1>
                {first} {provider}
                <ServerForm action=BeginSession::PATH.to_owned()>
                    <Hidden name="next" value=next />
                    <Field label="Name"><input name="name" required autocomplete="username" autocapitalize="none" spellcheck="false" /></Field>
                    <Field label="Password"><input type="password" name="password" required autocomplete="current-password" /></Field>
                    <button class=class>"Sign in"</button>
                </ServerForm>
            </section>
        }
    }))
}

fn key_form(next: String) -> impl IntoView {
    view! {
        <section class="panel gate">
            <h1>"Enter the key"</h1>
            <p class="dim">"Open the link that " <code>"decant serve"</code> " printed, or paste its key here. " <code>"decant key"</code> " prints both again."</p>
            <form action=paths::at(paths::ENTER)>
                <Hidden name="next" value=next />
                <Field label="Key"><input type="password" name="key" required autocomplete="off" /></Field>
                <button class="primary">"Open Decant"</button>
            </form>
        </section>
    }
}

/// A new password, typed twice.
pub fn new_password() -> impl IntoView {
    view! {
        <Field label="New password" hint=format!("At least {SHORTEST_PASSWORD} characters.")>
            <input type="password" name="password" required minlength=SHORTEST_PASSWORD autocomplete="new-password" />
        </Field>
        <Field label="The same again"><input type="password" name="again" required autocomplete="new-password" /></Field>
    }
}

pub fn require_same(password: &str, again: &str) -> Result<(), Error> {
    if password == again {
        Ok(())
    } else {
        Err(Error::Invalid("The two passwords differ. Type them again.".to_owned()))
    }
}

pub async fn welcome(visit: Visit) -> PageResult {
    let token = visit.param("token").to_owned();
    let name = visit.engine.accounts.invited(&token).await?;
    let (title, lead, button) = match name {
        Some(_) => ("Choose your password", "This link works once.", "Save and sign in"),
        None => ("Make the first admin", "From then on, everybody must sign in.", "Make the account"),
    };
    Ok(Page::new(Section::Outside, title, move |_| {
        let fixed = name.is_some();
        view! {
            <section class="panel gate">
                <h1>{title}</h1>
                <p class="dim">{lead}</p>
                <ServerForm action=AcceptInvitation::PATH.to_owned()>
                    <Hidden name="token" value=token />
                    <Field label="Name"><input name="name" value=name readonly=fixed required autocomplete="username" autocapitalize="none" spellcheck="false" /></Field>
                    {new_password()}
                    <button class="primary">{button}</button>
                </ServerForm>
            </section>
        }
    }))
}

#[server(prefix = "/actions", endpoint = "session/begin")]
async fn begin_session(
    name: String,
    password: String,
    #[server(default)] next: String,
) -> Result<Reply, ServerFnError> {
    answer(|exchange| async move {
        let session = exchange.console.engine.accounts.sign_in(&name, &password, exchange.peer).await?;
        exchange.set_cookie(exchange.console.session_cookie(&session));
        Ok(Reply::Go(paths::own_or_start(&next)))
    })
    .await
}

#[server(prefix = "/actions", endpoint = "session/welcome")]
async fn accept_invitation(
    token: String,
    name: String,
    password: String,
    again: String,
) -> Result<Reply, ServerFnError> {
    answer(|exchange| async move {
        require_same(&password, &again)?;
        let session =
            exchange.console.engine.accounts.accept_invitation(&token, &name, &password, exchange.peer).await?;
        exchange.set_cookie(exchange.console.session_cookie(&session));
        Ok(Reply::Go(paths::at("/")))
    })
    .await
}
