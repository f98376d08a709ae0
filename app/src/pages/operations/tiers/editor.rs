//! The page around the policy editor.

use std::collections::BTreeMap;

use decant_jobs::{
    Error,
    operations::tiers::{OPERATION, PolicyDraft},
};
use decant_plan::{
    json_text,
    model::{Options, options},
    operations::tiers::{MAX_WAVE, TiersIntent},
};
use leptos::{prelude::*, server_fn::ServerFn};

use crate::{
    islands::{Reply, operations::tiers::TierEditor},
    pages::{
        cluster::{self, table},
        edit_base,
    },
    ui::{Field, Header, Hidden, ServerForm},
    web::{PageResult, Section, Visit, act, paths},
};

pub async fn show(visit: Visit) -> PageResult {
    let looked = match table::look(&visit).await? {
        Ok(looked) => looked,
        Err(instead) => return Ok(instead),
    };
    // The preview needs every segment's record.
    let cluster_view = visit.engine.watch_table(&looked.cluster_view.cluster, &looked.table.name, None).await?;
    let table = cluster_view.picture.one_table(&looked.table.name).map_err(Error::NotFound)?.clone();
    let PolicyDraft { summary, base, policy, overrides } =
        visit.engine.edit_tiers(&cluster_view, &table, visit.query("plan")).await?;
    let overrides = overrides.into_iter().map(|(tier, settings)| (tier, json_text::pretty(&settings))).collect();
    let tiers = policy.as_array().cloned().unwrap_or_default();
    let title = format!("Tier policy of {}", table.name);
    let cluster = cluster_view.cluster.clone();
    let name = table.name.clone();
    let page = crate::web::Page::new(Section::Tiers, title.clone(), move |_| {
        let trail = cluster::trail(
            &cluster_view,
            &[(&name, paths::table(&cluster, &name)), ("Tiers", paths::tiers(&cluster, &name))],
        );
        let wave = TiersIntent::default().wave();
        view! {
            <Header title=title trail=trail><button form="start" class="primary">"Make the plan"</button></Header>
            <div data-keep>
                <ServerForm id="start" action=PlanTiers::PATH.to_owned()>
                    <Hidden name="cluster" value=cluster /> <Hidden name="table" value=name /> <Hidden name="base" value=base.to_string() />
                    <TierEditor summary=summary tiers=tiers overrides=overrides />
                    <details class="consent when">
                        <summary>"Pace of the moves"</summary>
                        <div class="fields">
                            <Field label="Replicas that a server gets in one step" hint="Empty is no limit."><input name="batch" inputmode="numeric" /></Field>
                            <Field label="Replicas that change directory at once"><input type="number" name="wave" min="1" max=MAX_WAVE value=wave /></Field>
                        </div>
                    </details>
                </ServerForm>
            </div>
        }
    });
    Ok(page.on_cluster(&looked.cluster_view.cluster))
}

/// Without a policy, plans the moves that the saved one asks for.
#[server(prefix = "/actions", endpoint = "tiers/plan")]
pub async fn plan_tiers(
    cluster: String,
    table: String,
    base: Option<String>,
    policy: Option<String>,
    overrides: Option<String>,
    #[server(default)] batch: String,
    wave: Option<u32>,
) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move {
        let read_overrides = |text: String| {
            let typed: BTreeMap<String, String> = serde_json::from_str(&text).unwrap_or_default();
            let read = |(tier, text): (String, String)| {
                json_text::parse(&text)
                    .map_err(|why| format!("The overrides of {tier}: {why}"))
                    .map(|settings| (tier, settings))
            };
            typed.into_iter().filter(|(_, text)| !text.trim().is_empty()).map(read).collect::<Result<_, _>>()
        };
        let intent = TiersIntent {
            policy: policy.as_deref().map(json_text::parse).transpose().map_err(Error::Invalid)?,
            overrides: overrides.map(read_overrides).transpose().map_err(Error::Invalid)?,
            options: Options::default()
                .set(options::BATCH, if batch.trim().is_empty() { "-1" } else { &batch })
                .map_err(Error::Invalid)?,
            base: edit_base(base)?,
            cluster,
            table,
            wave,
        };
        Ok(Reply::Go(paths::plan(&engine.make_plan(&caller, OPERATION, serde_json::to_value(intent)?).await?.id)))
    })
    .await
}
