//! Follows each instance from its stop until it serves again, and halts the job for one that does not.

use std::time::Duration;

use decant_plan::{
    finding::{Code, Finding},
    model::{Process, Role, Succession},
    operations::restart::{Phase, RestartRemedy, Turn, single::STOP_WITHIN_SECONDS},
    picture::Picture,
    words::count,
};
use tokio::time::Instant;

use super::{
    Doer, Run,
    leave::is_held,
    watch::{Stage, Watch, Watches, slow},
};
use crate::{
    Error, Result,
    kit::instances::{Consumers, Follower, upsert_tracking},
    watcher::Fresh,
};

const SLOW_AFTER: Duration = Duration::from_secs(5 * 60);
/// Offsets that cannot be read hold a server back for this long where nobody is there to decide.
const DOUBT_AFTER_HOOK: Duration = Duration::from_secs(120);
/// A drained node's pod can wait long for another, and nobody is there to resume the job.
const PATIENCE_AFTER_HOOK: Duration = Duration::from_secs(24 * 3600);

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
            let is_said_to = self.use_answer(RestartRemedy::IsNew, id).await?;
            turn.is_vouched_for = is_starting || is_said_to || matches!(self.doer, Doer::AfterHook);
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
        let (mut fit, mut loaded) = (Vec::new(), Vec::new());
        for (id, readiness) in ids.iter().zip(self.group(ids).loading(picture).await?) {
            if self.use_answer(RestartRemedy::RouteAnyway, id).await? {
                fit.push(id.clone());
            } else if watches.of(id).judge(Stage::Loading, &readiness) {
                loaded.push(id.clone());
            }
        }
        let consumers = Consumers::read(&self.group(&loaded), picture).await;
        for id in loaded {
            let watch = watches.of(&id);
            // From its first sight, since each commit makes a server lack a replica for a moment.
            let (follower, loaded_at) = watch.follower.get_or_insert_with(|| (Follower::new(), Instant::now()));
            let is_tracking = loaded_at.elapsed() < upsert_tracking(picture, &id);
            let gives_up = matches!(self.doer, Doer::AfterHook) && loaded_at.elapsed() >= DOUBT_AFTER_HOOK;
            match follower.behind(&id, &consumers) {
                Ok(0) if is_tracking => watch.note(Stage::CatchingUp, 0, "Its upsert segments still count as new"),
                Ok(0) => fit.push(id),
                Ok(messages) => watch.note(Stage::CatchingUp, messages, "Its consumers are catching up"),
                Err(_) if gives_up => fit.push(id),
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
        let mut done = Vec::new();
        for (id, readiness) in ids.iter().zip(self.group(ids).readiness().await?) {
            if watches.of(id).judge(Stage::Joining, &readiness) || self.use_answer(RestartRemedy::GoOn, id).await? {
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

    async fn prepare_to_ask_again(&mut self, wave: &[String], watches: &mut Watches) -> Result<()> {
        for id in self.turns.those(wave, Phase::Asked..=Phase::Asked) {
            if self.doer.is_a_restarter() && matches!(watches.of(&id).stage, Stage::Stopping | Stage::Down) {
                self.turns.move_to(&id, Phase::Out).await?;
            }
        }
        Ok(())
    }

    /// Halts the job if an instance has come no nearer for too long.
    async fn standing(&mut self, wave: &[String], watches: &mut Watches) -> Result<(String, Vec<Finding>)> {
        let at_work = self.turns.those(wave, Phase::Out..Phase::Done);
        let is_moving = !self.turns.those(wave, Phase::Asked..Phase::Done).is_empty();
        let (mut reasons, mut obstacles, mut unclear) = (Vec::new(), Vec::new(), Vec::new());
        for id in &at_work {
            let watch = watches.of(id);
            let patience = match (&self.doer, watch.stage) {
                (Doer::AfterHook, Stage::Untouched) => Duration::from_secs(STOP_WITHIN_SECONDS),
                (Doer::AfterHook, _) => PATIENCE_AFTER_HOOK,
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
                let is_untouched = watch.stage == Stage::Untouched;
                let obstacle = watches.obstacle.take().filter(|_| is_untouched);
                let cause = obstacle
                    .map_or(finding.cause.clone(), |obstacle| format!("{}. {}", obstacle.title, obstacle.cause));
                self.prepare_to_ask_again(wave, watches).await?;
                return Err(self.halt(finding.because(cause)).await);
            }
            let slow_after = SLOW_AFTER.min(patience / 2);
            if watch.since.elapsed() >= slow_after && watch.stage != Stage::Untouched && obstacles.is_empty() {
                obstacles.push(slow(Code::RestartSlow, id, watch, slow_after));
            }
            reasons
                .extend((!watch.reason.is_empty()).then(|| format!("{id}: {}.", watch.reason.trim_end_matches('.'))));
        }
        obstacles.extend(unclear.first().map(|id| {
            Finding::note(Code::RestartUnclear, format!("Say whether {id} has restarted"))
                .because("It has a new session, which a long pause would give it too. If it has not, restart it now.")
                .about([id])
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
