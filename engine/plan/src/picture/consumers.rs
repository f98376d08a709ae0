//! Where a realtime table's consumers are in their stream. Only servers know this, so it is asked for now and then.

use std::collections::BTreeMap;

use crate::{Time, seen::Seen};

const STUCK_AFTER_SECONDS: i64 = 60;
/// Transaction markers take up offsets that no consumer ever reads.
const NEGLIGIBLE_LAG: u64 = 10;

/// One replica's report on one partition.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Position {
    pub partition: u32,
    pub server: String,
    pub offset: Option<u64>,
    /// The end of the stream.
    pub latest: Option<u64>,
}

/// The slowest replica of a partition.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Consumer {
    pub position: Position,
    /// Since when it has been behind without moving.
    still_since: Option<Time>,
    pub stuck_since: Option<Time>,
}

impl Consumer {
    pub fn lag(&self) -> Option<u64> {
        Some(self.position.latest?.saturating_sub(self.position.offset?))
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Consumers {
    pub read_at: Time,
    pub partitions: Seen<BTreeMap<u32, Consumer>>,
}

impl Consumers {
    pub(super) fn after(earlier: Option<&Self>, reports: Seen<Vec<Position>>, now: Time) -> Self {
        let partitions = reports.map(|mut reports| {
            // The last report of a partition wins.
            reports.sort_by_key(|report| std::cmp::Reverse((report.offset.unwrap_or(u64::MAX), report.server.clone())));
            let follow = |position: Position| {
                let before = earlier.and_then(|earlier| earlier.of(position.partition));
                let mut consumer = Consumer { position, still_since: None, stuck_since: None };
                if consumer.lag().is_some_and(|lag| lag >= NEGLIGIBLE_LAG) {
                    let unmoved = before.filter(|before| before.position.offset == consumer.position.offset);
                    let since = unmoved.and_then(|before| before.still_since).unwrap_or(now);
                    consumer.still_since = Some(since);
                    consumer.stuck_since = ((now - since).num_seconds() >= STUCK_AFTER_SECONDS).then_some(since);
                }
                (consumer.position.partition, consumer)
            };
            reports.into_iter().map(follow).collect()
        });
        Self { read_at: now, partitions }
    }

    pub fn of(&self, partition: u32) -> Option<&Consumer> {
        self.partitions.as_ref().ok()?.get(&partition)
    }

    pub fn stuck(&self) -> impl Iterator<Item = &Consumer> {
        self.partitions.iter().flat_map(BTreeMap::values).filter(|consumer| consumer.stuck_since.is_some())
    }
}
