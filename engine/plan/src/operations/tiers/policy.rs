//! A table's `tierConfigs`, and Pinot's rule for which tier a segment belongs to.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::model::{TableConfig, period, split_table_name, structure::items};

pub const MAX_TIERS: usize = 16;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Selector {
    /// In milliseconds.
    OlderThan(i64),
    Listed(BTreeSet<String>),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tier {
    pub name: String,
    pub selector: Selector,
    pub tag: String,
    pub data_dir: Option<String>,
}

/// Its tiers are in the order in which Pinot tries them: fixed ones as written, then the greatest age first.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Policy {
    pub tiers: Vec<Tier>,
}

/// A time tier was asked about a segment with no end time. Pinot then fails the whole table's run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct NoEndTime;

/// The array in a pasted document, with stray spaces gone and its one possible storage type filled in.
/// Keys that Decant does not know stay.
pub fn tidied(pasted: &Value) -> Result<Value, String> {
    let wrapped =
        [pasted, &pasted["OFFLINE"], &pasted["REALTIME"]].into_iter().find_map(|config| config.get("tierConfigs"));
    let mut tiers = match wrapped.unwrap_or(pasted) {
        Value::Array(tiers) if tiers.len() > MAX_TIERS => {
            return Err(format!("A policy can have at most {MAX_TIERS} tiers."));
        }
        Value::Array(tiers) if tiers.iter().all(Value::is_object) => tiers.clone(),
        _ => return Err("A policy is a JSON array with an object for each tier. [] removes the policy.".to_owned()),
    };
    for tier in tiers.iter_mut().filter_map(Value::as_object_mut) {
        for key in ["name", "segmentSelectorType", "segmentAge", "storageType", "serverTag"] {
            if let Some(Value::String(text)) = tier.get_mut(key) {
                *text = if key == "segmentAge" { text.replace(' ', "") } else { text.trim().to_owned() };
            }
        }
        check_directory_key(tier.get("tierBackendProperties").unwrap_or(&Value::Null))?;
        tier.entry("storageType").or_insert("pinot_server".into());
    }
    Ok(tiers.into())
}

/// Pinot keeps any key there, and heeds only the exact one.
fn check_directory_key(properties: &Value) -> Result<(), String> {
    let is_near_miss = |key: &&String| {
        let letters = key.replace(|c: char| !c.is_alphanumeric(), "").to_lowercase();
        *key != "dataDir" && ["datadir", "datadirectory", "dir", "directory"].contains(&letters.as_str())
    };
    match properties.as_object().into_iter().flat_map(|properties| properties.keys()).find(is_near_miss) {
        Some(key) => Err(format!("Pinot would ignore {key:?} in tierBackendProperties. Write dataDir.")),
        None => Ok(()),
    }
}

impl Tier {
    fn read(json: &Value) -> Result<Self, String> {
        let text = |key: &str| json[key].as_str().unwrap_or_default();
        let name = text("name");
        let tag = text("serverTag");
        if name.is_empty() {
            return Err("Give every tier a name.".to_owned());
        }
        let selector = match text("segmentSelectorType").to_ascii_lowercase().as_str() {
            "time" => Selector::OlderThan(period(text("segmentAge")).ok_or_else(|| {
                format!("Write the age of {name} in days, hours, minutes or seconds, like 30d or 1d12h.")
            })?),
            "fixed" => {
                Selector::Listed(items(&json["segmentList"]).filter_map(Value::as_str).map(str::to_owned).collect())
            }
            _ => return Err(format!("The segmentSelectorType of {name} must be time or fixed.")),
        };
        if !text("storageType").eq_ignore_ascii_case("pinot_server") {
            return Err(format!("The storageType of {name} must be pinot_server."));
        }
        if split_table_name(tag).1.is_none() {
            return Err(format!("Give {name} a server tag that ends in _OFFLINE or _REALTIME."));
        }
        let data_dir =
            json["tierBackendProperties"]["dataDir"].as_str().filter(|dir| !dir.is_empty()).map(str::to_owned);
        Ok(Self { name: name.to_owned(), selector, tag: tag.to_owned(), data_dir })
    }
}

impl Policy {
    pub fn read(tiers: &Value) -> Result<Self, String> {
        let mut tiers: Vec<Tier> = tiers.as_array().into_iter().flatten().map(Tier::read).collect::<Result<_, _>>()?;
        if let Some(twin) = tiers.iter().find(|tier| tiers.iter().filter(|other| other.name == tier.name).count() > 1) {
            return Err(format!("Two tiers are called {}. Rename one.", twin.name));
        }
        tiers.sort_by_key(|tier| tier.age().map(std::cmp::Reverse));
        Ok(Self { tiers })
    }

    pub fn of(config: &TableConfig) -> Result<Self, String> {
        Self::read(&config.0["tierConfigs"])
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.tiers.iter().position(|tier| tier.name == name)
    }

    /// The tier of a finished segment whose newest row is `age` milliseconds old. `None` is the default tier.
    pub fn select(&self, name: &str, age: Option<i64>) -> Result<Option<usize>, NoEndTime> {
        for (at, tier) in self.tiers.iter().enumerate() {
            let matches = match &tier.selector {
                Selector::Listed(names) => names.contains(name) || names.contains("*"),
                Selector::OlderThan(limit) => age.ok_or(NoEndTime)? > *limit,
            };
            if matches {
                return Ok(Some(at));
            }
        }
        Ok(None)
    }
}

impl Tier {
    pub fn age(&self) -> Option<i64> {
        match self.selector {
            Selector::OlderThan(age) => Some(age),
            Selector::Listed(_) => None,
        }
    }
}

/// For each tier, `{"tableIndexConfig": {…}, "columns": {"name": {…}}}`. Pinot keeps these in several places.
pub type Overrides = BTreeMap<String, Value>;

pub fn overrides(config: &TableConfig) -> Overrides {
    let entries = |value: &Value| value["tierOverwrites"].as_object().cloned().unwrap_or_default();
    let mut all = Overrides::new();
    for (tier, settings) in entries(&config.0["tableIndexConfig"]) {
        all.entry(tier).or_default()["tableIndexConfig"] = settings;
    }
    for field in config.0["fieldConfigList"].as_array().into_iter().flatten() {
        for (tier, settings) in entries(field) {
            all.entry(tier).or_default()["columns"][field["name"].as_str().unwrap_or_default()] = settings;
        }
    }
    all
}

pub fn check_override(tier: &str, settings: &Value) -> Result<(), String> {
    let known =
        |(key, value): (&String, &Value)| ["tableIndexConfig", "columns"].contains(&key.as_str()) && value.is_object();
    if settings.as_object().is_some_and(|parts| parts.iter().all(known)) {
        return Ok(());
    }
    Err(format!("The overrides of {tier} must be an object with \"tableIndexConfig\", \"columns\" or both."))
}

/// The config with this policy, and with the overrides of those tiers that it has.
pub fn applied(config: &TableConfig, tiers: &Value, overrides: &Overrides) -> TableConfig {
    let mut changed = config.clone();
    if tiers.get(0).is_some() {
        changed.set(&["tierConfigs"], tiers.clone());
    } else {
        // Pinot refuses even an empty list on an upsert table.
        remove_key(&mut changed.0, "tierConfigs");
    }
    if let Some(index_config) = changed.0.get_mut("tableIndexConfig") {
        remove_key(index_config, "tierOverwrites");
    }
    let mut fields: Vec<Value> = items(&config.0["fieldConfigList"]).cloned().collect();
    for field in &mut fields {
        remove_key(field, "tierOverwrites");
    }
    for (tier, settings) in overrides.iter().filter(|(name, _)| items(tiers).any(|tier| tier["name"] == **name)) {
        if let Some(index_config) = settings.get("tableIndexConfig") {
            changed.set(&["tableIndexConfig", "tierOverwrites", tier], index_config.clone());
        }
        for (column, column_settings) in settings["columns"].as_object().into_iter().flatten() {
            if fields.iter().all(|field| field["name"] != *column) {
                let is_raw = items(&config.0["tableIndexConfig"]["noDictionaryColumns"]).any(|name| name == column);
                fields.push(json!({"name": column, "encodingType": if is_raw { "RAW" } else { "DICTIONARY" }}));
            }
            for field in fields.iter_mut().filter(|field| field["name"] == *column) {
                field["tierOverwrites"][tier] = column_settings.clone();
            }
        }
    }
    if !fields.is_empty() {
        changed.set(&["fieldConfigList"], fields);
    }
    changed
}

fn remove_key(object: &mut Value, key: &str) {
    if let Some(fields) = object.as_object_mut() {
        fields.shift_remove(key);
    }
}
