//! A planner for each operation. Nothing else in this crate imports one, and none imports another.

pub mod check;
pub mod compare;
pub mod copy;
pub mod rebalance;
pub mod refresh;
pub mod repair;
pub mod replace;
pub mod restart;
pub mod tiers;
