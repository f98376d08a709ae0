//! Pinot's model, and the planners that turn a snapshot and an intent into a reviewable plan.
//!
//! Nothing here does I/O or reads a clock, so every decision can be tested on data and can run in a browser.

pub mod address;
pub mod checks;
pub mod diff;
pub mod finding;
pub mod json_text;
pub mod key;
pub mod merge;
pub mod model;
pub mod natural;
pub mod operations;
pub mod picture;
pub mod receipt;
pub mod review;
pub mod secrets;
pub mod seen;
pub mod tags;
pub mod typed;
pub mod words;

/// An instant. Always UTC; pages convert it for the reader.
pub type Time = chrono::DateTime<chrono::Utc>;
