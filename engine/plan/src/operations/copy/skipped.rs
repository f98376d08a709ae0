//! Shows that the target skipped no message, where its rows cannot be compared with the source's.
//!
//! A consumer that Kafka's retention overtakes goes on within the same segment, so the offsets show no gap.

use std::collections::BTreeMap;

use super::{anchor::Anchor, manifest::by_partition};
use crate::{
    model::{Retained, Segment},
    receipt::{Check, Outcome},
    seen::Seen,
    words::{self, number},
};

/// `found` is the target's segments.
pub fn check(anchors: &[Anchor], found: &Seen<Vec<Segment>>, retained: &Seen<BTreeMap<u32, Retained>>) -> Check {
    let check = Check::that("Messages", "None dropped by Kafka before the target read it");
    let partitions = match found {
        Ok(found) => by_partition(found),
        Err(unread) => return check.is(Outcome::Unknown, &unread.reason),
    };
    let mut doubts = Vec::new();
    for anchor in anchors {
        let segments = partitions.get(&anchor.partition).into_iter().flatten();
        let own = segments.filter(|(sequence, segment)| *sequence > anchor.sequence && segment.status.is_complete());
        let committed = Vec::from_iter(own.map(|(_, segment)| *segment));
        let log = retained.as_ref().ok().and_then(|logs| logs.get(&anchor.partition));
        doubts.extend(doubt(anchor, &committed, log));
    }
    if doubts.is_empty() {
        return check.is(Outcome::Passed, "Each has a row on the target, or is still in Kafka");
    }
    let why_unasked = retained.as_ref().err().map_or("", |unread| &unread.reason);
    let found = format!("The target may have skipped {}. {why_unasked}", words::list(doubts));
    check.is(Outcome::Unknown, found.trim_end())
}

/// The offsets of one partition that nothing accounts for. `log` is absent if Kafka has not answered.
fn doubt(anchor: &Anchor, committed: &[&Segment], log: Option<&Retained>) -> Option<String> {
    let counted_to = counted_to(anchor.offset, committed);
    let from = format!("offsets of partition {} from {}", anchor.partition, number(counted_to));
    match log {
        Some(log) if log.earliest <= counted_to => None,
        Some(log) => Some(format!("{from} to {}, which Kafka has dropped", number(log.earliest - 1))),
        None if committed.last().is_some_and(|last| last.end_offset == Some(counted_to)) => None,
        None => Some(format!("{from} on")),
    }
}

/// The end of the unbroken run of segments that have a row for every offset.
fn counted_to(start: u64, committed: &[&Segment]) -> u64 {
    let mut reached = start;
    for segment in committed {
        let end_by_rows = segment.rows.map(|rows| reached + rows);
        match segment.end_offset {
            Some(end) if segment.start_offset == Some(reached) && end_by_rows == Some(end) => reached = end,
            _ => break,
        }
    }
    reached
}
