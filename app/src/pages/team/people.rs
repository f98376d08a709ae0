//! The accounts, their roles, and everybody's tokens.

use std::collections::BTreeMap;

use decant_jobs::{Account, Error, Role, Topic};
use decant_plan::words::capitalised;
use leptos::{prelude::*, server_fn::ServerFn};

use super::tokens;
use crate::{
    islands::Reply,
    ui::{Choice, Confirm, Empty, Field, Header, Hidden, Issued, Moment, Panel, ServerForm, Table},
    web::{Console, Page, PageResult, Section, Visit, act, answer, fragment, paths},
};

const SOME_CLUSTERS: &str = "some";
const ROLES: [(&str, &str, &str); 4] = [
    ("viewer", "Viewer", "Sees every cluster, plan and job."),
    (SOME_CLUSTERS, "Operator of some clusters", "Also plans, approves, runs and shares jobs on those."),
    ("operator", "Operator of all clusters", "The same on every cluster, future ones too."),
    ("admin", "Admin", "Also manages clusters and people, and reads the audit log."),
];

pub async fn show(visit: Visit) -> PageResult {
    let engine = &visit.engine;
    let caller = visit.caller()?;
    if caller.is_local() {
        return Ok(Page::new(Section::People, "People", |_| without_sign_in()));
    }
    let accounts = engine.accounts.list(caller).await?;
    let tokens = engine.accounts.tokens(caller).await?;
    let clusters = Vec::from_iter(engine.clusters().await?.into_iter().map(|cluster| cluster.name));
    let page = Page::new(Section::People, "People", move |_| {
        let rows = accounts.into_iter().map(|account| row(account, &clusters)).collect_view();
        let roles = roles(&Role::Viewer, &clusters);
        view! {
            <Header title="People">
                <button type="button" class="primary" popovertarget="add">"Add a person"</button>
                <dialog id="add" popover="auto" aria-label="Add a person">
                    <h2>"Add a person"</h2>
                    <ServerForm action=AddPerson::PATH.to_owned()>
                        <Field label="Name"><input name="name" required autocomplete="off" autocapitalize="none" spellcheck="false" /></Field>
                        {roles}
                        <div class="actions"><button class="primary">"Add, and make their link"</button></div>
                    </ServerForm>
                </dialog>
            </Header>
            <section class="panel stacked"><Table head=["Name", "Role", "Signs in", "Last signed in", "#Actions"]>{rows}</Table></section>
            <div id="tokens">{tokens::table(tokens).map(|table| view! { <Panel title="API tokens">{table}</Panel> })}</div>
        }
    });
    Ok(page.following(Topic::Accounts))
}

fn without_sign_in() -> impl IntoView {
    view! {
        <Header title="People" />
        <section class="panel">
            <Empty title="There are no accounts, so whoever has the key is an admin. Roles and approvals need sign-in.">
                <ServerForm action=BeginSignIn::PATH.to_owned()><button class="primary">"Make the first admin"</button></ServerForm>
            </Empty>
        </section>
    }
}

fn row(Account { name, role, external, signed_in_at, .. }: Account, clusters: &[String]) -> impl IntoView + use<> {
    let id = format!("change-{name}");
    let fields = roles(&role, clusters);
    let hidden = |name: String| view! { <Hidden name="name" value=name /> };
    let changed = hidden(name.clone());
    let removed = hidden(name.clone());
    let change = (!external).then(|| {
        view! {
            <button type="button" popovertarget=id.clone()>"Change"</button>
            <dialog id=id.clone() popover="auto" aria-label=format!("Change {name}")>
                <h2>{format!("Change {name}")}</h2>
                <ServerForm action=ChangePerson::PATH.to_owned()>
                    {changed} {fields}
                    <div class="actions">
                        <button class="primary last">"Save the role"</button>
                        <button name="button" value="link">"Make a password link"</button>
                    </div>
                </ServerForm>
            </dialog>
        }
    });
    let effect = match external {
        true => "Their sessions and tokens end. They can sign in again for as long as one of their groups has a role.",
        false => "Their sessions and tokens end. What they did stays in the history and the audit log.",
    };
    view! {
        <tr id=format!("account-{name}")>
            <td>{name.clone()}</td>
            <td class="wrap">{capitalised(&role.label())}</td>
            <td class="dim">{if external { "Through the provider" } else { "With a password" }}</td>
            <td class="dim">{signed_in_at.map_or("Not yet".into_any(), |at| view! { <Moment at=at /> }.into_any())}</td>
            <td>
                <div class="actions in-row">
                    {change}
                    <Confirm id=format!("remove-{name}") label="Remove" question=format!("Remove {name}?") yes="Remove the account" action=RemovePerson::PATH>
                        <p>{effect}</p> {removed}
                    </Confirm>
                </div>
            </td>
        </tr>
    }
}

fn roles(role: &Role, clusters: &[String]) -> impl IntoView + use<> {
    let (chosen, operated) = match role {
        Role::OperatorOf(names) => (SOME_CLUSTERS.to_owned(), names.clone()),
        other => (other.to_string(), Vec::new()),
    };
    // A cluster that is no longer registered stays on offer, so that saving does not drop it unseen.
    let names =
        std::collections::BTreeSet::from_iter(clusters.iter().map(|name| name.to_lowercase()).chain(operated.clone()));
    let tick = |name: &String| {
        view! { <label class="choice"><input type="checkbox" name=format!("clusters[_{name}]") value=name.clone() checked=operated.contains(name) /> {name.clone()}</label> }
    };
    let choice = |(value, label, hint): (&'static str, &'static str, &'static str)| {
        let ticks = (value == SOME_CLUSTERS)
            .then(|| view! { <div class="ticks">{names.iter().map(tick).collect_view()}</div> });
        view! { <Choice name="role" value=value label=label hint=hint checked={value == chosen} anonymous=true /> {ticks} }
    };
    view! { <fieldset class="roles"><legend>"Role"</legend> {ROLES.map(choice).collect_view()}</fieldset> }
}

fn chosen_role(role: &str, clusters: BTreeMap<String, String>) -> Result<Role, Error> {
    match role {
        SOME_CLUSTERS if clusters.is_empty() => Err("Tick the clusters that they operate.".to_owned()),
        SOME_CLUSTERS => format!("operator:{}", Vec::from_iter(clusters.into_values()).join(",")).parse(),
        other => other.parse(),
    }
    .map_err(Error::Invalid)
}

fn invitation(console: &Console, name: &str, token: &str) -> Reply {
    let note = format!("With it, {name} chooses a password. It works once, within three days.");
    fragment(|| view! { <Issued value=console.url(&paths::welcome(token)) note=note /> })
}

#[server(prefix = "/actions", endpoint = "people/begin")]
async fn begin_sign_in() -> Result<Reply, ServerFnError> {
    act(|engine, _| async move {
        Ok(engine
            .accounts
            .invite_first_admin()
            .await?
            .map_or(Reply::Refresh, |token| Reply::Go(paths::welcome(&token))))
    })
    .await
}

#[server(prefix = "/actions", endpoint = "people/add")]
async fn add_person(
    name: String,
    role: String,
    #[server(default)] clusters: BTreeMap<String, String>,
) -> Result<Reply, ServerFnError> {
    answer(|exchange| async move {
        let accounts = &exchange.console.engine.accounts;
        let caller = exchange.caller()?;
        let name = accounts.add(caller, &name, &chosen_role(&role, clusters)?).await?.name;
        Ok(invitation(&exchange.console, &name, &accounts.invite(caller, &name).await?))
    })
    .await
}

#[server(prefix = "/actions", endpoint = "people/change")]
async fn change_person(
    name: String,
    role: String,
    #[server(default)] clusters: BTreeMap<String, String>,
    #[server(default)] button: String,
) -> Result<Reply, ServerFnError> {
    answer(|exchange| async move {
        let accounts = &exchange.console.engine.accounts;
        let caller = exchange.caller()?;
        match &*button {
            "link" => Ok(invitation(&exchange.console, &name, &accounts.invite(caller, &name).await?)),
            _ => accounts.set_role(caller, &name, &chosen_role(&role, clusters)?).await.map(|_| Reply::Refresh),
        }
    })
    .await
}

#[server(prefix = "/actions", endpoint = "people/remove")]
async fn remove_person(name: String) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move { engine.accounts.remove(&caller, &name).await.map(|()| Reply::Refresh) }).await
}
