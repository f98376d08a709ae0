//! Keeps a running job's record up to date: its progress, and what it is waiting for.

use std::time::Duration;

use decant_plan::words;
use tokio::{sync::Notify, time::Instant};

use super::{JobContext, context::Activity, waiting::STALL_AFTER};
use crate::{AlertKind, JobState, Progress, Result, Topic};

const REPORT_EVERY: Duration = Duration::from_millis(500);
/// A job that stalls again and again raises one alert in this time.
const ALERT_EVERY: Duration = Duration::from_secs(15 * 60);
/// Samples thin out as a job ages, so that one of days still has only some hundreds.
const SAMPLES_PER_DOUBLING: u32 = 50;

fn is_due(since_last_sample: Duration, age: Duration) -> bool {
    since_last_sample >= age / SAMPLES_PER_DOUBLING
}

/// The one sampler of a job, however many pages watch it.
pub(super) struct Reporter<'a> {
    job: &'a JobContext,
    state: JobState,
    activity: Option<Activity>,
    progress: Option<Progress>,
    sampled: Option<(Instant, Progress)>,
    alerted: Option<Instant>,
}

impl<'a> Reporter<'a> {
    pub fn new(job: &'a JobContext) -> Self {
        Self { job, state: JobState::Running, activity: None, progress: None, sampled: None, alerted: None }
    }

    pub async fn run_until(mut self, finished: &Notify) {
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
        let held = self.job.held_until();
        if let Some(opens) = held {
            activity = Activity {
                message: Some(format!("It goes on at {}.", opens.format("%a %-d %b %R UTC"))),
                ..Activity::default()
            };
        }
        if Some(&activity) == self.activity.as_ref() {
            return Ok(());
        }
        let engine = &self.job.engine;
        let id = &self.job.id;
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
        if state == self.state {
            engine.changes.announce(Topic::Job(id));
        } else if state == JobState::Running {
            engine.record_state_change(id, "Moving again").await?;
        } else {
            let event = format!("{}: {}", words::capitalised(state.as_str()), message.unwrap_or_default());
            engine.record_state_change(id, &event).await?;
        }
        self.state = state;
        self.activity = Some(activity);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_of_two_days_keeps_a_few_hundred_samples() {
        let mut samples = 0;
        let mut last = Duration::ZERO;
        for age in (1..=48 * 3600 * 2).map(|tick| REPORT_EVERY * tick) {
            if is_due(age - last, age) {
                samples += 1;
                last = age;
            }
        }
        assert!((300..600).contains(&samples), "{samples}");
    }
}
