//! What a restart or a retirement needs to know of instances of any role.

use std::{collections::BTreeMap, time::Duration};

use decant_plan::model::{Instance, Layout, Process, replica_groups::ReplicaGroups};
use reqwest::Method;
use serde::Deserialize;
use serde_json::Value;

use crate::{Pinot, PinotError, Result, error::optional, http::Request};

const TIMEOUT: Duration = Duration::from_secs(4);

impl Pinot {
    /// The session is read first, so that a new one never comes with the old process's time.
    pub async fn process(&self, helix_name: &str, instance: &Instance) -> Result<Process> {
        let record = self.json_znode(&format!("/{helix_name}/LIVEINSTANCES/{}", instance.id)).await?;
        let field = |name: &str| record.as_ref()?["simpleFields"][name].as_str().map(str::to_owned);
        Ok(Process {
            session: field("SESSION_ID"),
            name: field("LIVE_INSTANCE"),
            // A process can outlive its session.
            started: self.start_time(instance).await,
            version: instance.version.clone(),
            ..Process::default()
        })
    }

    async fn start_time(&self, instance: &Instance) -> Option<decant_plan::Time> {
        let reply = self.send_to(instance.url.as_ref()?, &Request::get(&["start-time"]).timeout(TIMEOUT)).await.ok()?;
        reply.text().await.ok()?.trim().parse().ok()
    }

    /// The id of the controller that leads Helix, if one does.
    pub async fn leader(&self, helix_name: &str) -> Result<Option<String>> {
        let record = self.json_znode(&format!("/{helix_name}/CONTROLLER/LEADER")).await?;
        Ok(record.and_then(|record| Some(format!("Controller_{}", record["id"].as_str()?))))
    }

    /// The brokers that each table should have.
    pub async fn assigned_brokers(&self, helix_name: &str) -> Result<Layout> {
        let record = self.json_znode(&format!("/{helix_name}/IDEALSTATES/brokerResource")).await?;
        let assigned = record.and_then(|record| Layout::deserialize(&record["mapFields"]).ok());
        assigned.ok_or_else(|| PinotError::Unusable("The ideal state of brokerResource cannot be read.".to_owned()))
    }

    /// Every record, by its name.
    pub async fn replica_groups(&self, helix_name: &str) -> Result<BTreeMap<String, ReplicaGroups>> {
        let folder = format!("/{helix_name}/PROPERTYSTORE/INSTANCE_PARTITIONS");
        let mut records = BTreeMap::new();
        for name in self.children(&folder).await? {
            let groups = self.replica_groups_of(helix_name, &name).await?;
            records.extend(groups.map(|groups| (name, groups)));
        }
        Ok(records)
    }

    pub async fn replica_groups_of(&self, helix_name: &str, record: &str) -> Result<Option<ReplicaGroups>> {
        let record = self.json_znode(&format!("/{helix_name}/PROPERTYSTORE/INSTANCE_PARTITIONS/{record}")).await?;
        Ok(record.map(|record| groups(&record)))
    }

    /// Pinot refuses while the instance is live, or while an ideal state names it.
    pub async fn drop_instance(&self, id: &str) -> Result<()> {
        optional(self.perform(Request::new(Method::DELETE, &["instances", id]).repeatable()).await).map(drop)
    }
}

/// The record lists servers under keys such as `0_1`, for partition 0 of group 1.
fn groups(record: &Value) -> ReplicaGroups {
    let lists = BTreeMap::<String, Vec<String>>::deserialize(&record["listFields"]).unwrap_or_default();
    let mut by_group = BTreeMap::<String, std::collections::BTreeSet<String>>::new();
    for (key, servers) in lists {
        by_group.entry(key.rsplit('_').next().unwrap_or_default().to_owned()).or_default().extend(servers);
    }
    by_group.into_values().collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_group_has_the_servers_of_all_its_partitions() {
        let record = json!({"listFields": {"0_0": ["a"], "0_1": ["b"], "1_0": ["c"], "1_1": ["d"]}});
        let groups = Vec::from_iter(groups(&record).into_iter().map(String::from_iter));
        assert_eq!(groups, ["ac", "bd"]);
    }
}
