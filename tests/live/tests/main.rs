//! The `decant` binary against real Pinot clusters.

mod compare;
mod connecting;
mod copy_choices;
mod copy_drift;
mod copy_fault_suite;
mod copy_faults;
mod copy_kinds;
mod copy_streams;
mod copy_ways;
mod migration;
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
