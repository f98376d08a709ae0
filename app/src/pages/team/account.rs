//! The visitor's own account: its tokens, its password, and signing out.

use decant_plan::words::capitalised;
use leptos::{prelude::*, server_fn::ServerFn};

use super::{
    sign_in::{new_password, require_same},
    tokens,
};
use crate::{
    islands::Reply,
    ui::{Field, Header, Notice, Panel, ServerForm, Tag, Tone},
    web::{Page, PageResult, Section, Visit, answer, cookies, fragment, paths},
};

pub async fn show(visit: Visit) -> PageResult {
    let accounts = &visit.engine.accounts;
    let caller = visit.caller()?;
    if caller.is_local() {
        return Ok(Page::redirect(paths::at(paths::PEOPLE)));
    }
    let account = accounts.get(&caller.name).await?;
    let mut held = accounts.tokens(caller).await?;
    held.retain(|token| token.account == account.name);
    let page = Page::new(Section::Account, "Your account", move |_| {
        let badge = view! { <Tag tone=Tone::Plain text=capitalised(&account.role.label()) /> }.into_any();
        let password = match account.external {
            true => {
                view! { <p class="dim">"Your password and your role come from the identity provider."</p> }.into_any()
            }
            false => password_form().into_any(),
        };
        view! {
            <Header title=account.name.clone() trail="Your account".into_any() badge=badge>
                <ServerForm action=EndSession::PATH.to_owned()><button>"Sign out"</button></ServerForm>
            </Header>
            <div class="narrow">{tokens::panel(held, account.external)} {password}</div>
        }
    });
    Ok(page.following(decant_jobs::Topic::Accounts))
}

fn password_form() -> impl IntoView {
    view! {
        <ServerForm action=ChangePassword::PATH.to_owned()>
            <Panel title="Password" aside="A change signs you out everywhere else".into_any()>
                <div class="fields pairs">
                    <Field label="Present password"><input type="password" name="old" required autocomplete="current-password" /></Field>
                    {new_password()}
                </div>
                <footer class="actions"><button>"Change the password"</button></footer>
            </Panel>
        </ServerForm>
    }
}

#[server(prefix = "/actions", endpoint = "account/password")]
async fn change_password(old: String, password: String, again: String) -> Result<Reply, ServerFnError> {
    answer(|exchange| async move {
        require_same(&password, &again)?;
        let session = exchange.console.engine.accounts.change_password(exchange.caller()?, &old, &password).await?;
        exchange.set_cookie(exchange.console.session_cookie(&session));
        Ok(fragment(|| view! { <Notice tone=Tone::Good lead="Your password is changed.">"Your other sessions have ended."</Notice> }))
    })
    .await
}

#[server(prefix = "/actions", endpoint = "session/end")]
async fn end_session() -> Result<Reply, ServerFnError> {
    answer(|exchange| async move {
        exchange.console.engine.accounts.sign_out(exchange.caller()?, &exchange.session()).await?;
        exchange.set_cookie(exchange.console.cookie(cookies::SESSION, "", 0));
        Ok(Reply::Go(paths::at(paths::SIGN_IN)))
    })
    .await
}
