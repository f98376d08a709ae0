//! The engine behind every page, API route and command: clusters, plans, and jobs that survive a restart.

mod caller;
mod changes;
mod clusters;
mod compare;
pub mod copy;
mod engine;
mod error;
mod job;
mod operation;
mod plans;
mod pulse;
pub mod rebalance;
pub mod refresh;
pub mod replace;
mod routine;
mod runner;
pub mod schedule;
mod shares;
mod status;
mod store;
pub mod tiers;
pub mod undo;
mod vault;
mod watcher;

pub use caller::{Caller, Door};
pub use changes::{Changes, Topic};
pub use clusters::{Cluster, ClusterInput, Credentials, Secret};
pub use decant_pinot::{Authorization, Connection, ZooKeeperAccess, predownload, probe};
pub use engine::{Engine, EngineSettings};
pub use error::{Error, Result};
pub use job::{Event, Job, JobFilter, JobState, Progress, Sample, StepRecord, StepState};
pub use plans::{Consent, Plan, new_id};
pub use routine::Routine;
pub use shares::Share;
pub use status::Sighted;
pub use vault::KEY_VARIABLE;
pub use watcher::{SegmentDetail, Sight};

/// The present, to the millisecond that the store keeps.
pub fn now() -> decant_plan::Time {
    chrono::SubsecRound::trunc_subsecs(chrono::Utc::now(), 3)
}
