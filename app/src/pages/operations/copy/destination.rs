//! The wizard's second stage: the target cluster, the name, and its tenants and tags.

use std::collections::BTreeMap;

use decant_jobs::{Error, operations::copy::DestinationChoices};
use decant_plan::{
    model::{Definition, Instance, Role},
    operations::copy::{CopyIntent, forget_overruled_edits, tags},
    words::{capitalised, count},
};
use leptos::{prelude::*, server_fn::ServerFn};
use serde::{Deserialize, Serialize};

use super::{Stage, Wizard, saved_or};
use crate::{
    islands::Reply,
    ui::{Empty, Field, Hidden, Panel, Select, ServerForm},
    web::{PageResult, Visit, act, paths},
};

pub async fn show(visit: Visit) -> PageResult {
    let mut wizard = Wizard::open(&visit, Stage::Destination).await?;
    if let Some(detour) = wizard.detour() {
        return Ok(detour);
    }
    let clusters: Vec<String> = visit.engine.clusters().await?.into_iter().map(|cluster| cluster.name).collect();
    let mut shown = wizard.draft.clone();
    if !clusters.contains(&shown.intent.to) {
        wizard.draft.intent.to.clear();
        shown.intent.to =
            clusters.iter().find(|name| **name != shown.intent.from).unwrap_or(&shown.intent.from).clone();
    }
    let choices = visit.engine.copy_choices(&shown).await?;
    Ok(wizard.page(move |wizard| form(wizard.id, shown.intent, clusters, choices)))
}

fn form(draft: String, intent: CopyIntent, clusters: Vec<String>, choices: DestinationChoices) -> impl IntoView {
    let placement = match &choices.instances {
        Ok(instances) => placement(&intent, &choices.source, instances).into_any(),
        Err(unread) => {
            let href = paths::connection(&intent.to);
            view! { <Empty title=unread.reason.clone()><a class="button" href=href>"Check the connection"</a></Empty> }
                .into_any()
        }
    };
    let cluster_hint = if clusters.len() == 1 {
        "Connect another under Clusters, or copy within this one under a new name."
    } else {
        "The new table is created here."
    };
    let options = clusters.into_iter().map(|name| (name.clone(), name)).collect();
    let name = intent.target_table().to_owned();
    let back = Stage::Table.path(&draft);
    let to = intent.to.clone();
    let config_state = if choices.config_edited {
        "You have edited the target's config."
    } else {
        "Everything else in the config stays as on the source."
    };
    view! {
        <ServerForm action=ChooseDestination::PATH.to_owned() autosave=true>
            <Hidden name="draft" value=draft />
            <Panel title="Where it goes">
                <div class="fields">
                    <Field label="Target cluster" hint=cluster_hint><Select name="form[to]" options=options selected=to redraws=true /></Field>
                    <Field label="Name on the target" hint="The schema gets this name too.">
                        <input name="form[name]" value=name autocomplete="off" spellcheck="false" />
                    </Field>
                </div>
                <div id=format!("placement-on-{}", intent.to)>{placement}</div>
                <footer class="actions">
                    <a class="button" href=back>"Back"</a>
                    <span class="spacer"></span>
                    // First in the markup, so that Enter in a field presses it.
                    <button class="primary last">"Continue"</button>
                    <span class="dim">{config_state}</span>
                    <button name="button" value="config">"Edit the config"</button>
                </footer>
            </Panel>
        </ServerForm>
    }
}

fn placement(intent: &CopyIntent, source: &Definition, instances: &[Instance]) -> impl IntoView + use<> {
    let kinds: Vec<&str> = source.configs.keys().map(|kind| kind.as_str()).collect();
    let tenant = |role: Role, suffixes: &[&str], chosen: &Option<String>| {
        let mut on_source: Vec<&str> = source.configs.values().map(|config| config.tenant(role.noun())).collect();
        on_source.dedup();
        let offer = Offer {
            name: format!("form[{}_tenant]", role.noun()),
            role,
            available: tags::offered_tenants(instances, role, suffixes),
        };
        // Moving to another tenant is a guess, made only when the source's is not there, and shown for review.
        let kept = on_source.iter().all(|tenant| offer.available.contains_key(tenant));
        let guess =
            offer.available.keys().find(|tenant| **tenant != "DefaultTenant").filter(|_| offer.available.len() <= 2);
        let guess = guess
            .copied()
            .or(offer.available.contains_key("DefaultTenant").then_some("DefaultTenant"))
            .filter(|_| !kept);
        let label = format!("{} tenant", capitalised(role.noun()));
        let hint = format!("On {} it is {}.", intent.from, on_source.join(" and "));
        let select = offer.select(chosen.as_deref(), guess, &on_source.join(" and "), kept);
        view! { <Field label=label hint=hint>{select}</Field> }
    };
    let mapping = |(index, used): (usize, tags::TagUse)| {
        let offer = Offer {
            name: format!("form[tags][{index}][to]"),
            role: used.role,
            available: tags::offered(instances, used.role),
        };
        let unmapped = tags::mapped(&used.tag, source, &CopyIntent { tags: BTreeMap::new(), ..intent.clone() });
        let select = offer.select(
            intent.tags.get(&used.tag).map(String::as_str),
            None,
            &unmapped,
            offer.available.contains_key(&*unmapped),
        );
        let label = format!("Tag for {}", used.purpose);
        let hint = format!("On {} it is {}.", intent.from, used.tag);
        view! { <Field label=label hint=hint>{select}</Field> <Hidden name=format!("form[tags][{index}][from]") value=used.tag /> }
    };
    view! {
        <div class="fields">
            {tenant(Role::Broker, &["BROKER"], &intent.broker_tenant)}
            {tenant(Role::Server, &kinds, &intent.server_tenant)}
            {tags::mappable(source).into_iter().enumerate().map(mapping).collect_view()}
        </div>
    }
}

/// The tenants or tags that the target has for one purpose, each with its live instances.
pub(super) struct Offer<'a> {
    pub name: String,
    pub role: Role,
    pub available: BTreeMap<&'a str, u32>,
}

impl Offer<'_> {
    /// The first option, whose value is empty, leaves the setting to be `unchanged`. A guess takes its place.
    pub fn select(
        &self,
        chosen: Option<&str>,
        guess: Option<&str>,
        unchanged: &str,
        exists: bool,
    ) -> impl IntoView + use<> {
        let live = |number: &u32| count(*number, &format!("live {}", self.role.noun()));
        let state = self
            .available
            .get(unchanged)
            .map(live)
            .unwrap_or_else(|| if exists { "as on the source" } else { "not on the target" }.to_owned());
        let others = self.available.iter().filter(|(name, _)| **name != unchanged);
        let others = others.map(|(name, number)| ((*name).to_owned(), format!("{name} ({})", live(number))));
        let keep = guess.is_none().then(|| (String::new(), format!("{unchanged} ({state})")));
        let options = keep.into_iter().chain(others).collect();
        view! { <Select name=self.name.clone() options=options selected=chosen.or(guess).unwrap_or_default() redraws=true /> }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DestinationForm {
    to: String,
    name: Option<String>,
    broker_tenant: Option<String>,
    server_tenant: Option<String>,
    tags: Vec<TagChoice>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct TagChoice {
    pub from: String,
    pub to: String,
}

#[server(prefix = "/actions", endpoint = "copy/destination")]
async fn choose_destination(
    draft: String,
    form: DestinationForm,
    #[server(default)] button: String,
) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move {
        let mut saved = engine.copy_draft(&caller, &draft).await?;
        let DestinationForm { to, name, mut broker_tenant, mut server_tenant, mut tags } = form;
        if button == "save" && !saved.intent.to.is_empty() && saved.intent.to != to {
            // They were chosen from what the previous target has.
            (broker_tenant, server_tenant, tags) = Default::default();
        }
        let tags = tags.into_iter().map(|choice| (choice.from, choice.to)).collect();
        let before = saved.intent.clone();
        saved.intent = CopyIntent { to, name, broker_tenant, server_tenant, tags, ..saved.intent }.tidied();
        if !before.edits.0.is_empty() {
            forget_overruled_edits(&engine.copy_source(&saved).await?, &before, &mut saved.intent);
        }
        engine.save_copy_draft(&draft, &saved).await?;
        saved.intent.validate().map_err(Error::Invalid)?;
        Ok(saved_or(
            &button,
            if button == "config" { paths::wizard(&draft, "config") } else { Stage::Data.path(&draft) },
        ))
    })
    .await
}
