//! Stands before every deletion or replacement of a segment on the target.

use decant_plan::{
    finding::{Code, Finding},
    model::{Segment, TableType},
    operations::copy::{
        CopyIntent,
        follow_up::FollowUpDetail,
        loss::{self, OnlyCopy, SegmentVersions},
        steps::CopyRemedy,
        verify::past_retention,
    },
    words::{self, count},
};

use super::{notes, proof, run::CopyRun};
use crate::{Engine, Job, Result, now};

/// Fails unless the source has the rows of these segments or the user has chosen to lose them, and no shallow copy
/// needs their files.
pub(super) async fn require_spare(run: &CopyRun<'_>, segments: &[(TableType, Segment)]) -> Result<()> {
    if segments.iter().all(|(_, segment)| loss::holds_nothing(segment)) {
        return Ok(());
    }
    let dependents = run.pair()?.dependents(&run.job.engine).await.map_err(|unread| proof::not_yet(&unread))?;
    if let Some(blocker) = loss::shallow_copies_depend(run.name(), &dependents) {
        return Err(run.job.halt(vec![blocker]).await);
    }
    let lost = unaccepted_loss(run, segments).await?;
    if lost.is_empty() {
        return Ok(());
    }
    let offered: SegmentVersions = lost.iter().map(OnlyCopy::version).collect();
    run.journal.write(&notes::LOSS_OFFERED, &offered).await?;
    Err(run.job.halt(vec![would_lose(run, &lost)]).await)
}

async fn unaccepted_loss(run: &CopyRun<'_>, segments: &[(TableType, Segment)]) -> Result<Vec<OnlyCopy>> {
    let accepted = accepted(run).await?;
    let brought = run.brought().await?;
    let mut lost = Vec::new();
    for (kind, config) in run.target.configs(run.name()).await? {
        let needs_proof = |segment: &&Segment| {
            let version = (segment.name.clone(), segment.crc);
            // The target's own retention is about to purge it, as the source's has.
            let has_expired =
                brought.contains(&version) && past_retention(segment, config.retention_millis(kind), now());
            !accepted.contains(&version) && !has_expired
        };
        let of_this_half = segments.iter().filter(|(half, _)| *half == kind).map(|(_, segment)| segment);
        let unproved: Vec<Segment> = of_this_half.filter(needs_proof).cloned().collect();
        lost.extend(run.pair()?.only_on_target(kind, &unproved).await?);
    }
    Ok(lost)
}

/// The segments that the user has chosen to lose: for a copy on the job's page, and for a top-up in its plan.
async fn accepted(run: &CopyRun<'_>) -> Result<SegmentVersions> {
    if !run.is_follow_up {
        return Ok(run.journal.read(&notes::LOSS_ACCEPTED).await?.unwrap_or_default());
    }
    match run.job.plan.detail::<FollowUpDetail>()?.discards {
        Some(reviewed) => Ok(reviewed),
        None => run.brought().await,
    }
}

fn would_lose(run: &CopyRun<'_>, lost: &[OnlyCopy]) -> Finding {
    let CopyIntent { table, from, .. } = &run.intent;
    let finding = Finding::blocker(Code::CopyWouldLoseRows, loss::headline(lost, &run.intent.to))
        .because(format!("Going on would delete or overwrite {}, which {table} on {from} lacks.", words::list(lost)))
        .about(lost);
    match loss::total_rows(lost) {
        _ if run.is_follow_up => finding.remedy("Plan the top-up again."),
        Some(rows) => finding
            .remedy("If the source was meant to lose or change them, give them up. Otherwise save them first.")
            .offering(CopyRemedy::LoseRows(rows.to_string()), format!("Lose {}, and go on", count(rows, "row"))),
        None => finding.remedy("Pinot does not say how many rows there are. Check the table's servers, then resume."),
    }
}

/// Takes the user's choice to lose the segments that stopped the job, and no others.
pub(super) async fn accept_offered(engine: &Engine, job: &Job) -> Result<()> {
    let journal = engine.journal(&job.id);
    let mut accepted = journal.read(&notes::LOSS_ACCEPTED).await?.unwrap_or_default();
    accepted.extend(journal.require(&notes::LOSS_OFFERED).await?);
    journal.write(&notes::LOSS_ACCEPTED, &accepted).await
}
