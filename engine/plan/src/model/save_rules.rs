//! The controller's settings that decide what it saves and accepts, and that its validation leaves out.

use serde_json::Value;

use super::{TableConfig, flag, integer};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SaveRules {
    /// It raises a lower replication to this, without a word.
    pub min_replicas: i64,
    /// It refuses a dimension table with a larger storage quota.
    pub dimension_bytes: Option<u64>,
    pub enforces_quotas: bool,
}

impl SaveRules {
    /// From the controller's settings, whose keys it reports in lower case.
    pub fn of(settings: &Value) -> Self {
        let checks_quotas = &settings["controller.enable.storage.quota.check"];
        Self {
            min_replicas: integer(&settings["table.minreplicas"]).unwrap_or(1),
            dimension_bytes: data_size(settings["controller.dimtable.maxsize"].as_str().unwrap_or("200M")),
            enforces_quotas: checks_quotas.is_null() || flag(checks_quotas),
        }
    }
}

impl TableConfig {
    /// In bytes, for one replica of everything.
    pub fn storage_quota(&self) -> Option<u64> {
        data_size(self.0["quota"]["storage"].as_str()?)
    }
}

/// Reads a size such as `1.5G` or `200MB`.
fn data_size(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_uppercase();
    let text = text.strip_suffix('B').unwrap_or(&text);
    let number = text.trim_end_matches(char::is_alphabetic);
    let power = ["", "K", "M", "G", "T", "P"].iter().position(|unit| *unit == &text[number.len()..])?;
    Some((number.parse::<f64>().ok()? * 1024_f64.powi(power as i32)) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_count_in_powers_of_1024() {
        let sizes = ["100", "1k", "1.5MB", "2G", "G", "1X"].map(data_size);
        assert_eq!(sizes, [Some(100), Some(1024), Some(1_572_864), Some(2 << 30), None, None]);
    }
}
