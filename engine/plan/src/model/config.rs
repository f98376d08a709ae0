//! Table configs and schemas stay JSON trees, so that unknown keys and `${VAR}` placeholders survive.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{TableType, flag, integer, millis};
use crate::secrets;

/// A table's schema and its one or two configs. Its configs hold secrets in the clear, until it is masked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    pub schema: Value,
    pub configs: BTreeMap<TableType, TableConfig>,
}

impl Definition {
    pub fn realtime(&self) -> Option<&TableConfig> {
        self.configs.get(&TableType::Realtime)
    }

    /// The configs as Pinot returns them: an object with a key for each type.
    pub fn configs_json(&self) -> Value {
        self.configs.iter().map(|(kind, config)| (kind.as_str(), config.0.clone())).collect()
    }

    pub fn masked(&self) -> Self {
        let configs = self.configs.iter().map(|(kind, config)| (*kind, TableConfig(secrets::mask(&config.0))));
        Self { schema: self.schema.clone(), configs: configs.collect() }
    }

    /// Fills each mask from the same path in `real`.
    pub fn unmasked(&self, real: &Self) -> Self {
        let real = real.configs_json();
        let fill =
            |kind: TableType, config: &TableConfig| TableConfig(secrets::unmask(&config.0, &real[kind.as_str()]));
        Self {
            schema: self.schema.clone(),
            configs: self.configs.iter().map(|(kind, config)| (*kind, fill(*kind, config))).collect(),
        }
    }

    pub fn kind_label(&self) -> &'static str {
        match self.realtime() {
            None => "Offline",
            Some(_) if self.configs.len() == 2 => "Hybrid",
            Some(config) if config.is_upsert() => "Upsert",
            Some(_) => "Realtime",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TableConfig(pub Value);

const STREAMS: &str = "/ingestionConfig/streamIngestionConfig/streamConfigMaps";
const OLD_STREAM: &str = "/tableIndexConfig/streamConfigs";

impl TableConfig {
    /// `role` is `broker` or `server`.
    pub fn tenant(&self, role: &str) -> &str {
        self.0["tenants"][role].as_str().unwrap_or("DefaultTenant")
    }

    pub fn replication(&self, kind: TableType) -> u32 {
        let setting = |key: &str| integer(&self.0["segmentsConfig"][key]);
        let per_partition = setting("replicasPerPartition").filter(|_| kind == TableType::Realtime);
        per_partition.or(setting("replication")).and_then(|count| count.try_into().ok()).unwrap_or(1)
    }

    /// How long Pinot keeps a segment after its last row's time. Absent when it keeps them for ever.
    pub fn retention_millis(&self, kind: TableType) -> Option<i64> {
        let segments = &self.0["segmentsConfig"];
        let push_type = self.0["ingestionConfig"]["batchIngestionConfig"]["segmentIngestionType"].as_str();
        let appends =
            push_type.or(segments["segmentPushType"].as_str()).is_none_or(|t| t.eq_ignore_ascii_case("APPEND"));
        (kind == TableType::Realtime || appends)
            .then(|| millis(integer(&segments["retentionTimeValue"])?, segments["retentionTimeUnit"].as_str()?))?
    }

    /// One map of settings for each topic.
    pub fn streams(&self) -> &[Value] {
        match (self.0.pointer(STREAMS), self.0.pointer(OLD_STREAM)) {
            (Some(Value::Array(streams)), _) => streams,
            (_, Some(stream @ Value::Object(_))) => std::slice::from_ref(stream),
            _ => &[],
        }
    }

    pub fn streams_mut(&mut self) -> &mut [Value] {
        let pointer = if self.0.pointer(STREAMS).is_some_and(Value::is_array) { STREAMS } else { OLD_STREAM };
        match self.0.pointer_mut(pointer) {
            Some(Value::Array(streams)) => streams,
            Some(stream @ Value::Object(_)) => std::slice::from_mut(stream),
            _ => &mut [],
        }
    }

    /// A setting of the first stream, by its name after `stream.<type>.`.
    pub fn stream_setting(&self, name: &str) -> Option<&str> {
        let stream = self.streams().first()?;
        stream[format!("stream.{}.{name}", stream["streamType"].as_str()?)].as_str()
    }

    pub fn is_upsert(&self) -> bool {
        let upsert = &self.0["upsertConfig"];
        upsert.is_object() && !self.upsert_mode_is("NONE")
    }

    pub fn upsert_mode_is(&self, mode: &str) -> bool {
        self.0["upsertConfig"]["mode"].as_str().is_some_and(|set| set.eq_ignore_ascii_case(mode))
    }

    pub fn is_dedup(&self) -> bool {
        let dedup = &self.0["dedupConfig"];
        dedup.is_object() && (dedup["dedupEnabled"].is_null() || flag(&dedup["dedupEnabled"]))
    }

    /// Queries then go to one whole replica group, so a partition's segments must move together.
    pub fn routes_strictly(&self) -> bool {
        let selector = self.0["routing"]["instanceSelectorType"].as_str();
        selector.is_some_and(|selector| selector.eq_ignore_ascii_case("strictReplicaGroup"))
    }

    /// Each broker then always picks the same replica, so its choice says nothing of the others.
    pub fn routes_to_fixed_replica(&self) -> bool {
        flag(&self.0["routing"]["useFixedReplica"])
    }

    pub fn is_dimension(&self) -> bool {
        flag(&self.0["isDimTable"])
    }

    pub fn is_pauseless(&self) -> bool {
        flag(&self.0["ingestionConfig"]["streamIngestionConfig"]["pauselessConsumptionEnabled"])
    }

    pub fn row_filter(&self) -> Option<&str> {
        self.0["ingestionConfig"]["filterConfig"]["filterFunction"].as_str()
    }

    /// Sets a value below the top level, making the objects on the way.
    pub fn set(&mut self, path: &[&str], value: impl Into<Value>) {
        *self.slot(path) = value.into();
    }

    pub fn slot(&mut self, path: &[&str]) -> &mut Value {
        path.iter().fold(&mut self.0, |parent, key| {
            if !parent.is_object() {
                *parent = Value::Object(Default::default());
            }
            &mut parent[*key]
        })
    }
}
