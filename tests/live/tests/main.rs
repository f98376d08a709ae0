//! The `decant` binary against real Pinot clusters.

mod connecting;
mod copy_choices;
mod copy_faults;
mod copy_kinds;
mod picture;
mod picture_access;
mod planning;
mod predownload;
mod rebalance;
mod rebalance_stalls;
mod rebalance_steps;
mod refresh;
mod refresh_rebuilds;
mod replace;
mod schedule;
mod share;
mod tiers;
mod undo;
