//! Retention, a merge or a refresh can change the pinned segments while they are being copied.

use std::collections::{HashMap, HashSet};

use super::{Manifest, Partition};
use crate::{
    model::{Amount, Segment, TableType},
    words::{self, agree, count},
};

#[derive(Debug, PartialEq, Eq)]
pub enum Drift {
    /// The pinned segments can still be copied, or have been.
    None,
    /// The manifest to go on with, and what has happened.
    Followed(Box<Manifest>, String),
    /// Why no exact copy can be made from these watermarks any more.
    Lost(String),
}

/// `now` is a pin of the source as it is. The watermarks stay, since the target may be consuming from them.
pub fn follow(
    pinned: &Manifest,
    now: &Manifest,
    builds_on_history: bool,
    has_arrived: impl Fn(TableType, &Segment) -> bool,
) -> Drift {
    let current: HashMap<_, _> = now.by_half().map(|(kind, segment)| ((kind, &*segment.name), segment)).collect();
    let counterpart =
        |kind: TableType, segment: &Segment| current.get(&(kind, segment.name.as_str())).map(|new| (*new).clone());
    let gone: Vec<_> = pinned.by_half().filter(|(kind, old)| counterpart(*kind, old).is_none()).collect();
    let rebuilt: Vec<_> =
        pinned.by_half().filter(|(kind, old)| counterpart(*kind, old).is_some_and(|new| new.crc != old.crc)).collect();
    let missed = gone.iter().chain(&rebuilt).filter(|(kind, segment)| !has_arrived(*kind, segment));
    let missed: Vec<&String> = missed.map(|(_, segment)| &segment.name).collect();
    if missed.is_empty() && (rebuilt.is_empty() || builds_on_history) {
        return Drift::None;
    }
    // A compaction drops the rows that later messages were merged into, and the target has yet to read those messages.
    if builds_on_history {
        return Drift::Lost(format!(
            "The source has purged or rebuilt {}, on whose rows the stream's later messages build.",
            words::list(missed)
        ));
    }

    let known: HashSet<&str> = pinned.all_segments().map(|segment| &*segment.name).collect();
    let merged = now
        .by_half()
        .filter(|(kind, new)| *kind == TableType::Realtime && new.llc().is_none() && !known.contains(&*new.name));
    let merged: Vec<&String> = merged.map(|(_, segment)| &segment.name).collect();
    if !merged.is_empty() && gone.iter().any(|(kind, _)| *kind == TableType::Realtime) {
        return Drift::Lost(format!(
            "Segments that were to be copied have been merged into {} on the source, which can hold rows that the stream delivers too.",
            words::list(merged)
        ));
    }
    if now.all_segments().next().is_none() {
        return Drift::Lost("The source has lost all its segments, as it does when it is being dropped.".to_owned());
    }
    let breaks = now.breaks_since(&pinned.partitions);
    if !breaks.is_empty() {
        return Drift::Lost(format!(
            "Segments that were to be copied have been deleted on the source: {}.",
            words::list(breaks)
        ));
    }

    // Data moves from the realtime half to the offline one, so that is pinned anew whichever of the two has changed.
    let mut followed = Manifest { segments: now.segments.clone(), tasks: now.tasks.clone(), ..pinned.clone() };
    if let Some(old) = pinned.segments.get(&TableType::Realtime) {
        let kept: Vec<Segment> = old.iter().filter_map(|segment| counterpart(TableType::Realtime, segment)).collect();
        followed.partitions.iter_mut().for_each(|partition| shrink(partition, &kept, now));
        followed.segments.insert(TableType::Realtime, kept);
    }
    let happened =
        [(gone.len(), "purged or merged"), (rebuilt.len(), "rebuilt")].into_iter().filter(|(some, _)| *some > 0);
    let happened =
        happened.map(|(some, how)| format!("{} {} {how}", count(some, "listed segment"), agree(some, "was", "were")));
    Drift::Followed(Box::new(followed), format!("On the source, {}", words::list(happened)))
}

fn shrink(partition: &mut Partition, kept: &[Segment], now: &Manifest) {
    let id = partition.id;
    let watermark = partition.watermark.offset;
    let history = || kept.iter().filter(|segment| segment.llc().is_some_and(|name| name.partition == id));
    partition.history = Amount::of(history());
    let oldest = history().min_by_key(|segment| segment.llc().map(|name| name.sequence));
    partition.first_offset = oldest.and_then(|segment| segment.start_offset).unwrap_or(watermark);
    let holes = now.partition(id).into_iter().flat_map(|new| &new.holes);
    partition.holes = holes.filter(|hole| hole.0 < watermark).map(|hole| (hole.0, hole.1.min(watermark))).collect();
}
