//! Pinot's refresh task, which rebuilds segments on minions. Every `table` here has its type.
//!
//! Pinot chooses the segments of a round, and overwrites their archives. So a round is first given to a tag that no
//! minion has. Its segments can then be read and backed up, and only then is it given to the minions.

use std::collections::BTreeMap;

use decant_plan::model::integer;
use reqwest::Method;
use serde_json::{Value, json};

use super::refresh::gist;
use crate::{
    Pinot, PinotError, Result,
    error::optional,
    http::{BULK_TIMEOUT, Request},
};

const TASK: &str = "RefreshSegmentTask";
const HELD_TAG: &str = "decant_awaiting_backup";
const TAG_FIELD: &str = "InstanceGroupTag";

/// One refresh task, as Helix keeps it. It can hold the minions' credentials.
pub struct RebuildRound {
    pub task: String,
    path: String,
    version: i64,
    record: Value,
}

impl RebuildRound {
    /// Whether no minion can take it yet.
    pub fn is_held(&self) -> bool {
        self.record["simpleFields"][TAG_FIELD] == HELD_TAG
    }

    /// Each with its checksum. A minion leaves a segment alone that has another one by then.
    pub fn segments(&self) -> Result<BTreeMap<String, i64>> {
        let mut segments = BTreeMap::new();
        for (_, subtask) in self.record["mapFields"].as_object().into_iter().flatten() {
            let (Some(name), Some(crc)) = (subtask["segmentName"].as_str(), integer(&subtask["crc"])) else {
                return Err(PinotError::Unusable(format!("{} does not say which segments it rebuilds.", self.task)));
            };
            segments.insert(name.to_owned(), crc);
        }
        Ok(segments)
    }
}

impl Pinot {
    /// Has Pinot choose a round, which waits for `release_round`. Returns its task, unless Pinot finds nothing to do.
    pub async fn hold_round(&self, table: &str, segments: u64) -> Result<Option<String>> {
        let settings = json!({"tableMaxNumTasks": segments.to_string(), "minionInstanceTag": HELD_TAG});
        let body = json!({"taskType": TASK, "tableName": table, "taskConfigs": settings});
        let request = Request::post(&["tasks", "execute"]).about(table).json(body).timeout(BULK_TIMEOUT);
        Ok(self.fetch::<BTreeMap<String, String>>(request).await?.into_values().next())
    }

    /// The most segments that Pinot takes in one round, if the cluster sets a limit. It refuses a larger round.
    pub async fn largest_round(&self) -> Result<Option<u64>> {
        let settings: Value = match self.fetch(Request::get(&["cluster", "configs"])).await {
            Err(error) if error.status() == Some(403) => return Ok(None),
            other => other?,
        };
        Ok(integer(&settings["minion.maxAllowedSubTasksPerTask"]).and_then(|most| most.try_into().ok()))
    }

    /// Pinot then makes no round, and does not say why.
    pub async fn are_rebuilds_stopped(&self) -> Result<bool> {
        // The queue is made with the cluster's first such task.
        let queues: Vec<String> = self.fetch(Request::get(&["tasks", "tasktypes"])).await?;
        if !queues.iter().any(|queue| queue == TASK) {
            return Ok(false);
        }
        let state: String = self.fetch(Request::get(&["tasks", TASK, "state"])).await?;
        Ok(["STOPPED", "STOPPING"].contains(&state.as_str()))
    }

    /// `None` if the task has been deleted.
    pub async fn rebuild_round(&self, helix_name: &str, task: &str) -> Result<Option<RebuildRound>> {
        let path = format!("/{helix_name}/CONFIGS/RESOURCE/TaskQueue_{TASK}_{task}");
        let Some(version) = self.write_count(&path).await? else { return Ok(None) };
        let record = optional(self.fetch_large(Request::get(&["zk", "get"]).query("path", &path)).await)?;
        Ok(record.map(|record| RebuildRound { task: task.to_owned(), path, version, record }))
    }

    /// Gives a held round to the minions with this tag. It fails if the round has changed since it was read.
    pub async fn release_round(&self, mut round: RebuildRound, minion_tag: &str) -> Result<()> {
        round.record["simpleFields"][TAG_FIELD] = minion_tag.into();
        self.put_znode(&round.path, round.record, round.version).await
    }

    /// The tasks that are held, waiting or running.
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
        let request = Request::new(Method::DELETE, &["tasks", "task", task]).query("forceDelete", true);
        self.perform(request.repeatable()).await
    }

    /// Each segment of a task, with its error unless the minion claims success.
    pub async fn task_outcomes(&self, task: &str) -> Result<BTreeMap<String, Option<String>>> {
        let request = Request::get(&["tasks", "task", task, "debug"]).query("verbosity", 1);
        let reply: Value = self.fetch_large(request).await?;
        let mut outcomes = BTreeMap::new();
        for subtask in reply["subtaskInfos"].as_array().into_iter().flatten() {
            let Some(segment) = subtask["taskConfig"]["configs"]["segmentName"].as_str() else { continue };
            let state = subtask["state"].as_str().unwrap_or("UNKNOWN");
            let error = (state != "COMPLETED").then(|| gist(subtask["info"].as_str().unwrap_or(state)));
            outcomes.insert(segment.to_owned(), error);
        }
        Ok(outcomes)
    }
}
