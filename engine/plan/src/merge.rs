//! Carries an edit of a JSON document over to a newer copy of it, so that it undoes nothing that was saved meanwhile.

use serde_json::{Map, Value};

use crate::diff::differing_paths;

#[derive(Debug, Clone, PartialEq)]
pub struct Merged<T> {
    pub value: T,
    /// The paths that both sides have changed, in different ways. `value` has the edit's side of them.
    pub conflicts: Vec<String>,
}

/// `saved`, with the changes that lead from `base` to `edited`.
pub fn merge(base: &Value, edited: &Value, saved: &Value) -> Merged<Value> {
    let mut conflicts = Vec::new();
    let value = merge_at("", Sides { base, edited, saved }, &mut conflicts);
    Merged { value, conflicts }
}

/// One place in the three documents. Null is absent.
#[derive(Clone, Copy)]
struct Sides<'a> {
    base: &'a Value,
    edited: &'a Value,
    saved: &'a Value,
}

fn merge_at(path: &str, sides: Sides, conflicts: &mut Vec<String>) -> Value {
    let Sides { base, edited, saved } = sides;
    if edited == base {
        return saved.clone();
    }
    if saved == base || saved == edited {
        return edited.clone();
    }
    if let (Value::Object(edited_fields), Value::Object(saved_fields)) = (edited, saved) {
        let added = edited_fields.keys().filter(|key| !saved_fields.contains_key(*key));
        return merge_fields(path, sides, saved_fields.keys().chain(added), conflicts);
    }
    if let Some(list) = merge_lists(path, sides, conflicts) {
        return list;
    }
    let is_alike = |left, right| differing_paths(left, right).is_empty();
    if is_alike(edited, base) {
        return saved.clone();
    }
    if !is_alike(saved, base) && !is_alike(saved, edited) {
        conflicts.push(path.to_owned());
    }
    edited.clone()
}

fn merge_fields<'a>(
    path: &str,
    sides: Sides,
    keys: impl Iterator<Item = &'a String>,
    conflicts: &mut Vec<String>,
) -> Value {
    let mut fields = Map::new();
    for key in keys {
        let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
        let sides = Sides { base: &sides.base[key], edited: &sides.edited[key], saved: &sides.saved[key] };
        let field = merge_at(&path, sides, conflicts);
        if !field.is_null() {
            fields.insert(key.clone(), field);
        }
    }
    Value::Object(fields)
}

/// `None` unless all three are lists whose items can be told apart by name.
fn merge_lists(path: &str, sides: Sides, conflicts: &mut Vec<String>) -> Option<Value> {
    let base = by_name(path, sides.base)?;
    let edited = by_name(path, sides.edited)?;
    let saved = by_name(path, sides.saved)?;
    // The side that has added, removed or moved items decides their order.
    let (leading, following) = if edited.keys().eq(base.keys()) { (&saved, &edited) } else { (&edited, &saved) };
    let names = leading.keys().chain(following.keys().filter(|name| !leading.contains_key(*name)));
    let mut items = Vec::new();
    for name in names {
        let [base, edited, saved] = [&base, &edited, &saved].map(|side| side.get(name).unwrap_or(&Value::Null));
        let item = merge_at(&format!("{path}[{name}]"), Sides { base, edited, saved }, conflicts);
        if !item.is_null() {
            items.push(item);
        }
    }
    Some(items.into())
}

fn by_name(path: &str, list: &Value) -> Option<Map<String, Value>> {
    if list.is_null() {
        return Some(Map::new());
    }
    // These are sets. In other lists of text, such as a primary key, an item means nothing without the rest.
    let lists_columns = path.starts_with("tableIndexConfig.") && path.ends_with("Columns");
    let mut items = Map::new();
    for item in list.as_array()? {
        let name = if lists_columns { item.as_str() } else { item["name"].as_str().or(item["columnName"].as_str()) }?;
        if items.insert(name.to_owned(), item.clone()).is_some() {
            return None;
        }
    }
    Some(items)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_only_one_side_changed_is_kept() {
        let document = |blooms: &[&str], fields: Value, quota: Value| json!({"tableIndexConfig": {"bloomFilterColumns": blooms}, "fieldConfigList": fields, "quota": quota});
        let base = document(&["a", "b"], json!([{"name": "a"}, {"name": "b"}]), json!({"storage": "1G"}));
        let edited = document(&["a", "c"], json!([{"name": "a", "x": 1}]), json!({"storage": "1G"}));
        let saved = document(&["a", "b", "d"], json!([{"name": "a", "y": {}}, {"name": "b"}, {"name": "d"}]), json!(2));
        let value = document(&["a", "c", "d"], json!([{"name": "a", "y": {}, "x": 1}, {"name": "d"}]), json!(2));
        assert_eq!(merge(&base, &edited, &saved), Merged { value, conflicts: Vec::new() });
    }

    #[test]
    fn what_both_changed_is_a_conflict_unless_they_agree() {
        let base = json!({"age": 1, "same": 1, "key": ["a"], "tiers": [{"name": "cold", "tag": "a"}]});
        let edited = json!({"age": 2, "same": 2, "key": ["a", "b"], "tiers": []});
        let saved = json!({"age": 3, "same": "2", "key": ["a", "c"], "tiers": [{"name": "cold", "tag": "b"}]});
        let merged = merge(&base, &edited, &saved);
        assert_eq!(merged.conflicts, ["age", "key", "tiers[cold]"]);
        assert_eq!(merged.value, edited);
    }
}
