//! Has consumers start new segments, with the config and the schema that have been saved.

use decant_plan::{
    finding::{Code, Finding},
    model::ReplicaState,
    picture::Segments,
    words::{self, count},
};

use super::RefreshRun;
use crate::{
    Result,
    kit::{consumers, tables::TableState},
    runner::Note,
    watcher::Fresh,
};

/// The segments that were consuming when the step began.
const CONSUMING: Note<Vec<String>> = Note::named("consuming");

pub(super) async fn consuming_segments(run: &RefreshRun<'_>) -> Result<()> {
    let RefreshRun { job, watcher, detail } = run;
    let Some(work) = detail.halves.iter().find(|half| half.commits) else { return Ok(()) };
    let look = async || TableState::of(watcher.look(Fresh::States).await?, &work.table);
    let old = match job.journal.read(&CONSUMING).await? {
        Some(old) => old,
        None => {
            let segments = look().await?.segments;
            segments.layout().names().iter().filter(|name| consumes(&segments, name)).map(str::to_owned).collect()
        }
    };
    job.journal.write(&CONSUMING, &old).await?;
    consumers::commit(job, &watcher.pinot(), &detail.table, &old, |left| slow_commit(&work.table, left)).await?;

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

fn slow_commit(table: &str, segments: &[String]) -> Finding {
    Finding::blocker(Code::RefreshSlowCommit, format!("{table} has been asked to commit, but has not"))
        .because("A large segment takes minutes to build. Otherwise its servers cannot build or upload it.")
        .remedy("Look at the servers' logs and the deep store.")
        .about(segments)
}

/// A replica that did not commit goes on consuming a little longer than the ideal state says.
fn consumes(segments: &Segments, name: &str) -> bool {
    let Some(at) = segments.layout().names().position(name) else { return false };
    segments.layout().replicas(at).iter().any(|replica| {
        let consuming = ReplicaState::Consuming;
        replica.state == consuming || segments.state_in_view(at, *replica) == Some(consuming)
    })
}
