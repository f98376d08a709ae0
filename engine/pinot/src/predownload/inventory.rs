//! Which segments a server is assigned, and where each belongs. The ideal state says so even if the server is dead.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use decant_plan::model::{Facts, Layout, Release, ReplicaState, find_name, integer, split_table_name};
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use zookeeper_client::Client;

use super::{
    Settings, Stop,
    crc::Crcs,
    places::{self, Places},
};
use crate::{Pinot, PinotError, Result, feed};

const READS_AT_ONCE: usize = 16;

/// A cluster's records, from ZooKeeper or through the controller.
pub(super) struct Cluster {
    pub pinot: Pinot,
    zookeeper: Option<Client>,
    helix_name: String,
    pub instance: String,
}

pub(super) struct Wanted {
    pub table: Arc<str>,
    pub segment: String,
    /// The table's directory on the segment's tier.
    pub directory: PathBuf,
    pub crcs: Option<Crcs>,
    pub bytes: u64,
    pub url: String,
    pub encrypted: bool,
    /// The servers that should have it, with the old server last.
    pub holders: Vec<String>,
}

impl Wanted {
    pub fn place(&self) -> PathBuf {
        self.directory.join(&self.segment)
    }

    pub fn is_in_place(&self) -> bool {
        self.crcs.zip(Crcs::of_directory(&self.place())).is_some_and(|(recorded, found)| recorded.accepts(found))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClusterConfig {
    #[serde(default)]
    simple_fields: BTreeMap<String, Option<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Ideal {
    map_fields: Layout,
}

/// A controller's addresses, by the fields of its instance config. Its id need not hold its host or its port.
fn controller_urls(fields: &Value, has_credentials: bool) -> Vec<String> {
    let Some(host) = fields["HELIX_HOST"].as_str() else { return Vec::new() };
    let host = host.strip_prefix("Controller_").unwrap_or(host);
    let port = |key: &str| integer(&fields[key]).filter(|port| *port > 0);
    let secure = port("PINOT_TLS_PORT");
    // It is the port of the first listener, which may be the one with TLS. Credentials never go round that one.
    let plain = port("HELIX_PORT").filter(|plain| secure.is_none_or(|secure| secure != *plain && !has_credentials));
    let ports = [("https", secure), ("http", plain)];
    ports.into_iter().filter_map(|(scheme, port)| Some(format!("{scheme}://{host}:{}", port?))).collect()
}

async fn live_controllers(client: &Client, has_credentials: bool) -> Result<Vec<String>, zookeeper_client::Error> {
    let mut urls = Vec::new();
    for id in client.list_children("/LIVEINSTANCES").await?.iter().filter(|id| id.starts_with("Controller_")) {
        let bytes = match client.get_data(&format!("/CONFIGS/PARTICIPANT/{id}")).await {
            Err(zookeeper_client::Error::NoNode) => continue,
            other => other?.0,
        };
        let config: Value = feed::record(&bytes).unwrap_or_default();
        urls.extend(controller_urls(&config["simpleFields"], has_credentials));
    }
    Ok(urls)
}

impl Cluster {
    pub async fn open(settings: &Settings, instance: &str) -> Result<Self, Stop> {
        let mut connection = settings.connection.clone();
        let helix_name = match &settings.helix_name {
            Some(name) => name.clone(),
            None => Pinot::new(connection.clone())?.helix_name().await?,
        };
        let mut zookeeper = None;
        if let Some(access) = &connection.zookeeper {
            match access.connect(connection.ca_pem.as_deref(), &helix_name).await {
                Ok(client) => zookeeper = Some(client),
                Err(error) if connection.controllers.is_empty() => return Err(error.into()),
                // The controller has the same records.
                Err(_) => {}
            }
            if let Some(client) = zookeeper.as_ref().filter(|_| connection.controllers.is_empty()) {
                let live = live_controllers(client, connection.authorization.is_some()).await;
                connection.controllers = live.map_err(|error| access.failure(error))?;
            }
        }
        if connection.controllers.is_empty() {
            return Err(Stop::Passing("No controller is live.".to_owned()));
        }
        let mut cluster = Self { pinot: Pinot::new(connection)?, zookeeper, helix_name, instance: String::new() };
        let known = cluster.children("/CONFIGS/PARTICIPANT").await?;
        let find = |id: &str| find_name(id, known.iter().map(String::as_str));
        let found = find(instance).or_else(|| find(&format!("Server_{instance}")));
        let unknown = || Stop::Lasting(format!("The cluster has no server {instance:?}. Give the old server's id."));
        cluster.instance = found.ok_or_else(unknown)?.to_owned();
        Ok(cluster)
    }

    fn failure(&self, error: zookeeper_client::Error) -> PinotError {
        self.pinot.connection.zookeeper.clone().unwrap_or_default().failure(error)
    }

    async fn children(&self, path: &str) -> Result<Vec<String>> {
        match &self.zookeeper {
            Some(client) => client.list_children(path).await.map_err(|error| self.failure(error)),
            None => self.pinot.children(&format!("/{}{path}", self.helix_name)).await,
        }
    }

    async fn record<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        let bytes = match &self.zookeeper {
            Some(client) => match client.get_data(path).await {
                Err(zookeeper_client::Error::NoNode) => None,
                other => Some(other.map_err(|error| self.failure(error))?.0),
            },
            None => self.pinot.znode(&format!("/{}{path}", self.helix_name)).await?,
        };
        let unreadable = |why| PinotError::Malformed { request: path.to_owned(), problem: why };
        bytes.map(|bytes| feed::record(&bytes).map_err(unreadable)).transpose()
    }

    /// The address of a live server's admin port.
    pub async fn peer(&self, server: &str) -> Result<Option<String>> {
        if self.record::<Value>(&format!("/LIVEINSTANCES/{server}")).await?.is_none() {
            return Ok(None);
        }
        let config = self.record::<Value>(&format!("/CONFIGS/PARTICIPANT/{server}")).await?.unwrap_or_default();
        Ok(crate::addresses::instance_url(server, &config["simpleFields"], self.pinot.scheme()))
    }

    async fn places<'a>(&self, settings: &'a Settings, data: &'a Path) -> Result<Places<'a>, Stop> {
        let config = self.record::<ClusterConfig>(&format!("/CONFIGS/CLUSTER/{}", self.helix_name)).await?;
        let fields = config.into_iter().flat_map(|config| config.simple_fields);
        let config = fields.filter_map(|(key, value)| Some((key, value?))).collect();
        let own = settings.properties.clone().unwrap_or_default();
        let properties = own.clone().with_cluster_config(&config);
        // A placeholder's default gives way to a key of the cluster's config.
        if let Ok(Some(in_file)) = places::data_directory(&own)
            && in_file == data
            && places::data_directory(&properties) != Ok(Some(in_file))
        {
            let why = "The cluster's config changes the server's dataDir. Set that without a placeholder.";
            return Err(Stop::Lasting(why.to_owned()));
        }
        // Servers have recorded their version since 1.4.
        let server =
            self.record::<Value>(&format!("/CONFIGS/PARTICIPANT/{}", self.instance)).await?.unwrap_or_default();
        let release = Release::of_instance(server["simpleFields"]["pinotVersion"].as_str());
        Ok(Places { settings, data, properties, release })
    }

    /// A table's `tierConfigs`.
    async fn tiers(&self, table: &str) -> Result<Vec<Value>> {
        let path = format!("/PROPERTYSTORE/CONFIGS/TABLE/{table}");
        let config = self.record::<Value>(&path).await?.unwrap_or_default();
        let text = config["simpleFields"]["tierConfigs"].as_str().unwrap_or("[]");
        let unreadable = |_| PinotError::Malformed { request: path, problem: "its tierConfigs is no list".to_owned() };
        serde_json::from_str(text).map_err(unreadable)
    }

    /// Also returns the records that could not be read, each in words.
    pub async fn wanted(&self, settings: &Settings, data: &Path) -> Result<(Vec<Wanted>, Vec<String>), Stop> {
        let places = self.places(settings, data).await?;
        let mut all = Vec::new();
        let mut unreadable = Vec::new();
        let mut tolerate = |error: PinotError| match error {
            PinotError::Malformed { request, problem } => {
                unreadable.push(format!("The record {request} cannot be read: {problem}."));
                Ok(())
            }
            other => Err(other),
        };
        // One table at a time, since a large ideal state takes tens of megabytes.
        for table in self.children("/IDEALSTATES").await?.into_iter().filter(|name| split_table_name(name).1.is_some())
        {
            let layout = match self.record::<Ideal>(&format!("/IDEALSTATES/{table}")).await {
                Ok(Some(ideal)) if ideal.map_fields.server_position(&self.instance).is_some() => ideal.map_fields,
                Ok(_) => continue,
                Err(error) => {
                    tolerate(error)?;
                    continue;
                }
            };
            let table = match self.tiers(&table).await {
                Ok(tiers) => Table { name: table.into(), tiers, places: &places },
                Err(error) => {
                    tolerate(error)?;
                    continue;
                }
            };
            let holders = |at: usize| {
                let online = layout.replicas(at).iter().filter(|replica| replica.state == ReplicaState::Online);
                Vec::from_iter(online.map(|replica| layout.server(*replica).to_owned()))
            };
            let held = (0..layout.names().len()).filter(|at| holders(*at).contains(&self.instance));
            let mut reads = stream::iter(held)
                .map(|at| self.segment(&table, layout.names().get(at), holders(at)))
                .buffered(READS_AT_ONCE);
            loop {
                match reads.try_next().await {
                    Ok(Some(wanted)) => all.extend(wanted),
                    Ok(None) => break,
                    Err(error) => tolerate(error)?,
                }
            }
        }
        Ok((all, unreadable))
    }

    /// `None` for one that has been deleted, or has no file yet.
    async fn segment(&self, table: &Table<'_>, segment: &str, mut holders: Vec<String>) -> Result<Option<Wanted>> {
        let path = format!("/PROPERTYSTORE/SEGMENTS/{}/{segment}", table.name);
        if segment.contains(['/', '\0']) || ["", ".", "..", super::STAGING].contains(&segment) {
            return Err(PinotError::Malformed {
                request: path,
                problem: "its name is not fit for a directory".to_owned(),
            });
        }
        let Some(record) = self.record::<Value>(&path).await? else { return Ok(None) };
        let fields = &record["simpleFields"];
        let text = |key: &str| record["simpleFields"][key].as_str();
        let facts = Facts::deserialize(fields).unwrap_or_default();
        let url = ["segment.download.url", "segment.offline.download.url", "segment.realtime.download.url"]
            .into_iter()
            .find_map(text);
        holders.sort_by_key(|server| *server == self.instance);
        if !facts.status.is_complete() {
            return Ok(None);
        }
        Ok(Some(Wanted {
            table: table.name.clone(),
            segment: segment.to_owned(),
            directory: table
                .places
                .on(facts.tier.as_deref(), &table.name, &table.tiers)
                .map_err(PinotError::Unusable)?,
            crcs: facts.crc.get().map(|whole| Crcs::of_record(whole, fields)),
            bytes: facts.bytes.count().unwrap_or(0),
            url: url.unwrap_or_default().to_owned(),
            encrypted: text("segment.crypter").is_some_and(|class| !class.is_empty()),
            holders,
        }))
    }
}

struct Table<'a> {
    name: Arc<str>,
    tiers: Vec<Value>,
    places: &'a Places<'a>,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_controller_with_tls_is_asked_there_and_gets_no_credentials_in_the_clear() {
        let urls = |first: &str, tls: Option<&str>, has_credentials| {
            let fields = json!({"HELIX_HOST": "Controller_a", "HELIX_PORT": first, "PINOT_TLS_PORT": tls});
            controller_urls(&fields, has_credentials).join(" ")
        };
        assert_eq!(urls("9000", None, true), "http://a:9000");
        assert_eq!(urls("9443", Some("9443"), false), "https://a:9443");
        assert_eq!(urls("9000", Some("9443"), true), "https://a:9443");
        assert_eq!(urls("9000", Some("9443"), false), "https://a:9443 http://a:9000");
    }
}
