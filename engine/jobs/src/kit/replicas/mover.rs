//! Follows one table until every replica serves where it should.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use decant_plan::{
    checks::moves::{
        MoveProgress, Moves, Phase, Sizes, TableBoard,
        follow::{self, Asked, Decision, Following, Observation},
        stall,
    },
    finding::Finding,
    model::options::BOOTSTRAP,
    picture::{Picture, Segments, Table},
    words::count,
};

use super::{board::SharedBoard, diagnose::Diagnosis, moving::Work, notes, stop};
use crate::{
    Channel, Error, Result, now,
    runner::{JobContext, Waiting},
    watcher::{Fresh, Watcher},
};

const LOOK_EVERY: Duration = Duration::from_millis(500);
const RETRY_EVERY: Duration = Duration::from_secs(3);

pub(super) struct Mover<'a> {
    pub job: &'a JobContext,
    pub work: &'a Work,
    pub board: &'a SharedBoard,
    /// The table's place in `work` and on the board.
    pub index: usize,
    /// Some table has waited in vain. No further one begins, since each would hold the locks for as long again.
    pub out_of_patience: &'a AtomicBool,
}

/// How one request to Pinot ends, if it does not fail.
enum Attempt {
    Done,
    /// By the operator, or because the window closed.
    Withdrawn,
}

/// What one table's looks have in common.
struct Tracker {
    moves: Moves,
    following: Following,
    diagnosis: Diagnosis,
    /// Judging a large table takes a while, so it is done only when the table has changed.
    judged: Option<Arc<Judged>>,
}

struct Judged {
    segments: Arc<Segments>,
    progress: MoveProgress,
    /// The moves that the ideal state does not have yet.
    unmet: usize,
}

impl Tracker {
    fn judge(&mut self, segments: Arc<Segments>) -> Arc<Judged> {
        if let Some(judged) = self.judged.as_ref().filter(|judged| Arc::ptr_eq(&judged.segments, &segments)) {
            return judged.clone();
        }
        let progress = MoveProgress::of(&self.moves, &segments);
        let unmet = self.moves.unmet(segments.layout());
        self.judged.insert(Arc::new(Judged { segments, progress, unmet })).clone()
    }
}

/// The outcome of one look.
struct Reading {
    decision: Decision,
    asked: Asked,
    judged: Arc<Judged>,
    stalls: Vec<Finding>,
    /// What the servers that are not stuck are doing.
    activity: String,
}

impl Mover<'_> {
    /// The outcome is on the board.
    pub async fn run(self) {
        if self.out_of_patience.load(Ordering::Relaxed) {
            return;
        }
        self.edit(|entry| entry.phase = Phase::Moving);
        let outcome = self.persevere().await;
        self.edit(|entry| match outcome {
            Ok(()) => {
                entry.phase = Phase::Done;
                entry.message = None;
                entry.stalls.clear();
            }
            Err(error) => {
                entry.phase = Phase::Failed;
                entry.message = Some(error.to_string());
            }
        });
    }

    /// Moving and being disturbed share one limit, so that neither starts the other's again.
    async fn persevere(&self) -> Result<()> {
        let mut waiting = self.job.waiting();
        loop {
            match self.attempt(&mut waiting).await {
                Ok(Attempt::Done) => return Ok(()),
                Ok(Attempt::Withdrawn) => waiting = self.job.waiting(),
                Err(error) if error.is_transient() => {
                    let problem = error.to_string();
                    self.edit(|entry| {
                        let since = entry.stalls.first().and_then(|stall| stall.since).unwrap_or_else(now);
                        entry.stalls = vec![stall::blind(&problem, Some(since))];
                    });
                    self.require_patience(&mut waiting, &problem)?;
                    tokio::time::sleep(RETRY_EVERY).await;
                }
                Err(error) => return Err(error),
            }
        }
    }

    async fn attempt(&self, waiting: &mut Waiting<'_>) -> Result<Attempt> {
        let watcher = self.watcher().await?;
        let note = notes::moves(self.name());
        if matches!(self.asked().await?, Asked::Not | Asked::Maybe) {
            self.job.await_window().await;
            self.launch(&watcher).await?;
        }
        let moves = match self.job.journal.read(&note).await? {
            Some(moves) => moves,
            None => {
                self.estimate_target(&watcher).await?;
                self.job.journal.require(&note).await?
            }
        };
        watcher.look(Fresh::States).await?;
        let following = Following::since(now());
        self.follow(Tracker { moves, following, diagnosis: Diagnosis::default(), judged: None }, waiting).await
    }

    async fn follow(&self, mut tracker: Tracker, waiting: &mut Waiting<'_>) -> Result<Attempt> {
        loop {
            let Reading { decision, asked, judged, mut stalls, activity } = self.look(&mut tracker).await?;
            match decision {
                Decision::Wait => {}
                Decision::WaitForController(stall) => stalls.push(*stall),
                Decision::AskAgain => return Ok(Attempt::Withdrawn),
                Decision::StopForWindow => return self.stop_for_window().await,
                Decision::Finish => return self.finish(&tracker.moves, &judged).await,
                Decision::CloseLeftover => {
                    self.close_leftover().await?;
                    return self.finish(&tracker.moves, &judged).await;
                }
                Decision::PinotGaveUp(why) => return self.pinot_gave_up(&asked, why, stalls).await,
                Decision::GiveUp(why) => {
                    self.edit(|entry| entry.stalls = stalls);
                    self.note(Asked::Ended).await?;
                    return Err(Error::Failed(why));
                }
            }
            let reason = match stalls.first() {
                Some(stall) => format!("{}.", stall.title),
                None => activity.clone(),
            };
            self.show(activity, stalls);
            waiting.remaining(judged.progress.total().left());
            self.require_patience(waiting, &reason)?;
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    /// Puts the progress and Pinot's attempts on the board, and decides what comes next.
    async fn look(&self, tracker: &mut Tracker) -> Result<Reading> {
        let watcher = self.watcher().await?;
        let asked = self.asked().await?;
        let cluster_view = watcher.cluster_view();
        if !cluster_view.freshness.is_current() {
            return Err(Error::Interrupted(cluster_view.freshness.problem.unwrap_or_default()));
        }
        let (_, segments) = self.table(&cluster_view.picture)?;
        if let Err(unread) = &segments.view {
            return Err(Error::Interrupted(unread.reason.clone()));
        }
        let judged = tracker.judge(segments);
        let records = &cluster_view.picture.pinot_jobs;
        self.edit(|entry| {
            entry.update(&judged.progress, now());
            entry.note_attempts(records, &asked);
        });
        let at = cluster_view.freshness.as_of.unwrap_or_else(now);
        tracker.diagnosis.investigate(&watcher, &cluster_view.picture, self.name(), &judged.progress, at).await;
        let (stalls, activity) = tracker.diagnosis.conclude(self.name(), at);
        let seen = Observation {
            table: self.name(),
            at,
            segments: judged.segments.len(),
            asked: &asked,
            attempt: records.iter().filter(|job| asked.started(job)).max_by_key(|job| job.attempt()),
            progress: &judged.progress,
            all_assigned: judged.unmet == 0,
            stalls: &stalls,
            out_of_hours: self.job.is_out_of_hours(),
        };
        let decision = follow::next(&mut tracker.following, &seen);
        Ok(Reading { decision, asked, judged, stalls, activity })
    }

    async fn stop_for_window(&self) -> Result<Attempt> {
        self.withdraw().await?;
        self.job.event(format!("The window has closed, so Pinot takes no further step in {}", self.name())).await?;
        Ok(Attempt::Withdrawn)
    }

    async fn close_leftover(&self) -> Result<()> {
        if self.job.plan.created_by.door != Channel::Pinot {
            self.withdraw().await?;
        }
        let event = format!("{} is at its target, although Pinot never recorded the end of its job", self.name());
        self.job.event(event).await
    }

    async fn withdraw(&self) -> Result<()> {
        let watcher = self.watcher().await?;
        stop::withdraw(&watcher, &self.job.journal, self.name()).await?;
        let records = stop::records(&watcher).await;
        self.edit(|entry| entry.note_attempts(&records, &Asked::Not));
        Ok(())
    }

    /// Resuming asks Pinot anew, unless it has retried by then.
    async fn pinot_gave_up(&self, asked: &Asked, why: String, stalls: Vec<Finding>) -> Result<Attempt> {
        // "Run again" cancels Pinot's job first, and notes that a moment later.
        tokio::time::sleep(LOOK_EVERY).await;
        if self.asked().await? != *asked {
            return Ok(Attempt::Withdrawn);
        }
        self.edit(|entry| entry.stalls = stalls);
        self.note(Asked::Not).await?;
        Err(Error::Failed(why))
    }

    async fn finish(&self, moves: &Moves, judged: &Judged) -> Result<Attempt> {
        if judged.unmet > 0 {
            self.accept_other_target(moves, judged).await?;
        }
        self.note(Asked::Ended).await?;
        Ok(Attempt::Done)
    }

    /// Pinot changes its target when the table changes under it, and then a fresh dry run has nothing to move.
    async fn accept_other_target(&self, moves: &Moves, judged: &Judged) -> Result<()> {
        let name = self.name();
        let segments = &judged.segments;
        let unmet = count(judged.unmet, "segment");
        let options = self.work.options.with(BOOTSTRAP, false);
        let preview = self.watcher().await?.pinot().preview(name, &options, false).await?;
        let left = Moves::between(segments, &preview.target, Sizes::of(segments, None));
        if preview.refusal.is_some() || !left.segments.is_empty() {
            self.note(Asked::Not).await?;
            return Err(Error::Failed(format!("Pinot has ended with {unmet} of {name} not at the target.")));
        }
        self.job.event(format!("Pinot chose other servers for {unmet} than it had planned")).await?;
        let settled = moves.settled_at(segments.layout());
        self.edit(|entry| entry.update(&MoveProgress::of(&settled, segments), now()));
        self.job.journal.write(&notes::moves(name), &settled).await
    }

    fn require_patience(&self, waiting: &mut Waiting, reason: &str) -> Result<()> {
        if let Err(error) = waiting.require_patience(reason) {
            self.out_of_patience.store(true, Ordering::Relaxed);
            return Err(error);
        }
        Ok(())
    }

    pub(super) fn name(&self) -> &str {
        &self.work.tables[self.index].name
    }

    /// It is replaced when the cluster's connection is edited.
    async fn watcher(&self) -> Result<Arc<Watcher>> {
        self.job.engine.watcher(&self.work.cluster).await
    }

    pub(super) fn table(&self, picture: &Picture) -> Result<(Arc<Table>, Arc<Segments>)> {
        let Some(table) = picture.table(self.name()) else {
            return Err(Error::Failed(format!("{} has been dropped.", self.name())));
        };
        let segments = table.segments.clone().map_err(|unread| Error::Interrupted(unread.reason))?;
        Ok((table.clone(), segments))
    }

    fn edit(&self, change: impl FnOnce(&mut TableBoard)) {
        self.board.edit(self.index, change);
    }

    fn show(&self, message: String, stalls: Vec<Finding>) {
        self.edit(|entry| {
            entry.message = Some(message);
            entry.stalls = stalls;
        });
    }

    pub(super) fn say(&self, message: String) {
        self.show(message, Vec::new());
    }

    pub(super) async fn asked(&self) -> Result<Asked> {
        Ok(self.job.journal.read(&notes::asked(self.name())).await?.unwrap_or_default())
    }

    pub(super) async fn note(&self, asked: Asked) -> Result<()> {
        if let Asked::Running { id } = &asked {
            self.claim(id).await?;
        }
        self.job.journal.write(&notes::asked(self.name()), &asked).await
    }

    pub(super) async fn claim(&self, pinot_job: &str) -> Result<()> {
        self.job.journal.write(&notes::claim(&self.work.cluster, pinot_job), &true).await
    }
}
