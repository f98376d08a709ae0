//! Writes the records of a cluster that has a real controller, but whose servers and files are made up.

use std::{collections::BTreeSet, io::Write, ops::Range, sync::Mutex};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use zookeeper_client::{Acls, Client, CreateMode, CreateOptions, Error};

pub const PERSISTENT: CreateOptions = CreateMode::Persistent.with_acls(Acls::anyone_all());
const EPHEMERAL: CreateOptions = CreateMode::Ephemeral.with_acls(Acls::anyone_all());
const BROKER: &str = "Broker_bench_8099";
const REPLICAS: usize = 3;
const FIRST_MILLIS: usize = 1_700_000_000_000;
const MILLIS_A_SEGMENT: usize = 120_000;

pub struct Cluster {
    pub zookeeper: String,
    pub controller: String,
    pub client: Client,
    /// The tables that the broker serves.
    routed: Mutex<BTreeSet<String>>,
}

/// An offline table whose replicas lie evenly on some servers.
#[derive(Clone)]
pub struct Table {
    pub raw: String,
    pub segments: usize,
    pub servers: Range<usize>,
}

pub fn server(number: usize) -> String {
    format!("Server_pinot-server-{number}.pinot-server-headless.pinot.svc_8098")
}

fn host(server: usize) -> String {
    format!("127.0.{}.{}", server / 250, server % 250 + 1)
}

/// As Helix writes it: indented, and compressed if it is large.
pub fn record(id: &str, simple: Value, map: Value, list: Value) -> Vec<u8> {
    let text = format!("{:#}", json!({"id": id, "simpleFields": simple, "mapFields": map, "listFields": list}));
    if text.len() < 300_000 { text.into_bytes() } else { gzipped(text.as_bytes()) }
}

pub fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("memory takes any write")
}

impl Table {
    pub fn name(&self) -> String {
        format!("{}_OFFLINE", self.raw)
    }

    pub fn span(number: usize) -> (usize, usize) {
        let start = FIRST_MILLIS + number * MILLIS_A_SEGMENT;
        (start, start + MILLIS_A_SEGMENT - 1)
    }

    pub fn segment(&self, number: usize) -> String {
        let (start, end) = Self::span(number);
        format!("{}_{start}_{end}_{number}", self.name())
    }

    /// The first `errors` segments have one replica in error.
    pub fn placement(&self, errors: usize) -> Vec<u8> {
        let replicas = |segment: usize| {
            let replica = |at| {
                let state = if at == 0 && segment < errors { "ERROR" } else { "ONLINE" };
                (server(self.servers.start + (segment * REPLICAS + at) % self.servers.len()), state)
            };
            (self.segment(segment), Value::from_iter((0..REPLICAS).map(replica)))
        };
        let simple = json!({
            "IDEAL_STATE_MODE": "CUSTOMIZED", "REBALANCE_MODE": "CUSTOMIZED", "INSTANCE_GROUP_TAG": self.name(),
            "NUM_PARTITIONS": self.segments.to_string(), "REPLICAS": REPLICAS.to_string(),
            "STATE_MODEL_DEF_REF": "SegmentOnlineOfflineStateModel", "enableCompression": (self.segments > 1000).to_string(),
        });
        record(&self.name(), simple, (0..self.segments).map(replicas).collect(), json!({}))
    }

    fn segment_record(&self, number: usize) -> (String, Vec<u8>) {
        let name = self.segment(number);
        let (start, end) = Self::span(number);
        let noise = number * 2_654_435_761 % (1 << 32);
        let simple = json!({
            "segment.crc": noise.to_string(), "segment.creation.time": end.to_string(), "segment.push.time": end.to_string(),
            "segment.download.url": format!("s3://deep-store/{}/{name}", self.raw), "segment.index.version": "v3",
            "segment.start.time": start.to_string(), "segment.end.time": end.to_string(), "segment.time.unit": "MILLISECONDS",
            "segment.size.in.bytes": (80_000_000 + noise % 40_000_000).to_string(),
            "segment.total.docs": (900_000 + noise % 200_000).to_string(),
        });
        (format!("/PROPERTYSTORE/SEGMENTS/{}/{name}", self.name()), record(&name, simple, json!({}), json!({})))
    }

    fn definition(&self) -> [(String, Vec<u8>); 3] {
        let config = json!({
            "tableName": self.name(), "tableType": "OFFLINE", "isDimTable": "false", "metadata": "{}",
            "segmentsConfig": json!({"replication": REPLICAS.to_string(), "timeColumnName": "ts"}).to_string(),
            "tenants": json!({"broker": "DefaultTenant", "server": "DefaultTenant"}).to_string(),
            "tableIndexConfig": json!({"loadMode": "MMAP"}).to_string(),
        });
        let columns: Vec<Value> =
            (0..30).map(|at| json!({"name": format!("column{at}"), "dataType": "STRING"})).collect();
        let time = json!({"name": "ts", "dataType": "LONG", "format": "1:MILLISECONDS:EPOCH", "granularity": "1:MILLISECONDS"});
        let schema = json!({"schemaName": self.raw, "dimensionFieldSpecs": columns, "dateTimeFieldSpecs": [time]});
        let simple = |id: &str, fields| record(id, fields, json!({}), json!({}));
        [
            (format!("/PROPERTYSTORE/CONFIGS/TABLE/{}", self.name()), simple(&self.name(), config)),
            (
                format!("/PROPERTYSTORE/SCHEMAS/{}", self.raw),
                simple(&self.raw, json!({"schemaJSON": schema.to_string()})),
            ),
            (format!("/PROPERTYSTORE/SEGMENTS/{}", self.name()), Vec::new()),
        ]
    }
}

impl Cluster {
    pub async fn open(zookeeper: &str, controller: &str) -> Result<Self> {
        Self::called("east", zookeeper, controller).await
    }

    pub async fn called(name: &str, zookeeper: &str, controller: &str) -> Result<Self> {
        let connector = Client::connector().with_session_timeout(std::time::Duration::from_secs(60));
        let client = connector.connect(&format!("{zookeeper}/{name}")).await?;
        // Otherwise Helix would correct the made-up views, and send the made-up servers a message for each replica.
        client.create("/CONTROLLER/PAUSE", &record("pause", json!({}), json!({}), json!({})), &PERSISTENT).await?;
        for folder in ["CONFIGS/TABLE", "SCHEMAS", "SEGMENTS"] {
            client.mkdir(&format!("/PROPERTYSTORE/{folder}"), &PERSISTENT).await?;
        }
        tokio::time::sleep(std::time::Duration::from_secs(3)).await;
        Ok(Self {
            zookeeper: zookeeper.to_owned(),
            controller: controller.to_owned(),
            client,
            routed: Mutex::default(),
        })
    }

    pub async fn create_all(
        &self,
        znodes: impl Iterator<Item = (String, Vec<u8>)>,
        options: &CreateOptions<'_>,
    ) -> Result<()> {
        let create = async |batch: Vec<(String, Vec<u8>)>| {
            let mut writer = self.client.new_multi_writer();
            batch.iter().try_for_each(|(path, data)| writer.add_create(path, data, options))?;
            anyhow::Ok(writer.commit().await.map(drop)?)
        };
        stream::iter(znodes).chunks(500).map(create).buffered(4).try_collect().await
    }

    pub async fn put(&self, path: &str, data: &[u8]) -> Result<()> {
        match self.client.set_data(path, data, None).await {
            Err(Error::NoNode) => Ok(self.client.create(path, data, &PERSISTENT).await.map(drop)?),
            other => Ok(other.map(drop)?),
        }
    }

    pub async fn delete(&self, path: &str) -> Result<()> {
        Ok(self.client.delete(path, None).await?)
    }

    /// Changes the tables that the broker serves.
    pub async fn route(&self, change: impl FnOnce(&mut BTreeSet<String>)) -> Result<()> {
        let routes = {
            let mut routed = self.routed.lock().expect("nothing panics with it");
            change(&mut routed);
            routed.iter().map(|table| (table, json!({BROKER: "ONLINE"}))).collect()
        };
        self.put("/EXTERNALVIEW/brokerResource", &record("brokerResource", json!({}), routes, json!({}))).await
    }

    /// Pinot wants each server to have an address of its own.
    pub fn admin_address(&self, number: usize) -> Result<(String, u16)> {
        let port = self.controller.rsplit(':').next().unwrap_or_default().parse::<u16>()? + 99;
        Ok((host(number), port))
    }

    /// Live servers and a broker. Their admin addresses are on loopback, at a port of the lab where nothing listens.
    pub async fn add_servers(&self, numbers: Range<usize>) -> Result<()> {
        let (_, port) = self.admin_address(0)?;
        let first = numbers.start;
        let broker = (first == 0).then(|| (BROKER.to_owned(), "DefaultTenant_BROKER"));
        let instances: Vec<_> = numbers.map(|number| (server(number), "DefaultTenant_OFFLINE")).chain(broker).collect();
        let config = |(at, (id, tag)): (usize, &(String, &str))| {
            let host = host(first + at);
            let simple = json!({"HELIX_ENABLED": "true", "HELIX_HOST": host, "HELIX_PORT": port.to_string(), "adminPort": port.to_string()});
            let folders =
                ["", "/MESSAGES", "/CURRENTSTATES"].map(|folder| (format!("/INSTANCES/{id}{folder}"), Vec::new()));
            folders.into_iter().chain([(
                format!("/CONFIGS/PARTICIPANT/{id}"),
                record(id, simple, json!({}), json!({"TAG_LIST": [tag]})),
            )])
        };
        let session = json!({"SESSION_ID": format!("{:x}", self.client.session_id().0), "HELIX_VERSION": "1.3.2"});
        let live =
            |(id, _): &(String, _)| (format!("/LIVEINSTANCES/{id}"), record(id, session.clone(), json!({}), json!({})));
        self.create_all(instances.iter().enumerate().flat_map(config), &PERSISTENT).await?;
        self.create_all(instances.iter().map(live), &EPHEMERAL).await
    }

    /// Creates the tables, or grows them from `existing` segments.
    pub async fn fill(&self, tables: &[Table], existing: usize) -> Result<()> {
        self.create_all(tables.iter().filter(|_| existing == 0).flat_map(Table::definition), &PERSISTENT).await?;
        let records = tables.iter().flat_map(|table| (existing..table.segments).map(|at| table.segment_record(at)));
        self.create_all(records, &PERSISTENT).await?;
        self.place(tables).await
    }

    pub async fn fill_without_records(&self, tables: &[Table]) -> Result<()> {
        self.create_all(tables.iter().flat_map(Table::definition), &PERSISTENT).await?;
        self.place(tables).await
    }

    async fn place(&self, tables: &[Table]) -> Result<()> {
        for table in tables {
            let name = table.name();
            let placement = table.placement(0);
            let [ideal, view] = ["IDEALSTATES", "EXTERNALVIEW"].map(|folder| format!("/{folder}/{name}"));
            tokio::try_join!(self.put(&ideal, &placement), self.put(&view, &placement))?;
        }
        self.route(|routed| routed.extend(tables.iter().map(Table::name))).await
    }
}
