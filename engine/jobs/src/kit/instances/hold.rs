//! Keeps queries from a new server until its consumers have caught up. Pinot would route to it at once, and it would
//! answer with too few rows and no error.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::{Consumers, Follower, Group, Server, upsert_tracking};
use crate::{
    Result,
    runner::{JobContext, Journal, Note},
    watcher::Fresh,
};

/// Offsets that cannot be read hold the server back for this long.
const DOUBT_FOR: Duration = Duration::from_secs(30);

impl Server<'_> {
    /// `held_by_job` exists while the hold is this job's, and is true once Pinot has it. A server that consumes nothing
    /// needs none, and somebody else's is left alone.
    pub async fn hold_queries(&self, job: &JobContext, held_by_job: &Note<bool>) -> Result<()> {
        let picture = self.watcher.cluster_view().picture;
        let is_disabled = picture.instances.get(self.id).is_some_and(|server| server.queries_disabled);
        match job.journal.read(held_by_job).await? {
            Some(true) => return Ok(()),
            None if is_disabled || picture.load_of(self.id).consuming == 0 => return Ok(()),
            _ => {}
        }
        let _together = job.uninterrupted().await;
        job.journal.write(held_by_job, &false).await?;
        self.disable_queries(true).await?;
        job.journal.write(held_by_job, &true).await
    }

    pub async fn release_queries(&self, journal: &Journal, held_by_job: &Note<bool>) -> Result<()> {
        if journal.read(held_by_job).await?.is_none() {
            return Ok(());
        }
        self.disable_queries(false).await?;
        journal.forget(held_by_job).await?;
        // The next hold must not take this one for somebody else's.
        _ = self.watcher.look(Fresh::States).await;
        Ok(())
    }

    pub async fn disable_queries(&self, disabled: bool) -> Result<()> {
        let helix_name = self.watcher.helix_name().await?;
        Ok(self.watcher.pinot().disable_queries(helix_name, self.id, disabled).await?)
    }

    pub async fn await_caught_up(&self, job: &JobContext) -> Result<()> {
        let loaded_at = Instant::now();
        self.await_consumers(job).await?;
        sleep_until(loaded_at + upsert_tracking(&self.watcher.cluster_view().picture, self.id)).await;
        Ok(())
    }

    async fn await_consumers(&self, job: &JobContext) -> Result<()> {
        let group = Group { watcher: self.watcher, ids: &[self.id.to_owned()] };
        let mut follower = Follower::new();
        let mut waiting = job.waiting();
        let mut read_at = Instant::now();
        loop {
            let picture = self.watcher.look(Fresh::States).await?.picture;
            match follower.behind(self.id, &Consumers::read(&group, &picture).await) {
                Ok(0) => return Ok(()),
                Ok(messages) => {
                    read_at = Instant::now();
                    waiting.remaining(messages);
                }
                Err(_) if read_at.elapsed() >= DOUBT_FOR => return Ok(()),
                Err(_) => {}
            }
            waiting.because(format!("{} gets no queries until its consumers have caught up.", self.id)).await?;
        }
    }
}
