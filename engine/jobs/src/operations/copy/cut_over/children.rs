//! Runs a cut-over's top-ups and its snapshot, each as a job with a receipt of its own.

use decant_plan::{
    finding::{Code, Level},
    model::TableType,
    operations::copy::{
        backup::save::SnapshotIntent,
        cut_over::{CutOverDetail, CutOverProgress},
        follow_up::TopUpIntent,
    },
};
use serde_json::{Value, json};

use super::drop;
use crate::{
    Caller, Engine, Error, Job, JobState, Named, Result, now,
    operations::copy::{Snapshot, TOP_UP, migration::message_with_cause},
    runner::{JobContext, Note},
};

pub(super) async fn top_up(job: &JobContext, detail: &CutOverDetail) -> Result<()> {
    for moved in detail.tables.iter().filter(|moved| moved.has(TableType::Offline)) {
        let intent = TopUpIntent { job: moved.copy_job.clone(), lose_rows: None };
        run(job, &format!("top-up of {}", moved.table), TOP_UP, json!(intent)).await?;
    }
    Ok(())
}

const SNAPSHOT: &str = "snapshot";

pub(super) async fn snapshot(job: &JobContext, detail: &CutOverDetail) -> Result<()> {
    let intent = SnapshotIntent {
        cluster: detail.from.clone(),
        store: detail.store.clone().unwrap_or_default(),
        tables: detail.tables.iter().map(|moved| moved.table.clone()).collect(),
        ..SnapshotIntent::default()
    };
    run(job, SNAPSHOT, Snapshot::NAME, json!(intent)).await
}

pub(super) async fn snapshot_job(job: &JobContext) -> Result<Option<Job>> {
    latest(job, SNAPSHOT).await
}

/// A source that goes on gains rows, so the drop must take a new snapshot.
pub(super) async fn forget_finished_snapshot(engine: &Engine, job: &Job) -> Result<()> {
    let journal = engine.journal(&job.id);
    let child = engine.job_of_plan(&journal.read(&plan_note(SNAPSHOT)).await?.unwrap_or_default()).await?;
    if child.is_some_and(|child| child.state == JobState::Verified) && journal.read(&drop::HAS_BEGUN).await?.is_none() {
        journal.forget(&plan_note(SNAPSHOT)).await?;
    }
    Ok(())
}

fn plan_note(what: &str) -> Note<String> {
    Note::keyed(format!("plan of the {what}"))
}

async fn latest(job: &JobContext, what: &str) -> Result<Option<Job>> {
    job.engine.job_of_plan(&job.journal.read(&plan_note(what)).await?.unwrap_or_default()).await
}

/// Follows the job that an earlier attempt has started. One that has ended badly is planned anew.
async fn run(job: &JobContext, what: &str, operation: &str, intent: Value) -> Result<()> {
    let earlier = latest(job, what).await?.filter(|child| child.state.is_open() || child.state == JobState::Verified);
    let mut child = match earlier {
        Some(child) => child,
        None => match start(job, what, operation, &intent).await? {
            Some(child) => child,
            None => return Ok(()),
        },
    };
    while child.state.is_open() {
        job.await_others().await;
        child = job.engine.job(&child.id).await?;
    }
    job.report(None, Vec::new(), &CutOverProgress::default()).await?;
    if child.state == JobState::Verified {
        return Ok(());
    }
    let cause = message_with_cause(&child).unwrap_or_default();
    Err(Error::Failed(format!("The {what} did not end verified, as job {}. {cause}", child.id)))
}

/// `None` if it has nothing to do.
async fn start(job: &JobContext, what: &str, operation: &str, intent: &Value) -> Result<Option<Job>> {
    let engine = &job.engine;
    let (intent, mut planned) = engine.operation(operation)?.plan(engine, intent).await?;
    let findings = &planned.review.checks.findings;
    if let Some(unread) = findings.iter().find(|finding| finding.is(Code::ClusterUnreachable)) {
        return Err(Error::Interrupted(format!("{}. {}", unread.title, unread.cause)));
    }
    let blockers = Vec::from_iter(planned.review.checks.at(Level::Blocker).cloned());
    if !blockers.is_empty() {
        return Err(job.halt(blockers).await);
    }
    if findings.iter().any(|finding| finding.is(Code::TopUpNothing)) {
        return Ok(None);
    }
    // The cut-over has the source to itself already.
    planned.review.locks.retain(|lock| lock.exclusive);
    // The rights were checked when the cut-over started.
    let started_by = engine.job(&job.id).await?.started_by;
    let caller = Caller::system(&started_by.name, started_by.door);
    let plan = engine.store_plan(&caller, operation, &intent, planned, now()).await?;
    job.journal.write(&plan_note(what), &plan.id).await?;
    let progress = CutOverProgress { child_plan: Some(plan.id.clone()) };
    job.report(Some(format!("Waiting for the {what}.")), Vec::new(), &progress).await?;
    // It was planned just now, and a plan that would lose a row is blocked.
    let child = engine.begin(&caller, plan, Ok(None), Vec::new()).await?;
    job.event(format!("Began the {what}, as job {}", child.id)).await?;
    Ok(Some(child))
}
