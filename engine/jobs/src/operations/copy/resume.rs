//! Starts the target's consumers at the watermarks, unless Kafka has dropped those.

use decant_plan::{
    finding::{Code, Finding},
    model::{TableConfig, TableType::Realtime},
    operations::copy::{
        Partition,
        anchor::{Start, judge_start},
        expired,
        steps::CopyRemedy,
    },
    words::{self, count},
};

use super::{consumption::halt, limits, pin, run::CopyRun};
use crate::{Error, Result, kit::consumers::ASK_AGAIN_AFTER};

pub(super) async fn resume(run: &CopyRun<'_>) -> Result<()> {
    run.require_replicas().await?;
    limits::lift_quota_of_stream(run).await?;
    let anchors = run.anchors().await?;
    let partitions = run.manifest().await?.partitions;
    let config = run.target_definition().await?.configs.remove(&Realtime).unwrap_or(run.live_stream().await?);
    let mut waiting = run.job.waiting();
    let mut reason = String::new();
    loop {
        let present = run.target.segments(run.name(), Realtime).await?.segments;
        match judge_start(&anchors, &present) {
            Start::Exact => break,
            Start::Moved(lost) => return Err(give_up(run, &config, lost, true).await?),
            Start::Pending => {}
        }
        if waiting.time_to_ask(ASK_AGAIN_AFTER) {
            reason = ask_to_resume(run, &config, &partitions).await?;
        }
        waiting.because(reason.clone()).await?;
    }
    run.job.event(format!("{} started at the watermarks", count(anchors.len(), "partition"))).await
}

/// Resumes the table unless Kafka lacks a watermark. Returns what there is to wait for.
async fn ask_to_resume(run: &CopyRun<'_>, config: &TableConfig, partitions: &[Partition]) -> Result<String> {
    match run.target.retained_to_the_end(config, &ids(partitions)).await {
        Ok(retained) => {
            let lost = expired(partitions, &retained);
            if !lost.is_empty() {
                // Where the real end could not be read, an open transaction may be hiding it.
                let is_only_hidden = |partition: &Partition| {
                    retained.get(&partition.id).is_some_and(|log| partition.start >= log.earliest)
                };
                if partitions.iter().all(is_only_hidden) {
                    return Ok(format!("Waiting for Kafka to show the watermarks: {}.", words::list(lost)));
                }
                let has_consumed = !run.target.consumption(run.name()).await?.paused;
                return Err(give_up(run, config, lost, has_consumed).await?);
            }
        }
        Err(unread) => {
            run.job.event(format!("The first segments are read back in place of asking Kafka. {unread}")).await?;
        }
    }
    run.target.resume(run.name()).await?;
    Ok("Waiting for every partition to start consuming.".to_owned())
}

/// Leaves the target paused, and offers what can still lead to an exact copy. Returns the error that ends the job.
async fn give_up(run: &CopyRun<'_>, config: &TableConfig, lost: Vec<String>, has_consumed: bool) -> Result<Error> {
    let state = match halt(run).await {
        Ok(()) => "The new table is paused.",
        Err(_) => "The new table could not be paused, so pause it in Pinot.",
    };
    let finding = Finding::blocker(
        Code::CopyWatermarkExpired,
        "Kafka no longer holds the rows that the target should start with",
    )
    .because(format!("{}. {state}", words::capitalised(&words::list(&lost))))
    .about(&lost);
    // Rows that it has consumed have shaped what a keyed table keeps of the others, and deleting them does not undo that.
    let finding = if (has_consumed && config.is_keyed()) || !run.intent.start_offsets.is_empty() {
        finding.remedy("Undo this copy, and plan again.")
    } else if would_help_to_pin_again(run, config).await? || config.refuses_forced_commits() {
        finding
            .remedy("Once the source has committed those rows, they can be copied as files.")
            .offering(CopyRemedy::PinAgain, "Copy the newer segments too")
    } else {
        finding
            .remedy("The source is still consuming those rows. A commit there turns them into files.")
            .offering(CopyRemedy::CommitAndPin, format!("Commit on {}, and copy those segments too", run.intent.from))
    };
    let message = format!("{}. {}", finding.title, finding.cause);
    run.job.report_obstacles(vec![finding]).await?;
    Ok(Error::Failed(message))
}

async fn would_help_to_pin_again(run: &CopyRun<'_>, config: &TableConfig) -> Result<bool> {
    let pinned = run.manifest().await?.partitions;
    let fresh = pin::look(run).await?.partitions;
    Ok(match run.target.retained_to_the_end(config, &ids(&fresh)).await {
        Ok(retained) => expired(&fresh, &retained).is_empty(),
        Err(_) => fresh.iter().zip(pinned).all(|(new, old)| new.start > old.start),
    })
}

fn ids(partitions: &[Partition]) -> Vec<u32> {
    partitions.iter().map(|partition| partition.id).collect()
}
