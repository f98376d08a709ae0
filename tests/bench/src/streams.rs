//! Made-up realtime tables, and the admin ports of the made-up servers that consume them.

use std::{
    collections::BTreeSet,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use anyhow::Result;
use axum::{Router, http::Uri};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::cluster::{Cluster, PERSISTENT, record, server};

pub const SERVERS: usize = 1000;
const PARTITIONS: usize = 3;
const FINISHED: usize = 7;
const ROWS: usize = 1000;

/// Each partition has some finished segments and a consuming one, all on two servers.
pub struct Stream(pub usize);

impl Stream {
    fn raw(&self) -> String {
        format!("stream{:04}", self.0)
    }

    pub fn name(&self) -> String {
        format!("{}_REALTIME", self.raw())
    }

    fn segment(&self, partition: usize, sequence: usize) -> String {
        format!("{}__{partition}__{sequence}__20270101T0000Z", self.raw())
    }

    pub fn record_path(&self, partition: usize, sequence: usize) -> String {
        format!("/PROPERTYSTORE/SEGMENTS/{}/{}", self.name(), self.segment(partition, sequence))
    }

    pub fn segment_record(&self, partition: usize, sequence: usize, skipped: usize) -> Vec<u8> {
        let mut fields = json!({
            "segment.realtime.status": "IN_PROGRESS", "segment.flush.threshold.size": ROWS.to_string(),
            "segment.realtime.startOffset": (sequence * ROWS + skipped).to_string(),
        });
        if sequence < FINISHED {
            fields["segment.realtime.status"] = "DONE".into();
            fields["segment.realtime.endOffset"] = ((sequence + 1) * ROWS).to_string().into();
            fields["segment.total.docs"] = ROWS.to_string().into();
            fields["segment.download.url"] = "s3://deep-store/segment".into();
        }
        record(&self.segment(partition, sequence), fields, json!({}), json!({}))
    }

    /// `first` are the states of the first partition's consuming segment, which is left out if they are empty.
    pub fn placement(&self, first: &[&str]) -> Vec<u8> {
        let mut segments = serde_json::Map::new();
        for (partition, sequence) in all_segments() {
            let states = match (partition, sequence) {
                (0, FINISHED) => first,
                (_, FINISHED) => &["CONSUMING"; 2],
                _ => &["ONLINE"; 2],
            };
            let replicas =
                Value::from_iter((self.0..).zip(states).map(|(number, state)| (server(number % SERVERS), *state)));
            segments.extend((!states.is_empty()).then(|| (self.segment(partition, sequence), replicas)));
        }
        let simple = json!({"REBALANCE_MODE": "CUSTOMIZED", "REPLICAS": "2", "STATE_MODEL_DEF_REF": "SegmentOnlineOfflineStateModel"});
        record(&self.name(), simple, segments.into(), json!({}))
    }

    pub async fn create(&self, cluster: &Cluster, kafka: &str, topic: &str) -> Result<()> {
        let name = self.name();
        let stream =
            json!({"streamType": "kafka", "stream.kafka.broker.list": kafka, "stream.kafka.topic.name": topic});
        let config = json!({
            "tableName": name, "tableType": "REALTIME", "metadata": "{}", "tenants": "{}",
            "segmentsConfig": json!({"replication": "2"}).to_string(), "tableIndexConfig": json!({"streamConfigs": stream}).to_string(),
        });
        let schema = json!({"schemaName": self.raw(), "dimensionFieldSpecs": [{"name": "id", "dataType": "LONG"}]});
        let simple = |id: &str, fields| record(id, fields, json!({}), json!({}));
        let mut znodes = vec![
            (format!("/PROPERTYSTORE/CONFIGS/TABLE/{name}"), simple(&name, config)),
            (
                format!("/PROPERTYSTORE/SCHEMAS/{}", self.raw()),
                simple(&self.raw(), json!({"schemaJSON": schema.to_string()})),
            ),
            (format!("/PROPERTYSTORE/SEGMENTS/{name}"), Vec::new()),
        ];
        znodes.extend(
            all_segments()
                .map(|(partition, at)| (self.record_path(partition, at), self.segment_record(partition, at, 0))),
        );
        znodes.extend(
            ["IDEALSTATES", "EXTERNALVIEW"]
                .map(|folder| (format!("/{folder}/{name}"), self.placement(&["CONSUMING"; 2]))),
        );
        cluster.create_all(znodes.into_iter(), &PERSISTENT).await
    }
}

fn all_segments() -> impl Iterator<Item = (usize, usize)> {
    (0..PARTITIONS).flat_map(|partition| (0..=FINISHED).map(move |sequence| (partition, sequence)))
}

#[derive(Default)]
pub struct AdminPorts {
    pub requests: AtomicUsize,
    /// By number: the servers that no longer answer.
    pub frozen: Mutex<BTreeSet<usize>>,
    /// By number: the tables whose segments are full, and do not commit.
    pub full: Mutex<BTreeSet<usize>>,
}

impl AdminPorts {
    pub async fn open(cluster: &Cluster) -> Result<Arc<Self>> {
        let ports = Arc::new(Self::default());
        for number in 0..SERVERS {
            let own = ports.clone();
            let app = Router::new().fallback(async move |uri: Uri| own.answer(number, uri.path()).await);
            tokio::spawn(axum::serve(TcpListener::bind(cluster.admin_address(number)?).await?, app).into_future());
        }
        Ok(ports)
    }

    async fn answer(&self, server: usize, path: &str) -> String {
        self.requests.fetch_add(1, Relaxed);
        if self.frozen.lock().is_ok_and(|frozen| frozen.contains(&server)) {
            std::future::pending::<()>().await;
        }
        let table =
            path.strip_prefix("/tables/stream").and_then(|rest| rest.strip_suffix("_REALTIME/consumingSegmentsInfo"));
        let Some(table) = table.and_then(|number| number.parse().ok()) else { return "[]".to_owned() };
        let is_full = self.full.lock().is_ok_and(|full| full.contains(&table));
        let offset = FINISHED * ROWS + if is_full { ROWS } else { 10 };
        let report = |partition: usize| {
            let at = |offset: usize| json!({partition.to_string(): offset.to_string()});
            let latest = at(if is_full { offset + ROWS } else { offset });
            json!({
                "segmentName": Stream(table).segment(partition, FINISHED), "consumerState": "CONSUMING", "lastConsumedTimestamp": 0,
                "partitionToOffsetMap": at(offset),
                "partitionOffsetInfo": {"currentOffsets": at(offset), "latestUpstreamOffsets": latest, "recordsLag": {}, "availabilityLagMs": {}},
            })
        };
        Value::from_iter((0..PARTITIONS).map(report)).to_string()
    }
}
