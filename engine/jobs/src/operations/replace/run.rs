//! What the steps of a replacement share, and its last two: awaiting and verifying the new server.

use decant_plan::{
    checks::instances::ready::Readiness,
    finding::Finding,
    operations::replace::{ReplaceDetail, ReplaceProgress, ReplaceRemedy},
    receipt::{Check, Outcome},
    words::duration,
};

use super::notes::{self, HELD_BY_JOB, MARKED_BY_JOB, OLD_SESSION, REPORT, SECONDS_SHORT, SHORT_SINCE};
use crate::{Result, kit::instances::Server, runner::JobContext, watcher::Watcher};

pub(super) struct Replacement<'a> {
    pub job: &'a JobContext,
    pub detail: &'a ReplaceDetail,
    pub server: Server<'a>,
}

impl<'a> Replacement<'a> {
    pub fn new(job: &'a JobContext, watcher: &'a Watcher, detail: &'a ReplaceDetail) -> Self {
        Self { job, detail, server: Server { watcher, id: &detail.server } }
    }

    pub async fn report(&self, message: Option<String>, obstacles: Vec<Finding>, signs: Vec<Check>) -> Result<()> {
        let predownload = self.job.journal.read(&REPORT).await?.map(|(_, report)| report);
        let seconds_short = self.job.journal.read(&SECONDS_SHORT).await?;
        self.job.report(message, obstacles, &ReplaceProgress { predownload, signs, seconds_short }).await
    }

    /// Shows what the operator must do or decide, and returns when it is time for the next look.
    pub async fn ask(&self, obstacles: Vec<Finding>) -> Result<()> {
        self.report(None, obstacles, Vec::new()).await?;
        self.job.await_others().await;
        Ok(())
    }

    pub async fn has_chosen(&self, remedy: ReplaceRemedy) -> Result<bool> {
        Ok(self.job.journal.read(&notes::chosen(remedy)).await?.is_some())
    }

    /// The session when the job began. The first call records it.
    pub async fn old_session(&self) -> Result<Option<String>> {
        if let Some((session,)) = self.job.journal.read(&OLD_SESSION).await? {
            return Ok(session);
        }
        let session = self.server.session().await?;
        self.job.journal.write(&OLD_SESSION, &(session.clone(),)).await?;
        Ok(session)
    }

    pub async fn await_ready(&self) -> Result<()> {
        let old_session = self.old_session().await?;
        if self.job.journal.read(&HELD_BY_JOB).await?.is_some() {
            self.report(None, Vec::new(), Vec::new()).await?;
            self.server.await_caught_up(self.job).await?;
            self.server.release_queries(&self.job.journal, &HELD_BY_JOB).await?;
            self.job.event("Its consumers have caught up, so it may get queries").await?;
        }
        let show = |readiness: Readiness| self.report(readiness.first(Outcome::Failed), Vec::new(), readiness.checks);
        let ready_at = self.server.await_ready(self.job, old_session.as_deref(), show).await?;
        let since = self.job.journal.require(&SHORT_SINCE).await?;
        self.job.journal.write(&SECONDS_SHORT, &(ready_at - since).num_seconds().unsigned_abs()).await
    }

    pub async fn verify(&self) -> Result<Vec<Check>> {
        let journal = &self.job.journal;
        let (old_session,) = journal.require(&OLD_SESSION).await?;
        let mut checks = self.server.verify_ready(self.job, old_session.as_deref()).await?;
        let took = duration(journal.require(&SECONDS_SHORT).await?);
        let from = match journal.read(&MARKED_BY_JOB).await? {
            Some(_) => "leaving routing",
            None => "the start of this job",
        };
        let time =
            Check::that("Time with one replica fewer", format!("Estimated at {}", duration(self.detail.seconds_with)));
        checks.push(time.is(Outcome::Passed, format!("{took} from {from}")));
        self.report(None, Vec::new(), Vec::new()).await?;
        Ok(checks)
    }
}
