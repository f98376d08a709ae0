//! The controller's REST interface, by subject.

mod cluster;
mod consumption;
mod records;
mod segments;
mod tables;

pub use consumption::Consumption;
pub use records::SegmentNotes;
pub use segments::Archive;
