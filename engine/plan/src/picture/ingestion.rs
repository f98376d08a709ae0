//! Whether a realtime table takes in new rows: ZooKeeper's records, the servers' offsets and Kafka's, judged together.

use std::collections::BTreeMap;

use super::{Barren, Consumer, ConsumerState, Consumers, Gap, NEGLIGIBLE_LAG, Segments};
use crate::{
    Time,
    model::{StreamFacts, TableConfig, Unconsumed},
};

/// Three reads in a row, 15 s apart.
const STUCK_AFTER_SECONDS: u64 = 28;
/// A consumer stands still while its segment is built. This is slower than any server.
const ROWS_BUILT_A_SECOND: u64 = 20_000;
const LONGEST_COMMIT_SECONDS: u64 = 600;
/// Where the lag cannot be read, a row this recent shows that a consumer works.
const RECENT_ROW_SECONDS: i64 = 300;
/// From this lag on, Kafka is asked how near it is to dropping the unread messages.
const FAR_BEHIND: u64 = 1000;
/// A few messages can be bad by themselves, and an old server notes its last row only once a minute.
const BARREN_MESSAGES: u64 = 100;
const BARREN_SECONDS: i64 = 90;
const DAY_MILLIS: i64 = 86_400_000;

/// A partition's newest segment, on some of its servers.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Affected {
    pub partition: u32,
    pub segment: String,
    pub servers: Vec<String>,
}

/// A consumer that is behind, and does not move.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Standstill {
    pub affected: Affected,
    pub lag: u64,
    pub since: Time,
    /// It has read as many messages as its segment takes rows.
    pub is_full: bool,
}

/// Empty for an offline table, and for one with no trouble.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Ingestion {
    /// The partitions whose newest segment is finished, and has no successor.
    pub ended: Vec<u32>,
    /// Partitions of the stream of which the table has no segment.
    pub lacking: Vec<u32>,
    /// The table has no partition at all, and Kafka has not said which it should have.
    pub has_no_partition: bool,
    pub gave_up: Vec<Affected>,
    /// These servers have given up, and others go on.
    pub limping: Vec<Affected>,
    /// No replica consumes.
    pub in_error: Vec<Affected>,
    pub stuck: Vec<Standstill>,
    /// They have stood still for no longer than a segment of their size may take to build.
    pub building: Vec<Standstill>,
    /// They read messages, and store no row.
    pub barren: Vec<(Affected, Barren)>,
    /// Some consumer is full or has not moved, but has not been watched for long enough.
    pub is_in_doubt: bool,
    /// The partitions that should be consumed, and of which that cannot be seen.
    pub unseen: Vec<u32>,
    /// Pauseless segments that should long have had an archive.
    pub uncommitted: Vec<(String, Time)>,
    pub gaps: Vec<Gap>,
    /// Segments that every server gave up, and that have a successor.
    pub dead_segments: Vec<String>,
    /// The first unread offset of each partition that has no consumer, or one that is far behind.
    pub left_at: BTreeMap<u32, u64>,
    /// What Kafka says of those.
    pub unconsumed: BTreeMap<u32, Unconsumed>,
}

pub(super) struct Evidence<'a> {
    pub config: &'a TableConfig,
    pub segments: &'a Segments,
    pub consumers: Option<&'a Consumers>,
    pub stream: Option<&'a StreamFacts>,
    pub now: Time,
}

impl Evidence<'_> {
    pub fn judge(&self) -> Ingestion {
        let Self { segments, now, .. } = *self;
        let history = &segments.history;
        let is_overdue = |since: Time| (now - since).num_seconds() > LONGEST_COMMIT_SECONDS as i64;
        let uncommitted = history.committing.iter().filter(|(_, since)| is_overdue(*since));
        let mut found = Ingestion {
            uncommitted: uncommitted.map(|(at, since)| (segments.name(*at).to_owned(), *since)).collect(),
            gaps: history.gaps.iter().filter(|gap| !self.explains(gap)).cloned().collect(),
            dead_segments: history.dead.iter().map(|at| segments.name(*at).to_owned()).collect(),
            ..Ingestion::default()
        };
        for (id, partition) in segments.partitions.iter().filter(|(id, _)| self.is_in_stream(**id)) {
            self.judge_partition(*id, partition.newest.1, &mut found);
        }
        if self.should_consume() {
            found.lacking = self.lacking();
            found.has_no_partition =
                !self.config.streams().is_empty() && segments.partitions.is_empty() && found.lacking.is_empty();
            // A shard of Kinesis can end, as long as others go on.
            let is_kinesis = |stream: &serde_json::Value| {
                stream["streamType"].as_str().is_some_and(|kind| kind.eq_ignore_ascii_case("kinesis"))
            };
            if self.config.streams().iter().any(is_kinesis) && found.ended.len() < segments.partitions.len() {
                found.ended.clear();
            }
        }
        for (id, unconsumed) in self.stream.iter().flat_map(|stream| &stream.unconsumed) {
            // Kafka may have been asked before the consumer moved on.
            let Some(from) = found.left_at.get(id).copied() else { continue };
            let first_at = unconsumed.first_at.filter(|_| from == unconsumed.from);
            let unconsumed = Unconsumed { from, first_at, ..*unconsumed };
            if unconsumed.dropped() > 0 || unconsumed.waiting() >= NEGLIGIBLE_LAG {
                found.unconsumed.insert(*id, unconsumed);
            }
        }
        found
    }

    fn should_consume(&self) -> bool {
        self.segments.ideal.enabled && self.segments.ideal.pause.is_none()
    }

    fn is_wanted(&self, partition: u32) -> bool {
        let (stream, _) = self.config.stream_partition(partition);
        stream < self.config.streams().len().max(1) && !self.segments.ideal.paused_streams.contains(&stream)
    }

    /// Segments can be left from a topic that had more partitions.
    fn is_in_stream(&self, partition: u32) -> bool {
        let is_finished =
            || self.segments.consumer_state(self.segments.partitions[&partition].newest.1) == ConsumerState::Ended;
        self.stream.is_none_or(|stream| stream.partitions.contains(&partition) || !is_finished())
    }

    /// Tasks merge and compact segments, and retention does not delete strictly in the order of offsets.
    fn explains(&self, gap: &Gap) -> bool {
        let retention = self.config.retention_millis(crate::model::TableType::Realtime);
        let kept_until = retention.zip(gap.after_millis).map(|(retention, end)| end.saturating_add(retention));
        let is_near_retention = kept_until.is_some_and(|until| until < self.now.timestamp_millis() + DAY_MILLIS);
        gap.is_deletion && (is_near_retention || self.config.tasks().next().is_some())
    }

    fn lacking(&self) -> Vec<u32> {
        let known = &self.segments.partitions;
        let mut lacking: Vec<u32> = match self.stream {
            Some(stream) => stream.partitions.iter().copied().collect(),
            // Kafka numbers a topic's partitions from 0.
            None if self.config.reads_kafka() && self.config.stream_settings("partition.ids") == [None] => {
                (0..known.keys().last().copied().unwrap_or(0).min(u16::MAX.into())).collect()
            }
            None => Vec::new(),
        };
        lacking.retain(|id| !known.contains_key(id) && self.is_wanted(*id));
        lacking
    }

    fn judge_partition(&self, id: u32, newest: usize, found: &mut Ingestion) {
        let segments = self.segments;
        let on = |servers| Affected { partition: id, segment: segments.name(newest).to_owned(), servers };
        let state = segments.consumer_state(newest);
        if state.is_stopped() || state == ConsumerState::Ended || !segments.ideal.enabled {
            found.left_at.extend(segments.restart_offset(newest).map(|offset| (id, offset)));
        }
        if !self.should_consume() || segments.view.is_err() {
            return;
        }
        match state {
            ConsumerState::Ended => found.ended.extend(self.is_wanted(id).then_some(id)),
            ConsumerState::GaveUp => found.gave_up.push(on(segments.switched_off(newest))),
            ConsumerState::InError(_) => found.in_error.push(on(segments.in_error(newest))),
            _ => {
                let gave_up = segments.switched_off(newest);
                found.limping.extend((!gave_up.is_empty()).then(|| on(gave_up)));
                match self.consumers.and_then(|consumers| consumers.of(id)) {
                    Some(consumer) => self.judge_consumer(consumer, newest, found),
                    None => found.unseen.push(id),
                }
            }
        }
    }

    fn judge_consumer(&self, consumer: &Consumer, newest: usize, found: &mut Ingestion) {
        let position = &consumer.position;
        let segment = self.segments.name(newest).to_owned();
        let affected = Affected { partition: position.partition, segment, servers: vec![position.server.clone()] };
        let is_much = |barren: &Barren| {
            barren.messages >= BARREN_MESSAGES && (consumer.heard_at - barren.since).num_seconds() >= BARREN_SECONDS
        };
        if !self.config.discards_rows() && !self.config.is_dedup() {
            found.barren.extend(consumer.barren.filter(is_much).map(|barren| (affected.clone(), barren)));
        }
        let (Some(lag), Some(offset)) = (consumer.lag(), position.offset) else {
            let is_recent = |at: Time| (consumer.heard_at - at).num_seconds() <= RECENT_ROW_SECONDS;
            found.unseen.extend((!position.last_row_at.is_some_and(is_recent)).then_some(position.partition));
            return;
        };
        if lag >= FAR_BEHIND || consumer.seconds_still() > Some(0) {
            found.left_at.insert(position.partition, offset);
        }
        let (Some(since), Some(seconds)) = (consumer.still_since, consumer.seconds_still()) else { return };
        let facts = self.segments.facts(newest);
        let facts = facts.as_ref();
        let flush_rows = facts.and_then(|facts| facts.flush_rows.count());
        let read = facts.and_then(|facts| facts.start_offset.count()).map(|start| offset.saturating_sub(start));
        let is_full = read.zip(flush_rows).is_some_and(|(read, flush_rows)| read >= flush_rows);
        if seconds < STUCK_AFTER_SECONDS {
            found.is_in_doubt |= is_full || !consumer.has_moved;
            return;
        }
        // One that has read nothing may be waiting for the segment before its own.
        let rows_to_build = read.filter(|read| *read > 0).or(flush_rows).unwrap_or(0);
        let patience = (STUCK_AFTER_SECONDS + rows_to_build / ROWS_BUILT_A_SECOND).min(LONGEST_COMMIT_SECONDS);
        let standstill = Standstill { affected, lag, since, is_full };
        if seconds >= patience { found.stuck.push(standstill) } else { found.building.push(standstill) }
    }
}

impl Ingestion {
    /// Whether some partition has no consumer, and none is on its way.
    pub fn has_stopped(&self) -> bool {
        !self.ended.is_empty() || !self.lacking.is_empty() || self.has_no_partition || !self.gave_up.is_empty()
    }

    pub fn is_stuck(&self) -> bool {
        !self.stuck.is_empty() || !self.uncommitted.is_empty()
    }

    /// The messages that Kafka has dropped, and that Pinot has yet to skip.
    pub fn expired(&self) -> u64 {
        self.unconsumed.values().map(Unconsumed::dropped).sum()
    }

    /// The consumer whose server is asked for the cause.
    pub fn worst(&self) -> Option<&Affected> {
        let stuck = self.stuck.iter().map(|standstill| &standstill.affected);
        self.in_error
            .iter()
            .chain(&self.gave_up)
            .chain(stuck)
            .chain(self.barren.iter().map(|(affected, _)| affected))
            .chain(&self.limping)
            .next()
    }
}
