//! Stops and starts instances without failing a query: is it safe, take them out of routing, await them, put them back.

mod brokers;
mod consumers;
mod hold;
mod other_roles;
mod readiness;
mod routing;
mod stop;

pub(crate) use consumers::{Consumers, Follower, upsert_tracking};
pub(crate) use routing::{PutBack, STILL_MARKED, Unconfirmed, let_queries_finish};
pub(crate) use stop::{assess_stop, replica_groups};

use crate::{Result, watcher::Watcher};

/// The most instances that are asked something at the same time.
pub(crate) const ASKED_AT_ONCE: usize = 16;

/// Instances of one role. Brokers and controllers are asked once about all of them.
#[derive(Clone, Copy)]
pub(crate) struct Group<'a> {
    pub watcher: &'a Watcher,
    pub ids: &'a [String],
}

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
