//! The steps of a replacement.

use std::time::Duration;

use decant_plan::{
    Time,
    finding::Finding,
    model::predownload::{Ending, Predownload},
    receipt::{Check, Outcome},
    replace::{ReplaceDetail, ReplaceProgress},
    words::{self, duration},
};

use super::{OLD_SESSION, reports::REPORT, routing::MARKED_ITSELF};
use crate::{Error, Progress, Result, kit::instances::signs, now, runner::JobContext, watcher::Watcher};

/// The operator's override: an action, and the note that records it.
const SKIP_PREDOWNLOAD: &str = "skip-predownload";
pub(super) const LOOK_EVERY: Duration = Duration::from_secs(1);
/// A running predownload reports every few seconds.
const SILENT_AFTER_SECONDS: i64 = 60;
const DOUBT_SECONDS: i64 = 30;
pub(super) const SHORT_SINCE: &str = "short_since";
const SECONDS_SHORT: &str = "seconds_short";

pub(super) struct Run<'a> {
    pub job: &'a JobContext,
    pub watcher: &'a Watcher,
    pub detail: ReplaceDetail,
}

impl Run<'_> {
    pub async fn report(&self, message: Option<String>, obstacles: Vec<Finding>, signs: Vec<Check>) -> Result<()> {
        let predownload = self.job.recall::<(Time, Predownload)>(REPORT).await?.map(|(_, report)| report);
        self.job
            .report(
                message,
                obstacles,
                &ReplaceProgress { predownload, signs, seconds_short: self.job.recall(SECONDS_SHORT).await? },
            )
            .await
    }

    pub async fn has(&self, note: &str) -> Result<bool> {
        Ok(self.job.recall::<bool>(note).await?.is_some())
    }

    pub async fn session(&self) -> Result<Option<String>> {
        Ok(self.watcher.pinot().session(self.watcher.helix_name().await?, &self.detail.server).await?)
    }

    /// The session when the job began.
    pub async fn old_session(&self) -> Result<Option<String>> {
        if let Some([old]) = self.job.recall::<[Option<String>; 1]>(OLD_SESSION).await? {
            return Ok(old);
        }
        let old = self.session().await?;
        self.job.remember(OLD_SESSION, &[&old]).await.map(|()| old)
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

    /// A sign that cannot be read holds the job up only briefly, and leaves it unverified.
    pub async fn ready(&self) -> Result<()> {
        let (old, mut waiting) = (self.old_session().await?, self.job.waiting());
        let mut none_failing_since = None;
        let ready_at = loop {
            let signs = signs::look(self.watcher, &self.detail.server, old.as_deref()).await?;
            let first = |outcome| {
                signs.iter().find(|sign| sign.outcome == outcome).map(|sign| format!("{}: {}", sign.name, sign.found))
            };
            let (failing, unread) = (first(Outcome::Failed), first(Outcome::Unknown));
            none_failing_since = none_failing_since.or(Some(now())).filter(|_| failing.is_none());
            self.report(failing.clone(), Vec::new(), signs).await?;
            match (none_failing_since, failing.or(unread)) {
                (Some(at), Some(_)) if (now() - at).num_seconds() >= DOUBT_SECONDS => break at,
                (_, Some(reason)) => waiting.because(reason).await?,
                (_, None) => break now(),
            }
        };
        let since = self
            .job
            .recall::<Time>(SHORT_SINCE)
            .await?
            .ok_or_else(|| Error::Store("the job has lost a note".to_owned()))?;
        self.job.remember(SECONDS_SHORT, &(ready_at - since).num_seconds().unsigned_abs()).await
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
        let from = if self.has(MARKED_ITSELF).await? { "leaving routing" } else { "the start of this job" };
        let time = Check::that("Time a replica short", format!("Estimated at {expected}"));
        checks.push(time.is(Outcome::Passed, format!("{} from {from}", duration(seconds))));
        self.report(None, Vec::new(), Vec::new()).await?;
        self.job.file_receipt(checks).await
    }
}
