//! Logical tables. A Pinot that has none answers 404, which reads as having none.

use std::collections::BTreeSet;

use decant_plan::model::LogicalTable;

use crate::{Pinot, Result, error::optional, http::Request};

impl Pinot {
    /// Those of the database that `table` is in.
    pub async fn logical_table_names(&self, table: &str) -> Result<Vec<String>> {
        Ok(optional(self.fetch(Request::get(&["logicalTables"]).about(table)).await)?.unwrap_or_default())
    }

    pub async fn logical_table(&self, name: &str) -> Result<Option<LogicalTable>> {
        let Some(config) = optional(self.fetch(Request::get(&["logicalTables", name]).about(name)).await)? else {
            return Ok(None);
        };
        Ok(self.schema(name).await?.map(|schema| LogicalTable { name: name.to_owned(), config, schema }))
    }

    /// Those that answer from any of `tables`, which have no types.
    pub async fn logical_tables_over(&self, tables: &[String]) -> Result<Vec<LogicalTable>> {
        let mut databases = BTreeSet::new();
        let mut found = Vec::new();
        for table in tables {
            if !databases.insert(table.split_once('.').map(|(database, _)| database)) {
                continue;
            }
            for name in self.logical_table_names(table).await? {
                found.extend(self.logical_table(&name).await?);
            }
        }
        found.retain(|logical| tables.iter().any(|table| logical.members().contains(table.as_str())));
        Ok(found)
    }

    /// Its schema and its tables must exist.
    pub async fn create_logical_table(&self, logical: &LogicalTable) -> Result<()> {
        self.perform(Request::post(&["logicalTables"]).about(&logical.name).json(logical.config.clone())).await
    }
}
