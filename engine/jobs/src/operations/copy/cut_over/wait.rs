//! The two waits for the operator: while the clients move, and during the grace period.

use decant_plan::{
    Time,
    key::Key,
    operations::copy::cut_over::{CutOverDetail, CutOverRemedy, watch},
    seen::Seen,
};

use crate::{
    Result, now,
    runner::{JobContext, Note},
};

const GRACE_ENDS: Note<Time> = Note::named("grace_ends");
const LAST_QUERY: Note<Time> = Note::named("last_query");

pub(super) fn chosen(remedy: CutOverRemedy) -> Note<bool> {
    Note::keyed(format!("chose {}", remedy.text()))
}

pub(super) async fn for_clients(job: &JobContext, detail: &CutOverDetail) -> Result<()> {
    while job.journal.read(&chosen(CutOverRemedy::Moved)).await?.is_none() {
        job.report_obstacles(vec![watch::move_clients(detail, &last_query(job, detail).await?)]).await?;
        job.await_others().await;
    }
    job.report_obstacles(Vec::new()).await
}

pub(super) async fn out_the_grace(job: &JobContext, detail: &CutOverDetail) -> Result<()> {
    let from_now = now() + std::time::Duration::from_secs(detail.grace_seconds);
    let ends = job.journal.read(&GRACE_ENDS).await?.unwrap_or(from_now);
    job.journal.write(&GRACE_ENDS, &ends).await?;
    while job.journal.read(&chosen(CutOverRemedy::Drop)).await?.is_none() {
        let mut obstacles = watch::way_back(detail, &job.engine.watcher(&detail.from).await?.cluster_view().picture);
        obstacles.push(watch::grace(detail, ends, &last_query(job, detail).await?, now()));
        // A warning that comes first makes the job stalled, which alerts.
        obstacles.sort_by_key(|obstacle| obstacle.level);
        job.report_obstacles(obstacles).await?;
        job.await_others().await;
    }
    job.report_obstacles(Vec::new()).await
}

/// The queries themselves can hold anything, so only the time is kept.
async fn last_query(job: &JobContext, detail: &CutOverDetail) -> Result<Seen<Option<Time>>> {
    let running = job.engine.pinot(&detail.from).await?.running_queries().await;
    let is_of_the_source = |sql: &String| detail.tables.iter().any(|moved| watch::names_table(sql, &moved.table));
    if running.iter().flatten().any(is_of_the_source) {
        job.journal.write(&LAST_QUERY, &now()).await?;
    }
    Ok(match (job.journal.read(&LAST_QUERY).await?, running) {
        (None, Err(error)) => Err(error.into()),
        (last, _) => Ok(last),
    })
}
