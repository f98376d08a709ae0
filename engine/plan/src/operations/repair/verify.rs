//! Judges a table after a repair, a pause or a resume.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::Remedies;
use crate::{
    Time,
    checks::partitions::{ConsumerState, Partition, StreamSegment},
    model::{RowCounts, Segment, TableConfig, TableType},
    picture::{Concern, Health, Kind, NEGLIGIBLE_LAG, Position, Severity, Table},
    receipt::{Check, Outcome},
    seen::Seen,
    words::{self, count, number},
};

/// One half of a table before the first remedy.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Before {
    /// Each finished segment that has rows, with the time of its last.
    pub segments: BTreeMap<String, Option<i64>>,
    pub partitions: BTreeMap<u32, Cursor>,
}

/// Where a partition's finished segments end.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    /// Of the first segment after them.
    pub sequence: u32,
    pub offset: Option<u64>,
    /// That segment was there already.
    pub was_open: bool,
}

impl Before {
    pub fn of(listed: &[Segment], partitions: &[Partition]) -> Self {
        let with_rows = listed.iter().filter(|segment| segment.status.is_complete() && segment.rows != Some(0));
        let cursor = |newest: &StreamSegment| match newest.is_open {
            true => Cursor { sequence: newest.sequence, offset: newest.start_offset, was_open: true },
            false => Cursor { sequence: newest.sequence + 1, offset: newest.end_offset, was_open: false },
        };
        Self {
            segments: with_rows.map(|segment| (segment.name.clone(), segment.end_millis)).collect(),
            partitions: partitions.iter().map(|partition| (partition.id, cursor(partition.newest()))).collect(),
        }
    }

    fn cursor(&self, partition: u32) -> Cursor {
        self.partitions.get(&partition).copied().unwrap_or(Cursor { sequence: 0, offset: Some(0), was_open: false })
    }

    /// The segments that have been consumed since.
    pub fn later<'a>(&self, partition: &'a Partition) -> impl Iterator<Item = &'a StreamSegment> + use<'a> {
        partition.since(self.cursor(partition.id).sequence).iter().filter(|segment| !segment.is_abandoned)
    }
}

/// Anything that would page must be gone, unless the plan said that it stays.
pub fn health(remedies: &Remedies, table: &Table, concerns: &[Concern]) -> Check {
    let check =
        Check::that(format!("Health of {}", table.name), "The faults in the plan are gone, and there is no new one");
    let is_aimed_at = |concern: &Concern| remedies.mends.iter().any(|mended| mended.code == concern.code);
    let may_stay = |concern: &Concern| {
        let is_accepted_gap = concern.is(Kind::GAP) && remedies.skipped_messages + remedies.discarded_rows > 0;
        is_accepted_gap || concern.is(Kind::NO_KAFKA) || remedies.leaves.contains(&concern.code)
    };
    let matters = |concern: &&Concern| Kind::of(&concern.code).is_some_and(|kind| kind.pages) || is_aimed_at(concern);
    let open = concerns
        .iter()
        .filter(|concern| concern.severity != Severity::Activity && !concern.is(Kind::UNKNOWN))
        .filter(matters);
    let (left, wrong): (Vec<_>, Vec<_>) = open.partition(|concern| may_stay(concern) && !is_aimed_at(concern));
    let titles = |concerns: &[&Concern]| words::list(concerns.iter().map(|concern| &concern.title));
    let word = table.health().label();
    match () {
        () if !wrong.is_empty() => check.is(Outcome::Failed, titles(&wrong)),
        () if table.has(Health::Unknown) => {
            let why = concerns.iter().find(|concern| concern.is(Kind::UNKNOWN));
            check.is(Outcome::Unknown, why.map_or("Its offsets have not been read.", |concern| &concern.detail))
        }
        () if table.has(Health::Loading) => check.is(Outcome::Unknown, "Some replicas are still loading."),
        () if left.is_empty() => check.is(Outcome::Passed, word),
        () => check.is(Outcome::Passed, format!("{word}. As the plan said, this stays: {}", titles(&left))),
    }
}

pub fn paused(table: &Table, partitions: &[Partition]) -> Check {
    let check = Check::that(format!("Pause of {}", table.name), "It is paused, and every segment has committed");
    match partitions.iter().find(|partition| partition.state != ConsumerState::Ended) {
        _ if table.pause().is_none() => check.is(Outcome::Failed, "It is not paused"),
        Some(partition) => check.is(Outcome::Failed, partition.text()),
        None if partitions.iter().any(|partition| partition.newest().rows.is_none()) => {
            check.is(Outcome::Failed, "A segment has stopped consuming, and has no archive yet")
        }
        None => {
            check.is(Outcome::Passed, format!("Nothing is left to commit in {}", count(partitions.len(), "partition")))
        }
    }
}

/// What brokers count, against the segments' records.
pub struct Rows<'a> {
    pub config: &'a TableConfig,
    pub kind: TableType,
    pub listed: &'a [Segment],
    pub counts: &'a Seen<RowCounts>,
    pub now: Time,
}

pub fn rows(remedies: &Remedies, before: &Before, rows: &Rows) -> Check {
    let check = Check::that(
        format!("Rows of {}", remedies.table),
        "No finished segment is gone, and queries count the recorded rows of each",
    );
    let finished: HashMap<&String, &Segment> = rows
        .listed
        .iter()
        .filter(|segment| segment.status.is_complete())
        .map(|segment| (&segment.name, segment))
        .collect();
    let expiry = rows.config.retention_millis(rows.kind).map(|retention| rows.now.timestamp_millis() - retention);
    let is_expired = |end: Option<i64>| end.zip(expiry).is_some_and(|(end, expiry)| end < expiry);
    let gone = before.segments.iter().filter(|(name, end)| !finished.contains_key(name) && !is_expired(**end));
    let discards: std::collections::HashSet<_> = remedies.discards.iter().collect();
    let gone = Vec::from_iter(gone.map(|(name, _)| name).filter(|name| !discards.contains(name)));
    if !gone.is_empty() {
        let found = format!("{} {} gone", words::list(&gone), words::agree(gone.len(), "is", "are"));
        return match rows.config.tasks().next() {
            Some(task) => check.is(Outcome::Unknown, format!("{found}, which {task} may have replaced.")),
            None => check.is(Outcome::Failed, found),
        };
    }
    if let Some(uncounted) = finished.values().find(|segment| segment.rows.is_none()) {
        return check.is(Outcome::Unknown, format!("No record states the rows of {}.", uncounted.name));
    }
    check.judge(rows.counts, |counts| {
        let counted = |segment: &Segment| counts.get(&segment.name).copied().unwrap_or(0);
        let off =
            rows.listed.iter().filter(|segment| segment.status.is_complete() && segment.rows != Some(counted(segment)));
        let each = off.map(|segment| {
            format!(
                "{} answers with {} of {}",
                segment.name,
                number(counted(segment)),
                count(segment.rows.unwrap_or(0), "row")
            )
        });
        let each = Vec::from_iter(each);
        let total = finished.values().map(|segment| counted(segment)).sum::<u64>();
        let found = format!("{} in {}", count(total, "row"), count(finished.len(), "finished segment"));
        if each.is_empty() { Ok(found) } else { Err(words::list(each)) }
    })
}

/// Each segment since `before` must begin where the one before it ended.
pub fn offsets(remedies: &Remedies, before: &Before, partitions: &[Partition]) -> Check {
    let expected = match remedies.skipped_messages {
        0 => "No message is skipped or read twice".to_owned(),
        accepted => format!("No message is read twice, and at most {} are skipped", number(accepted)),
    };
    let check = Check::that(format!("Offsets of {}", remedies.table), expected);
    let mut skipped = 0;
    for partition in partitions {
        let cursor = before.cursor(partition.id);
        // A consumer that is reset keeps its segment, and no record shows what it skips there.
        let has_kept_segment =
            cursor.was_open && before.later(partition).next().is_some_and(|first| first.sequence == cursor.sequence);
        if has_kept_segment && remedies.is_stream_unknown && remedies.restarts.contains(&partition.id) {
            return check.is(
                Outcome::Unknown,
                format!("Only the stream could say whether partition {} has skipped any.", partition.id),
            );
        }
        let mut reached = cursor.offset;
        for segment in before.later(partition) {
            let Some((end, start)) = reached.zip(segment.start_offset) else {
                return check.is(
                    Outcome::Unknown,
                    format!("The offsets around {} are not on record as numbers.", segment.name),
                );
            };
            if start < end {
                return check
                    .is(Outcome::Failed, format!("{} reads {} again", segment.name, count(end - start, "message")));
            }
            skipped += start - end;
            reached = segment.end_offset;
        }
    }
    let outcome = if skipped > remedies.skipped_messages { Outcome::Failed } else { Outcome::Passed };
    match skipped {
        0 => check.is(outcome, "Each segment begins where the one before it ends"),
        _ => check.is(outcome, format!("{} skipped", count(skipped, "message"))),
    }
}

/// What has been seen of a table's consumers.
pub struct Consumption<'a> {
    pub config: &'a TableConfig,
    pub partitions: &'a [Partition],
    pub positions: &'a Seen<Vec<Position>>,
    /// Read after `positions`.
    pub counts: &'a Seen<RowCounts>,
}

/// `mended` are the partitions that the job has started.
pub fn new_rows(table: &str, mended: &[u32], before: &Before, seen: &Consumption) -> Check {
    let check = Check::that(format!("New rows of {table}"), "Every replica consumes, and queries get what it has read");
    let (positions, counts) = match (seen.positions, seen.counts) {
        (Ok(positions), Ok(counts)) => (positions, counts),
        (Err(unread), _) | (_, Err(unread)) => return check.is(Outcome::Unknown, &unread.reason),
    };
    let mut total = 0;
    for id in mended {
        let Some(partition) = seen.partitions.iter().find(|partition| partition.id == *id) else {
            return check.is(Outcome::Failed, format!("Partition {id} has no segment"));
        };
        let rows: u64 = before.later(partition).filter_map(|segment| counts.get(&segment.name)).sum();
        let start = before.later(partition).next().and_then(|segment| segment.start_offset);
        let slowest =
            positions.iter().filter(|position| position.partition == *id).min_by_key(|position| position.offset);
        let read = slowest.and_then(|position| Some(position.offset?.saturating_sub(start?)));
        let lag = slowest.and_then(|position| Some(position.latest?.saturating_sub(position.offset?)));
        let drops_rows = seen.config.discards_rows() || seen.config.is_dedup();
        let problem = match (read, lag) {
            _ if !matches!(partition.state, ConsumerState::Running) => Some((Outcome::Failed, partition.text())),
            (Some(0), Some(NEGLIGIBLE_LAG..)) => {
                Some((Outcome::Failed, format!("Partition {id} is behind, and has read nothing")))
            }
            (Some(read @ NEGLIGIBLE_LAG..), _) if rows == 0 && !drops_rows => Some((
                Outcome::Failed,
                format!("Partition {id} has read {}, and stored no row", count(read, "message")),
            )),
            (_, None) if rows == 0 => {
                Some((Outcome::Unknown, format!("Partition {id} has no new row, and its lag is unknown")))
            }
            _ => None,
        };
        if let Some((outcome, found)) = problem {
            return check.is(outcome, found);
        }
        total += rows;
    }
    let those = count(mended.len(), "partition");
    match total {
        0 => check.is(Outcome::Passed, format!("Consumers wait at the end of the stream in {those}")),
        _ => check.is(Outcome::Passed, format!("{} since the last finished segments of {those}", count(total, "row"))),
    }
}
