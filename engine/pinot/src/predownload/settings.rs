//! What a predownload is to fetch, and where to.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use decant_plan::address::zookeeper_address;
use java_properties::PropertiesIter;

use crate::{
    Authorization, Connection, ZooKeeperAccess,
    servers::{INSTANCE, data_directories},
};

/// Pinot's names for the settings of its stores, with object_store's.
const STORE_SETTINGS: [(&str, &str); 5] = [
    ("s3.region", "aws_region"),
    ("s3.endpoint", "aws_endpoint"),
    ("s3.accesskey", "aws_access_key_id"),
    ("s3.secretkey", "aws_secret_access_key"),
    ("gs.gcpkey", "google_service_account"),
];

#[derive(Default)]
pub struct Settings {
    pub instance: Option<String>,
    pub data_directory: Option<PathBuf>,
    /// By the tier's name in lower case. These win over a table's config.
    pub tier_directories: BTreeMap<String, PathBuf>,
    /// Likewise, and a table's config wins over these.
    pub server_tier_directories: BTreeMap<String, PathBuf>,
    pub connection: Connection,
    pub helix_name: Option<String>,
    pub store: Vec<(String, String)>,
    pub parallel: Option<usize>,
    pub bytes_per_second: Option<u64>,
    pub max_wait: Duration,
    /// What one archive may expand to.
    pub max_segment_bytes: u64,
}

impl Settings {
    /// Takes what is not set yet from the text of a server's properties file.
    pub fn fill_from(&mut self, text: &str) -> Result<(), String> {
        let mut all = BTreeMap::new();
        PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8)
            .read_into(|key, value| _ = all.insert(key.to_lowercase(), value.trim().to_owned()))
            .map_err(|error| format!("The server's properties cannot be read: {error}. Write a backslash twice."))?;
        // Only the server can resolve a placeholder.
        all.retain(|_, value| !value.is_empty() && !value.contains("${"));
        let of_instance = all
            .iter()
            .filter_map(|(key, value)| Some((key.strip_prefix(INSTANCE)?.to_owned(), value.clone())))
            .collect();
        let directories = data_directories(&of_instance);
        let get = |key: &str| all.get(key).cloned();
        let by_address = get("pinot.server.netty.host")
            .zip(get("pinot.server.netty.port"))
            .map(|(host, port)| format!("Server_{host}_{port}"));
        self.instance = self.instance.take().or(get("pinot.server.instance.id")).or(by_address);
        self.data_directory = self.data_directory.take().or(directories.data.map(PathBuf::from));
        self.server_tier_directories = directories.tiers.into_iter().map(|(tier, path)| (tier, path.into())).collect();
        self.helix_name = self.helix_name.take().or(get("pinot.cluster.name"));
        self.parallel =
            self.parallel.or(get("pinot.server.predownload.parallelism").and_then(|text| text.parse().ok()));
        if let (None, Some(address)) = (&self.connection.zookeeper, get("pinot.zk.server")) {
            let address = zookeeper_address(&address).map_err(|why| format!("pinot.zk.server: {why}"))?;
            self.connection.zookeeper = Some(ZooKeeperAccess { address, ..ZooKeeperAccess::default() });
        }
        let token = get("pinot.server.segment.fetcher.auth.token").or(get("pinot.server.instance.auth.token"));
        let header = token.map(|token| if token.contains(' ') { token } else { format!("Basic {token}") });
        self.connection.authorization = self.connection.authorization.take().or(header.map(Authorization::Header));
        for (pinots, ours) in STORE_SETTINGS {
            self.store
                .extend(get(&format!("pinot.server.storage.factory.{pinots}")).map(|value| (ours.to_owned(), value)));
        }
        if self.store.iter().any(|(key, value)| key == "aws_endpoint" && value.starts_with("http:")) {
            self.store.push(("aws_allow_http".to_owned(), "true".to_owned()));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_wins_over_the_file_and_a_placeholder_is_no_value() {
        let mut settings = Settings { data_directory: Some("/mine".into()), ..Settings::default() };
        let text = "pinot.server.instance.dataDir=/theirs\nPinot.Server.Instance.Id=${ID}\npinot.server.netty.host=h\n\
                    pinot.server.netty.port = 8098\npinot.server.instance.tierConfigs.Cold.dataDir: /cold";
        settings.fill_from(text).unwrap();
        assert_eq!(
            (settings.instance.as_deref(), settings.data_directory),
            (Some("Server_h_8098"), Some("/mine".into()))
        );
        assert_eq!(settings.server_tier_directories, [("cold".to_owned(), "/cold".into())].into());
    }

    #[test]
    fn comments_continued_lines_and_escapes_read_as_in_java() {
        let mut settings = Settings::default();
        let text =
            "# a=b\\\n ! c\npinot.server.instance.id  Server_\\\n   a \npinot.server.instance.dataDir=/caf\\u00E9/é\\:";
        settings.fill_from(text).unwrap();
        assert_eq!(settings.instance.as_deref(), Some("Server_a"));
        assert_eq!(settings.data_directory, Some("/café/é:".into()));
        assert!(settings.fill_from("a=1\nb=C:\\users").unwrap_err().contains("line_number = 2"));
    }
}
