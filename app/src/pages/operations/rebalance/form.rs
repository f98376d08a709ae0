//! Choosing what to rebalance, and how.

use std::collections::BTreeMap;

use decant_jobs::{ClusterView, Error, operations::rebalance::OPERATION};
use decant_plan::{
    model::{
        Options,
        options::{Range, SETTINGS, Setting},
    },
    natural,
    operations::rebalance::{RebalanceDetail, RebalanceIntent, Scope},
    words::count,
};
use leptos::{prelude::*, server_fn::ServerFn};

use crate::{
    islands::Reply,
    pages::cluster,
    ui::{Choice, Field, Header, Hidden, Select, ServerForm},
    web::{PageResult, Section, Visit, act, paths},
};

const SCOPES: [(&str, &str); 3] = [("table", "One table"), ("tenant", "A whole tenant"), ("drain", "Drain a server")];

pub async fn show(visit: Visit) -> PageResult {
    let cluster_view = cluster::cluster_view(&visit).await?;
    if let Some(page) = cluster::waiting(&cluster_view, Section::Rebalance) {
        return Ok(page);
    }
    let earlier = match visit.query("plan") {
        Some(id) => Some(visit.engine.plan(id).await?).filter(|plan| plan.operation == OPERATION),
        None => None,
    };
    let intent = earlier.map(|plan| plan.detail::<RebalanceDetail>()).transpose()?.unwrap_or_default().intent;
    let linked = SCOPES.iter().find_map(|(scope, _)| Some((*scope, visit.filters.exact(scope)?.to_owned())));
    let (scope, chosen) = linked.unwrap_or_else(|| match intent.scope() {
        Scope::Table(name) => ("table", name.to_owned()),
        Scope::Tenant(name) => ("tenant", name.to_owned()),
        Scope::Drain(name) => ("drain", name.to_owned()),
    });
    Ok(cluster::page(cluster_view, Section::Rebalance, "Rebalance", move |visit, cluster_view| {
        let tab = |(key, label): (&str, &'static str)| view! { <a href=format!("{}?{key}=", visit.path) aria-current=(key == scope).then_some("page")>{label}</a> };
        view! {
            <Header title="Rebalance" trail=cluster::trail(cluster_view, &[]) />
            <div class="narrow">
                <nav class="subnav" aria-label="What to rebalance">{SCOPES.map(tab).collect_view()}</nav>
                {cluster::doubts(cluster_view)}
                {form(cluster_view, scope, chosen, intent)}
            </div>
        }
    }))
}

fn form(
    cluster_view: &ClusterView,
    scope: &'static str,
    chosen: String,
    intent: RebalanceIntent,
) -> impl IntoView + use<> {
    let picture = &cluster_view.picture;
    let cluster = cluster_view.cluster.clone();
    let same = |name: String| (name.clone(), name);
    let (label, hint, names): (_, _, Vec<_>) = match scope {
        "table" => (
            "Table",
            "Its replicas are spread over the servers that have its tags.",
            picture.tables.iter().map(|table| same(table.name.clone())).collect(),
        ),
        "tenant" => (
            "Tenant",
            "Every table that uses one of its server tags.",
            picture.tenants().into_iter().map(same).collect(),
        ),
        _ => {
            let held = |id: &String| (id.clone(), format!("{id} ({})", count(picture.load_of(id).replicas, "replica")));
            (
                "Server",
                "It loses its tags, and its tables are rebalanced until it is empty.",
                natural::sorted(picture.servers(), |server| &server.id).iter().map(|server| held(&server.id)).collect(),
            )
        }
    };
    let names = [(String::new(), "Choose…".to_owned())].into_iter().chain(names).collect();
    let parallel = (scope != "table").then(|| {
        let value = intent.parallel();
        view! {
            <Field label="Tables at once" hint="More is faster, and loads the servers more.">
                <input type="number" name="parallel" min="1" max="16" value=value required />
            </Field>
        }
    });
    let changed = intent.options.summary().is_some();
    let options = options(&intent.options);
    view! {
        <ServerForm action=PlanRebalance::PATH.to_owned()>
            <Hidden name="cluster" value=cluster /> <Hidden name="scope" value=scope />
            <section class="panel">
                <div class="fields"><Field label=label hint=hint><Select name="name" options=names selected=chosen /></Field> {parallel}</div>
                <details class="fold" open=changed><summary>"Pinot's options"</summary> {options}</details>
                <footer class="actions">
                    <span class="dim spacer">"The plan is a dry run. Nothing moves until you start it."</span>
                    <button class="primary">"Make the plan"</button>
                </footer>
            </section>
        </ServerForm>
    }
}

fn options(options: &Options) -> impl IntoView + use<> {
    let control = |setting: &Setting| {
        let name = format!("options[{}]", setting.name);
        let value = options.get(setting.name).to_owned();
        let label = setting.label;
        let hint = format!("{} ({})", setting.meaning, setting.name);
        match setting.range {
            Range::Flag => view! { <Choice kind="checkbox" name=name value="true" checked={value == "true"} label=label hint=hint /> }.into_any(),
            Range::OneOf(words) => {
                let words = words.iter().map(|word| (word.to_string(), word.to_string())).collect();
                view! { <Field label=label hint=hint><Select name=name options=words selected=value /></Field> }.into_any()
            }
            _ => view! { <Field label=label hint=hint><input name=name value=value inputmode="decimal" autocomplete="off" /></Field> }.into_any(),
        }
    };
    let group = |(title, settings): (&'static str, &[Setting])| view! { <div class="fields"><h3>{title}</h3> {settings.iter().map(control).collect_view()}</div> };
    SETTINGS.map(group).collect_view()
}

#[server(prefix = "/actions", endpoint = "rebalance/plan")]
async fn plan_rebalance(
    cluster: String,
    scope: String,
    #[server(default)] name: String,
    parallel: Option<u32>,
    #[server(default)] options: BTreeMap<String, String>,
) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move {
        let mut intent = RebalanceIntent { cluster, parallel, ..RebalanceIntent::default() };
        *match scope.as_str() {
            "tenant" => &mut intent.tenant,
            "drain" => &mut intent.drain,
            _ => &mut intent.table,
        } = Some(name);
        for setting in SETTINGS.iter().flat_map(|(_, settings)| *settings) {
            // A browser sends nothing for a box that is not ticked.
            let unsent = if setting.range == Range::Flag { "false" } else { setting.default };
            let value = options.get(setting.name).map(|value| value.trim()).filter(|value| !value.is_empty());
            intent.options = intent.options.set(setting.name, value.unwrap_or(unsent)).map_err(Error::Invalid)?;
        }
        Ok(Reply::Go(paths::plan(&engine.make_plan(&caller, OPERATION, serde_json::to_value(intent)?).await?.id)))
    })
    .await
}
