//! Gives a shallow copy files of its own.

use std::collections::{HashMap, HashSet};

use async_trait::async_trait;
use decant_plan::{
    finding::Finding,
    key::NoRemedy,
    model::{Segment, TableType},
    operations::copy::{
        Transfer,
        follow_up::{self, DeepenStep, FollowUpDetail, FollowUpIntent},
        name_on_target,
    },
    receipt::{Check, Outcome},
    review::Planned,
    seen::Unread,
    words::{self, count},
};

use super::{DEEPEN, limits, mover::Movers, observe, run::CopyRun, transfer::side_by_side};
use crate::{
    Engine, Error, Job, Result,
    runner::{Concerns, Exit, JobContext, Named, Operation},
};

#[derive(Default)]
pub struct Deepen;

impl Named for Deepen {
    const NAME: &'static str = DEEPEN;
    const LABEL: &'static str = "Make a copy deep";
}

#[async_trait]
impl Operation for Deepen {
    type Intent = FollowUpIntent;
    type Detail = FollowUpDetail;
    type Step = DeepenStep;
    type Remedy = NoRemedy;

    fn concerns(intent: &FollowUpIntent) -> Concerns {
        Concerns::Job(intent.job.clone())
    }

    async fn plan(&self, engine: &Engine, intent: FollowUpIntent) -> Result<(FollowUpIntent, Planned<FollowUpDetail>)> {
        let earlier = observe::earlier(engine, &intent.job, &TableType::BOTH).await?;
        let planned = follow_up::deepen(&earlier);
        Ok((FollowUpIntent { job: earlier.job }, planned))
    }

    async fn precondition(
        &self,
        job: &JobContext,
        detail: &FollowUpDetail,
        _step: &DeepenStep,
    ) -> Result<Vec<Finding>> {
        CopyRun::of_follow_up(job, &detail.copy_job).await?.table_is_gone().await
    }

    async fn run(&self, job: &JobContext, detail: &FollowUpDetail, _step: &DeepenStep) -> Result<()> {
        let mut run = CopyRun::of_follow_up(job, &detail.copy_job).await?;
        run.intent.transfer = Transfer::Through;
        store_files(&run).await
    }

    async fn verify(&self, job: &JobContext, detail: &FollowUpDetail) -> Result<Vec<Check>> {
        let run = CopyRun::of_follow_up(job, &detail.copy_job).await?;
        run.require_same_table().await?;
        limits::put_back(&run).await?;
        let files = check_files(&run).await;
        if files.outcome == Outcome::Passed {
            run.edit_configs(|_, config| {
                config.mark_shallow(None);
                Ok(())
            })
            .await?;
        }
        Ok(vec![files, check_mark(&run).await])
    }

    async fn clean_up(&self, engine: &Engine, job: &Job, detail: &FollowUpDetail, _: Exit) -> Result<Option<String>> {
        limits::clean_up(engine, job, &detail.copy_job, &detail.to, &detail.target_table).await
    }

    fn left_behind(&self, _job: &Job) -> String {
        "The copy keeps answering, and stays marked as shallow.".to_owned()
    }
}

/// The target's segments that came from the source.
struct CopiedSegments {
    total: usize,
    /// Those that the target has no file for, or whose record still has the source's address.
    shallow: Vec<(TableType, Segment)>,
}

async fn copied_segments(run: &CopyRun<'_>) -> Result<CopiedSegments> {
    let brought = run.brought().await?;
    let mut copied = CopiedSegments { total: 0, shallow: Vec::new() };
    for kind in run.reviewed.configs.keys().copied() {
        // The source may be gone, which is when this matters most.
        let on_source = run.source()?.download_urls(&run.intent.table, kind).await.unwrap_or_default();
        let on_source: HashSet<String> = on_source.into_values().collect();
        let on_target = run.target.download_urls(run.name(), kind).await?;
        for segment in run.target.segments(run.name(), kind).await?.segments {
            if !brought.contains(&(segment.name.clone(), segment.crc)) {
                continue;
            }
            copied.total += 1;
            let is_borrowed = on_target.get(&segment.name).is_some_and(|url| on_source.contains(url));
            if is_borrowed || run.target.stored_archive(run.name(), &segment.name).await?.is_none() {
                copied.shallow.push((kind, segment));
            }
        }
    }
    Ok(copied)
}

async fn store_files(run: &CopyRun<'_>) -> Result<()> {
    let mut originals = HashMap::new();
    for kind in run.reviewed.configs.keys() {
        for segment in run.source()?.segments(&run.intent.table, *kind).await.unwrap_or_default().segments {
            originals.insert((name_on_target(*kind, &segment.name, run.name()), segment.crc), segment);
        }
    }
    let originals = &originals;
    let from_source = &Movers::from_source(run)?;
    let from_servers = &Movers::within_target(run);
    let copied = copied_segments(run).await?;
    let todo: Vec<_> = copied.shallow.iter().map(|(kind, segment)| (*kind, segment)).collect();
    side_by_side(run, copied.total as u64, &todo, |kind, segment| {
        Box::pin(async move {
            if let Some(original) = originals.get(&(segment.name.clone(), segment.crc)) {
                match from_source.send(kind, original, segment.crc).await {
                    // The source has lost or changed the file, which the target's servers still have.
                    Err(Error::Failed(_)) => {}
                    outcome => return outcome,
                }
            }
            from_servers.send(kind, segment, segment.crc).await
        })
    })
    .await
}

async fn check_files(run: &CopyRun<'_>) -> Check {
    let copied = copied_segments(run).await.map_err(Unread::from);
    let expected = format!("Every copied segment in the deep store of {}", run.intent.to);
    Check::that("Files", expected).judge(&copied, |copied| {
        if copied.shallow.is_empty() {
            Ok(format!("All {}", count(copied.total, "segment")))
        } else {
            Err(format!("Not {}", words::list(copied.shallow.iter().map(|(_, segment)| &segment.name))))
        }
    })
}

async fn check_mark(run: &CopyRun<'_>) -> Check {
    let configs = run.target.configs(run.name()).await.map_err(Unread::from);
    Check::that("Config", "Not marked as shallow").judge(&configs, |configs| {
        if configs.values().all(|config| config.shallow_source().is_none()) {
            Ok("It is not".to_owned())
        } else {
            Err("It still is".to_owned())
        }
    })
}
