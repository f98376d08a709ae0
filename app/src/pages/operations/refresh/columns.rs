//! The form for columns and indexes, and reading it back.

use std::collections::{BTreeMap, BTreeSet};

use decant_plan::{
    model::{
        TableConfig,
        structure::{self, Column, Index},
    },
    operations::refresh::edit::{Addition, ColumnEdit, DATA_TYPES, OFFERED},
    words,
};
use leptos::prelude::*;
use serde_json::Value;

use crate::ui::{Field, Hidden, Panel, Select};

/// A column's fields are named by its row and their meaning, such as `c3-type`. A leading digit would be read as a list.
pub type Fields = BTreeMap<String, String>;

const NEW: &str = "new";

fn name(row: &str, key: &str) -> String {
    format!("fields[{row}-{key}]")
}

fn short(index: Index) -> &'static str {
    index.label().split(' ').next().unwrap_or_default()
}

fn types(row: &str, selected: &str, column: &str) -> impl IntoView + use<> {
    let all = DATA_TYPES.into_iter().chain(Some(selected).filter(|name| !DATA_TYPES.contains(name)));
    let options = all.map(|name| view! { <option selected=name == selected>{name.to_owned()}</option> }).collect_view();
    view! { <select name=name(row, "type") aria-label=format!("Type of {column}")>{options}</select> }
}

fn checkbox(row: &str, key: &str, label: String, checked: bool) -> impl IntoView + use<> {
    view! { <input type="checkbox" name=name(row, key) value="true" aria-label=label checked=checked /> }
}

fn row(row: &str, column: Column, indexes: &BTreeSet<(String, Index)>) -> impl IntoView + use<> {
    let has = |index: &Index| indexes.contains(&(column.name.to_owned(), *index));
    let cell = |index: Index| view! { <td class="tick">{checkbox(row, &words::key(index), format!("{} on {}", index.label(), column.name), has(&index))}</td> };
    let others = Index::ALL.into_iter().filter(|index| !OFFERED.contains(index) && has(index)).map(Index::label);
    let notes =
        Vec::from_iter([column.role].into_iter().chain(column.multi_value.then_some("list")).chain(others)).join(", ");
    view! {
        <tr>
            <th scope="row"><code>{column.name.to_owned()}</code> <Hidden name=name(row, "name") value=column.name.to_owned() /></th>
            <td class="dim">{notes}</td>
            <td>{types(row, column.data_type, column.name)}</td>
            {OFFERED.map(cell)}
            <td class="tick">{checkbox(row, "remove", format!("Remove {}", column.name), false)}</td>
        </tr>
    }
}

pub fn form(schema: &Value, config: &TableConfig, tabs: AnyView) -> AnyView {
    let indexes = structure::indexes(config, None);
    let rows = structure::columns(schema)
        .enumerate()
        .map(|(at, column)| row(&format!("c{at}"), column, &indexes))
        .collect_view();
    let head = OFFERED.map(|index| view! { <th scope="col" class="tick" title=index.label()>{short(index)}</th> });
    let roles = ["Dimension", "Metric"].map(|role| (role.to_owned(), role.to_owned())).to_vec();
    let ticks = OFFERED.map(|index| view! { <label class="choice">{checkbox(NEW, &words::key(index), format!("{} on the new column", index.label()), false)} {short(index)}</label> });
    view! {
        <Panel title="Columns and indexes" aside=tabs>
            <div class="scroll column-form" tabindex="0">
                <table>
                    <thead><tr><th scope="col">"Column"</th> <th scope="col">"Role"</th> <th scope="col">"Type"</th> {head} <th scope="col" class="tick">"Remove"</th></tr></thead>
                    <tbody>{rows}</tbody>
                </table>
            </div>
            <p class="note">"Raw is without a dictionary. Indexes that need settings, such as H3, vector and star-tree, are edited as JSON."</p>
        </Panel>
        <Panel title="Add a column">
            <div class="fields narrow">
                <Field label="Name"><input name=name(NEW, "name") autocomplete="off" spellcheck="false" /></Field>
                <Field label="Role"><Select name=name(NEW, "role") options=roles selected="Dimension" /></Field>
                <Field label="Type">{types(NEW, "STRING", "the new column")}</Field>
                <Field label="Default value" hint="Old rows get it."><input name=name(NEW, "default") autocomplete="off" /></Field>
                <Field label="Or derive it from" hint="Such as lower(city)."><input name=name(NEW, "expression") autocomplete="off" spellcheck="false" /></Field>
                <div class="wide switches">{ticks}</div>
            </div>
        </Panel>
    }
    .into_any()
}

pub fn edits(fields: &Fields) -> Result<Vec<ColumnEdit>, String> {
    let edit = |row: &str| {
        let text = |key: &str| fields.get(&format!("{row}-{key}")).map_or("", |text| text.as_str());
        let addition = (row == NEW).then(|| Addition {
            metric: text("role") == "Metric",
            default: text("default").trim().to_owned(),
            expression: text("expression").trim().to_owned(),
        });
        ColumnEdit {
            name: if row == NEW { text("name").trim() } else { text("name") }.to_owned(),
            data_type: text("type").to_owned(),
            indexes: OFFERED.into_iter().filter(|index| text(&words::key(index)) == "true").collect(),
            remove: text("remove") == "true",
            addition,
        }
    };
    let (unnamed, all): (Vec<_>, Vec<_>) =
        fields.keys().filter_map(|key| key.strip_suffix("-name")).map(edit).partition(|edit| edit.name.is_empty());
    let is_begun = |edit: &ColumnEdit| {
        !edit.indexes.is_empty() || edit.addition.iter().any(|new| new.default.len() + new.expression.len() > 0)
    };
    if unnamed.iter().any(is_begun) { Err("Give the new column a name.".to_owned()) } else { Ok(all) }
}
