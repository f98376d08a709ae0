//! The controller's REST interface, by subject.

mod admission;
mod cluster;
mod consumption;
mod logical;
mod processes;
mod rebalance;
mod rebuild;
mod records;
mod refresh;
pub(crate) mod rejection;
mod repair;
mod replace;
mod segments;
mod tables;
mod tiers;
mod znodes;

pub use consumption::Consumption;
pub use rebalance::Launch;
pub use rebuild::RebuildRound;
pub use records::SegmentNotes;
pub use refresh::{Reload, ReplicaError};
pub use segments::{Archive, Upload};
