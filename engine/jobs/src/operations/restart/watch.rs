//! How near each instance of a wave has come to serving, and since when.

use std::{cmp::Reverse, collections::HashMap, time::Duration};

use decant_plan::{
    checks::instances::ready::Readiness,
    finding::{Code, Finding},
    operations::restart::RestartRemedy,
    receipt::Outcome,
    words::duration,
};
use tokio::time::Instant;

use crate::kit::instances::Follower;

/// A sign that cannot be read holds an instance up for this long, and then leaves the job unverified.
const DOUBT_FOR: Duration = Duration::from_secs(30);

/// What an instance is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    Untouched,
    Stopping,
    Down,
    Unclear,
    Loading,
    CatchingUp,
    Joining,
}

/// What is known of a wave only for as long as the step runs.
#[derive(Default)]
pub(super) struct Watches {
    pub safe_at: Option<Instant>,
    /// What keeps the restarter from being asked, or from acting.
    pub obstacle: Option<Finding>,
    /// When each command that was cut off from the job was last seen to run.
    pub commands: HashMap<String, Instant>,
    by_instance: HashMap<String, Watch>,
}

pub(super) struct Watch {
    /// The process that the rest is about.
    pub session: Option<String>,
    /// The nearest that the instance has come, and since when. A process that keeps dying comes no nearer.
    nearest: (Stage, Reverse<u64>),
    pub since: Instant,
    pub stage: Stage,
    pub reason: String,
    /// Since when no sign has been against it.
    pub clear_since: Option<Instant>,
    /// Once it has loaded its replicas, with the time of that.
    pub follower: Option<(Follower, Instant)>,
}

impl Watches {
    pub fn of(&mut self, id: &str) -> &mut Watch {
        self.by_instance.entry(id.to_owned()).or_insert_with(|| Watch {
            session: None,
            nearest: (Stage::Untouched, Reverse(0)),
            since: Instant::now(),
            stage: Stage::Untouched,
            reason: String::new(),
            clear_since: None,
            follower: None,
        })
    }
}

impl Watch {
    pub fn note(&mut self, stage: Stage, remaining: u64, reason: impl Into<String>) {
        if (stage, Reverse(remaining)) > self.nearest {
            self.nearest = (stage, Reverse(remaining));
            self.since = Instant::now();
        }
        self.stage = stage;
        self.reason = reason.into();
    }

    /// Returns whether the signs let the instance go on.
    pub fn judge(&mut self, stage: Stage, readiness: &Readiness) -> bool {
        if let Some(reason) = readiness.first(Outcome::Failed) {
            self.clear_since = None;
            self.note(stage, readiness.remaining, reason);
            return false;
        }
        let clear_for = self.clear_since.get_or_insert_with(Instant::now).elapsed();
        self.note(stage, 0, readiness.first(Outcome::Unknown).unwrap_or_default());
        readiness.is_ready() || clear_for >= DOUBT_FOR
    }
}

pub(super) fn slow(code: Code, id: &str, watch: &Watch, waited: Duration) -> Finding {
    let waited = duration(waited.as_secs());
    let title = match watch.stage {
        Stage::Untouched | Stage::Stopping => format!("{id} has not stopped in {waited}"),
        Stage::Down | Stage::Unclear => format!("{id} has not returned in {waited}"),
        _ => format!("{id} has come no nearer to serving in {waited}"),
    };
    let finding =
        if code == Code::RestartFailed { Finding::blocker(code, title) } else { Finding::warning(code, title) };
    let cause = if watch.reason.is_empty() { "The restarter has not finished" } else { &watch.reason };
    let finding = finding.because(format!("{}.", cause.trim_end_matches('.'))).about([id]);
    match watch.stage {
        Stage::Joining => finding.offering(RestartRemedy::GoOn, "Go on anyway"),
        Stage::CatchingUp | Stage::Loading => finding
            .remedy("Look at its log. If it gets queries as it is, their answers may be short.")
            .offering(RestartRemedy::RouteAnyway, "Put it back anyway"),
        _ => finding.remedy("Look at its log. No other wave begins meanwhile."),
    }
}
