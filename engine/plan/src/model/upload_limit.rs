//! The settings by which a table can refuse the upload of a segment that another table serves well.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{TableConfig, flag};

/// The times that Pinot takes for real: from 1971 to 2071.
pub const VALID_MILLIS: RangeInclusive<i64> = 31_536_000_000..=3_187_296_000_000;

const QUOTA: [&str; 2] = ["quota", "storage"];
const TIME_CHECK: [&str; 2] = ["ingestionConfig", "segmentTimeValueCheck"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UploadLimit {
    StorageQuota,
    TimeCheck,
}

impl UploadLimit {
    /// Its setting, such as `quota.storage`.
    pub fn setting(self) -> String {
        self.path().join(".")
    }

    fn path(self) -> [&'static str; 2] {
        match self {
            Self::StorageQuota => QUOTA,
            Self::TimeCheck => TIME_CHECK,
        }
    }

    /// The value of its setting, unless that turns it off.
    pub fn in_force(self, config: &TableConfig) -> Option<Value> {
        let [section, key] = self.path();
        let value = &config.0[section][key];
        match self {
            Self::StorageQuota => value.is_string().then(|| value.clone()),
            Self::TimeCheck => (value.is_null() || flag(value)).then_some(Value::Bool(true)),
        }
    }

    pub fn lift(self, config: &mut TableConfig) {
        let off = match self {
            Self::StorageQuota => Value::Null,
            Self::TimeCheck => Value::Bool(false),
        };
        config.set(&self.path(), off);
    }

    /// Leaves a quota that somebody has set meanwhile.
    pub fn put_back(self, config: &mut TableConfig, value: &Value) {
        // Pinot gives a dimension table with no quota the largest that it allows.
        if self.in_force(config).is_none() || config.is_dimension() {
            config.set(&self.path(), value.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_lifted_limit_comes_back_as_it_was() {
        let original = TableConfig(json!({
            "quota": {"storage": "10G", "maxQueriesPerSecond": "5"},
            "ingestionConfig": {"segmentTimeValueCheck": true},
        }));
        for limit in [UploadLimit::StorageQuota, UploadLimit::TimeCheck] {
            let mut config = original.clone();
            let value = limit.in_force(&config).unwrap();
            limit.lift(&mut config);
            assert_eq!(limit.in_force(&config), None);
            limit.put_back(&mut config, &value);
            assert_eq!(config, original);
        }
    }

    #[test]
    fn a_quota_that_was_set_meanwhile_stays() {
        let mut config = TableConfig(json!({"quota": {"storage": "20G"}}));
        UploadLimit::StorageQuota.put_back(&mut config, &json!("10G"));
        assert_eq!(config.0["quota"]["storage"], "20G");
    }
}
