//! The target's segments, held against the pinned ones.

use std::collections::{HashMap, HashSet};

use decant_plan::{
    model::{Segment, TableType},
    operations::copy::{Manifest, loss::SegmentVersions, name_on_target},
};

use super::run::CopyRun;
use crate::Result;

/// The segments on the target, by half and name.
pub(super) struct Arrived<'a> {
    segments: HashMap<(TableType, String), Segment>,
    table: &'a str,
}

impl<'a> Arrived<'a> {
    pub async fn read(run: &'a CopyRun<'a>, manifest: &Manifest) -> Result<Self> {
        let mut segments = HashMap::new();
        for kind in manifest.segments.keys() {
            for segment in run.target.segments(run.name(), *kind).await?.segments {
                segments.insert((*kind, segment.name.clone()), segment);
            }
        }
        Ok(Self { segments, table: run.name() })
    }

    pub fn key(&self, kind: TableType, pinned: &Segment) -> (TableType, String) {
        (kind, name_on_target(kind, &pinned.name, self.table))
    }

    /// The target's segment of the same name, whatever it holds.
    pub fn namesake(&self, kind: TableType, pinned: &Segment) -> Option<&Segment> {
        self.segments.get(&self.key(kind, pinned))
    }

    pub fn has(&self, kind: TableType, pinned: &Segment) -> bool {
        self.namesake(kind, pinned).is_some_and(|segment| segment.crc == pinned.crc)
    }

    pub fn lacks<'m>(&self, manifest: &'m Manifest) -> Vec<(TableType, &'m Segment)> {
        manifest.by_half().filter(|(kind, pinned)| !self.has(*kind, pinned)).collect()
    }

    pub fn of_half(&self, kind: TableType) -> impl Iterator<Item = &Segment> {
        self.segments.iter().filter(move |((half, _), _)| *half == kind).map(|(_, segment)| segment)
    }

    /// Those that a pinned segment with another CRC is to take the place of.
    pub fn outdated(&self, manifest: &Manifest) -> Vec<(TableType, Segment)> {
        let lacking = self.lacks(manifest).into_iter();
        lacking.filter_map(|(kind, pinned)| Some((kind, self.namesake(kind, pinned)?.clone()))).collect()
    }

    /// Those that an earlier pin brought, and that are pinned no longer.
    pub fn obsolete(&self, manifest: &Manifest, brought: &SegmentVersions) -> Vec<(TableType, Segment)> {
        let wanted: HashSet<_> = manifest.by_half().map(|(kind, pinned)| self.key(kind, pinned)).collect();
        let mut obsolete = Vec::new();
        for (key, segment) in &self.segments {
            if !wanted.contains(key) && brought.contains(&(segment.name.clone(), segment.crc)) {
                obsolete.push((key.0, segment.clone()));
            }
        }
        obsolete.sort_by(|(_, a), (_, b)| a.name.cmp(&b.name));
        obsolete
    }
}
