//! Judging that several operations share.

pub mod answers;
pub mod compare;
pub mod consumers;
pub mod definitions;
pub mod incidents;
pub mod instances;
pub mod integrity;
pub mod moves;
pub mod partitions;
pub mod release;
pub mod replicas;
pub mod snapshots;
