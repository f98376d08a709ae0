//! Staleness and reloads. Every `table` here has its type.

use std::collections::BTreeMap;

use decant_plan::{
    Time,
    model::{Instance, Reason, Release, ServerReport, Shape, integer, split_table_name},
    secrets::mask_text,
};
use reqwest::Method;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    Pinot, PinotError, Result,
    error::optional,
    http::{BULK_TIMEOUT, Request, parse, shortened},
    shape,
};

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

/// The last thing that went wrong with a replica, as its server remembers it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ReplicaError {
    /// By the server's clock. It tells one error from the next.
    at: String,
    pub cause: String,
}

/// The first line of a Java stack trace, and its root cause if that was not cut off.
pub(super) fn gist(trace: &str) -> String {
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
        let mut work = BTreeMap::new();
        for (_, answer) in reply["serverToSegmentsCheckReloadList"].as_object().into_iter().flatten() {
            if let (Some(server), Some(has_work)) = (answer["instanceId"].as_str(), answer["needReload"].as_bool()) {
                work.insert(server.to_owned(), has_work);
            }
        }
        Ok(work)
    }

    /// Asks the server itself, since the controller shows only one replica of each segment.
    pub async fn replica_shape(&self, table: &str, segment: &str, server: &Instance) -> Result<Shape> {
        let url = server.url.as_ref().ok_or_else(|| PinotError::Unusable("It advertises no admin port.".to_owned()))?;
        let request = Request::get(&["tables", table, "segments", segment, "metadata"]).query("columns", "*");
        let request = request.timeout(std::time::Duration::from_secs(10));
        Ok(shape::of_reply(&parse(&request, self.send_to(url, &request).await?).await?))
    }

    /// One replica of each of these segments. A segment is left out if no server answers for it.
    pub async fn loaded_shapes(&self, table: &str, segments: &[&str]) -> Result<BTreeMap<String, Shape>> {
        let mut shapes = BTreeMap::new();
        if segments.is_empty() {
            return Ok(shapes);
        }
        let lacking = |shapes: &BTreeMap<String, Shape>| -> Vec<&str> {
            segments.iter().copied().filter(|segment| !shapes.contains_key(*segment)).collect()
        };
        if self.release().await?.is_none_or(Release::filters_metadata_by_segment) {
            for batch in segments.chunks(SEGMENTS_PER_CALL) {
                shapes.extend(self.shapes_from_controller(table, batch, batch).await?);
            }
            // The controller asks every server, but passes on the answer of only one.
            shapes.extend(self.shapes_from_servers(table, &lacking(&shapes)).await?);
        } else {
            // Its answer would describe the whole table, so it comes last, and once.
            shapes = self.shapes_from_servers(table, segments).await?;
            let left = lacking(&shapes);
            if !left.is_empty() {
                shapes.extend(self.shapes_from_controller(table, &[], &left).await?);
            }
        }
        Ok(shapes)
    }

    async fn shapes_from_controller(
        &self,
        table: &str,
        filter: &[&str],
        wanted: &[&str],
    ) -> Result<BTreeMap<String, Shape>> {
        let mut request = Request::on_half(Method::GET, "segments", table, "metadata").query("columns", "*");
        for segment in filter {
            request = request.query("segments", segment);
        }
        let reply: Value = self.fetch_large(request).await?;
        let listed = wanted.iter().filter(|segment| reply[segment].is_object());
        Ok(listed.map(|segment| ((*segment).to_owned(), shape::of_reply(&reply[segment]))).collect())
    }

    async fn shapes_from_servers(&self, table: &str, segments: &[&str]) -> Result<BTreeMap<String, Shape>> {
        let mut shapes = BTreeMap::new();
        let (raw_name, Some(kind)) = split_table_name(table) else { return Ok(shapes) };
        if segments.is_empty() {
            return Ok(shapes);
        }
        let view = self.external_view(raw_name, kind).await?;
        let mut by_server: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for segment in segments {
            for (server, _) in view.get(*segment).into_iter().flatten().filter(|(_, state)| *state == "ONLINE") {
                by_server.entry(server).or_default().push(segment);
            }
        }
        for (server, held) in by_server {
            let Some(instance) = self.instance(server, true).await? else { continue };
            for segment in held {
                if shapes.contains_key(segment) {
                    continue;
                }
                match self.replica_shape(table, segment, &instance).await {
                    Ok(shape) => _ = shapes.insert(segment.to_owned(), shape),
                    Err(PinotError::Unreachable { .. }) => break,
                    Err(_) => {}
                }
            }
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

    /// By server. Of a realtime table, servers tell only those of a segment that they consume.
    pub async fn replica_errors(&self, table: &str, segment: &str) -> Result<BTreeMap<String, ReplicaError>> {
        let reply: Value = self.fetch(Request::get(&["debug", "segments", table, segment]).about(table)).await?;
        let error = |(server, state): (&String, &Value)| {
            // Not its message, which quotes the row that failed.
            let cause = gist(state["errorInfo"]["stackTrace"].as_str()?);
            Some((server.clone(), ReplicaError { at: state["errorInfo"]["timestamp"].to_string(), cause }))
        };
        Ok(reply["serverState"].as_object().into_iter().flatten().filter_map(error).collect())
    }

    /// Returns Pinot's job. Only a job for one segment ever reports its end.
    /// With `download`, the server starts from the archive, and so forgets what it has filled in.
    pub async fn reload_replica(
        &self,
        table: &str,
        segment: &str,
        server: &str,
        download: bool,
    ) -> Result<Option<String>> {
        let request = Request::post(&["segments", table, segment, "reload"]).query("targetInstance", server);
        let request = if download { request.query("forceDownload", true) } else { request };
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
}
