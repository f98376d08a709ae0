//! The engine behind every page, API route and command: clusters, plans, and jobs that survive a restart.

mod accounts;
mod alerts;
mod approvals;
mod audit;
mod caller;
mod changes;
mod clusters;
mod compare;
pub mod copy;
mod data;
mod engine;
mod error;
mod expiry;
mod job;
mod kit;
mod operation;
mod operations;
mod plans;
mod pulse;
pub mod rebalance;
pub mod refresh;
pub mod replace;
mod retention;
mod role;
mod routine;
mod runner;
pub mod schedule;
mod shares;
mod status;
mod store;
pub mod tiers;
mod vault;
mod watcher;

pub use accounts::{Account, Accounts, ApiToken, SESSION_LIFE, SHORTEST_PASSWORD};
pub use alerts::{Alert, AlertKind};
pub use approvals::{Approval, Signature};
pub use audit::{Action, AuditEntry, AuditFilter, MOST_AUDIT_ENTRIES};
pub use caller::{Caller, Door};
pub use changes::{Changes, Topic};
pub use clusters::{Cluster, ClusterInput, Credentials, Mode, Secret};
pub use data::{DataDirectory, Restored};
pub use decant_pinot::{Authorization, Connection, ZooKeeperAccess, predownload, probe};
pub use engine::{Engine, EngineSettings};
pub use error::{Error, Result};
pub use expiry::parse_expiry;
pub use job::{Event, Job, JobFilter, JobState, Progress, Sample, StepRecord, StepState};
pub use kit::replicas::{BYTES_LEFT, FEWEST_SERVING};
pub use plans::{Consent, Plan, new_id};
pub use retention::{ALERT_LIFE, Retention};
pub use role::Role;
pub use routine::Routine;
pub use shares::Share;
pub use status::Sighted;
pub use vault::KEY_VARIABLE;
pub use watcher::{SegmentDetail, Sight};

/// The present, to the millisecond that the store keeps.
pub fn now() -> decant_plan::Time {
    chrono::SubsecRound::trunc_subsecs(chrono::Utc::now(), 3)
}
