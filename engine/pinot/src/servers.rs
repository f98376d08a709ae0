//! Short questions to a server's own admin port. Decant may be unable to reach it, so no answer is no error.

use std::time::Duration;

use decant_plan::{
    model::{DataDirectories, Directories, Disk, Instance, Pulse, Role, integer},
    seen::{Seen, Unread},
};
use serde_json::Value;

use crate::{
    Pinot,
    http::{Request, parse},
};

const TIMEOUT: Duration = Duration::from_secs(4);
pub(crate) const INSTANCE: &str = "pinot.server.instance.";

/// A server's settings that start with `INSTANCE`, without that and in lower case.
pub(crate) type Settings = std::collections::BTreeMap<String, String>;

pub(crate) fn data_directories(settings: &Settings) -> DataDirectories {
    let tier = |(key, path): (&String, &String)| {
        Some((key.strip_prefix("tierconfigs.")?.strip_suffix(".datadir")?.to_owned(), path.clone()))
    };
    DataDirectories { data: settings.get("datadir").cloned(), tiers: settings.iter().filter_map(tier).collect() }
}

/// A server ignores the directory of a tier that `tierNames` does not list.
fn listed_directories(settings: &Settings) -> DataDirectories {
    let names = settings.get("tierconfigs.tiernames").map_or("", String::as_str).replace(['-', '_'], "");
    let mut directories = data_directories(settings);
    directories.tiers.retain(|tier, _| names.split(',').any(|name| name.trim().eq_ignore_ascii_case(tier)));
    directories
}

impl Pinot {
    /// Pinot 1.4 and later say.
    pub async fn disk(&self, server: &Instance) -> Option<Disk> {
        self.disk_at(server, None).await
    }

    /// The disk that holds `path`, or else the server's data.
    pub(crate) async fn disk_at(&self, server: &Instance, path: Option<&str>) -> Option<Disk> {
        let request = Request::get(&["instance", "diskUtilization"]).timeout(TIMEOUT / 2);
        let mut prepared = self.prepare(server.url.as_ref()?, &request).ok()?;
        if let Some(path) = path {
            prepared = prepared.header("diskUtilizationPath", path);
        }
        let reply: Value = parse(&request, prepared.send().await.ok()?).await.ok()?;
        let bytes = |key: &str| u64::try_from(integer(&reply[key])?).ok();
        Some(Disk { used: bytes("usedSpaceBytes")?, total: bytes("totalSpaceBytes").filter(|total| *total > 0)? })
    }

    pub async fn directories(&self, server: &Instance) -> Option<Directories> {
        let settings = self.settings(server).await?;
        let by_tier = settings.get("segment.directory.loader").is_some_and(|loader| loader == "tierBased");
        Some(Directories { by_tier, tiers: listed_directories(&settings).tiers.into_keys().collect() })
    }

    pub async fn data_directories(&self, server: &Instance) -> DataDirectories {
        listed_directories(&self.settings(server).await.unwrap_or_default())
    }

    async fn settings(&self, server: &Instance) -> Option<Settings> {
        let request = Request::get(&["appconfigs"]).timeout(TIMEOUT / 2);
        let reply: Value = parse(&request, self.send_to(server.url.as_ref()?, &request).await.ok()?).await.ok()?;
        let instance_setting = |(key, value): (&String, &Value)| {
            Some((key.strip_prefix(INSTANCE)?.to_owned(), value.as_str()?.to_owned()))
        };
        Some(reply["pinotConfig"].as_object()?.iter().filter_map(instance_setting).collect())
    }

    /// Whether its readiness check passes. A port that refuses the connection is an instance that is not ready.
    pub async fn is_ready(&self, server: &Instance) -> Seen<bool> {
        let url = server.url.as_ref().ok_or_else(|| Unread::because("Its admin port is unknown."))?;
        let path: &[&str] = if server.role() == Role::Server { &["health", "readiness"] } else { &["health"] };
        match self.send_to(url, &Request::get(path).timeout(TIMEOUT)).await {
            Ok(_) => Ok(true),
            Err(error) if error.status() == Some(503) => Ok(false),
            Err(_) if self.pulse(server).await == Some(Pulse::Refuses) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    /// Whether the admin port at this address lets Decant read the server's settings.
    pub(crate) async fn test_admin_port(&self, url: &str) -> crate::Result<()> {
        self.send_to(url, &Request::get(&["appconfigs"]).timeout(TIMEOUT / 2)).await.map(drop)
    }

    /// Any answer counts, even a refusal of our credentials.
    pub async fn pulse(&self, server: &Instance) -> Option<Pulse> {
        let request = self.prepare(server.url.as_ref()?, &Request::get(&["health"]).timeout(TIMEOUT)).ok()?;
        let refused = |error: &reqwest::Error| {
            let mut causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
            causes.any(|cause| {
                cause
                    .downcast_ref::<std::io::Error>()
                    .is_some_and(|io| io.kind() == std::io::ErrorKind::ConnectionRefused)
            })
        };
        match request.send().await {
            Ok(_) => Some(Pulse::Answers),
            Err(error) if error.is_timeout() => Some(Pulse::Silent),
            Err(error) => refused(&error).then_some(Pulse::Refuses),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stand_in::StandIn;

    #[test]
    fn a_replacement_is_told_only_the_directories_of_listed_tiers() {
        let tiers = [("tiernames", "hot,Cold_1"), ("cold1.datadir", "/cold"), ("unlisted.datadir", "/other")];
        let settings = tiers.map(|(key, value)| (format!("tierconfigs.{key}"), value.to_owned())).into();
        assert_eq!(Vec::from_iter(listed_directories(&settings).tiers.into_values()), ["/cold"]);
    }

    #[tokio::test]
    async fn an_admin_port_that_refuses_decant_is_not_called_silent() {
        for status in [401, 403] {
            let port = StandIn::with([("/", status, Value::Null)]).await;
            let server = Instance { url: Some(port.url()), ..Instance::default() };
            let pinot = port.client(None);
            let unread = pinot.is_ready(&server).await.unwrap_err();
            assert!(unread.refused && unread.reason.contains(&format!("answered {status}")), "{unread}");
            assert_eq!(pinot.pulse(&server).await, Some(Pulse::Answers));
        }
    }
}
