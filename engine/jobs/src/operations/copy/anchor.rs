//! Puts anchors in the place of the target's placeholders, as `decant_plan::operations::copy::anchor` describes.

use decant_plan::{
    model::{Segment, SegmentStatus, TableType::Realtime},
    operations::copy::{
        anchor::{Anchor, anchors, follows, unparked},
        another_kafka,
    },
    words::count,
};

use super::{discard, limits, notes, proof, run::CopyRun};
use crate::{Error, Result, kit::consumers, now};

pub(super) async fn anchor(run: &CopyRun<'_>) -> Result<()> {
    // Pinot is slow to delete segments that servers are still loading.
    run.require_replicas().await?;
    limits::lift_quota_of_stream(run).await?;
    let present = await_commits(run).await?;
    if run.anchors().await?.is_empty() {
        choose_anchors(run, &present).await?;
    }
    for Anchor { name, offset, template, .. } in missing_anchors(run).await? {
        consumers::anchor(&run.job.engine, &run.target, run.name(), &name, offset, template.as_deref()).await?;
    }
    // An upload is also refused while an earlier one of the same anchor is still under way.
    if !missing_anchors(run).await?.is_empty() {
        return Err(Error::Interrupted(
            "The target does not yet list the segments that set each partition's start offset.".to_owned(),
        ));
    }
    delete_placeholders(run).await?;
    unpark(run).await
}

/// A pauseless table stops consuming before its last segments have their files. Returns the target's segments.
async fn await_commits(run: &CopyRun<'_>) -> Result<Vec<Segment>> {
    let mut waiting = run.job.waiting();
    loop {
        let present = run.target.segments(run.name(), Realtime).await?.segments;
        let committing = present.iter().filter(|segment| segment.status == SegmentStatus::Committing).count();
        if committing == 0 {
            return Ok(present);
        }
        let reason = format!("Waiting for {} to finish committing.", count(committing, "placeholder"));
        waiting.remaining(committing as u64).because(reason).await?;
    }
}

async fn choose_anchors(run: &CopyRun<'_>, present: &[Segment]) -> Result<()> {
    let mut placeholders = present.to_vec();
    if let Some(old_anchors) = run.journal.read(&notes::OLD_ANCHORS).await? {
        placeholders.retain(|segment| follows(&old_anchors, segment));
    } else if let Some(filled) = present.iter().find(|segment| segment.rows.is_some_and(|rows| rows > 0)) {
        let name = &filled.name;
        return Err(Error::Failed(format!(
            "The new table should store no rows until its start offsets are set, but {name} has some. Undo the copy, or drop the table."
        )));
    }
    require_same_kafka(run, &placeholders).await?;
    let chosen = anchors(&run.manifest().await?, run.name(), &placeholders, now()).map_err(Error::Failed)?;
    let names: Vec<String> = placeholders.into_iter().map(|segment| segment.name).collect();
    run.journal.write(&notes::PLACEHOLDERS, &names).await?;
    run.journal.write(&notes::ANCHORS, &chosen).await
}

/// Where the source cannot say how far its topic goes, the verification's comparison of consumed rows must tell.
async fn require_same_kafka(run: &CopyRun<'_>, placeholders: &[Segment]) -> Result<()> {
    let table = &run.intent.table;
    // A recovery has no source to ask, and has held the placeholders to its watermarks.
    let Ok(source) = run.source() else { return Ok(()) };
    let config = source.configs(table).await?.remove(&Realtime);
    let Some(config) = config.filter(|_| run.intent.start_offsets.is_empty()) else { return Ok(()) };
    let positions = source.positions_of(table, &config).await.unwrap_or_default();
    match another_kafka(placeholders, &positions) {
        Some(obstacle) => Err(run.job.halt(vec![obstacle]).await),
        None => Ok(()),
    }
}

async fn missing_anchors(run: &CopyRun<'_>) -> Result<Vec<Anchor>> {
    let listed = run.target.segments(run.name(), Realtime).await?.segments;
    let mut missing = run.anchors().await?;
    missing.retain(|anchor| listed.iter().all(|segment| segment.name != anchor.name));
    Ok(missing)
}

async fn delete_placeholders(run: &CopyRun<'_>) -> Result<()> {
    let placeholders = run.journal.require(&notes::PLACEHOLDERS).await?;
    let mut present = proof::contents(&run.target, run.name(), Realtime).await?;
    present.retain(|segment| placeholders.contains(&segment.name));
    let doomed: Vec<_> = present.into_iter().map(|segment| (Realtime, segment)).collect();
    discard::require_spare(run, &doomed).await?;
    for placeholder in &placeholders {
        run.target.delete_segment(run.name(), Realtime, placeholder, false).await?;
    }
    await_deletion(run, placeholders).await
}

/// A copied segment can have a placeholder's name, and Pinot deletes the record and the file later, by name.
async fn await_deletion(run: &CopyRun<'_>, mut left: Vec<String>) -> Result<()> {
    let mut waiting = run.job.waiting();
    while !left.is_empty() {
        let reason = format!("Waiting for Pinot to delete {}.", count(left.len(), "placeholder"));
        waiting.remaining(left.len() as u64).because(reason).await?;
        let records = run.target.segment_records(run.name(), Realtime).await?;
        for name in std::mem::take(&mut left) {
            let has_record = records.iter().any(|record| record.name == name);
            if has_record || run.target.stored_archive(run.name(), &name).await?.is_some() {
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
            "The stream or the filter of {} on {} has been changed since the job created it. Change it back, undo the copy, or drop the table.",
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
