//! The controller's REST interface, by subject.

mod cluster;
mod consumption;
mod segments;
mod tables;

pub use consumption::Consumption;
pub use segments::Archive;
