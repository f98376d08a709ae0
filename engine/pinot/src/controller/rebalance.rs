//! Previewing, starting and cancelling a rebalance, and the calls that get one moving again.

use std::{collections::BTreeMap, time::Duration};

use decant_plan::{
    model::{
        Backlog, Layout, Options, PreCheck, Preview, TableType, integer,
        options::{FORCE_COMMIT, UPDATE_TIER},
        split_table_name,
    },
    secrets::mask_text,
};
use reqwest::Method;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    Pinot, PinotError, Result,
    error::optional,
    http::{Request, shortened},
};

/// A failure arrives in this too, with HTTP 200.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Reply {
    job_id: Option<String>,
    status: String,
    description: Option<String>,
    segment_assignment: Layout,
    pre_checks_result: Option<BTreeMap<String, Value>>,
    rebalance_summary_result: Value,
}

/// What became of a request to rebalance.
pub enum Launch {
    /// With the id of the record that Pinot keeps.
    Running(String),
    /// There was nothing to do, or the ideal state was written at once.
    Ended(Option<String>),
    Refused(String),
}

impl Reply {
    fn refusal(&self) -> Option<String> {
        let fine = matches!(self.status.as_str(), "DONE" | "NO_OP" | "IN_PROGRESS");
        (!fine).then(|| shortened(&mask_text(self.description.as_deref().unwrap_or(&self.status))))
    }
}

/// Every `table` here has its type.
impl Pinot {
    fn rebalancing(table: &str, options: &Options) -> Request {
        let request = Request::on_half(Method::POST, "tables", table, "rebalance");
        options.parameters().fold(request, |request, (name, value)| request.query(name, value))
    }

    /// Pinot's dry run. With `updateTargetTier` even that would write, so it is never sent here. Nor is `forceCommit`.
    pub async fn preview(&self, table: &str, options: &Options, prechecks: bool) -> Result<Preview> {
        let request = Self::rebalancing(table, &options.with(UPDATE_TIER, false).with(FORCE_COMMIT, false));
        let reply: Reply = self
            .fetch_large(request.query("dryRun", true).query("preChecks", prechecks).only_reads().repeatable())
            .await?;
        let precheck = |(name, result): (&String, &Value)| PreCheck {
            name: name.clone(),
            status: result["preCheckStatus"].as_str().unwrap_or("WARN").to_owned(),
            message: shortened(&mask_text(&result["message"].as_str().unwrap_or_default().trim().replace('\n', "; "))),
        };
        let average = integer(&reply.rebalance_summary_result["segmentInfo"]["estimatedAverageSegmentSizeInBytes"]);
        Ok(Preview {
            may_reshuffle: false,
            refusal: reply.refusal(),
            prechecks: reply.pre_checks_result.iter().flatten().map(precheck).collect(),
            average_bytes: average.filter(|bytes| *bytes > 0).map(i64::unsigned_abs),
            target: reply.segment_assignment,
        })
    }

    /// Also returns the target that Pinot works towards.
    pub async fn rebalance(&self, table: &str, options: &Options) -> Result<(Launch, Layout)> {
        let reply: Reply = self.fetch_large(Self::rebalancing(table, options).query("dryRun", false)).await?;
        let launch = match (reply.refusal(), reply.job_id) {
            (Some(why), _) => Launch::Refused(why),
            (None, Some(id)) if reply.status == "IN_PROGRESS" => Launch::Running(id),
            (None, id) => Launch::Ended(id),
        };
        Ok((launch, reply.segment_assignment))
    }

    /// The step that is in the ideal state still completes. Returns the ids of the jobs that were running,
    /// whether or not they could be stopped.
    pub async fn cancel_rebalance(&self, table: &str) -> Result<Vec<String>> {
        let request = Request::on_half(Method::DELETE, "tables", table, "rebalance").repeatable();
        Ok(optional(self.fetch(request).await)?.unwrap_or_default())
    }

    /// The ideal state and then the external view, by the controller's own word.
    pub async fn layouts(&self, table: &str) -> Result<(Layout, Layout)> {
        let ideal = self.layout(table, "idealstate").await?;
        let view = optional(self.layout(table, "externalview").await)?;
        Ok((ideal, view.unwrap_or_default()))
    }

    async fn layout(&self, table: &str, view: &str) -> Result<Layout> {
        let (raw_name, Some(kind)) = split_table_name(table) else {
            return Err(PinotError::Unusable(format!("{table} is not the name of an offline or a realtime table.")));
        };
        let request = Request::get(&["tables", raw_name, view]).about(raw_name).query("tableType", kind);
        let mut halves: BTreeMap<TableType, Option<Layout>> = self.fetch_large(request).await?;
        Ok(halves.remove(&kind).flatten().unwrap_or_default())
    }

    /// Has the replicas in error loaded again.
    pub async fn reset_errors(&self, table: &str) -> Result<()> {
        self.perform(
            Request::post(&["segments", table, "reset"]).query("errorSegmentsOnly", true).about(table).repeatable(),
        )
        .await
    }

    pub async fn enable(&self, instance: &str) -> Result<()> {
        let request = Request::new(Method::PUT, &["instances", instance, "state"]).query("state", "enable");
        match self.perform(request.repeatable()).await {
            // The server is enabled, and its replicas have taken more than 10 s to load.
            Err(PinotError::Status { status: 500, message, .. }) if message.ends_with("failed, timeout") => Ok(()),
            other => other,
        }
    }

    /// Gives the table to the brokers that have its tag. `table` has no type.
    pub async fn assign_brokers(&self, table: &str, kind: TableType) -> Result<()> {
        let request = Request::post(&["tables", &kind.suffixed(table), "rebuildBrokerResourceFromHelixTags"]);
        self.perform(request.about(table).repeatable()).await
    }

    /// Replaces all of an instance's tags, and moves no segment.
    pub async fn set_tags(&self, instance: &str, tags: &[String]) -> Result<()> {
        let request = Request::new(Method::PUT, &["instances", instance, "updateTags"]).query("tags", tags.join(","));
        self.perform(request.repeatable()).await
    }

    /// Saves the server's tags unchanged. Helix can overlook a reset until the next such event.
    pub async fn wake_helix(&self, server: &str) -> Result<()> {
        match self.instance(server, true).await?.filter(|instance| !instance.tags.is_empty()) {
            Some(instance) => self.set_tags(server, &instance.tags).await,
            None => Ok(()),
        }
    }

    pub async fn backlog(&self, helix_name: &str, server: &str, table: &str) -> Result<Backlog> {
        let request =
            Request::get(&["zk", "getChildren"]).query("path", format!("/{helix_name}/INSTANCES/{server}/MESSAGES"));
        let messages: Vec<Value> =
            optional(self.fetch(request.timeout(Duration::from_secs(5))).await)?.unwrap_or_default();
        let mut backlog = Backlog::default();
        for fields in messages.iter().map(|message| &message["simpleFields"]) {
            // Work on any table shows that the server is alive, and can be what this one queues behind.
            if fields["MSG_STATE"].as_str().is_some_and(|state| state.eq_ignore_ascii_case("read")) {
                backlog.in_hand += 1;
            } else if fields["RESOURCE_NAME"] == table {
                backlog.unread += 1;
            }
        }
        Ok(backlog)
    }
}
