//! Edits a table's config and schema, as a form or as JSON.

use decant_jobs::Error;
use decant_plan::{
    json_text,
    model::{Definition, TableConfig, split_table_name},
    operations::refresh::{MAX_PARALLEL, MAX_WAVE, RefreshDetail, RefreshIntent},
    secrets::MASK,
};
use leptos::{prelude::*, server_fn::ServerFn};
use serde_json::Value;

use super::columns::{self, Fields};
use crate::{
    islands::Reply,
    pages::{
        cluster::{self, table},
        edit_base,
    },
    ui::{Choice, Field, Header, Hidden, Panel, ServerForm, TextArea},
    web::{Page, PageResult, Section, Visit, act, paths},
};

/// The schema, and the config of the half that `table` names.
fn documents(mut definition: Definition, table: &str) -> Result<(Value, TableConfig), Error> {
    match split_table_name(table).1.and_then(|kind| definition.configs.remove(&kind)) {
        Some(config) => Ok((definition.schema, config)),
        None => Err(Error::NotFound(format!("There is no table {table:?}."))),
    }
}

pub async fn show(visit: Visit) -> PageResult {
    let table::Looked { cluster_view, table } = match table::look(&visit).await? {
        Ok(looked) => looked,
        Err(instead) => return Ok(instead),
    };
    let cluster = cluster_view.cluster.clone();
    let name = table.name.clone();
    let plan = visit.query("plan").map(str::to_owned);
    let draft = visit.engine.edit_definition(&cluster, table.raw_name(), plan.as_deref()).await?;
    let base = serde_json::to_string(&draft.base).map_err(Error::from)?;
    let (schema, config) = documents(draft.edited, &name)?;
    let earlier: Option<RefreshDetail> = match &plan {
        Some(id) => Some(visit.engine.plan(id).await?.detail()?),
        None => None,
    };
    let title = format!("Change {name}");
    let on = cluster.clone();
    let page = Page::new(Section::Refresh, title.clone(), move |visit| {
        let trail = cluster::trail(
            &cluster_view,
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
                    <Hidden name="base" value=base /> {body} {means}
                </ServerForm>
            </div>
        }
    });
    Ok(page.on_cluster(&on))
}

fn json(schema: &Value, config: &TableConfig, switch: AnyView) -> AnyView {
    let config = json_text::pretty(&config.0);
    let schema = json_text::pretty(schema);
    view! {
        <div class="columns even documents">
            <Panel title="Config" aside=format!("Leave {MASK} to keep a secret").into_any()><TextArea name="config" value=config rows=26 label="Config as JSON" /></Panel>
            <Panel title="Schema" aside=switch><TextArea name="schema" value=schema rows=26 label="Schema as JSON" /></Panel>
        </div>
    }
    .into_any()
}

fn means(earlier: Option<&RefreshDetail>) -> impl IntoView + use<> {
    let defaults = RefreshIntent::default();
    let wave = earlier.map_or(defaults.wave(), |plan| plan.wave);
    let parallel = earlier.map_or(defaults.parallel(), |plan| plan.parallel);
    let rebuilds = earlier.is_some_and(RefreshDetail::rebuilds);
    let asked = rebuilds && earlier.is_some_and(|plan| plan.conversions.is_empty());
    let backup = earlier.and_then(|plan| plan.backup_to.clone());
    let unsaved = rebuilds && backup.is_none();
    view! {
        <details class="consent when" open=rebuilds>
            <summary>"Rebuilding, backups and pace"</summary>
            <div class="fields">
                <Choice kind="checkbox" name="fields[rebuild]" value="true" checked=asked label="Rebuild the archives too" hint="Even where a reload would do. A new data type always does." />
                <Field label="Back the archives up to" hint="A store's name, a directory of the console, or s3://, gs:// or az://. Empty is its data directory."><input name="fields[backup]" value=backup autocomplete="off" /></Field>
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
    base: Option<String>,
    config: Option<String>,
    schema: Option<String>,
    wave: Option<u32>,
    parallel: Option<u32>,
    #[server(default)] fields: Fields,
) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move {
        let is_on = |key: &str| fields.get(key).is_some_and(|value| value == "true");
        let mut intent = RefreshIntent {
            cluster,
            table,
            base: edit_base(base)?,
            rebuild: is_on("rebuild"),
            no_backup: is_on("no_backup"),
            backup_to: fields.get("backup").cloned(),
            wave,
            parallel,
            ..Default::default()
        };
        for (field, text, slot) in [("config", config, &mut intent.config), ("schema", schema, &mut intent.schema)] {
            match text.as_deref().map(json_text::parse_with_line).transpose() {
                Ok(document) => *slot = document,
                Err((text, line)) => return Ok(Reply::ProblemAt { text, field: field.to_owned(), line }),
            }
        }
        let edits = columns::edits(&fields).map_err(Error::Invalid)?;
        if !edits.is_empty() {
            // The form's boxes say how the documents that it showed should be, and not those that are saved now.
            let shown = match &intent.base {
                Some(base) if plan.is_none() => base.clone(),
                _ => {
                    let raw_name = split_table_name(&intent.table).0;
                    engine.edit_definition(&intent.cluster, raw_name, plan.as_deref()).await?.edited
                }
            };
            let (mut schema, mut config) = documents(shown, &intent.table)?;
            for edit in edits {
                edit.apply(&mut schema, &mut config).map_err(Error::Invalid)?;
            }
            intent.schema = Some(schema);
            intent.config = Some(config.0);
        }
        Ok(Reply::Go(paths::plan(&engine.plan_refresh(&caller, intent, plan.as_deref()).await?.id)))
    })
    .await
}
