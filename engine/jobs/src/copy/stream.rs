//! Starts the target's consumers at the watermarks, in the way that `decant_plan::copy::anchor` describes.

use std::time::Duration;

use decant_pinot::{Pinot, archive::Identity};
use decant_plan::{
    copy::anchor::{Start, anchors, judge_start},
    diff::unmet_paths,
    model::{LlcName, TableConfig, TableType::Realtime},
    words::{self, count},
};

use super::{notes, run::CopyRun, transfer::Mover};
use crate::{Error, Result};

const ASK_AGAIN_AFTER: Duration = Duration::from_secs(10);

pub(super) async fn commit_source(run: &CopyRun<'_>) -> Result<()> {
    commit(run, &run.source, &run.intent.table).await
}

pub(super) async fn commit_target(run: &CopyRun<'_>) -> Result<()> {
    // A table that took over a name too early can commit once, and never again.
    let rounds = if run.job.recall(notes::NAME_REUSED).await? == Some(true) { 2 } else { 1 };
    for _ in 0..rounds {
        run.require_replicas().await?;
        commit(run, &run.target, run.name()).await?;
    }
    Ok(())
}

/// Forces the segments that are consuming now to commit, and waits until they have.
async fn commit(run: &CopyRun<'_>, pinot: &Pinot, table: &str) -> Result<()> {
    let mut left = pinot.consumption(table).await?.consuming;
    let mut waiting = run.job.waiting();
    while !left.is_empty() {
        if waiting.time_to_ask(ASK_AGAIN_AFTER) {
            let partitions: Vec<u32> =
                left.iter().filter_map(|name| LlcName::parse(name)).map(|name| name.partition).collect();
            too_early_is_fine(pinot.force_commit(table, &partitions).await)?;
        }
        waiting.because(format!("Waiting for {} to commit.", words::list(&left))).await?;
        let consuming = pinot.consumption(table).await?.consuming;
        left.retain(|segment| consuming.contains(segment));
    }
    Ok(())
}

/// Pinot answers 500 when no replica is ready for the message yet. Asking again later works.
fn too_early_is_fine(outcome: decant_pinot::Result<()>) -> Result<()> {
    match outcome {
        Err(error) if error.to_string().contains("No force commit message sent") => Ok(()),
        other => Ok(other?),
    }
}

pub(super) async fn pause(run: &CopyRun<'_>) -> Result<()> {
    run.require_replicas().await?;
    let mut waiting = run.job.waiting();
    loop {
        let state = run.target.consumption(run.name()).await?;
        if state.paused && state.consuming.is_empty() {
            return Ok(());
        }
        if waiting.time_to_ask(ASK_AGAIN_AFTER) {
            too_early_is_fine(run.target.pause(run.name(), &format!("Decant job {}", run.job.id)).await)?;
        }
        waiting
            .because(format!("Waiting for {} to stop consuming.", count(state.consuming.len(), "partition")))
            .await?;
    }
}

pub(super) async fn anchor(run: &CopyRun<'_>) -> Result<()> {
    // Pinot is slow to delete segments that servers are still loading.
    run.require_replicas().await?;
    let present = run.target.segments(run.name(), Realtime).await?.segments;
    if run.anchors().await?.is_empty() {
        let planned = anchors(&run.manifest().await?, &present).map_err(Error::Failed)?;
        run.job.remember(notes::PLACEHOLDERS, &present.iter().map(|segment| &segment.name).collect::<Vec<_>>()).await?;
        run.job.remember(notes::ANCHORS, &planned).await?;
    }
    let mover = Mover::within_target(run);
    for anchor in
        run.anchors().await?.into_iter().filter(|anchor| present.iter().all(|segment| segment.name != anchor.name))
    {
        let identity = Identity { name: anchor.name, start_offset: anchor.offset, end_offset: anchor.offset };
        mover.send_edited(&anchor.template, &identity, None).await?;
    }
    delete_placeholders(run).await?;
    unpark(run).await
}

async fn delete_placeholders(run: &CopyRun<'_>) -> Result<()> {
    let (target, table) = (&run.target, run.name());
    let mut left: Vec<String> = run.job.recall(notes::PLACEHOLDERS).await?.unwrap_or_default();
    for placeholder in &left {
        target.delete_segment(table, Realtime, placeholder).await?;
    }
    // A copied segment can have a placeholder's name, and Pinot deletes the record and the file later, by name.
    let mut waiting = run.job.waiting();
    while !left.is_empty() {
        waiting.because(format!("Waiting for Pinot to delete {}.", count(left.len(), "empty placeholder"))).await?;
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
    let Some(config) = definition.realtime() else { return Ok(()) };
    run.target.replace_config(run.name(), config).await?;
    // A filter left in place would drop every row, and nothing would say so.
    let stored = run.target.configs(run.name()).await?.remove(&Realtime);
    let restored = |stored: &TableConfig| {
        stored.row_filter() == config.row_filter()
            && unmet_paths(&config.streams().into(), &stored.streams().into()).is_empty()
    };
    match stored.as_ref().is_some_and(restored) {
        true => Ok(()),
        false => Err(Error::Interrupted("The target still has the config that discards rows.".to_owned())),
    }
}

pub(super) async fn resume(run: &CopyRun<'_>) -> Result<()> {
    run.require_replicas().await?;
    let (anchors, mut waiting) = (run.anchors().await?, run.job.waiting());
    loop {
        match judge_start(&anchors, &run.target.segments(run.name(), Realtime).await?.segments) {
            Start::Exact => {
                return run.job.event(format!("{} started at the watermarks", count(anchors.len(), "partition"))).await;
            }
            Start::Moved(partitions) => {
                too_early_is_fine(
                    run.target.pause(run.name(), &format!("Decant job {}: rows are missing", run.job.id)).await,
                )?;
                return Err(Error::Failed(format!(
                    "Rows are missing, because Kafka no longer holds the watermark: {}. Decant paused the new table. \
                     Undo this copy, and plan again with a commit on the source first.",
                    words::list(partitions)
                )));
            }
            Start::Pending if waiting.time_to_ask(ASK_AGAIN_AFTER) => run.target.resume(run.name()).await?,
            Start::Pending => {}
        }
        waiting.because("Waiting for every partition to start consuming.".to_owned()).await?;
    }
}
