//! Reads what a controller will hold against a new table and its uploads, beyond its validation.

use std::collections::BTreeMap;

use decant_plan::{
    model::{Admission, Definition, Instance, SaveRules, UploadLimit, flag, integer},
    tags,
};
use futures::{StreamExt, stream};
use serde_json::Value;

use crate::{
    Pinot, PinotError, Result,
    error::{FORBIDDEN, unless_forbidden},
    http::Request,
};

const LOOKUPS_AT_ONCE: usize = 8;

impl PinotError {
    /// The setting of the table by which an upload was refused.
    pub fn upload_limit(&self) -> Option<UploadLimit> {
        let Self::Status { status: FORBIDDEN, message, .. } = self else { return None };
        let refusals = [
            ("Storage quota check failed", UploadLimit::StorageQuota),
            ("Invalid segment start/end time", UploadLimit::TimeCheck),
            ("Failed to find time interval", UploadLimit::TimeCheck),
        ];
        refusals.into_iter().find(|(words, _)| message.contains(words)).map(|(_, limit)| limit)
    }
}

impl Pinot {
    /// It leaves out what Decant's account may not read.
    pub async fn admission(&self, definition: &Definition, instances: &[Instance]) -> Result<Admission> {
        let reply: Option<Value> = unless_forbidden(self.fetch(Request::get(&["appconfigs"])).await)?;
        let settings = reply.as_ref().map_or(&Value::Null, |reply| &reply["pinotConfig"]);
        Ok(Admission {
            rules: reply.is_some().then(|| SaveRules::of(settings)),
            pools: self.pools(definition, instances).await?,
            absent_instance_partitions: self.absent_instance_partitions(definition).await?,
            full_servers: self.full_servers(settings, definition, instances).await,
        })
    }

    async fn pools(
        &self,
        definition: &Definition,
        instances: &[Instance],
    ) -> Result<BTreeMap<String, BTreeMap<i64, i64>>> {
        let mut pools = BTreeMap::new();
        for tag in tags::assigned_by_pool(definition) {
            let mut sizes = BTreeMap::new();
            for server in instances.iter().filter(|server| server.has_tag(tag)) {
                let config: Value = self.fetch(Request::get(&["instances", &server.id])).await?;
                if let Some(pool) = integer(&config["pools"][tag]) {
                    *sizes.entry(pool).or_default() += 1;
                }
            }
            pools.insert(tag.to_owned(), sizes);
        }
        Ok(pools)
    }

    async fn absent_instance_partitions(&self, definition: &Definition) -> Result<Vec<String>> {
        let mut absent = Vec::new();
        for config in definition.configs.values() {
            let named = config.0["instancePartitionsMap"].as_object().into_iter().flatten();
            for name in named.filter_map(|(_, name)| name.as_str()).map(str::to_owned).collect::<Vec<_>>() {
                let path = format!("/{}/PROPERTYSTORE/INSTANCE_PARTITIONS/{name}", self.helix_name().await?);
                if unless_forbidden(self.write_count(&path).await)? == Some(None) {
                    absent.push(name);
                }
            }
        }
        Ok(absent)
    }

    /// Asks the servers what the controller asks them.
    async fn full_servers(&self, settings: &Value, definition: &Definition, instances: &[Instance]) -> Vec<String> {
        let all_checkers = &settings["controller.enable.all.resource.utilization.checkers"];
        let checks_disks = all_checkers.is_null()
            || flag(all_checkers)
            || flag(&settings["controller.enable.disk.utilization.checker"]);
        if !flag(&settings["controller.enable.resource.utilization.check"]) || !checks_disks {
            return Vec::new();
        }
        let limit = settings["controller.disk.utilization.threshold"].as_str().and_then(|share| share.parse().ok());
        let path = settings["controller.disk.utilization.path"].as_str().unwrap_or("/home/pinot/data");
        let tags = tags::required(definition);
        let mut lookups = Vec::new();
        for server in instances.iter().filter(|server| tags.iter().any(|used| server.has_tag(&used.tag))) {
            lookups.push(async move {
                let disk = self.disk_at(server, Some(path)).await?;
                let share = disk.used as f64 / disk.total as f64;
                (share > limit.unwrap_or(0.95)).then(|| server.id.clone())
            });
        }
        let found: Vec<Option<String>> = stream::iter(lookups).buffered(LOOKUPS_AT_ONCE).collect().await;
        found.into_iter().flatten().collect()
    }
}
