//! Takes a server out of routing by marking it as shutting down, and puts it back.

use std::time::Duration;

use decant_plan::{checks::instances::TablesOn, seen::Unread, words};

use super::{Group, Server, brokers};
use crate::{
    Result,
    runner::{JobContext, Journal, Note},
    watcher::Fresh,
};

/// For queries that a broker sent just before it learned of the change. Pinot's default timeout is as long.
const DRAIN_FOR: Duration = Duration::from_secs(10);

const ADAPTIVE: &str = "None does now. But a broker with adaptive selection shows only the replicas that it prefers, \
                        and not whether it has learned that this one is out.";

pub(crate) const STILL_MARKED: &str =
    "It stays out of routing until it next starts, or until shutdownInProgress is false in its instance config.";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum PutBack {
    Done,
    /// The job has not marked the server.
    NotNeeded,
    /// The process is gone or is stopping, so it must get no queries.
    HasStopped,
}

impl Server<'_> {
    /// `marked_by_job` records whether the mark is this job's. Somebody else's is not its to take back.
    pub async fn take_out(&self, job: &JobContext, marked_by_job: &Note<bool>, is_marked: bool) -> Result<()> {
        if is_marked && job.journal.read(marked_by_job).await?.is_some() {
            return Ok(());
        }
        let _together = job.uninterrupted().await;
        job.journal.write(marked_by_job, &!is_marked).await?;
        self.mark(true).await
    }

    /// Waits until no broker sends the server a query. Returns why that could not be confirmed, if so.
    pub async fn await_unrouted(&self, job: &JobContext) -> Result<Option<Unread>> {
        Ok(match (Group { watcher: self.watcher, ids: &[self.id.to_owned()] }).await_unrouted(job).await? {
            None => None,
            Some(Unconfirmed::Adaptive) => Some(Unread::because(ADAPTIVE)),
            Some(Unconfirmed::Unread(unread)) => Some(unread),
        })
    }

    /// Only while the process with `session` still runs. ZooKeeper keeps a killed server's session for 30 s, so its
    /// admin port is asked too, if that has ever answered.
    pub async fn put_back(
        &self,
        journal: &Journal,
        marked_by_job: &Note<bool>,
        session: Option<&str>,
        port_has_answered: bool,
    ) -> Result<PutBack> {
        if journal.read(marked_by_job).await? != Some(true) {
            return Ok(PutBack::NotNeeded);
        }
        let picture = self.watcher.look(Fresh::States).await?.picture;
        let is_up = !port_has_answered || self.is_ready(&picture).await == Ok(true);
        if !is_up || self.session().await?.as_deref() != session {
            return Ok(PutBack::HasStopped);
        }
        self.mark(false).await?;
        journal.forget(marked_by_job).await?;
        Ok(PutBack::Done)
    }

    async fn mark(&self, shutting_down: bool) -> Result<()> {
        let helix_name = self.watcher.helix_name().await?;
        Ok(self.watcher.pinot().mark_shutting_down(helix_name, self.id, shutting_down).await?)
    }
}

/// Why it is not certain that servers are out of routing.
pub(crate) enum Unconfirmed {
    /// No broker picks them, but one shows only the replicas that it prefers.
    Adaptive,
    Unread(Unread),
}

impl Group<'_> {
    /// Waits until no broker sends any of these servers a query.
    pub async fn await_unrouted(&self, job: &JobContext) -> Result<Option<Unconfirmed>> {
        let mut waiting = job.waiting();
        loop {
            let picture = self.watcher.cluster_view().picture;
            let tables = TablesOn::servers(&picture, self.ids);
            let routing = match brokers::routing_to(&self.watcher.pinot(), &tables, self.ids).await {
                Ok(routing) => routing,
                Err(unread) => return Ok(Some(Unconfirmed::Unread(unread))),
            };
            let picked = Vec::from_iter(routing.iter().filter(|(_, routing)| routing.picking > 0).map(|(id, _)| id));
            if picked.is_empty() {
                let is_adaptive = routing.values().any(|routing| routing.adaptive > 0);
                return Ok(tables.doubt().map(Unconfirmed::Unread).or(is_adaptive.then_some(Unconfirmed::Adaptive)));
            }
            let picking = routing.values().map(|routing| routing.picking as u64).sum();
            let reason = format!("A broker still sends queries to {}.", words::list(picked));
            waiting.remaining(picking).because(reason).await?;
        }
    }
}

pub(crate) async fn let_queries_finish() {
    tokio::time::sleep(DRAIN_FOR).await;
}
