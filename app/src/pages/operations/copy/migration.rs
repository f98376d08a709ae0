//! Choosing the tables of a migration, and their one mapping.

use std::collections::{BTreeMap, BTreeSet};

use decant_jobs::operations::copy::{MIGRATE, MigrationChoices};
use decant_plan::{
    model::{Instance, Role},
    operations::copy::{
        Transfer,
        migration::{MAX_AT_ONCE, MAX_TABLES, MigrationDetail, MigrationIntent},
        tags::{self, TagUse},
    },
    words::{self, capitalised},
};
use leptos::{prelude::*, server_fn::ServerFn};
use serde::{Deserialize, Serialize};

use super::{
    data,
    destination::{Offer, TagChoice},
};
use crate::{
    islands::{FilterForm, Reply},
    pages::two_clusters::{cluster_pair, subnav},
    ui::{Choice, Empty, Field, Header, Hidden, Search, Select, ServerForm},
    web::{Page, PageResult, Section, Visit, act, paths},
};

pub async fn show(visit: Visit) -> PageResult {
    let Some((clusters, from, to)) = cluster_pair(&visit).await? else {
        return Ok(Page::redirect(paths::at(paths::CONNECT)));
    };
    let earlier = match visit.query("plan") {
        Some(id) => Some(visit.engine.plan(id).await?).filter(|plan| plan.operation == MIGRATE),
        None => None,
    };
    let earlier = earlier.map(|plan| plan.detail::<MigrationDetail>()).transpose()?.unwrap_or_default().intent;
    let choices = visit.engine.migration_choices(&from, &to).await?;
    let intent = MigrationIntent { from, to, tenant: visit.query("tenant").map(str::to_owned), ..earlier };
    Ok(Page::new(Section::Copy, "Migrate tables", move |visit| {
        let named = |word: &str| Vec::from_iter(clusters.iter().map(|name| (name.clone(), format!("{word} {name}"))));
        let tenants = BTreeSet::from_iter(choices.tables.values().flatten());
        let tenants = tenants.into_iter().map(|name| (name.clone(), format!("The whole tenant {name}")));
        let tenants = [(String::new(), "Any tenant".to_owned())].into_iter().chain(tenants).collect();
        let sources = named("From");
        let targets = named("To");
        let search = visit.query("q").unwrap_or_default().to_owned();
        let from = intent.from.clone();
        let to = intent.to.clone();
        let tenant = intent.tenant.clone().unwrap_or_default();
        let ways = subnav(paths::MIGRATE, &from);
        let form = form(&intent, &choices, &search);
        view! {
            <Header title="Migrate tables" trail="Nothing is written until you start the reviewed plan".into_any() />
            {ways}
            <div class="narrow">
                <FilterForm>
                    <Select name="from" label="Source cluster" options=sources selected=from />
                    <Select name="to" label="Target cluster" options=targets selected=to />
                    <Select name="tenant" label="Tenant" options=tenants selected=tenant />
                    <Search label="Find tables" value=search />
                </FilterForm>
                {form}
            </div>
        }
    }))
}

fn form(intent: &MigrationIntent, choices: &MigrationChoices, search: &str) -> impl IntoView + use<> {
    let from = intent.from.clone();
    let to = intent.to.clone();
    let tenant = intent.tenant.as_ref();
    let offered = choices.tables.iter().filter(|(_, tenants)| tenant.is_none_or(|tenant| tenants.contains(tenant)));
    let mut matches = 0_usize;
    // A row that the search hides stays in the form, so that its tick is kept. It shows for as long as it has one.
    let choice = |(index, (table, tenants)): (usize, (&String, &Vec<String>))| {
        let is_match = table.to_lowercase().contains(&search.to_lowercase());
        matches += usize::from(is_match);
        let is_hidden = !is_match || matches > MAX_TABLES;
        let checked = (tenant.is_some() && index < MAX_TABLES) || intent.tables.contains(table);
        let hint = format!("On {}", words::list(BTreeSet::from_iter(tenants)));
        view! {
            <div class:unmatched=is_hidden>
                <Choice kind="checkbox" name=format!("form[tables][t{index}]") value=table.clone() label=table.clone() checked=checked hint=hint />
            </div>
        }
    };
    let rows: Vec<_> = offered.enumerate().map(choice).collect();
    let unshown = matches.saturating_sub(MAX_TABLES);
    let none = (matches == 0).then(|| view! { <Empty title=format!("No table of {from} matches.") /> });
    let tables = view! { <fieldset class="choices long"><legend>"Which tables?"</legend> {rows}</fieldset> {none} };
    let mapping = match &choices.instances {
        Ok(instances) => mapping(intent, &choices.tags, instances).into_any(),
        Err(unread) => view! { <Empty title=unread.reason.clone() /> }.into_any(),
    };
    let way = data::way(intent.transfer, intent.megabytes_per_second);
    let schedules = data::schedules(intent.keep_schedules);
    let parallel = intent.parallel();
    let list = format!("tables-of-{from}-{}", paths::part(tenant.map_or("", String::as_str)));
    let placement = format!("placement-on-{to}");
    view! {
        <ServerForm action=PlanMigration::PATH.to_owned()>
            <Hidden name="form[from]" value=from /> <Hidden name="form[to]" value=to />
            <section class="panel">
                <div id=list>{tables}</div>
                {(unshown > 0).then(|| view! { <p class="note">{format!("{unshown} more are not shown. One migration takes at most {MAX_TABLES}.")}</p> })}
            </section>
            <section class="panel">
                <fieldset class="choices" id=placement><legend>"Where they go"</legend> {mapping}</fieldset>
                <fieldset class="choices">
                    <legend>"Options"</legend>
                    {schedules}
                    <div class="fields">
                        {way}
                        <Field label="Tables at once" hint="Each transfers 4 segments at a time.">
                            <input type="number" name="form[parallel]" min="1" max=MAX_AT_ONCE value=parallel required />
                        </Field>
                    </div>
                </fieldset>
                <footer class="actions">
                    <span class="dim spacer">"Each table keeps its name, and gets a job of its own."</span>
                    <button class="primary">"Make the plan"</button>
                </footer>
            </section>
        </ServerForm>
    }
}

fn mapping(intent: &MigrationIntent, used: &[TagUse], instances: &[Instance]) -> impl IntoView + use<> {
    let tenant = |role: Role, chosen: &Option<String>| {
        let suffixes: &[&str] = if role == Role::Broker { &["BROKER"] } else { &["OFFLINE", "REALTIME"] };
        let available = suffixes.iter().flat_map(|suffix| tags::offered_tenants(instances, role, &[*suffix])).collect();
        let select = Offer { name: format!("form[{}_tenant]", role.noun()), role, available }.select(
            chosen.as_deref(),
            None,
            "Each its own",
            true,
        );
        view! { <Field label=format!("{} tenant", capitalised(role.noun()))>{select}</Field> }
    };
    let tag = |(index, used): (usize, &TagUse)| {
        let offer = Offer {
            name: format!("form[tags][{index}][to]"),
            role: used.role,
            available: tags::offered(instances, used.role),
        };
        let select = offer.select(intent.tags.get(&used.tag).map(String::as_str), None, &used.tag, false);
        let label = format!("Tag for {}", used.tag);
        let hint = format!("Such as for {}.", used.purpose);
        view! { <Field label=label hint=hint>{select}</Field> <Hidden name=format!("form[tags][{index}][from]") value=used.tag.clone() /> }
    };
    view! {
        <div class="fields">
            {tenant(Role::Broker, &intent.broker_tenant)} {tenant(Role::Server, &intent.server_tenant)}
            {used.iter().enumerate().map(tag).collect_view()}
        </div>
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct MigrationForm {
    from: String,
    to: String,
    tables: BTreeMap<String, String>,
    broker_tenant: Option<String>,
    server_tenant: Option<String>,
    tags: Vec<TagChoice>,
    transfer: Transfer,
    megabytes_per_second: String,
    keep_schedules: bool,
    parallel: Option<u32>,
}

#[server(prefix = "/actions", endpoint = "copy/migration")]
async fn plan_migration(form: MigrationForm) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move {
        let chosen = form.tags.into_iter().filter(|choice| !choice.to.is_empty());
        let intent = MigrationIntent {
            from: form.from,
            to: form.to,
            tables: form.tables.into_values().collect(),
            broker_tenant: form.broker_tenant,
            server_tenant: form.server_tenant,
            tags: chosen.map(|choice| (choice.from, choice.to)).collect(),
            transfer: form.transfer,
            megabytes_per_second: data::bandwidth(&form.megabytes_per_second)?,
            keep_schedules: form.keep_schedules,
            parallel: form.parallel,
            ..MigrationIntent::default()
        };
        Ok(Reply::Go(paths::plan(&engine.make_plan(&caller, MIGRATE, serde_json::to_value(intent)?).await?.id)))
    })
    .await
}
