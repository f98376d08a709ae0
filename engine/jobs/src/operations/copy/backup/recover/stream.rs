//! Starts a recovered table's consumers where its archives end. It skips only as many messages as somebody has accepted.

use std::collections::BTreeMap;

use decant_plan::{
    finding::{Finding, Level},
    model::TableType::Realtime,
    operations::copy::backup::{
        recover::RecoverRemedy,
        stream::{Skipped, add_new_partitions, ends_of, other_topic, starts},
    },
    words::{self, count},
};

use super::run::Recovery;
use crate::{
    Engine, Error, Job, Result,
    kit::consumers::ASK_AGAIN_AFTER,
    operations::copy::{anchor, limits},
    runner::Note,
};

/// Where each partition has really begun.
pub(super) const STARTS: Note<BTreeMap<u32, u64>> = Note::named("starts");
/// The messages whose loss was accepted while the job ran.
const LOSS_ACCEPTED: Note<u64> = Note::named("skip_accepted");

pub(super) async fn anchor(recovery: &Recovery<'_>) -> Result<()> {
    let copy = &recovery.copy;
    if copy.anchors().await?.is_empty() {
        let placeholders = copy.target.segments(copy.name(), Realtime).await?.segments;
        let mut manifest = copy.manifest().await?;
        let marks = recovery.contents.stream_marks(&copy.intent);
        if let Some(obstacle) = other_topic(&manifest.partitions, &marks, &ends_of(&placeholders)) {
            return Err(copy.job.halt(vec![obstacle]).await);
        }
        add_new_partitions(&mut manifest, &placeholders);
        copy.keep_manifest(&manifest).await?;
    }
    anchor::anchor(copy).await
}

pub(super) async fn resume(recovery: &Recovery<'_>) -> Result<()> {
    let copy = &recovery.copy;
    copy.require_replicas().await?;
    limits::lift_quota_of_stream(copy).await?;
    let anchors = copy.anchors().await?;
    let partitions = copy.manifest().await?.partitions;
    let ids = Vec::from_iter(partitions.iter().map(|partition| partition.id));
    let config = copy.live_stream().await?;
    let mut waiting = copy.job.waiting();
    let starts = loop {
        if let Some(starts) = starts(&anchors, &copy.target.segments(copy.name(), Realtime).await?.segments) {
            break starts;
        }
        if waiting.time_to_ask(ASK_AGAIN_AFTER) {
            // If Kafka cannot be asked, the first segments tell afterwards.
            if let Ok(retained) = copy.target.retained_to_the_end(&config, &ids).await {
                require_accepted(recovery, &Skipped::by_kafka(&partitions, &retained)).await?;
            }
            copy.target.resume(copy.name()).await?;
        }
        waiting.because("Waiting for every partition to start consuming.".to_owned()).await?;
    };
    let skipped = Skipped::before(&partitions, starts.clone());
    require_accepted(recovery, &skipped).await?;
    copy.journal.write(&STARTS, &starts).await?;
    copy.job
        .event(match skipped.messages {
            0 => format!("{} started where the archives end", count(anchors.len(), "partition")),
            _ => format!("Started consuming. Kafka had dropped messages: {}", words::list(&skipped.stretches)),
        })
        .await
}

async fn require_accepted(recovery: &Recovery<'_>, skipped: &Skipped) -> Result<()> {
    let Recovery { copy, detail, .. } = recovery;
    let accepted = copy.journal.read(&LOSS_ACCEPTED).await?.max(detail.skipped_messages).unwrap_or(0);
    // A drill's table is dropped again, so it only reports the loss.
    if detail.drill || skipped.messages <= accepted {
        return Ok(());
    }
    let label = format!("Go on without {}", count(skipped.messages, "message"));
    let obstacle = Finding { level: Level::Blocker, ..skipped.warning() };
    Err(copy.job.halt(vec![obstacle.offering(RecoverRemedy::Skip(skipped.messages.to_string()), label)]).await)
}

pub(super) async fn accept_loss(engine: &Engine, job: &Job, messages: &str) -> Result<()> {
    let messages =
        messages.parse().map_err(|_| Error::Invalid("Give the count of messages that the job states.".to_owned()))?;
    engine.journal(&job.id).write(&LOSS_ACCEPTED, &messages).await
}
