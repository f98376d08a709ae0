//! A table's config and schema, masked.

use decant_plan::{json_text::pretty, model::flag, secrets::MASK};
use leptos::prelude::*;
use serde_json::Value;

use crate::{
    ui::{Empty, Panel, Table, Tabs},
    web::{PageResult, Visit},
};

const ROLES: [(&str, &str); 4] = [
    ("dimensionFieldSpecs", "Dimension"),
    ("metricFieldSpecs", "Metric"),
    ("dateTimeFieldSpecs", "Time"),
    ("complexFieldSpecs", "Complex"),
];

pub async fn show(visit: Visit) -> PageResult {
    let looked = match super::look(&visit).await? {
        Ok(looked) => looked,
        Err(instead) => return Ok(instead),
    };
    let title = format!("Config of {}", looked.table.name);
    Ok(looked.page(&title, |visit, looked| {
        let tabs = Tabs::new(visit, "schema", &[("columns", "Columns"), ("json", "JSON")]);
        let config = match &looked.table.config {
            Ok(config) => json(&config.0),
            Err(unread) => view! { <Empty title=unread.reason.clone() /> }.into_any(),
        };
        let schema = match &looked.table.schema {
            Ok(schema) if tabs.current == "json" => json(schema),
            Ok(schema) => columns(schema),
            Err(unread) => view! { <Empty title=unread.reason.clone() /> }.into_any(),
        };
        view! {
            {looked.frame(visit)}
            <div class="columns">
                <Panel title="Config" aside=format!("Secrets show as {MASK}").into_any()>{config}</Panel>
                <Panel title="Schema" aside=tabs.view>{schema}</Panel>
            </div>
        }
    }))
}

fn json(document: &Value) -> AnyView {
    view! { <pre class="whole" tabindex="0">{pretty(document)}</pre> }.into_any()
}

fn columns(schema: &Value) -> AnyView {
    let all = ROLES
        .iter()
        .flat_map(|(key, role)| schema[key].as_array().into_iter().flatten().map(move |spec| (spec, *role)));
    let row = |(spec, role): (&Value, &str)| {
        let text = |key: &str| spec[key].as_str().unwrap_or_default().to_owned();
        let list = if spec["singleValueField"].is_null() || flag(&spec["singleValueField"]) { "" } else { "[]" };
        let is_key = schema["primaryKeyColumns"].as_array().is_some_and(|keys| keys.contains(&spec["name"]));
        view! {
            <tr>
                <td class="wrap"><code>{text("name")}</code></td>
                <td><code>{text("dataType") + list}</code></td>
                <td class="dim">{format!("{role}{}", if is_key { ", primary key" } else { "" })}</td>
            </tr>
        }
    };
    let rows = all.map(row).collect_view();
    view! { <Table head=["Column", "Type", "Role"]>{rows}</Table> }.into_any()
}
