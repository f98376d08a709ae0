//! What the user asked for.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::TimeRange;
use crate::{
    address::tidy,
    model::{check_new_table_name, split_table_name},
};

pub const MAX_PARALLEL: u32 = 32;
const DEFAULT_PARALLEL: u32 = 4;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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

/// How the segments' files reach the target.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Transfer {
    /// Decant reads each from the source, and sends it on.
    #[default]
    Through,
    /// The target's controller fetches each, and keeps it.
    Pull,
    /// The target keeps only the address of the source's file.
    Shallow,
}

/// Reads `0=120, 1=95`: a start offset for each partition.
pub fn start_offsets(text: &str) -> Result<BTreeMap<u32, u64>, String> {
    let mut offsets = BTreeMap::new();
    for pair in text.split([',', ';', '\n']).map(tidy).filter(|pair| !pair.is_empty()) {
        let numbers = pair.split_once('=').and_then(|(id, at)| id.trim().parse().ok().zip(at.trim().parse().ok()));
        let unreadable = || format!("{pair:?} is not a start position. Write them like 0=120, 1=95.");
        let (partition, offset) = numbers.ok_or_else(unreadable)?;
        if offsets.insert(partition, offset).is_some() {
            return Err(format!("Partition {partition} has two start positions. Keep one."));
        }
    }
    Ok(offsets)
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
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
    pub transfer: Transfer,
    pub megabytes_per_second: Option<f64>,
    /// Only the segments that hold rows from this time on.
    pub since: Option<String>,
    /// And before this one.
    pub until: Option<String>,
    /// Where each partition starts, for a target that reads another topic or Kafka cluster.
    pub start_offsets: BTreeMap<u32, u64>,
    /// Carry the minion tasks' watermarks over, and their schedules with them.
    pub keep_schedules: bool,
    /// Changes to the target's configs, applied after tenants and tags are mapped. May hold secrets.
    #[schemars(with = "Vec<serde_json::Value>")]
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

    /// `validate` refuses one that cannot be read.
    pub fn range(&self) -> TimeRange {
        TimeRange::parse(self.since.as_deref(), self.until.as_deref()).unwrap_or_default()
    }

    /// One name for a copy within a cluster.
    pub fn clusters(&self) -> Vec<String> {
        let mut clusters = vec![self.from.clone(), self.to.clone()];
        clusters.dedup();
        clusters
    }

    /// Drops stray spaces, blank choices and a type suffix on the table.
    pub fn tidied(self) -> Self {
        let given = |text: Option<String>| text.map(|text| tidy(&text).to_owned()).filter(|text| !text.is_empty());
        Self {
            table: split_table_name(tidy(&self.table)).0.to_owned(),
            name: given(self.name),
            since: given(self.since),
            until: given(self.until),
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
        if self.megabytes_per_second.is_some_and(|cap| !(0.001..=1e6).contains(&cap)) {
            return Err("The bandwidth must be from 0.001 to 1,000,000 MB/s. Leave it out for no limit.".to_owned());
        }
        let limited = TimeRange::parse(self.since.as_deref(), self.until.as_deref())?.is_limited();
        if self.data != CopyData::Whole && (limited || self.transfer != Transfer::Through) {
            return Err("A time range and a way of transfer are about history, so choose the whole table.".to_owned());
        }
        if self.keep_schedules && (limited || self.data != CopyData::Whole) {
            return Err("The tasks' watermarks fit only the whole table, so leave the schedules off.".to_owned());
        }
        if !self.start_offsets.is_empty() && (self.commit_source || self.data == CopyData::Definition) {
            return Err("Start positions continue from the present watermarks, so they go with neither a commit on the source nor the definition alone.".to_owned());
        }
        if self.renames() { Ok(check_new_table_name(self.target_table())?) } else { Ok(()) }
    }
}
