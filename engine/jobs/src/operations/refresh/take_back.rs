//! Takes back a change that has harmed a partition: saves the old definition, and has the stream read again.
//!
//! Pinot goes on from the end of a partition's last segment. So deleting the segments that began with the change
//! brings back the rows that they have dropped.

use std::{collections::BTreeSet, time::Duration};

use decant_plan::{
    checks::partitions::{ConsumerState, Partition, StreamSegment},
    finding::{Code, Finding},
    model::{Definition, DefinitionDiff, TableType::Realtime},
    operations::refresh::{RefreshDetail, RefreshIntent, trial::Trial},
    words,
};
use serde::{Deserialize, Serialize};

use super::{
    RefreshRun, save,
    trial::{self, HARM, Harm},
};
use crate::{
    Engine, Error, Job, Result,
    kit::{consumers, definitions},
    runner::Note,
};

const PROGRESS: Note<TakenBack> = Note::named("taken back");
/// Pinot makes a new segment only once it has removed the record of a deleted one, which takes a few seconds.
const REVIVE_EVERY: Duration = Duration::from_secs(3);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Stage {
    #[default]
    Begun,
    Saved,
    Deleted,
    Consuming,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct TakenBack {
    stage: Stage,
    /// Those that the change has reached.
    partitions: BTreeSet<u32>,
    /// The segments whose messages the stream is not known to have still. Those with rows stay.
    doubtful: BTreeSet<String>,
}

/// It always ends in an error, also when the job is resumed afterwards.
pub(super) async fn and_fail(run: &RefreshRun<'_>, table: &str, harm: &Harm) -> Result<()> {
    let RefreshRun { job, detail, .. } = run;
    let (Some(diff), Some(trial)) = (&detail.diff, trial::recall(run).await?) else {
        return Err(Error::Failed(format!("{}.", harm.title)));
    };
    let mut progress = job.journal.read(&PROGRESS).await?.unwrap_or_default();
    if progress.stage < Stage::Saved {
        job.event(format!("{}. Taking it back", harm.title)).await?;
        save_old_definition(run, diff).await?;
        progress.reach(run, Stage::Saved).await?;
    }
    if progress.stage < Stage::Deleted {
        delete_suspects(run, table, diff, &trial, &mut progress).await?;
        progress.reach(run, Stage::Deleted).await?;
    }
    if progress.stage < Stage::Consuming {
        restart(run, table, &trial, &progress.partitions).await?;
        progress.reach(run, Stage::Consuming).await?;
    }
    Err(job.halt(vec![finding(harm, diff, &trial, &progress)]).await)
}

impl TakenBack {
    async fn reach(&mut self, run: &RefreshRun<'_>, stage: Stage) -> Result<()> {
        self.stage = stage;
        run.job.journal.write(&PROGRESS, self).await
    }
}

async fn save_old_definition(run: &RefreshRun<'_>, diff: &DefinitionDiff) -> Result<()> {
    let RefreshRun { job, watcher, detail } = run;
    let intent: RefreshIntent = job.intent().await?;
    let undo = |live: &Definition| {
        let undone = diff.undone(live, intent.base.as_ref().unwrap_or(live));
        if undone.conflicts.is_empty() {
            return Ok(undone.value);
        }
        Err(Error::Failed(format!(
            "The change has harmed a partition of {}, and somebody else has changed {} since, so it was not taken back.",
            detail.table,
            words::list(&undone.conflicts)
        )))
    };
    definitions::save(job, &watcher.pinot(), &detail.table, undo).await?;
    save::record_versions(job, watcher, &detail.table).await?;
    for (kind, config) in &diff.configs {
        if !config.changes.is_empty() || !diff.schema.changes.is_empty() {
            job.engine.store.credit_version(&detail.cluster, &kind.suffixed(&detail.table), &job.id).await?;
        }
    }
    Ok(())
}

/// Looks again until none is left, since one may commit meanwhile and get a successor.
async fn delete_suspects(
    run: &RefreshRun<'_>,
    table: &str,
    diff: &DefinitionDiff,
    trial: &Trial,
    progress: &mut TakenBack,
) -> Result<()> {
    let pinot = run.watcher.pinot();
    let name = &run.detail.table;
    let mut waiting = run.job.waiting();
    loop {
        let live = definitions::read(&pinot, name).await?;
        let Some(config) = live.realtime() else { return Ok(()) };
        let seen = trial::look(run, table).await?;
        let ids: Vec<u32> = seen.partitions.iter().map(|partition| partition.id).collect();
        // After somebody else's edit, the same messages may no longer give the same rows.
        let is_as_before = diff.foreign_paths(&live).is_empty();
        let retained = pinot.retained_to_the_end(config, &ids).await.ok().filter(|_| is_as_before).unwrap_or_default();
        let mut doomed = Vec::new();
        for partition in &seen.partitions {
            let first = trial.first_suspect(partition);
            let has_halted = trial.was_running(partition) && partition.state != ConsumerState::Running;
            if has_halted || !partition.since(first).is_empty() {
                progress.partitions.insert(partition.id);
            }
            let earliest = retained.get(&partition.id).and_then(|log| seen.earliest_in(log, partition));
            match seen.to_read_again(partition, first, earliest) {
                Ok(segments) => {
                    let is_lost = |segment: &&StreamSegment| earliest.is_none() || earliest > segment.start_offset;
                    progress.doubtful.extend(segments.iter().filter(is_lost).map(|segment| segment.name.clone()));
                    // Newest first, so that no gap is left in the middle.
                    doomed.extend(segments.iter().rev().map(|segment| segment.name.as_str()));
                }
                Err(segments) => progress.doubtful.extend(segments.iter().map(|segment| segment.name.clone())),
            }
        }
        run.job.journal.write(&PROGRESS, progress).await?;
        if doomed.is_empty() {
            return Ok(());
        }
        for segment in &doomed {
            pinot.delete_segment(name, Realtime, segment, true).await?;
        }
        run.job.event(format!("Deleted {}, to read from the stream again", words::list(&doomed))).await?;
        waiting.because("Deleting the segments that began with the change.".to_owned()).await?;
    }
}

/// Each partition then commits once more. A segment that was kept still has the change until then. And a new one can
/// have the name of a deleted one, which a server that failed to start that reports as stopped half a minute later.
async fn restart(run: &RefreshRun<'_>, table: &str, trial: &Trial, partitions: &BTreeSet<u32>) -> Result<()> {
    let started = await_consumers(run, table, trial, partitions).await?;
    let pinot = run.watcher.pinot();
    let name = &run.detail.table;
    let mut waiting = run.job.waiting();
    loop {
        let seen = trial::look(run, table).await?;
        let is_due = |partition: &&Partition| {
            let consumes = matches!(partition.state, ConsumerState::Running | ConsumerState::Degraded(_));
            consumes && started.contains(&partition.newest().name)
        };
        let due: Vec<u32> = seen.partitions.iter().filter(is_due).map(|partition| partition.id).collect();
        if due.is_empty() {
            break;
        }
        if waiting.time_to_ask(consumers::ASK_AGAIN_AFTER) {
            pinot.force_commit(name, &due).await?;
        }
        waiting
            .remaining(due.len() as u64)
            .because(format!("Waiting for {} to commit.", words::list(&started)))
            .await?;
    }
    await_consumers(run, table, trial, partitions).await?;
    trial::delete_abandoned(run, table, trial).await
}

/// Waits until these partitions consume as well as before the change, and returns their newest segments.
async fn await_consumers(
    run: &RefreshRun<'_>,
    table: &str,
    trial: &Trial,
    partitions: &BTreeSet<u32>,
) -> Result<Vec<String>> {
    let pinot = run.watcher.pinot();
    let name = &run.detail.table;
    let mut waiting = run.job.waiting();
    loop {
        if pinot.consumption(name).await?.paused {
            return Ok(Vec::new());
        }
        let mut seen = trial::look(run, table).await?.partitions;
        seen.retain(|partition| partitions.contains(&partition.id));
        let is_consumed = |partition: &&Partition| match partition.state {
            ConsumerState::Running | ConsumerState::Degraded(_) => true,
            ConsumerState::Ended => false,
            _ => !trial.was_running(partition),
        };
        let left: Vec<&Partition> = seen.iter().filter(|partition| !is_consumed(partition)).collect();
        if left.is_empty() {
            return Ok(seen.iter().map(|partition| partition.newest().name.clone()).collect());
        }
        let is_half_committed = left.iter().any(|partition| partition.state == ConsumerState::HalfCommitted);
        if waiting.time_to_ask(if is_half_committed { consumers::ASK_AGAIN_AFTER } else { REVIVE_EVERY }) {
            consumers::revive(&pinot, name, &left).await?;
        }
        let patience = if is_half_committed { " Pinot mends a commit that broke off after five minutes." } else { "" };
        let ids = words::list(left.iter().map(|partition| partition.id));
        let reason = format!("The old config is back. Waiting for partition {ids} to consume again.{patience}");
        waiting.remaining(left.len() as u64).because(reason).await?;
    }
}

fn finding(harm: &Harm, diff: &DefinitionDiff, trial: &Trial, progress: &TakenBack) -> Finding {
    let defaults = diff.defaults(Realtime);
    let paths = diff.documents().flat_map(|document| &document.changes).map(|change| change.path.as_str());
    let paths: Vec<&str> = paths.filter(|path| !defaults.contains(path)).collect();
    let outcome = if !trial.before.values().any(|mark| mark.was_running) {
        "The table had stopped before, and still has.".to_owned()
    } else if progress.doubtful.is_empty() {
        "The table has gone on from where it was, so no row is lost.".to_owned()
    } else {
        format!(
            "The table goes on, but may lack rows of {}. Decant could not confirm that the stream still has them.",
            words::list(&progress.doubtful)
        )
    };
    Finding::blocker(Code::RefreshTakenBack, format!("{}, so it has been taken back", harm.title))
        .because(format!("{} {outcome}", harm.cause))
        .remedy(format!("Check {}, and plan again.", words::list(&paths)))
        .about(&paths)
}

/// What to say of a job that stops half-way through taking its change back.
pub(super) async fn unfinished(engine: &Engine, job: &Job, detail: &RefreshDetail) -> Result<Option<String>> {
    let journal = engine.journal(&job.id);
    let Some(harm) = journal.read(&HARM).await? else { return Ok(None) };
    let table = &detail.table;
    Ok(match journal.read(&PROGRESS).await?.unwrap_or_default().stage {
        Stage::Begun => {
            Some(format!("{}, and may still be saved. Go back on the Versions page of {table}.", harm.title))
        }
        Stage::Saved | Stage::Deleted => {
            Some(format!("The change has been taken back, but some partitions of {table} may not consume again yet."))
        }
        Stage::Consuming => None,
    })
}
