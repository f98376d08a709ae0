//! What one half of a table answered, segment by segment.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::digest::{Digest, Recipe};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub recipes: Vec<Recipe>,
    pub segments: BTreeMap<String, SegmentReading>,
    /// The segments of a hybrid table's offline half, which set its time boundary.
    pub boundary_segments: Vec<(String, Option<i64>)>,
    /// Why it gave no answers. The counts are then those of the segments' records.
    pub silence: Option<Silence>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Silence {
    /// It was disabled, or had segments that no replica served. So there were no answers to keep.
    Unavailable,
    Unread(String),
    /// The work had begun before Decant followed it, or an older release began it.
    Unasked,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SegmentReading {
    pub crc: Option<i64>,
    /// It is consuming, so it is only counted.
    pub is_open: bool,
    pub stored: u64,
    /// The rows that an ordinary query gets.
    pub visible: u64,
    /// One for each recipe. Empty unless it is in the sample.
    pub sums: Vec<i64>,
    /// Only where queries get some of its rows, and not all.
    pub visible_digest: Option<Digest>,
}

impl SegmentReading {
    pub fn is_partly_visible(&self) -> bool {
        self.visible > 0 && self.visible != self.stored
    }
}

impl Reading {
    /// The finished segments with rows, and how many each has.
    pub fn finished(&self) -> impl Iterator<Item = (&String, u64)> {
        let with_rows = self.segments.iter().filter(|(_, segment)| !segment.is_open && segment.stored > 0);
        with_rows.map(|(name, segment)| (name, segment.stored))
    }

    pub fn digested(&self) -> impl Iterator<Item = &String> {
        self.segments.iter().filter(|(_, segment)| !segment.sums.is_empty()).map(|(name, _)| name)
    }

    /// Takes over the digests of an earlier look, for the segments that have not changed since.
    pub fn keep_digests_of(&mut self, earlier: &Self) {
        if earlier.recipes != self.recipes {
            return;
        }
        for (name, segment) in &mut self.segments {
            let Some(old) = earlier.segments.get(name) else { continue };
            if (old.crc, old.stored, old.visible) == (segment.crc, segment.stored, segment.visible) {
                segment.clone_from(old);
            }
        }
    }
}
