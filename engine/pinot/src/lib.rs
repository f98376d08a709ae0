//! Everything that speaks to a cluster. Only this crate knows Pinot's wire formats.
//!
//! Every call is bounded in time and size, and every error text has been masked.

mod addresses;
pub mod archive;
mod archive_store;
mod brokers;
mod client;
mod clues;
mod controller;
mod error;
pub mod feed;
mod fingerprint;
mod gather;
mod http;
mod kafka;
mod kubernetes;
mod membership;
pub mod predownload;
pub mod probe;
mod query;
mod rows;
mod servers;
mod shape;
mod sql;
#[cfg(test)]
mod stand_in;
mod throttle;
mod write_gate;
mod zookeeper;

pub use archive_store::{ArchiveStore, ListedFile, free_space};
pub use brokers::RoutingQuestion;
pub use controller::{Archive, Consumption, Launch, RebuildRound, Reload, ReplicaError, SegmentNotes, Upload};
pub use error::{PinotError, Result};
pub use http::{Authorization, Connection, Pinot};
pub use kafka::StreamQuestion;
pub use kubernetes::{Eviction, Kubernetes, KubernetesAccess};
pub use rows::{Rows, SEGMENTS_PER_QUERY};
pub use throttle::Throttle;
pub use write_gate::WriteGate;
pub use zookeeper::ZooKeeperAccess;
