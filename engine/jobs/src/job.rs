//! A job as pages, the API and the command line see it.

use std::collections::BTreeMap;

use decant_plan::{Time, checks::answers::Probes, finding::Finding, key::Key, receipt::Receipt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Caller;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum JobState {
    Running,
    /// Waiting for its time, or for its window to open.
    Scheduled,
    /// It is the operator's turn.
    Waiting,
    /// Still trying, but nothing has moved for a while.
    Stalled,
    Paused,
    /// A fresh look showed the intended state.
    Verified,
    /// Every step ran, but a needed check could not be made.
    Unverified,
    Failed,
    Cancelled,
}

impl JobState {
    pub const ALL: [Self; 9] = [
        Self::Running,
        Self::Waiting,
        Self::Scheduled,
        Self::Stalled,
        Self::Paused,
        Self::Verified,
        Self::Unverified,
        Self::Failed,
        Self::Cancelled,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Scheduled => "scheduled",
            Self::Waiting => "waiting",
            Self::Stalled => "stalled",
            Self::Paused => "paused",
            Self::Verified => "verified",
            Self::Unverified => "unverified",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }

    pub fn parse(text: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|state| state.as_str().eq_ignore_ascii_case(text.trim()))
    }

    /// The runner is working on it.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Running | Self::Waiting | Self::Scheduled | Self::Stalled)
    }

    /// It has not ended, and so holds its locks.
    pub fn is_open(self) -> bool {
        self.is_active() || self == Self::Paused
    }

    pub fn can_resume(self) -> bool {
        matches!(self, Self::Paused | Self::Failed | Self::Unverified)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Job {
    pub id: String,
    pub plan_id: String,
    pub operation: String,
    pub title: String,
    pub state: JobState,
    pub clusters: Vec<String>,
    pub started_by: Caller,
    pub started_at: Time,
    pub finished_at: Option<Time>,
    pub schedule: Option<crate::schedule::Schedule>,
    /// What it is waiting for, or why it stopped.
    pub message: Option<String>,
    /// What stands in its way now, then the findings of its plan.
    pub findings: Vec<Finding>,
    /// The operation's own account of how it stands.
    pub detail: Option<serde_json::Value>,
    pub steps: Vec<StepRecord>,
    pub progress: Option<Progress>,
    /// How the queries went that it asked of its tables while it worked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probes: Option<Probes>,
    pub receipt: Option<Receipt>,
}

impl Job {
    /// The findings that the job made itself, while they still matter.
    pub fn obstacles(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.since.is_some())
    }

    pub fn detail<D: serde::de::DeserializeOwned>(&self) -> Option<D> {
        D::deserialize(self.detail.as_ref()?).ok()
    }

    pub fn current_step(&self) -> Option<&StepRecord> {
        self.steps.iter().find(|step| step.state != StepState::Done)
    }

    /// Whether its plan has this step at all.
    pub fn has_step(&self, step: impl Key) -> bool {
        self.state_of(step).is_some()
    }

    pub fn has_begun(&self, step: impl Key) -> bool {
        matches!(self.state_of(step), Some(StepState::Begun | StepState::Done))
    }

    pub fn has_done(&self, step: impl Key) -> bool {
        self.state_of(step) == Some(StepState::Done)
    }

    fn state_of(&self, step: impl Key) -> Option<StepState> {
        let key = step.text();
        self.steps.iter().find(|record| record.key == key).map(|record| record.state)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepState {
    Waiting,
    Begun,
    Done,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StepRecord {
    pub key: String,
    pub title: String,
    pub state: StepState,
    pub started_at: Option<Time>,
    pub finished_at: Option<Time>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Progress {
    /// What is counted, such as "segment".
    pub unit: String,
    pub done: u64,
    pub total: u64,
    /// Moved so far.
    pub bytes: u64,
    /// Recent while the work goes on, and the average once it is done.
    pub bytes_per_second: Option<u64>,
    /// Absent when there is no recent progress to judge by.
    pub seconds_left: Option<u64>,
    /// What else the operation charts.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub figures: BTreeMap<String, u64>,
}

/// What a job says about itself as it runs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Report {
    pub obstacles: Vec<Finding>,
    pub detail: Option<serde_json::Value>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Sample {
    pub at: Time,
    pub progress: Progress,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    pub at: Time,
    pub text: String,
}

#[derive(Debug, Clone, Default)]
pub struct JobFilter {
    pub state: Option<JobState>,
    pub operation: Option<String>,
    pub cluster: Option<String>,
    /// Part of the title or the id.
    pub text: Option<String>,
    /// Only jobs older than this one.
    pub before: Option<String>,
    pub limit: Option<u32>,
}
