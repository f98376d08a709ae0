//! Compares any two tables: their configs, their segments, their place in the stream, and their answers.

mod answers;
mod pairs;
mod streams;

use std::collections::{BTreeMap, BTreeSet};

pub use answers::{Answers, Bucket, Difference, Lead, MOST_LISTED, Question, differing, lasting};
pub use pairs::{Cells, RowPair, side_by_side};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use streams::{Offsets, StreamState, lies_beyond};

use crate::{
    Time,
    diff::DocumentDiff,
    model::{Definition, Segment, TableType},
    picture::Position,
    seen::Seen,
};

const MOST_NAMED: usize = 20;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CompareRequest {
    pub table: String,
    pub from: String,
    pub to: String,
    /// The table on `to`, if its name is another.
    pub name: Option<String>,
    pub by: Bucket,
}

pub struct Side {
    /// Such as `orders on east`.
    pub label: String,
    pub definition: Definition,
    pub segments: BTreeMap<TableType, Vec<Segment>>,
    /// Empty for a table that reads no stream.
    pub positions: Seen<Vec<Position>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Same,
    /// The same as far as both have read. One is paused, and the other has read on.
    Arriving,
    Different,
    Unknown,
}

/// Of each pair, the first is about `from` and the second about `to`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Comparison {
    pub sides: [String; 2],
    pub as_of: Time,
    /// By the answers alone, since equal rows can lie in different segments.
    pub verdict: Verdict,
    pub summary: String,
    pub documents: Vec<DocumentDiff>,
    pub halves: Vec<SegmentTally>,
    pub partitions: Vec<PartitionPair>,
    /// Why offsets are unknown.
    pub offsets_problem: Option<String>,
    pub answers: Option<Answers>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SegmentTally {
    pub kind: TableType,
    pub same: u64,
    /// Finished segments that the other side lacks, or has with another CRC.
    pub unmatched: [u64; 2],
    pub examples: [Vec<String>; 2],
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PartitionPair {
    pub partition: u32,
    /// Of the slowest replica.
    pub offset: [Option<u64>; 2],
    pub lag: [Option<u64>; 2],
}

impl Comparison {
    /// What may be stored and shared: it has no value of either table.
    pub fn without_rows(&self) -> Self {
        let mut public = self.clone();
        if let Some(answers) = &mut public.answers {
            answers.shown.clear();
        }
        public
    }
}

pub fn compare(sides: [Side; 2], answers: Seen<Answers>, as_of: Time) -> Comparison {
    let [left, right] = &sides;
    let kinds: BTreeSet<TableType> = sides.iter().flat_map(|side| side.definition.configs.keys().copied()).collect();
    let config = |side: &Side, kind: &TableType| {
        side.definition.configs.get(kind).map_or(serde_json::json!({}), |config| config.0.clone())
    };
    let configs = kinds.iter().map(|kind| {
        DocumentDiff::new(&format!("{} config", kind.label()), &config(left, kind), &config(right, kind), |_| {
            String::new()
        })
    });
    let schema = DocumentDiff::new("Schema", &left.definition.schema, &right.definition.schema, |_| String::new());
    let (verdict, summary) = match &answers {
        Ok(answers) => answers.judge(),
        Err(unread) => (Verdict::Unknown, format!("Their answers could not be compared. {unread}")),
    };
    Comparison {
        as_of,
        verdict,
        summary,
        documents: configs.chain([schema]).collect(),
        halves: kinds.iter().map(|kind| tally(*kind, &sides)).collect(),
        partitions: partitions(&sides),
        offsets_problem: sides
            .iter()
            .find_map(|side| side.positions.as_ref().err())
            .map(|unread| unread.reason.clone()),
        answers: answers.ok(),
        sides: sides.map(|side| side.label),
    }
}

fn tally(kind: TableType, sides: &[Side; 2]) -> SegmentTally {
    // A consumed segment is known by its offsets, since each table names its own.
    let identity = |segment: &Segment| match segment.llc().filter(|_| kind == TableType::Realtime) {
        Some(name) => (format!("{} {:?} {:?}", name.partition, segment.start_offset, segment.end_offset), segment.crc),
        None => (segment.name.clone(), segment.crc),
    };
    let held = sides.each_ref().map(|side| {
        let finished = side
            .segments
            .get(&kind)
            .into_iter()
            .flatten()
            .filter(|segment| segment.status.is_complete() && segment.rows != Some(0));
        BTreeMap::from_iter(finished.map(|segment| (identity(segment), &segment.name)))
    });
    let unmatched = [0, 1].map(|at| {
        Vec::from_iter(held[at].iter().filter(|(key, _)| !held[1 - at].contains_key(*key)).map(|(_, name)| *name))
    });
    SegmentTally {
        kind,
        same: (held[0].len() - unmatched[0].len()) as u64,
        unmatched: unmatched.each_ref().map(|names| names.len() as u64),
        examples: unmatched.map(|names| names.into_iter().take(MOST_NAMED).cloned().collect()),
    }
}

fn partitions(sides: &[Side; 2]) -> Vec<PartitionPair> {
    let ids: BTreeSet<u32> =
        sides.iter().flat_map(|side| side.positions.iter().flatten()).map(|position| position.partition).collect();
    let pair = |partition: u32| {
        let slowest = sides.each_ref().map(|side| {
            side.positions
                .iter()
                .flatten()
                .filter(|position| position.partition == partition)
                .min_by_key(|position| position.offset)
        });
        PartitionPair {
            partition,
            offset: slowest.map(|position| position?.offset),
            lag: slowest.map(|position| Some(position?.latest?.saturating_sub(position?.offset?))),
        }
    };
    ids.into_iter().map(pair).collect()
}
