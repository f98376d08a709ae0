//! How far a picture can be trusted.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Time;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    /// The first read has not ended.
    #[default]
    Loading,
    /// ZooKeeper reports each change.
    Live,
    /// The controller is asked now and then.
    Polled,
    /// The cluster does not answer, and the picture is the last one seen.
    Stale,
    /// It has never answered.
    Unreachable,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Freshness {
    pub state: Reach,
    /// When the picture was last known to be true. Absent while it is live.
    pub as_of: Option<Time>,
    /// Why it is not live, if it should be.
    pub problem: Option<String>,
}

impl Freshness {
    pub fn has_picture(&self) -> bool {
        !matches!(self.state, Reach::Loading | Reach::Unreachable)
    }

    pub fn is_current(&self) -> bool {
        matches!(self.state, Reach::Live | Reach::Polled)
    }

    /// What becomes of this when a read fails at `now`.
    pub fn lost(&self, problem: String, now: Time) -> Self {
        match self.has_picture() {
            true => Self { state: Reach::Stale, as_of: self.as_of.or(Some(now)), problem: Some(problem) },
            false => Self { state: Reach::Unreachable, as_of: None, problem: Some(problem) },
        }
    }
}
