//! What was read from the two clusters before planning.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    Time,
    model::{Admission, DeepStore, Definition, Instance, Retained, SegmentListing, TableType, Validation},
    seen::Seen,
};

#[derive(Debug, Clone)]
pub struct CopySnapshot {
    /// `Ok(None)` when the cluster answered that it has no such table.
    pub source: Seen<Option<SourceTable>>,
    pub target: Seen<TargetCluster>,
}

#[derive(Debug, Clone)]
pub struct SourceTable {
    pub definition: Definition,
    pub halves: BTreeMap<TableType, SegmentListing>,
    /// Finished segments that neither the deep store nor a server could supply.
    pub without_file: Vec<String>,
    /// Finished segments with no replica online, whose file could not be looked for.
    pub file_unknown: Vec<String>,
    pub deep_store: Seen<DeepStore>,
    /// Every table of the source cluster, as any of them could share files with the copy.
    pub neighbours: Vec<String>,
    /// Those that answer from it.
    pub logical_tables: Vec<String>,
    pub stream: KafkaOffsets,
}

/// What Kafka says of the stream that the target would read.
#[derive(Debug, Clone)]
pub struct KafkaOffsets {
    pub retained: Seen<BTreeMap<u32, Retained>>,
    /// Whether the source's address for Kafka shows the same offsets, if it is another and both answer.
    pub same_offsets: Option<bool>,
}

#[derive(Debug, Clone)]
pub struct TargetCluster {
    /// Logical ones included.
    pub tables: Vec<String>,
    /// The schema that already has the copy's name.
    pub schema: Option<Value>,
    pub instances: Vec<Instance>,
    pub may_write: Seen<bool>,
    pub validation: Seen<Validation>,
    pub admission: Admission,
    pub deep_store: Seen<DeepStore>,
    /// When Decant last knew a table of the copy's name to exist here.
    pub name_last_seen: Option<Time>,
}
