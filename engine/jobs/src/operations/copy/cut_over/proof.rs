//! Proves by their answers that the target can take the source's place.

use std::{collections::HashSet, time::Duration};

use decant_plan::{
    checks::{
        answers::without_varying_columns,
        compare::{Bucket, Verdict},
    },
    finding::{Code, Finding},
    model::{Amount, Definition, Segment, SegmentStatus, TableType, digest::Scope},
    operations::copy::{
        cut_over::{
            CutOverDetail, MovedTable,
            proof::{as_stored, lacking, lost_since, paused_behind},
        },
        loss::{self, SegmentVersions},
        name_on_target,
        verify::past_retention,
    },
    words::{self, count},
};
use serde::{Deserialize, Serialize};

use crate::{
    Error, Result,
    kit::{
        answers::{self, Side},
        definitions,
        replicas::await_checksums,
    },
    now,
    operations::copy::proof::{TablePair, not_yet},
    runner::{JobContext, Note},
};

/// During a commit, a broker can lack a segment for a moment.
const SETTLE_FOR: Duration = Duration::from_secs(12);

/// What the last proof of a table rested on.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Proof {
    pub rows: u64,
    /// In segments past the source's retention, which were not compared.
    pub expired_rows: u64,
    /// The source's segments that did not come from its stream.
    pub pushed_to_source: SegmentVersions,
    /// The target's segments, each with the rows that brokers counted.
    pub on_target: Vec<(TableType, Vec<Segment>)>,
}

pub(super) fn note(moved: &MovedTable) -> Note<Proof> {
    Note::keyed(format!("proof of {}", moved.table))
}

/// Without the columns in which even replicas differ.
async fn definitions_of(pair: &TablePair) -> Result<[Definition; 2]> {
    let source = definitions::read(&pair.source, &pair.intent.table).await?;
    let target = definitions::read(&pair.target, pair.intent.target_table()).await?;
    Ok([&source, &target].map(without_varying_columns))
}

fn differs(moved: &MovedTable, detail: &CutOverDetail, why: String, remedy: &str) -> Finding {
    let title = format!("{} on {} does not have the rows of {}", moved.target_table, detail.to, moved.table);
    Finding::blocker(Code::CutOverDiffers, title).because(why).remedy(remedy)
}

/// Before the clients move, every query must get the same rows from both.
pub(super) async fn same_answers(job: &JobContext, detail: &CutOverDetail) -> Result<()> {
    for moved in &detail.tables {
        let pair = &TablePair::of_copy(&job.engine, &moved.copy_job).await?;
        let mut waiting = job.waiting();
        waiting.say(format!("Comparing {} with its copy.", moved.table));
        let is_same = |(verdict, _): &(Verdict, String)| matches!(verdict, Verdict::Same | Verdict::Arriving);
        let judged = job.settle(SETTLE_FOR, || compare(pair), is_same).await?;
        if !is_same(&judged) {
            let remedy = "`decant compare` shows the rows. Fix the difference, then resume.";
            return Err(job.halt(vec![differs(moved, detail, judged.1, remedy)]).await);
        }
        job.event(format!("{}: {}", moved.table, judged.1)).await?;
    }
    Ok(())
}

async fn compare(pair: &TablePair) -> Result<(Verdict, String)> {
    let [old, new] = &definitions_of(pair).await?;
    let target = || Side::whole(&pair.target, pair.intent.target_table(), new);
    let mut found =
        answers::diff([Side::whole(&pair.source, &pair.intent.table, old), target()], Bucket::Day, false).await?;
    if let Some(behind) = paused_behind(&found) {
        return Ok((Verdict::Different, behind));
    }
    if found.judge().0 != Verdict::Different {
        found.odd_segments[1] = target().odd_segments().await?;
    }
    Ok(found.judge())
}

/// Before the drop, the target must have every row that these halves of the source store, superseded ones too.
pub(super) async fn nothing_only_on_source(
    job: &JobContext,
    detail: &CutOverDetail,
    moved: &MovedTable,
    halves: &[TableType],
) -> Result<()> {
    let pair = &TablePair::of_copy(&job.engine, &moved.copy_job).await?;
    let dependents = pair.reversed().dependents(&job.engine).await.map_err(|unread| not_yet(&unread))?;
    if let Some(obstacle) = loss::shallow_copies_depend(&moved.table, &dependents) {
        return Err(job.halt(vec![obstacle]).await);
    }
    let mut waiting = job.waiting();
    waiting.say(format!("Proving that {} has every row of {}.", detail.to, moved.table));
    // A half that has been dropped already keeps what was proved of it.
    let earlier = job.journal.read(&note(moved)).await?.unwrap_or_default();
    let mut proof = Proof { pushed_to_source: pushed_to_source(pair, halves).await?, ..Proof::default() };
    proof.on_target.extend(earlier.on_target.into_iter().filter(|(kind, _)| !halves.contains(kind)));
    for &kind in halves {
        // First, so that a segment which goes during the comparison is missed afterwards.
        proof.on_target.push((kind, counted_segments(pair, kind).await?));
        await_refreshed_segments(job, pair, kind).await?;
        match job.settle(SETTLE_FOR, || compare_stored(pair, kind), Result::is_ok).await? {
            Ok(Compared { rows, expired_rows }) => {
                proof.rows += rows;
                proof.expired_rows += expired_rows;
            }
            Err(why) => {
                let remedy = format!(
                    "Nothing is dropped. Bring the rows over, as with `decant top-up {}`, or delete their segments from the source. Then resume.",
                    moved.copy_job
                );
                return Err(job.halt(vec![differs(moved, detail, why, &remedy)]).await);
            }
        }
    }
    let compared = proof.rows;
    proof.rows = compared.max(earlier.rows);
    proof.expired_rows = proof.expired_rows.max(earlier.expired_rows);
    job.journal.write(&note(moved), &proof).await?;
    job.event(format!("{} has all {} that {} stores", detail.to, count(compared, "row"), moved.table)).await
}

pub(super) async fn pushed_to_source(pair: &TablePair, halves: &[TableType]) -> Result<SegmentVersions> {
    let mut pushed = SegmentVersions::new();
    for &kind in halves {
        let listing = pair.source.segments(&pair.intent.table, kind).await?;
        let uploaded = listing.segments.into_iter().filter(|segment| segment.status == SegmentStatus::Uploaded);
        pushed.extend(uploaded.map(|segment| (segment.name, segment.crc)));
    }
    Ok(pushed)
}

async fn counted_segments(pair: &TablePair, kind: TableType) -> Result<Vec<Segment>> {
    let table = pair.intent.target_table();
    let mut segments = pair.target.segments(table, kind).await?.segments;
    let names = Vec::from_iter(segments.iter().map(|segment| segment.name.clone()));
    let counts = answers::count_rows(&pair.target, table, kind, &names)
        .await
        .map_err(|unread| Error::Interrupted(unread.reason))?;
    for segment in &mut segments {
        let counted = counts.get(&segment.name).copied().unwrap_or(0);
        // A new upsert segment can count twice for a moment.
        segment.rows =
            Some(segment.rows.filter(|_| segment.status.is_complete()).map_or(counted, |rows| rows.min(counted)));
    }
    Ok(segments)
}

/// Until servers have loaded a segment that was pushed again, they answer with its old rows.
async fn await_refreshed_segments(job: &JobContext, pair: &TablePair, kind: TableType) -> Result<()> {
    let on_target = pair.target.segments(pair.intent.target_table(), kind).await?.segments;
    let on_target: HashSet<_> = on_target.into_iter().map(|segment| (segment.name, segment.crc)).collect();
    let pushed = pushed_to_source(pair, &[kind]).await?.into_iter();
    let newer = pushed.filter(|version| !on_target.contains(version)).collect();
    await_checksums(job, &pair.source, &kind.suffixed(&pair.intent.table), newer).await
}

/// Brokers leave a new segment out while it loads, and report no error.
async fn unserved(pair: &TablePair, kind: TableType, segments: &[Segment]) -> Result<Vec<String>> {
    let names = Vec::from_iter(segments.iter().map(|segment| segment.name.clone()));
    let counts = answers::count_rows(&pair.source, &pair.intent.table, kind, &names).await;
    Ok(lost_since(segments, &counts.map_err(|unread| Error::Interrupted(unread.reason))?))
}

struct Compared {
    rows: u64,
    expired_rows: u64,
}

/// The inner error says what the target lacks.
async fn compare_stored(pair: &TablePair, kind: TableType) -> Result<Result<Compared, String>> {
    let name = pair.intent.target_table();
    let [old, new] = &definitions_of(pair).await?.map(|definition| as_stored(&definition, kind));
    let mut source = Side::whole(&pair.source, &pair.intent.table, old);
    let mut target = Side::whole(&pair.target, name, new);
    source.scope = Scope::Stored(kind);
    target.scope = Scope::Stored(kind);

    let on_source = pair.source.segments(source.table, kind).await?;
    if !on_source.unrecorded.is_empty() {
        return Ok(Err(format!("The source has no record of {}.", words::list(&on_source.unrecorded))));
    }
    // Each cluster purges in its own time, so the receipt only counts what the source's retention lets go.
    let retention = old.configs.get(&kind).and_then(|config| config.retention_millis(kind));
    let has_expired = |segment: &Segment| past_retention(segment, retention, now());
    let (expired, mut kept): (Vec<_>, Vec<_>) = on_source.segments.iter().cloned().partition(has_expired);
    kept.retain(|segment| segment.status.is_complete());
    let unserved = unserved(pair, kind, &kept).await?;
    if !unserved.is_empty() {
        return Ok(Err(format!("The source does not serve every row of {}.", words::list(unserved))));
    }
    let expired_rows = Amount::of(&expired).rows;
    source.left_out = expired.into_iter().map(|segment| segment.name).collect();
    let known: HashSet<String> =
        on_source.segments.iter().map(|segment| name_on_target(kind, &segment.name, name)).collect();
    // The target also gets the pushes of the clients that have moved, and may keep a segment longer.
    let is_its_own = |segment: &Segment| segment.status == SegmentStatus::Uploaded && !known.contains(&segment.name);
    let on_target = pair.target.segments(name, kind).await?.segments.into_iter();
    target.left_out =
        on_target.filter(|segment| has_expired(segment) || is_its_own(segment)).map(|segment| segment.name).collect();

    let found = answers::diff([source, target], Bucket::Day, false).await?;
    Ok(lacking(&found, old).map_or(Ok(Compared { rows: found.rows[0], expired_rows }), Err))
}
