//! A release of Pinot, and everything that Decant does differently because of it.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Options,
    options::{BATCH, STEP_TIMEOUT},
};

/// Patch releases behave alike.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Release {
    major: u32,
    minor: u32,
}

impl Release {
    pub const V1_3: Self = Self { major: 1, minor: 3 };
    pub const V1_4: Self = Self { major: 1, minor: 4 };
    pub const V1_5: Self = Self { major: 1, minor: 5 };

    /// From a version such as `1.5.1` or `1.6.0-SNAPSHOT`.
    pub fn parse(version: &str) -> Option<Self> {
        let mut numbers = version.split(['.', '-']).map(str::parse);
        Some(Self { major: numbers.next()?.ok()?, minor: numbers.next()?.ok()? })
    }

    /// From the version in an instance's config. Only 1.4 and later write one, which may be no number.
    pub fn of_instance(version: Option<&str>) -> Self {
        version.map_or(Self::V1_3, |version| Self::parse(version).unwrap_or(Self::V1_4))
    }

    /// Whether a server heeds `defaultTierConfigs`.
    pub fn has_default_tier_directory(self) -> bool {
        self >= Self::V1_4
    }

    pub fn is_supported(self) -> bool {
        self >= Self::V1_3
    }

    /// Whether the live tests have been run on it.
    pub fn has_been_run(self) -> bool {
        (Self::V1_3..=Self::V1_5).contains(&self)
    }

    pub fn has_logical_tables(self) -> bool {
        self >= Self::V1_4
    }

    pub fn rebalances_in_batches(self) -> bool {
        self >= Self::V1_4
    }

    /// The chosen options of a rebalance that it would take, and silently do without.
    pub fn ignored_options(self, options: &Options) -> Vec<&'static str> {
        Vec::from_iter((options.number(BATCH) > 0 && !self.rebalances_in_batches()).then_some(BATCH))
    }

    /// The options to send. Before 1.4, a step's time limit runs on although replicas load, so it is left to Decant's
    /// own limit, which restarts with progress.
    pub fn rebalance_options(self, options: &Options) -> Options {
        let is_default = options.get(STEP_TIMEOUT) == Options::default().get(STEP_TIMEOUT);
        if self < Self::V1_4 && is_default { options.with(STEP_TIMEOUT, i32::MAX) } else { options.clone() }
    }

    /// Whether validation refuses a table whose minion task has run, unless it is told to skip that check.
    /// Earlier releases fail on being told so.
    pub fn can_skip_task_validation(self) -> bool {
        self >= Self::V1_5
    }

    /// Whether the validation of a whole definition gives its schema back with every default spelt out, and so not
    /// as it would be stored.
    pub fn echoes_schemas_in_full(self) -> bool {
        self < Self::V1_5
    }

    /// Whether a call for segments' metadata heeds the list of segments that it is given.
    pub fn filters_metadata_by_segment(self) -> bool {
        self >= Self::V1_5
    }

    /// Whether the status of a reload counts the segments that failed.
    pub fn reports_failed_reloads(self) -> bool {
        self >= Self::V1_5
    }
}

impl fmt::Display for Release {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}.{}", self.major, self.minor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_as_numbers() {
        assert_eq!(Release::parse("1.5.1"), Some(Release::V1_5));
        assert_eq!(Release::parse("1.4-SNAPSHOT"), Some(Release::V1_4));
        assert!(Release::parse("1.10.0") > Some(Release::V1_5));
        assert_eq!(Release::parse("UNKNOWN"), None);
    }

    #[test]
    fn an_old_rebalancer_gets_no_time_limit_that_ignores_progress() {
        let limit = |release: Release, options: &Options| release.rebalance_options(options).number(STEP_TIMEOUT);
        let usual = Options::default();
        assert_eq!([limit(Release::V1_3, &usual), limit(Release::V1_4, &usual)], [i32::MAX.into(), 3_600_000]);
        assert_eq!(limit(Release::V1_3, &usual.with(STEP_TIMEOUT, 500)), 500);
    }
}
