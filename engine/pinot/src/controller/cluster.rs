//! The cluster as a whole: its version, its instances and our rights on it.

use std::collections::{BTreeMap, HashSet};

use decant_plan::model::{DeepStore, Instance, Release, Role, flag, integer};
use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Pinot, PinotError, Result,
    addresses::{Scheme, instance_url},
    error::optional,
    http::Request,
};

const LOOKUPS_AT_ONCE: usize = 8;

#[derive(Deserialize)]
struct InstanceIds {
    instances: Vec<String>,
}

impl Pinot {
    /// The controller's release, such as `1.5.1`.
    pub async fn version(&self) -> Result<Option<String>> {
        let components: BTreeMap<String, String> = self.fetch(Request::get(&["version"])).await?;
        let version = components.get("pinot-controller").or_else(|| components.values().next());
        Ok(version.and_then(|version| version.split('-').next()).map(str::to_owned))
    }

    /// None if the controller's version is not a number, as in a build of one's own.
    pub async fn release(&self) -> Result<Option<Release>> {
        Ok(self.version().await?.as_deref().and_then(Release::parse))
    }

    /// The cluster's name in ZooKeeper.
    pub async fn helix_name(&self) -> Result<String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Info {
            cluster_name: String,
        }
        Ok(self.fetch::<Info>(Request::get(&["cluster", "info"])).await?.cluster_name)
    }

    /// Asks the access control, without trying a write.
    pub async fn may_create_table(&self, table: &str) -> Result<bool> {
        let request = Request::get(&["auth", "verify"]).query("accessType", "CREATE").query("endpointUrl", "/tables");
        self.fetch(request.query("tableName", table)).await
    }

    pub async fn deep_store(&self) -> Result<DeepStore> {
        let reply: Value = self.fetch(Request::get(&["appconfigs"])).await?;
        let setting = |key: &str| reply["pinotConfig"][key].as_str().map(str::to_owned);
        let missing = || PinotError::Unusable("The controller does not report controller.data.dir.".to_owned());
        Ok(DeepStore {
            location: setting("controller.data.dir").ok_or_else(missing)?,
            controller_host: setting("controller.host").unwrap_or_else(|| self.controller().to_owned()),
        })
    }

    /// The ids of the servers that are connected.
    pub(crate) async fn live_servers(&self) -> Result<Vec<String>> {
        let live: InstanceIds = self.fetch(Request::get(&["liveinstances"])).await?;
        Ok(live.instances.into_iter().filter(|id| Role::of(id) == Role::Server).collect())
    }

    /// Every broker, server and minion. Only the servers have their addresses.
    pub async fn instances(&self) -> Result<Vec<Instance>> {
        let (all, live) = tokio::try_join!(
            self.fetch::<InstanceIds>(Request::get(&["instances"])),
            self.fetch::<InstanceIds>(Request::get(&["liveinstances"])),
        )?;
        let live: &HashSet<String> = &live.instances.into_iter().collect();
        let ids = all.instances.into_iter().filter(|id| Role::of(id) != Role::Controller);
        let lookups = stream::iter(ids).map(|id| async move { self.instance(&id, live.contains(&id)).await });
        let found: Vec<Option<Instance>> = lookups.buffered(LOOKUPS_AT_ONCE).try_collect().await?;
        Ok(found.into_iter().flatten().collect())
    }

    pub(crate) async fn instance(&self, id: &str, live: bool) -> Result<Option<Instance>> {
        let config: Option<Value> = optional(self.fetch(Request::get(&["instances", id])).await)?;
        let Some(config) = config else { return Ok(None) };
        let is_plain = self.scheme() == Scheme::Plain && integer(&config["adminPort"]).is_some_and(|port| port > 0);
        let url = match Role::of(id) {
            Role::Server if is_plain => {
                let fields = json!({"HELIX_HOST": config["hostName"], "adminPort": config["adminPort"]});
                instance_url(id, &fields, Scheme::Plain)
            }
            Role::Server => self.advertised_url(id).await?,
            _ => None,
        };
        Ok(Some(Instance {
            id: id.to_owned(),
            tags: serde_json::from_value(config["tags"].clone()).unwrap_or_default(),
            enabled: flag(&config["enabled"]),
            live,
            url,
            ..Instance::default()
        }))
    }
}
