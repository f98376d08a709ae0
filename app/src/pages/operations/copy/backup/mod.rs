//! Snapshots and recoveries: a cluster's page of them, and their plans.

mod page;
mod recover;
mod snapshot;
