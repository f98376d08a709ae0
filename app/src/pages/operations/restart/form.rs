//! Choosing what to restart, and who does it.

use decant_jobs::{ClusterView, Named, RestartWay, Restarter, operations::restart::Restart};
use decant_plan::{
    model::Role,
    operations::restart::{RestartDetail, RestartIntent, tenants},
    words::{self, capitalised},
};
use leptos::{prelude::*, server_fn::ServerFn};

use crate::{
    islands::Reply,
    pages::cluster,
    ui::{Choice, Field, Header, Hidden, Select, ServerForm},
    web::{PageResult, Section, Visit, act, paths},
};

pub async fn show(visit: Visit) -> PageResult {
    let cluster_view = cluster::cluster_view(&visit).await?;
    if let Some(page) = cluster::waiting(&cluster_view, Section::Servers) {
        return Ok(page);
    }
    let restarters = Vec::from_iter(visit.engine.restarters_of(&cluster_view.cluster).cloned());
    let earlier = match visit.query("plan") {
        Some(id) => Some(visit.engine.plan(id).await?).filter(|plan| plan.operation == Restart::NAME),
        None => None,
    };
    let linked = visit.filters.exact("instances").map(str::to_owned);
    let intent = match earlier {
        Some(plan) => plan.detail::<RestartDetail>()?.intent,
        None => RestartIntent {
            by: restarters.first().map(|first| first.name.clone()),
            instances: Vec::from_iter(linked),
            ..Default::default()
        },
    };
    let is_named = !intent.instances.is_empty() || visit.query("choose") == Some("names");
    Ok(cluster::page(cluster_view, Section::Servers, "Restart", move |visit, cluster_view| {
        let cluster = cluster_view.cluster.clone();
        let which = if is_named { by_name(&intent) } else { by_role(cluster_view, &intent) };
        let who = who(&restarters, &intent);
        let limits = limits(&intent);
        view! {
            <Header title="Restart" trail=cluster::trail(cluster_view, &[]) />
            <div class="narrow">
                <nav class="subnav" aria-label="What to restart">
                    <a href=visit.path.clone() aria-current=(!is_named).then_some("page")>"The cluster, a role or a tenant"</a>
                    <a href=format!("{}?choose=names", visit.path) aria-current=is_named.then_some("page")>"Named instances"</a>
                </nav>
                {cluster::doubts(cluster_view)}
                <ServerForm action=PlanRestart::PATH.to_owned()>
                    <Hidden name="cluster" value=cluster />
                    <section class="panel">
                        {which} {who} {limits}
                        <footer class="actions">
                            <span class="dim spacer">"The plan is a dry run. Nothing restarts until you start it."</span>
                            <button class="primary">"Make the plan"</button>
                        </footer>
                    </section>
                </ServerForm>
            </div>
        }
    }))
}

fn by_name(intent: &RestartIntent) -> AnyView {
    let value = intent.instances.join(", ");
    view! {
        <div class="fields">
            <Field label="Instances" hint="Their ids, separated by commas."><input name="instances" value=value required autocomplete="off" /></Field>
        </div>
    }
    .into_any()
}

fn by_role(cluster_view: &ClusterView, intent: &RestartIntent) -> AnyView {
    let picture = &cluster_view.picture;
    let any = |label: &str| std::iter::once((String::new(), label.to_owned()));
    let present =
        Role::ALL.into_iter().map(|role| (role, picture.of_role(role).count())).filter(|(_, count)| *count > 0);
    let roles = present.map(|(role, count)| (words::key(role), format!("{}s ({count})", capitalised(role.noun()))));
    let roles = any("Every role").chain(roles).collect();
    let tenants = any("Every tenant")
        .chain(tenants(picture).into_iter().map(|name| (name.to_owned(), name.to_owned())))
        .collect();
    let (role, tenant) = (intent.role.map(words::key).unwrap_or_default(), intent.tenant.clone().unwrap_or_default());
    view! {
        <div class="fields">
            <Field label="Role" hint="Minions go first, then controllers, brokers and servers."><Select name="role" options=roles selected=role /></Field>
            <Field label="Tenant" hint="A tenant has brokers and servers."><Select name="tenant" options=tenants selected=tenant /></Field>
        </div>
    }
    .into_any()
}

fn who(restarters: &[Restarter], intent: &RestartIntent) -> AnyView {
    let choice = |restarter: &Restarter| {
        // A command's words may hold a secret.
        let hint = match &restarter.way {
            RestartWay::Command(_) => "Decant runs this command from its settings for each instance.".to_owned(),
            RestartWay::Kubernetes(access) => {
                format!("Decant evicts each pod from the namespace {}.", access.namespace)
            }
        };
        let name = restarter.name.clone();
        view! { <Choice name="by" value=name.clone() checked=intent.by.as_ref() == Some(&name) label=name hint=hint /> }
    };
    let hint = match restarters {
        [] => "The job says when each wave may restart. To have Decant do it, add a restarter to its settings.",
        _ => "The job says when each wave may restart, and notices that it has.",
    };
    let (choices, is_by_hand) = (restarters.iter().map(choice).collect_view(), intent.by.is_none());
    view! { <div class="fields"><h3>"Who restarts them"</h3> {choices} <Choice name="by" value="" checked=is_by_hand label="You" hint=hint /></div> }.into_any()
}

fn limits(intent: &RestartIntent) -> AnyView {
    let (most, minutes) = (intent.max_wave, intent.patience_seconds().div_ceil(60));
    view! {
        <details class="fold" open=most.is_some()>
            <summary>"Limits"</summary>
            <div class="fields">
                <Field label="Most instances in a wave" hint="Left empty, each wave is as large as is safe."><input type="number" name="max_wave" min="1" value=most /></Field>
                <Field label="Patience, in minutes" hint="The job halts if an instance comes no nearer to serving for this long.">
                    <input type="number" name="patience_minutes" min="1" max="1440" value=minutes required />
                </Field>
            </div>
        </details>
    }
    .into_any()
}

#[server(prefix = "/actions", endpoint = "restart/plan")]
async fn plan_restart(
    cluster: String,
    instances: Option<String>,
    #[server(default)] role: String,
    #[server(default)] tenant: String,
    #[server(default)] by: String,
    max_wave: Option<u32>,
    patience_minutes: Option<u32>,
) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move {
        let chosen = |text: String| Some(text).filter(|text| !text.is_empty());
        let unknown = || decant_jobs::Error::Invalid("Choose a role from the list.".to_owned());
        let intent = RestartIntent {
            cluster,
            instances: Vec::from_iter(instances),
            role: chosen(role)
                .map(|role| Role::ALL.into_iter().find(|one| one.noun() == role).ok_or_else(unknown))
                .transpose()?,
            tenant: chosen(tenant),
            by: chosen(by),
            max_wave,
            patience_seconds: patience_minutes.map(|minutes| u64::from(minutes) * 60),
        };
        Ok(Reply::Go(paths::plan(&engine.make_plan(&caller, Restart::NAME, serde_json::to_value(intent)?).await?.id)))
    })
    .await
}
