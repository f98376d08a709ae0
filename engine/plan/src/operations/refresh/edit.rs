//! Turns the form for columns and indexes into a schema and a config. Whatever it does not show is kept.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::{
    model::{
        TableConfig,
        structure::{Index, ROLES, column, columns, indexes},
    },
    words,
};

/// Those that need no settings.
pub const OFFERED: [Index; 7] =
    [Index::Inverted, Index::Range, Index::Bloom, Index::Json, Index::Text, Index::Fst, Index::Raw];
pub const DATA_TYPES: [&str; 10] =
    ["STRING", "INT", "LONG", "FLOAT", "DOUBLE", "BIG_DECIMAL", "BOOLEAN", "TIMESTAMP", "JSON", "BYTES"];

#[derive(Debug, Clone, Default)]
pub struct ColumnEdit {
    pub name: String,
    pub data_type: String,
    /// Of those offered.
    pub indexes: BTreeSet<Index>,
    pub remove: bool,
    pub addition: Option<Addition>,
}

/// Blank is none.
#[derive(Debug, Clone, Default)]
pub struct Addition {
    pub metric: bool,
    pub default: String,
    pub expression: String,
}

fn list(slot: &mut Value) -> &mut Vec<Value> {
    if !slot.is_array() {
        *slot = json!([]);
    }
    slot.as_array_mut().expect("it has just been made one")
}

/// Takes out what matches from a list, or a key from a map, if there is one at `pointer`.
fn remove(document: &mut Value, pointer: &str, key: &str, matches: impl Fn(&Value) -> bool) {
    match document.pointer_mut(pointer) {
        Some(Value::Array(items)) => items.retain(|item| !matches(item)),
        Some(Value::Object(fields)) => _ = fields.shift_remove(key),
        _ => {}
    }
}

fn field<'a>(config: &'a mut Value, name: &str) -> Option<&'a mut Value> {
    config.get_mut("fieldConfigList")?.as_array_mut()?.iter_mut().find(|field| field["name"] == name)
}

fn switch_off(config: &mut Value, name: &str, index: Index) {
    for key in index.table_keys() {
        remove(config, &format!("/tableIndexConfig/{key}"), name, |listed| listed == name);
    }
    let Some(field) = field(config, name) else { return };
    let key = if index == Index::Raw { "dictionary".to_owned() } else { words::key(index) };
    remove(field, "/indexes", &key, |_| false);
    remove(field, "/indexTypes", "", |listed| index.is_named(listed));
    if index.is_named(&field["indexType"]) {
        remove(field, "", "indexType", |_| false);
    }
    if index == Index::Raw {
        field["encodingType"] = json!("DICTIONARY");
    }
}

fn switch_on(config: &mut TableConfig, name: &str, index: Index) {
    // Pinot refuses an index that is mentioned in two places, even if one says "disabled".
    switch_off(&mut config.0, name, index);
    match index.table_keys().first() {
        Some(key) => list(config.slot(&["tableIndexConfig", key])).push(name.into()),
        None if field(&mut config.0, name).is_none() => {
            list(config.slot(&["fieldConfigList"])).push(json!({"name": name}))
        }
        None => {}
    }
    let is_raw = indexes(config, None).contains(&(name.to_owned(), Index::Raw));
    let Some(field) = field(&mut config.0, name) else { return };
    field["encodingType"] = json!(if is_raw { "RAW" } else { "DICTIONARY" });
    if index.table_keys().is_empty() {
        let single = field["indexType"].take();
        let kinds = list(&mut field["indexTypes"]);
        if !single.is_null() && !kinds.contains(&single) {
            kinds.push(single);
        }
        kinds.push(words::key(index).to_uppercase().into());
    }
}

impl ColumnEdit {
    pub fn apply(&self, schema: &mut Value, config: &mut TableConfig) -> Result<(), String> {
        let name = self.name.as_str();
        if let Some(addition) = &self.addition {
            self.add(addition, schema, config)?;
        }
        let old =
            column(schema, name).ok_or_else(|| format!("The table no longer has {name}. Open the form again."))?;
        let (key, _) = ROLES.into_iter().find(|(_, role)| *role == old.role).unwrap_or_default();
        let had = indexes(config, None);
        for index in Index::ALL {
            let has = had.contains(&(name.to_owned(), index));
            let is_chosen = if OFFERED.contains(&index) { self.indexes.contains(&index) } else { has };
            let wants = is_chosen && !self.remove;
            if wants && !has {
                switch_on(config, name, index);
            } else if has && !wants {
                switch_off(&mut config.0, name, index);
            }
        }
        if self.remove {
            remove(schema, &format!("/{key}"), "", |spec| spec["name"] == name);
            remove(&mut config.0, "/fieldConfigList", "", |field| field["name"] == name);
            remove(&mut config.0, "/ingestionConfig/transformConfigs", "", |transform| transform["columnName"] == name);
        } else if let Some(spec) = list(&mut schema[key]).iter_mut().find(|spec| spec["name"] == name) {
            spec["dataType"] = self.data_type.as_str().into();
        }
        Ok(())
    }

    fn add(&self, addition: &Addition, schema: &mut Value, config: &mut TableConfig) -> Result<(), String> {
        if let Some(same) = columns(schema).find(|column| column.name.eq_ignore_ascii_case(&self.name)) {
            return Err(format!("There is a column {} already. Choose another name.", same.name));
        }
        let mut spec = json!({"name": self.name, "dataType": self.data_type});
        if !addition.default.is_empty() {
            spec["defaultNullValue"] = addition.default.as_str().into();
        }
        list(&mut schema[ROLES[usize::from(addition.metric)].0]).push(spec);
        if !addition.expression.is_empty() {
            let transform = json!({"columnName": self.name, "transformFunction": addition.expression});
            list(config.slot(&["ingestionConfig", "transformConfigs"])).push(transform);
        }
        Ok(())
    }
}
