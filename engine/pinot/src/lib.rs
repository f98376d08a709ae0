//! Everything that speaks to a cluster. Only this crate knows Pinot's wire formats.
//!
//! Every call is bounded in time and size, and every error text has been masked.

pub mod archive;
mod controller;
mod depot;
mod error;
pub mod feed;
mod gather;
mod http;
mod kafka;
mod overseer;
pub mod predownload;
pub mod probe;
mod query;
mod servers;
mod shape;
mod throttle;
mod zookeeper;

pub use controller::{Archive, Consumption, Launch, RebuildRound, Reload, RoutingQuestion, SegmentNotes, Upload};
pub use depot::{Depot, free_space};
pub use error::{PinotError, Result};
pub use http::{Authorization, Connection, Pinot};
pub use overseer::Overseer;
pub use throttle::Throttle;
pub use zookeeper::ZooKeeperAccess;
