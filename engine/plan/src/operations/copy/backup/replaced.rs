//! Which deleted archives others had replaced.
//!
//! Pinot keeps a replaced segment for a while, and hides it by lineage. A drop moves it to `Deleted_Segments` with the
//! rest, and deletes the lineage. Then only names and times tell that two archives have the same rows.

use serde::{Deserialize, Serialize};

use super::{
    deleted::DeletedArchive,
    spans::{ALL_TIME, Greatest, Spans, span_before_rounding, time_span},
};
use crate::{
    model::{Definition, Segment, TableType, flag},
    operations::copy::Manifest,
    receipt::{Check, Outcome},
    words::{self, count},
};

const MERGED_PREFIX: &str = "merged_";
const MILLIS_DIGITS: usize = 13;

/// The archives that a recovery leaves out.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Replaced {
    pub names: Vec<String>,
    /// Whether what took their place has just as many rows, as after a merge that ran to its end and rolled none up.
    pub rows_agree: bool,
}

/// When the merge or the consistent push began that made this segment. Pinot writes that into the name.
fn replacement_began(segment: &Segment, pushes_replace: bool) -> Option<i64> {
    let numbers = segment.name.split('_').filter(|part| part.len() == MILLIS_DIGITS);
    let mut times = numbers.filter_map(|part| part.parse().ok());
    match segment.name.starts_with(MERGED_PREFIX) {
        true => times.next(),
        false => times.next_back().filter(|_| pushes_replace),
    }
}

fn pushes_replace(definition: &Definition) -> bool {
    let offline = definition.configs.get(&TableType::Offline);
    offline.is_some_and(|config| flag(&config.0["ingestionConfig"]["batchIngestionConfig"]["consistentDataPush"]))
}

/// Takes out each archive that was there when a merge of its times, or a push of the whole table, began.
pub fn take_out(archives: &mut Vec<DeletedArchive>, definition: &Definition) -> Replaced {
    let pushes_replace = pushes_replace(definition);
    let began = |archive: &DeletedArchive| replacement_began(&archive.segment, pushes_replace);
    let reach = |archive: &DeletedArchive| match definition.configs.get(&archive.kind) {
        Some(config) if archive.segment.name.starts_with(MERGED_PREFIX) => {
            span_before_rounding(&archive.segment, config)
        }
        _ => ALL_TIME,
    };
    let successors = Vec::from_iter(archives.iter().filter_map(|new| Some((reach(new), (new.kind, began(new)?)))));
    let latest = TableType::BOTH.map(|kind| {
        let of_half = successors.iter().filter(|(_, (half, _))| *half == kind);
        Greatest::of(of_half.map(|(span, (_, began))| (*span, *began)).collect())
    });
    let is_replaced = |old: &DeletedArchive| {
        // Its own name is surer than the clock of the host that built it.
        let made_by = old.created_millis.max(began(old)).unwrap_or(i64::MAX);
        latest[old.kind as usize].within(time_span(&old.segment)).any(|began| made_by < began)
    };
    let replaced = Vec::from_iter(archives.extract_if(.., |archive| is_replaced(archive)));

    let times = Spans::of(replaced.iter().map(|old| time_span(&old.segment)).collect());
    let in_their_place = archives.iter().filter(|new| began(new).is_some() && times.overlap(reach(new)));
    let new_rows: Option<u64> = in_their_place.map(|new| new.segment.rows).sum();
    let old_rows: Option<u64> = replaced.iter().map(|old| old.segment.rows).sum();
    let mut names = Vec::from_iter(replaced.into_iter().map(|old| old.segment.name));
    names.sort();
    Replaced { names, rows_agree: old_rows.is_some() && old_rows == new_rows }
}

/// The pushed segments that share a time with another. Any client of Pinot's lineage may have replaced one by the other.
fn sharing_times<'a>(pinned: &'a Manifest, definition: &Definition) -> Vec<&'a String> {
    let pushes_replace = pushes_replace(definition);
    let mut found = Vec::new();
    for (kind, segments) in &pinned.segments {
        // An upsert table shows each key once, whatever its segments hold.
        if definition.configs.get(kind).is_some_and(|config| config.is_upsert()) {
            continue;
        }
        // Consumed segments are told apart by their offsets, and Pinot's own replacements have been dealt with.
        let is_placed =
            |segment: &Segment| segment.llc().is_some() || replacement_began(segment, pushes_replace).is_some();
        let (placed, mut pushed): (Vec<_>, Vec<_>) = segments.iter().partition(|segment| is_placed(segment));
        let placed = Spans::of(placed.into_iter().map(time_span).collect());
        pushed.sort_by_key(|segment| time_span(segment));
        let mut latest = None;
        for segment in pushed {
            let (first, last) = time_span(segment);
            if latest >= Some(first) || placed.overlap((first, last)) {
                found.push(&segment.name);
            }
            latest = latest.max(Some(last));
        }
    }
    found
}

/// For a recovery with no snapshot, of the segments in `pinned`.
pub fn check(replaced: &Replaced, pinned: &Manifest, definition: &Definition) -> Check {
    let check = Check::that("Replaced segments", "No rows twice, and none left out");
    let left_out = words::list(&replaced.names);
    let doubtful = sharing_times(pinned, definition);
    if !replaced.names.is_empty() && !replaced.rows_agree {
        let found = format!(
            "Left out {left_out}, which a merge or a newer push had replaced. What took their place has another number of \
             rows, as after a rollup, or a replacement that broke off. If rows are missing, recover those with --segment"
        );
        return check.is(Outcome::Unknown, found);
    }
    if !doubtful.is_empty() {
        let found = format!(
            "Other archives have rows of the same times as {}, and nothing says whether one had replaced another. \
             If your pushes never replace segments, all is well",
            words::list(doubtful)
        );
        return check.is(Outcome::Unknown, found);
    }
    match replaced.names.len() {
        0 => check.is(Outcome::Passed, "No archive takes the place of another"),
        many => check.is(Outcome::Passed, format!("Left out {}, whose rows are in newer ones", count(many, "archive"))),
    }
}
