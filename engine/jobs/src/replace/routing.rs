//! Takes the old server out of routing once that is safe, keeps it so for the swap, and puts it back.

use std::time::Duration;

use decant_plan::{Time, checks::instances::stop::ONLY_COPY, finding::Finding, replace::ReplaceDetail};

use super::{
    OLD_SESSION,
    run::{LOOK_EVERY, Run, SHORT_SINCE},
};
use crate::{
    Engine, Result,
    kit::instances::{signs, stop},
    now,
};

/// The operator's answers, each both an action and the note that records it.
const SKIP_CHECK: &str = "skip-check";
const SKIP_ROUTING: &str = "skip-routing";
const ACCEPT_ONLY_COPY: &str = "accept-only-copy";
const IS_OLD: &str = "is-old";
const IS_NEW: &str = "is-new";
/// The job has marked the server, or found it marked by somebody else, whose mark is not its to take back.
pub(super) const MARKED_ITSELF: &str = "marked_itself";
/// The old server gets no queries, or is gone.
const IS_OUT: &str = "is_out";

/// For queries that a broker sent just before it learned of the change. Pinot's default timeout is as long.
const DRAIN_FOR: Duration = Duration::from_secs(10);
const CHECK_EVERY_LOOKS: u32 = 10;

impl Run<'_> {
    /// What makes a stop unsafe now, beyond what has been accepted. Also whether the server is marked.
    async fn dangers(&self) -> Result<(Vec<Finding>, bool)> {
        let (picture, fresh) = stop::look(self.watcher, std::slice::from_ref(&self.detail.server)).await?;
        let mut dangers = Vec::new();
        for finding in fresh.worse_than(&self.detail.stop) {
            let (key, label) = match finding.code.as_str() {
                ONLY_COPY => (ACCEPT_ONLY_COPY, "Go on, and lose any that the new host lacks"),
                _ => (SKIP_CHECK, "Go on, although queries may fail"),
            };
            dangers.extend((!self.has(key).await?).then(|| finding.offering(key, label)));
        }
        Ok((dangers, picture.instances.get(&self.detail.server).is_some_and(|own| own.shutdown_in_progress)))
    }

    /// A restart during the predownload looks just like an early swap.
    fn which_process(&self) -> Vec<Finding> {
        let title = format!("{} has another process than when the job began", self.detail.server);
        vec![
            Finding::note("replace.is_old", title)
                .because("It is still in routing.")
                .offering(IS_OLD, "The old server has restarted"),
            Finding::note("replace.is_new", "Or have you swapped already").offering(IS_NEW, "It is the new server"),
        ]
    }

    /// A pause puts the server back, so the swap begins with this too.
    pub async fn unroute(&self) -> Result<()> {
        while !self.has(IS_OUT).await? {
            self.job.await_window().await;
            let session = self.session().await?;
            if self.has(IS_OLD).await? {
                self.job.remember(OLD_SESSION, &[&session]).await?;
                self.job.forget(IS_OLD).await?;
            }
            let obstacles = if session.is_some() && session == self.old_session().await? {
                self.take_out().await?
            } else if session.is_none() || self.has(IS_NEW).await? {
                let started_at = self.job.engine.job(&self.job.id).await?.started_at;
                self.job
                    .remember(SHORT_SINCE, &self.job.recall::<Time>(SHORT_SINCE).await?.unwrap_or(started_at))
                    .await?;
                Vec::new()
            } else {
                self.which_process()
            };
            match obstacles.is_empty() {
                true => self.job.remember(IS_OUT, &true).await?,
                false => {
                    self.report(None, obstacles, Vec::new()).await?;
                    tokio::time::sleep(3 * LOOK_EVERY).await;
                }
            }
        }
        Ok(())
    }

    /// Returns what stands in the way.
    async fn take_out(&self) -> Result<Vec<Finding>> {
        let ((dangers, is_marked), server, pinot) = (self.dangers().await?, &self.detail.server, self.watcher.pinot());
        if !dangers.is_empty() {
            return Ok(dangers);
        }
        if !is_marked || !self.has(MARKED_ITSELF).await? {
            let _whole = self.job.uninterrupted().await;
            self.job.remember(MARKED_ITSELF, &!is_marked).await?;
            self.job.remember(SHORT_SINCE, &now()).await?;
            pinot.mark_shutting_down(self.watcher.helix_name().await?, server, true).await?;
        }
        let mut waiting = self.job.waiting();
        loop {
            match signs::picks(&pinot, &self.watcher.sight().picture, server).await {
                Ok(picks) if picks.contains(&true) => {
                    waiting.because(format!("A broker still sends queries to {server}.")).await?
                }
                Err(unread) if !self.has(SKIP_ROUTING).await? => {
                    let finding =
                        Finding::warning("replace.routing", format!("A broker may still send queries to {server}"));
                    return Ok(vec![finding.because(unread.reason).offering(SKIP_ROUTING, "Go on unconfirmed")]);
                }
                _ => break,
            }
        }
        self.report(Some("Letting its last queries finish.".to_owned()), Vec::new(), Vec::new()).await?;
        tokio::time::sleep(DRAIN_FOR).await;
        Ok(Vec::new())
    }

    /// It can wait for hours, so it withdraws its instruction whenever that stops being safe.
    pub async fn swap(&self) -> Result<()> {
        let (server, mut dangers) = (&self.detail.server, Vec::new());
        for look in 0.. {
            self.unroute().await?;
            let (session, old) = (self.session().await?, self.old_session().await?);
            if session.is_some() && session != old {
                break;
            }
            if session.is_some() && look % CHECK_EVERY_LOOKS == 0 {
                let (found, is_marked) = self.dangers().await?;
                dangers = found;
                if !is_marked {
                    self.job.forget(IS_OUT).await?;
                    continue;
                }
            }
            let obstacles = match session {
                None => vec![Finding::note("replace.start", "Start the new server").because(format!("No process has the id {server}."))],
                Some(_) if !dangers.is_empty() => dangers.clone(),
                Some(_) => vec![Finding::note("replace.swap", "Stop the old server now, and start the new one").because(format!(
                    "{server} is out of routing. The new one needs the same id, and waits by itself for the old session to end."
                ))],
            };
            self.report(None, obstacles, Vec::new()).await?;
            tokio::time::sleep(LOOK_EVERY).await;
        }
        self.job.event("A new process has joined").await
    }
}

/// Only if the old server is still the same process, and is not stopping.
pub(super) async fn put_back(engine: &Engine, job: &str, detail: &ReplaceDetail) -> Result<()> {
    if engine.store.note::<bool>(job, MARKED_ITSELF).await? != Some(true) {
        return Ok(());
    }
    let (watcher, server) = (engine.watcher(&detail.cluster).await?, &detail.server);
    let (pinot, helix_name, picture) = (watcher.pinot(), watcher.helix_name().await?, watcher.sight().picture);
    let [old] = engine.store.note::<[Option<String>; 1]>(job, OLD_SESSION).await?.unwrap_or_default();
    // ZooKeeper keeps a killed server's session for 30 s. Silence tells nothing only of a port that never answered.
    let is_up = match picture.instances.get(server) {
        Some(instance) => detail.directories.data.is_none() || pinot.is_ready(instance).await == Some(true),
        None => false,
    };
    if !is_up || pinot.session(helix_name, server).await? != old {
        return engine
            .store
            .add_event(job, format!("The old server seems to have stopped. {STILL_MARKED}").as_str())
            .await;
    }
    pinot.mark_shutting_down(helix_name, server, false).await?;
    engine.store.forget_note(job, IS_OUT).await?;
    engine.store.forget_note(job, MARKED_ITSELF).await?;
    engine.store.add_event(job, "Put the old server back in routing").await
}

pub(super) const STILL_MARKED: &str =
    "It stays out of routing until it next starts, or until shutdownInProgress is false in its instance config";
