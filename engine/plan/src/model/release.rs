//! A release of Pinot, and everything that Decant does differently because of it.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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

    pub fn is_supported(self) -> bool {
        self >= Self::V1_3
    }

    /// Whether validation refuses a table whose minion task has run, unless it is told to skip that check.
    /// Earlier releases fail on being told so.
    pub fn can_skip_task_validation(self) -> bool {
        self >= Self::V1_5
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
}
