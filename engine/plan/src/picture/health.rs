//! How a segment or a table stands, in one word.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Worst first. A table has the worst health among its segments and itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    /// No replica answers queries.
    Unavailable,
    /// A replica failed to load.
    Error,
    /// Every consumer of a partition has given up.
    Stopped,
    /// A consumer is behind, and does not move.
    Stuck,
    Unknown,
    /// Some replicas answer, but not all.
    Short,
    Disabled,
    Paused,
    /// Pinot wants no replica of it online.
    Offline,
    /// Replicas that were assigned a short while ago are on their way.
    Loading,
    Healthy,
}

impl Health {
    pub const ALL: [Self; 11] = [
        Self::Unavailable,
        Self::Error,
        Self::Stopped,
        Self::Stuck,
        Self::Unknown,
        Self::Short,
        Self::Disabled,
        Self::Paused,
        Self::Offline,
        Self::Loading,
        Self::Healthy,
    ];

    pub fn label(self) -> &'static str {
        match self {
            Self::Unavailable => "Unavailable",
            Self::Error => "In error",
            Self::Stopped => "Stopped",
            Self::Stuck => "Stuck",
            Self::Unknown => "Unknown",
            Self::Short => "Short of replicas",
            Self::Disabled => "Disabled",
            Self::Paused => "Paused",
            Self::Offline => "Offline",
            Self::Loading => "Loading",
            Self::Healthy => "Healthy",
        }
    }

    /// Queries are, or may soon be, incomplete.
    pub fn is_critical(self) -> bool {
        self <= Self::Stopped
    }

    pub fn is_trouble(self) -> bool {
        self < Self::Loading
    }
}
