//! The columns and indexes that one copy of a segment has, against those that it should have.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    Reason, Remedy, TableConfig, flag,
    structure::{Index, columns, indexes},
};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ColumnShape {
    pub data_type: String,
    pub sorted: bool,
    /// The archive lacks it, and the server has filled it in.
    pub is_filled: bool,
    /// Only those that are plain to see.
    pub indexes: BTreeSet<Index>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Shape {
    pub crc: Option<i64>,
    /// Of its rows alone. Only an archive of Pinot 1.5 or later tells it.
    pub data_crc: Option<i64>,
    /// When its rows were first made into a segment, which a rebuild keeps. Only an archive tells it.
    pub created_millis: Option<i64>,
    pub rows: Option<u64>,
    pub columns: BTreeMap<String, ColumnShape>,
}

/// What a definition asks of each segment on one tier.
pub struct Wanted {
    types: Vec<(String, String)>,
    indexes: BTreeSet<(String, Index)>,
    /// Pinot then chooses each column's encoding itself.
    optimises: bool,
}

impl Wanted {
    pub fn new(schema: &Value, config: &TableConfig, tier: Option<&str>) -> Self {
        let stored = columns(schema).filter(|column| column.spec["virtualColumnProvider"].is_null());
        let settings = &config.0["tableIndexConfig"];
        Self {
            types: stored.map(|column| (column.name.to_owned(), column.data_type.to_owned())).collect(),
            indexes: indexes(config, tier),
            optimises: flag(&settings["optimizeDictionary"]) || flag(&settings["optimizeDictionaryForMetrics"]),
        }
    }

    /// The costliest difference.
    pub fn fault(&self, shape: &Shape) -> Option<Reason> {
        // Pinot gives a segment with no rows neither an index nor a new column, and no query reads it.
        if shape.rows == Some(0) {
            return None;
        }
        let faults = self.types.iter().filter_map(|(name, data_type)| self.column_fault(shape, name, data_type));
        faults.min_by_key(|reason| std::cmp::Reverse(reason.remedy))
    }

    fn column_fault(&self, shape: &Shape, name: &str, data_type: &str) -> Option<Reason> {
        let reason = |what: &str, remedy| Some(Reason { what: what.to_owned(), column: Some(name.to_owned()), remedy });
        let Some(stored) = shape.columns.get(name) else { return reason(Reason::MISSING, Remedy::Reload) };
        if !stored.data_type.eq_ignore_ascii_case(data_type) {
            return reason(Reason::RETYPED, Remedy::Rebuild);
        }
        for index in Index::ALL {
            // A sorted column is its own inverted and range index, and always has a dictionary.
            let counts = match index {
                Index::Inverted | Index::Range => !stored.sorted,
                Index::Raw => !stored.sorted && !self.optimises,
                _ => index.is_plain_to_see(),
            };
            if counts && stored.indexes.contains(&index) != self.indexes.contains(&(name.to_owned(), index)) {
                return reason(&format!("{} differs", index.label()), Remedy::Reload);
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_segment_with_rows_needs_its_indexes() {
        let schema = json!({"dimensionFieldSpecs": [{"name": "a", "dataType": "INT"}]});
        let config = TableConfig(json!({"tableIndexConfig": {"bloomFilterColumns": ["a"]}}));
        let has_fault = |rows| {
            let column = ColumnShape { data_type: "INT".into(), ..ColumnShape::default() };
            let shape = Shape { rows: Some(rows), columns: [("a".into(), column)].into(), ..Shape::default() };
            Wanted::new(&schema, &config, None).fault(&shape).is_some()
        };
        assert_eq!([has_fault(0), has_fault(1)], [false, true]);
    }
}
