//! Stops and starts a server without failing a query: is it safe, take it out of routing, await it, put it back.

mod brokers;
mod hold;
mod readiness;
mod routing;
mod stop;

pub(crate) use routing::{PutBack, STILL_MARKED, let_queries_finish};
pub(crate) use stop::assess_stop;

use crate::{Result, watcher::Watcher};

/// One server of a cluster, whichever process has its id.
#[derive(Clone, Copy)]
pub(crate) struct Server<'a> {
    pub watcher: &'a Watcher,
    pub id: &'a str,
}

impl Server<'_> {
    /// Its ZooKeeper session, which tells one process from the next. Absent while none is connected.
    pub async fn session(&self) -> Result<Option<String>> {
        Ok(self.watcher.pinot().session(self.watcher.helix_name().await?, self.id).await?)
    }
}
