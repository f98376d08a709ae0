//! Puts anchors in the place of the target's placeholders, as `decant_plan::copy::anchor` describes.

use decant_pinot::archive::Identity;
use decant_plan::{
    copy::anchor::{Anchor, anchors, follows, unparked},
    model::{Segment, SegmentStatus, TableType::Realtime},
    words::count,
};

use super::{discard, mover::Mover, notes, run::CopyRun};
use crate::{Error, Result, now};

pub(super) async fn anchor(run: &CopyRun<'_>) -> Result<()> {
    // Pinot is slow to delete segments that servers are still loading.
    run.require_replicas().await?;
    let present = settled_segments(run).await?;
    if run.anchors().await?.is_empty() {
        let old: Option<Vec<Anchor>> = run.job.recall(notes::OLD_ANCHORS).await?;
        let own = present.iter().filter(|segment| old.as_ref().is_none_or(|old| follows(old, segment)));
        let placeholders: Vec<Segment> = own.cloned().collect();
        if let Some(filled) =
            placeholders.iter().find(|segment| old.is_none() && segment.rows.is_some_and(|rows| rows > 0))
        {
            return Err(Error::Failed(format!(
                "The parked table should hold no rows, but {} does. Undo the copy.",
                filled.name
            )));
        }
        let planned = anchors(&run.manifest().await?, run.name(), &placeholders, now()).map_err(Error::Failed)?;
        run.job
            .remember(notes::PLACEHOLDERS, &Vec::from_iter(placeholders.iter().map(|segment| &segment.name)))
            .await?;
        run.job.remember(notes::ANCHORS, &planned).await?;
    }
    let mover = Mover::within_target(run, Realtime);
    for anchor in run.anchors().await?.into_iter().filter(|anchor| present.iter().all(|own| own.name != anchor.name)) {
        let identity = Identity { name: anchor.name, start_offset: anchor.offset, end_offset: anchor.offset };
        mover.send_anchor(anchor.template.as_deref(), &identity).await?;
    }
    // An upload is also refused while an earlier one of the same anchor is still under way.
    let listed = run.target.segments(run.name(), Realtime).await?.segments;
    if run.anchors().await?.iter().any(|anchor| listed.iter().all(|segment| segment.name != anchor.name)) {
        return Err(Error::Interrupted("The target does not list every anchor yet.".to_owned()));
    }
    delete_placeholders(run).await?;
    unpark(run).await
}

/// A pauseless table stops consuming before its last segments have their files.
async fn settled_segments(run: &CopyRun<'_>) -> Result<Vec<Segment>> {
    let mut waiting = run.job.waiting();
    loop {
        let present = run.target.segments(run.name(), Realtime).await?.segments;
        match present.iter().filter(|segment| segment.status == SegmentStatus::Committing).count() {
            0 => return Ok(present),
            some => {
                waiting.because(format!("Waiting for {} to finish committing.", count(some, "placeholder"))).await?
            }
        }
    }
}

async fn delete_placeholders(run: &CopyRun<'_>) -> Result<()> {
    let (target, table) = (&run.target, run.name());
    let mut left: Vec<String> = run.job.recall(notes::PLACEHOLDERS).await?.unwrap_or_default();
    let mut present = run.pair().target_contents(Realtime).await?;
    present.retain(|segment| left.contains(&segment.name));
    discard::require_spare(run, &Vec::from_iter(present.into_iter().map(|segment| (Realtime, segment)))).await?;
    for placeholder in &left {
        target.delete_segment(table, Realtime, placeholder, false).await?;
    }
    // A copied segment can have a placeholder's name, and Pinot deletes the record and the file later, by name.
    let mut waiting = run.job.waiting();
    while !left.is_empty() {
        waiting.because(format!("Waiting for Pinot to delete {}.", count(left.len(), "placeholder"))).await?;
        let records = target.segment_records(table, Realtime).await?;
        for name in std::mem::take(&mut left) {
            if records.iter().any(|record| record.name == name) || target.stored_archive(table, &name).await?.is_some()
            {
                left.push(name);
            }
        }
    }
    Ok(())
}

async fn unpark(run: &CopyRun<'_>) -> Result<()> {
    let definition = run.target_definition().await?;
    let Some(planned) = definition.realtime() else { return Ok(()) };
    let strayed = || {
        Error::Failed(format!(
            "The stream or the filter of {} on {} has been changed since the copy created it. Change it back, or undo the copy.",
            run.name(),
            run.intent.to
        ))
    };
    run.edit_configs(|kind, config| {
        if kind == Realtime {
            *config = unparked(config, planned).ok_or_else(strayed)?;
        }
        Ok(())
    })
    .await?;
    // A filter left in place would drop every row, and nothing would say so.
    if run.live_stream().await?.row_filter() != planned.row_filter() {
        return Err(Error::Interrupted("The target still has the config that discards rows.".to_owned()));
    }
    Ok(())
}
