//! Schemas and table configs.

use std::collections::BTreeMap;

use decant_plan::model::{Definition, Placement, Release, SaveRules, TableConfig, TableType, Validation};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Pinot, PinotError, Result,
    error::optional,
    http::{BULK_TIMEOUT, Request},
};

impl Pinot {
    /// The names of all tables in all databases, without their types.
    pub async fn tables(&self) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Listing {
            tables: Vec<String>,
        }
        let mut names = self.fetch::<Listing>(Request::get(&["tables"])).await?.tables;
        let databases = match self.fetch::<Vec<String>>(Request::get(&["databases"])).await {
            // An account that may not list databases can still work with the default one.
            Err(error) if matches!(error.status(), Some(403 | 404)) => Vec::new(),
            other => other?,
        };
        for database in databases.iter().filter(|database| *database != "default") {
            names.extend(self.fetch::<Listing>(Request::get(&["tables"]).in_database(database)).await?.tables);
        }
        names.sort();
        names.dedup();
        Ok(names)
    }

    /// The one or two configs of a table. Empty if there is no such table.
    pub async fn configs(&self, table: &str) -> Result<BTreeMap<TableType, TableConfig>> {
        Ok(optional(self.fetch(Request::get(&["tables", table]).about(table)).await)?.unwrap_or_default())
    }

    pub async fn definition(&self, table: &str) -> Result<Option<Definition>> {
        let configs = self.configs(table).await?;
        if configs.is_empty() {
            return Ok(None);
        }
        let schema = self.fetch(Request::get(&["tables", table, "schema"]).about(table)).await?;
        Ok(Some(Definition { schema, configs }))
    }

    pub async fn schema(&self, name: &str) -> Result<Option<Value>> {
        optional(self.fetch(Request::get(&["schemas", name]).about(name)).await)
    }

    /// When each half of a table was created, to the second.
    pub async fn creation_times(&self, table: &str) -> Result<BTreeMap<TableType, String>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Stats {
            creation_time: String,
        }
        let stats: BTreeMap<TableType, Stats> =
            self.fetch(Request::get(&["tables", table, "stats"]).about(table)).await?;
        Ok(stats.into_iter().map(|(kind, stats)| (kind, stats.creation_time)).collect())
    }

    /// Pinot's own validation. It stores nothing.
    pub async fn validate(&self, table: &str, definition: &Definition) -> Result<Validation> {
        Ok(self.as_stored(table, definition).await?.0)
    }

    /// Pinot's validation, and the definition with Pinot's defaults and spelling if it is accepted.
    pub async fn as_stored(&self, table: &str, definition: &Definition) -> Result<(Validation, Definition)> {
        let request =
            Request::post(&["tableConfigs", "validate"]).only_reads().about(table).json(bundled(table, definition));
        let request = self.despite_past_tasks(request, table, definition).await?;
        match self.fetch::<Value>(request.repeatable()).await {
            Ok(mut reply) => {
                let unrecognised = reply["unrecognizedProperties"].as_object().into_iter().flatten();
                let unrecognised = unrecognised.map(|(path, _)| path.clone()).collect();
                let mut stored = definition.clone();
                let configs =
                    stored.configs.iter_mut().map(|(kind, config)| (kind.as_str().to_lowercase(), &mut config.0));
                for (key, document) in configs.chain([("schema".to_owned(), &mut stored.schema)]) {
                    if let Some(echo) = reply.get_mut(key).filter(|echo| echo.is_object()) {
                        *document = echo.take();
                    }
                }
                let release = match self.release().await {
                    Err(error) if error.status() == Some(403) => None,
                    outcome => outcome?,
                };
                if release.is_some_and(Release::echoes_schemas_in_full) {
                    stored.schema = self.schema_as_stored(table, &definition.schema).await?;
                }
                Ok((Validation::Accepted { unrecognised }, stored))
            }
            Err(PinotError::Status { status: 400, message, .. }) => {
                Ok((Validation::Rejected(message), definition.clone()))
            }
            Err(error) => Err(error),
        }
    }

    /// For a schema that Pinot has accepted together with its configs.
    async fn schema_as_stored(&self, table: &str, schema: &Value) -> Result<Value> {
        let echo = async |schema: Value| {
            self.fetch::<Value>(
                Request::post(&["schemas", "validate"]).only_reads().about(table).json(schema).repeatable(),
            )
            .await
        };
        let mut stored = match echo(schema.clone()).await {
            // This call holds a schema to the saved configs, and under another name it has none.
            Err(PinotError::Status { status: 400, .. }) => {
                let mut renamed = schema.clone();
                renamed["schemaName"] = format!("{table}_with_no_table").into();
                echo(renamed).await?
            }
            outcome => outcome?,
        };
        if let Some(fields) = stored.as_object_mut() {
            fields.shift_remove("unrecognizedProperties");
            fields.insert("schemaName".to_owned(), table.into());
        }
        Ok(stored)
    }

    /// Pinot takes any record of a table's minion tasks for the remains of a dropped table, and refuses the config.
    /// That is right only for a table that is yet to be created, so only an existing one skips the check.
    async fn despite_past_tasks(&self, request: Request, table: &str, definition: &Definition) -> Result<Request> {
        let has_tasks = definition.configs.values().any(|config| config.tasks().next().is_some());
        let skips = has_tasks
            && self.release().await?.is_none_or(Release::can_skip_task_validation)
            && !self.configs(table).await?.is_empty();
        Ok(if skips { request.query("validationTypesToSkip", "ACTIVE_TASKS") } else { request })
    }

    /// Pinot validates the parts together, and without `force` refuses to drop or retype a column.
    /// `force` also lets unsafe changes of the configs through.
    pub async fn replace_definition(&self, table: &str, definition: &Definition, force: bool) -> Result<()> {
        let request = Request::new(Method::PUT, &["tableConfigs", table]).query("forceTableSchemaUpdate", force);
        let request = self.despite_past_tasks(request, table, definition).await?;
        self.perform(request.about(table).json(bundled(table, definition))).await
    }

    pub async fn save_rules(&self) -> Result<SaveRules> {
        let reply: Value = self.fetch(Request::get(&["appconfigs"])).await?;
        Ok(SaveRules::of(&reply["pinotConfig"]))
    }

    /// Never overwrites, which Pinot would by default.
    pub async fn create_schema(&self, name: &str, schema: &Value) -> Result<()> {
        self.perform(Request::post(&["schemas"]).query("override", false).about(name).json(schema.clone())).await
    }

    pub async fn create_table(&self, table: &str, config: &TableConfig) -> Result<()> {
        self.perform(Request::post(&["tables"]).about(table).json(config.0.clone())).await
    }

    /// It overwrites whatever is saved, and is sent only once so that its caller can count the writes.
    pub async fn replace_config(&self, table: &str, config: &TableConfig) -> Result<()> {
        self.perform(Request::new(Method::PUT, &["tables", table]).about(table).json(config.0.clone())).await
    }

    /// Drops one half. Pinot keeps its files among the deleted segments for its usual time.
    pub async fn drop_table(&self, table: &str, kind: TableType) -> Result<()> {
        let request = Request::new(Method::DELETE, &["tables", table]).query("type", kind).about(table);
        optional(self.perform(request.timeout(BULK_TIMEOUT)).await).map(drop)
    }

    /// Leaves nothing of it among the deleted segments.
    pub async fn purge_table(&self, table: &str, kind: TableType) -> Result<()> {
        let request = Request::new(Method::DELETE, &["tables", table]).query("type", kind).query("retention", "0d");
        optional(self.perform(request.about(table).timeout(BULK_TIMEOUT)).await).map(drop)
    }

    pub async fn drop_schema(&self, name: &str) -> Result<()> {
        optional(self.perform(Request::new(Method::DELETE, &["schemas", name]).about(name)).await).map(drop)
    }

    /// The text of each query that a broker is running at this moment. It can hold anything, so keep none.
    pub async fn running_queries(&self) -> Result<Vec<String>> {
        let by_broker: BTreeMap<String, BTreeMap<String, String>> = self.fetch(Request::get(&["queries"])).await?;
        Ok(by_broker.into_values().flat_map(BTreeMap::into_values).collect())
    }

    pub async fn ideal_state(&self, table: &str, kind: TableType) -> Result<Placement> {
        self.placement(table, kind, "idealstate").await
    }

    /// Empty while no server has reported on the table.
    pub async fn external_view(&self, table: &str, kind: TableType) -> Result<Placement> {
        Ok(optional(self.placement(table, kind, "externalview").await)?.unwrap_or_default())
    }

    async fn placement(&self, table: &str, kind: TableType, view: &str) -> Result<Placement> {
        let request =
            Request::get(&["tables", table, view]).query("tableType", kind).about(table).timeout(BULK_TIMEOUT);
        let mut halves: BTreeMap<TableType, Option<Placement>> = self.fetch(request).await?;
        Ok(halves.remove(&kind).flatten().unwrap_or_default())
    }
}

fn bundled(table: &str, definition: &Definition) -> Value {
    let mut body = json!({"tableName": table, "schema": definition.schema});
    for (kind, config) in &definition.configs {
        body[kind.as_str().to_lowercase()] = config.0.clone();
    }
    body
}
