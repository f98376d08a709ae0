//! The steps of a replacement.

use std::time::Duration;

use decant_plan::{
    Time,
    finding::{Finding, Level},
    receipt::{Check, Outcome},
    replace::{
        ReplaceDetail, Standing,
        predownload::{Ending, Predownload},
        stop::StopReport,
    },
    words::{self, duration},
};

use super::{MARKED, OLD_SESSION, SKIP_CHECK, SKIP_PREDOWNLOAD, reports::REPORT, signs, stop};
use crate::{Error, Progress, Result, now, runner::JobContext, watcher::Watcher};

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// A running predownload reports every few seconds.
const SILENT_AFTER_SECONDS: i64 = 60;
/// For queries that a broker sent just before it learned of the change. Pinot's default timeout is as long.
const DRAIN_FOR: Duration = Duration::from_secs(10);
const SHORT_SINCE: &str = "short_since";
const SECONDS_SHORT: &str = "seconds_short";

pub(super) struct Run<'a> {
    pub job: &'a JobContext,
    pub watcher: &'a Watcher,
    pub detail: ReplaceDetail,
}

impl Run<'_> {
    async fn report(&self, message: Option<String>, obstacles: Vec<Finding>, signs: Vec<Check>) -> Result<()> {
        let predownload = self.job.recall::<(Time, Predownload)>(REPORT).await?.map(|(_, report)| report);
        self.job
            .report(
                message,
                obstacles,
                &Standing { predownload, signs, seconds_short: self.job.recall(SECONDS_SHORT).await? },
            )
            .await
    }

    async fn has(&self, note: &str) -> Result<bool> {
        Ok(self.job.recall::<bool>(note).await?.is_some())
    }

    async fn session(&self) -> Result<Option<String>> {
        Ok(self.watcher.pinot().session(self.watcher.helix_name().await?, &self.detail.server).await?)
    }

    /// The session when the job began.
    async fn old_session(&self) -> Result<Option<String>> {
        if let Some([old]) = self.job.recall::<[Option<String>; 1]>(OLD_SESSION).await? {
            return Ok(old);
        }
        let old = self.session().await?;
        self.job.remember(OLD_SESSION, &[&old]).await.map(|()| old)
    }

    async fn is_old_one_live(&self) -> Result<bool> {
        let old = self.old_session().await?;
        Ok(old.is_some() && self.session().await? == old)
    }

    pub async fn predownload(&self) -> Result<()> {
        self.old_session().await?;
        loop {
            let latest = self.job.recall::<(Time, Predownload)>(REPORT).await?;
            if let Some((_, own)) = &latest {
                let progress = Progress {
                    unit: "segment".into(),
                    done: own.done(),
                    total: own.segments,
                    bytes: own.bytes_fetched,
                    ..Default::default()
                };
                self.job.meter.observe(progress, (own.bytes_fetched, own.bytes_left));
            }
            let obstacle = match &latest {
                Some((_, own)) if own.outcome == Some(Ending::Complete) => {
                    return self.job.event(format!("Predownloaded: {}", own.summary())).await;
                }
                _ if self.has(SKIP_PREDOWNLOAD).await? => return Ok(()),
                None => Some(Finding::note("replace.run_predownload", "Run the predownload on the new host")),
                Some((_, own @ Predownload { outcome: Some(ending), .. })) => Some(
                    Finding::warning(
                        "replace.partial",
                        format!("The predownload ended as {}", words::uncapitalised(ending.label())),
                    )
                    .because(format!("{}. {}", own.summary(), own.problems.first().map_or("", String::as_str)))
                    .remedy("Run it again. It keeps what has arrived.")
                    .about(&own.problems),
                ),
                Some((at, _)) => ((now() - *at).num_seconds() > SILENT_AFTER_SECONDS).then(|| {
                    Finding::warning("replace.silent", "The predownload has stopped reporting")
                        .remedy("If it was killed, run it again.")
                }),
            };
            let label = if latest.is_some() { "Go on with what is there" } else { "Go on without it" };
            let obstacles = Vec::from_iter(obstacle.map(|finding| finding.offering(SKIP_PREDOWNLOAD, label)));
            self.report(latest.map(|(_, own)| format!("{}.", own.summary())), obstacles, Vec::new()).await?;
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    /// The blockers of a fresh check, unless the reviewed plan had them for the same tables.
    fn unaccepted(&self, fresh: StopReport) -> Vec<Finding> {
        let reviewed = &self.detail.stop;
        let is_known =
            |table: &str| reviewed.tables.iter().any(|own| own.table == table && own.last + own.only_copy > 0);
        let same_tables =
            fresh.tables.iter().filter(|own| own.last + own.only_copy > 0).all(|own| is_known(&own.table));
        let is_accepted =
            |finding: &Finding| same_tables && reviewed.findings.iter().any(|own| own.code == finding.code);
        let blockers =
            fresh.findings.into_iter().filter(|finding| finding.level == Level::Blocker && !is_accepted(finding));
        blockers.map(|finding| finding.offering(SKIP_CHECK, "Go on, although queries may fail")).collect()
    }

    /// A pause puts the server back, so the swap begins with this too.
    pub async fn unroute(&self) -> Result<()> {
        let (server, pinot) = (&self.detail.server, self.watcher.pinot());
        if self.job.recall::<bool>(MARKED).await? != Some(true) {
            self.report(None, Vec::new(), Vec::new()).await?;
            loop {
                self.job.await_window().await;
                if !self.is_old_one_live().await? {
                    return self.begin_short().await;
                }
                let (picture, fresh) = stop::look(self.watcher, std::slice::from_ref(server)).await?;
                let obstacles = if self.has(SKIP_CHECK).await? { Vec::new() } else { self.unaccepted(fresh) };
                let is_safe = obstacles.is_empty();
                self.report(None, obstacles, Vec::new()).await?;
                if is_safe {
                    // Somebody else's mark is not this job's to take back.
                    self.job
                        .remember(MARKED, &!picture.instances.get(server).is_some_and(|own| own.shutdown_in_progress))
                        .await?;
                    self.job.remember(SHORT_SINCE, &now()).await?;
                    break;
                }
                tokio::time::sleep(3 * LOOK_EVERY).await;
            }
        }
        if !self.is_old_one_live().await? {
            return Ok(());
        }
        let whole = self.job.uninterrupted().await;
        pinot.mark_shutting_down(self.watcher.helix_name().await?, server, true).await?;
        drop(whole);
        let mut waiting = self.job.waiting();
        loop {
            match signs::picks(&pinot, &self.watcher.sight().picture, server).await {
                Ok(picks) if picks.contains(&true) => {
                    waiting.because(format!("A broker still sends queries to {server}.")).await?
                }
                Ok(_) => break,
                Err(unread) => break self.job.event(format!("Routing cannot be confirmed. {unread}")).await?,
            }
        }
        let since = self.job.recall::<Time>(SHORT_SINCE).await?.unwrap_or_else(now);
        tokio::time::sleep(DRAIN_FOR.saturating_sub((now() - since).to_std().unwrap_or_default())).await;
        Ok(())
    }

    /// For a server that was dead before the job could take it out of routing.
    async fn begin_short(&self) -> Result<()> {
        match self.job.recall::<Time>(SHORT_SINCE).await? {
            Some(_) => Ok(()),
            None => self.job.remember(SHORT_SINCE, &self.job.engine.job(&self.job.id).await?.started_at).await,
        }
    }

    pub async fn swap(&self) -> Result<()> {
        self.unroute().await?;
        let (server, old) = (&self.detail.server, self.old_session().await?);
        loop {
            let ask = match self.session().await? {
                None => Finding::note("replace.start", "Start the new server").because(format!("No process has the id {server}.")),
                now if now == old => Finding::note("replace.swap", "Stop the old server now, and start the new one")
                    .because(format!("{server} gets no more queries. The new one needs the same id, and waits by itself for the old session to end.")),
                _ => return self.job.event("A new process has joined").await,
            };
            self.report(None, vec![ask], Vec::new()).await?;
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    /// A sign that cannot be read does not hold the job up, and leaves it unverified.
    pub async fn ready(&self) -> Result<()> {
        let (old, mut waiting) = (self.old_session().await?, self.job.waiting());
        loop {
            let signs = signs::look(self.watcher, &self.detail.server, old.as_deref()).await?;
            let open = signs
                .iter()
                .find(|sign| sign.outcome == Outcome::Failed)
                .map(|sign| format!("{}: {}.", sign.name, sign.found));
            self.report(open.clone(), Vec::new(), signs).await?;
            let Some(reason) = open else { break };
            waiting.because(reason).await?;
        }
        let since = self
            .job
            .recall::<Time>(SHORT_SINCE)
            .await?
            .ok_or_else(|| Error::Store("the job has lost a note".to_owned()))?;
        self.job.remember(SECONDS_SHORT, &(now() - since).num_seconds().unsigned_abs()).await
    }

    pub async fn verify(&self) -> Result<()> {
        let (old, mut checks) = (self.old_session().await?, Vec::new());
        // A commit on a busy table undoes some signs for a moment.
        for _ in 0..10 {
            checks = signs::look(self.watcher, &self.detail.server, old.as_deref()).await?;
            if checks.iter().all(|check| check.outcome == Outcome::Passed) {
                break;
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
        let (seconds, expected) =
            (self.job.recall(SECONDS_SHORT).await?.unwrap_or(0), duration(self.detail.seconds_with));
        let from = if self.has(MARKED).await? { "leaving routing" } else { "the start of this job" };
        let time = Check::that("Time a replica short", format!("Estimated at {expected}"));
        checks.push(time.is(Outcome::Passed, format!("{} from {from}", duration(seconds))));
        self.report(None, Vec::new(), Vec::new()).await?;
        self.job.file_receipt(checks).await
    }
}
