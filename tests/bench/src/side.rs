//! One of the lab's two whole clusters.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::report::http;

pub struct Side {
    pub controller: String,
    pub broker: String,
}

impl Side {
    pub fn of(status: &Value, name: &str) -> Result<Self> {
        let address = |role: &str| status["clusters"][name][role].as_str().map(str::to_owned).context("no such role");
        Ok(Self { controller: address("controller")?, broker: address("broker")? })
    }

    /// The rows of the answer. `None` if it has an error.
    pub async fn query(&self, sql: &str) -> Result<Option<Value>> {
        let request = json!({"sql": sql, "queryOptions": "timeoutMs=120000"});
        let mut reply: Value =
            http().post(format!("{}/query/sql", self.broker)).json(&request).send().await?.json().await?;
        Ok(reply["exceptions"][0].is_null().then(|| reply["resultTable"]["rows"].take()))
    }

    /// `from` follows that word in a query.
    pub async fn await_rows(&self, from: &str, rows: u64) -> Result<()> {
        let began = Instant::now();
        while self.query(&format!("SELECT COUNT(*) FROM {from}")).await? != Some(json!([[rows]])) {
            ensure!(began.elapsed() < Duration::from_secs(300), "{} has not loaded its segments.", self.controller);
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        Ok(())
    }
}
