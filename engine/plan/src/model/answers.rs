//! What controllers, brokers and servers answer, where several operations ask the same.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

/// A controller's own opinion of a new definition.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Validation {
    Accepted { unrecognised: Vec<String> },
    Rejected(String),
}

/// Rows by segment name, as a broker counts them.
pub type RowCounts = HashMap<String, u64>;

/// What a server's admin port did.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pulse {
    Answers,
    Refuses,
    Silent,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Disk {
    pub used: u64,
    pub total: u64,
}

/// Helix's unfinished messages to a server about one table.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Backlog {
    pub unread: u64,
    pub in_hand: u64,
}

/// Where a server keeps its segments, if it says.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DataDirectories {
    pub data: Option<String>,
    pub tiers: BTreeMap<String, String>,
}

/// The offsets that Kafka holds of one partition.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Retained {
    pub earliest: u64,
    /// The offset of the next message.
    pub latest: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DeepStore {
    /// The controller's `controller.data.dir`.
    pub location: String,
    pub controller_host: String,
}
