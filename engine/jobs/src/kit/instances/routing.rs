//! Takes a server out of routing by marking it as shutting down, and puts it back.

use std::time::Duration;

use decant_plan::{
    checks::instances::{TablesOn, ready::Routing},
    seen::Unread,
};

use super::{Server, brokers};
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
        let mut waiting = job.waiting();
        loop {
            let picture = self.watcher.cluster_view().picture;
            let tables = TablesOn::servers(&picture, &[self.id]);
            let picking = match brokers::routing_to(&self.watcher.pinot(), &tables, self.id).await {
                Ok(Routing { picking: 0, adaptive: 0, .. }) => return Ok(tables.doubt()),
                Ok(Routing { picking: 0, .. }) => return Ok(Some(Unread::because(ADAPTIVE))),
                Ok(routing) => routing.picking,
                Err(unread) => return Ok(Some(unread)),
            };
            waiting.remaining(picking as u64).because(format!("A broker still sends queries to {}.", self.id)).await?;
        }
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

pub(crate) async fn let_queries_finish() {
    tokio::time::sleep(DRAIN_FOR).await;
}
