//! Pausing, resuming and committing a realtime table.

use serde::Deserialize;

use crate::{Pinot, Result, http::Request};

#[derive(Debug, Deserialize)]
pub struct Consumption {
    #[serde(rename = "pauseFlag")]
    pub paused: bool,
    #[serde(rename = "consumingSegments")]
    pub consuming: Vec<String>,
}

impl Pinot {
    pub async fn consumption(&self, table: &str) -> Result<Consumption> {
        self.fetch(Request::get(&["tables", table, "pauseStatus"]).about(table)).await
    }

    pub async fn pause(&self, table: &str, comment: &str) -> Result<()> {
        self.perform(
            Request::post(&["tables", table, "pauseConsumption"]).query("comment", comment).about(table).repeatable(),
        )
        .await
    }

    /// Continues each partition from the end of its newest segment.
    pub async fn resume(&self, table: &str) -> Result<()> {
        let request = Request::post(&["tables", table, "resumeConsumption"]).query("consumeFrom", "lastConsumed");
        self.perform(request.about(table).repeatable()).await
    }

    /// Asks the consumers of these partitions to commit what they hold.
    pub async fn force_commit(&self, table: &str, partitions: &[u32]) -> Result<()> {
        let partitions: Vec<String> = partitions.iter().map(u32::to_string).collect();
        self.perform(
            Request::post(&["tables", table, "forceCommit"]).query("partitions", partitions.join(",")).about(table),
        )
        .await
    }
}
