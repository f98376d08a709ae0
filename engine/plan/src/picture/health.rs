//! How a segment or a table stands, in one word.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Worst first. A table has the worst health among its segments and itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    /// No replica answers queries.
    Unavailable,
    /// No live broker routes queries for the table.
    NoBroker,
    /// Brokers send queries to a server that does not answer.
    Silent,
    /// A check has found replicas with different rows.
    Differs,
    /// A replica failed to load.
    Error,
    /// Nothing consumes a partition.
    Stopped,
    /// A consumer is behind, and does not move.
    Stuck,
    /// Messages of its stream are missing for good.
    Gap,
    Unknown,
    /// Some replicas answer, but not all.
    Short,
    Disabled,
    Paused,
    /// Pinot wants no replica of it online.
    Offline,
    /// Replicas that were assigned a short while ago are on their way, or a large segment is being built.
    Loading,
    Healthy,
}

impl Health {
    pub const ALL: [Self; 15] = [
        Self::Unavailable,
        Self::NoBroker,
        Self::Silent,
        Self::Differs,
        Self::Error,
        Self::Stopped,
        Self::Stuck,
        Self::Gap,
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
            Self::NoBroker => "No broker",
            Self::Silent => "Server silent",
            Self::Differs => "Replicas differ",
            Self::Gap => "Rows lost",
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
}
