//! What the user asks of a refresh.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    merge::{Merged, merge},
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
    /// What the edit started from, which may be masked. Whatever was saved since is kept.
    /// Absent is what is saved when the plan is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<Definition>,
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

fn table_type(name: &str) -> Option<TableType> {
    TableType::BOTH.into_iter().find(|kind| kind.as_str().eq_ignore_ascii_case(name.trim()))
}

/// The configs in a file, each with its type if it states one.
fn unwrapped_configs(file: &Value) -> Result<Vec<(Option<TableType>, &Value)>, String> {
    let mut halves = Vec::new();
    for (key, config) in file.as_object().ok_or("The config must be a JSON object.")? {
        if let Some(kind) = table_type(key)
            && config.is_object()
        {
            halves.push((Some(kind), config));
        }
    }
    if !halves.is_empty() {
        return Ok(halves);
    }
    match file["tableName"].as_str() {
        Some(name) => Ok(vec![(file["tableType"].as_str().and_then(table_type).or(split_table_name(name).1), file)]),
        None if file["schemaName"].is_string() => {
            Err("That is a schema, where a table config was expected.".to_owned())
        }
        None => Err("The config has no tableName. Give the whole config, and not only what changes.".to_owned()),
    }
}

/// The name in a document may leave out the table's database.
fn require_name(table: &str, stated: &Value, document: &str) -> Result<(), String> {
    let stated = split_table_name(stated.as_str().unwrap_or_default()).0;
    if stated == table || table.split_once('.').is_some_and(|(_, bare)| bare == stated) {
        return Ok(());
    }
    Err(format!("The {document} is named {stated:?}, but the table is {table}."))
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

    /// Fixes what the edit started from, secrets included, so that planning it again makes the same changes.
    pub fn settle_base(&mut self, live: &Definition) {
        if self.config.is_some() || self.schema.is_some() {
            self.base = Some(self.base.as_ref().unwrap_or(live).unmasked(live));
        }
    }

    /// `live`, the definition of the table `name`, with the edit made to it. Each mask is filled from there.
    pub fn wanted(&self, name: &str, live: &Definition) -> Result<Merged<Definition>, String> {
        let base = self.base.as_ref().unwrap_or(live);
        let mut wanted = Merged { value: live.clone(), conflicts: Vec::new() };
        if let Some(file) = &self.schema {
            let schema = file.get("schema").unwrap_or(file);
            if !schema["schemaName"].is_string() {
                return Err("The schema has no schemaName. Give the whole schema, and not only what changes.".into());
            }
            require_name(name, &schema["schemaName"], "schema")?;
            let base = secrets::unmask(&base.schema, &live.schema);
            let merged = merge(&base, &secrets::unmask(schema, &live.schema), &live.schema);
            wanted.value.schema = merged.value;
            wanted.conflicts.extend(merged.conflicts);
        }
        let Some(file) = &self.config else { return Ok(wanted) };
        for (stated, config) in unwrapped_configs(file)? {
            require_name(name, &config["tableName"], "config")?;
            let only = live.configs.keys().next().copied().filter(|_| live.configs.len() == 1);
            let kind = stated.or(only).ok_or("The table is hybrid, so the config needs its tableType.")?;
            let saved = live.configs.get(&kind).ok_or_else(|| format!("{name} has no {kind} half."))?;
            let base = base.configs.get(&kind).unwrap_or(saved);
            let merged = merge(&base.0, &secrets::unmask(config, &saved.0), &saved.0);
            wanted.value.configs.insert(kind, TableConfig(merged.value));
            wanted.conflicts.extend(merged.conflicts);
        }
        Ok(wanted)
    }
}
