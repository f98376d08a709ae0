//! Reads the offsets of a realtime table's consumers, and commits, pauses and anchors them.
//! Tables are named without their type.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use backon::{ConstantBuilder, Retryable};
use decant_pinot::{
    Archive, Pinot, Upload,
    archive::{self, Identity},
};
use decant_plan::{
    checks::{
        consumers::{end_at_least, end_at_most},
        partitions::{ConsumerState, Partition},
    },
    finding::Finding,
    model::{LlcName, Segment, SegmentStatus, TableConfig, TableType::Realtime},
    picture::PAUSE_COMMENT,
    words::{self, count},
};
use tokio::time::Instant;

use super::{archives::Archives, replicas};
use crate::{
    Engine, Error, Result, now,
    runner::{JobContext, settle},
};

/// Pinot loses some requests to commit, pause or resume.
pub(crate) const ASK_AGAIN_AFTER: Duration = Duration::from_secs(10);
/// A large segment takes minutes to build, so the job says what it suspects long before it gives up.
const COMMIT_SUSPECT_AFTER: Duration = Duration::from_secs(30);
/// No server reports on a partition for a moment after it has committed.
const REPORT_PATIENCE: Duration = Duration::from_secs(20);
const HALT_PATIENCE: Duration = Duration::from_secs(60);
/// Short, because a halt takes a dozen calls in a row to a controller that has just failed one.
const BETWEEN_HALTS: Duration = Duration::from_millis(200);

/// The table's segments. A consuming one ends at an offset that a replica has reached, or has no end if none says.
pub(crate) async fn read_at_least(pinot: &Pinot, table: &str, config: &TableConfig) -> Result<Vec<Segment>> {
    // The positions come first, so that none lies past the end of the segment that it is taken for.
    let positions = pinot.positions_of(table, config).await.unwrap_or_default();
    let mut segments = pinot.segments(table, Realtime).await?.segments;
    end_at_least(&mut segments, &positions);
    Ok(segments)
}

/// The table's segments. A consuming one ends at an offset that no replica has passed, or has no end if that is unknown.
pub(crate) async fn read_at_most(pinot: &Pinot, table: &str, config: &TableConfig) -> Result<Vec<Segment>> {
    let is_open = |segment: &Segment| segment.status == SegmentStatus::InProgress;
    let look = || async move {
        let mut segments = pinot.segments(table, Realtime).await?.segments;
        if segments.iter().any(is_open) {
            let view = pinot.external_view(table, Realtime).await?;
            let positions = pinot.positions_of(table, config).await.unwrap_or_default();
            end_at_most(&mut segments, &positions, &view);
        }
        Ok(segments)
    };
    let is_known =
        |segments: &Vec<Segment>| !segments.iter().any(|segment| is_open(segment) && segment.end_offset.is_none());
    settle(REPORT_PATIENCE, look, is_known).await
}

/// Forces these segments to commit, and waits until they have their files. It leaves their successors alone, so it
/// can be repeated. `stall` is the obstacle to show about those that take suspiciously long.
pub(crate) async fn commit(
    job: &JobContext,
    pinot: &Pinot,
    table: &str,
    segments: &[String],
    stall: impl Fn(&[String]) -> Finding,
) -> Result<()> {
    let mut waiting = job.waiting();
    let began = Instant::now();
    loop {
        let mut left = pinot.consumption(table).await?.consuming;
        left.retain(|segment| segments.contains(segment));
        if left.is_empty() {
            // A pauseless segment gets its file later, and one whose replicas all gave up never does.
            left = without_file(pinot, table, segments).await?;
        } else if waiting.time_to_ask(ASK_AGAIN_AFTER) {
            let partitions: Vec<u32> = left.iter().filter_map(|name| Some(LlcName::parse(name)?.partition)).collect();
            pinot.force_commit(table, &partitions).await?;
        }
        if left.is_empty() {
            return job.report_obstacles(Vec::new()).await;
        }
        waiting.remaining(left.len() as u64);
        if began.elapsed() >= COMMIT_SUSPECT_AFTER {
            waiting.blame(stall(&left)).await?;
        } else {
            waiting.because(format!("Waiting for {} to commit.", words::list(&left))).await?;
        }
    }
}

async fn without_file(pinot: &Pinot, table: &str, segments: &[String]) -> Result<Vec<String>> {
    let mut records = pinot.segment_records(table, Realtime).await?;
    records.retain(|record| !record.status.is_complete() && segments.contains(&record.name));
    Ok(records.into_iter().map(|record| record.name).collect())
}

/// Asks Pinot to start those of these partitions that have no consumer, where they stopped. Repeat it until they have.
/// It leaves a paused table alone.
pub(crate) async fn revive(pinot: &Pinot, table: &str, partitions: &[&Partition]) -> Result<()> {
    use ConsumerState::{Ended, GaveUp, HalfCommitted, InError};
    if partitions.iter().any(|partition| matches!(partition.state, InError(_))) {
        match replicas::reset(pinot, &Realtime.suffixed(table)).await {
            // So Pinot answers while a server still works on the last reset.
            Err(Error::Pinot(error)) if error.status() == Some(500) => {}
            outcome => outcome?,
        }
    }
    let lacks_segment = partitions.iter().any(|partition| matches!(partition.state, GaveUp | HalfCommitted | Ended));
    if lacks_segment && !pinot.consumption(table).await?.paused {
        // On a table that is not paused, this only runs the validation that makes missing segments.
        pinot.resume(table).await?;
    }
    Ok(())
}

/// Pauses the table, and waits for its segments to commit. Where Pinot refuses that, they go on until they are deleted.
pub(crate) async fn pause(job: &JobContext, pinot: &Pinot, table: &str) -> Result<()> {
    let mut waiting = job.waiting();
    let mut will_commit = true;
    loop {
        let state = pinot.consumption(table).await?;
        if state.paused && (state.consuming.is_empty() || !will_commit) {
            return Ok(());
        }
        if waiting.time_to_ask(ASK_AGAIN_AFTER) {
            will_commit = ask_to_pause(pinot, table, &job.id).await?;
        }
        let left = state.consuming.len();
        let reason = format!("Waiting for {} to stop consuming.", count(left, "partition"));
        waiting.remaining(left as u64).because(reason).await?;
    }
}

/// Returns whether the consuming segments will commit.
async fn ask_to_pause(pinot: &Pinot, table: &str, job_id: &str) -> Result<bool> {
    match pinot.pause(table, &format!("{PAUSE_COMMENT}{job_id}")).await {
        Ok(()) => return Ok(true),
        Err(error) if error.to_string().contains("Force commit disabled") => {}
        Err(error) => return Err(error.into()),
    }
    match pinot.set_pause_flag(table).await {
        Ok(()) => Ok(false),
        // So Pinot answers when the ideal state has changed since it was read.
        Err(error) if error.status() == Some(500) => Err(Error::Interrupted(error.to_string())),
        Err(error) => Err(error.into()),
    }
}

/// As `pause`, for a job that is ending and can do no more than try.
/// Consuming segments that Pinot refuses to commit are deleted if `are_spare` proves that no row is lost by that.
pub(crate) async fn halt<Proof: Future<Output = Result<bool>>>(
    pinot: &Pinot,
    table: &str,
    job_id: &str,
    are_spare: impl Fn() -> Proof,
) -> Result<()> {
    let still_consuming = || Error::Failed(format!("{table} has not stopped consuming."));
    let will_commit = AtomicBool::new(true);
    let attempt = || async {
        let state = pinot.consumption(table).await?;
        if state.paused && state.consuming.is_empty() {
            return Ok(());
        }
        // A flag that has been set by hand need not be set again, which takes four calls that can each fail.
        if !state.paused || will_commit.load(Relaxed) {
            will_commit.store(ask_to_pause(pinot, table, job_id).await?, Relaxed);
        }
        if !will_commit.load(Relaxed) && are_spare().await? {
            for segment in &state.consuming {
                pinot.delete_segment(table, Realtime, segment, false).await?;
            }
        }
        Err(still_consuming())
    };
    let pace = ConstantBuilder::new().with_delay(BETWEEN_HALTS).without_max_times();
    let outcome = tokio::time::timeout(HALT_PATIENCE, attempt.retry(pace)).await;
    outcome.unwrap_or_else(|_| Err(still_consuming()))
}

/// Gives a paused table an empty segment that ends at `offset`, from which the partition goes on when it resumes.
/// It is made from `template`, an empty segment of the table, if there is one. An anchor that is there already stays.
pub(crate) async fn anchor(
    engine: &Engine,
    pinot: &Pinot,
    table: &str,
    name: &str,
    offset: u64,
    template: Option<&str>,
) -> Result<()> {
    let identity = Identity { name: name.to_owned(), start_offset: offset, end_offset: offset };
    let upload = Upload { table, kind: Realtime, custom_map: None, replaces: None };
    let Some(template) = template else {
        return Ok(pinot.upload(upload, archive::empty(table, &identity, now().timestamp_millis())?).await?);
    };
    let archives = Archives::of(engine, pinot, table, Realtime);
    let file = archives.with_identity(archives.download(template).await?, &identity).await?;
    Ok(pinot.upload(upload, Archive::from_file(&file).await?).await?)
}
