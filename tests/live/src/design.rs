//! Tables whose schema, configs and rows a test chooses by itself.

use std::{collections::BTreeMap, ops::Range};

use reqwest::Method;
use serde_json::{Value, json};

use crate::{Cluster, Lab, eventually};

/// In milliseconds.
pub const DAY: i64 = 86_400_000;

/// In milliseconds.
pub fn midnight(days_ago: i64) -> i64 {
    (chrono::Utc::now().timestamp_millis() / DAY - days_ago) * DAY
}

/// Rows for [`Design::of_orders`], all of one day.
pub fn orders(ids: Range<i64>, days_ago: i64) -> Vec<Value> {
    let noon = midnight(days_ago) + DAY / 2;
    let order = |id: i64| {
        let city = ["Ashby", "Brill", "Corfe", "Deal"][id as usize % 4];
        json!({"id": id, "city": city, "amount": id % 100, "ts": noon + id})
    };
    ids.map(order).collect()
}

#[derive(Debug, Clone)]
pub struct Design {
    pub name: String,
    pub schema: Value,
    /// By `OFFLINE` or `REALTIME`.
    pub configs: BTreeMap<&'static str, Value>,
}

impl Design {
    /// It has no half yet.
    pub fn of_orders(name: impl ToString) -> Self {
        let name = name.to_string();
        let schema = json!({
            "schemaName": name,
            "dimensionFieldSpecs": [{"name": "id", "dataType": "LONG"}, {"name": "city", "dataType": "STRING"}],
            "metricFieldSpecs": [{"name": "amount", "dataType": "INT"}],
            "dateTimeFieldSpecs": [{"name": "ts", "dataType": "LONG", "format": "1:MILLISECONDS:EPOCH", "granularity": "1:MILLISECONDS"}],
        });
        Self { name, schema, configs: BTreeMap::new() }
    }

    fn with_half(mut self, half: &'static str) -> Self {
        let config = json!({
            "tableName": self.name,
            "tableType": half,
            "tenants": {"broker": "DefaultTenant", "server": "DefaultTenant"},
            "segmentsConfig": {"timeColumnName": "ts", "replication": "2", "replicasPerPartition": "2"},
            "tableIndexConfig": {"loadMode": "MMAP"},
            "metadata": {},
        });
        self.configs.insert(half, config);
        self
    }

    pub fn offline(self) -> Self {
        self.with_half("OFFLINE")
    }

    /// It reads the topic of its name, which has three partitions.
    pub fn realtime(self, lab: &Lab, rows_in_a_segment: u64) -> Self {
        let mut design = self.with_half("REALTIME");
        let stream = json!({
            "streamType": "kafka",
            "stream.kafka.topic.name": design.name,
            "stream.kafka.broker.list": lab.kafka,
            "stream.kafka.consumer.type": "lowlevel",
            "stream.kafka.consumer.prop.auto.offset.reset": "smallest",
            "stream.kafka.consumer.factory.class.name": "org.apache.pinot.plugin.stream.kafka20.KafkaConsumerFactory",
            "stream.kafka.decoder.class.name": "org.apache.pinot.plugin.stream.kafka.KafkaJSONMessageDecoder",
            "realtime.segment.flush.threshold.rows": "0",
            "realtime.segment.flush.threshold.segment.rows": rows_in_a_segment.to_string(),
            "realtime.segment.flush.threshold.time": "6h",
        });
        let config = design.configs.get_mut("REALTIME").unwrap();
        config["ingestionConfig"]["streamIngestionConfig"] = json!({"streamConfigMaps": [stream]});
        design
    }

    /// Edits the config of each half that it has so far.
    pub fn configured(mut self, edit: impl FnMut(&mut Value)) -> Self {
        self.configs.values_mut().for_each(edit);
        self
    }

    pub fn keyed_by(mut self, column: &str) -> Self {
        self.schema["primaryKeyColumns"] = json!([column]);
        self.configured(|config| config["routing"] = json!({"instanceSelectorType": "strictReplicaGroup"}))
    }

    pub fn add_dimension(&mut self, field: Value) {
        self.schema["dimensionFieldSpecs"].as_array_mut().unwrap().push(field);
    }

    pub async fn create(&self, lab: &Lab, cluster: &Cluster) {
        if self.configs.contains_key("REALTIME") {
            lab.send(&self.name, []).await;
        }
        cluster.send(Method::POST, "/schemas", Some(&self.schema)).await;
        for config in self.configs.values() {
            cluster.send(Method::POST, "/tables", Some(config)).await;
        }
    }
}

impl Lab {
    async fn run_on_file(&self, arguments: &str, lines: impl IntoIterator<Item = String>) {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, String::from_iter(lines.into_iter().map(|line| line + "\n"))).unwrap();
        self.run(&format!("{arguments} {}", file.path().display())).await;
    }

    /// Uploads these rows into the table's offline half, as one segment.
    pub async fn push(&self, cluster: &Cluster, table: &str, segment: &str, rows: &[Value]) {
        self.run_on_file(&format!("push-file {} {table} {segment}", cluster.name), rows.iter().map(Value::to_string))
            .await;
    }

    /// Sends each row to its partition.
    pub async fn send(&self, topic: &str, rows: impl IntoIterator<Item = (i64, Value)>) {
        let lines = rows.into_iter().map(|(partition, row)| format!("{partition} {row}"));
        self.run_on_file(&format!("send-file {topic}"), lines).await;
    }
}

impl Cluster {
    /// Waits until one half stores so many rows, superseded ones included, and every replica is in its state.
    pub async fn await_stored(&self, table: &str, half: &str, rows: usize) {
        eventually(&format!("{table} stores {rows} rows"), async || {
            let stored =
                self.query(&format!("SELECT COUNT(*) FROM \"{table}_{half}\" OPTION(skipUpsert=true)")).await?;
            let ideal = self.get(&format!("/tables/{table}/idealstate")).await;
            let view = self.get(&format!("/tables/{table}/externalview")).await;
            if stored[0][0] == rows && ideal[half] == view[half] { Ok(()) } else { Err(json!([stored, view])) }
        })
        .await;
    }

    /// Waits until an ordinary query counts so many rows.
    pub async fn await_count(&self, table: &str, rows: usize) {
        eventually(&format!("{table} answers with {rows} rows"), async || {
            let counted = self.query(&format!("SELECT COUNT(*) FROM \"{table}\"")).await?;
            if counted[0][0] == rows { Ok(()) } else { Err(counted) }
        })
        .await;
    }
}
