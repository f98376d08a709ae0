//! Looks after servers whose restart is somebody else's doing.

use async_trait::async_trait;
use decant_plan::{
    model::Role,
    operations::restart::{
        PreStopIntent, PutBackIntent, RestartDetail, RestartProgress, RestartRemedy, RestartStep, single,
    },
    picture::Kind,
    receipt::Check,
    review::{Lock, Planned},
};

use super::{Doer, Restart, Run, clean_up, locks_at_work, turns};
use crate::{
    ClusterView, Engine, Error, Job, JobFilter, Result,
    kit::instances::{Server, assess_stop},
    now,
    runner::{Concerns, Exit, JobContext, Named, Operation, unobserved},
    watcher::Fresh,
};

/// For a pod's `preStop` hook.
#[derive(Default)]
pub struct PreStop;

impl Named for PreStop {
    const NAME: &'static str = "pre_stop";
    const LABEL: &'static str = "Prepare a server's stop";
}

#[async_trait]
impl Operation for PreStop {
    type Intent = PreStopIntent;
    type Detail = RestartDetail;
    type Step = RestartStep;
    type Remedy = RestartRemedy;

    /// The stop is not its doing, so a server that stays dead pages as it would without it.
    const CAUSES: &[Kind] = &[Kind::UNROUTED_SERVER];
    const IS_UNATTENDED: bool = true;

    fn concerns(intent: &PreStopIntent) -> Concerns {
        Concerns::Clusters(vec![intent.cluster.clone()])
    }

    async fn plan(
        &self,
        engine: &Engine,
        mut intent: PreStopIntent,
    ) -> Result<(PreStopIntent, Planned<RestartDetail>)> {
        intent.cluster = engine.cluster(&intent.cluster).await?.name;
        let watcher = engine.watcher(&intent.cluster).await?;
        let observed = async {
            let picture = watcher.look(Fresh::States).await?.picture;
            intent.server = single::server_meant(&picture, &intent.server).map_err(Error::NotFound)?.to_owned();
            assess_stop(&watcher, &[&intent.server]).await
        };
        let planned = match observed.await {
            Ok((picture, stop)) => single::pre_stop(&picture, &stop, &intent),
            Err(error) => unobserved(single::outline_of_pre_stop(&intent), &intent.cluster, error)?,
        };
        Ok((intent, planned))
    }

    async fn run(&self, job: &JobContext, detail: &RestartDetail, _: &RestartStep) -> Result<()> {
        Run::new(job, detail, Doer::AfterHook).await?.restart(Role::Server).await
    }

    async fn verify(&self, job: &JobContext, detail: &RestartDetail) -> Result<Vec<Check>> {
        Run::new(job, detail, Doer::AfterHook).await?.verify_signs().await
    }

    async fn clean_up(&self, engine: &Engine, job: &Job, detail: &RestartDetail, exit: Exit) -> Result<Option<String>> {
        clean_up::after(exit, engine, job, detail).await
    }

    async fn remedy(&self, engine: &Engine, job: &Job, _: &RestartDetail, remedy: RestartRemedy) -> Result<()> {
        turns::choose(engine, job, remedy).await
    }

    fn disturbs(&self, job: &Job, locks: Vec<Lock>) -> Vec<Lock> {
        locks_at_work(job, locks)
    }

    fn left_behind(&self, job: &Job) -> String {
        clean_up::left_behind(job)
    }
}

/// For servers that were left out of routing.
#[derive(Default)]
pub struct PutBack;

impl Named for PutBack {
    const NAME: &'static str = "put_back";
    const LABEL: &'static str = "Put back in routing";
}

#[async_trait]
impl Operation for PutBack {
    type Intent = PutBackIntent;
    type Detail = RestartDetail;
    type Step = RestartStep;
    type Remedy = RestartRemedy;

    fn concerns(intent: &PutBackIntent) -> Concerns {
        Concerns::Clusters(vec![intent.cluster.clone()])
    }

    async fn plan(
        &self,
        engine: &Engine,
        mut intent: PutBackIntent,
    ) -> Result<(PutBackIntent, Planned<RestartDetail>)> {
        intent.cluster = engine.cluster(&intent.cluster).await?.name;
        let planned = match engine.watcher(&intent.cluster).await?.look(Fresh::States).await {
            Ok(ClusterView { picture, .. }) => {
                intent.resolve(&picture).map_err(Error::NotFound)?;
                let pending = pending(engine, &intent).await?;
                single::put_back(&picture, holder(engine, &intent).await?.as_deref(), &pending, &intent)
            }
            Err(error) => unobserved(single::outline_of_put_back(&intent), &intent.cluster, error)?,
        };
        Ok((intent, planned))
    }

    async fn run(&self, job: &JobContext, detail: &RestartDetail, _: &RestartStep) -> Result<()> {
        Run::new(job, detail, Doer::OnlyPutBack).await?.restart(Role::Server).await
    }

    async fn verify(&self, job: &JobContext, detail: &RestartDetail) -> Result<Vec<Check>> {
        Run::new(job, detail, Doer::OnlyPutBack).await?.verify_signs().await
    }

    async fn remedy(&self, engine: &Engine, job: &Job, _: &RestartDetail, remedy: RestartRemedy) -> Result<()> {
        turns::choose(engine, job, remedy).await
    }

    fn left_behind(&self, _: &Job) -> String {
        "A server that the events do not name as put back stays out of routing.".to_owned()
    }
}

/// A job at work that may stop one of the servers.
async fn holder(engine: &Engine, intent: &PutBackIntent) -> Result<Option<String>> {
    let has_one = |locks: &[Lock]| intent.servers.iter().any(|id| locks.contains(&Lock::server(&intent.cluster, id)));
    Ok(engine.store.recent_locks(now()).await?.into_iter().find(|(_, locks)| has_one(locks)).map(|(job, _)| job))
}

/// The servers that still have the process which a recent job has asked to have restarted.
async fn pending(engine: &Engine, intent: &PutBackIntent) -> Result<Vec<String>> {
    const RECENT_JOBS: u32 = 20;
    let (operation, cluster) = (Some(Restart::NAME.to_owned()), Some(intent.cluster.clone()));
    let jobs = engine.jobs(&JobFilter { operation, cluster, limit: Some(RECENT_JOBS), ..JobFilter::default() }).await?;
    let turns = jobs.iter().filter_map(Job::detail::<RestartProgress>).flat_map(|progress| progress.turns);
    let asked = Vec::from_iter(
        turns.filter(|(id, turn)| intent.servers.contains(id) && turn.holds(id) && !turn.is_untouched()),
    );
    let watcher = engine.watcher(&intent.cluster).await?;
    let mut pending = Vec::new();
    for (id, turn) in asked {
        if (Server { watcher: &watcher, id: &id }).session().await? == turn.old.session && !pending.contains(&id) {
            pending.push(id);
        }
    }
    Ok(pending)
}
