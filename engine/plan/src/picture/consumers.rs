//! Where a realtime table's consumers are in their stream. Only servers know this, so it is asked for now and then.

use std::collections::BTreeMap;

use crate::{
    Time,
    seen::{Seen, Unread},
};

/// Transaction markers take up offsets that no consumer ever reads.
pub const NEGLIGIBLE_LAG: u64 = 10;

/// One replica's report on one partition.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Position {
    pub partition: u32,
    pub server: String,
    pub offset: Option<u64>,
    /// The end of the stream.
    pub latest: Option<u64>,
    /// When it last stored a row, by its server's clock.
    pub last_row_at: Option<Time>,
}

/// The slowest replica of a partition.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Consumer {
    pub position: Position,
    pub heard_at: Time,
    /// Since when it has been behind without moving.
    pub still_since: Option<Time>,
    /// Its offset is another than at the read before.
    pub has_moved: bool,
    pub barren: Option<Barren>,
}

/// What a consumer has read since it last stored a row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Barren {
    pub since: Time,
    pub messages: u64,
}

impl Consumer {
    pub fn lag(&self) -> Option<u64> {
        Some(self.position.latest?.saturating_sub(self.position.offset?))
    }

    fn barren_until(&self, later: &Position) -> Option<Barren> {
        if (&later.server, later.last_row_at) != (&self.position.server, self.position.last_row_at) {
            return None;
        }
        let read = later.offset?.checked_sub(self.position.offset?)?;
        let earlier = self.barren.or((read > 0).then_some(Barren { since: self.heard_at, messages: 0 }))?;
        Some(Barren { messages: earlier.messages + read, ..earlier })
    }

    /// For how long it is known to have been behind without moving.
    pub fn seconds_still(&self) -> Option<u64> {
        Some((self.heard_at - self.still_since?).num_seconds().unsigned_abs())
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Consumers {
    pub read_at: Time,
    /// Why the last read failed.
    pub problem: Option<Unread>,
    pub partitions: BTreeMap<u32, Consumer>,
}

impl Consumers {
    pub(super) fn after(earlier: Option<&Self>, reports: Seen<Vec<Position>>, now: Time) -> Self {
        // No server reports on a partition for a moment after it has committed, so each may miss one read.
        let mut partitions = earlier.map(|earlier| earlier.partitions.clone()).unwrap_or_default();
        partitions.retain(|_, consumer| earlier.is_some_and(|earlier| consumer.heard_at == earlier.read_at));
        let problem = reports.as_ref().err().cloned();
        let mut reports = reports.unwrap_or_default();
        // The last report of a partition wins.
        reports.sort_by_key(|report| std::cmp::Reverse((report.offset.unwrap_or(u64::MAX), report.server.clone())));
        for position in reports {
            let before = earlier.and_then(|earlier| earlier.of(position.partition));
            let has_moved = before.is_some_and(|before| before.position.offset != position.offset);
            let barren = before.and_then(|before| before.barren_until(&position));
            let mut consumer = Consumer { position, heard_at: now, still_since: None, has_moved, barren };
            if consumer.lag().is_some_and(|lag| lag >= NEGLIGIBLE_LAG) {
                let unmoved = before.filter(|_| !has_moved);
                consumer.still_since = unmoved.and_then(|before| before.still_since).or(Some(now));
            }
            partitions.insert(consumer.position.partition, consumer);
        }
        Self { read_at: now, problem, partitions }
    }

    pub fn of(&self, partition: u32) -> Option<&Consumer> {
        self.partitions.get(&partition)
    }
}
