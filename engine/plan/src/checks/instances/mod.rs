//! Whether servers are safe to stop, and whether one that has started is ready.

pub mod ready;
pub mod stop;
