//! Brings the target's segments in line with the pinned ones. The target itself is the record of which have arrived.

use std::collections::{HashMap, HashSet};

use decant_plan::{
    model::{Amount, Segment, TableConfig, TableType},
    operations::copy::{
        Manifest,
        drift::{self, Drift},
    },
    words::{self, count},
};
use futures::{StreamExt, TryStreamExt, future::BoxFuture, stream};

use super::{
    arrived::Arrived, discard, limits::Lifter, mover::Movers, pin, replaced, run::CopyRun, suspects::Suspects,
};
use crate::{Error, Result};

/// How often the source may change under one attempt.
const MOST_ROUNDS: u32 = 5;

pub(super) async fn all(run: &CopyRun<'_>) -> Result<()> {
    let builds_on_history = run.reviewed.realtime().is_some_and(TableConfig::builds_on_history);
    let mut suspects = Suspects::default();
    for _ in 0..MOST_ROUNDS {
        let manifest = run.manifest().await?;
        let before = Arrived::read(run, &manifest).await?;
        let mut doomed = [before.outdated(&manifest), before.obsolete(&manifest, &run.brought().await?)].concat();
        // These need no proof against loss, since they are files that the source's deep store has.
        let from_wrong_files = suspects.trace(run, &manifest, &before).await?;
        doomed.retain(|segment| !from_wrong_files.contains(segment));
        discard::require_spare(run, &doomed).await?;

        // A segment that cannot be sent may have left the source, which the drift then explains.
        let sent = match send_missing(run, &manifest, &before, &suspects).await {
            Err(error) if error.is_transient() => return Err(error),
            sent => sent,
        };
        let source_now = pin::look(run).await?;
        let arrived = Arrived::read(run, &manifest).await?;
        match drift::follow(&manifest, &source_now, builds_on_history, |kind, pinned| arrived.has(kind, pinned)) {
            Drift::None => {
                sent?;
                if suspects.add_missing(run, &manifest, &arrived) {
                    continue;
                }
                require_all(&arrived, &manifest)?;
                return remove_obsolete(run, &manifest, &arrived).await;
            }
            // What it would remove then has not been reviewed, and a new plan costs only the difference.
            Drift::Followed(_, why) | Drift::Lost(why) if run.is_follow_up => {
                return Err(Error::Failed(format!("{}. Plan the top-up again.", why.trim_end_matches('.'))));
            }
            Drift::Followed(followed, story) => {
                run.job.event(story).await?;
                pin::keep(run, &followed).await?;
            }
            Drift::Lost(why) => return Err(Error::Failed(format!("{why} Undo the copy, and plan again."))),
        }
    }
    Err(Error::Failed(
        "The source's segments keep changing. Stop its minion tasks or pushes, then try again.".to_owned(),
    ))
}

async fn send_missing(
    run: &CopyRun<'_>,
    manifest: &Manifest,
    arrived: &Arrived<'_>,
    suspects: &Suspects,
) -> Result<()> {
    let outdated = arrived.outdated(manifest).into_iter();
    replaced::note(run, outdated.map(|(kind, segment)| (kind, segment.name)).collect()).await?;
    let lacking = with_custom_maps(run, arrived.lacks(manifest)).await?;
    let todo: Vec<_> = lacking.iter().map(|(kind, segment)| (*kind, segment)).collect();
    let total = manifest.all_segments().count() as u64;
    let movers = &Movers::from_source(run)?;
    side_by_side(run, total, &todo, |kind, pinned| {
        let replaces = arrived.namesake(kind, pinned).and_then(|segment| segment.crc);
        if suspects.has(kind, pinned) {
            Box::pin(movers.send_checked(kind, pinned, replaces))
        } else {
            Box::pin(movers.send(kind, pinned, replaces))
        }
    })
    .await
}

/// The manifest does not keep them, and the archives do not hold them.
async fn with_custom_maps(run: &CopyRun<'_>, pinned: Vec<(TableType, &Segment)>) -> Result<Vec<(TableType, Segment)>> {
    let kinds: HashSet<TableType> = pinned.iter().map(|(kind, _)| *kind).collect();
    let mut maps = HashMap::new();
    for kind in kinds {
        for record in run.source()?.segment_records(&run.intent.table, kind).await? {
            maps.insert((kind, record.name), record.custom_map);
        }
    }
    let complete = |(kind, segment): (TableType, &Segment)| {
        let custom_map = maps.remove(&(kind, segment.name.clone())).flatten();
        (kind, Segment { custom_map, ..segment.clone() })
    };
    Ok(pinned.into_iter().map(complete).collect())
}

/// Does `work` for each of `todo`, the last of `total` segments, within the job's window and under its meter.
pub(super) async fn side_by_side<'s>(
    run: &CopyRun<'_>,
    total: u64,
    todo: &[(TableType, &'s Segment)],
    work: impl Fn(TableType, &'s Segment) -> BoxFuture<'s, Result<()>> + Sync,
) -> Result<()> {
    let amount = Amount::of(todo.iter().map(|(_, segment)| *segment));
    let measured = amount.segments - amount.unmeasured;
    let typical_size = (amount.bytes / measured.max(1)).max(1);
    let meter = &run.job.meter;
    meter.begin("segment", total - amount.segments, total, amount.bytes + amount.unmeasured * typical_size);

    let work = &work;
    let lifter = &Lifter::of(run);
    let mut transfers: Vec<BoxFuture<Result<()>>> = Vec::new();
    for &(kind, segment) in todo {
        transfers.push(Box::pin(async move {
            run.job.await_window().await;
            lifter.upload(kind, || work(kind, segment)).await?;
            meter.finish_item(segment.bytes.unwrap_or(typical_size));
            Ok(())
        }));
    }
    stream::iter(transfers).buffer_unordered(run.intent.parallel() as usize).try_collect().await
}

fn require_all(arrived: &Arrived, manifest: &Manifest) -> Result<()> {
    let differing = arrived.outdated(manifest);
    if !differing.is_empty() {
        return Err(Error::Failed(format!(
            "The file of {} has another checksum than the source records for it. Reload or push it there, then try again.",
            words::list(differing.iter().map(|(_, segment)| &segment.name))
        )));
    }
    match arrived.lacks(manifest).len() {
        0 => Ok(()),
        left => Err(Error::Interrupted(format!("The target does not list {} yet.", count(left, "uploaded segment")))),
    }
}

async fn remove_obsolete(run: &CopyRun<'_>, manifest: &Manifest, arrived: &Arrived<'_>) -> Result<()> {
    let brought = run.brought().await?;
    let obsolete = arrived.obsolete(manifest, &brought);
    if !obsolete.is_empty() {
        discard::require_spare(run, &obsolete).await?;
        // Pinot deletes by name alone, and the proof has taken a while.
        let mut unchanged = Arrived::read(run, manifest).await?.obsolete(manifest, &brought);
        let proved: HashMap<_, _> = obsolete.iter().map(|(kind, old)| ((*kind, &old.name), old)).collect();
        unchanged.retain(|(kind, present)| proved.get(&(*kind, &present.name)) == Some(&present));
        for (kind, segment) in &unchanged {
            run.target.delete_segment(run.name(), *kind, &segment.name, true).await?;
        }
        run.job.event(format!("Removed {} that the source no longer has", count(unchanged.len(), "segment"))).await?;
    }
    run.job.event(format!("The target has all {}", count(manifest.all_segments().count(), "segment"))).await
}
