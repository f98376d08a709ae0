//! Takes the old server out of routing once that is safe, and keeps it so until the operator has swapped it.

use decant_plan::{
    finding::{Code, Finding},
    operations::replace::{Overrides, ReplaceRemedy},
};

use super::{
    clean_up,
    notes::{self, ACCEPTED_ONLY_COPIES, HELD_BY_JOB, IS_OUT, MARKED_BY_JOB, OLD_SESSION, SHORT_SINCE},
    run::Replacement,
};
use crate::{
    Result,
    kit::instances::{assess_stop, let_queries_finish},
    now,
};

/// Asking every peer and broker is too much for each look. These are numbers of looks between two such checks.
const CHECK_WHILE_UNSAFE: u32 = 3;
const CHECK_WHILE_SAFE: u32 = 10;

/// Whether the old server can be stopped now.
struct Safety {
    /// Those that have not been accepted.
    dangers: Vec<Finding>,
    is_marked: bool,
}

impl Replacement<'_> {
    /// A pause puts the server back, so the swap begins with this too.
    pub async fn unroute(&self) -> Result<()> {
        while self.job.journal.read(&IS_OUT).await?.is_none() {
            self.job.await_window().await;
            let obstacles = self.try_to_unroute().await?;
            if obstacles.is_empty() {
                return self.job.journal.write(&IS_OUT, &true).await;
            }
            for _ in 0..CHECK_WHILE_UNSAFE {
                self.ask(obstacles.clone()).await?;
            }
        }
        Ok(())
    }

    /// Returns what stands in the way.
    async fn try_to_unroute(&self) -> Result<Vec<Finding>> {
        let journal = &self.job.journal;
        let session = self.server.session().await?;
        if self.has_chosen(ReplaceRemedy::IsOld).await? {
            journal.write(&OLD_SESSION, &(session.clone(),)).await?;
            journal.forget(&notes::chosen(ReplaceRemedy::IsOld)).await?;
        }
        if session.is_some() && session == self.old_session().await? {
            return self.take_out().await;
        }
        if session.is_some() && !self.has_chosen(ReplaceRemedy::IsNew).await? {
            return Ok(which_process(self.server.id));
        }
        // The old server is gone, and nobody saw when it went.
        if journal.read(&SHORT_SINCE).await?.is_none() {
            journal.write(&SHORT_SINCE, &self.job.engine.job(&self.job.id).await?.started_at).await?;
        }
        Ok(Vec::new())
    }

    /// Returns what stands in the way.
    async fn take_out(&self) -> Result<Vec<Finding>> {
        let Safety { dangers, is_marked } = self.keep_safe().await?;
        if !dangers.is_empty() {
            return Ok(dangers);
        }
        if !is_marked || self.job.journal.read(&SHORT_SINCE).await?.is_none() {
            self.job.journal.write(&SHORT_SINCE, &now()).await?;
        }
        self.server.take_out(self.job, &MARKED_BY_JOB, is_marked).await?;
        if let Some(doubt) = self.server.await_unrouted(self.job).await?
            && !self.has_chosen(ReplaceRemedy::SkipRouting).await?
        {
            let title = format!("A broker may still send queries to {}", self.server.id);
            let finding = Finding::warning(Code::ReplaceRouting, title).because(doubt.reason);
            return Ok(vec![finding.offering(ReplaceRemedy::SkipRouting, "Go on unconfirmed")]);
        }
        self.report(Some("Letting its last queries finish.".to_owned()), Vec::new(), Vec::new()).await?;
        let_queries_finish().await;
        Ok(Vec::new())
    }

    /// Judges a stop afresh. If queries have come to depend on the old server, it goes back in routing.
    async fn keep_safe(&self) -> Result<Safety> {
        let (picture, report) = assess_stop(self.server.watcher, &[self.server.id]).await?;
        let overrides = Overrides {
            skip_check: self.has_chosen(ReplaceRemedy::SkipCheck).await?,
            only_copies: self.job.journal.read(&ACCEPTED_ONLY_COPIES).await?.unwrap_or(0),
        };
        let dangers = overrides.leave_open(report.worse_than(&self.detail.stop));
        let is_marked = picture.instances.get(self.server.id).is_some_and(|server| server.shutdown_in_progress);
        if is_marked && dangers.iter().any(|danger| danger.is(Code::StopLastReplica)) {
            let _together = self.job.uninterrupted().await;
            clean_up::put_back(&self.job.engine, &self.job.id, self.detail).await?;
        }
        Ok(Safety { dangers, is_marked })
    }

    /// It can wait for hours, so it withdraws its instruction whenever that stops being safe.
    pub async fn await_swap(&self) -> Result<()> {
        let id = self.server.id;
        let mut dangers = Vec::new();
        let mut looks_until_check = 0;
        loop {
            if self.job.journal.read(&IS_OUT).await?.is_none() {
                self.unroute().await?;
                looks_until_check = 0;
            }
            self.server.hold_queries(self.job, &HELD_BY_JOB).await?;
            let session = self.server.session().await?;
            if session.is_none() {
                let request = Finding::note(Code::ReplaceStart, "Start the new server");
                self.ask(vec![request.because(format!("No process has the id {id}."))]).await?;
                continue;
            }
            if session != self.old_session().await? {
                return self.job.event("A new process has joined").await;
            }
            if looks_until_check == 0 {
                let safety = self.keep_safe().await?;
                if !safety.is_marked {
                    self.job.journal.forget(&IS_OUT).await?;
                    continue;
                }
                dangers = safety.dangers;
                looks_until_check = CHECK_WHILE_SAFE;
            }
            looks_until_check -= 1;
            self.ask(if dangers.is_empty() { vec![swap_now(id)] } else { dangers.clone() }).await?;
        }
    }
}

fn swap_now(server: &str) -> Finding {
    Finding::note(Code::ReplaceSwap, "Stop the old server now, and start the new one").because(format!(
        "{server} is out of routing. The new one needs the same id, and waits by itself for the old session to end."
    ))
}

/// A restart during the predownload looks just like an early swap.
fn which_process(server: &str) -> Vec<Finding> {
    let is_old = Finding::note(Code::ReplaceIsOld, format!("{server} has another process than when the job began"))
        .because("It is still in routing.")
        .offering(ReplaceRemedy::IsOld, "The old server has restarted");
    let is_new = Finding::note(Code::ReplaceIsNew, "Or have you swapped already");
    vec![is_old, is_new.offering(ReplaceRemedy::IsNew, "It is the new server")]
}
