//! What a rebalance would do.

use decant_jobs::{Plan, operations::rebalance::OPERATION};
use decant_plan::{
    checks::moves::{Outlook, TableOutlook},
    model::{PreCheck, options::SETTINGS},
    operations::rebalance::{Choice, RebalanceDetail},
    words::{self, bytes, count, number},
};
use leptos::{prelude::*, server_fn::ServerFn};

use crate::{
    islands::Reply,
    pages::cluster::or_dash,
    ui::{Fact, Hidden, Panel, ServerForm, Table, Tag, Tone},
    web::{Visit, act, paths},
};

const MOST_ROWS: usize = 100;

pub fn facts(outlook: &Outlook) -> AnyView {
    if outlook.tables.is_empty() {
        return view! { <Fact label="Replicas to move" value="Unknown" note="see the findings" /> }.into_any();
    }
    let least = match outlook.adds - outlook.fewest_adds {
        _ if outlook.adds == 0 => format!("and {} to drop", number(outlook.drops)),
        0 => "the fewest that give this spread".to_owned(),
        _ => format!("{} could give this spread", number(outlook.fewest_adds)),
    };
    let moving = || outlook.tables.iter().filter(|table| table.moving_segments > 0);
    let steps = moving()
        .map(|table| table.steps)
        .sum::<Option<u64>>()
        .map_or("very many steps".to_owned(), |steps| count(steps, "step"));
    let weakest = moving().min_by_key(|table| table.fewest_serving);
    let serving = weakest.and_then(|table| Some(format!("{} of {}", table.fewest_serving?, table.replication)));
    let note = if outlook.fewest_serving == Some(0) { "queries will miss segments" } else { "queries stay complete" };
    view! {
        <Fact label="Replicas to move" value=number(outlook.adds) note=least />
        <Fact label="To download" value=outlook.bytes.map_or("Unknown".to_owned(), bytes) note=format!("in {steps}") />
        <Fact label="Fewest serving replicas" value=serving.unwrap_or("As now".to_owned()) note=note />
    }
    .into_any()
}

fn replan(plan: &Plan, choice: Option<usize>, label: &'static str) -> impl IntoView + use<> {
    let id = plan.id.clone();
    view! {
        <ServerForm action=PlanChoice::PATH.to_owned()>
            <Hidden name="plan" value=id /> {choice.map(|index| view! { <Hidden name="choice" value=index.to_string() /> })}
            <button class="small">{label}</button>
        </ServerForm>
    }
}

pub fn choices(visit: &Visit, plan: &Plan, detail: &RebalanceDetail) -> Option<AnyView> {
    let can_plan = !visit.is_shared();
    if detail.choices.is_empty() {
        let compare = replan(plan, None, "Compare them").into_any();
        let offered =
            can_plan && detail.intent.table.is_some() && !detail.intent.compare && !detail.outlook.tables.is_empty();
        let note = "Low disk, batches, bootstrap and downtime. On a table of this size they take another dry run.";
        return offered.then(|| {
            view! { <Panel title="Other ways to do it" aside=compare><p class="note">{note}</p></Panel> }.into_any()
        });
    }
    detail.choices.iter().find(|choice| choice.adds > 0)?;
    let row = |(index, choice): (usize, &Choice)| {
        let chosen = choice.options == detail.intent.options;
        let verdict = match (&choice.recommended, choice.blocked) {
            (Some(_), _) => Some(view! { " " <Tag tone=Tone::Good text="Recommended" /> }),
            (_, true) => Some(view! { " " <Tag tone=Tone::Bad text="Blocked" /> }),
            _ => None,
        };
        let serving = match choice.fewest_serving {
            Some(0) => view! { <Tag tone=Tone::Warn text="None" /> }.into_any(),
            fewest => or_dash(fewest, |fewest| fewest.to_string()),
        };
        view! {
            <tr class:chosen=chosen>
                <td>{choice.name.clone()} {verdict} {choice.recommended.clone().map(|why| view! { <small>{why}</small> })}</td>
                <td class="number">{number(choice.adds)}</td>
                <td class="number">{or_dash(choice.bytes, bytes)}</td>
                <td class="number">{or_dash(choice.steps, number)}</td>
                <td class="number">{serving}</td>
                <td class="number">{or_dash(choice.bytes.map(|_| choice.peak_bytes), bytes)}</td>
                <td>{if choice.even { "Even" } else { "Uneven" }}</td>
                <td class="number">{if chosen { "This plan".into_any() } else { can_plan.then(|| replan(plan, Some(index), "Plan this")).into_any() }}</td>
            </tr>
        }
    };
    let rows = detail.choices.iter().enumerate().map(row).collect_view();
    let head = ["Choice", "#Replicas", "#Download", "#Steps", "#Fewest serving", "#Fullest server", "Result", "#Plan"];
    Some(view! { <Panel title="Ways to do it"><Table head=head>{rows}</Table></Panel> }.into_any())
}

pub fn details(visit: &Visit, detail: &RebalanceDetail) -> AnyView {
    let tags = (!detail.removed_tags.is_empty()).then(|| {
        let text = detail.removed_tags.join(", ");
        view! { <Panel title="Tags that the server loses"><p class="note"><code>{text}</code></p></Panel> }
    });
    let outlook = match (&detail.intent.table, detail.outlook.tables.as_slice()) {
        (_, []) => ().into_any(),
        (Some(_), [table]) => prechecks(&table.prechecks).into_any(),
        (_, all) => tables(visit, &detail.intent.cluster, all).into_any(),
    };
    let options = &detail.intent.options;
    let changed = SETTINGS
        .iter()
        .flat_map(|(_, settings)| *settings)
        .filter(|setting| options.get(setting.name) != setting.default);
    let rows: Vec<_> = changed
        .map(|setting| view! { <tr><td>{setting.label}</td><td><code>{options.get(setting.name).to_owned()}</code></td><td class="wrap dim">{setting.meaning}</td></tr> })
        .collect();
    let options = (!rows.is_empty()).then(|| view! { <Panel title="Options that you changed"><Table head=["Option", "Value", "Meaning"]>{rows}</Table></Panel> });
    view! { {tags} {options} {outlook} }.into_any()
}

pub fn tables(visit: &Visit, cluster: &str, tables: &[TableOutlook]) -> impl IntoView + use<> {
    let mut moving: Vec<&TableOutlook> = tables.iter().filter(|table| table.moving_segments > 0).collect();
    moving.sort_by_key(|table| std::cmp::Reverse(table.adds));
    let row = |table: &&TableOutlook| {
        view! {
            <tr>
                <td class="name">{visit.link(paths::table(cluster, &table.table), &table.table)}</td>
                <td class="number">{number(table.adds)}</td>
                <td class="number">{or_dash(table.bytes, bytes)}</td>
                <td class="number">{or_dash(table.fewest_serving, |fewest| format!("{fewest} of {}", table.replication))}</td>
            </tr>
        }
    };
    let rows = moving.iter().take(MOST_ROWS).map(row).collect_view();
    let aside = format!("{} of {} change", moving.len(), tables.len());
    view! { <Panel title="Tables" aside=aside.into_any()><Table head=["Table", "#Replicas", "#Download", "#Fewest serving"]>{rows}</Table></Panel> }
}

fn prechecks(checks: &[PreCheck]) -> Option<impl IntoView + use<>> {
    let row = |check: &PreCheck| {
        let tone = match check.status.as_str() {
            "PASS" => Tone::Good,
            "ERROR" => Tone::Bad,
            _ => Tone::Warn,
        };
        let name: String = check
            .name
            .chars()
            .flat_map(|c| c.is_uppercase().then_some(' ').into_iter().chain(c.to_lowercase()))
            .collect();
        view! {
            <tr>
                <td class="wrap">{words::capitalised(&name)}</td>
                <td><Tag tone=tone text=words::capitalised(&check.status.to_lowercase()) /></td>
                <td class="wrap dim">{check.message.clone()}</td>
            </tr>
        }
    };
    let rows = checks.iter().map(row).collect_view();
    (!checks.is_empty()).then(|| view! { <Panel title="Pinot's pre-checks"><Table head=["Check", "Result", "Pinot says"]>{rows}</Table></Panel> })
}

/// Without a choice, plans the same again with all of them compared.
#[server(prefix = "/actions", endpoint = "rebalance/choose")]
async fn plan_choice(plan: String, choice: Option<u32>) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move {
        let RebalanceDetail { mut intent, choices, .. } = engine.plan(&plan).await?.detail()?;
        match choice.and_then(|index| choices.get(index as usize)) {
            Some(choice) => intent.options = choice.options.clone(),
            None => intent.compare = true,
        }
        Ok(Reply::Go(paths::plan(&engine.make_plan(&caller, OPERATION, serde_json::to_value(intent)?).await?.id)))
    })
    .await
}
