//! The islands that belong to one operation.

pub mod tiers;
