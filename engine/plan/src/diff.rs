//! Structural differences between JSON documents. Key order, `"1"` against `1` and absent against empty are none.

use std::collections::{HashMap, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::secrets::mask;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    pub path: String,
    /// Masked. Absent when the setting is added.
    pub before: Option<String>,
    /// Masked. Absent when the setting is removed.
    pub after: Option<String>,
    pub reason: String,
}

/// One document before and after, with no secret in it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DocumentDiff {
    pub name: String,
    pub before: Value,
    pub after: Value,
    pub changes: Vec<Change>,
    /// Paths of secrets that are the same on both sides.
    pub same_secrets: Vec<String>,
    pub unchanged: u64,
}

impl DocumentDiff {
    /// Compares the real documents, and keeps only masked values. `reason` explains a changed path.
    pub fn new(name: &str, before: &Value, after: &Value, reason: impl Fn(&str) -> String) -> Self {
        let mut shown_before = mask(before);
        let mut shown_after = mask(after);
        let old = Settings::of(before, &shown_before);
        let new = Settings::of(after, &shown_after);
        let mut changes = Vec::new();
        let mut same_secrets = Vec::new();
        let mut unchanged = 0;
        for path in old.paths.iter().chain(new.paths.iter().filter(|path| !old.values.contains_key(*path))) {
            match (old.values.get(path), new.values.get(path)) {
                (Some(old), Some(new)) if same(old.real, new.real) && old.real == old.shown => unchanged += 1,
                (Some(old), Some(new)) if same(old.real, new.real) => same_secrets.push(path.clone()),
                (old, new) => changes.push(Change {
                    path: path.clone(),
                    before: old.map(Setting::text),
                    after: new.map(Setting::text),
                    reason: reason(path),
                }),
            }
        }
        respell_like(&mut shown_after, &shown_before);
        shown_before.sort_all_objects();
        shown_after.sort_all_objects();
        Self { name: name.to_owned(), before: shown_before, after: shown_after, changes, same_secrets, unchanged }
    }
}

struct Setting<'a> {
    real: &'a Value,
    shown: &'a Value,
}

impl Setting<'_> {
    fn text(&self) -> String {
        self.shown.as_str().map_or_else(|| self.shown.to_string(), str::to_owned)
    }
}

struct Settings<'a> {
    paths: Vec<String>,
    values: HashMap<String, Setting<'a>>,
}

impl<'a> Settings<'a> {
    fn of(real: &'a Value, shown: &'a Value) -> Self {
        let (paths, real): (Vec<_>, Vec<_>) = leaves(real).into_iter().unzip();
        let settings = real.into_iter().zip(leaves(shown)).map(|(real, (_, shown))| Setting { real, shown });
        Self { values: paths.iter().cloned().zip(settings).collect(), paths }
    }
}

/// The paths at which two documents differ. For two differing scalars that is the empty path.
pub fn differing_paths(before: &Value, after: &Value) -> Vec<String> {
    DocumentDiff::new("", before, after, |_| String::new()).changes.into_iter().map(|change| change.path).collect()
}

/// The settings of `wanted` that `found` lacks or has otherwise. Pinot adds defaults, so extra ones do not count.
pub fn unmet_paths(wanted: &Value, found: &Value) -> Vec<String> {
    let changes = DocumentDiff::new("", wanted, found, |_| String::new()).changes.into_iter();
    changes.filter(|change| change.before.is_some()).map(|change| change.path).collect()
}

/// Every setting with its path, such as `tierConfigs[cold].serverTag`. A list of plain values is one setting.
pub(crate) fn leaves(document: &Value) -> Vec<(String, &Value)> {
    fn walk<'a>(path: String, value: &'a Value, found: &mut Vec<(String, &'a Value)>) {
        match value {
            Value::Null => {}
            Value::Object(fields) if fields.is_empty() && is_switch(&path) => found.push((path, value)),
            Value::Object(fields) => {
                let dot = if path.is_empty() { "" } else { "." };
                fields.iter().for_each(|(key, field)| walk(format!("{path}{dot}{key}"), field, found));
            }
            Value::Array(items) if items.iter().all(Value::is_object) => {
                let labels = item_labels(items).into_iter();
                labels.zip(items).for_each(|(label, item)| walk(format!("{path}[{label}]"), item, found));
            }
            _ => found.push((path, value)),
        }
    }
    let mut found = Vec::new();
    walk(String::new(), document, &mut found);
    found
}

/// Whether an empty object here switches something on, with its default settings.
fn is_switch(path: &str) -> bool {
    matches!(
        path.rsplit('.').nth(1),
        Some("indexes" | "taskTypeConfigsMap" | "jsonIndexConfigs" | "bloomFilterConfigs")
    )
}

/// Items go by name where each has its own, so that adding one does not look like changing all that follow.
pub(crate) fn item_labels(items: &[Value]) -> Vec<String> {
    let names: Vec<&str> = items.iter().filter_map(|item| item["name"].as_str()).collect();
    if names.iter().collect::<HashSet<_>>().len() == items.len() {
        names.into_iter().map(str::to_owned).collect()
    } else {
        (0..items.len()).map(|index| index.to_string()).collect()
    }
}

fn same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(left, right)| same(left, right))
        }
        (Value::Number(left), Value::Number(right)) if left.is_f64() || right.is_f64() => {
            left.as_f64() == right.as_f64()
        }
        (Value::String(text), plain @ (Value::Number(_) | Value::Bool(_)))
        | (plain @ (Value::Number(_) | Value::Bool(_)), Value::String(text)) => {
            serde_json::from_str(text).is_ok_and(|parsed: Value| !parsed.is_string() && same(&parsed, plain))
        }
        _ => left == right,
    }
}

/// Spells equal values alike, so that a comparison of the two texts shows only real changes.
fn respell_like(value: &mut Value, model: &Value) {
    match value {
        Value::Object(fields) => fields.iter_mut().for_each(|(key, field)| respell_like(field, &model[key])),
        Value::Array(items) => items.iter_mut().enumerate().for_each(|(at, item)| respell_like(item, &model[at])),
        _ if same(value, model) => *value = model.clone(),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn diff(before: Value, after: Value) -> DocumentDiff {
        DocumentDiff::new("config", &before, &after, |path| format!("why {path}"))
    }

    #[test]
    fn spelling_and_order_are_no_change() {
        let found = diff(
            json!({"a": "1", "b": {"c": true, "d": [1, 2], "e": 0.5}}),
            json!({"b": {"e": "0.5", "d": ["1", 2.0], "c": "true"}, "a": 1}),
        );
        assert_eq!((found.changes, found.unchanged), (vec![], 4));
        assert_eq!(found.before.to_string(), found.after.to_string());
        assert!(differing_paths(&json!({"a": null, "b": {}, "c": []}), &json!({})).is_empty());
    }

    #[test]
    fn values_that_only_look_alike_differ() {
        let before = json!({"a": "01", "b": 9_007_199_254_740_993_u64, "c": [1, 2], "d": "1.0"});
        let after = json!({"a": 1, "b": "9007199254740992", "c": [2, 1], "d": "1"});
        assert_eq!(differing_paths(&before, &after), ["a", "b", "c", "d"]);
    }

    #[test]
    fn list_items_are_matched_by_name() {
        let found = diff(
            json!({"tiers": [{"name": "cold", "tag": "hdd"}]}),
            json!({"tiers": [{"name": "warm"}, {"name": "cold", "tag": "slow"}]}),
        );
        let rows: Vec<_> = found.changes.iter().map(|c| (&*c.path, c.before.as_deref(), c.after.as_deref())).collect();
        assert_eq!(rows, [("tiers[cold].tag", Some("hdd"), Some("slow")), ("tiers[warm].name", None, Some("warm"))]);
    }

    #[test]
    fn secrets_are_only_the_same_or_different() {
        let found =
            diff(json!({"password": "hunter", "token": "hunter"}), json!({"password": "hunter", "token": "hunted"}));
        assert_eq!(found.same_secrets, ["password"]);
        assert_eq!(found.changes[0].path, "token");
        assert!(!serde_json::to_string(&found).unwrap().contains("hunt"));
    }
}
