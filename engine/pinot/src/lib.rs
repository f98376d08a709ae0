//! Everything that speaks to a cluster. Only this crate knows Pinot's wire formats.
//!
//! Every call is bounded in time and size, and every error text has been masked.

pub mod archive;
mod controller;
mod error;
mod http;
pub mod probe;
mod query;
mod zookeeper;

pub use controller::{Archive, Consumption};
pub use error::{PinotError, Result};
pub use http::{Authorization, Connection, Pinot};
