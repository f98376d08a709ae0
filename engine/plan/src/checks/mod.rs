//! Judging that several operations share.

pub mod instances;
pub mod moves;
