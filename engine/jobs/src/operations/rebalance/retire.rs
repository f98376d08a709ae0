//! Empties servers together, waits for their stop, and drops them from the cluster.

use async_trait::async_trait;
use decant_plan::{
    finding::{Finding, Level},
    operations::rebalance::{
        RebalanceRemedy,
        retire::{self, RetireDetail, RetireIntent, RetireSnapshot, RetireStep},
    },
    picture::Kind,
    receipt::Check,
    review::{Lock, Planned},
    seen::Unread,
    words,
};

use super::tags;
use crate::{
    Engine, Error, Job, Result,
    kit::{
        answers::{self, OnHarm},
        replicas::{self, Work},
    },
    runner::{Concerns, Exit, JobContext, Named, Operation, unobserved},
    watcher::{Fresh, Watcher},
};

/// A server that has handed its replicas over takes a moment to leave the external view.
const SETTLE_FOR: std::time::Duration = std::time::Duration::from_secs(30);

#[derive(Default)]
pub struct Retire;

impl Named for Retire {
    const NAME: &'static str = "retire";
    const LABEL: &'static str = "Retire servers";
}

#[async_trait]
impl Operation for Retire {
    type Intent = RetireIntent;
    type Detail = RetireDetail;
    type Step = RetireStep;
    type Remedy = RebalanceRemedy;

    const CAUSES: &[Kind] =
        &[Kind::SHORT, Kind::UNKNOWN, Kind::DEAD_SERVER, Kind::CHANGING_SERVER, Kind::SILENT_SERVER];

    fn concerns(intent: &RetireIntent) -> Concerns {
        Concerns::Clusters(vec![intent.cluster.clone()])
    }

    async fn plan(&self, engine: &Engine, intent: RetireIntent) -> Result<(RetireIntent, Planned<RetireDetail>)> {
        let mut intent = intent.validated().map_err(Error::Invalid)?;
        intent.cluster = engine.cluster(&intent.cluster).await?.name;
        let mut planned = match snapshot(engine, &mut intent).await {
            Ok(seen) => {
                let intent = intent.clone();
                let planning = tokio::task::spawn_blocking(move || retire::plan(&seen, &intent));
                planning.await.map_err(|bug| Error::Failed(bug.to_string()))?
            }
            Err(error) => unobserved(retire::outline(&intent), &intent.cluster, error)?,
        };
        replicas::check_options_for_release(engine, &mut planned.review, &intent.cluster, &intent.options).await?;
        let promise = work(&planned.detail).promise(&planned.review);
        let if_moved = (planned.detail.outlook.adds > 0).then_some(Level::Blocker);
        answers::add_step(engine, &mut planned.review, RetireStep::Digest, &promise, if_moved).await?;
        Ok((intent, planned))
    }

    async fn precondition(&self, job: &JobContext, detail: &RetireDetail, step: &RetireStep) -> Result<Vec<Finding>> {
        match step {
            RetireStep::Digest | RetireStep::Move => Ok(Vec::new()),
            RetireStep::Untag => tags::unplanned(job, &detail.intent.cluster, &detail.removed_tags).await,
            RetireStep::Stop | RetireStep::Drop => still_needed(job, detail).await,
        }
    }

    async fn run(&self, job: &JobContext, detail: &RetireDetail, step: &RetireStep) -> Result<()> {
        let RetireIntent { cluster, servers, .. } = &detail.intent;
        let work = work(detail);
        let promise = work.promise(&job.plan.review);
        match step {
            RetireStep::Digest => answers::record(job, &promise).await,
            RetireStep::Untag => tags::take_off(job, cluster, &detail.removed_tags).await,
            RetireStep::Move => answers::probed(job, &promise, OnHarm::Stop, replicas::move_tables(job, &work)).await,
            RetireStep::Stop => answers::probed(job, &promise, OnHarm::Stop, await_stop(job, detail)).await,
            RetireStep::Drop => {
                let pinot = job.engine.pinot(cluster).await?;
                for server in servers {
                    pinot.drop_instance(server).await?;
                }
                job.event(format!("Dropped {}", words::list(servers))).await
            }
        }
    }

    async fn verify(&self, job: &JobContext, detail: &RetireDetail) -> Result<Vec<Check>> {
        let RetireIntent { cluster, servers, .. } = &detail.intent;
        let watcher = job.engine.watcher(cluster).await?;
        let mut checks = replicas::verify_tables(job, &work(detail)).await?;
        checks.extend(emptiness(&watcher, servers).await?.into_iter().filter(|check| check.name != "Tags"));
        let listed = watcher.pinot().instances().await.map_err(Unread::from);
        for server in servers {
            let is_listed = listed.as_ref().map(|all| all.iter().any(|one| one.id == *server)).map_err(Clone::clone);
            checks.push(retire::dropped(server, &is_listed));
        }
        Ok(checks)
    }

    async fn clean_up(&self, engine: &Engine, job: &Job, detail: &RetireDetail, exit: Exit) -> Result<Option<String>> {
        let left = replicas::clean_up(engine, job, exit).await?;
        if job.has_begun(RetireStep::Untag) && !job.has_done(RetireStep::Drop) {
            tags::offer(engine, &job.id, &detail.removed_tags).await?;
        }
        Ok(left)
    }

    async fn remedy(&self, engine: &Engine, job: &Job, detail: &RetireDetail, remedy: RebalanceRemedy) -> Result<()> {
        match remedy {
            RebalanceRemedy::GiveTagsBack => tags::give_back(engine, job, &detail.removed_tags).await,
            RebalanceRemedy::Move(remedy) => replicas::remedy(engine, job, remedy).await,
        }
    }

    fn evidence(&self, detail: &RetireDetail) -> Vec<String> {
        replicas::evidence(&work(detail))
    }

    /// A server that dies while it still has replicas is news.
    fn disturbs(&self, job: &Job, mut locks: Vec<Lock>) -> Vec<Lock> {
        locks.retain(|lock| lock.is_of_a_server() == job.has_begun(RetireStep::Stop));
        locks
    }

    fn left_behind(&self, job: &Job) -> String {
        if job.has_done(RetireStep::Drop) {
            return "The servers have been dropped.".to_owned();
        }
        let mut text = replicas::left_behind(job);
        if job.has_begun(RetireStep::Untag) {
            text += " The servers stay without their tags until they are given back.";
        }
        text
    }
}

fn work(detail: &RetireDetail) -> Work {
    let intent = &detail.intent;
    Work::of(&intent.cluster, &detail.outlook, intent.options.clone(), intent.as_drain().parallel())
}

/// Also puts the servers' ids as the cluster has them.
async fn snapshot(engine: &Engine, intent: &mut RetireIntent) -> Result<RetireSnapshot> {
    let watcher = engine.watcher(&intent.cluster).await?;
    let picture = watcher.look(Fresh::States).await?.picture;
    let names =
        Vec::from_iter(intent.tables(&picture).map_err(Error::NotFound)?.iter().map(|table| table.name.clone()));
    let picture = watcher.look(Fresh::NewRecords(&names)).await?.picture;
    let tables = intent.tables(&picture).map_err(Error::NotFound)?;
    let disks = replicas::disks(&watcher, &picture, &tables).await;
    let replica_groups = watcher.pinot().replica_groups(watcher.helix_name().await?).await?;
    Ok(RetireSnapshot { picture, tables, disks, replica_groups })
}

async fn emptiness(watcher: &Watcher, servers: &[String]) -> Result<Vec<Check>> {
    let picture = watcher.look(Fresh::States).await?.picture;
    let groups = watcher.pinot().replica_groups(watcher.helix_name().await?).await.map_err(Unread::from);
    Ok(retire::emptiness(&picture, &groups, servers))
}

async fn still_needed(job: &JobContext, detail: &RetireDetail) -> Result<Vec<Finding>> {
    let watcher = job.engine.watcher(&detail.intent.cluster).await?;
    let look = || async { Ok(retire::not_empty(&emptiness(&watcher, &detail.intent.servers).await?)) };
    job.settle(SETTLE_FOR, look, Vec::is_empty).await
}

/// It can wait for days, so it withdraws its instruction if a server gets a replica or a tag again.
async fn await_stop(job: &JobContext, detail: &RetireDetail) -> Result<()> {
    let watcher = job.engine.watcher(&detail.intent.cluster).await?;
    let servers = &detail.intent.servers;
    loop {
        let picture = watcher.look(Fresh::States).await?.picture;
        let objections = retire::not_empty(&retire::emptiness(&picture, &Ok(Default::default()), servers));
        if !objections.is_empty() {
            return Err(job.halt(objections).await);
        }
        let is_running = |id: &&String| picture.instances.get(*id).is_some_and(|server| server.live);
        let running = Vec::from_iter(servers.iter().filter(is_running).cloned());
        if running.is_empty() {
            return job.report_obstacles(Vec::new()).await;
        }
        job.report_obstacles(vec![retire::stop_now(&running)]).await?;
        job.await_others().await;
    }
}
