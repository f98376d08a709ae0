//! What a step can use: its plan, the journal, and ways to wait and to report.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use decant_plan::{
    Time,
    finding::Finding,
    receipt::{Check, Receipt},
    words,
};
use serde::{Serialize, de::DeserializeOwned};
use tokio::time::Instant;

use super::Meter;
use crate::{
    Engine, Error, Job, Plan, Result, Topic,
    job::Report,
    now,
    schedule::{Schedule, Window},
};

/// Waiting this long for the same thing makes a job stalled.
pub(super) const STALL_AFTER: Duration = Duration::from_secs(60);
/// And this long makes it fail. It can be resumed.
const GIVE_UP_AFTER: Duration = Duration::from_secs(30 * 60);
const SHORTEST_POLL: Duration = Duration::from_millis(250);
const LONGEST_POLL: Duration = Duration::from_secs(5);

pub(crate) struct JobContext {
    pub engine: Arc<Engine>,
    pub id: String,
    pub plan: Plan,
    pub meter: Arc<Meter>,
    activity: Mutex<Activity>,
    action: tokio::sync::RwLock<()>,
    reported: tokio::sync::Mutex<Report>,
    pub(super) started_at: Time,
    pub(super) schedule: Option<Schedule>,
    /// Until when its work is held back.
    pub(super) held: Mutex<Option<Time>>,
}

/// What the job is waiting for.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Activity {
    pub message: Option<String>,
    pub stalled: bool,
    /// It stands still only because it is the operator's turn.
    pub asks: bool,
}

impl JobContext {
    pub(super) fn new(engine: Arc<Engine>, job: &Job, plan: Plan) -> Self {
        let meter = Arc::new(Meter::after(job.progress.as_ref()));
        let ((activity, action, reported, held), Job { id, started_at, schedule, .. }) =
            (Default::default(), job.clone());
        Self { engine, id, plan, meter, activity, action, reported, started_at, schedule, held }
    }

    pub async fn intent<T: DeserializeOwned>(&self) -> Result<T> {
        self.engine.intent(&self.plan.id).await
    }

    /// Writes a note durably. It must hold no secret.
    pub async fn remember(&self, key: &str, value: &impl Serialize) -> Result<()> {
        self.engine.store.write_note(&self.id, key, serde_json::to_string(value)?).await
    }

    pub async fn recall<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        self.engine.store.note(&self.id, key).await
    }

    pub async fn forget(&self, key: &str) -> Result<()> {
        self.engine.store.forget_note(&self.id, key).await
    }

    /// Says how the job stands. An obstacle makes it stalled, or waiting if that is a mere note. Each new one becomes an event.
    pub async fn report(
        &self,
        message: Option<String>,
        mut obstacles: Vec<Finding>,
        detail: &impl Serialize,
    ) -> Result<()> {
        let mut last = self.reported.lock().await;
        let known = |finding: &Finding| {
            last.obstacles.iter().find(|old| (&old.code, &old.title) == (&finding.code, &finding.title))
        };
        for finding in &mut obstacles {
            finding.since = finding.since.or(known(finding).and_then(|old| old.since)).or(Some(now()));
            if known(finding).is_none() && !last.obstacles.is_empty() {
                self.event(&finding.title).await?;
            }
        }
        let cause = obstacles.first().map(|finding| format!("{}.", finding.title));
        let asks = obstacles.first().is_some_and(|finding| finding.level == decant_plan::finding::Level::Note);
        let report = Report { obstacles, detail: Some(serde_json::to_value(detail)?) };
        if report != *last {
            self.engine.store.set_report(&self.id, &report).await?;
            self.engine.changes.announce(Topic::Job(&self.id));
            *last = report;
        }
        *self.activity() = Activity { stalled: cause.is_some(), asks, message: cause.or(message) };
        Ok(())
    }

    pub async fn event(&self, text: impl AsRef<str>) -> Result<()> {
        self.engine.store.add_event(&self.id, text.as_ref()).await?;
        self.engine.changes.announce(Topic::Job(&self.id));
        Ok(())
    }

    pub async fn file_receipt(&self, checks: Vec<Check>) -> Result<()> {
        self.engine.store.set_receipt(&self.id, &Receipt { checked_at: now(), checks }).await
    }

    /// Holds off a pause or cancel, so that a short action and the note of its result stay together.
    pub async fn uninterrupted(&self) -> tokio::sync::RwLockReadGuard<'_, ()> {
        self.action.read().await
    }

    pub(super) async fn between_actions(&self) -> tokio::sync::RwLockWriteGuard<'_, ()> {
        self.action.write().await
    }

    pub fn window(&self) -> Option<&Window> {
        if let Some(Schedule::Window(window)) = &self.schedule { Some(window) } else { None }
    }

    pub fn is_out_of_hours(&self) -> bool {
        self.schedule.as_ref().is_some_and(|schedule| schedule.opens(now()).is_some())
    }

    /// Comes before each wave of work, and returns once the job's schedule allows it.
    pub async fn await_window(&self) {
        let hold = |until| *self.held.lock().unwrap_or_else(PoisonError::into_inner) = until;
        while let Some(opens) = self.schedule.as_ref().and_then(|schedule| schedule.opens(now())) {
            hold(Some(opens));
            // In short sleeps, since the clock can be set and the machine suspended.
            tokio::time::sleep((opens - now()).to_std().unwrap_or_default().min(LONGEST_POLL)).await;
            self.meter.excuse_idleness();
        }
        hold(None);
    }

    pub fn waiting(&self) -> Waiting<'_> {
        Waiting { job: self, reason: String::new(), since: Instant::now(), nudged: None, stall_after: STALL_AFTER }
    }

    pub(super) fn activity(&self) -> MutexGuard<'_, Activity> {
        self.activity.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Paces a loop that looks at a cluster until something is so, and tells the user what that is.
pub(crate) struct Waiting<'a> {
    job: &'a JobContext,
    reason: String,
    since: Instant,
    nudged: Option<Instant>,
    pub(super) stall_after: Duration,
}

impl Waiting<'_> {
    /// Sleeps before the next look. A new reason counts as progress, so it should name what is left.
    pub async fn because(&mut self, reason: String) -> Result<()> {
        if reason != self.reason {
            (self.reason, self.since) = (reason, Instant::now());
        }
        let waited = self.since.elapsed();
        if waited >= GIVE_UP_AFTER {
            return Err(Error::Failed(format!(
                "Nothing changed for {}. {}",
                words::duration(waited.as_secs()),
                self.reason
            )));
        }
        *self.job.activity() =
            Activity { message: Some(self.reason.clone()), stalled: waited >= self.stall_after, asks: false };
        tokio::time::sleep((waited / 4).clamp(SHORTEST_POLL, LONGEST_POLL)).await;
        Ok(())
    }

    /// As `because`, for a wait whose cause is known. The job is stalled until it reports otherwise.
    pub async fn blame(&mut self, obstacle: Finding) -> Result<()> {
        let reason = format!("{}.", obstacle.title);
        self.job.report(None, vec![obstacle], &()).await?;
        self.stall_after = Duration::ZERO;
        self.because(reason).await
    }

    /// True at first and then once in each period. Pinot loses some requests, which must be sent again.
    pub fn time_to_ask(&mut self, period: Duration) -> bool {
        let due = self.nudged.is_none_or(|last| last.elapsed() >= period);
        if due {
            self.nudged = Some(Instant::now());
        }
        due
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        let mut activity = self.job.activity();
        if activity.message.as_ref() == Some(&self.reason) {
            *activity = Activity::default();
        }
    }
}
