//! Which segments a server is assigned, and where each belongs. The ideal state says so even if the server is dead.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use decant_plan::model::{Facts, Layout, ReplicaState, find_name, split_table_name};
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{Settings, Stop};
use crate::{Pinot, PinotError, Result, feed};

const READS_AT_ONCE: usize = 16;

/// A cluster's records, from ZooKeeper or through the controller.
pub(super) struct Cluster {
    pub pinot: Pinot,
    zookeeper: Option<zookeeper_client::Client>,
    helix_name: String,
    pub instance: String,
}

pub(super) struct Wanted {
    pub table: Arc<str>,
    pub segment: String,
    /// The table's directory on the segment's tier.
    pub directory: PathBuf,
    pub crc: Option<i64>,
    pub bytes: u64,
    pub url: String,
    pub encrypted: bool,
    /// The servers that should have it, with the old server last.
    pub holders: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Ideal {
    map_fields: Layout,
}

/// The addresses of the live controllers, from their ids.
fn controllers(live: &[String]) -> Vec<String> {
    let address = |id: &String| {
        id.strip_prefix("Controller_")?.rsplit_once('_').map(|(host, port)| format!("http://{host}:{port}"))
    };
    live.iter().filter_map(address).collect()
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
                connection.controllers =
                    controllers(&client.list_children("/LIVEINSTANCES").await.map_err(|error| access.failure(error))?);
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

    /// Also returns the records that could not be read, each in words.
    pub async fn wanted(&self, settings: &Settings, data: &Path) -> Result<(Vec<Wanted>, Vec<String>)> {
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
            let config =
                self.record::<Value>(&format!("/PROPERTYSTORE/CONFIGS/TABLE/{table}")).await?.unwrap_or_default();
            let tiers = config["simpleFields"]["tierConfigs"].as_str().and_then(|text| serde_json::from_str(text).ok());
            let place = Place { settings, data, tiers: tiers.unwrap_or_default(), table: table.into() };
            let holders = |at: usize| {
                let online = layout.replicas(at).iter().filter(|replica| replica.state == ReplicaState::Online);
                Vec::from_iter(online.map(|replica| layout.server(*replica).to_owned()))
            };
            let held = (0..layout.names().len()).filter(|at| holders(*at).contains(&self.instance));
            let mut reads = stream::iter(held)
                .map(|at| self.segment(&place, layout.names().get(at), holders(at)))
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
    async fn segment(&self, place: &Place<'_>, segment: &str, mut holders: Vec<String>) -> Result<Option<Wanted>> {
        let path = format!("/PROPERTYSTORE/SEGMENTS/{}/{segment}", place.table);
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
        Ok(facts.status.is_complete().then(|| Wanted {
            table: place.table.clone(),
            segment: segment.to_owned(),
            directory: place.on(facts.tier.as_deref()).join(&*place.table),
            crc: facts.crc.get(),
            bytes: facts.bytes.count().unwrap_or(0),
            url: url.unwrap_or_default().to_owned(),
            encrypted: text("segment.crypter").is_some_and(|class| !class.is_empty()),
            holders,
        }))
    }
}

struct Place<'a> {
    settings: &'a Settings,
    data: &'a Path,
    table: Arc<str>,
    tiers: Vec<Value>,
}

impl Place<'_> {
    fn on(&self, tier: Option<&str>) -> &Path {
        let Some(tier) = tier else { return self.data };
        let config = self.tiers.iter().find(|candidate| candidate["name"] == tier);
        let in_table = config
            .and_then(|config| config["tierBackendProperties"]["dataDir"].as_str())
            .filter(|path| !path.is_empty());
        fn within<'a>(directories: &'a BTreeMap<String, PathBuf>, tier: &str) -> Option<&'a Path> {
            directories.get(&tier.to_lowercase()).map(PathBuf::as_path)
        }
        let Settings { tier_directories, server_tier_directories, .. } = self.settings;
        within(tier_directories, tier)
            .or(in_table.map(Path::new))
            .or(within(server_tier_directories, tier))
            .unwrap_or(self.data)
    }
}
