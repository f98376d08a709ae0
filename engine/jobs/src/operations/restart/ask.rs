//! Has the instances that are out of routing restarted: by a person, by a command or by Kubernetes.

use std::time::Duration;

use decant_pinot::{Eviction, Kubernetes};
use decant_plan::{
    finding::{Code, Finding},
    model::{Role, Succession},
    operations::restart::{Phase, RestartIntent, Turn},
    words::{self, agree},
};
use futures::future::join_all;
use tokio::time::Instant;

use super::{Run, leave::is_held, watch::Watches};
use crate::{Engine, Error, RestartWay, Result, restarters::command::Call, watcher::Fresh};

const RESTARTS_AT_ONCE: usize = 64;
/// While it is a person's turn, the instruction is withdrawn this soon after it has stopped being safe.
const CHECK_EVERY: Duration = Duration::from_secs(10);
/// For the new process to appear, after a command whose outcome nobody saw.
const TIME_TO_SHOW: Duration = Duration::from_secs(120);

/// Who restarts the instances.
pub(super) enum Doer {
    Person,
    Command(Vec<String>),
    Kubernetes(Kubernetes),
    /// Whoever has called `pre-stop`, and stops the server whatever the job says.
    AfterHook,
    /// Nobody.
    OnlyPutBack,
}

impl Doer {
    pub fn of(engine: &Engine, intent: &RestartIntent) -> Result<Self> {
        let Some(name) = &intent.by else { return Ok(Self::Person) };
        Ok(match engine.restarter(&intent.cluster, name)?.way {
            RestartWay::Command(command) => Self::Command(command),
            RestartWay::Kubernetes(access) => Self::Kubernetes(Kubernetes::new(&access)?),
        })
    }

    pub fn is_a_restarter(&self) -> bool {
        matches!(self, Self::Command(_) | Self::Kubernetes(_))
    }
}

impl Run<'_> {
    /// Returns what stands in the way, or whose turn it is.
    pub async fn have_restarted(&mut self, wave: &[String], watches: &mut Watches) -> Result<Vec<Finding>> {
        self.settle_interrupted(wave, watches).await?;
        let out = self.turns.those(wave, Phase::Out..=Phase::Out);
        if out.is_empty() {
            return Ok(Vec::new());
        }
        let picture = self.watcher.look(Fresh::States).await?.picture;
        let is_routed = |id: &&String| Role::of(id) == Role::Server && !is_held(&picture, id);
        if let Some(id) = out.iter().find(is_routed) {
            // Somebody has put it back.
            self.turns.move_to(id, Phase::Leaving).await?;
            return Ok(Vec::new());
        }
        if matches!(self.doer, Doer::AfterHook) {
            return Ok(Vec::new());
        }
        if self.doer.is_a_restarter() || watches.safe_at.is_none_or(|at| at.elapsed() >= CHECK_EVERY) {
            watches.safe_at = None;
            let dangers = self.keep_safe(wave).await?;
            if !dangers.is_empty() {
                return Ok(dangers);
            }
            watches.safe_at = Some(Instant::now());
        }
        if self.doer.is_a_restarter() {
            self.ask_restarter(&out[..out.len().min(RESTARTS_AT_ONCE)]).await
        } else {
            Ok(vec![restart_now(&out)])
        }
    }

    /// Finds out what has become of the requests that a stop of the job, or of Decant, has cut off.
    async fn settle_interrupted(&mut self, wave: &[String], watches: &mut Watches) -> Result<()> {
        let picture = self.watcher.cluster_view().picture;
        for (id, process) in self.processes(&picture, &self.turns.those(wave, Phase::Asking..=Phase::Asking)).await? {
            let turn = self.turns.of(&id);
            let has_returned = matches!(turn.succession(&process), Succession::New | Succession::Unclear);
            let has_happened = has_returned || process.has_another_pod_than(&turn.old);
            if let Some(call) = self.call(&id) {
                let running_at = watches.commands.entry(id.clone()).or_insert_with(Instant::now);
                if call.is_running() {
                    *running_at = Instant::now();
                }
                // A second run would stop the process that the first has just started.
                if !has_happened && call.is_unsettled() && running_at.elapsed() < TIME_TO_SHOW.min(self.patience() / 2)
                {
                    continue;
                }
                call.forget();
            }
            self.turns.move_to(&id, if has_happened { Phase::Asked } else { Phase::Out }).await?;
        }
        Ok(())
    }

    async fn ask_restarter(&mut self, out: &[String]) -> Result<Vec<Finding>> {
        let picture = self.watcher.cluster_view().picture;
        for (id, now) in self.processes(&picture, out).await? {
            let mut turn = Turn { phase: Phase::Asking, ..self.turns.of(&id) };
            // A process that has come by itself since must not pass for the restarter's.
            if now.session.is_some() && (now.session != turn.old.session || now.pod != turn.old.pod) {
                turn = Turn { phase: Phase::Asking, old: now, ..Turn::default() };
            } else if now.has_another_pod_than(&turn.old) {
                // Its Pinot never came up, so this is the pod to evict.
                turn.old.pod = now.pod;
            }
            self.turns.set(&id, turn).await?;
        }
        let name = self.detail.intent.by.as_deref().unwrap_or_default();
        self.show(format!("Having {name} restart {}.", words::list(out)), Vec::new()).await?;

        let requests = Vec::from_iter(out.iter().map(|id| self.request(name, id)));
        let outcomes: Vec<_> = join_all(requests).await;
        let (mut asked, mut refused, mut failed, mut disturbance) = (Vec::new(), Vec::new(), Vec::new(), None);
        for (id, outcome) in out.iter().zip(outcomes) {
            match outcome {
                Ok(None) => {
                    self.turns.set(id, Turn { phase: Phase::Asked, is_vouched_for: true, ..self.turns.of(id) }).await?;
                    asked.push(id.clone());
                }
                Ok(Some(why)) => {
                    self.turns.move_to(id, Phase::Out).await?;
                    refused.push((id, why));
                }
                // It may have arrived, so the turn stays as it is.
                Err(error) if error.is_transient() => disturbance = Some(error),
                Err(error) => {
                    if !self.call(id).is_some_and(|call| call.is_running()) {
                        self.turns.move_to(id, Phase::Out).await?;
                    }
                    failed.push((id, error.to_string()));
                }
            }
        }
        self.announce(&format!("Had {name} restart"), &asked).await?;
        if let Some((_, why)) = failed.first() {
            let title = format!("{name} could not restart {}", words::list(failed.iter().map(|(id, _)| id)));
            let finding = Finding::blocker(Code::RestartFailed, title).because(why);
            return Err(self.halt(finding.remedy("Remove the cause, then resume. The job asks again.")).await);
        }
        disturbance.map_or(Ok(Vec::from_iter(over_budget(&refused))), Err)
    }

    /// Returns why a disruption budget refuses, if one does.
    async fn request(&self, name: &str, id: &str) -> Result<Option<String>> {
        let patience = self.patience();
        let work = async {
            if let Some(call) = self.call(id) {
                let late = format!("The command still runs after {}.", words::duration(patience.as_secs()));
                tokio::time::timeout(patience, call.run()).await.map_err(|_| Error::Failed(late))??;
            }
            match (&self.doer, self.turns.of(id).old.pod) {
                (Doer::Kubernetes(kubernetes), Some(pod)) => match kubernetes.evict(id, &pod).await? {
                    Eviction::Done => Ok(None),
                    Eviction::OverBudget(why) => Ok(Some(why)),
                },
                _ => Ok(None),
            }
        };
        self.watcher.pinot().gated(&format!("RESTART {id} by {name}"), work).await
    }

    fn call<'b>(&'b self, instance: &'b str) -> Option<Call<'b>> {
        let Doer::Command(command) = &self.doer else { return None };
        Some(Call {
            command,
            cluster: &self.detail.intent.cluster,
            job: &self.job.id,
            instance,
            data: &self.job.engine.data,
        })
    }
}

fn restart_now(ids: &[String]) -> Finding {
    let it = agree(ids.len(), "it", "them");
    let cause = match Role::of(&ids[0]) {
        Role::Server => format!("No query goes to {it}. The job notices the restart, and puts {it} back."),
        _ => "The job notices the restart.".to_owned(),
    };
    Finding::note(Code::RestartNow, format!("Restart {} now", words::list(ids))).because(cause).about(ids)
}

fn over_budget(refused: &[(&String, String)]) -> Option<Finding> {
    let (_, why) = refused.first()?;
    let ids = || refused.iter().map(|(id, _)| id);
    let finding =
        Finding::warning(Code::RestartBudget, format!("Kubernetes will not evict {} yet", words::list(ids())));
    Some(finding.because(why).remedy("The job asks again until the disruption budget allows it.").about(ids()))
}
