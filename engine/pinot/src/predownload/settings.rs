//! What a predownload is to fetch, and where to.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use decant_plan::address::zookeeper_address;

use super::{
    places,
    properties::{Environment, Properties},
};
use crate::{Authorization, Connection, ZooKeeperAccess};

const DEFAULT_NETTY_PORT: &str = "8098";

/// Pinot's names for the settings of its stores, with object_store's.
const STORE_SETTINGS: [(&str, &str); 5] = [
    ("s3.region", "aws_region"),
    ("s3.endpoint", "aws_endpoint"),
    ("s3.accessKey", "aws_access_key_id"),
    ("s3.secretKey", "aws_secret_access_key"),
    ("gs.gcpKey", "google_service_account"),
];

#[derive(Default)]
pub struct Settings {
    pub instance: Option<String>,
    pub data_directory: Option<PathBuf>,
    /// By the tier's name. These win over a table's config.
    pub tier_directories: Vec<(String, PathBuf)>,
    /// Likewise, and a table's config wins over these.
    pub server_tier_directories: Vec<(String, PathBuf)>,
    pub connection: Connection,
    pub helix_name: Option<String>,
    pub store: Vec<(String, String)>,
    pub parallel: Option<usize>,
    pub bytes_per_second: Option<u64>,
    pub max_wait: Duration,
    /// What one archive may expand to.
    pub max_segment_bytes: u64,
    /// The server's own, if they were given.
    pub properties: Option<Properties>,
}

impl Settings {
    /// Takes what is not set yet from a server's properties file. What a flag has set may be unreadable there.
    pub fn fill_from(&mut self, file: &Path, environment: Environment) -> Result<(), String> {
        let properties = Properties::read(file, environment.clone())?;
        let or_give = |flag: &'static str| move |why: String| format!("{why} Or give {flag}.");
        if self.data_directory.is_none() {
            self.data_directory = places::data_directory(&properties).map_err(or_give("--data-dir"))?;
        }
        if self.instance.is_none() {
            self.instance = instance(&properties).map_err(or_give("--instance"))?;
        }
        if self.parallel.is_none() {
            let text = properties.get("pinot.server.predownload.parallelism").map_err(or_give("--parallel"))?;
            self.parallel = text.and_then(|text| text.parse().ok());
        }
        if self.connection.authorization.is_none() {
            self.connection.authorization = authorization(&properties).map_err(or_give("--secret-file"))?;
        }
        // A controller can stand in for both the cluster's name and its ZooKeeper.
        if let Err(why) = self.take_cluster(&properties)
            && self.connection.controllers.is_empty()
        {
            return Err(or_give("--controller")(why));
        }
        self.take_store(&properties, &environment)?;
        self.properties = Some(properties);
        Ok(())
    }

    fn take_cluster(&mut self, properties: &Properties) -> Result<(), String> {
        self.helix_name = unless_empty(properties, "pinot.cluster.name")?;
        if self.connection.zookeeper.is_none()
            && let Some(address) = unless_empty(properties, "pinot.zk.server")?
        {
            let address = zookeeper_address(&address).map_err(|why| format!("pinot.zk.server: {why}"))?;
            self.connection.zookeeper = Some(ZooKeeperAccess { address, ..ZooKeeperAccess::default() });
        }
        Ok(())
    }

    fn take_store(&mut self, properties: &Properties, environment: &Environment) -> Result<(), String> {
        for (pinots, ours) in STORE_SETTINGS {
            let variable = ours.to_uppercase();
            match unless_empty(properties, &format!("pinot.server.storage.factory.{pinots}")) {
                Ok(value) => self.store.extend(value.map(|value| (ours.to_owned(), value))),
                Err(_) if environment.0.contains_key(&variable) => {}
                Err(why) => return Err(format!("{why} Or set {variable}.")),
            }
        }
        if self.store.iter().any(|(key, value)| key == "aws_endpoint" && value.starts_with("http:")) {
            self.store.push(("aws_allow_http".to_owned(), "true".to_owned()));
        }
        Ok(())
    }
}

fn unless_empty(properties: &Properties, key: &str) -> Result<Option<String>, String> {
    Ok(properties.get(key)?.filter(|value| !value.is_empty()))
}

fn instance(properties: &Properties) -> Result<Option<String>, String> {
    if let Some(id) = unless_empty(properties, "pinot.server.instance.id")? {
        return Ok(Some(id));
    }
    let Some(host) = unless_empty(properties, "pinot.server.netty.host")? else { return Ok(None) };
    let port = unless_empty(properties, "pinot.server.netty.port")?;
    Ok(Some(format!("Server_{host}_{}", port.as_deref().unwrap_or(DEFAULT_NETTY_PORT))))
}

fn authorization(properties: &Properties) -> Result<Option<Authorization>, String> {
    let token = match unless_empty(properties, "pinot.server.segment.fetcher.auth.token")? {
        Some(token) => Some(token),
        None => unless_empty(properties, "pinot.server.instance.auth.token")?,
    };
    Ok(token.map(|token| Authorization::Header(if token.contains(' ') { token } else { format!("Basic {token}") })))
}
