//! Takes a wave out of routing once that is safe, and puts it back if that stops being so.

use std::time::Duration;

use decant_plan::{
    finding::{Code, Finding},
    model::{InstanceState, Role, Succession},
    operations::restart::{Phase, RestartRemedy, Turn, held_elsewhere},
    picture::Picture,
    words,
};

use super::{Doer, Run, clean_up};
use crate::{
    Result,
    kit::instances::{Unconfirmed, assess_stop, let_queries_finish},
    watcher::Fresh,
};

/// Asking every peer and broker is too much for each look.
const PAUSE_WHILE_UNSAFE: Duration = Duration::from_secs(2);

impl Run<'_> {
    /// Returns what stands in the way.
    pub async fn take_out(&mut self, wave: &[String]) -> Result<Vec<Finding>> {
        let leaving = self.turns.those(wave, ..Phase::Out);
        if leaving.is_empty() {
            return Ok(Vec::new());
        }
        if matches!(self.doer, Doer::OnlyPutBack) {
            // With no old process on record, whichever one each has will do.
            for id in &leaving {
                self.turns.move_to(id, Phase::Asked).await?;
            }
            return Ok(Vec::new());
        }
        if matches!(self.doer, Doer::AfterHook) && self.has_missed_the_stop(&leaving[0]).await? {
            return Ok(Vec::new());
        }
        let mut obstacles = self.hold_if_safe(wave, &leaving).await?;
        if obstacles.is_empty() && Role::of(&leaving[0]) == Role::Server {
            obstacles.extend(self.drain(&leaving).await?);
        }
        if !obstacles.is_empty() {
            tokio::time::sleep(PAUSE_WHILE_UNSAFE).await;
            return Ok(obstacles);
        }
        for id in &leaving {
            self.turns.move_to(id, Phase::Out).await?;
        }
        Ok(Vec::new())
    }

    /// A hook that has timed out delays nothing. Returns whether the server has stopped meanwhile, safe or not.
    async fn has_missed_the_stop(&mut self, id: &str) -> Result<bool> {
        let picture = self.watcher.look(Fresh::States).await?.picture;
        let now = self.process(&picture, id).await?;
        let turn = self.turns.of(id);
        if turn.old.seen_at.is_none() {
            self.turns.set(id, Turn { old: now, ..turn }).await?;
            return Ok(false);
        }
        let gets_queries = picture.state_of(id) == InstanceState::Live;
        let is_untouched = turn.succession(&now) == Succession::Same && picture.state_of(id) != InstanceState::Changing;
        if is_untouched {
            return Ok(false);
        }
        let _together = self.job.uninterrupted().await;
        self.turns.move_to(id, Phase::Asked).await?;
        if !gets_queries {
            self.server(id).disable_queries(true).await?;
        }
        Ok(true)
    }

    async fn hold_if_safe(&mut self, wave: &[String], leaving: &[String]) -> Result<Vec<Finding>> {
        let watcher = self.watcher.clone();
        let _alone = watcher.stopping.lock().await;
        let dangers = self.keep_safe(wave).await?;
        if !dangers.is_empty() {
            return Ok(dangers);
        }
        let picture = watcher.cluster_view().picture;
        for (id, process) in self.processes(&picture, leaving).await? {
            let _together = self.job.uninterrupted().await;
            if self.turns.phase(&id) == Phase::Waiting {
                self.turns.set(&id, Turn { phase: Phase::Leaving, old: process, ..Turn::default() }).await?;
            }
            if Role::of(&id) == Role::Server && !is_held(&picture, &id) {
                self.server(&id).disable_queries(true).await?;
            }
        }
        // The next job's check must see this.
        watcher.look(Fresh::States).await?;
        Ok(Vec::new())
    }

    /// Returns why a broker may still send them queries.
    async fn drain(&self, servers: &[String]) -> Result<Option<Finding>> {
        if self.answer(RestartRemedy::SkipRouting).await?.is_none()
            // An adaptive broker learns of the change as any other does, and cannot show it.
            && let Some(Unconfirmed::Unread(doubt)) = self.group(servers).await_unrouted(self.job).await?
        {
            let title = format!("A broker may still send queries to {}", words::list(servers));
            let finding = Finding::warning(Code::RestartRouting, title).because(doubt.reason);
            return Ok(Some(finding.offering(RestartRemedy::SkipRouting, "Go on unconfirmed")));
        }
        self.announce("No broker sends queries to", servers).await?;
        self.show("Letting the last queries finish.", Vec::new()).await?;
        let_queries_finish().await;
        Ok(None)
    }

    /// Judges the stop of those that still run afresh. If queries have come to depend on them, they go back.
    pub async fn keep_safe(&mut self, wave: &[String]) -> Result<Vec<Finding>> {
        let stopping = self.turns.those(wave, ..=Phase::Asked);
        let (picture, report) =
            assess_stop(&self.watcher, &Vec::from_iter(stopping.iter().map(String::as_str))).await?;
        let exposure = &self.detail.exposure;
        let is_somebodys = |id: &&String| {
            let is_disabled = picture.instances.get(*id).is_some_and(|instance| !instance.enabled);
            is_disabled || (is_held(&picture, id) && !exposure.unrouted.contains(id))
        };
        let waiting = self.turns.those(wave, ..=Phase::Waiting);
        let mut dangers = exposure.dangers(report);
        dangers.extend(held_elsewhere(&Vec::from_iter(waiting.iter().filter(is_somebodys))));
        if self.answer(RestartRemedy::SkipCheck).await?.is_some() {
            dangers.retain(|danger| danger.action.is_none());
        }
        if matches!(self.doer, Doer::AfterHook) {
            dangers.retain(|danger| !danger.is(Code::StopRebalancing));
        }
        if dangers.iter().any(|danger| danger.is(Code::StopLastReplica) || danger.is(Code::StopPeerBehind)) {
            let _together = self.job.uninterrupted().await;
            let back = clean_up::put_back_untouched(&self.watcher, &mut self.turns, self.detail).await?;
            self.announce("Queries have come to depend on it, so Decant has put back", &back).await?;
        }
        Ok(dangers)
    }
}

pub(super) fn is_held(picture: &Picture, id: &str) -> bool {
    picture.instances.get(id).is_some_and(|server| server.queries_disabled)
}
