//! A server's session and messages, its place in routing, and the flag that takes it out.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use backon::{ConstantBuilder, Retryable};
use decant_plan::model::{flag, integer};
use futures::future::try_join_all;
use reqwest::Method;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::{
    Pinot, PinotError, Result,
    error::optional,
    feed,
    http::{Request, parse},
};

const ON_CONFLICT: ConstantBuilder = ConstantBuilder::new().with_delay(Duration::from_millis(50)).with_max_times(4);
const ROUTING_TIMEOUT: Duration = Duration::from_secs(10);

type SegmentsByServer = BTreeMap<String, IgnoredAny>;

/// A call to a broker shows one choice of replicas, so each is asked until it has shown all of `sought`.
pub struct RoutingQuestion<'a> {
    /// With its type.
    pub table: &'a str,
    /// The table's config has each broker pick the same replica every time.
    pub fixed_replica: bool,
    pub sought: &'a BTreeSet<String>,
    /// The most calls to one broker.
    pub calls: usize,
}

impl Pinot {
    async fn json_znode(&self, path: &str) -> Result<Option<Value>> {
        let unreadable = |why| PinotError::Unusable(format!("The record {path} cannot be read: {why}."));
        self.znode(path).await?.map(|bytes| feed::record(&bytes).map_err(unreadable)).transpose()
    }

    /// Absent while no process has the server's id.
    pub async fn session(&self, helix_name: &str, server: &str) -> Result<Option<String>> {
        let record = self.json_znode(&format!("/{helix_name}/LIVEINSTANCES/{server}")).await?;
        Ok(record.map(|record| record["simpleFields"]["SESSION_ID"].as_str().unwrap_or_default().to_owned()))
    }

    pub async fn messages(&self, helix_name: &str, server: &str) -> Result<usize> {
        Ok(self.children(&format!("/{helix_name}/INSTANCES/{server}/MESSAGES")).await?.len())
    }

    pub(crate) async fn children(&self, path: &str) -> Result<Vec<String>> {
        Ok(optional(self.fetch(Request::get(&["zk", "ls"]).query("path", path)).await)?.unwrap_or_default())
    }

    /// Brokers send no query to a server that is marked so. A server clears the mark when it has started.
    pub async fn mark_shutting_down(&self, helix_name: &str, server: &str, marked: bool) -> Result<()> {
        self.set_flag(helix_name, server, "shutdownInProgress", marked).await
    }

    /// Keeps queries from a server across its restart. Nothing in Pinot clears this.
    pub async fn disable_queries(&self, helix_name: &str, server: &str, disabled: bool) -> Result<()> {
        self.set_flag(helix_name, server, "queriesDisabled", disabled).await
    }

    /// The write loses nobody else's change to the instance config.
    async fn set_flag(&self, helix_name: &str, server: &str, name: &str, marked: bool) -> Result<()> {
        let path = format!("/{helix_name}/CONFIGS/PARTICIPANT/{server}");
        let attempt = || self.swap_flag(&path, server, name, marked);
        // Pinot answers a conflict with a bare 500.
        attempt.retry(ON_CONFLICT).when(|error| error.status() == Some(500)).await
    }

    async fn swap_flag(&self, path: &str, server: &str, name: &str, marked: bool) -> Result<()> {
        let stat: Value = self.fetch(Request::get(&["zk", "stat"]).query("path", path)).await?;
        let record = self.json_znode(path).await?.filter(|record| record["simpleFields"].is_object());
        let (Some(mut record), Some(version)) = (record, integer(&stat["version"])) else {
            return Err(PinotError::Unusable(format!("{server} has no instance config.")));
        };
        if flag(&record["simpleFields"][name]) == marked {
            return Ok(());
        }
        record["simpleFields"][name] = marked.to_string().into();
        let request = Request::new(Method::PUT, &["zk", "put"]).query("path", path).query("expectedVersion", version);
        self.perform(request.json(record)).await
    }

    /// For each broker of a table, the servers that it picks. There is at least one broker.
    pub async fn routing(&self, question: &RoutingQuestion<'_>) -> Result<Vec<BTreeSet<String>>> {
        let brokers = self.brokers(question.table).await?;
        if brokers.is_empty() {
            return Err(PinotError::Unusable(format!("No broker serves {}.", question.table)));
        }
        let answers = try_join_all(brokers.iter().map(|broker| self.picks_of(broker, question))).await;
        match (answers, &self.connection.broker) {
            // That address is set where the advertised ones are out of reach.
            (Err(PinotError::Unreachable { .. }), Some(only)) => Ok(vec![self.picks_of(only, question).await?]),
            (answers, _) => answers,
        }
    }

    async fn picks_of(&self, broker: &str, question: &RoutingQuestion<'_>) -> Result<BTreeSet<String>> {
        let table = question.table;
        let request = if question.fixed_replica {
            // Only a query can switch the fixed choice off, and so show every server that the broker would use.
            let query = format!(r#"SELECT * FROM "{table}" OPTION(useFixedReplica=false)"#);
            Request::get(&["debug", "routingTable", "sql"]).query("query", query)
        } else {
            Request::get(&["debug", "routingTable", table])
        };
        let request = request.about(table).timeout(ROUTING_TIMEOUT);
        let mut picked = BTreeSet::new();
        for _ in 0..question.calls {
            let Some(reply) = optional(self.send_to(broker, &request).await)? else { break };
            if question.fixed_replica {
                picked.extend(parse::<SegmentsByServer>(&request, reply).await?.into_keys());
            } else {
                let by_table: BTreeMap<String, SegmentsByServer> = parse(&request, reply).await?;
                picked.extend(by_table.into_values().flat_map(BTreeMap::into_keys));
            }
            if picked.is_superset(question.sought) {
                break;
            }
        }
        Ok(picked)
    }
}
