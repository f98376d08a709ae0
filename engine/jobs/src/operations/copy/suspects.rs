//! Archives stream through unchecked, so the source's deep store can send an older version or another segment
//! altogether. This finds out afterwards, and clears the way for a checked archive.

use std::collections::HashSet;

use decant_plan::{
    model::{Segment, SegmentStatus, TableType},
    operations::copy::{Manifest, Transfer},
};

use super::{arrived::Arrived, run::CopyRun};
use crate::{
    Error, Result,
    kit::archives::{Archives, Origin},
};

/// Pinned segments whose file in the deep store may be another, by half and name.
#[derive(Default)]
pub(super) struct Suspects(HashSet<(TableType, String)>);

impl Suspects {
    pub fn has(&self, kind: TableType, pinned: &Segment) -> bool {
        self.0.contains(&(kind, pinned.name.clone()))
    }

    /// Adds the segments that were sent and did not arrive as pinned. Returns whether any is new.
    pub fn add_missing(&mut self, run: &CopyRun<'_>, manifest: &Manifest, arrived: &Arrived<'_>) -> bool {
        let known = self.0.len();
        for (kind, pinned) in arrived.lacks(manifest) {
            // The target may still be fetching an address that it was given.
            if run.intent.transfer == Transfer::Through || arrived.namesake(kind, pinned).is_some() {
                self.0.insert((kind, pinned.name.clone()));
            }
        }
        self.0.len() > known
    }

    /// Returns the target's segments that came from a wrong file, and deletes those that nothing is to replace.
    pub async fn trace(
        &mut self,
        run: &CopyRun<'_>,
        manifest: &Manifest,
        arrived: &Arrived<'_>,
    ) -> Result<Vec<(TableType, Segment)>> {
        let brought = run.brought().await?;
        let is_unexpected = |copy: &Segment| {
            copy.status == SegmentStatus::Uploaded && !brought.contains(&(copy.name.clone(), copy.crc))
        };
        let outdated = arrived.outdated(manifest);
        let mut found = Vec::new();
        for (kind, pinned) in arrived.lacks(manifest) {
            if !self.has(kind, pinned) && !arrived.namesake(kind, pinned).is_some_and(is_unexpected) {
                continue;
            }
            let stored = stored_crc(run, kind, pinned).await?;
            if stored.is_none() || stored == pinned.crc {
                continue;
            }
            self.0.insert((kind, pinned.name.clone()));
            // Every empty segment can have the same CRC, and an anchor must stay.
            let is_that_file = |copy: &&Segment| copy.crc == stored && copy.rows != Some(0) && is_unexpected(copy);
            found.extend(arrived.of_half(kind).filter(is_that_file).map(|copy| (kind, copy.clone())));
        }
        for (kind, stray) in found.iter().filter(|copy| !outdated.contains(copy)) {
            run.target.delete_segment(run.name(), *kind, &stray.name, true).await?;
            let event = format!("Removed {}, which lay in the source's deep store under another name", stray.name);
            run.job.event(event).await?;
        }
        Ok(found)
    }
}

/// Absent if the file is gone or damaged.
async fn stored_crc(run: &CopyRun<'_>, kind: TableType, pinned: &Segment) -> Result<Option<i64>> {
    let mut archives = Archives::of(&run.job.engine, run.source()?, &run.intent.table, kind);
    archives.origins = &[Origin::DeepStore];
    match archives.download_checked(&pinned.name, None).await {
        Ok(archive) => Ok(archive.shape.crc),
        Err(Error::Failed(_)) => Ok(None),
        Err(error) => Err(error),
    }
}
