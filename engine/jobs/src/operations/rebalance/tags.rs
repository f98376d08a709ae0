//! Takes the tags off servers that are to be emptied, and lets a job that has stopped give them back.

use std::collections::BTreeMap;

use decant_plan::{
    finding::Finding,
    model::UNTAGGED,
    operations::rebalance::{RebalanceStep, drain},
    words,
};

use crate::{Engine, Error, Job, Result, Topic, job::Report, now, runner::JobContext, watcher::Fresh};

/// By server, as the plan has them.
pub(super) type RemovedTags = BTreeMap<String, Vec<String>>;

pub(super) async fn unplanned(job: &JobContext, cluster: &str, removed: &RemovedTags) -> Result<Vec<Finding>> {
    let picture = job.engine.watcher(cluster).await?.look(Fresh::States).await?.picture;
    let mut findings = Vec::new();
    for (server, tags) in removed {
        let found = drain::unplanned_tags(&picture, server, tags);
        findings.extend(found.map_err(|unread| Error::Interrupted(unread.reason))?);
    }
    Ok(findings)
}

pub(super) async fn take_off(job: &JobContext, cluster: &str, removed: &RemovedTags) -> Result<()> {
    let pinot = job.engine.pinot(cluster).await?;
    for server in removed.keys() {
        pinot.set_tags(server, &[UNTAGGED.to_owned()]).await?;
    }
    job.event(format!("Took the tags off {}", words::list(removed.keys()))).await
}

pub(super) async fn offer(engine: &Engine, job_id: &str, removed: &RemovedTags) -> Result<()> {
    let offer = drain::offer_of_tags(removed).map(|offer| Finding { since: Some(now()), ..offer });
    replace_offer(engine, job_id, offer).await
}

pub(super) async fn give_back(engine: &Engine, job: &Job, removed: &RemovedTags) -> Result<()> {
    let pinot = engine.pinot(&job.clusters[0]).await?;
    let mut servers = pinot.instances().await?;
    servers.retain(|server| removed.contains_key(&server.id));
    if servers.is_empty() {
        let have = words::agree(removed.len(), "has", "have");
        return Err(Error::Blocked(format!("{} {have} been dropped from the cluster.", words::list(removed.keys()))));
    }
    // First, so that a job that is resumed after this takes them off again.
    engine.store.forget_step(&job.id, RebalanceStep::Untag).await?;
    for server in servers {
        let tags = drain::tags_given_back(&server.tags, &removed[&server.id]);
        pinot.set_tags(&server.id, &tags).await?;
        engine.store.add_event(&job.id, &format!("{} has {} again", server.id, words::list(tags))).await?;
    }
    replace_offer(engine, &job.id, None).await
}

async fn replace_offer(engine: &Engine, job_id: &str, offer: Option<Finding>) -> Result<()> {
    let job = engine.job(job_id).await?;
    let obstacles = job.obstacles().filter(|obstacle| !obstacle.offers_to_undo()).cloned().chain(offer).collect();
    engine.store.set_report(job_id, &Report { obstacles, detail: job.detail }).await?;
    engine.changes.announce(Topic::Job(job_id));
    Ok(())
}
