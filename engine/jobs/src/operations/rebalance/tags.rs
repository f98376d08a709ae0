//! Lets a drain that has stopped give its server's tags back.

use decant_plan::{
    finding::Finding,
    operations::rebalance::{RebalanceStep, drain},
    words,
};

use crate::{Engine, Error, Job, Result, Topic, job::Report, now};

pub(super) async fn offer(engine: &Engine, job_id: &str, server: &str, removed: &[String]) -> Result<()> {
    let offer = drain::offer_of_tags(server, removed).map(|offer| Finding { since: Some(now()), ..offer });
    replace_offer(engine, job_id, offer).await
}

pub(super) async fn give_back(engine: &Engine, job: &Job, server: &str, removed: &[String]) -> Result<()> {
    let pinot = engine.pinot(&job.clusters[0]).await?;
    let instance = pinot.instances().await?.into_iter().find(|instance| instance.id == server);
    let instance = instance.ok_or_else(|| Error::Blocked(format!("{server} has been dropped from the cluster.")))?;
    // First, so that a drain that is resumed after this takes them off again.
    engine.store.forget_step(&job.id, RebalanceStep::Untag).await?;
    let tags = drain::tags_given_back(&instance.tags, removed);
    pinot.set_tags(server, &tags).await?;
    engine.store.add_event(&job.id, &format!("{server} has {} again", words::list(tags))).await?;
    replace_offer(engine, &job.id, None).await
}

async fn replace_offer(engine: &Engine, job_id: &str, offer: Option<Finding>) -> Result<()> {
    let job = engine.job(job_id).await?;
    let obstacles = job.obstacles().filter(|obstacle| !obstacle.offers_to_undo()).cloned().chain(offer).collect();
    engine.store.set_report(job_id, &Report { obstacles, detail: job.detail }).await?;
    engine.changes.announce(Topic::Job(job_id));
    Ok(())
}
