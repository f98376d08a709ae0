//! A server's session and messages, its place in routing, and the flag that takes it out.

use std::collections::{BTreeMap, BTreeSet};

use decant_plan::model::{flag, integer};
use reqwest::Method;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::{
    Pinot, PinotError, Result,
    error::optional,
    feed,
    http::{Request, parse},
};

const FLAG: &str = "shutdownInProgress";
const ATTEMPTS: usize = 5;

impl Pinot {
    async fn json_znode(&self, path: &str) -> Result<Option<Value>> {
        let unreadable = |why| PinotError::Unusable(format!("The record {path} cannot be read: {why}."));
        self.znode(path).await?.map(|bytes| feed::record(&bytes).map_err(unreadable)).transpose()
    }

    /// Absent while no process has the server's id.
    pub async fn session(&self, helix_name: &str, server: &str) -> Result<Option<String>> {
        let record = self.json_znode(&format!("/{helix_name}/LIVEINSTANCES/{server}")).await?;
        Ok(record.map(|own| own["simpleFields"]["SESSION_ID"].as_str().unwrap_or_default().to_owned()))
    }

    pub async fn messages(&self, helix_name: &str, server: &str) -> Result<usize> {
        Ok(self.children(&format!("/{helix_name}/INSTANCES/{server}/MESSAGES")).await?.len())
    }

    pub(crate) async fn children(&self, path: &str) -> Result<Vec<String>> {
        Ok(optional(self.fetch(Request::get(&["zk", "ls"]).query("path", path)).await)?.unwrap_or_default())
    }

    /// Brokers send no query to a server that is marked so. The write loses nobody else's change to the config.
    pub async fn mark_shutting_down(&self, helix_name: &str, server: &str, marked: bool) -> Result<()> {
        let path = format!("/{helix_name}/CONFIGS/PARTICIPANT/{server}");
        for attempt in 1.. {
            let version =
                integer(&self.fetch::<Value>(Request::get(&["zk", "stat"]).query("path", &path)).await?["version"]);
            let found = self.json_znode(&path).await?.filter(|own| own["simpleFields"].is_object()).zip(version);
            let (mut record, version) =
                found.ok_or_else(|| PinotError::Unusable(format!("{server} has no instance config.")))?;
            if flag(&record["simpleFields"][FLAG]) == marked {
                break;
            }
            record["simpleFields"][FLAG] = marked.to_string().into();
            let request =
                Request::new(Method::PUT, &["zk", "put"]).query("path", &path).query("expectedVersion", version);
            match self.perform(request.json(record)).await {
                // That is all Pinot says of a conflict.
                Err(error) if error.status() == Some(500) && attempt < ATTEMPTS => {}
                outcome => return outcome,
            }
        }
        Ok(())
    }

    /// For each broker of a table, the servers that it picks. A call shows one choice, so each is asked until it
    /// has shown all of `sought`, or `calls` times.
    pub async fn routing(&self, table: &str, sought: &BTreeSet<String>, calls: usize) -> Result<Vec<BTreeSet<String>>> {
        let request =
            Request::get(&["debug", "routingTable", table]).about(table).timeout(std::time::Duration::from_secs(10));
        let ask = async |broker: String| {
            let mut picked = BTreeSet::new();
            for _ in 0..calls {
                let reply = optional(self.send_to(&broker, &request).await)?;
                let Some(reply) = reply else { break };
                let tables: BTreeMap<String, BTreeMap<String, IgnoredAny>> = parse(&request, reply).await?;
                picked.extend(tables.into_values().flat_map(BTreeMap::into_keys));
                if picked.is_superset(sought) {
                    break;
                }
            }
            Ok(picked)
        };
        let brokers = self.brokers(table).await?;
        if brokers.is_empty() {
            return Err(PinotError::Unusable(format!("No broker serves {table}.")));
        }
        match (futures::future::try_join_all(brokers.into_iter().map(&ask)).await, &self.connection.broker) {
            // That address is set where the advertised ones are out of reach.
            (Err(PinotError::Unreachable { .. }), Some(only)) => Ok(vec![ask(only.clone()).await?]),
            (outcome, _) => outcome,
        }
    }
}
