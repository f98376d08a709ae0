//! Pauses the source, and gives it its way back whenever the job stops.

use std::collections::{BTreeMap, BTreeSet};

use decant_pinot::Pinot;
use decant_plan::{
    model::{LlcName, TableType::Realtime},
    operations::copy::{
        CopyIntent, Manifest,
        cut_over::{CutOverDetail, MovedTable},
        expired,
    },
    words,
};

use super::children;
use crate::{
    Engine, Error, Job, Result,
    kit::{consumers, definitions, insist},
    operations::copy::observe,
    runner::{JobContext, Note},
};

/// The tables that this job pauses, and whether that is done. One that was paused already is not among them.
const PAUSED: Note<BTreeMap<String, bool>> = Note::named("paused");

async fn is_there(source: &Pinot, moved: &MovedTable) -> Result<bool> {
    Ok(moved.has(Realtime) && source.creation_times(&moved.table).await?.get(&Realtime) == moved.created.get(&Realtime))
}

pub(super) async fn all(job: &JobContext, detail: &CutOverDetail) -> Result<()> {
    let source = &*job.engine.pinot(&detail.from).await?;
    let mut paused = job.journal.read(&PAUSED).await?.unwrap_or_default();
    for moved in &detail.tables {
        let table = &moved.table;
        if !is_there(source, moved).await? {
            continue;
        }
        let is_paused = source.consumption(table).await?.paused;
        match paused.get(table) {
            Some(true) if !is_paused => {
                let from = &detail.from;
                return Err(Error::Failed(format!(
                    "Somebody has resumed {table} on {from}, so it may be in use again. Resuming this job pauses it anew."
                )));
            }
            Some(true) => continue,
            None if is_paused => continue,
            _ => {}
        }
        paused.insert(table.clone(), false);
        job.journal.write(&PAUSED, &paused).await?;
        consumers::pause(job, source, table).await?;
        paused.insert(table.clone(), true);
        job.journal.write(&PAUSED, &paused).await?;
        job.event(format!("Paused {table} on {}", detail.from)).await?;
    }
    Ok(())
}

/// Returns what the operator must still do.
pub(super) async fn take_back(engine: &Engine, job: &Job, detail: &CutOverDetail) -> Result<Option<String>> {
    children::forget_finished_snapshot(engine, job).await?;
    let journal = engine.journal(&job.id);
    let mut paused = journal.read(&PAUSED).await?.unwrap_or_default();
    let mut left = Vec::new();
    for moved in &detail.tables {
        let Some(is_done) = paused.get_mut(&moved.table) else { continue };
        // From here on, finding it resumed is no sign of somebody else.
        *is_done = false;
        journal.write(&PAUSED, &paused).await?;
        // An error would keep the job from being cancelled while its source is down.
        match insist(|| resume(engine, &job.id, &detail.from, moved)).await {
            Ok(None) => {
                paused.remove(&moved.table);
                journal.write(&PAUSED, &paused).await?;
            }
            Ok(Some(why)) => left.push(format!("{} stays paused on {}, since {why}.", moved.table, detail.from)),
            Err(error) => left.push(format!("{} may still be paused on {}. {error}", moved.table, detail.from)),
        }
    }
    Ok((!left.is_empty()).then(|| format!("{} `decant resume` says what going on would lose.", left.join(" "))))
}

/// Returns why it must not, since Pinot would skip the messages that Kafka has dropped and not say so.
async fn resume(engine: &Engine, job_id: &str, cluster: &str, moved: &MovedTable) -> Result<Option<String>> {
    let source = &*engine.pinot(cluster).await?;
    let table = &moved.table;
    if !is_there(source, moved).await? {
        return Ok(None);
    }
    let state = source.consumption(table).await?;
    if !state.paused {
        return Ok(None);
    }
    let definition = definitions::read(source, table).await?;
    if let Some(config) = definition.realtime() {
        let halves = observe::halves(source, table, &definition).await?;
        let mut partitions = Manifest::pin(&halves, &definition, &CopyIntent::default()).partitions;
        // Where Pinot refuses to force a commit, a partition stops only once its segment is full.
        let running =
            BTreeSet::from_iter(state.consuming.iter().filter_map(|name| Some(LlcName::parse(name)?.partition)));
        partitions.retain(|partition| !running.contains(&partition.id));
        let ids = Vec::from_iter(partitions.iter().map(|partition| partition.id));
        // If Kafka cannot be asked, staying paused would only lose more.
        let lost = source.retained_to_the_end(config, &ids).await.map(|retained| expired(&partitions, &retained));
        if let Some(lost) = lost.ok().filter(|lost| !lost.is_empty()) {
            return Ok(Some(words::list(lost)));
        }
    }
    source.resume(table).await?;
    engine.store.add_event(job_id, &format!("Resumed {table} on {cluster}")).await?;
    Ok(None)
}
