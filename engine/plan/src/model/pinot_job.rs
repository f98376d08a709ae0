//! Pinot's own records of its jobs.

use serde::{Deserialize, Serialize};

use crate::Time;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PinotJob {
    pub id: String,
    /// Such as `TABLE_REBALANCE` or `RELOAD_SEGMENT`.
    pub kind: String,
    pub table: Option<String>,
    /// For a rebalance this is its heartbeat.
    pub updated_at: Option<Time>,
    pub rebalance: Option<RebalanceRecord>,
}

impl PinotJob {
    /// The id that a rebalance shares with its retries.
    pub fn original_id(&self) -> &str {
        self.rebalance.as_ref().map_or(&self.id, |record| &record.original_id)
    }

    /// From 1 for a rebalance, and 0 for any other job.
    pub fn attempt(&self) -> u32 {
        self.rebalance.as_ref().map_or(0, |record| record.attempt)
    }

    /// By Pinot's word, which a lost controller never corrects.
    pub fn is_running(&self) -> bool {
        self.rebalance.as_ref().is_some_and(|record| record.status == "IN_PROGRESS")
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RebalanceRecord {
    pub status: String,
    pub message: Option<String>,
    pub started_at: Option<Time>,
    /// Shared by a job and its retries.
    pub original_id: String,
    pub attempt: u32,
    /// Its parameters, as Pinot spells them.
    pub config: serde_json::Value,
    pub initial_to_target: Option<Convergence>,
    pub current_to_target: Option<Convergence>,
    pub view_to_ideal: Option<Convergence>,
}

/// How far one placement is from another. Pinot counts only what is to be added.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Convergence {
    pub segments: u64,
    pub replicas: u64,
    pub missing_segments: u64,
    /// Of all the table's segments.
    pub percent: f64,
}
