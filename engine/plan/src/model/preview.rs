//! What Pinot's dry run of a rebalance answers.

use serde::{Deserialize, Serialize};

use super::Layout;

/// Where a table's replicas should go: Pinot's dry run, or an estimate where it can give none.
#[derive(Debug, Clone, Default)]
pub struct Preview {
    pub target: Layout,
    /// Pinot may move other replicas too, so that a segment keeps none of its servers.
    pub may_reshuffle: bool,
    /// Why there is no target.
    pub refusal: Option<String>,
    pub prechecks: Vec<PreCheck>,
    /// Of a segment on a server's disk.
    pub average_bytes: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PreCheck {
    pub name: String,
    /// `PASS`, `WARN` or `ERROR`.
    pub status: String,
    pub message: String,
}
