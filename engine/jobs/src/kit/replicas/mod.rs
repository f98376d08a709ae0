//! Awaits, resets and moves replicas, says why they stand still, and verifies where they ended.
//!
//! Every `table` here is a name with its type.

mod board;
mod diagnose;
mod launch;
mod mover;
mod moving;
pub(crate) mod notes;
pub(crate) mod reload;
mod remedy;
mod serving;
mod stop;
mod verify;

pub(crate) use board::report_reloads;
pub use board::{BYTES_LEFT, FEWEST_SERVING};
pub(crate) use launch::{check_options_for_release, disks};
pub(crate) use moving::{Work, move_tables};
pub(crate) use remedy::remedy;
pub(crate) use serving::{await_checksums, await_serving, reset, wake_helix};
pub(crate) use stop::{clean_up, left_behind};
pub(crate) use verify::{evidence, verify_tables};
