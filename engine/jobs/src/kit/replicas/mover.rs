//! Has Pinot rebalance one table, and follows it until every replica serves where it should.

use std::{sync::Arc, time::Duration};

use decant_pinot::Launch;
use decant_plan::{
    checks::moves::{
        MISSES_SEGMENTS, MoveProgress, Moves, Outlook, Phase, Sizes, TableBoard, check_disks, check_options,
        check_table, stall,
    },
    finding::{Finding, Level},
    model::{
        Options, PinotJob,
        options::{ATTEMPTS, BATCH, BOOTSTRAP},
    },
    picture::{Picture, Segments, Table},
    seen::Unread,
    words::count,
};
use serde::{Deserialize, Serialize};

use super::{
    diagnose::Diagnosis,
    moving::{SharedBoard, Work, disks},
    notes,
};
use crate::{Door, Engine, Error, Job, Result, Sight, now, runner::JobContext, watcher::Watcher};

const LOOK_EVERY: Duration = Duration::from_millis(500);
const RETRY_EVERY: Duration = Duration::from_secs(3);
/// Pinot writes a job's record within seconds of starting it.
const RECORD_PATIENCE_SECONDS: i64 = 60;
/// Once Pinot has ended, a job that can only wait for stuck servers gives its lock back after this long.
const STUCK_PATIENCE_SECONDS: i64 = 300;
const BATCH_IN_A_WINDOW: u32 = 20;
const MOST_CANCELS: u32 = 10;

/// How far Pinot has been asked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Asked {
    Not,
    /// The request has been sent, and its answer is not known.
    Maybe,
    /// With the id that Pinot's job and its retries share.
    Running {
        id: String,
    },
    /// Pinot has nothing more to do.
    Ended,
}

pub(super) struct Mover<'a> {
    pub job: &'a JobContext,
    pub work: &'a Work,
    pub board: &'a SharedBoard,
    pub index: usize,
}

impl Mover<'_> {
    fn name(&self) -> &str {
        &self.work.tables[self.index].0
    }

    fn edit<T>(&self, change: impl FnOnce(&mut TableBoard) -> T) -> T {
        self.board.edit(self.index, change)
    }

    fn say(&self, message: String) {
        self.edit(|own| (own.message, own.stalls) = (Some(message), Vec::new()));
    }

    async fn asked(&self) -> Result<Asked> {
        Ok(self.job.recall(&notes::asked(self.name())).await?.unwrap_or(Asked::Not))
    }

    async fn note(&self, asked: Asked) -> Result<()> {
        if let Asked::Running { id, .. } = &asked {
            self.job.remember(&notes::claim(&self.work.cluster, id), &true).await?;
        }
        self.job.remember(&notes::asked(self.name()), &asked).await
    }

    /// The outcome is on the board.
    pub async fn run(self) {
        self.edit(|own| own.phase = Phase::Moving);
        let outcome = loop {
            match self.attempt().await {
                Ok(false) => {}
                Err(error) if error.is_transient() => {
                    let since = self.edit(|own| own.stalls.first().and_then(|stall| stall.since));
                    self.edit(|own| own.stalls = vec![stall::blind(&error.to_string(), since.or(Some(now())))]);
                    tokio::time::sleep(RETRY_EVERY).await;
                }
                ended => break ended,
            }
        };
        self.edit(|own| match outcome {
            Ok(_) => (own.phase, own.message, own.stalls) = (Phase::Done, None, Vec::new()),
            Err(error) => (own.phase, own.message) = (Phase::Failed, Some(error.to_string())),
        });
    }

    /// `false` if Pinot is to be asked again.
    async fn attempt(&self) -> Result<bool> {
        let watcher = self.job.engine.watcher(&self.work.cluster).await?;
        if matches!(self.asked().await?, Asked::Not | Asked::Maybe) {
            self.job.await_window().await;
            self.launch(&watcher).await?;
        }
        let moves = match self.job.recall(&notes::moves(self.name())).await? {
            Some(moves) => moves,
            None => self.estimate_moves(&watcher).await?,
        };
        watcher.look_afresh().await?;
        self.follow(&moves).await
    }

    fn table(&self, picture: &Picture) -> Result<(Arc<Table>, Arc<Segments>)> {
        let table =
            picture.table(self.name()).ok_or_else(|| Error::Failed(format!("{} has been dropped.", self.name())))?;
        Ok((table.clone(), table.segments.clone().map_err(|unread| Error::Interrupted(unread.reason))?))
    }

    /// Pinot can be stopped only between steps, so a window needs small ones.
    fn options(&self) -> Options {
        let options = &self.work.options;
        if self.job.window().is_some() && options.number(BATCH) < 0 {
            options.with(BATCH, BATCH_IN_A_WINDOW)
        } else {
            options.clone()
        }
    }

    fn is_stopped_by(&self, finding: &Finding) -> bool {
        let plan = &self.job.plan;
        match finding.level {
            Level::Blocker => true,
            // Consent to downtime in one table is none for another.
            Level::Warning if finding.code == MISSES_SEGMENTS && self.work.tables.len() > 1 => {
                !self.work.with_downtime.iter().any(|table| table == self.name())
            }
            // Nobody has reviewed the options of a rebalance that was started elsewhere.
            Level::Warning if finding.code == MISSES_SEGMENTS || plan.created_by.door == Door::Pinot => {
                plan.review.checks.findings.iter().all(|reviewed| reviewed.code != finding.code)
            }
            _ => false,
        }
    }

    async fn launch(&self, watcher: &Watcher) -> Result<()> {
        let (name, options, pinot) = (self.name(), &self.options(), watcher.pinot());
        self.say(format!("Checking Pinot's dry run of {name} once more."));
        let picture = watcher.look_closely(&[name.to_owned()]).await?.picture;
        if let (Asked::Maybe, Some(job)) = (self.asked().await?, picture.running_rebalance(name)) {
            return self.note(Asked::Running { id: original_id(job).to_owned() }).await;
        }
        let ((table, segments), preview) = (self.table(&picture)?, pinot.preview(name, options, false).await?);
        let (sizes, preview) = (Sizes::of(&segments, preview.average_bytes), Ok::<_, Unread>(preview));
        let (outlook, mut findings) = check_table(&picture, &table, &preview, options);
        let disks = disks(watcher, &picture, std::slice::from_ref(&table)).await;
        findings.extend(check_disks(&Outlook::of(&picture, Vec::from_iter(outlook), &disks), options));
        findings.extend(check_options(options));
        if let Some(finding) = findings.iter().find(|one| self.is_stopped_by(one)) {
            return Err(Error::Failed(format!("{}. {} {}", finding.title, finding.cause, finding.remedy)));
        }
        let earlier: Option<Moves> = self.job.recall(&notes::moves(name)).await?;
        let towards = |target| Moves::between(&segments, target, sizes).after(earlier.as_ref());
        if let Ok(preview) = &preview {
            self.job.remember(&notes::moves(name), &towards(&preview.target)).await?;
        }

        self.say(format!("Asking Pinot to rebalance {name}."));
        let _together = self.job.uninterrupted().await;
        self.note(Asked::Maybe).await?;
        let (launch, target) = pinot.rebalance(name, options).await?;
        let asked = match launch {
            Launch::Running(id) => Asked::Running { id },
            Launch::Ended(id) => {
                if let Some(id) = id {
                    self.job.remember(&notes::claim(&self.work.cluster, &id), &true).await?;
                }
                Asked::Ended
            }
            Launch::Refused(why) => {
                return self
                    .note(Asked::Not)
                    .await
                    .and(Err(Error::Failed(format!("Pinot refused to rebalance {name}: {why}"))));
            }
        };
        self.job.remember(&notes::moves(name), &towards(&target)).await?;
        if let Asked::Running { id, .. } = &asked {
            self.job.event(format!("Pinot began to rebalance {name}, as its job {id}")).await?;
        }
        self.note(asked).await
    }

    /// Pinot does not record the target of a job, so that of somebody else's comes from a dry run with its options.
    async fn estimate_moves(&self, watcher: &Watcher) -> Result<Moves> {
        self.say(format!("Asking Pinot where {} is going.", self.name()));
        let (_, segments) = self.table(&watcher.look_closely(&[self.name().to_owned()]).await?.picture)?;
        let preview = watcher.pinot().preview(self.name(), &self.work.options, false).await?;
        if let Some(why) = preview.refusal {
            return Err(Error::Failed(format!("Pinot cannot say where {} is going: {why}", self.name())));
        }
        let moves = Moves::between(&segments, &preview.target, Sizes::of(&segments, preview.average_bytes));
        self.job.remember(&notes::moves(self.name()), &moves).await?;
        Ok(moves)
    }

    async fn follow(&self, moves: &Moves) -> Result<bool> {
        let (began, mut diagnosis, mut judged) = (now(), Diagnosis::default(), None::<(Arc<Segments>, MoveProgress)>);
        loop {
            let (watcher, asked) = (self.job.engine.watcher(&self.work.cluster).await?, self.asked().await?);
            let sight = watcher.sight();
            if !sight.freshness.is_current() {
                return Err(Error::Interrupted(sight.freshness.problem.unwrap_or_default()));
            }
            let ((_, segments), seen_at) = (self.table(&sight.picture)?, sight.freshness.as_of.unwrap_or_else(now));
            segments.view.as_ref().map_err(|unread| Error::Interrupted(unread.reason.clone()))?;
            judged.take_if(|(of, _)| !Arc::ptr_eq(of, &segments));
            let standing = &judged.get_or_insert_with(|| (segments.clone(), MoveProgress::of(moves, &segments))).1;
            let latest = self.record(&sight, &asked, standing);
            let (mut stalls, working) = diagnosis.of_servers(&watcher, &sight, self.name(), standing).await;

            let status = latest.as_ref().and_then(|job| Some((job, job.rebalance.as_ref()?)));
            let running = match (&asked, status) {
                (Asked::Not | Asked::Maybe, _) => return Ok(false),
                // Each of Pinot's steps is a wave. The last one, once it is in the ideal state, needs no stopping.
                (_, Some((job, _)))
                    if job.is_running()
                        && self.job.is_out_of_hours()
                        && moves.unmet(segments.layout()).next().is_some() =>
                {
                    withdraw(&self.job.engine, &self.job.engine.job(&self.job.id).await?, self.name()).await?;
                    return self
                        .job
                        .event(format!("The window has closed, so Pinot takes no further step in {}", self.name()))
                        .await
                        .map(|()| false);
                }
                (Asked::Running { .. }, Some((job, record))) if job.is_running() => {
                    let heartbeat = Options::recorded(&record.config).heartbeat_millis();
                    let silent_since = diagnosis.heartbeat(job, seen_at);
                    let lost = stall::lost_controller(self.name(), heartbeat, segments.len(), silent_since, seen_at);
                    // Pinot keeps all jobs in one record, and drops a job's last word if another writes at that moment.
                    let is_over = lost.is_some()
                        && standing.lagging.is_empty()
                        && !moves.segments.is_empty()
                        && moves.unmet(segments.layout()).next().is_none();
                    if is_over {
                        self.close_leftover().await?;
                    }
                    stalls.extend(lost);
                    !is_over
                }
                (Asked::Running { .. }, Some((_, record))) if !matches!(record.status.as_str(), "DONE" | "NO_OP") => {
                    // The user may just have chosen to run it again.
                    tokio::time::sleep(LOOK_EVERY).await;
                    if self.asked().await? != asked {
                        continue;
                    }
                    return Err(self.given_up(record, stalls).await?);
                }
                (Asked::Running { .. }, None) => (seen_at - began).num_seconds() < RECORD_PATIENCE_SECONDS,
                _ => false,
            };
            if !running && standing.lagging.is_empty() {
                return self.ended(&watcher, moves, &segments).await;
            }
            let only_errors = standing.lagging.values().all(|one| one.waiting.is_empty() && !one.failed.is_empty());
            let is_old =
                |stall: &Finding| stall.since.is_some_and(|at| (seen_at - at).num_seconds() >= STUCK_PATIENCE_SECONDS);
            let only_stuck = stalls.len() == standing.lagging.len() && stalls.iter().all(is_old);
            let hopeless = stalls.first().filter(|_| !running && (only_errors || only_stuck));
            let hopeless = hopeless.map(|stall| Error::Failed(format!("{}.", stall.title)));
            self.edit(|own| (own.message, own.stalls) = (Some(working), stalls));
            hopeless.map_or(Ok(()), Err)?;
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    /// A job that Pinot has left in progress would block the next for an hour.
    async fn close_leftover(&self) -> Result<()> {
        if self.job.plan.created_by.door != Door::Pinot {
            withdraw(&self.job.engine, &self.job.engine.job(&self.job.id).await?, self.name()).await?;
        }
        self.job
            .event(format!("{} is at its target, although Pinot never recorded the end of its job", self.name()))
            .await
    }

    /// Puts the progress and Pinot's attempts on the board, and returns the latest of those that Pinot still has.
    fn record(&self, sight: &Sight, asked: &Asked, standing: &MoveProgress) -> Option<PinotJob> {
        let is_current = |job: &&PinotJob| matches!(asked, Asked::Running { id } if id == original_id(job));
        let mut jobs = Vec::from_iter(&sight.picture.pinot_jobs);
        jobs.sort_by_key(|job| job.rebalance.as_ref().map(|record| record.attempt));
        self.edit(|own| {
            own.update(standing.clone(), now());
            jobs.iter().for_each(|job| own.note_attempt(job, is_current(job)));
        });
        jobs.into_iter().rfind(is_current).cloned()
    }

    /// Pinot's job has failed or was cancelled. Resuming asks Pinot anew, unless it has retried by then.
    async fn given_up(&self, record: &decant_plan::model::RebalanceRecord, stalls: Vec<Finding>) -> Result<Error> {
        let left = Options::recorded(&record.config).number(ATTEMPTS) - i64::from(record.attempt);
        let retries = (left > 0 && record.status != "CANCELLED")
            .then(|| format!(" Pinot may try again, up to {}.", count(left, "time")));
        let cause = stalls.first().map(|stall| format!("{}. ", stall.title)).unwrap_or_default();
        let said =
            record.message.as_ref().map(|message| format!(": {}", message.trim_end_matches('.'))).unwrap_or_default();
        self.edit(|own| own.stalls = stalls);
        self.note(Asked::Not).await?;
        Ok(Error::Failed(format!(
            "{cause}Pinot's job on {} is {}{said}.{}",
            self.name(),
            record.status,
            retries.unwrap_or_default()
        )))
    }

    /// Pinot changes its target when the table changes under it, and then a fresh dry run has nothing to move.
    async fn ended(&self, watcher: &Watcher, moves: &Moves, segments: &Segments) -> Result<bool> {
        let unmet = moves.unmet(segments.layout()).count();
        if unmet > 0 {
            let preview =
                watcher.pinot().preview(self.name(), &self.work.options.with(BOOTSTRAP, false), false).await?;
            if preview.refusal.is_some()
                || !Moves::between(segments, &preview.target, Sizes::of(segments, None)).segments.is_empty()
            {
                self.note(Asked::Not).await?;
                return Err(Error::Failed(format!(
                    "Pinot has ended with {} of {} not at the target.",
                    count(unmet, "segment"),
                    self.name()
                )));
            }
            self.job
                .event(format!("Pinot chose other servers for {} than it had planned", count(unmet, "segment")))
                .await?;
            let settled = moves.settled_at(segments.layout());
            self.edit(|own| own.update(MoveProgress::of(&settled, segments), now()));
            self.job.remember(&notes::moves(self.name()), &settled).await?;
        }
        self.note(Asked::Ended).await.map(|()| true)
    }
}

pub(crate) fn original_id(job: &PinotJob) -> &str {
    job.rebalance.as_ref().map_or(&job.id, |record| &record.original_id)
}

/// Cancels the job that Pinot runs on this table for `job`, if there is one.
pub(super) async fn withdraw(engine: &Engine, job: &Job, table: &str) -> Result<()> {
    let asked: Option<Asked> = engine.store.note(&job.id, &notes::asked(table)).await?;
    if !matches!(asked, Some(Asked::Running { .. } | Asked::Maybe)) {
        return Ok(());
    }
    let watcher = engine.watcher(&job.clusters[0]).await?;
    // Pinot's cancel takes whatever runs on the table, which by now can be somebody else's job.
    let picture = watcher.look_afresh().await?.picture;
    let is_other = |running: &PinotJob| matches!(&asked, Some(Asked::Running { id, .. }) if id != original_id(running));
    if !picture.running_rebalance(table).is_some_and(is_other) {
        cancel(&watcher, table).await?;
    }
    engine.store.write_note(&job.id, &notes::asked(table), serde_json::to_string(&Asked::Not)?).await
}

/// Pinot drops a cancel if any job writes its record at that moment, and answers as if it had worked.
async fn cancel(watcher: &Watcher, table: &str) -> Result<()> {
    for _ in 0..MOST_CANCELS {
        if watcher.pinot().cancel_rebalance(table).await?.is_empty() {
            return Ok(());
        }
    }
    Err(Error::Interrupted(format!("Pinot still rebalances {table} after {MOST_CANCELS} requests to stop. Try again.")))
}
