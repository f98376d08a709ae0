//! Table configs and schemas stay JSON trees, so that unknown keys and `${VAR}` placeholders survive.

use std::{collections::BTreeMap, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{TableType, flag, integer, millis};
use crate::secrets;

/// A table's schema and its one or two configs. Its configs hold secrets in the clear, until it is masked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Definition {
    pub schema: Value,
    pub configs: BTreeMap<TableType, TableConfig>,
}

impl Definition {
    pub fn realtime(&self) -> Option<&TableConfig> {
        self.configs.get(&TableType::Realtime)
    }

    pub fn has_tasks(&self) -> bool {
        self.configs.values().any(|config| config.tasks().next().is_some())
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
            Some(config) if config.is_dedup() => "Dedup",
            Some(_) => "Realtime",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct TableConfig(pub Value);

pub const SHALLOW_RISK: &str = "If the source drops, purges or rebuilds a segment, or goes out of reach, the copy keeps \
                                answering until a server must download that segment again, and then loses it.";

const PARTITIONS_A_STREAM: u32 = 10_000;
const STREAMS: &str = "/ingestionConfig/streamIngestionConfig/streamConfigMaps";
const SHALLOW_MARK: &str = "decant.shallowCopyOf";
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

    /// A setting of each stream, by its name after `stream.<type>.`.
    pub fn stream_settings(&self, name: &str) -> Vec<Option<&str>> {
        let key = |stream: &Value| format!("stream.{}.{name}", stream["streamType"].as_str().unwrap_or_default());
        self.streams().iter().map(|stream| stream[key(stream)].as_str()).collect()
    }

    pub fn reads_kafka(&self) -> bool {
        let is_kafka =
            |stream: &Value| stream["streamType"].as_str().is_some_and(|kind| kind.eq_ignore_ascii_case("kafka"));
        !self.streams().is_empty() && self.streams().iter().all(is_kafka)
    }

    /// Pinot's number for a partition of the stream at this position.
    pub fn pinot_partition(&self, stream: usize, in_topic: u32) -> u32 {
        stream as u32 * PARTITIONS_A_STREAM + in_topic
    }

    /// The position of a Pinot partition's stream, and the partition's number there.
    pub fn stream_partition(&self, partition: u32) -> (usize, u32) {
        match self.streams().len() {
            0 | 1 => (0, partition),
            _ => ((partition / PARTITIONS_A_STREAM) as usize, partition % PARTITIONS_A_STREAM),
        }
    }

    /// The minion tasks that it configures.
    pub fn tasks(&self) -> impl Iterator<Item = &str> {
        self.0["task"]["taskTypeConfigsMap"].as_object().into_iter().flatten().map(|(task, _)| task.as_str())
    }

    /// How much later than their stated times the rows of a merged segment may have been. A rollup rounds times down.
    pub fn merge_rounding_millis(&self) -> i64 {
        let settings = self.0["task"]["taskTypeConfigsMap"]["MergeRollupTask"].as_object().into_iter().flatten();
        let periods = settings.filter(|(key, _)| key.ends_with("roundBucketTimePeriod"));
        let millis = |period: &Value| humantime::parse_duration(period.as_str()?).ok()?.as_millis().try_into().ok();
        periods.map(|(_, period)| millis(period).map_or(i64::MAX, |millis: i64| millis - 1)).max().unwrap_or(0)
    }

    /// The tag of the minions that run this task.
    pub fn minion_tag(&self, task: &str) -> &str {
        self.0["task"]["taskTypeConfigsMap"][task]["minionInstanceTag"].as_str().unwrap_or(super::MINION_TAG)
    }

    /// Whose files a shallow copy refers to.
    pub fn shallow_source(&self) -> Option<&str> {
        self.0["metadata"]["customConfigs"][SHALLOW_MARK].as_str()
    }

    /// The mark is in the config, so that it outlives Decant's history and shows in Pinot's own UI.
    pub fn mark_shallow(&mut self, source: Option<String>) {
        match (source, self.0.pointer_mut("/metadata/customConfigs").and_then(Value::as_object_mut)) {
            (Some(source), _) => self.set(&["metadata", "customConfigs", SHALLOW_MARK], source),
            (None, Some(custom)) => _ = custom.shift_remove(SHALLOW_MARK),
            (None, None) => {}
        }
    }

    /// What it keeps of a row depends on the rows before.
    pub fn is_keyed(&self) -> bool {
        self.is_upsert() || self.is_dedup()
    }

    /// The same messages give other rows once it lacks some of its old ones.
    pub fn builds_on_history(&self) -> bool {
        self.is_dedup() || (self.is_upsert() && self.upsert_mode_is("PARTIAL"))
    }

    /// Since 1.5, Pinot neither force-commits nor pauses such a table, because its replicas could diverge.
    pub fn refuses_forced_commits(&self) -> bool {
        let upsert = &self.0["upsertConfig"];
        let minds_order = flag(&upsert["dropOutOfOrderRecord"]) || upsert["outOfOrderRecordColumn"].is_string();
        self.is_upsert() && (self.upsert_mode_is("PARTIAL") || minds_order)
    }

    /// Whether it can read a message and rightly store no row.
    pub fn discards_rows(&self) -> bool {
        self.row_filter().is_some() || self.is_dedup() || flag(&self.0["upsertConfig"]["dropOutOfOrderRecord"])
    }

    /// A message can change a row that is already in the consuming segment.
    pub fn aggregates_rows(&self) -> bool {
        flag(&self.0["tableIndexConfig"]["aggregateMetrics"])
            || self.0["ingestionConfig"]["aggregationConfigs"][0].is_object()
    }

    /// A committed segment does not have its rows in the order in which they arrived.
    pub fn sorts_rows(&self) -> bool {
        self.0["tableIndexConfig"]["sortedColumn"][0].is_string()
    }

    pub fn is_upsert(&self) -> bool {
        let upsert = &self.0["upsertConfig"];
        upsert.is_object() && !self.upsert_mode_is("NONE")
    }

    /// How long an upsert table remembers a key, in the unit of its comparison column. Absent if for ever.
    pub fn key_ttl(&self) -> Option<f64> {
        let ttl = &self.0["upsertConfig"]["metadataTTL"];
        ttl.as_f64().or_else(|| ttl.as_str()?.parse().ok()).filter(|ttl| *ttl > 0.0 && self.is_upsert())
    }

    /// For so long, a server of an upsert table adds a segment that it has just loaded to every query, whichever
    /// replica the broker has chosen for that.
    pub fn new_segment_tracking(&self) -> Option<Duration> {
        let millis = integer(&self.0["upsertConfig"]["newSegmentTrackingTimeMs"]).unwrap_or(10_000);
        (self.is_upsert() && millis > 0).then(|| Duration::from_millis(millis.unsigned_abs()))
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
        self.routes_by("strictReplicaGroup")
    }

    /// A query then needs one replica group to have every segment.
    pub fn needs_a_whole_group(&self) -> bool {
        self.routes_by("multiStageReplicaGroup")
    }

    pub fn routes_by_group(&self) -> bool {
        self.routes_by("replicaGroup") || self.routes_by("strictReplicaGroup") || self.needs_a_whole_group()
    }

    pub fn routes_by(&self, selector: &str) -> bool {
        self.0["routing"]["instanceSelectorType"].as_str().is_some_and(|set| set.eq_ignore_ascii_case(selector))
    }

    pub fn is_dimension(&self) -> bool {
        flag(&self.0["isDimTable"])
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
