//! The parts of plan and job pages that every operation which moves replicas has.

pub mod board;
pub mod outlook;
