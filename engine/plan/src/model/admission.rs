//! What a controller checks only when it creates a table or takes an upload, and not in its validation.

use std::collections::BTreeMap;

use super::SaveRules;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Admission {
    /// Absent if Decant may not read the controller's settings.
    pub rules: Option<SaveRules>,
    /// How many servers each pool has, for each tag that the table assigns by pool.
    pub pools: BTreeMap<String, BTreeMap<i64, i64>>,
    /// The stored sets of servers that the table's `instancePartitionsMap` names, and that the cluster lacks.
    pub absent_instance_partitions: Vec<String>,
    /// The table's servers whose disks are so full that the controller refuses uploads.
    pub full_servers: Vec<String>,
}
