//! Brings the target's segments in line with the pinned ones. The target itself is the record of which have arrived.

use std::collections::{HashMap, HashSet};

use decant_plan::{
    copy::{
        Manifest,
        drift::{self, Drift},
        name_on_target,
    },
    model::{Amount, Segment, TableConfig, TableType},
    words::{self, count},
};
use futures::{StreamExt, TryStreamExt, future::BoxFuture, stream};

use super::{mover::Mover, pin, replaced, run::CopyRun};
use crate::{Error, Result};

/// How often the source may change under one attempt.
const MOST_ROUNDS: u32 = 5;

/// The CRC of each segment on the target.
struct Held<'a> {
    crcs: HashMap<(TableType, String), Option<i64>>,
    table: &'a str,
}

impl<'a> Held<'a> {
    async fn read(run: &'a CopyRun<'a>, manifest: &Manifest) -> Result<Self> {
        let mut crcs = HashMap::new();
        for kind in manifest.segments.keys() {
            crcs.extend(
                run.target
                    .segments(run.name(), *kind)
                    .await?
                    .segments
                    .into_iter()
                    .map(|own| ((*kind, own.name), own.crc)),
            );
        }
        Ok(Self { crcs, table: run.name() })
    }

    fn key(&self, kind: TableType, segment: &Segment) -> (TableType, String) {
        (kind, name_on_target(kind, &segment.name, self.table))
    }

    fn has(&self, kind: TableType, segment: &Segment) -> bool {
        self.crcs.get(&self.key(kind, segment)) == Some(&segment.crc)
    }

    fn has_name(&self, kind: TableType, segment: &Segment) -> bool {
        self.crcs.contains_key(&self.key(kind, segment))
    }

    fn lacks<'m>(&self, manifest: &'m Manifest) -> Vec<(TableType, &'m Segment)> {
        manifest.by_half().filter(|(kind, segment)| !self.has(*kind, segment)).collect()
    }
}

pub(super) async fn all(run: &CopyRun<'_>) -> Result<()> {
    for _ in 0..MOST_ROUNDS {
        let manifest = run.manifest().await?;
        let sent = match send_missing(run, &manifest).await {
            Err(error) if error.is_transient() => return Err(error),
            sent => sent,
        };
        let held = Held::read(run, &manifest).await?;
        let builds_on_history = run.reviewed.realtime().is_some_and(TableConfig::builds_on_history);
        let has_arrived = |kind, segment: &Segment| held.has(kind, segment);
        match drift::follow(&manifest, &pin::look(run).await?, builds_on_history, has_arrived) {
            Drift::None => {
                sent.and_then(|()| require_all(&held, &manifest))?;
                return finish(run, &manifest, &held).await;
            }
            // What it would remove then has not been reviewed, and a new plan costs only the difference.
            Drift::Followed(_, why) | Drift::Lost(why) if run.is_follow_up() => {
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

async fn send_missing(run: &CopyRun<'_>, manifest: &Manifest) -> Result<()> {
    let (held, movers) = (&Held::read(run, manifest).await?, &Mover::from_source(run));
    let todo = held.lacks(manifest);
    let known = todo.iter().filter(|(kind, segment)| held.has_name(*kind, segment));
    replaced::note(run, known.map(|(kind, segment)| held.key(*kind, segment)).collect()).await?;
    let total = manifest.all_segments().count() as u64;
    side_by_side(run, total, &todo, |kind, segment| {
        Box::pin(movers[usize::from(kind == TableType::Realtime)].send(segment, held.has_name(kind, segment)))
    })
    .await
}

/// Does `work` for each of `todo`, the last of `total` segments, within the job's window and under its meter.
pub(super) async fn side_by_side<'s>(
    run: &CopyRun<'_>,
    total: u64,
    todo: &[(TableType, &'s Segment)],
    work: impl Fn(TableType, &'s Segment) -> BoxFuture<'s, Result<()>> + Sync,
) -> Result<()> {
    let (amount, meter, work) = (Amount::of(todo.iter().map(|(_, segment)| *segment)), &run.job.meter, &work);
    let typical_size = (amount.bytes / (amount.segments - amount.unmeasured).max(1)).max(1);
    meter.begin("segment", total - amount.segments, total, amount.bytes + amount.unmeasured * typical_size);
    let transfers = todo.iter().map(|&(kind, segment)| -> BoxFuture<Result<()>> {
        Box::pin(async move {
            run.job.await_window().await;
            work(kind, segment).await.map(|()| meter.finish_item(segment.bytes.unwrap_or(typical_size)))
        })
    });
    stream::iter(transfers.collect::<Vec<_>>()).buffer_unordered(run.intent.parallel() as usize).try_collect().await
}

fn require_all(held: &Held, manifest: &Manifest) -> Result<()> {
    let (differing, unlisted): (Vec<_>, Vec<_>) =
        held.lacks(manifest).into_iter().partition(|(kind, own)| held.has_name(*kind, own));
    match (differing.is_empty(), unlisted.len()) {
        (true, 0) => Ok(()),
        (true, left) => {
            Err(Error::Interrupted(format!("The target does not list {} yet.", count(left, "uploaded segment"))))
        }
        _ => Err(Error::Failed(format!(
            "The file of {} has another checksum than the source records for it. Reload or push it there, then try again.",
            words::list(differing.iter().map(|(_, segment)| &segment.name))
        ))),
    }
}

/// Removes what an earlier pin brought and the source no longer has.
async fn finish(run: &CopyRun<'_>, manifest: &Manifest, held: &Held<'_>) -> Result<()> {
    let wanted: HashSet<_> = manifest.by_half().map(|(kind, segment)| held.key(kind, segment)).collect();
    let (brought, mut removed) = (run.brought().await?, 0);
    for (key, crc) in &held.crcs {
        if !wanted.contains(key) && brought.contains(&(key.1.clone(), *crc)) {
            run.target.delete_segment(run.name(), key.0, &key.1, true).await?;
            removed += 1;
        }
    }
    if removed > 0 {
        run.job.event(format!("Removed {} that the source no longer has", count(removed, "segment"))).await?;
    }
    run.job.event(format!("The target has all {}", count(wanted.len(), "segment"))).await
}
