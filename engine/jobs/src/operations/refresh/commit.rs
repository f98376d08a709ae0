//! Has consumers start new segments, with the config and the schema that have been saved.

use decant_plan::{
    model::ReplicaState,
    picture::Segments,
    words::{self, count},
};

use super::{RefreshRun, take_back, trial};
use crate::{
    Error, Result,
    kit::{consumers, tables::TableState},
    runner::Note,
    watcher::Fresh,
};

/// The segments that were consuming when the step began.
const CONSUMING: Note<Vec<String>> = Note::named("consuming");

pub(super) async fn consuming_segments(run: &RefreshRun<'_>) -> Result<()> {
    let Some(work) = run.detail.halves.iter().find(|half| half.commits) else { return Ok(()) };
    match try_and_commit(run, &work.table).await {
        // A job that failed here would leave the table with a change that is untried, or known to be bad.
        Err(Error::Pinot(error)) if error.status() == Some(500) => Err(Error::Interrupted(error.to_string())),
        outcome => outcome,
    }
}

async fn try_and_commit(run: &RefreshRun<'_>, table: &str) -> Result<()> {
    let RefreshRun { job, watcher, detail } = run;
    let look = async || TableState::of(watcher.look(Fresh::States).await?, table);
    let old = match job.journal.read(&CONSUMING).await? {
        Some(old) => old,
        None => {
            let segments = look().await?.segments;
            segments.layout().names().iter().filter(|name| consumes(&segments, name)).map(str::to_owned).collect()
        }
    };
    job.journal.write(&CONSUMING, &old).await?;
    if detail.saves()
        && let Some(harm) = trial::find_harm(run, table).await?
    {
        return take_back::and_fail(run, table, &harm).await;
    }
    // After a trial, this is left with the segments that were started again, and with waiting for files.
    consumers::commit(job, &watcher.pinot(), &detail.table, &old, |left| trial::slow_commit(table, left)).await?;

    let mut waiting = job.waiting();
    loop {
        let segments = look().await?.segments;
        let left: Vec<&String> = old.iter().filter(|name| consumes(&segments, name)).collect();
        if left.is_empty() {
            return job.event(format!("Committed {}", count(old.len(), "consuming segment"))).await;
        }
        let reason = format!("Waiting for every replica to load {}.", words::list(&left));
        waiting.remaining(left.len() as u64).because(reason).await?;
    }
}

/// A replica that did not commit goes on consuming a little longer than the ideal state says.
fn consumes(segments: &Segments, name: &str) -> bool {
    let Some(at) = segments.layout().names().position(name) else { return false };
    segments.layout().replicas(at).iter().any(|replica| {
        let consuming = ReplicaState::Consuming;
        replica.state == consuming || segments.state_in_view(at, *replica) == Some(consuming)
    })
}
