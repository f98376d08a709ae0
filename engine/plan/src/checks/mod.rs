//! Judging that several operations share.

pub mod answers;
pub mod compare;
pub mod consumers;
pub mod definitions;
pub mod instances;
pub mod moves;
pub mod partitions;
pub mod release;
pub mod replicas;
