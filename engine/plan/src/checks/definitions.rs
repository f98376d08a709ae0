//! What makes a change of a schema or a config unsafe to save, and how to keep Pinot's force flag from the configs.

use serde_json::Value;

use crate::{
    finding::{Code, Finding},
    model::{
        Definition, TableConfig,
        structure::{column, columns, items, with_added_columns},
    },
    words,
};

/// `paths` are the settings that both an edit and somebody else have changed.
pub fn conflict(paths: &[String]) -> Option<Finding> {
    if paths.is_empty() {
        return None;
    }
    let finding =
        Finding::blocker(Code::EditConflict, "Somebody else has changed the same settings since this edit began")
            .because(format!("Saving it would overwrite their {}.", words::list(paths)))
            .remedy("Look at what is saved now, and edit again from there.");
    Some(finding.about(paths))
}

/// Whether a column is removed or retyped, or the primary key changes. Pinot refuses those unless it is forced.
pub fn needs_force(before: &Value, after: &Value) -> bool {
    let columns_stay = columns(before)
        .all(|old| column(after, old.name).is_some_and(|new| new.data_type.eq_ignore_ascii_case(old.data_type)));
    let key_stays = items(&before["primaryKeyColumns"]).eq(items(&after["primaryKeyColumns"]));
    !(columns_stay && key_stays)
}

/// Whether both configs ask for the same servers.
pub fn assigns_alike(before: &TableConfig, after: &TableConfig) -> bool {
    let settings = ["/tenants", "/instanceAssignmentConfigMap", "/instancePartitionsMap"];
    let in_segments_config = ["/segmentsConfig/replication", "/segmentsConfig/replicaGroupStrategyConfig"];
    settings.iter().chain(&in_segments_config).all(|setting| before.0.pointer(setting) == after.0.pointer(setting))
}

/// Pinot's force flag also switches off its guards of every config in the same call. So a change that needs the flag
/// and changes a config too is saved in two calls. These are the states that can lie between them, the better first.
pub fn halfway_states(live: &Definition, wanted: &Definition) -> Option<[Definition; 2]> {
    if !needs_force(&live.schema, &wanted.schema) || live.configs == wanted.configs {
        return None;
    }
    let configs_first =
        Definition { schema: with_added_columns(&live.schema, &wanted.schema), configs: wanted.configs.clone() };
    let schema_first = Definition { schema: wanted.schema.clone(), configs: live.configs.clone() };
    Some([configs_first, schema_first])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::{DefinitionDiff, TableType};

    fn definition(columns: &[&str], indexed: &str) -> Definition {
        let specs: Value = columns.iter().map(|name| json!({"name": name, "dataType": "INT"})).collect();
        let config = TableConfig(json!({"tableIndexConfig": {"rangeIndexColumns": [indexed]}}));
        Definition { schema: json!({"dimensionFieldSpecs": specs}), configs: [(TableType::Offline, config)].into() }
    }

    #[test]
    fn a_forced_call_never_changes_a_config() {
        let live = definition(&["a", "b"], "b");
        let wanted = definition(&["a", "c"], "c");
        for halfway in halfway_states(&live, &wanted).unwrap() {
            for (from, to) in [(&live, &halfway), (&halfway, &wanted)] {
                assert!(!needs_force(&from.schema, &to.schema) || from.configs == to.configs);
            }
            assert_eq!(DefinitionDiff::new(&live, &wanted, "").foreign_paths(&halfway), [""; 0]);
        }
        assert_eq!(halfway_states(&live, &wanted).unwrap()[0], definition(&["a", "b", "c"], "c"));
    }

    #[test]
    fn one_call_is_enough_without_force_or_without_a_change_of_config() {
        let live = definition(&["a", "b"], "a");
        assert_eq!(halfway_states(&live, &definition(&["a", "b", "c"], "c")), None);
        assert_eq!(halfway_states(&live, &definition(&["a"], "a")), None);
    }
}
