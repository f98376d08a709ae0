//! What a step can use: its plan, its journal, its schedule, and ways to report.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use decant_plan::{
    Time,
    finding::{Finding, Level},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::{
    sync::{RwLock, RwLockReadGuard, RwLockWriteGuard},
    time::Instant,
};

use super::{Journal, Meter, waiting::LONGEST_POLL};
use crate::{
    Engine, Error, Plan, Result, Topic,
    job::Report,
    now,
    schedule::{Schedule, Window},
};

pub(crate) struct JobContext {
    pub engine: Arc<Engine>,
    pub id: String,
    pub plan: Plan,
    pub journal: Journal,
    pub meter: Arc<Meter>,
    pub(super) started_at: Time,
    pub(super) schedule: Option<Schedule>,
    activity: Mutex<Activity>,
    hold: Mutex<Hold>,
    /// Read while an action must not be cut off, and written to stop the job.
    actions: Arc<RwLock<()>>,
    reported: tokio::sync::Mutex<Report>,
}

/// What the job is waiting for.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Activity {
    pub message: Option<String>,
    pub stalled: bool,
    /// It stands still only because it is the operator's turn.
    pub asks: bool,
}

/// How the job's schedule holds its work back.
#[derive(Default)]
struct Hold {
    until: Option<Time>,
    last_at: Option<Instant>,
}

impl JobContext {
    pub(super) async fn load(engine: Arc<Engine>, id: &str, actions: Arc<RwLock<()>>) -> Result<Self> {
        let job = engine.job(id).await?;
        let obstacles = job.obstacles().cloned().collect();
        Ok(Self {
            plan: engine.plan(&job.plan_id).await?,
            journal: engine.journal(id),
            meter: Arc::new(Meter::after(job.progress.as_ref())),
            engine,
            id: job.id,
            started_at: job.started_at,
            schedule: job.schedule,
            activity: Mutex::default(),
            hold: Mutex::default(),
            actions,
            reported: Report { obstacles, detail: job.detail }.into(),
        })
    }

    pub async fn intent<T: DeserializeOwned>(&self) -> Result<T> {
        self.engine.intent(&self.plan.id).await
    }

    /// Says how the job stands. An obstacle makes it stalled, or waiting if that is a mere note.
    pub async fn report(
        &self,
        message: Option<String>,
        obstacles: Vec<Finding>,
        detail: &impl Serialize,
    ) -> Result<()> {
        self.record_report(message, obstacles, Some(serde_json::to_value(detail)?)).await
    }

    /// As `report`, and the job's detail stays as it is.
    pub async fn report_obstacles(&self, obstacles: Vec<Finding>) -> Result<()> {
        self.record_report(None, obstacles, None).await
    }

    /// Puts the findings on the job's page, and returns the error with which the step stops.
    pub async fn halt(&self, findings: Vec<Finding>) -> Error {
        let titles: Vec<String> = findings.iter().map(|finding| format!("{}.", finding.title)).collect();
        match self.report_obstacles(findings).await {
            Ok(()) => Error::Failed(titles.join(" ")),
            Err(error) => error,
        }
    }

    async fn record_report(
        &self,
        message: Option<String>,
        mut obstacles: Vec<Finding>,
        detail: Option<Value>,
    ) -> Result<()> {
        let mut last = self.reported.lock().await;
        for finding in &mut obstacles {
            let known = last.obstacles.iter().find(|old| old.code == finding.code && old.title == finding.title);
            finding.since = finding.since.or(known.and_then(|old| old.since)).or(Some(now()));
            // The first obstacle changes the job's state, which is an event already.
            if known.is_none() && !last.obstacles.is_empty() {
                self.event(&finding.title).await?;
            }
        }
        let cause = obstacles.first().map(|finding| format!("{}.", finding.title));
        let asks = obstacles.first().is_some_and(|finding| finding.level == Level::Note);
        let report = Report { obstacles, detail: detail.or_else(|| last.detail.clone()) };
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

    /// Holds off a pause or cancel, so that a short action and the note of its result stay together.
    pub async fn uninterrupted(&self) -> RwLockReadGuard<'_, ()> {
        self.actions.read().await
    }

    /// Returns once no such action is under way, and lets none begin.
    pub async fn between_actions(&self) -> RwLockWriteGuard<'_, ()> {
        self.actions.write().await
    }

    pub fn is_stalled(&self) -> bool {
        self.activity().stalled
    }

    pub fn window(&self) -> Option<&Window> {
        if let Some(Schedule::Window(window)) = &self.schedule { Some(window) } else { None }
    }

    pub fn is_out_of_hours(&self) -> bool {
        self.opens().is_some()
    }

    /// When the schedule next allows work, unless it does now.
    fn opens(&self) -> Option<Time> {
        self.schedule.as_ref()?.opens(now())
    }

    /// Comes before each wave of work, and returns once the job's schedule allows it.
    pub async fn await_window(&self) {
        while let Some(opens) = self.opens() {
            self.hold().until = Some(opens);
            // In short sleeps, since the clock can be set and the machine suspended.
            tokio::time::sleep((opens - now()).to_std().unwrap_or_default().min(LONGEST_POLL)).await;
            self.hold().last_at = Some(Instant::now());
            self.meter.excuse_idleness();
        }
        self.hold().until = None;
    }

    pub(super) fn held_until(&self) -> Option<Time> {
        self.hold().until
    }

    pub(super) fn last_held(&self) -> Option<Instant> {
        self.hold().last_at
    }

    fn hold(&self) -> MutexGuard<'_, Hold> {
        self.hold.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn activity(&self) -> MutexGuard<'_, Activity> {
        self.activity.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
