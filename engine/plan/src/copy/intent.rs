//! What the user asked for.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    address::tidy,
    model::{check_new_table_name, split_table_name},
};

pub const MAX_PARALLEL: u32 = 32;
const DEFAULT_PARALLEL: u32 = 4;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CopyData {
    /// Every finished segment, then the stream from the watermarks.
    #[default]
    Whole,
    /// Only the stream, from the watermarks.
    FromWatermarks,
    /// Only the schema and config.
    Definition,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CopyIntent {
    pub table: String,
    pub from: String,
    pub to: String,
    /// The table's name on the target. This and the tenants default to the source's.
    pub name: Option<String>,
    pub broker_tenant: Option<String>,
    pub server_tenant: Option<String>,
    /// The target's tag for each other tag in the source's config.
    pub tags: BTreeMap<String, String>,
    pub data: CopyData,
    /// Force a commit on the source first, which brings the watermarks up to date.
    pub commit_source: bool,
    /// Segments in transfer at once.
    pub parallel: Option<u32>,
    /// Changes to the target's configs, applied after tenants and tags are mapped. May hold secrets.
    pub edits: json_patch::Patch,
}

impl CopyIntent {
    pub fn target_table(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.table)
    }

    pub fn renames(&self) -> bool {
        self.target_table() != self.table
    }

    pub fn parallel(&self) -> u32 {
        self.parallel.unwrap_or(DEFAULT_PARALLEL)
    }

    /// Drops stray spaces, blank choices and a type suffix on the table.
    pub fn tidied(self) -> Self {
        let given = |text: Option<String>| text.map(|text| tidy(&text).to_owned()).filter(|text| !text.is_empty());
        Self {
            table: split_table_name(tidy(&self.table)).0.to_owned(),
            name: given(self.name),
            broker_tenant: given(self.broker_tenant),
            server_tenant: given(self.server_tenant),
            tags: self.tags.into_iter().filter_map(|(old, new)| given(Some(old)).zip(given(Some(new)))).collect(),
            ..self
        }
    }

    pub fn validate(&self) -> Result<(), String> {
        if self.table.is_empty() {
            return Err("Name the table to copy.".to_owned());
        }
        if !(1..=MAX_PARALLEL).contains(&self.parallel()) {
            return Err(format!("Transfer from 1 to {MAX_PARALLEL} segments at a time."));
        }
        if self.renames() { Ok(check_new_table_name(self.target_table())?) } else { Ok(()) }
    }
}
