//! The engine behind every page, API route and command: clusters, plans, and jobs that survive a restart.

mod alerts;
mod changes;
mod clusters;
mod data;
mod engine;
mod error;
mod incidents;
mod job;
mod kit;
pub mod operations;
mod plans;
mod pulse;
mod restarters;
mod retention;
mod routine;
mod runner;
pub mod schedule;
mod snapshots;
mod status;
mod store;
mod team;
mod vault;
mod watcher;

pub use alerts::{Alert, AlertKind, AlertSubject};
pub use changes::{Changes, Topic};
pub use clusters::{Cluster, ClusterInput, Credentials, Mode, Secret};
pub use data::{DataDirectory, Restored};
pub use decant_pinot::{Authorization, Connection, KubernetesAccess, ZooKeeperAccess, predownload, probe};
pub use engine::{Engine, EngineSettings};
pub use error::{Error, Result};
pub use incidents::{Answer, Incidents, PAST_INCIDENTS_A_PAGE, parse_hold};
pub use job::{Event, Job, JobFilter, JobState, Progress, Sample, StepRecord, StepState};
pub use kit::replicas::{BYTES_LEFT, FEWEST_SERVING};
pub use kit::stores::{ListedSnapshot, SnapshotList, StoreSettings};
pub use plans::{Consent, Plan, new_id};
pub use restarters::{RestartWay, Restarter};
pub use retention::{ALERT_LIFETIME, Retention};
pub use routine::Routine;
pub use runner::Named;
pub use status::Observed;
pub use team::{
    accounts::{Account, Accounts, ApiToken, SESSION_LIFETIME, SHORTEST_PASSWORD},
    approvals::{Approval, Signature},
    audit::{Action, AuditEntry, AuditFilter, MOST_AUDIT_ENTRIES},
    caller::{Caller, Channel},
    expiry::parse_expiry,
    role::Role,
    shares::Share,
};
pub use vault::KEY_VARIABLE;
pub use watcher::{ClusterView, SegmentDetail};

/// The present, to the millisecond that the store keeps.
pub fn now() -> decant_plan::Time {
    chrono::SubsecRound::trunc_subsecs(chrono::Utc::now(), 3)
}
