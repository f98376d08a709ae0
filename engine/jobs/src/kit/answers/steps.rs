//! The steps that an operation adds to have its tables digested before it changes them, and judged afterwards.

use decant_plan::{
    checks::answers::{Promise, PromisedTable, Reading, Scan},
    finding::{Finding, Level},
    key::Key,
    picture::Picture,
    receipt::{Check, Outcome},
    review::{Call, Review, Step},
    seen::Unread,
};

use super::{Witness, forgotten_keys, probes, refilled_values};
use crate::{
    Engine, Error, Result,
    runner::{DIGESTS_ALL, JobContext, Note},
    watcher::Fresh,
};

pub(super) fn baseline(table: &str) -> Note<Reading> {
    Note::keyed(format!("answers of {table}"))
}

/// The key of the note with the answers of a table, which has its type. Only a verification needs it.
pub(crate) fn evidence(table: &str) -> String {
    baseline(table).key().to_owned()
}

/// Puts the step that calls [`record`] first in a plan. `if_loaded_anew` is the level of what is found against having
/// servers load the segments anew, for a job that does that.
pub(crate) async fn add_step(
    engine: &Engine,
    review: &mut Review,
    step: impl Key,
    promise: &Promise,
    if_loaded_anew: Option<Level>,
) -> Result<()> {
    if review.steps.is_empty() || promise.tables.is_empty() {
        return Ok(());
    }
    let picture = engine.watcher(&promise.cluster).await?.cluster_view().picture;
    let scan = scan_of(&picture, promise);
    let title = format!("Digest {}, to compare each replica with them afterwards", scan.text());
    review.steps.insert(0, Step::new(step, title, [Call::read(&promise.cluster, "POST /query/sql")]));
    review.digests_a_sample = scan.is_sampled();

    if let Some(level) = if_loaded_anew {
        check_loading_anew(engine, review, promise, &promise.tables, level).await?;
    }
    Ok(())
}

/// Adds what speaks against having servers load the segments anew. `may_be_refilled` are the tables to search for
/// values that would change.
pub(crate) async fn check_loading_anew(
    engine: &Engine,
    review: &mut Review,
    promise: &Promise,
    may_be_refilled: &[PromisedTable],
    level: Level,
) -> Result<()> {
    let picture = engine.watcher(&promise.cluster).await?.cluster_view().picture;
    for table in promise.tables.iter().filter_map(|promised| picture.table(&promised.name)) {
        if table.config.as_ref().is_ok_and(|config| config.key_ttl().is_some()) {
            let found = forgotten_keys(engine, &promise.cluster, table.raw_name()).await;
            review.checks.add(found.map(|finding| Finding { level, ..finding }));
        }
    }
    let refilled = refilled_values(engine, &promise.cluster, may_be_refilled).await;
    review.checks.add(refilled.into_iter().map(|finding| Finding { level, ..finding }));
    Ok(())
}

fn scan_of(picture: &Picture, promise: &Promise) -> Scan {
    let tables = promise.tables.iter().filter_map(|promised| picture.table(&promised.name));
    Scan { rows: tables.flat_map(|table| &table.segments).map(|segments| segments.amount.rows).sum() }
}

async fn share_to_digest(job: &JobContext, promise: &Promise) -> Result<f64> {
    let names = Vec::from_iter(promise.tables.iter().map(|table| table.name.clone()));
    let picture = job.engine.watcher(&promise.cluster).await?.look(Fresh::NewRecords(&names)).await?.picture;
    Ok(scan_of(&picture, promise).share(job.journal.read(&DIGESTS_ALL).await?.is_some()))
}

pub(crate) async fn record(job: &JobContext, promise: &Promise) -> Result<()> {
    let share = share_to_digest(job, promise).await?;
    for promised in &promise.tables {
        if job.journal.read(&baseline(&promised.name)).await?.is_none() {
            let reading = Witness::of(job, &promise.cluster, promised).await?.before(share).await?;
            job.journal.write(&baseline(&promised.name), &reading).await?;
        }
    }
    Ok(())
}

/// Judges the answers now, and those that the job's probes got.
pub(crate) async fn verify(job: &JobContext, promise: &Promise) -> Result<Vec<Check>> {
    let mut checks = verify_against(job, &job.id, promise).await?;
    checks.extend(probes::check(job, promise).await?);
    Ok(checks)
}

/// `first_job` has recorded the answers. It is this job, or the one that this job takes back.
pub(crate) async fn verify_against(job: &JobContext, first_job: &str, promise: &Promise) -> Result<Vec<Check>> {
    let share = share_to_digest(job, promise).await?;
    let mut checks = Vec::new();
    for promised in &promise.tables {
        let before = job.engine.journal(first_job).read(&baseline(&promised.name)).await?;
        let judged = async { Witness::of(job, &promise.cluster, promised).await?.after(before, share).await };
        match judged.await {
            Ok(found) => checks.extend(found),
            Err(error) if error.is_transient() || matches!(error, Error::Store(_)) => return Err(error),
            Err(error) => checks.push(unknown(&promised.name, &error.into())),
        }
    }
    Ok(checks)
}

fn unknown(table: &str, unread: &Unread) -> Check {
    Check::that(check_name(table), "The same rows before and after").is(Outcome::Unknown, &unread.reason)
}

pub(super) fn check_name(table: &str) -> String {
    format!("Answers of {table}")
}
