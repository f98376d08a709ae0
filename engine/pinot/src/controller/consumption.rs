//! Watching, pausing, resuming and committing a realtime table's consumers.

use std::{collections::BTreeSet, time::Duration};

use decant_plan::{
    Time,
    model::{Instance, LlcName, TableConfig, TableType, integer},
    picture::Position,
};
use futures::{StreamExt, stream};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    Pinot, Result,
    http::{Request, parse},
};

/// The controller would wait 30 s for a frozen server.
const POSITIONS_TIMEOUT: Duration = Duration::from_secs(8);
const SERVERS_AT_ONCE: usize = 8;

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
        let request = Request::post(&["tables", table, "pauseConsumption"]).query("comment", comment);
        too_early_is_fine(self.perform(request.about(table).repeatable()).await)
    }

    /// Continues each partition from the end of its newest segment.
    pub async fn resume(&self, table: &str) -> Result<()> {
        let request = Request::post(&["tables", table, "resumeConsumption"]).query("consumeFrom", "lastConsumed");
        self.perform(request.about(table).repeatable()).await
    }

    /// Asks the consumers of these partitions to commit what they hold. Repeat it until they have.
    pub async fn force_commit(&self, table: &str, partitions: &[u32]) -> Result<()> {
        let partitions: Vec<String> = partitions.iter().map(u32::to_string).collect();
        let request = Request::post(&["tables", table, "forceCommit"]).query("partitions", partitions.join(","));
        too_early_is_fine(self.perform(request.about(table)).await)
    }
}

impl Pinot {
    /// Where each replica of `table`, which has its type, is in the stream.
    /// A controller fails on servers of another version, so `servers` are then asked directly.
    pub async fn positions(&self, table: &str, config: &TableConfig, servers: Vec<Instance>) -> Result<Vec<Position>> {
        let request =
            || Request::get(&["tables", table, "consumingSegmentsInfo"]).about(table).timeout(POSITIONS_TIMEOUT);
        let mut positions: Vec<Position> = match self.fetch::<Value>(request()).await {
            Ok(reply) => {
                let segments = reply.get("_segmentToConsumingInfoMap").unwrap_or(&reply["segmentToConsumingInfoMap"]);
                let segments = segments.as_object().into_iter().flatten();
                let reports =
                    segments.flat_map(|(segment, reports)| items(reports).map(move |report| (segment, report)));
                reports
                    .filter_map(|(segment, report)| position(segment, report["serverName"].as_str()?, report))
                    .collect()
            }
            Err(error) if error.status() == Some(500) => {
                let asks: Vec<_> = servers.into_iter().map(|server| self.positions_on(server, request())).collect();
                let answers: Vec<_> = stream::iter(asks).buffer_unordered(SERVERS_AT_ONCE).collect().await;
                let reported: Vec<Position> = answers.into_iter().flatten().flatten().collect();
                if reported.is_empty() {
                    return Err(error);
                }
                reported
            }
            Err(error) => return Err(error),
        };
        let endless: BTreeSet<u32> =
            positions.iter().filter(|position| position.latest.is_none()).map(|position| position.partition).collect();
        if !endless.is_empty()
            && let Ok(retained) = self.retained(config, &Vec::from_iter(endless)).await
        {
            for position in &mut positions {
                position.latest = position.latest.or(retained.get(&position.partition).map(|log| log.latest));
            }
        }
        Ok(positions)
    }

    /// As `positions`, for a caller that has only the table's plain name.
    pub async fn positions_of(&self, table: &str, config: &TableConfig) -> Result<Vec<Position>> {
        let (view, mut servers) = tokio::try_join!(self.external_view(table, TableType::Realtime), self.instances())?;
        servers.retain(|server| {
            view.values().any(|replicas| replicas.get(&server.id).is_some_and(|state| state == "CONSUMING"))
        });
        self.positions(&TableType::Realtime.suffixed(table), config, servers).await
    }

    async fn positions_on(&self, server: Instance, request: Request) -> Option<Vec<Position>> {
        let reports: Value = parse(&request, self.send_to(&server.url?, &request).await.ok()?).await.ok()?;
        Some(
            items(&reports)
                .filter_map(|report| position(report["segmentName"].as_str()?, &server.id, report))
                .collect(),
        )
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn position(segment: &str, server: &str, report: &Value) -> Option<Position> {
    // A segment consumes one partition, so each of these maps has one entry.
    let only = |map: &Value| integer(map.as_object()?.values().next()?)?.try_into().ok();
    let info = &report["partitionOffsetInfo"];
    Some(Position {
        partition: LlcName::parse(segment)?.partition,
        server: server.to_owned(),
        offset: only(&info["currentOffsetsMap"]).or_else(|| only(&report["partitionToOffsetMap"])),
        latest: only(&info["latestUpstreamOffsetMap"]),
        last_row_at: integer(&report["lastConsumedTimestamp"])
            .filter(|at| *at > 0)
            .and_then(Time::from_timestamp_millis),
    })
}

/// Pinot answers 500 when no replica is ready for the message yet. Asking again later works.
fn too_early_is_fine(outcome: Result<()>) -> Result<()> {
    match outcome {
        // The sentence goes on differently in 1.3.
        Err(error) if error.to_string().contains("No force commit message") => Ok(()),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::PinotError;

    #[test]
    fn a_commit_that_comes_too_early_is_no_error_in_any_release() {
        let outcome = |message: &str| too_early_is_fine(Err(PinotError::Unusable(message.to_owned())));
        assert!(outcome("No force commit message sent for table: t_REALTIME").is_ok());
        assert!(outcome("No force commit message was sent for table: t_REALTIME segments: [s]").is_ok());
        assert!(outcome("Force commit disabled for table: t_REALTIME").is_err());
    }
}
