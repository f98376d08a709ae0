//! What the user asks of a refresh.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    model::{Definition, TableConfig, TableType, split_table_name},
    secrets,
};

/// Pinot keeps the status of only its last hundred reloads.
pub const MAX_WAVE: u32 = 50;
pub const MAX_PARALLEL: u32 = 1000;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RefreshIntent {
    pub cluster: String,
    /// Without its type, it means both halves of a hybrid table.
    pub table: String,
    /// Bare, or wrapped as the controller gives it. It may hold secrets, or masks for them.
    pub config: Option<Value>,
    pub schema: Option<Value>,
    /// Rebuild the archives even where a reload would do.
    pub rebuild: bool,
    /// Replicas that reload at once.
    pub wave: Option<u32>,
    /// Segments in one round of rebuilding.
    pub parallel: Option<u32>,
    /// A directory or an object store's URL. Absent is the console's own data directory.
    pub backup_to: Option<String>,
    pub no_backup: bool,
}

/// The configs in a file, each with its type if it states one.
fn unwrapped_configs(file: &Value) -> Result<Vec<(Option<TableType>, &Value)>, String> {
    let named = |name: &str| TableType::BOTH.into_iter().find(|kind| kind.as_str().eq_ignore_ascii_case(name.trim()));
    let fields = file.as_object().ok_or("The config must be a JSON object.")?;
    let halves = fields.iter().filter(|(_, config)| config.is_object());
    let halves = Vec::from_iter(halves.filter_map(|(key, config)| Some((Some(named(key)?), config))));
    match file["tableName"].as_str() {
        _ if !halves.is_empty() => Ok(halves),
        Some(name) => Ok(vec![(file["tableType"].as_str().and_then(named).or(split_table_name(name).1), file)]),
        None if file["schemaName"].is_string() => {
            Err("That is a schema, where a table config was expected.".to_owned())
        }
        None => Err("The config has no tableName. Give the whole config, and not only what changes.".to_owned()),
    }
}

impl RefreshIntent {
    pub fn wave(&self) -> u32 {
        self.wave.unwrap_or(10)
    }

    pub fn parallel(&self) -> u32 {
        self.parallel.unwrap_or(20)
    }

    pub fn validated(self) -> Result<Self, String> {
        if !(1..=MAX_WAVE).contains(&self.wave()) {
            return Err(format!("A wave can have from 1 to {MAX_WAVE} replicas."));
        }
        if !(1..=MAX_PARALLEL).contains(&self.parallel()) {
            return Err(format!("From 1 to {MAX_PARALLEL} segments can be rebuilt at once."));
        }
        let backup_to = self.backup_to.as_deref().map(str::trim).filter(|place| !place.is_empty()).map(str::to_owned);
        Ok(Self { backup_to, ..self })
    }

    /// Fills this intent's masks with the secrets that were typed into an earlier one.
    pub fn inheriting(mut self, earlier: &Self) -> Self {
        let typed = earlier.config.as_ref().and_then(|file| unwrapped_configs(file).ok()).unwrap_or_default();
        if let (Some(config), [(_, typed)]) = (&mut self.config, typed.as_slice()) {
            *config = secrets::unmask(config, typed);
        }
        self
    }

    /// What to save over `live`, the definition of the table `name`. Each mask is filled from there.
    pub fn wanted(&self, name: &str, live: &Definition) -> Result<Definition, String> {
        let mut wanted = live.clone();
        let is_own = |stated: &Value, what: &str| {
            let stated = split_table_name(stated.as_str().unwrap_or_default()).0;
            let own = stated == name || name.split_once('.').is_some_and(|(_, bare)| bare == stated);
            own.then_some(()).ok_or_else(|| format!("The {what} is named {stated:?}, but the table is {name}."))
        };
        if let Some(file) = &self.schema {
            let schema = file.get("schema").unwrap_or(file);
            if !schema["schemaName"].is_string() {
                return Err("The schema has no schemaName. Give the whole schema, and not only what changes.".into());
            }
            is_own(&schema["schemaName"], "schema")?;
            wanted.schema = secrets::unmask(schema, &live.schema);
        }
        for (stated, config) in self.config.as_ref().map(unwrapped_configs).transpose()?.unwrap_or_default() {
            is_own(&config["tableName"], "config")?;
            let only = live.configs.keys().next().copied().filter(|_| live.configs.len() == 1);
            let kind = stated.or(only).ok_or("The table is hybrid, so the config needs its tableType.")?;
            let saved = live.configs.get(&kind).ok_or_else(|| format!("{name} has no {kind} half."))?;
            wanted.configs.insert(kind, TableConfig(secrets::unmask(config, &saved.0)));
        }
        Ok(wanted)
    }
}
