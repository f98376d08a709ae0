//! A name under which brokers answer from several tables.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{flag, split_table_name};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogicalTable {
    pub name: String,
    pub config: Value,
    pub schema: Value,
}

impl LogicalTable {
    /// Its tables on the same cluster, with their types.
    pub fn halves(&self) -> BTreeSet<&str> {
        let tables = self.config["physicalTableConfigMap"].as_object().into_iter().flatten();
        tables.filter(|(_, settings)| !flag(&settings["multiCluster"])).map(|(name, _)| name.as_str()).collect()
    }

    /// The same without their types.
    pub fn members(&self) -> BTreeSet<&str> {
        self.halves().into_iter().map(|half| split_table_name(half).0).collect()
    }

    pub fn broker_tenant(&self) -> &str {
        self.config["brokerTenant"].as_str().unwrap_or("DefaultTenant")
    }
}
