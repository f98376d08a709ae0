//! What Kafka says about a table's topics.

use std::collections::{BTreeMap, BTreeSet};

use super::Retained;
use crate::{
    Time,
    words::{count, duration},
};

/// With a smaller share of Kafka's messages before the first unread one, that is near being dropped.
const NEAR_SHARE: f64 = 0.25;

/// Partitions have Pinot's numbers.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct StreamFacts {
    pub partitions: BTreeSet<u32>,
    /// For the partitions that have no consumer, or one that is far behind.
    pub unconsumed: BTreeMap<u32, Unconsumed>,
}

/// The messages of one partition that Pinot has yet to read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Unconsumed {
    /// The offset of the first.
    pub from: u64,
    pub log: Retained,
    /// When the first was written.
    pub first_at: Option<Time>,
    /// The same for the oldest message that Kafka has.
    pub oldest_at: Option<Time>,
}

impl Unconsumed {
    pub fn dropped(&self) -> u64 {
        self.log.earliest.saturating_sub(self.from)
    }

    pub fn waiting(&self) -> u64 {
        self.log.latest.saturating_sub(self.from.max(self.log.earliest))
    }

    /// The messages that Kafka will drop before these.
    pub fn margin(&self) -> u64 {
        self.from.saturating_sub(self.log.earliest)
    }

    /// Only a log that has dropped something shows how much it keeps.
    pub fn is_near_loss(&self) -> bool {
        let kept = self.log.latest.saturating_sub(self.log.earliest);
        self.log.earliest > 0 && self.waiting() > 0 && (self.margin() as f64) < kept as f64 * NEAR_SHARE
    }

    /// Such as `partition 0 has 40 unread messages, and Kafka holds 900 messages (2 h) before them`.
    pub fn text(&self, partition: u32) -> String {
        let span = self.first_at.zip(self.oldest_at).filter(|(first, oldest)| (*first - *oldest).num_minutes() > 0);
        let span = span.map(|(first, oldest)| format!(" ({})", duration((first - oldest).num_seconds().max(0) as u64)));
        let written = self.first_at.map(|at| format!(" since {}", at.format("%F %R UTC")));
        format!(
            "partition {partition} has {}{}, and Kafka holds {}{} before that",
            count(self.waiting(), "unread message"),
            written.unwrap_or_default(),
            count(self.margin(), "message"),
            span.unwrap_or_default()
        )
    }
}
