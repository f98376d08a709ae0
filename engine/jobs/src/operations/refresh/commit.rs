//! Has consumers start new segments, with the config and the schema that have been saved.

use std::time::Duration;

use decant_plan::{
    model::{LlcName, ReplicaState},
    picture::Segments,
    words::{self, count},
};

use super::RefreshRun;
use crate::{Result, kit::tables::TableState, runner::Note, watcher::Fresh};

/// The segments that were consuming when the step began.
const CONSUMING: Note<Vec<String>> = Note::named("consuming");
const COMMIT_AGAIN_AFTER: Duration = Duration::from_secs(60);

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
    let mut waiting = job.waiting();
    loop {
        let segments = look().await?.segments;
        let left: Vec<&String> = old.iter().filter(|name| consumes(&segments, name)).collect();
        if left.is_empty() {
            return job.event(format!("Committed {}", count(old.len(), "consuming segment"))).await;
        }
        // A partition whose old segment has been committed would have its new one cut short.
        let open = left.iter().filter(|name| is_open(&segments, name));
        let partitions: Vec<_> = open.filter_map(|name| Some(LlcName::parse(name)?.partition)).collect();
        if waiting.time_to_ask(COMMIT_AGAIN_AFTER) && !partitions.is_empty() {
            watcher.pinot().force_commit(&detail.table, &partitions).await?;
        }
        waiting.remaining(left.len() as u64).because(format!("Waiting for {} to commit.", words::list(left))).await?;
    }
}

/// Whether the ideal state has it as consuming.
fn is_open(segments: &Segments, name: &str) -> bool {
    let Some(at) = segments.layout().names().position(name) else { return false };
    segments.layout().replicas(at).iter().any(|replica| replica.state == ReplicaState::Consuming)
}

/// A replica that did not commit goes on consuming a little longer than the ideal state says.
fn consumes(segments: &Segments, name: &str) -> bool {
    let Some(at) = segments.layout().names().position(name) else { return false };
    let in_view = |replica| segments.state_in_view(at, replica) == Some(ReplicaState::Consuming);
    is_open(segments, name) || segments.layout().replicas(at).iter().copied().any(in_view)
}
