//! The `decant` binary against real Pinot clusters.

mod connecting;
mod copy_choices;
mod copy_faults;
mod copy_kinds;
mod planning;
mod undo;
