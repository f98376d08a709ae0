//! Segment records for the picture, where they must come through the controller.

use std::{collections::BTreeMap, time::Duration};

use decant_plan::{
    picture::Records,
    secrets::{mask, mask_text},
};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::{
    Pinot, PinotError, Result,
    error::off_thread,
    feed,
    http::{BULK_TIMEOUT, Request, shortened},
};

/// Somebody is waiting for a page.
const DETAIL_TIMEOUT: Duration = Duration::from_secs(4);

/// A segment's whole record, masked.
pub type SegmentNotes = BTreeMap<String, String>;

impl Pinot {
    /// `table` has its type.
    pub async fn records(&self, table: &str) -> Result<Records> {
        let request = Request::on_half(reqwest::Method::GET, "segments", table, "zkmetadata").timeout(BULK_TIMEOUT);
        let label = request.label();
        let bytes = self.fetch_bytes(request).await?;
        let decode = move || {
            let all: BTreeMap<String, &RawValue> = serde_json::from_slice(&bytes).ok()?;
            let records = all.iter().map(|(name, fields)| (name, serde_json::from_str(fields.get()).ok()));
            let records = Records::from_iter(records);
            Some(records)
        };
        let malformed = || PinotError::Malformed { request: label, problem: "it is not a map of segments".to_owned() };
        off_thread(decode).await?.ok_or_else(malformed)
    }

    pub async fn segment_notes(&self, helix_name: &str, table: &str, segment: &str) -> Result<SegmentNotes> {
        let path = format!("/{helix_name}/PROPERTYSTORE/SEGMENTS/{table}/{segment}");
        let bytes = self.fetch_bytes(Request::get(&["zk", "get"]).query("path", path).timeout(DETAIL_TIMEOUT)).await?;
        let unreadable = |why| PinotError::Unusable(format!("The record cannot be read: {why}."));
        let record = mask(&feed::record::<Value>(&bytes).map_err(unreadable)?);
        let fields = ["simpleFields", "mapFields"].into_iter().filter_map(|part| record[part].as_object()).flatten();
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        Ok(fields.map(|(key, value)| (key.clone(), text(value))).collect())
    }

    /// Why each server failed to load a segment, where it says. For realtime tables none does.
    pub async fn load_errors(&self, table: &str, segment: &str) -> Result<BTreeMap<String, String>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Debug {
            server_state: BTreeMap<String, Value>,
        }
        let request = Request::get(&["debug", "segments", table, segment]).about(table).timeout(DETAIL_TIMEOUT);
        let error = |(server, state): (String, Value)| {
            let info = &state["errorInfo"];
            let first_line = info["stackTrace"].as_str().and_then(|trace| trace.lines().next()).unwrap_or_default();
            Some((server, shortened(&mask_text(format!("{}. {first_line}", info["errorMessage"].as_str()?).trim()))))
        };
        Ok(self.fetch::<Debug>(request).await?.server_state.into_iter().filter_map(error).collect())
    }
}
