//! The end of a drill: it proves the scratch table's answers, and drops that table.

use std::collections::HashSet;

use decant_plan::{
    model::{SegmentStatus, TableType},
    operations::copy::{
        anchor::follows,
        backup::recover::{RecoverDetail, is_scratch_name},
        undo::{Creations, was_created_during},
    },
    receipt::Check,
    seen::Unread,
    words,
};

use super::{run::Recovery, verify};
use crate::{
    Engine, Error, Result, now,
    operations::copy::notes,
    runner::{JobContext, Note},
};

/// What the verification found while the table was there.
const PROOF: Note<Vec<Check>> = Note::named("proof");

/// A check that fails does not stop the job, so the table is dropped either way.
pub(super) async fn prove(recovery: &Recovery<'_>) -> Result<()> {
    recovery.copy.journal.write(&PROOF, &verify::everything(recovery).await?).await
}

pub(super) async fn drop_scratch_table(engine: &Engine, job_id: &str, detail: &RecoverDetail) -> Result<()> {
    let name = &detail.target_table;
    let created = engine.journal(job_id).read(&notes::CREATED).await?.unwrap_or_default();
    if !is_scratch_name(name) || created == Creations::default() {
        return Ok(());
    }
    let pinot = engine.pinot(&detail.cluster).await?;
    // The job may have stopped between its request for a half and the note of the result.
    let started_at = engine.job(job_id).await?.started_at;
    let is_own = |kind: &TableType, at: &String| match created.tables.get(kind) {
        Some(noted) => noted == at,
        None => was_created_during(at, started_at, now()),
    };
    for (kind, _) in pinot.creation_times(name).await?.into_iter().rev().filter(|(kind, at)| is_own(kind, at)) {
        require_only_own_segments(engine, job_id, detail, kind).await?;
        pinot.purge_table(name, kind).await?;
    }
    if created.schema && pinot.configs(name).await?.is_empty() {
        pinot.drop_schema(name).await?;
    }
    Ok(())
}

/// What the drill has uploaded is in the store, and what it has consumed came from the stream.
async fn require_only_own_segments(
    engine: &Engine,
    job_id: &str,
    detail: &RecoverDetail,
    kind: TableType,
) -> Result<()> {
    let journal = engine.journal(job_id);
    let brought: HashSet<_> = journal.read(&notes::BROUGHT).await?.into_iter().flatten().collect();
    let anchors = journal.read(&notes::ANCHORS).await?.unwrap_or_default();
    let mut pushed = engine.pinot(&detail.cluster).await?.segments(&detail.target_table, kind).await?.segments;
    pushed.retain(|segment| {
        let is_own = follows(&anchors, segment) || brought.contains(&(segment.name.clone(), segment.crc));
        segment.status == SegmentStatus::Uploaded && !is_own
    });
    if pushed.is_empty() {
        return Ok(());
    }
    Err(Error::Failed(format!(
        "Somebody has pushed {} to {}, so Decant keeps that table. Drop it in Pinot.",
        words::list(pushed.iter().map(|segment| &segment.name)),
        detail.target_table
    )))
}

pub(super) async fn verify(job: &JobContext, detail: &RecoverDetail) -> Result<Vec<Check>> {
    let mut checks = job.journal.require(&PROOF).await?;
    let halves = job.engine.pinot(&detail.cluster).await?.configs(&detail.target_table).await.map_err(Unread::from);
    checks.push(Check::that("Scratch table", "Dropped").judge(&halves, |halves| match halves.is_empty() {
        true => Ok("Dropped".to_owned()),
        false => Err(format!("{} is still there", detail.target_table)),
    }));
    Ok(checks)
}
