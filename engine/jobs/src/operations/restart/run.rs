//! Takes the instances of one role through their waves.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use decant_plan::{
    checks::instances::TablesOn,
    finding::{Finding, Level},
    model::{Process, Role, TableConfig},
    operations::restart::{Phase, Placement, RestartDetail, RestartRemedy},
    picture::Picture,
    words,
};
use futures::{StreamExt, TryStreamExt, stream};

use super::{
    Doer,
    turns::{Turns, WAVE, chosen},
    watch::Watches,
};
use crate::{
    Error, Result,
    kit::instances::{ASKED_AT_ONCE, Group, Server, let_queries_finish, replica_groups},
    now,
    runner::JobContext,
    watcher::{Fresh, Watcher},
};

const LOOK_EVERY: Duration = Duration::from_secs(1);

pub(super) struct Run<'a> {
    pub job: &'a JobContext,
    pub detail: &'a RestartDetail,
    pub watcher: Arc<Watcher>,
    pub doer: Doer,
    pub turns: Turns,
}

impl<'a> Run<'a> {
    pub async fn new(job: &'a JobContext, detail: &'a RestartDetail, doer: Doer) -> Result<Self> {
        let watcher = job.engine.watcher(&detail.intent.cluster).await?;
        let turns = Turns::read(job.engine.journal(&job.id), detail).await?;
        Ok(Self { job, detail, watcher, doer, turns })
    }

    pub async fn restart(&mut self, role: Role) -> Result<()> {
        let all = Vec::from_iter(self.detail.instances().cloned());
        let done = self.turns.those(&all, Phase::Done..).len();
        self.job.meter.begin("instance", done as u64, all.len() as u64, (all.len() - done) as u64);
        while let Some(wave) = self.next_wave(role).await? {
            self.restart_wave(role, &wave).await?;
            if role == Role::Broker && self.turns.those(&wave, ..Phase::Done).is_empty() {
                // A load balancer takes a moment to use a broker again, and the next wave would leave it none.
                self.show("Letting clients find the brokers again.", Vec::new()).await?;
                let_queries_finish().await;
            }
        }
        Ok(())
    }

    /// The wave that was begun, or else the plan's next, which is split if replicas have moved or died since.
    async fn next_wave(&self, role: Role) -> Result<Option<Vec<String>>> {
        let journal = &self.job.journal;
        let begun = journal.read(&WAVE).await?.unwrap_or_default();
        if self.turns.any_at_work(&begun) {
            return Ok(Some(begun));
        }
        let planned = self.detail.waves.iter().filter(|wave| wave.role == role);
        let mut left = Vec::from_iter(planned.map(|wave| self.turns.those(&wave.instances, ..Phase::Done)));
        left.retain(|wave| !wave.is_empty());
        if role == Role::Controller && left.len() > 1 {
            let leader = self.watcher.pinot().leader(self.watcher.helix_name().await?).await?;
            left.sort_by_key(|wave| leader.iter().any(|id| wave.contains(id)));
        }
        let Some(next) = left.first() else { return Ok(None) };

        self.job.await_window().await;
        let picture = &self.watcher.look(Fresh::States).await?.picture;
        let tables = TablesOn::servers(picture, next);
        let replica_groups = &replica_groups(&self.watcher, &tables, TableConfig::needs_a_whole_group).await?;
        let placement = Placement { picture, replica_groups, max_wave: self.detail.intent.max_wave };
        let wave = if matches!(self.doer, Doer::OnlyPutBack) { next.clone() } else { placement.waves(next).remove(0) };
        if wave != begun {
            for remedy in RestartRemedy::ALL {
                journal.forget(&chosen(remedy)).await?;
            }
            journal.write(&WAVE, &wave).await?;
        }
        Ok(Some(wave))
    }

    /// Returns once none of the wave is at work: it is done, or has not been able to begin.
    async fn restart_wave(&mut self, role: Role, wave: &[String]) -> Result<()> {
        let mut watches = Watches::default();
        loop {
            match self.advance(wave, &mut watches).await {
                Ok(()) => {}
                // Decant reaches the cluster through the very controller that restarts.
                Err(error @ (Error::Pinot(_) | Error::Interrupted(_))) if role == Role::Controller => {
                    if self.turns.those(wave, Phase::Out..Phase::Done).is_empty() {
                        return Err(error);
                    }
                    self.bear_with(wave, &mut watches, &error).await?;
                }
                Err(error) => return Err(error),
            }
            if !self.turns.any_at_work(wave) {
                return Ok(());
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    async fn advance(&mut self, wave: &[String], watches: &mut Watches) -> Result<()> {
        let mut obstacles = self.take_out(wave).await?;
        let (message, of_arrivals) = self.look_for_arrivals(wave, watches).await?;
        if obstacles.is_empty() {
            obstacles = self.have_restarted(wave, watches).await?;
        }
        watches.obstacle = obstacles.first().filter(|finding| finding.level != Level::Note).cloned();
        obstacles.extend(of_arrivals);
        // What is wrong comes before whose turn it is.
        obstacles.sort_by_key(|finding| finding.level == Level::Note);
        self.show(message, obstacles).await
    }

    pub async fn show(&self, message: impl Into<String>, obstacles: Vec<Finding>) -> Result<()> {
        self.job.report(Some(message.into()), obstacles, &self.turns.progress()).await
    }

    pub async fn halt(&self, finding: Finding) -> Error {
        match self.show("", Vec::new()).await {
            Ok(()) => self.job.halt(vec![finding]).await,
            Err(error) => error,
        }
    }

    pub async fn announce(&self, what: &str, ids: &[String]) -> Result<()> {
        if ids.is_empty() { Ok(()) } else { self.job.event(format!("{what} {}", words::list(ids))).await }
    }

    /// The instances about which the operator has given this answer, if they have.
    pub async fn answer(&self, remedy: RestartRemedy) -> Result<Option<Vec<String>>> {
        self.job.journal.read(&chosen(remedy)).await
    }

    /// Whether the operator has given this answer about the instance. It holds only once, so not for a later process.
    pub async fn use_answer(&self, remedy: RestartRemedy, id: &str) -> Result<bool> {
        let mut ids = self.answer(remedy).await?.unwrap_or_default();
        let is_given = ids.extract_if(.., |one| one == id).count() > 0;
        if is_given {
            self.job.journal.write(&chosen(remedy), &ids).await?;
        }
        Ok(is_given)
    }

    pub fn patience(&self) -> Duration {
        Duration::from_secs(self.detail.intent.patience_seconds())
    }

    pub fn group<'b>(&'b self, ids: &'b [String]) -> Group<'b> {
        Group { watcher: &self.watcher, ids }
    }

    pub fn server<'b>(&'b self, id: &'b str) -> Server<'b> {
        Server { watcher: &self.watcher, id }
    }

    pub async fn processes(&self, picture: &Picture, ids: &[String]) -> Result<BTreeMap<String, Process>> {
        let reads = ids.iter().cloned().map(|id| async move { Ok((id.clone(), self.process(picture, &id).await?)) });
        stream::iter(Vec::from_iter(reads)).buffered(ASKED_AT_ONCE).try_collect().await
    }

    pub async fn process(&self, picture: &Picture, id: &str) -> Result<Process> {
        // The pod comes first. A session that is read after a new pod was seen cannot be a later one of the old pod.
        let pod = match &self.doer {
            Doer::Kubernetes(kubernetes) => kubernetes.pod(id).await?,
            _ => None,
        };
        let process = match picture.instances.get(id) {
            Some(instance) => self.watcher.pinot().process(self.watcher.helix_name().await?, instance).await?,
            None => Process::default(),
        };
        Ok(Process { pod, seen_at: Some(now()), ..process })
    }
}
