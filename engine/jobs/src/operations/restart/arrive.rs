//! Follows each instance from its stop until it serves again, and halts the job for one that does not.

use std::{collections::HashMap, time::Duration};

use decant_plan::{
    checks::instances::ready::Readiness,
    finding::{Code, Finding},
    model::{Process, Role, Succession},
    operations::restart::{Phase, RestartRemedy, Turn, single::STOP_WITHIN_SECONDS},
    picture::Picture,
    receipt::Outcome,
    words::{self, count, duration},
};
use tokio::time::Instant;

use super::{Doer, Run, leave::is_held};
use crate::{
    Error, Result,
    kit::instances::{Consumers, Follower, upsert_tracking},
    watcher::Fresh,
};

/// A sign that cannot be read holds an instance up for this long, and then leaves the job unverified.
const DOUBT_FOR: Duration = Duration::from_secs(30);
const SLOW_AFTER: Duration = Duration::from_secs(5 * 60);
/// A drained node's pod can wait long for another, and nobody is there to resume the job.
const PATIENCE_WITH_OTHERS: Duration = Duration::from_secs(24 * 3600);

/// What an instance is doing, last first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Joining,
    CatchingUp,
    Loading,
    Unclear,
    Down,
    Stopping,
    Untouched,
}

/// What is known of a wave only for as long as the step runs.
#[derive(Default)]
pub(super) struct Watches {
    pub safe_at: Option<Instant>,
    /// When each command that was cut off from the job was last seen to run.
    pub commands: HashMap<String, Instant>,
    by_instance: HashMap<String, Watch>,
}

struct Watch {
    /// The process that the rest is about.
    session: Option<String>,
    /// The nearest that the instance has come, and since when. A process that keeps dying comes no nearer.
    nearest: (Stage, u64),
    since: Instant,
    stage: Stage,
    reason: String,
    /// Since when no sign has been against it.
    clear_since: Option<Instant>,
    /// Once it has loaded its replicas, with the time of that.
    follower: Option<(Follower, Instant)>,
}

impl Watches {
    fn of(&mut self, id: &str) -> &mut Watch {
        self.by_instance.entry(id.to_owned()).or_insert_with(|| Watch {
            session: None,
            nearest: (Stage::Untouched, 0),
            since: Instant::now(),
            stage: Stage::Untouched,
            reason: String::new(),
            clear_since: None,
            follower: None,
        })
    }
}

impl Watch {
    fn note(&mut self, stage: Stage, remaining: u64, reason: impl Into<String>) {
        if (stage, remaining) < self.nearest {
            self.nearest = (stage, remaining);
            self.since = Instant::now();
        }
        self.stage = stage;
        self.reason = reason.into();
    }

    /// Returns whether the signs let the instance go on.
    fn judge(&mut self, stage: Stage, readiness: &Readiness) -> bool {
        if let Some(reason) = readiness.first(Outcome::Failed) {
            self.clear_since = None;
            self.note(stage, readiness.remaining, reason);
            return false;
        }
        let clear_for = self.clear_since.get_or_insert_with(Instant::now).elapsed();
        self.note(stage, 0, readiness.first(Outcome::Unknown).unwrap_or_default());
        readiness.is_ready() || clear_for >= DOUBT_FOR
    }
}

impl Run<'_> {
    /// Returns what the wave is doing, and what the operator should know.
    pub async fn look_for_arrivals(
        &mut self,
        wave: &[String],
        watches: &mut Watches,
    ) -> Result<(String, Vec<Finding>)> {
        let first = if self.doer.is_a_restarter() { Phase::Asked } else { Phase::Out };
        let watched = self.turns.those(wave, first..Phase::Done);
        let processes = self.processes(&self.watcher.cluster_view().picture, &watched).await?;
        // After the processes, so that all that it shows is the new ones' doing.
        let picture = &self.watcher.look(Fresh::States).await?.picture;
        let mut returned = Vec::new();
        for (id, process) in &processes {
            if self.follow(id, process, picture, watches.of(id)).await? {
                returned.push(id.clone());
            }
        }
        let starting = self.turns.those(&returned, Phase::Asked..=Phase::Asked);
        let joining = self.turns.those(&returned, Phase::Released..=Phase::Released);
        for id in self.fit_for_queries(&starting, picture, watches).await? {
            self.release(&id, &processes[&id], picture).await?;
            watches.of(&id).clear_since = None;
        }
        self.finish(&joining, watches).await?;
        self.standing(wave, watches).await
    }

    /// Returns whether the instance has its new process.
    async fn follow(&mut self, id: &str, process: &Process, picture: &Picture, watch: &mut Watch) -> Result<bool> {
        let before = self.turns.of(id);
        let mut turn = before.clone();
        if watch.session != process.session {
            (watch.session, watch.clear_since, watch.follower) = (process.session.clone(), None, None);
        }
        if turn.phase == Phase::Released && turn.new.as_ref().is_some_and(|new| new.session != process.session) {
            // It has died again, and will have to catch up again.
            turn = Turn { phase: Phase::Asked, new: None, ..turn };
        }
        if turn.succession(process) == Succession::Unclear {
            let is_starting = picture.instances.get(id).is_some_and(|instance| instance.shutdown_in_progress);
            let is_said_to =
                self.answer(RestartRemedy::IsNew).await?.is_some_and(|ids| ids.iter().any(|one| one == id));
            turn.is_vouched_for = is_starting || is_said_to || matches!(self.doer, Doer::Others);
        }
        let succession = match turn.succession(process) {
            // It was down already, so it is still the person's turn.
            Succession::Gone if turn.old.session.is_none() && matches!(self.doer, Doer::Person) => Succession::Same,
            other => other,
        };
        match succession {
            Succession::Gone | Succession::New => turn.phase = turn.phase.max(Phase::Asked),
            // It had only lost its session for a while.
            Succession::Same if turn.new.is_none() && !self.doer.is_a_restarter() => turn.phase = Phase::Out,
            Succession::Same | Succession::Unclear => {}
        }
        if turn != before {
            self.turns.set(id, turn.clone()).await?;
        }
        let has_died = before.phase == Phase::Released && turn.phase == Phase::Asked;
        let must_be_held = has_died || (turn.phase == Phase::Asked && succession != Succession::New);
        if must_be_held && turn.holds(id) && !is_held(picture, id) && picture.instances.contains_key(id) {
            self.server(id).disable_queries(true).await?;
        }
        match succession {
            Succession::New => {}
            Succession::Gone => watch.note(Stage::Down, 0, "No process is connected"),
            Succession::Unclear => watch.note(Stage::Unclear, 0, "It has a new session"),
            Succession::Same if turn.phase == Phase::Out => watch.note(Stage::Untouched, 0, "It may stop now"),
            Succession::Same => watch.note(Stage::Stopping, 0, "The old process is still connected"),
        }
        Ok(succession == Succession::New && !has_died)
    }

    async fn fit_for_queries(&self, ids: &[String], picture: &Picture, watches: &mut Watches) -> Result<Vec<String>> {
        if ids.first().is_none_or(|id| Role::of(id) != Role::Server) {
            return Ok(ids.to_vec());
        }
        let overruled = self.answer(RestartRemedy::PutBack).await?.unwrap_or_default();
        let mut fit = Vec::from_iter(ids.iter().filter(|id| overruled.contains(id)).cloned());
        let mut loaded = Vec::new();
        for (id, readiness) in ids.iter().zip(self.group(ids).loading(picture).await?) {
            if watches.of(id).judge(Stage::Loading, &readiness) && !fit.contains(id) {
                loaded.push(id.clone());
            }
        }
        let consumers = Consumers::read(&self.group(&loaded), picture).await;
        for id in loaded {
            let watch = watches.of(&id);
            // From its first sight, since each commit makes a server lack a replica for a moment.
            let (follower, loaded_at) = watch.follower.get_or_insert_with(|| (Follower::new(), Instant::now()));
            let is_tracking = loaded_at.elapsed() < upsert_tracking(picture, &id);
            match follower.behind(&id, &consumers) {
                Ok(0) if is_tracking => watch.note(Stage::CatchingUp, 0, "Its upsert segments still count as new"),
                Ok(0) => fit.push(id),
                Ok(messages) => watch.note(Stage::CatchingUp, messages, "Its consumers are catching up"),
                Err(unread) => watch.note(Stage::CatchingUp, u64::MAX, unread.reason),
            }
        }
        Ok(fit)
    }

    async fn release(&mut self, id: &str, process: &Process, picture: &Picture) -> Result<()> {
        let _together = self.job.uninterrupted().await;
        if Role::of(id) == Role::Server {
            self.server(id).disable_queries(false).await?;
            self.job.event(format!("Put {id} back in routing")).await?;
        }
        let version = picture.instances.get(id).and_then(|instance| instance.version.clone());
        let new = Some(Process { version, ..process.clone() });
        self.turns.set(id, Turn { phase: Phase::Released, new, ..self.turns.of(id) }).await
    }

    async fn finish(&mut self, ids: &[String], watches: &mut Watches) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let overruled = self.answer(RestartRemedy::PutBack).await?.unwrap_or_default();
        let mut done = Vec::new();
        for (id, readiness) in ids.iter().zip(self.group(ids).readiness().await?) {
            if watches.of(id).judge(Stage::Joining, &readiness) || overruled.contains(id) {
                self.turns.move_to(id, Phase::Done).await?;
                self.job.meter.finish_item(1);
                done.push(id.clone());
            }
        }
        self.announce("Back at work:", &done).await
    }

    /// For a look that has failed while a controller restarts.
    pub async fn bear_with(&mut self, wave: &[String], watches: &mut Watches, error: &Error) -> Result<()> {
        for id in self.turns.those(wave, Phase::Out..Phase::Done) {
            watches.of(&id).note(Stage::Down, 0, error.to_string());
        }
        let (_, obstacles) = self.standing(wave, watches).await?;
        self.show(format!("{error} Decant keeps trying."), obstacles).await
    }

    /// Halts the job if an instance has come no nearer for too long.
    async fn standing(&mut self, wave: &[String], watches: &mut Watches) -> Result<(String, Vec<Finding>)> {
        let at_work = self.turns.those(wave, Phase::Out..Phase::Done);
        let is_moving = !self.turns.those(wave, Phase::Asked..Phase::Done).is_empty();
        let (mut reasons, mut obstacles, mut unclear) = (Vec::new(), Vec::new(), Vec::new());
        for id in &at_work {
            let watch = watches.of(id);
            let patience = match (&self.doer, watch.stage) {
                (Doer::Others, Stage::Untouched) => Duration::from_secs(STOP_WITHIN_SECONDS),
                (Doer::Others, _) => PATIENCE_WITH_OTHERS,
                _ => self.patience(),
            };
            // It is a person's turn, or a disruption budget waits for the others of the wave.
            let is_excused = watch.stage == Stage::Untouched && (is_moving || matches!(self.doer, Doer::Person));
            if is_excused || watch.stage == Stage::Unclear {
                watch.since = Instant::now();
            }
            unclear.extend((watch.stage == Stage::Unclear).then_some(id));
            if watch.since.elapsed() >= patience {
                let finding = slow(Code::RestartFailed, id, watch, patience);
                // Then a resume asks the restarter again.
                if self.doer.is_a_restarter() && self.turns.phase(id) == Phase::Asked && watch.stage >= Stage::Down {
                    self.turns.move_to(id, Phase::Out).await?;
                }
                return Err(self.halt(finding).await);
            }
            let slow_after = SLOW_AFTER.min(patience / 2);
            if watch.since.elapsed() >= slow_after && watch.stage != Stage::Untouched && obstacles.is_empty() {
                obstacles.push(slow(Code::RestartSlow, id, watch, slow_after));
            }
            reasons
                .extend((!watch.reason.is_empty()).then(|| format!("{id}: {}.", watch.reason.trim_end_matches('.'))));
        }
        obstacles.extend((!unclear.is_empty()).then(|| {
            Finding::note(Code::RestartUnclear, format!("Say whether {} has restarted", words::list(&unclear)))
                .because("It has a new session, which a long pause would give it too. If it has not, restart it now.")
                .about(&unclear)
                .offering(RestartRemedy::IsNew, "It has restarted")
        }));
        let message = match reasons.as_slice() {
            [] => "Checking the wave.".to_owned(),
            [only] => only.clone(),
            [first, ..] => format!("Waiting for {}. {first}", count(at_work.len(), "instance")),
        };
        Ok((message, obstacles))
    }
}

fn slow(code: Code, id: &str, watch: &Watch, waited: Duration) -> Finding {
    let waited = duration(waited.as_secs());
    let title = match watch.stage {
        Stage::Untouched | Stage::Stopping => format!("{id} has not stopped in {waited}"),
        Stage::Down | Stage::Unclear => format!("{id} has not returned in {waited}"),
        _ => format!("{id} has come no nearer to serving in {waited}"),
    };
    let finding =
        if code == Code::RestartFailed { Finding::blocker(code, title) } else { Finding::warning(code, title) };
    let cause = if watch.reason.is_empty() { "The restarter has not been able to" } else { &watch.reason };
    let finding = finding.because(format!("{}.", cause.trim_end_matches('.'))).about([id]);
    match watch.stage {
        Stage::Joining => finding.offering(RestartRemedy::PutBack, "Go on anyway"),
        Stage::CatchingUp | Stage::Loading => finding
            .remedy("Look at its log. If it gets queries as it is, their answers may be short.")
            .offering(RestartRemedy::PutBack, "Put it back anyway"),
        _ => finding.remedy("Look at its log. No other wave begins meanwhile."),
    }
}
