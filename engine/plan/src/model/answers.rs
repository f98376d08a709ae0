//! What controllers, brokers and servers answer, where several operations ask the same.

use std::collections::HashMap;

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
