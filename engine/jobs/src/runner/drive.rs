//! Takes one job through its steps, and keeps its record up to date meanwhile.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use decant_plan::{receipt::Outcome, words};
use futures::FutureExt;
use tokio::time::Instant;

use super::{
    JobContext,
    context::{Activity, STALL_AFTER},
};
use crate::{AlertKind, Error, JobState, Progress, Result, StepState, Topic, operation::Operation};

const REPORT_EVERY: Duration = Duration::from_millis(500);
/// A step that keeps being disturbed is stalled sooner than one that merely waits.
const DISTURBED_STALL_AFTER: Duration = Duration::from_secs(5);
/// A job that stalls again and again raises one alert in this time.
const ALERT_EVERY: Duration = Duration::from_secs(15 * 60);
/// Samples thin out as a job ages, so that one of days still has only some hundreds.
const SAMPLES_PER_DOUBLING: u32 = 50;

pub(super) async fn to_its_end(job: Arc<JobContext>) {
    let finished = tokio::sync::Notify::new();
    let steps = async {
        let outcome = AssertUnwindSafe(take_steps(&job)).catch_unwind().await;
        finished.notify_one();
        outcome.unwrap_or_else(|_| Err(Error::Failed("Decant hit a bug. Its log has the details.".to_owned())))
    };
    let (outcome, ()) = tokio::join!(steps, Reporter::new(&job).run_until(&finished));
    let (state, message) = match outcome {
        Ok(end) => end,
        Err(error) => (JobState::Failed, Some(after_failure(&job, error).await)),
    };
    let event = match (state, &message) {
        (JobState::Failed, Some(why)) => format!("Failed: {why}"),
        (_, Some(why)) => why.clone(),
        (_, None) => "Verified".to_owned(),
    };
    let engine = &job.engine;
    let alert = match state {
        JobState::Verified => AlertKind::Verified,
        JobState::Unverified => AlertKind::Unverified,
        _ => AlertKind::Failed,
    };
    let recorded = async {
        // First, so that a kill in between repeats the alert and does not lose it.
        engine.raise(alert, &job.plan, Some(&job.id), message.clone()).await?;
        engine
            .store
            .set_state(&job.id, state, message.as_deref())
            .await
            .and(engine.record_state_change(&job.id, &event).await)
    };
    if let Err(error) = recorded.await {
        tracing::error!(job = job.id, "The job's end could not be recorded, so it resumes at the next start. {error}");
    }
}

/// Returns the job's last message.
async fn after_failure(job: &JobContext, error: Error) -> String {
    let engine = &job.engine;
    let left =
        async { engine.operation(&job.plan.operation)?.after_failure(engine, &engine.job(&job.id).await?).await };
    match left.await.unwrap_or_else(|second| Some(second.to_string())) {
        Some(left) => format!("{}. {left}", error.to_string().trim_end_matches('.')),
        None => error.to_string(),
    }
}

async fn take_steps(job: &JobContext) -> Result<(JobState, Option<String>)> {
    let (engine, store) = (&job.engine, &job.engine.store);
    let operation = engine.operation(&job.plan.operation)?;
    let steps = engine.job(&job.id).await?.steps;
    let (last, earlier) = steps.split_last().ok_or_else(|| Error::Failed("The plan has no steps.".to_owned()))?;
    if job.schedule.is_some() && steps.iter().all(|step| step.state == StepState::Waiting) {
        job.await_window().await;
        // The plan may have waited for days.
        engine.recheck(&job.plan).await?;
    }
    for step in earlier.iter().filter(|step| step.state != StepState::Done) {
        take_step(job, operation.as_ref(), &step.key).await?;
        store.finish_step(&job.id, &step.key).await?;
    }
    // The last step counts as done only with a clean receipt, so resuming an unverified job verifies it again.
    take_step(job, operation.as_ref(), &last.key).await?;
    let receipt =
        engine.job(&job.id).await?.receipt.ok_or_else(|| Error::Failed("The job filed no receipt.".to_owned()))?;
    let named = |outcome| words::list(receipt.with(outcome).map(|check| words::uncapitalised(&check.name)));
    Ok(match receipt.verdict() {
        Outcome::Passed => store.finish_step(&job.id, &last.key).await.map(|()| (JobState::Verified, None))?,
        Outcome::Failed => {
            (JobState::Failed, Some(format!("Verification found a difference in {}.", named(Outcome::Failed))))
        }
        _ => (
            JobState::Unverified,
            Some(format!("Every step ran, but Decant could not check {}.", named(Outcome::Unknown))),
        ),
    })
}

async fn take_step(job: &JobContext, operation: &dyn Operation, key: &str) -> Result<()> {
    job.engine.store.begin_step(&job.id, key).await?;
    job.engine.changes.announce(Topic::Job(&job.id));
    let mut disturbed = None;
    loop {
        let before = job.meter.read().map(|progress| progress.done);
        let error = match operation.run(job, key).await {
            Err(error) if error.is_transient() => error,
            ended => return ended,
        };
        if job.meter.read().map(|progress| progress.done) != before {
            disturbed = None;
        }
        // The first cause stands for the whole disturbance, so that changing error texts cannot pass for progress.
        let (waiting, reason) = match &mut disturbed {
            Some(known) => known,
            None => {
                job.event(format!("Trying again: {error}")).await?;
                disturbed.insert((job.waiting(), format!("{error} Decant keeps trying.")))
            }
        };
        waiting.stall_after = DISTURBED_STALL_AFTER;
        waiting.because(reason.clone()).await?;
    }
}

fn is_due(since_last_sample: Duration, age: Duration) -> bool {
    since_last_sample >= age / SAMPLES_PER_DOUBLING
}

/// The one sampler of a job, however many pages watch it.
struct Reporter<'a> {
    job: &'a JobContext,
    state: JobState,
    activity: Option<Activity>,
    progress: Option<Progress>,
    sampled: Option<(Instant, Progress)>,
    alerted: Option<Instant>,
}

impl<'a> Reporter<'a> {
    fn new(job: &'a JobContext) -> Self {
        Self { job, state: JobState::Running, activity: None, progress: None, sampled: None, alerted: None }
    }

    async fn run_until(mut self, finished: &tokio::sync::Notify) {
        loop {
            let last = tokio::time::timeout(REPORT_EVERY, finished.notified()).await.is_ok();
            if let Err(error) = self.report_progress(last).await.and(self.report_activity().await) {
                tracing::warn!(job = self.job.id, "Progress could not be recorded. {error}");
            }
            if last {
                return;
            }
        }
    }

    async fn report_progress(&mut self, last: bool) -> Result<()> {
        let Some(progress) = self.job.meter.read() else { return Ok(()) };
        let age = (crate::now() - self.job.started_at).to_std().unwrap_or_default();
        let as_sample = self.sampled.as_ref().is_none_or(|(at, sample)| {
            let differs = (sample.done, sample.total, sample.bytes, &sample.figures)
                != (progress.done, progress.total, progress.bytes, &progress.figures);
            differs
                && (last
                    || (progress.done == progress.total && sample.done < sample.total)
                    || is_due(at.elapsed(), age))
        });
        if !as_sample && Some(&progress) == self.progress.as_ref() {
            return Ok(());
        }
        self.job.engine.store.set_progress(&self.job.id, &progress, as_sample).await?;
        if as_sample {
            self.sampled = Some((Instant::now(), progress.clone()));
        }
        self.progress = Some(progress);
        self.job.engine.changes.announce(Topic::Job(&self.job.id));
        Ok(())
    }

    async fn report_activity(&mut self) -> Result<()> {
        let mut activity = self.job.activity().clone();
        if activity.message.is_none() && self.job.meter.idle() >= STALL_AFTER {
            activity = Activity {
                message: Some("No data has moved for over a minute.".to_owned()),
                stalled: true,
                asks: false,
            };
        }
        let held = *self.job.held.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        if let Some(opens) = held {
            activity = Activity {
                message: Some(format!("It goes on at {}.", opens.format("%a %-d %b %R UTC"))),
                ..Activity::default()
            };
        }
        if Some(&activity) == self.activity.as_ref() {
            return Ok(());
        }
        let (engine, id) = (&self.job.engine, &self.job.id);
        let state = match (held, activity.stalled) {
            (Some(_), _) => JobState::Scheduled,
            (None, true) if activity.asks => JobState::Waiting,
            (None, true) => JobState::Stalled,
            (None, false) => JobState::Running,
        };
        let message = activity.message.as_deref();
        engine.store.set_state(id, state, message).await?;
        if state == JobState::Stalled
            && self.state != state
            && self.alerted.is_none_or(|at| at.elapsed() >= ALERT_EVERY)
        {
            engine.raise(AlertKind::Stalled, &self.job.plan, Some(id), activity.message.clone()).await?;
            self.alerted = Some(Instant::now());
        }
        match (std::mem::replace(&mut self.state, state), state) {
            (before, now) if before == now => engine.changes.announce(Topic::Job(id)),
            (_, JobState::Running) => engine.record_state_change(id, "Moving again").await?,
            _ => {
                engine
                    .record_state_change(
                        id,
                        &format!("{}: {}", words::capitalised(state.as_str()), message.unwrap_or_default()),
                    )
                    .await?
            }
        }
        self.activity = Some(activity);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_of_two_days_keeps_a_few_hundred_samples() {
        let (mut samples, mut last) = (0, Duration::ZERO);
        for age in (1..=48 * 3600 * 2).map(|tick| REPORT_EVERY * tick) {
            if is_due(age - last, age) {
                (samples, last) = (samples + 1, age);
            }
        }
        assert!((300..600).contains(&samples), "{samples}");
    }
}
