//! The columns that a schema has, and the indexes that a config asks for, however they are spelled.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{TableConfig, flag, millis};

/// A schema's lists of columns, with the word for each.
pub const ROLES: [(&str, &str); 4] = [
    ("dimensionFieldSpecs", "Dimension"),
    ("metricFieldSpecs", "Metric"),
    ("dateTimeFieldSpecs", "Time"),
    ("complexFieldSpecs", "Complex"),
];

#[derive(Debug, Clone, Copy)]
pub struct Column<'a> {
    pub name: &'a str,
    pub role: &'static str,
    pub data_type: &'a str,
    pub multi_value: bool,
    pub spec: &'a Value,
}

impl Column<'_> {
    /// As text.
    pub fn max_length(&self) -> i64 {
        crate::model::integer(&self.spec["maxLength"]).unwrap_or(512)
    }

    /// Absent unless it counts time from the epoch.
    pub fn epoch_unit_nanos(&self) -> Option<i64> {
        epoch_unit_nanos(self.time_format()?)
    }

    pub fn time_format(&self) -> Option<&str> {
        // Pinot ignores the format of such a column.
        if self.data_type == "TIMESTAMP" { Some("TIMESTAMP") } else { self.spec["format"].as_str() }
    }

    /// Whether one value is the same instant in both. A column that has no format can hold any.
    pub fn counts_time_like(&self, other: Column) -> bool {
        let Some((ours, theirs)) = self.time_format().zip(other.time_format()) else { return true };
        ours == theirs || epoch_unit_nanos(ours).is_some_and(|unit| Some(unit) == epoch_unit_nanos(theirs))
    }

    /// What stands for a null, as text.
    pub fn default_value(&self) -> String {
        match &self.spec["defaultNullValue"] {
            Value::Null => {}
            Value::String(text) => return text.clone(),
            other => return other.to_string(),
        }
        match (self.role, self.data_type) {
            (_, "STRING" | "JSON") => "null".to_owned(),
            (_, "BYTES") => String::new(),
            (_, "MAP") => "{}".to_owned(),
            ("Metric", _) => "0".to_owned(),
            (_, "INT") => i32::MIN.to_string(),
            (_, "LONG") => i64::MIN.to_string(),
            (_, "FLOAT" | "DOUBLE") => "-Infinity".to_owned(),
            _ => "0".to_owned(),
        }
    }
}

/// The length of one step of a time format such as `5:MINUTES:EPOCH` or `EPOCH|MINUTES|5`. Absent for dates as text.
pub fn epoch_unit_nanos(format: &str) -> Option<i64> {
    let (size, unit) = match Vec::from_iter(format.split([':', '|']))[..] {
        ["TIMESTAMP" | "EPOCH"] | [_, _, "TIMESTAMP"] => ("1", "MILLISECONDS"),
        ["EPOCH", unit] => ("1", unit),
        [size, unit, "EPOCH"] | ["EPOCH", unit, size] => (size, unit),
        _ => return None,
    };
    let size = size.parse::<i64>().ok().filter(|size| *size > 0)?;
    // A million steps last as many milliseconds as one lasts nanoseconds.
    millis(size.checked_mul(1_000_000)?, unit)
}

pub(crate) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn columns(schema: &Value) -> impl Iterator<Item = Column<'_>> {
    ROLES.into_iter().flat_map(move |(key, role)| {
        items(&schema[key]).map(move |spec| Column {
            name: spec["name"].as_str().unwrap_or_default(),
            role,
            data_type: spec["dataType"].as_str().unwrap_or_default(),
            multi_value: !spec["singleValueField"].is_null() && !flag(&spec["singleValueField"]),
            spec,
        })
    })
}

pub fn column<'a>(schema: &'a Value, name: &str) -> Option<Column<'a>> {
    columns(schema).find(|column| column.name == name)
}

/// In JSON, each is its key under a field's `indexes`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Index {
    Inverted,
    Range,
    Bloom,
    Json,
    Text,
    Fst,
    Ifst,
    H3,
    Vector,
    Timestamp,
    /// Values stored without a dictionary.
    Raw,
}

impl Index {
    pub const ALL: [Self; 11] = [
        Self::Inverted,
        Self::Range,
        Self::Bloom,
        Self::Json,
        Self::Text,
        Self::Fst,
        Self::Ifst,
        Self::H3,
        Self::Vector,
        Self::Timestamp,
        Self::Raw,
    ];

    pub fn label(self) -> &'static str {
        match self {
            Self::Inverted => "Inverted index",
            Self::Range => "Range index",
            Self::Bloom => "Bloom filter",
            Self::Json => "JSON index",
            Self::Text => "Text index",
            Self::Fst => "FST index",
            Self::Ifst => "IFST index",
            Self::H3 => "H3 index",
            Self::Vector => "Vector index",
            Self::Timestamp => "Timestamp index",
            Self::Raw => "Raw encoding",
        }
    }

    /// The list of columns under `tableIndexConfig` that asks for it, and the map of settings that does too.
    pub(crate) fn table_keys(self) -> &'static [&'static str] {
        match self {
            Self::Inverted => &["invertedIndexColumns"],
            Self::Range => &["rangeIndexColumns"],
            Self::Bloom => &["bloomFilterColumns", "bloomFilterConfigs"],
            Self::Json => &["jsonIndexColumns", "jsonIndexConfigs"],
            Self::Raw => &["noDictionaryColumns", "noDictionaryConfig"],
            _ => &[],
        }
    }

    /// Whether an archive's index map and an old server's metadata both show it.
    pub fn is_plain_to_see(self) -> bool {
        !self.table_keys().is_empty()
    }

    pub(crate) fn is_named(self, name: &Value) -> bool {
        name.as_str().is_some_and(|name| name.eq_ignore_ascii_case(&crate::words::key(self)))
    }

    fn is_in_field(self, field: &Value) -> bool {
        if self == Self::Raw {
            return self.is_named(&field["encodingType"]) || flag(&field["indexes"]["dictionary"]["disabled"]);
        }
        match &field["indexes"][crate::words::key(self)] {
            Value::Object(settings) => !settings.get("disabled").is_some_and(flag),
            _ => items(&field["indexTypes"]).chain([&field["indexType"]]).any(|name| self.is_named(name)),
        }
    }
}

fn on_tier(settings: &Value, tier: Option<&str>) -> Value {
    let mut merged = settings.clone();
    for (key, value) in tier.and_then(|tier| settings["tierOverwrites"][tier].as_object()).into_iter().flatten() {
        merged[key] = value.clone();
    }
    merged
}

/// Each index with its column.
pub fn indexes(config: &TableConfig, tier: Option<&str>) -> BTreeSet<(String, Index)> {
    let table = on_tier(&config.0["tableIndexConfig"], tier);
    let fields: Vec<Value> = items(&config.0["fieldConfigList"]).map(|field| on_tier(field, tier)).collect();
    let mut found = BTreeSet::new();
    for index in Index::ALL {
        let mut names = Vec::new();
        for key in index.table_keys() {
            names.extend(items(&table[key]).filter_map(Value::as_str));
            let configured = table[key].as_object().into_iter().flatten();
            names
                .extend(configured.filter(|(_, settings)| !flag(&settings["disabled"])).map(|(name, _)| name.as_str()));
        }
        names.extend(fields.iter().filter(|field| index.is_in_field(field)).filter_map(|field| field["name"].as_str()));
        found.extend(names.into_iter().map(|name| (name.to_owned(), index)));
    }
    found
}

/// The expression that fills a column, if it is derived.
pub fn expression<'a>(config: &'a TableConfig, column: Column<'a>) -> Option<&'a str> {
    let mut transforms = items(&config.0["ingestionConfig"]["transformConfigs"]);
    let transform = transforms.find(|transform| transform["columnName"] == column.name);
    transform.unwrap_or(column.spec)["transformFunction"].as_str()
}

/// The schema `before`, with the columns that only `after` has.
pub fn with_added_columns(before: &Value, after: &Value) -> Value {
    let mut schema = before.clone();
    for (role, _) in ROLES {
        let is_added = |spec: &&Value| column(before, spec["name"].as_str().unwrap_or_default()).is_none();
        let added: Vec<&Value> = items(&after[role]).filter(is_added).collect();
        if !added.is_empty() {
            schema[role] = items(&before[role]).chain(added).cloned().collect();
        }
    }
    schema
}
