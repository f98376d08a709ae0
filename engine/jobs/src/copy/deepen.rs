//! Gives a shallow copy files of its own.

use std::collections::{HashMap, HashSet};

use async_trait::async_trait;
use decant_plan::{
    copy::{
        Transfer,
        follow_up::{self, FollowUpDetail, FollowUpIntent},
        name_on_target, steps,
    },
    model::{Segment, TableType},
    receipt::{Check, Outcome},
    review::Planned,
    seen::Unread,
    words::{self, count},
};
use serde_json::Value;

use super::{DEEPEN, mover::Mover, observe, run::CopyRun, transfer::side_by_side};
use crate::{
    Engine, Error, Job, Result,
    operation::{Operation, erased, parse_intent},
    runner::JobContext,
};

pub(crate) struct Deepen;

#[async_trait]
impl Operation for Deepen {
    fn name(&self) -> &'static str {
        DEEPEN
    }

    async fn plan(&self, engine: &Engine, intent: Value) -> Result<(Value, Planned<Value>)> {
        let earlier = observe::earlier(engine, &parse_intent::<FollowUpIntent>(intent)?.job, &TableType::BOTH).await?;
        erased(&FollowUpIntent { job: earlier.job.clone() }, follow_up::deepen(&earlier))
    }

    async fn run(&self, job: &JobContext, step: &str) -> Result<()> {
        let mut run = CopyRun::load(job, &job.plan.detail::<FollowUpDetail>()?.copy_job).await?;
        run.intent.transfer = Transfer::Through;
        run.require_own_table().await?;
        if step == steps::TRANSFER { store_files(&run).await } else { verify(&run).await }
    }

    fn left_behind(&self, _job: &Job) -> String {
        "The copy keeps answering, and stays marked as shallow.".to_owned()
    }
}

/// The target's segments that came from the source.
async fn copied(run: &CopyRun<'_>) -> Result<Vec<(TableType, Segment)>> {
    let (brought, mut all) = (run.brought().await?, Vec::new());
    for kind in run.reviewed.configs.keys() {
        let held = run.target.segments(run.name(), *kind).await?.segments.into_iter();
        all.extend(held.filter(|own| brought.contains(&(own.name.clone(), own.crc))).map(|own| (*kind, own)));
    }
    Ok(all)
}

/// The copied segments that the target has no file for, or whose record still has the source's address.
async fn shallow(run: &CopyRun<'_>, copied: Vec<(TableType, Segment)>) -> Result<Vec<(TableType, Segment)>> {
    let (mut borrowed, mut shallow) = (HashSet::new(), Vec::new());
    for kind in run.reviewed.configs.keys() {
        let offered = run.source.download_urls(&run.intent.table, *kind).await.unwrap_or_default();
        let offered: HashSet<String> = offered.into_values().collect();
        let own = run.target.download_urls(run.name(), *kind).await?;
        borrowed.extend(own.into_iter().filter(|(_, url)| offered.contains(url)).map(|(name, _)| name));
    }
    for (kind, segment) in copied {
        if borrowed.contains(&segment.name) || run.target.stored_archive(run.name(), &segment.name).await?.is_none() {
            shallow.push((kind, segment));
        }
    }
    Ok(shallow)
}

async fn store_files(run: &CopyRun<'_>) -> Result<()> {
    let mut originals = HashMap::new();
    for kind in run.reviewed.configs.keys() {
        // The source may be gone, which is when this matters most.
        let offered = run.source.segments(&run.intent.table, *kind).await.unwrap_or_default().segments;
        originals.extend(offered.into_iter().map(|own| ((name_on_target(*kind, &own.name, run.name()), own.crc), own)));
    }
    let (copied, originals) = (copied(run).await?, &originals);
    let (total, shallow) = (copied.len() as u64, shallow(run, copied).await?);
    let (from_source, from_servers) =
        (&Mover::from_source(run), &TableType::BOTH.map(|kind| Mover::within_target(run, kind)));
    let todo = Vec::from_iter(shallow.iter().map(|(kind, segment)| (*kind, segment)));
    side_by_side(run, total, &todo, |kind, segment| {
        Box::pin(async move {
            let half = usize::from(kind == TableType::Realtime);
            if let Some(original) = originals.get(&(segment.name.clone(), segment.crc)) {
                match from_source[half].send(original, segment.crc).await {
                    // The source has lost or changed the file, which the target's servers still have.
                    Err(Error::Failed(_)) => {}
                    outcome => return outcome,
                }
            }
            from_servers[half].send(segment, segment.crc).await
        })
    })
    .await
}

async fn verify(run: &CopyRun<'_>) -> Result<()> {
    let look = async {
        let copied = copied(run).await?;
        Ok::<_, Unread>((copied.len(), shallow(run, copied).await?))
    };
    let files = Check::that("Files", format!("Every copied segment in the deep store of {}", run.intent.to)).judge(
        &look.await,
        |(all, lacking)| {
            if lacking.is_empty() {
                Ok(format!("All {}", count(*all, "segment")))
            } else {
                Err(format!("Not {}", words::list(lacking.iter().map(|(_, segment)| &segment.name))))
            }
        },
    );
    if files.outcome == Outcome::Passed {
        run.edit_configs(|_, config| {
            config.mark_shallow(None);
            Ok(())
        })
        .await?;
    }
    let mark = Check::that("Config", "Not marked as shallow").judge(
        &run.target.configs(run.name()).await.map_err(Unread::from),
        |configs| {
            if configs.values().all(|own| own.shallow_source().is_none()) {
                Ok("It is not".to_owned())
            } else {
                Err("It still is".to_owned())
            }
        },
    );
    run.job.file_receipt(vec![files, mark]).await
}
