//! Edits a table's config and schema, as a form or as JSON.

use decant_jobs::{Engine, Error};
use decant_plan::{
    json_text,
    model::{TableConfig, split_table_name},
    refresh::{MAX_PARALLEL, MAX_WAVE, RefreshDetail, RefreshIntent},
    secrets::MASK,
};
use leptos::{prelude::*, server_fn::ServerFn};
use serde_json::Value;

use super::columns::{self, Fields};
use crate::{
    islands::Reply,
    pages::cluster::{self, table},
    ui::{Choice, Field, Header, Hidden, Panel, ServerForm, TextArea},
    web::{Page, PageResult, Section, Visit, act, paths},
};

async fn documents(
    engine: &Engine,
    cluster: &str,
    table: &str,
    plan: Option<&str>,
) -> Result<(Value, TableConfig), Error> {
    let (raw, kind) = split_table_name(table);
    let mut definition = engine.edit_definition(cluster, raw, plan).await?;
    let config = kind.and_then(|kind| definition.configs.remove(&kind));
    Ok((definition.schema, config.ok_or_else(|| Error::NotFound(format!("There is no table {table:?}.")))?))
}

pub async fn show(visit: Visit) -> PageResult {
    let table::Looked { sight, table } = match table::look(&visit).await? {
        Ok(looked) => looked,
        Err(instead) => return Ok(instead),
    };
    let (cluster, name, plan) = (sight.cluster.clone(), table.name.clone(), visit.query("plan").map(str::to_owned));
    let (schema, config) = documents(&visit.engine, &cluster, &name, plan.as_deref()).await?;
    let earlier: Option<RefreshDetail> = match &plan {
        Some(id) => Some(visit.engine.plan(id).await?.detail()?),
        None => None,
    };
    let (title, on) = (format!("Change {name}"), cluster.clone());
    let page = Page::new(Section::Refresh, title.clone(), move |visit| {
        let trail = cluster::trail(
            &sight,
            &[(&name, paths::table(&cluster, &name)), ("Config and schema", paths::config(&cluster, &name))],
        );
        let is_json = visit.query("view") == Some("json");
        // Another address, since the two are not kept in step while typing.
        let other = visit.with(&[("view", if is_json { "" } else { "json" })]);
        let switch = view! { <a class="button" href=other>{if is_json { "Use the form instead" } else { "Edit as JSON instead" }}</a> }.into_any();
        let body = if is_json { json(&schema, &config, switch) } else { columns::form(&schema, &config, switch) };
        let means = means(earlier.as_ref());
        view! {
            <Header title=title trail=trail><button form="start" class="primary">"Make the plan"</button></Header>
            <div data-keep>
                <ServerForm id="start" action=PlanRefresh::PATH.to_owned()>
                    <Hidden name="cluster" value=cluster /> <Hidden name="table" value=name /> {plan.map(|id| view! { <Hidden name="plan" value=id /> })}
                    {body} {means}
                </ServerForm>
            </div>
        }
    });
    Ok(page.on_cluster(&on))
}

fn json(schema: &Value, config: &TableConfig, switch: AnyView) -> AnyView {
    let (config, schema) = (json_text::pretty(&config.0), json_text::pretty(schema));
    view! {
        <div class="columns even documents">
            <Panel title="Config" aside=format!("Leave {MASK} to keep a secret").into_any()><TextArea name="config" value=config rows=26 label="Config as JSON" /></Panel>
            <Panel title="Schema" aside=switch><TextArea name="schema" value=schema rows=26 label="Schema as JSON" /></Panel>
        </div>
    }
    .into_any()
}

fn means(earlier: Option<&RefreshDetail>) -> impl IntoView + use<> {
    let (defaults, rebuilds) = (RefreshIntent::default(), earlier.is_some_and(RefreshDetail::rebuilds));
    let (wave, parallel) = earlier.map_or((defaults.wave(), defaults.parallel()), |own| (own.wave, own.parallel));
    let (asked, backup) = (
        rebuilds && earlier.is_some_and(|own| own.conversions.is_empty()),
        earlier.and_then(|own| own.backup_to.clone()),
    );
    let unsaved = rebuilds && backup.is_none();
    view! {
        <details class="consent when" open=rebuilds>
            <summary>"Rebuilding, backups and pace"</summary>
            <div class="fields">
                <Choice kind="checkbox" name="fields[rebuild]" value="true" checked=asked label="Rebuild the archives too" hint="Even where a reload would do. A new data type always does." />
                <Field label="Back the archives up to" hint="A directory of the console, or s3://, gs:// or az://. Empty is its data directory."><input name="fields[backup]" value=backup autocomplete="off" /></Field>
                <Choice kind="checkbox" name="fields[no_backup]" value="true" checked=unsaved label="Make no backup" hint="A rebuild then cannot be undone." />
                <Field label="Replicas that reload at once"><input type="number" name="wave" min="1" max=MAX_WAVE value=wave required /></Field>
                <Field label="Segments that are rebuilt at once"><input type="number" name="parallel" min="1" max=MAX_PARALLEL value=parallel required /></Field>
            </div>
        </details>
    }
}

/// With neither JSON nor columns, plans for what is stale already.
#[server(prefix = "/actions", endpoint = "refresh/plan")]
#[allow(clippy::too_many_arguments, reason = "they are the form's fields")]
pub async fn plan_refresh(
    cluster: String,
    table: String,
    plan: Option<String>,
    config: Option<String>,
    schema: Option<String>,
    wave: Option<u32>,
    parallel: Option<u32>,
    #[server(default)] fields: Fields,
) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move {
        let is_on = |key: &str| fields.get(key).is_some_and(|value| value == "true");
        let (rebuild, no_backup, backup_to) = (is_on("rebuild"), is_on("no_backup"), fields.get("backup").cloned());
        let mut intent =
            RefreshIntent { cluster, table, rebuild, no_backup, backup_to, wave, parallel, ..Default::default() };
        for (field, text, slot) in [("config", config, &mut intent.config), ("schema", schema, &mut intent.schema)] {
            match text.as_deref().map(json_text::parse_with_line).transpose() {
                Ok(document) => *slot = document,
                Err((text, line)) => return Ok(Reply::ProblemAt { text, field: field.to_owned(), line }),
            }
        }
        let edits = columns::edits(&fields).map_err(Error::Invalid)?;
        if !edits.is_empty() {
            let (mut schema, mut config) = documents(&engine, &intent.cluster, &intent.table, plan.as_deref()).await?;
            edits.iter().try_for_each(|edit| edit.apply(&mut schema, &mut config)).map_err(Error::Invalid)?;
            (intent.schema, intent.config) = (Some(schema), Some(config.0));
        }
        Ok(Reply::Go(paths::plan(&engine.plan_refresh(&caller, intent, plan.as_deref()).await?.id)))
    })
    .await
}
