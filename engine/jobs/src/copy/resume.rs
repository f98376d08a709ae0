//! Starts the target's consumers at the watermarks, unless Kafka has dropped those.

use decant_plan::{
    copy::{
        anchor::{Start, judge_start},
        expired,
    },
    finding::Finding,
    model::{TableConfig, TableType::Realtime},
    words::{self, count},
};

use super::{
    consumption::{ASK_AGAIN_AFTER, halt},
    pin::{self, COMMIT_AND_PIN, PIN_AGAIN},
    run::CopyRun,
};
use crate::{Error, Result};

const STARTING: &str = "Waiting for every partition to start consuming.";

pub(super) async fn resume(run: &CopyRun<'_>) -> Result<()> {
    run.require_replicas().await?;
    let (anchors, partitions) = (run.anchors().await?, run.manifest().await?.partitions);
    let config = run.target_definition().await?.configs.remove(&Realtime).unwrap_or(run.live_stream().await?);
    let (ids, mut waiting) = (Vec::from_iter(partitions.iter().map(|partition| partition.id)), run.job.waiting());
    let mut reason = STARTING.to_owned();
    loop {
        let present = run.target.segments(run.name(), Realtime).await?.segments;
        match judge_start(&anchors, &present) {
            Start::Exact => {
                return run.job.event(format!("{} started at the watermarks", count(anchors.len(), "partition"))).await;
            }
            Start::Moved(lost) => return Err(give_up(run, &config, lost, true).await?),
            Start::Pending if waiting.time_to_ask(ASK_AGAIN_AFTER) => {
                let retained = run.target.retained(&config, &ids).await;
                // Kafka hides the end of a partition for as long as a transaction is open there.
                let only_hidden = retained.as_ref().is_ok_and(|all| {
                    partitions.iter().all(|own| all.get(&own.id).is_some_and(|log| own.start >= log.earliest))
                });
                match retained.map(|all| expired(&partitions, &all)) {
                    Ok(lost) if lost.is_empty() => reason = STARTING.to_owned(),
                    Ok(lost) if only_hidden => {
                        reason = format!("Waiting for Kafka to show the watermarks: {}.", words::list(lost));
                        continue;
                    }
                    Ok(lost) => {
                        let has_consumed = !run.target.consumption(run.name()).await?.paused;
                        return Err(give_up(run, &config, lost, has_consumed).await?);
                    }
                    Err(unread) => {
                        run.job
                            .event(format!("The first segments are read back in place of asking Kafka. {unread}"))
                            .await?
                    }
                }
                run.target.resume(run.name()).await?;
            }
            Start::Pending => {}
        }
        waiting.because(reason.clone()).await?;
    }
}

/// Leaves the target paused, and offers what can still lead to an exact copy.
async fn give_up(run: &CopyRun<'_>, config: &TableConfig, lost: Vec<String>, has_consumed: bool) -> Result<Error> {
    let state = match halt(run).await {
        true => "The new table is paused.",
        false => "The new table could not be paused, so pause it in Pinot.",
    };
    let finding =
        Finding::blocker("copy.watermark_expired", "Kafka no longer holds the rows that the target should start with")
            .because(format!("{}. {state}", words::capitalised(&words::list(&lost))))
            .about(&lost);
    // Rows that it has consumed have shaped what a keyed table keeps of the others, and deleting them does not undo that.
    let finding = if (has_consumed && config.is_keyed()) || !run.intent.start_offsets.is_empty() {
        finding.remedy("Undo this copy, and plan again.")
    } else if would_help_to_pin_again(run, config).await? || config.refuses_forced_commits() {
        finding
            .remedy("Once the source has committed those rows, pinning again takes them as files.")
            .offering(PIN_AGAIN, "Pin again")
    } else {
        finding
            .remedy("The source is still consuming those rows. A commit there turns them into files.")
            .offering(COMMIT_AND_PIN, format!("Commit on {}, and pin again", run.intent.from))
    };
    let message = format!("{}. {}", finding.title, finding.cause);
    run.job.report(None, vec![finding], &()).await?;
    Ok(Error::Failed(message))
}

async fn would_help_to_pin_again(run: &CopyRun<'_>, config: &TableConfig) -> Result<bool> {
    let (pinned, fresh) = (run.manifest().await?.partitions, pin::look(run).await?.partitions);
    Ok(match run.target.retained(config, &Vec::from_iter(fresh.iter().map(|partition| partition.id))).await {
        Ok(retained) => expired(&fresh, &retained).is_empty(),
        Err(_) => fresh.iter().zip(pinned).all(|(new, old)| new.start > old.start),
    })
}
