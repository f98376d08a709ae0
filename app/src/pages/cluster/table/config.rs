//! A table's config and schema, masked.

use decant_plan::{
    json_text::pretty,
    model::structure::{self, Column},
    secrets::MASK,
};
use leptos::prelude::*;
use serde_json::Value;

use crate::{
    ui::{Empty, Panel, Table, Tabs},
    web::{PageResult, Visit},
};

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
    let row = |column: Column| {
        let is_key = schema["primaryKeyColumns"].as_array().is_some_and(|keys| keys.contains(&column.spec["name"]));
        view! {
            <tr>
                <td class="wrap"><code>{column.name.to_owned()}</code></td>
                <td><code>{format!("{}{}", column.data_type, if column.multi_value { "[]" } else { "" })}</code></td>
                <td class="dim">{format!("{}{}", column.role, if is_key { ", primary key" } else { "" })}</td>
            </tr>
        }
    };
    let rows = structure::columns(schema).map(row).collect_view();
    view! { <Table head=["Column", "Type", "Role"]>{rows}</Table> }.into_any()
}
