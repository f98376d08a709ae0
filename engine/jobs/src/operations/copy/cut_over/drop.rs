//! Drops the source, and verifies that the target still has what was proved.

use std::time::Duration;

use decant_plan::{
    model::TableType,
    operations::copy::{
        cut_over::{CutOverDetail, MovedTable, proof::lost_since},
        verify::past_retention,
    },
    receipt::{Check, Outcome},
    seen::Seen,
    words::{self, count},
};

use super::{children, proof};
use crate::{
    Error, JobState, Result,
    kit::answers,
    now,
    operations::copy::{proof::TablePair, remains},
    runner::{JobContext, Note},
};

/// During a commit, a broker can lack a segment for a moment.
const SETTLE_FOR: Duration = Duration::from_secs(12);
const CONFLICT: u16 = 409;
/// From here on, the source may lack a table.
pub(super) const HAS_BEGUN: Note<bool> = Note::named("dropping");

/// Every table is proved before the first is dropped, so a difference leaves the whole way back.
pub(super) async fn all(job: &JobContext, detail: &CutOverDetail) -> Result<()> {
    for moved in &detail.tables {
        let halves = halves_left(job, detail, moved).await?;
        if !halves.is_empty() {
            Box::pin(proof::nothing_only_on_source(job, detail, moved, &halves)).await?;
        }
    }
    // It takes a new one only if the source has gone on since the last.
    if detail.store.is_some() {
        children::snapshot(job, detail).await?;
    }
    job.journal.write(&HAS_BEGUN, &true).await?;
    for moved in &detail.tables {
        table(job, detail, moved).await?;
    }
    Ok(())
}

async fn halves_left(job: &JobContext, detail: &CutOverDetail, moved: &MovedTable) -> Result<Vec<TableType>> {
    let present = job.engine.pinot(&detail.from).await?.creation_times(&moved.table).await?;
    Ok(present.into_iter().filter(|(kind, at)| moved.created.get(kind) == Some(at)).map(|(kind, _)| kind).collect())
}

async fn table(job: &JobContext, detail: &CutOverDetail, moved: &MovedTable) -> Result<()> {
    let pair = &TablePair::of_copy(&job.engine, &moved.copy_job).await?;
    let name = &moved.table;
    for kind in halves_left(job, detail, moved).await?.into_iter().rev() {
        require_as_proved(job, pair, moved, kind).await?;
        if let Err(error) = pair.source.drop_table(name, kind).await {
            // A request from before a restart can be at work on the same table.
            if halves_left(job, detail, moved).await?.contains(&kind) {
                return Err(error.into());
            }
        }
        job.event(format!("Dropped {} from {}", kind.suffixed(name), detail.from)).await?;
    }
    for kind in moved.created.keys() {
        remains::clear(job, &pair.source, name, *kind).await?;
    }
    job.engine.store.record_sightings(&detail.from, std::slice::from_ref(name)).await?;
    if !pair.source.configs(name).await?.is_empty() {
        return Ok(());
    }
    match pair.source.drop_schema(name).await {
        // Another table uses it.
        Err(error) if error.status() == Some(CONFLICT) => Ok(()),
        outcome => Ok(outcome?),
    }
}

/// The proof may be minutes old. If it no longer holds, the step begins again with a new one.
async fn require_as_proved(job: &JobContext, pair: &TablePair, moved: &MovedTable, kind: TableType) -> Result<()> {
    let proved = job.journal.require(&proof::note(moved)).await?;
    let target_is_whole = lost_on_target(pair, &proved).await.is_ok_and(|lost| lost.is_empty());
    if target_is_whole && proof::pushed_to_source(pair, &[kind]).await?.is_subset(&proved.pushed_to_source) {
        return Ok(());
    }
    Err(Error::Interrupted(format!("{} or its copy has changed since the last proof.", moved.table)))
}

async fn lost_on_target(pair: &TablePair, proved: &proof::Proof) -> Seen<Vec<String>> {
    let table = pair.intent.target_table();
    let configs = pair.target.configs(table).await?;
    let mut lost = Vec::new();
    for (kind, segments) in &proved.on_target {
        let Some(config) = configs.get(kind) else { return Ok(vec![kind.suffixed(table)]) };
        let mut kept = segments.clone();
        kept.retain(|segment| !past_retention(segment, config.retention_millis(*kind), now()));
        let names = Vec::from_iter(kept.iter().map(|segment| segment.name.clone()));
        lost.extend(lost_since(&kept, &answers::count_rows(&pair.target, table, *kind, &names).await?));
    }
    Ok(lost)
}

pub(super) async fn verify(job: &JobContext, detail: &CutOverDetail) -> Result<Vec<Check>> {
    let mut checks = Vec::new();
    for moved in &detail.tables {
        let pair = &TablePair::of_copy(&job.engine, &moved.copy_job).await?;
        let left = halves_left(job, detail, moved).await.map_err(Into::into);
        let gone = Check::that(format!("{} on {}", moved.table, detail.from), "Dropped");
        checks.push(gone.judge(&left, |left| {
            if left.is_empty() { Ok("Dropped".to_owned()) } else { Err("Still there".to_owned()) }
        }));
        checks.push(target(job, detail, pair, moved).await?);
    }
    if let Some(store) = &detail.store {
        let check = Check::that("Snapshot", format!("The source is in {store}"));
        checks.push(match children::snapshot_job(job).await?.filter(|child| child.state == JobState::Verified) {
            Some(child) => check.is(Outcome::Passed, format!("Job {} has verified it", child.id)),
            None => check.is(Outcome::Failed, "Its job is not verified"),
        });
    }
    Ok(checks)
}

async fn target(job: &JobContext, detail: &CutOverDetail, pair: &TablePair, moved: &MovedTable) -> Result<Check> {
    let check = Check::that(format!("{} on {}", moved.target_table, detail.to), "Every row that the source stored");
    let Some(proved) = &job.journal.read(&proof::note(moved)).await? else {
        return Ok(check.is(
            Outcome::Unknown,
            "Somebody else dropped the source before its rows were last compared with the copy's.",
        ));
    };
    if let Some(kind) = moved.created.keys().find(|kind| proved.on_target.iter().all(|(half, _)| half != *kind)) {
        return Ok(check.is(
            Outcome::Unknown,
            format!(
                "Somebody else dropped {} before its rows were last compared with the copy's.",
                kind.suffixed(&moved.table)
            ),
        ));
    }
    let look = || async move { Ok(lost_on_target(pair, proved).await) };
    let lost = job.settle(SETTLE_FOR, look, |lost| lost.as_ref().is_ok_and(Vec::is_empty)).await?;
    let mut found = format!("It had all {} just before the drop, and has lost none since", count(proved.rows, "row"));
    if proved.expired_rows > 0 {
        found += &format!(". That leaves out {} past the source's retention", count(proved.expired_rows, "row"));
    }
    Ok(check.judge(&lost, |lost| match lost.is_empty() {
        true => Ok(found.clone()),
        false => Err(format!("Since the last proof, it has lost rows of {}", words::list(lost))),
    }))
}
