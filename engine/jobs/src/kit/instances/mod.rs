//! Stopping and starting a server without failing a query.

pub(crate) mod signs;
pub(crate) mod stop;
