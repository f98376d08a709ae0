//! Fixes what is to be copied: the watermarks, the segment list and the minion tasks' watermarks.

use decant_pinot::Pinot;
use decant_plan::{
    model::{Amount, Definition},
    operations::copy::{
        CopyData, CopyDetail, CopyIntent, Manifest, Partition, TaskWatermark, steps::CopyStep, unrecorded,
    },
    words::count,
};

use super::{consumption, notes, observe, run::CopyRun};
use crate::{Engine, Error, Job, JobState, Result, runner::JobContext};

pub(super) async fn pin(run: &CopyRun<'_>) -> Result<()> {
    if run.journal.read(&notes::COMMIT_BEFORE_PIN).await? == Some(true) {
        consumption::commit_source(run).await?;
        run.journal.forget(&notes::COMMIT_BEFORE_PIN).await?;
    }
    let manifest = look(run).await?;
    let no_watermark = manifest.partitions.is_empty() || !manifest.unreadable_offsets.is_empty();
    let reviewed = run.job.plan.detail::<CopyDetail>()?.partitions;
    if !manifest.breaks_since(&reviewed).is_empty() || (run.follows_stream() && no_watermark) {
        return Err(Error::Failed("The source's offsets have become incomplete. Plan again to see where.".to_owned()));
    }
    let watermarks = |partitions: &[Partition]| -> Vec<u64> {
        partitions.iter().map(|partition| partition.watermark.offset).collect()
    };
    let moved = watermarks(&manifest.partitions) != watermarks(&reviewed);
    if moved && !run.intent.start_offsets.is_empty() {
        return Err(Error::Failed(
            "The source has committed since the plan, so your start positions no longer fit. Pause it, and plan again."
                .to_owned(),
        ));
    }
    let anchors = run.anchors().await?;
    if !anchors.is_empty() {
        run.journal.write(&notes::OLD_ANCHORS, &anchors).await?;
        run.journal.forget(&notes::ANCHORS).await?;
    }
    keep(run, &manifest).await
}

pub(super) async fn keep(run: &CopyRun<'_>, manifest: &Manifest) -> Result<()> {
    run.keep_manifest(manifest).await?;
    let amount = Amount::of(manifest.all_segments());
    run.job
        .event(format!("Listed {} with {} to copy", count(amount.segments, "segment"), count(amount.rows, "row")))
        .await
}

/// The source as it is now.
pub(super) async fn look(run: &CopyRun<'_>) -> Result<Manifest> {
    read(run.job, run.source()?, &run.intent, &run.reviewed).await
}

/// The watermarks and the segment list come from one read.
pub(super) async fn read(
    job: &JobContext,
    source: &Pinot,
    intent: &CopyIntent,
    definition: &Definition,
) -> Result<Manifest> {
    let tasks = task_watermarks(source, intent, definition).await?;
    let halves = observe::halves(source, &intent.table, definition).await?;
    if tasks != task_watermarks(source, intent, definition).await? {
        return Err(Error::Interrupted("A minion task finished while the source was being read.".to_owned()));
    }
    if let Some(obstacle) = unrecorded(halves.values()).filter(|_| intent.data == CopyData::Whole) {
        return Err(job.halt(vec![obstacle]).await);
    }
    Ok(Manifest { tasks, ..Manifest::pin(&halves, definition, intent) })
}

async fn task_watermarks(source: &Pinot, intent: &CopyIntent, definition: &Definition) -> Result<Vec<TaskWatermark>> {
    let mut all = Vec::new();
    for (kind, config) in definition.configs.iter().filter(|_| intent.keep_schedules) {
        for task in config.tasks() {
            let record = source.task_watermark(&kind.suffixed(&intent.table), task).await?;
            all.extend(record.map(|record| TaskWatermark { kind: *kind, task: task.to_owned(), record }));
        }
    }
    Ok(all)
}

pub(super) async fn carry_tasks(run: &CopyRun<'_>) -> Result<()> {
    for TaskWatermark { kind, task, record } in run.manifest().await?.tasks {
        run.target.set_task_watermark(&kind.suffixed(run.name()), &task, &record).await?;
        run.job.event(format!("Carried the watermark of {task} over")).await?;
    }
    Ok(())
}

/// Sends a failed job back to its pin. The segments that have arrived stay.
pub(super) async fn again(engine: &Engine, job: &Job, commit_first: bool) -> Result<()> {
    if job.state != JobState::Failed {
        return Err(Error::Blocked(format!("Job {} is {}, so it cannot pin again.", job.id, job.state.as_str())));
    }
    engine.journal(&job.id).write(&notes::COMMIT_BEFORE_PIN, &commit_first).await?;
    // The last first, so that a kill in between leaves no step done after one that is not.
    for step in [CopyStep::Resume, CopyStep::Transfer, CopyStep::Anchor, CopyStep::Pause, CopyStep::Pin] {
        engine.store.forget_step(&job.id, step).await?;
    }
    Ok(())
}
