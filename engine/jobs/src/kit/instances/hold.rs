//! Keeps queries from a new server until its consumers have caught up. Pinot would route to it at once, and it would
//! answer with too few rows and no error.

use std::{sync::Arc, time::Duration};

use decant_plan::{checks::instances::ready::CatchUp, picture::Table, seen::Seen};
use tokio::time::{Instant, sleep_until};

use super::{Server, readiness::Consuming};
use crate::{
    Result,
    runner::{JobContext, Journal, Note},
    watcher::Fresh,
};

/// Offsets that cannot be read, or a last few messages, hold the server back for this long.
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

    async fn disable_queries(&self, disabled: bool) -> Result<()> {
        let helix_name = self.watcher.helix_name().await?;
        Ok(self.watcher.pinot().disable_queries(helix_name, self.id, disabled).await?)
    }

    pub async fn await_caught_up(&self, job: &JobContext) -> Result<()> {
        let loaded_at = Instant::now();
        self.await_consumers(job).await?;
        // Until then it would add its upsert segments to queries that a peer answers too.
        let picture = self.watcher.cluster_view().picture;
        let is_its_own = |table: &&Arc<Table>| {
            table.segments.as_ref().is_ok_and(|segments| segments.layout().server_position(self.id).is_some())
        };
        let configs = picture.tables.iter().filter(is_its_own).flat_map(|table| &table.config);
        let tracking = configs.filter_map(|config| config.new_segment_tracking()).max();
        sleep_until(loaded_at + tracking.unwrap_or_default()).await;
        Ok(())
    }

    async fn await_consumers(&self, job: &JobContext) -> Result<()> {
        let mut catch_up = CatchUp::default();
        let mut waiting = job.waiting();
        let mut far_behind_at = Instant::now();
        loop {
            match self.messages_behind(&mut catch_up).await? {
                Ok(0) => return Ok(()),
                Ok(messages) if !CatchUp::is_near(messages) => {
                    far_behind_at = Instant::now();
                    waiting.remaining(messages);
                }
                _ if far_behind_at.elapsed() >= DOUBT_FOR => return Ok(()),
                _ => {}
            }
            waiting.because(format!("{} gets no queries until its consumers have caught up.", self.id)).await?;
        }
    }

    async fn messages_behind(&self, catch_up: &mut CatchUp) -> Result<Seen<u64>> {
        let picture = self.watcher.look(Fresh::States).await?.picture;
        let behind = |table: &Consuming| catch_up.behind(&table.name, self.id, table.segments, &table.positions);
        Ok(self.consuming(&picture).await.and_then(|tables| tables.iter().map(behind).sum()))
    }
}
