//! Staleness, reloads and the refresh task. Every `table` here has its type.

use std::collections::BTreeMap;

use decant_plan::{
    Time,
    model::{Instance, Reason, ServerReport, Shape, integer, split_table_name},
    secrets::mask_text,
};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Pinot, PinotError, Result,
    error::optional,
    http::{BULK_TIMEOUT, Request, parse, shortened},
    shape,
};

const TASK: &str = "RefreshSegmentTask";
/// Their names must fit in a URL.
const SEGMENTS_PER_CALL: usize = 20;

#[derive(Debug, PartialEq, Eq)]
pub enum Reload {
    Done,
    Running,
    Failed(String),
    /// Pinot has forgotten the job, or the server does not say.
    Untold,
}

/// The first line of a Java stack trace, and its root cause if that was not cut off.
fn gist(trace: &str) -> String {
    let root = trace.lines().rfind(|line| line.starts_with("Caused by:"));
    shortened(&mask_text(&Vec::from_iter(trace.lines().next().into_iter().chain(root)).join(". ")))
}

impl Pinot {
    /// A server that fails, or is too old for the question, is left out.
    pub async fn stale_replicas(&self, table: &str) -> Result<BTreeMap<String, ServerReport>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Answer {
            stale_segment_list: Option<Vec<Entry>>,
            valid_response: bool,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Entry {
            segment_name: String,
            reason: String,
        }
        let request = Request::get(&["segments", table, "isStale"]).about(table);
        let answers: BTreeMap<String, Answer> = optional(self.fetch_large(request).await)?.unwrap_or_default();
        let report = |(server, answer): (String, Answer)| {
            let entries = answer.stale_segment_list.into_iter().flatten();
            let stale = entries.map(|entry| (entry.segment_name, Reason::parse(&entry.reason))).collect();
            answer.valid_response.then_some((server, ServerReport { stale, ..ServerReport::default() }))
        };
        Ok(answers.into_iter().filter_map(report).collect())
    }

    /// For each server that answers, whether a reload would change any of its segments.
    pub async fn reload_work(&self, table: &str) -> Result<BTreeMap<String, bool>> {
        let request = Request::get(&["segments", table, "needReload"]).query("verbose", true).about(table);
        let reply: Value = self.fetch(request.timeout(BULK_TIMEOUT)).await?;
        let answers = reply["serverToSegmentsCheckReloadList"].as_object().into_iter().flat_map(|own| own.values());
        Ok(answers
            .filter_map(|own| Some((own["instanceId"].as_str()?.to_owned(), own["needReload"].as_bool()?)))
            .collect())
    }

    /// Asks the server itself, since the controller shows only one replica of each segment.
    pub async fn replica_shape(&self, table: &str, segment: &str, server: &Instance) -> Result<Shape> {
        let url = server.url.as_ref().ok_or_else(|| PinotError::Unusable("It advertises no admin port.".to_owned()))?;
        let request = Request::get(&["tables", table, "segments", segment, "metadata"]).query("columns", "*");
        let request = request.timeout(std::time::Duration::from_secs(10));
        Ok(shape::of_reply(&parse(&request, self.send_to(url, &request).await?).await?))
    }

    /// One replica of each of these segments.
    pub async fn loaded_shapes(&self, table: &str, segments: &[&str]) -> Result<BTreeMap<String, Shape>> {
        let mut shapes = BTreeMap::new();
        for batch in segments.chunks(SEGMENTS_PER_CALL) {
            let request = Request::on_half(Method::GET, "segments", table, "metadata").query("columns", "*");
            let reply: Value =
                self.fetch_large(batch.iter().fold(request, |request, name| request.query("segments", name))).await?;
            let found = batch.iter().filter(|name| reply[**name].is_object());
            shapes.extend(found.map(|name| ((*name).to_owned(), shape::of_reply(&reply[*name]))));
        }
        Ok(shapes)
    }

    /// The last change of a table's config or schema, by ZooKeeper's clock, as the refresh task sees it.
    pub async fn changed_at(&self, helix_name: &str, table: &str) -> Result<Time> {
        let mut latest = 0;
        for record in [format!("CONFIGS/TABLE/{table}"), format!("SCHEMAS/{}", split_table_name(table).0)] {
            let request = Request::get(&["zk", "stat"]).query("path", format!("/{helix_name}/PROPERTYSTORE/{record}"));
            let mtime = integer(&self.fetch::<Value>(request).await?["mtime"]);
            latest = latest.max(mtime.ok_or_else(|| PinotError::Unusable(format!("ZooKeeper has no {record}.")))?);
        }
        Ok(Time::from_timestamp_millis(latest).unwrap_or_default())
    }

    /// The bytes of all replicas on their servers' disks. Pinot estimates any that a server leaves out.
    pub async fn loaded_bytes(&self, table: &str) -> Option<u64> {
        let (raw, kind) = split_table_name(table);
        let reply: Value =
            self.fetch(Request::get(&["tables", raw, "size"]).query("verbose", false).about(raw)).await.ok()?;
        let half = &reply[format!("{}Segments", kind?.as_str().to_lowercase())];
        half["estimatedSizeInBytes"].as_u64()
    }

    /// Returns Pinot's job. Only a job for one segment ever reports its end.
    pub async fn reload_replica(&self, table: &str, segment: &str, server: &str) -> Result<Option<String>> {
        let request = Request::post(&["segments", table, segment, "reload"]).query("targetInstance", server);
        let reply: Value = self.fetch(request.about(table).repeatable()).await?;
        let sentence = reply["status"].as_str().and_then(|status| status.split_once("job id: "));
        Ok(sentence.and_then(|(_, rest)| rest.split([',', ' ']).next()).map(str::to_owned))
    }

    pub async fn reload_state(&self, job: &str) -> Result<Reload> {
        let reply: Value = match self.fetch(Request::get(&["segments", "segmentReloadStatus", job])).await {
            Err(error) if matches!(error.status(), Some(404 | 500)) => return Ok(Reload::Untold),
            other => other?,
        };
        let number = |key: &str| integer(&reply[key]).unwrap_or(0);
        let error = &reply["segmentReloadFailures"][0]["error"];
        Ok(match error["stacktrace"].as_str().or(error["errorMsg"].as_str()) {
            Some(trace) => Reload::Failed(gist(trace)),
            None if number("failureCount") > 0 => Reload::Failed("The server's log has the cause".to_owned()),
            None if number("successCount") > 0 => Reload::Done,
            None if number("totalServerCallsFailed") > 0 => Reload::Untold,
            None => Reload::Running,
        })
    }

    /// Returns the task's name, unless Pinot finds nothing to do. Pinot chooses the segments.
    pub async fn start_rebuild(&self, table: &str, segments: u64) -> Result<Option<String>> {
        let body =
            json!({"taskType": TASK, "tableName": table, "taskConfigs": {"tableMaxNumTasks": segments.to_string()}});
        let request = Request::post(&["tasks", "execute"]).about(table).json(body).timeout(BULK_TIMEOUT);
        Ok(self.fetch::<BTreeMap<String, String>>(request).await?.into_values().next())
    }

    pub async fn unfinished_rebuilds(&self, table: &str) -> Result<Vec<String>> {
        let request = Request::get(&["tasks", TASK, table, "state"]).about(table);
        let tasks: BTreeMap<String, Value> = match self.fetch(request).await {
            // The queue is made with the cluster's first such task.
            Err(PinotError::Status { message, .. }) if message.contains("does not exist") => BTreeMap::new(),
            other => other?,
        };
        let is_over = |state: &Value| matches!(state.as_str(), Some("COMPLETED" | "FAILED" | "ABORTED" | "TIMED_OUT"));
        Ok(tasks.into_iter().filter(|(_, state)| !is_over(state)).map(|(name, _)| name).collect())
    }

    /// Subtasks that are running may still finish.
    pub async fn drop_task(&self, task: &str) -> Result<()> {
        self.perform(Request::new(Method::DELETE, &["tasks", "task", task]).query("forceDelete", true).repeatable())
            .await
    }

    /// Each segment of a task, with its error unless the minion claims success.
    pub async fn task_outcomes(&self, task: &str) -> Result<BTreeMap<String, Option<String>>> {
        let reply: Value =
            self.fetch_large(Request::get(&["tasks", "task", task, "debug"]).query("verbosity", 1)).await?;
        let outcome = |own: &Value| {
            let error =
                (own["state"] != "COMPLETED").then(|| gist(own["info"].as_str().unwrap_or(&own["state"].to_string())));
            Some((own["taskConfig"]["configs"]["segmentName"].as_str()?.to_owned(), error))
        };
        Ok(reply["subtaskInfos"].as_array().into_iter().flatten().filter_map(outcome).collect())
    }
}
