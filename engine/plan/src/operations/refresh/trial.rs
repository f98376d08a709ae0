//! Judges the consumers that have started since a change was saved: whether they run, and whether they keep their rows.

use std::{collections::BTreeMap, ops::Range};

use serde::{Deserialize, Serialize};

use crate::{
    checks::partitions::{ConsumerState, Partition, StreamSegment},
    model::{DefinitionDiff, Retained, RowCounts, TableConfig, TableType, structure},
    picture::{NEGLIGIBLE_LAG, Position},
    receipt::{Check, Outcome},
    words::{self, count, number},
};

/// The segments before the change that show what share of its messages a partition usually stores.
const SEGMENTS_OF_HISTORY: usize = 3;
/// With fewer rows to expect, a shortfall can be chance.
const ROWS_FOR_A_SHARE: f64 = 20.0;
/// A new filter that keeps none of so many messages is taken for a mistake.
const MESSAGES_FOR_A_FILTER: u64 = 1000;

/// What a change can do to consumers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Risks {
    /// Other stream settings, apart from those for the size of segments and the rate.
    pub reads_otherwise: bool,
    /// Another decoder, or another formula for a column that the table has already.
    pub decodes_otherwise: bool,
    /// Another filter or aggregation, so the old share of rows says nothing.
    pub discards_otherwise: bool,
    /// A message need not become a row.
    pub discards: bool,
}

impl Risks {
    pub fn of(diff: &DefinitionDiff) -> Self {
        let Some(config) = diff.configs.get(&TableType::Realtime) else { return Self::default() };
        let after = TableConfig(config.after.clone());
        let mut risks = Self { discards: after.discards_rows() || after.aggregates_rows(), ..Self::default() };
        let before = TableConfig(config.before.clone());
        // A formula that throws drops the row. That of a new column is tried on the old rows.
        risks.decodes_otherwise = structure::columns(&diff.schema.after).any(|new| {
            let Some(old) = structure::column(&diff.schema.before, new.name) else { return false };
            structure::expression(&after, new)
                .is_some_and(|formula| structure::expression(&before, old) != Some(formula))
        });
        let may_discard = ["filterConfig", "aggregationConfigs", "aggregateMetrics"];
        for path in config.changes.iter().map(|change| &change.path) {
            let is_tuning = path.contains("realtime.segment.") || path.contains("rate.limit");
            risks.reads_otherwise |= path.contains("streamConfig") && !is_tuning;
            risks.decodes_otherwise |= path.contains("streamConfig") && path.contains(".decoder.");
            risks.discards_otherwise |= risks.discards && may_discard.iter().any(|setting| path.contains(setting));
        }
        risks
    }

    /// Whether only messages can show that the change works.
    pub fn needs_messages(self) -> bool {
        self.decodes_otherwise || self.discards_otherwise
    }
}

/// Where a partition stood at one moment.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    /// The sequence number of its first segment to start after that.
    pub next: u32,
    pub was_running: bool,
    /// By a fault, and not by a pause.
    pub was_stopped: bool,
    pub offset: Option<u64>,
}

/// By partition.
pub type Marks = BTreeMap<u32, Mark>;

/// Messages that were read, and the rows that they became.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tally {
    pub messages: u64,
    pub rows: u64,
}

impl Tally {
    fn and(self, other: Self) -> Self {
        Self { messages: self.messages + other.messages, rows: self.rows + other.rows }
    }

    fn of_finished(segment: &StreamSegment) -> Option<Self> {
        let offsets = segment.start_offset.zip(segment.end_offset);
        Some(Self { messages: offsets.map_or(0, |(start, end)| end.saturating_sub(start)), rows: segment.rows? })
    }

    pub fn text(self) -> String {
        format!("read {} and stored {}", count(self.messages, "message"), count(self.rows, "row"))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Harvest {
    /// Offsets or rows could not be read.
    Unread,
    /// No message has been read.
    Idle,
    /// No row so far, which may be right.
    Undecided,
    Kept,
    Dropped,
}

fn harvest(read: Tally, history: Tally, risks: Risks) -> Harvest {
    if read.rows >= read.messages {
        return if read.rows == 0 { Harvest::Idle } else { Harvest::Kept };
    }
    let kept_every_message = history.messages > 0 && history.rows >= history.messages;
    let has_dropped = if risks.discards_otherwise {
        read.rows == 0 && read.messages >= MESSAGES_FOR_A_FILTER
    } else if history.messages == 0 {
        read.rows == 0 && !risks.discards
    } else if kept_every_message && !risks.discards {
        true
    } else {
        let expected = read.messages as f64 * history.rows as f64 / history.messages as f64;
        // A bad message now and then does not make a table one that discards rows.
        let kept_nearly_all = !risks.discards && history.rows as f64 >= 0.99 * history.messages as f64;
        let least_share = if kept_nearly_all { 0.9 } else { 0.25 };
        expected >= ROWS_FOR_A_SHARE && (read.rows as f64) < expected * least_share
    };
    match (has_dropped, read.rows) {
        (true, _) => Harvest::Dropped,
        (false, 0) => Harvest::Undecided,
        (false, _) => Harvest::Kept,
    }
}

/// One look at the consumers. The positions were read first, so the rows include every message before them.
#[derive(Debug, Clone, Default)]
pub struct Look {
    pub positions: Vec<Position>,
    pub partitions: Vec<Partition>,
    /// Of the open segments. Absent if no broker said.
    pub rows: Option<RowCounts>,
}

impl Look {
    /// Of the slowest replica.
    fn offset(&self, partition: u32) -> Option<u64> {
        self.positions.iter().filter(|at| at.partition == partition).filter_map(|at| at.offset).min()
    }

    pub fn marks(&self) -> Marks {
        let mark = |partition: &Partition| Mark {
            // A stopped consumer starts again with what is saved by then.
            next: partition.newest().sequence + u32::from(!partition.state.is_stopped()),
            was_running: matches!(partition.state, ConsumerState::Running | ConsumerState::Starting),
            was_stopped: partition.state.is_stopped(),
            offset: self.offset(partition.id),
        };
        self.partitions.iter().map(|partition| (partition.id, mark(partition))).collect()
    }

    /// The partition to try a change on: one that consumed well, and among those the busiest.
    pub fn canary(&self, before: &Marks) -> Option<u32> {
        let merit = |partition: &&Partition| {
            let mark = before.get(&partition.id).copied().unwrap_or_default();
            let read_since = |from: Option<u64>| Some(self.offset(partition.id)?.saturating_sub(from?));
            let read_in_segment = read_since(partition.newest().start_offset);
            (mark.was_running, read_since(mark.offset), read_in_segment, std::cmp::Reverse(partition.id))
        };
        let open = self.partitions.iter().filter(|partition| partition.state != ConsumerState::Ended);
        open.max_by_key(merit).map(|partition| partition.id)
    }

    fn tally(&self, partition: &Partition, segment: &StreamSegment) -> Option<Tally> {
        if segment.is_abandoned {
            return Some(Tally::default());
        }
        if !segment.is_open {
            return Tally::of_finished(segment);
        }
        let rows = self.rows.as_ref()?.get(&segment.name).copied().unwrap_or(0);
        // Offsets that are not numbers give no count of messages.
        let Some(start) = segment.start_offset else { return Some(Tally { messages: 0, rows }) };
        let is_between_segments = matches!(partition.state, ConsumerState::Starting | ConsumerState::HalfCommitted);
        let offset = self.offset(partition.id).or(is_between_segments.then_some(start))?;
        Some(Tally { messages: offset.saturating_sub(start), rows })
    }

    /// Whether messages wait for a consumer that has read none, and that no commit holds back.
    pub fn is_stuck(&self, partition: &Partition) -> bool {
        let Some(start) = partition.newest().start_offset else { return false };
        let latest = self.positions.iter().filter(|at| at.partition == partition.id).filter_map(|at| at.latest).max();
        let has_read = self.offset(partition.id).is_some_and(|offset| offset > start);
        !has_read && latest.is_some_and(|latest| latest > start + NEGLIGIBLE_LAG)
    }

    /// The first offset of `log`, unless that ends before what the partition has read, and so is another stream.
    pub fn earliest_in(&self, log: &Retained, partition: &Partition) -> Option<u64> {
        let newest = partition.newest();
        let read = self.offset(partition.id).max(newest.end_offset).max(newest.start_offset)?;
        (log.latest >= read).then_some(log.earliest)
    }

    /// The segments to delete, so that a partition is read again from where a bad change may have cost it rows.
    /// `earliest` is the first offset that the stream still has. `Err` has those that hold rows which it may lack.
    pub fn to_read_again<'a>(
        &self,
        partition: &'a Partition,
        first_suspect: u32,
        earliest: Option<u64>,
    ) -> Result<&'a [StreamSegment], &'a [StreamSegment]> {
        let suspects = partition.since(first_suspect);
        let is_whole = |segment: &&StreamSegment| {
            !segment.is_open && Tally::of_finished(segment).is_some_and(|read| read.rows >= read.messages)
        };
        let doubtful = &suspects[suspects.iter().take_while(is_whole).count()..];
        let Some(first) = doubtful.first() else { return Ok(doubtful) };
        let is_empty = |segment: &StreamSegment| match (segment.is_open, &self.rows) {
            (true, _) if segment.is_abandoned || partition.state.is_stopped() => true,
            (true, Some(rows)) => rows.get(&segment.name).is_none_or(|rows| *rows == 0),
            (true, None) => false,
            (false, _) => segment.rows == Some(0),
        };
        let is_in_stream = earliest.zip(first.start_offset).is_some_and(|(earliest, start)| earliest <= start);
        // Pinot goes on from the segment before, which must therefore end where these begin.
        let predecessor = partition.segments[..partition.segments.len() - doubtful.len()].last();
        let restart = predecessor.and_then(|last| if last.is_abandoned { last.start_offset } else { last.end_offset });
        let has_predecessor = predecessor.is_some() && restart == first.start_offset;
        if has_predecessor && (is_in_stream || doubtful.iter().all(is_empty)) { Ok(doubtful) } else { Err(doubtful) }
    }
}

/// A change that has been saved, and is being tried.
#[derive(Debug, Clone)]
pub struct Trial {
    pub risks: Risks,
    /// From just before the save. No earlier segment has the change.
    pub before: Marks,
    /// From after it. Every later segment has it.
    pub after: Marks,
}

impl Trial {
    pub fn was_running(&self, partition: &Partition) -> bool {
        self.before.get(&partition.id).is_some_and(|mark| mark.was_running)
    }

    /// The sequence numbers of the segments that may or may not have the change.
    fn uncertain(&self, partition: &Partition) -> Range<u32> {
        let next = |marks: &Marks| marks.get(&partition.id).map_or(0, |mark| mark.next);
        next(&self.before)..next(&self.after)
    }

    pub fn first_suspect(&self, partition: &Partition) -> u32 {
        self.uncertain(partition).start
    }

    pub fn has_change(&self, partition: &Partition) -> bool {
        partition.newest().sequence >= self.uncertain(partition).end
    }

    /// Whether the partition consumed until the change, and a segment that began since does not.
    pub fn has_stopped(&self, partition: &Partition) -> bool {
        let is_broken = partition.state.is_stopped() || matches!(partition.state, ConsumerState::Degraded(_));
        is_broken && self.was_running(partition) && !partition.since(self.first_suspect(partition)).is_empty()
    }

    /// Whether it consumes with the change, as well as it did without.
    pub fn runs(&self, partition: &Partition) -> bool {
        let is_as_before = matches!(partition.state, ConsumerState::Degraded(_)) && !self.was_running(partition);
        self.has_change(partition) && (partition.state == ConsumerState::Running || is_as_before)
    }

    /// What the segments with the change have made of their messages.
    pub fn harvest(&self, look: &Look, partition: &Partition) -> (Harvest, Tally) {
        let uncertain = self.uncertain(partition);
        let mut changed = partition.since(uncertain.end).iter();
        let read = changed.try_fold(Tally::default(), |sum, segment| Some(sum.and(look.tally(partition, segment)?)));
        let Some(read) = read else { return (Harvest::Unread, Tally::default()) };
        let earlier = partition.segments.iter().rev().filter(|segment| segment.sequence < uncertain.start);
        let earlier = earlier.filter_map(Tally::of_finished).filter(|read| read.messages > 0);
        let history = earlier.take(SEGMENTS_OF_HISTORY).fold(Tally::default(), Tally::and);
        (harvest(read, history, self.risks), read)
    }

    /// For the receipt.
    pub fn check(&self, table: &str, look: &Look) -> Check {
        let check = Check::that(format!("Consumers of {table}"), "They run with the change, and keep their rows");
        let mut faults = Vec::new();
        let mut doubts = Vec::new();
        let mut harvests = Vec::new();
        let mut total = Tally::default();
        for partition in look.partitions.iter().filter(|partition| self.has_change(partition)) {
            let (harvest, read) = self.harvest(look, partition);
            if partition.state.is_stopped() || self.has_stopped(partition) {
                faults.push(partition.text());
            } else if harvest == Harvest::Dropped {
                faults.push(format!("partition {} has {}", partition.id, read.text()));
            } else if harvest == Harvest::Unread {
                doubts.push(format!("the offsets or rows of partition {} cannot be read", partition.id));
            } else if self.risks.reads_otherwise && partition.state == ConsumerState::Starting {
                doubts.push(format!("partition {} is still starting", partition.id));
            } else if self.risks.reads_otherwise && harvest == Harvest::Idle && look.is_stuck(partition) {
                doubts.push(format!("partition {} reads none of the messages that wait", partition.id));
            }
            harvests.push(harvest);
            total = total.and(read);
        }
        if !faults.is_empty() {
            return check.is(Outcome::Failed, words::capitalised(&words::list(faults)));
        }
        if !doubts.is_empty() {
            return check.is(Outcome::Unknown, words::capitalised(&words::list(doubts)));
        }
        let (is_proved, found) = self.proof(&harvests, total);
        if is_proved {
            return check.is(Outcome::Passed, found);
        }
        check.is(Outcome::Unknown, format!("{found}. Resume the job once rows have arrived, and it looks again"))
    }

    fn proof(&self, harvests: &[Harvest], total: Tally) -> (bool, String) {
        let partitions = count(harvests.len(), "partition");
        if harvests.is_empty() {
            let is_harmless = !self.risks.reads_otherwise && !self.risks.needs_messages();
            return (is_harmless, "No consumer has started since the change".to_owned());
        }
        if harvests.contains(&Harvest::Kept) {
            return (true, format!("{} stored since the change, in {partitions}", count(total.rows, "row")));
        }
        if harvests.contains(&Harvest::Undecided) {
            let is_usual = self.risks.discards && !self.risks.needs_messages();
            return (is_usual, format!("No row has come of the {} messages since the change", number(total.messages)));
        }
        // A table that had stopped can only have got better.
        let had_stopped = self.before.values().all(|mark| mark.was_stopped);
        let found = format!("{partitions} started with the change, and no message has arrived since");
        (!self.risks.needs_messages() || had_stopped, found)
    }
}

#[cfg(test)]
mod tests;
