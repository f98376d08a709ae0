//! Planner tests. Each starts from a healthy pair of clusters, and changes one thing.

mod admission;
mod changes;
mod findings;
mod loss;
mod proof;
mod target_config;
mod watermarks;

use serde_json::{Value, json};

use super::*;
use crate::model::{
    Admission, DeepStore, Definition, Instance, Retained, RowCounts, SegmentListing, SegmentStatus, TableConfig,
    Validation,
};

const DAY: i64 = 86_400_000;
/// The tests count their days from here, since Pinot believes no earlier time.
const YEAR_1971: i64 = 365 * DAY;

fn now() -> Time {
    Time::from_timestamp_millis(YEAR_1971 + 100 * DAY).unwrap()
}

fn done(partition: u32, sequence: u32, start: u64, end: u64) -> Segment {
    Segment {
        status: SegmentStatus::Done,
        end_offset: Some(end),
        crc: Some(i64::from(partition * 100 + sequence)),
        rows: Some(end.saturating_sub(start)),
        bytes: Some(1000),
        end_millis: Some(YEAR_1971 + (90 + i64::from(sequence)) * DAY),
        ..consuming(partition, sequence, start)
    }
}

fn consuming(partition: u32, sequence: u32, start: u64) -> Segment {
    let name = format!("orders__{partition}__{sequence}__20260101T0000Z");
    Segment { name, status: SegmentStatus::InProgress, start_offset: Some(start), ..Segment::default() }
}

fn instance(id: &str, tags: &[&str]) -> Instance {
    Instance {
        id: id.to_owned(),
        tags: tags.iter().map(|tag| (*tag).to_owned()).collect(),
        enabled: true,
        live: true,
        ..Instance::default()
    }
}

fn deep_store(location: &str, host: &str) -> crate::seen::Seen<DeepStore> {
    Ok(DeepStore { location: location.to_owned(), controller_host: host.to_owned() })
}

struct World {
    source: SourceTable,
    target: TargetCluster,
    intent: CopyIntent,
}

impl World {
    fn new() -> Self {
        let config = json!({
            "tableName": "orders_REALTIME",
            "tableType": "REALTIME",
            "tenants": {"broker": "retail", "server": "retail"},
            "segmentsConfig": {"replication": "2"},
            "ingestionConfig": {"streamIngestionConfig": {"streamConfigMaps": [{
                "streamType": "kafka",
                "stream.kafka.topic.name": "orders",
                "stream.kafka.broker.list": "kafka:9092",
                "sasl.jaas.config": "password=\"hunter2\"",
            }]}},
        });
        let segments = vec![done(0, 0, 0, 100), done(0, 1, 100, 250), consuming(0, 2, 250), consuming(1, 0, 7)];
        let source = SourceTable {
            definition: Definition {
                schema: json!({"schemaName": "orders", "metricFieldSpecs": [{"name": "amount", "dataType": "INT"}]}),
                configs: [(TableType::Realtime, TableConfig(config))].into(),
            },
            halves: [(TableType::Realtime, SegmentListing { segments, ..SegmentListing::default() })].into(),
            without_file: Vec::new(),
            file_unknown: Vec::new(),
            deep_store: deep_store("s3://east", "east"),
            neighbours: vec!["orders".to_owned()],
            logical_tables: Vec::new(),
            stream: KafkaOffsets {
                retained: Ok([0, 1].map(|id| (id, Retained { earliest: 0, latest: 900 })).into()),
                same_offsets: None,
            },
        };
        let servers =
            ["Server_1", "Server_2"].map(|id| instance(id, &["shop_REALTIME", "shop_OFFLINE", "cold_OFFLINE"]));
        let others = [instance("Broker_1", &["shop_BROKER"]), instance("Minion_1", &["workers"])];
        let target = TargetCluster {
            tables: Vec::new(),
            schema: None,
            instances: [servers, others].concat(),
            may_write: Ok(true),
            validation: Ok(Validation::Accepted { unrecognised: Vec::new() }),
            deep_store: deep_store("s3://west", "west"),
            admission: Admission::default(),
            name_last_seen: None,
        };
        let intent =
            json!({"table": "orders", "from": "east", "to": "west", "broker_tenant": "shop", "server_tenant": "shop"});
        Self { source, target, intent: serde_json::from_value(intent).unwrap() }
    }

    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    fn set(&mut self, path: &[&str], value: Value) {
        self.source.definition.configs.values_mut().for_each(|config| config.set(path, value.clone()));
    }

    fn segments(&mut self) -> &mut Vec<Segment> {
        &mut self.source.halves.get_mut(&TableType::Realtime).unwrap().segments
    }

    /// Edits the masked config, as a user does in the wizard.
    fn edit(&mut self, change: impl FnOnce(&mut TableConfig)) -> Result<(), BadEdit> {
        let shown = crate::secrets::mask(&derive(&self.source.definition, &self.intent)?.definition.configs_json());
        let mut config = TableConfig(shown["REALTIME"].clone());
        change(&mut config);
        self.intent.edits = record_edits(&self.source.definition, &self.intent, &json!({"REALTIME": config}))?;
        Ok(())
    }

    fn plan(&self) -> Planned<CopyDetail> {
        plan(
            &CopySnapshot { source: Ok(Some(self.source.clone())), target: Ok(self.target.clone()) },
            &self.intent,
            now(),
        )
    }

    fn manifest(&self) -> Manifest {
        Manifest::pin(&self.source.halves, &self.source.definition, &self.intent)
    }
}
