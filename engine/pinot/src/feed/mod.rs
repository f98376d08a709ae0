//! The two sources of a cluster's picture. Both read the same records, and decode them alike.

mod decode;
mod jobs;
mod layouts;
mod place;
mod polled;
mod watched;

pub(crate) use decode::record;
pub use place::Versions;
pub use watched::Session;
