//! Takes one job through its steps, up to its receipt.

use std::time::Duration;

use decant_plan::{picture::Reach, receipt::Receipt};

use super::{AnyOperation, JobContext, waiting::Waiting};
use crate::{Error, Result, StepState, Topic, now};

/// A step that keeps being disturbed is stalled sooner than one that merely waits.
const DISTURBED_STALL_AFTER: Duration = Duration::from_secs(5);

pub(super) async fn take_all(job: &JobContext) -> Result<Receipt> {
    let engine = &job.engine;
    let operation = engine.operation(&job.plan.operation)?;
    let steps = engine.job(&job.id).await?.steps;
    let Some((verification, earlier)) = steps.split_last() else {
        return Err(Error::Failed("The plan has no steps.".to_owned()));
    };
    if job.schedule.is_some() && steps.iter().all(|step| step.state == StepState::Waiting) {
        job.await_window().await;
        await_pictures(job).await?;
        // The plan may have waited for days.
        engine.recheck(&job.plan).await?;
    }
    for step in earlier.iter().filter(|step| step.state != StepState::Done) {
        persist(job, &step.key, || attempt(job, operation.as_ref(), &step.key)).await?;
        engine.store.finish_step(&job.id, &step.key).await?;
    }
    let checks = persist(job, &verification.key, || operation.verify(job)).await?;
    let receipt = Receipt { checked_at: now(), checks };
    engine.store.set_receipt(&job.id, &receipt).await?;
    Ok(receipt)
}

async fn attempt(job: &JobContext, operation: &dyn AnyOperation, step: &str) -> Result<()> {
    let obstacles = operation.precondition(job, step).await?;
    if !obstacles.is_empty() {
        return Err(job.halt(obstacles).await);
    }
    operation.run(job, step).await
}

/// Journals a step, and repeats it for as long as it is only disturbed.
async fn persist<T, Attempt>(job: &JobContext, step: &str, attempt: impl Fn() -> Attempt) -> Result<T>
where
    Attempt: Future<Output = Result<T>>,
{
    job.engine.store.begin_step(&job.id, step).await?;
    job.engine.changes.announce(Topic::Job(&job.id));
    let mut disturbance: Option<Waiting> = None;
    loop {
        await_pictures(job).await?;
        let error = match attempt().await {
            Err(error) if error.is_transient() => error,
            ended => return ended,
        };
        if disturbance.is_none() {
            job.event(format!("Trying again: {error}")).await?;
        }
        let waiting = disturbance.get_or_insert_with(|| job.waiting());
        waiting.stall_after = DISTURBED_STALL_AFTER;
        if let Some(progress) = job.meter.read() {
            waiting.remaining(progress.total.saturating_sub(progress.done));
        }
        waiting.because(format!("{error} Decant keeps trying.")).await?;
    }
}

/// A picture is empty until its first read has ended: after a restart, or a change of the cluster's connection.
async fn await_pictures(job: &JobContext) -> Result<()> {
    let mut waiting = job.waiting();
    for cluster in &job.plan.review.clusters {
        // A step that needs a cluster which has been removed says so itself.
        while job.engine.watcher(cluster).await.is_ok() && job.engine.reach(cluster) == Reach::Loading {
            waiting.because(format!("Reading the state of {cluster}.")).await?;
        }
    }
    Ok(())
}
