//! A server's session and messages, and the flags that take it out of routing.

use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use decant_plan::model::{flag, integer};
use reqwest::Method;
use serde_json::Value;

use crate::{Pinot, PinotError, Result, error::optional, feed, http::Request};

const ON_CONFLICT: ConstantBuilder = ConstantBuilder::new().with_delay(Duration::from_millis(50)).with_max_times(4);

impl Pinot {
    pub(crate) async fn json_znode(&self, path: &str) -> Result<Option<Value>> {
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
}
