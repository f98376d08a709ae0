//! A reviewed change of a table's schema and configs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Definition, TableConfig, TableType, structure::with_added_columns};
use crate::{
    diff::{DocumentDiff, differing_paths, leaves},
    merge::{Merged, merge},
    secrets::{MASK, mask, unmask},
};

const PINOTS_DEFAULT: &str = "Pinot's default";

/// A definition before and after, masked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DefinitionDiff {
    pub schema: DocumentDiff,
    pub configs: BTreeMap<TableType, DocumentDiff>,
}

impl DefinitionDiff {
    pub fn new(before: &Definition, after: &Definition, reason: &str) -> Self {
        let schema = DocumentDiff::new("Schema", &before.schema, &after.schema, |_| reason.into());
        let mut configs = BTreeMap::new();
        for (kind, config) in &before.configs {
            let wanted = after.configs.get(kind).unwrap_or(config);
            let name = format!("{} config", kind.label());
            configs.insert(*kind, DocumentDiff::new(&name, &config.0, &wanted.0, |_| reason.into()));
        }
        Self { schema, configs }
    }

    /// Marks the settings that are new, and that are not in `typed`, as Pinot's own additions.
    pub fn mark_defaults(&mut self, typed: &Definition) {
        let configs = self.configs.iter_mut().filter_map(|(kind, diff)| Some((diff, &typed.configs.get(kind)?.0)));
        for (diff, typed) in configs.chain([(&mut self.schema, &typed.schema)]) {
            let typed = leaves(typed);
            let is_typed = |path: &str| typed.iter().any(|(typed, _)| typed == path);
            for change in diff.changes.iter_mut().filter(|change| change.before.is_none() && !is_typed(&change.path)) {
                PINOTS_DEFAULT.clone_into(&mut change.reason);
            }
        }
    }

    /// The paths that `mark_defaults` has marked in a config.
    pub fn defaults(&self, kind: TableType) -> Vec<&str> {
        let changes = self.configs.get(&kind).into_iter().flat_map(|diff| &diff.changes);
        changes.filter(|change| change.reason == PINOTS_DEFAULT).map(|change| change.path.as_str()).collect()
    }

    /// `live` with this change taken back, and with whatever else was saved since. `base` has the old secrets.
    pub fn undone(&self, live: &Definition, base: &Definition) -> Merged<Definition> {
        let mut conflicts = Vec::new();
        let mut undo = |diff: &DocumentDiff, live: &Value, base: &Value| {
            let after = unmask(&diff.after, live);
            let has_new_secret = diff.changes.iter().any(|change| change.before.iter().any(|old| old.contains(MASK)));
            let before = unmask(&unmask(&diff.before, if has_new_secret { base } else { live }), live);
            let merged = merge(&after, &before, live);
            conflicts.extend(merged.conflicts);
            if diff.changes.is_empty() { live.clone() } else { merged.value }
        };
        let mut value = Definition { schema: undo(&self.schema, &live.schema, &base.schema), ..live.clone() };
        for (kind, config) in &mut value.configs {
            if let Some((diff, base)) = self.configs.get(kind).zip(base.configs.get(kind)) {
                config.0 = undo(diff, &config.0, &base.0);
            }
        }
        Merged { value, conflicts }
    }

    pub fn documents(&self) -> impl Iterator<Item = &DocumentDiff> {
        [&self.schema].into_iter().chain(self.configs.values())
    }

    pub fn is_empty(&self) -> bool {
        self.documents().all(|document| document.changes.is_empty())
    }

    pub fn before(&self) -> Definition {
        self.side(|document| &document.before)
    }

    pub fn after(&self) -> Definition {
        self.side(|document| &document.after)
    }

    fn side(&self, pick: fn(&DocumentDiff) -> &Value) -> Definition {
        let configs = self.configs.iter().map(|(kind, diff)| (*kind, TableConfig(pick(diff).clone())));
        Definition { schema: pick(&self.schema).clone(), configs: configs.collect() }
    }

    /// Whether `live` is still what the change started from, secrets aside.
    pub fn starts_from(&self, live: &Definition) -> bool {
        differences(&self.before(), live).is_empty()
    }

    /// `wanted`, but with the very documents of `live` where this changes nothing, so that those are not written.
    pub fn changed_documents(&self, live: &Definition, mut wanted: Definition) -> Definition {
        if self.schema.changes.is_empty() {
            wanted.schema = live.schema.clone();
        }
        for (kind, config) in &live.configs {
            if self.configs.get(kind).is_none_or(|diff| diff.changes.is_empty()) {
                wanted.configs.insert(*kind, config.clone());
            }
        }
        wanted
    }

    /// Where `live` differs from what the change leads to.
    pub fn unsaved_paths(&self, live: &Definition) -> Vec<String> {
        differences(&self.after(), live)
    }

    /// The names of the changed documents that `live` has as they should become, such as `offline config`.
    pub fn saved_documents(&self, live: &Definition) -> Vec<String> {
        let configs = self.configs.iter().map(|(kind, diff)| (diff, masked_config(live, *kind)));
        let mut saved = Vec::new();
        for (diff, document) in [(&self.schema, mask(&live.schema))].into_iter().chain(configs) {
            if !diff.changes.is_empty() && differing_paths(&diff.after, &document).is_empty() {
                saved.push(diff.name.to_lowercase());
            }
        }
        saved
    }

    /// Where somebody else has changed `live`. A job that was cut off may have saved all or part of this change.
    pub fn foreign_paths(&self, live: &Definition) -> Vec<String> {
        let DocumentDiff { before, after, .. } = &self.schema;
        let halfway = with_added_columns(before, after);
        let mut paths = fewest_differences(&mask(&live.schema), &[before, &halfway, after]);
        for (kind, config) in &self.configs {
            paths.extend(fewest_differences(&masked_config(live, *kind), &[&config.before, &config.after]));
        }
        paths
    }
}

fn differences(masked: &Definition, live: &Definition) -> Vec<String> {
    let mut paths = differing_paths(&masked.schema, &mask(&live.schema));
    for (kind, config) in &masked.configs {
        paths.extend(differing_paths(&config.0, &masked_config(live, *kind)));
    }
    paths
}

fn masked_config(definition: &Definition, kind: TableType) -> Value {
    definition.configs.get(&kind).map(|config| mask(&config.0)).unwrap_or_default()
}

fn fewest_differences(document: &Value, candidates: &[&Value]) -> Vec<String> {
    candidates.iter().map(|candidate| differing_paths(candidate, document)).min_by_key(Vec::len).unwrap_or_default()
}
