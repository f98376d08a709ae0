//! Directories of replicas, reloads, and the relocator.

use std::collections::BTreeMap;

use decant_plan::{
    model::{integer, period},
    picture::{Directory, ReplicaTiers},
};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use crate::{
    Pinot, Result,
    http::{BULK_TIMEOUT, Request},
};

/// Every `table` here has its type.
impl Pinot {
    pub async fn replica_tiers(&self, table: &str) -> Result<ReplicaTiers> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Reply {
            segment_tiers: BTreeMap<String, Box<RawValue>>,
        }
        let reply: Reply =
            self.fetch_large(Request::on_half(Method::GET, "segments", table, "tiers").timeout(BULK_TIMEOUT)).await?;
        let mut tiers = ReplicaTiers::default();
        for (segment, servers) in reply.segment_tiers {
            let servers: BTreeMap<String, Option<String>> = serde_json::from_str(servers.get()).unwrap_or_default();
            for (server, tier) in servers.into_iter().filter(|(key, _)| key != "targetTier") {
                let directory = match tier.as_deref() {
                    None => Directory::Default,
                    Some("NO_RESPONSE_FROM_SERVER" | "SEGMENT_MISSED_ON_SERVER" | "NOT_IMMUTABLE_SEGMENT") => {
                        Directory::Unknown
                    }
                    Some(tier) => Directory::Tier(tier.to_owned()),
                };
                tiers.push(&segment, &server, directory);
            }
        }
        Ok(tiers)
    }

    /// Pinot never reports such a job as finished, so look at the result instead.
    pub async fn reload_on(&self, table: &str, server: &str, segments: &[String]) -> Result<()> {
        let request = Request::on_half(Method::POST, "segments", table, "reload");
        self.perform(request.query("instanceToSegmentsMap", json!({server: segments})).repeatable()).await
    }

    /// The segments that no lineage entry hides.
    pub async fn visible_segments(&self, table: &str) -> Result<std::collections::HashSet<String>> {
        let request = Request::get(&["segments", table]).query("excludeReplacedSegments", true).about(table);
        let lists: Vec<BTreeMap<String, Vec<String>>> = self.fetch_large(request).await?;
        Ok(lists.into_iter().flat_map(BTreeMap::into_values).flatten().collect())
    }

    /// How often the relocator runs, in milliseconds, if it does.
    pub async fn relocator_period(&self) -> Result<Option<i64>> {
        let reply: Value = self.fetch(Request::get(&["appconfigs"])).await?;
        let setting = |key: &str| &reply["pinotConfig"][format!("controller.segment.relocator.{key}")];
        let set = setting("frequencyperiod")
            .as_str()
            .and_then(period)
            .or_else(|| Some(integer(setting("frequencyinseconds"))? * 1000));
        Ok(Some(set.unwrap_or(3_600_000)).filter(|millis| *millis > 0))
    }
}
