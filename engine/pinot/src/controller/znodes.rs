//! ZooKeeper's records, where Pinot has no call of its own. They go through the controller, so its access control applies.

use decant_plan::model::{TableType, integer};
use reqwest::Method;
use serde_json::{Map, Value};

use crate::{Pinot, PinotError, Result, error::optional, http::Request};

const TIME_BOUNDARY: &str = "HYBRID_TABLE_TIME_BOUNDARY";

impl Pinot {
    pub(super) async fn put_znode(&self, path: &str, record: Value, version: i64) -> Result<()> {
        let request = Request::new(Method::PUT, &["zk", "put"]).query("path", path).query("expectedVersion", version);
        self.perform(request.json(record)).await
    }

    /// How often a record has been written since it was made. `None` if there is no such record.
    pub(super) async fn write_count(&self, path: &str) -> Result<Option<i64>> {
        let stat: Option<Value> = optional(self.fetch(Request::get(&["zk", "stat"]).query("path", path)).await)?;
        Ok(stat.and_then(|stat| stat["version"].as_i64()))
    }

    pub async fn schema_write_count(&self, helix_name: &str, table: &str) -> Result<Option<i64>> {
        self.write_count(&format!("/{helix_name}/PROPERTYSTORE/SCHEMAS/{table}")).await
    }

    pub async fn config_write_count(&self, helix_name: &str, table: &str, kind: TableType) -> Result<Option<i64>> {
        self.write_count(&format!("/{helix_name}/PROPERTYSTORE/CONFIGS/TABLE/{}", kind.suffixed(table))).await
    }

    /// Keeps Pinot from starting new consuming segments, and leaves those that there are. It fails if the ideal state changes meanwhile.
    pub async fn set_pause_flag(&self, table: &str) -> Result<()> {
        let pause = |fields: &mut Map<String, Value>| {
            // The newer field would overrule the flag.
            fields.shift_remove("pauseState");
            fields.insert("isTablePaused".to_owned(), "true".into());
        };
        self.edit_ideal_state(table, TableType::Realtime, pause).await
    }

    /// A hybrid table's time boundary, if it was set by hand.
    pub async fn fixed_time_boundary(&self, table: &str) -> Result<Option<i64>> {
        let path = self.ideal_state_path(table, TableType::Offline).await?;
        let record: Value = self.fetch_large(Request::get(&["zk", "get"]).query("path", path)).await?;
        Ok(integer(&record["simpleFields"][TIME_BOUNDARY]))
    }

    /// Pinot's own call can only set it to the end of the newest segment.
    pub async fn fix_time_boundary(&self, table: &str, millis: Option<i64>) -> Result<()> {
        let set = |fields: &mut Map<String, Value>| match millis {
            Some(millis) => _ = fields.insert(TIME_BOUNDARY.to_owned(), millis.to_string().into()),
            None => _ = fields.shift_remove(TIME_BOUNDARY),
        };
        self.edit_ideal_state(table, TableType::Offline, set).await
    }

    async fn ideal_state_path(&self, table: &str, kind: TableType) -> Result<String> {
        Ok(format!("/{}/IDEALSTATES/{}", self.helix_name().await?, kind.suffixed(table)))
    }

    async fn edit_ideal_state(
        &self,
        table: &str,
        kind: TableType,
        edit: impl FnOnce(&mut Map<String, Value>),
    ) -> Result<()> {
        let path = self.ideal_state_path(table, kind).await?;
        let stat: Value = self.fetch(Request::get(&["zk", "stat"]).query("path", &path)).await?;
        let mut record: Value = self.fetch(Request::get(&["zk", "get"]).query("path", &path)).await?;
        let (Some(version), Some(fields)) =
            (stat["version"].as_i64(), record.get_mut("simpleFields").and_then(Value::as_object_mut))
        else {
            return Err(PinotError::Unusable(format!("The ideal state of {table} cannot be read.")));
        };
        edit(fields);
        self.put_znode(&path, record, version).await
    }

    /// `table` has its type. Absent if the task has noted nothing.
    pub async fn task_watermark(&self, table: &str, task: &str) -> Result<Option<Value>> {
        let record: Value = self.fetch(Request::get(&["tasks", task, table, "metadata"]).about(table)).await?;
        Ok(record["id"].is_string().then_some(record))
    }

    pub async fn set_task_watermark(&self, table: &str, task: &str, record: &Value) -> Result<()> {
        let path = format!("/{}/PROPERTYSTORE/MINION_TASK_METADATA/{table}/{task}", self.helix_name().await?);
        let mut record = record.clone();
        record["id"] = table.into();
        self.put_znode(&path, record, -1).await
    }
}
