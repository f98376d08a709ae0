//! Removes what a copy created, unless rows would be lost with it.

use std::collections::BTreeMap;

use async_trait::async_trait;
use decant_plan::{
    diff::differing_paths,
    finding::{Finding, Level},
    key::NoRemedy,
    model::{Segment, SegmentStatus, TableType},
    operations::copy::{
        CopyDetail, loss,
        undo::{self, CopyRecord, Stakes, TargetTable, UndoDetail, UndoIntent, UndoSnapshot, UndoStep, Undone},
    },
    picture::Kind,
    receipt::Check,
    review::Planned,
    seen::Unread,
};
use serde_json::Value;

use super::{
    UNDO, notes,
    proof::{self, TablePair, unreadable},
    remains,
};
use crate::{
    Engine, Error, Job, Result, Topic,
    job::Report,
    runner::{Concerns, JobContext, Named, Note, Operation},
};

/// How many rows went with each half, which count against those that the user chose to lose.
const ROWS_LOST: Note<BTreeMap<TableType, u64>> = Note::named("rows_lost");

#[derive(Default)]
pub struct UndoCopy;

impl Named for UndoCopy {
    const NAME: &'static str = UNDO;
    const LABEL: &'static str = "Undo a copy";
}

#[async_trait]
impl Operation for UndoCopy {
    type Intent = UndoIntent;
    type Detail = UndoDetail;
    type Step = UndoStep;
    type Remedy = NoRemedy;

    const CAUSES: &[Kind] = &[Kind::PAUSED, Kind::DELETION, Kind::DROPPED];

    fn concerns(intent: &UndoIntent) -> Concerns {
        Concerns::Job(intent.job.clone())
    }

    async fn plan(&self, engine: &Engine, intent: UndoIntent) -> Result<(UndoIntent, Planned<UndoDetail>)> {
        let copy = copy_record(engine, &intent.job).await?;
        let intent = UndoIntent { job: copy.job.clone(), ..intent };
        let target = target(engine, &copy).await.map_err(Unread::from);
        let stakes = match &target {
            Ok(target) => stakes(engine, &copy, &copy.created.still_there(&target.created_at)).await,
            Err(_) => Stakes::default(),
        };
        let planned = undo::plan(&UndoSnapshot { copy, target, stakes }, &intent);
        Ok((intent, planned))
    }

    async fn precondition(&self, job: &JobContext, detail: &UndoDetail, _step: &UndoStep) -> Result<Vec<Finding>> {
        obstacles(job, detail, &copy_record(&job.engine, &detail.copy_job).await?).await
    }

    async fn run(&self, job: &JobContext, detail: &UndoDetail, _step: &UndoStep) -> Result<()> {
        let copy = copy_record(&job.engine, &detail.copy_job).await?;
        drop_tables(job, detail, &copy).await?;
        if detail.drops.schema {
            drop_schema(job, &copy).await?;
        }
        Ok(())
    }

    async fn verify(&self, job: &JobContext, detail: &UndoDetail) -> Result<Vec<Check>> {
        let copy = copy_record(&job.engine, &detail.copy_job).await?;
        Ok(checks(&job.engine, detail, &copy).await)
    }

    fn left_behind(&self, job: &Job) -> String {
        if job.has_begun(UndoStep::Drop) {
            "What has been dropped stays dropped. Undo the copy again to remove the rest.".to_owned()
        } else {
            "Nothing has been dropped.".to_owned()
        }
    }
}

async fn copy_record(engine: &Engine, job_id: &str) -> Result<CopyRecord> {
    let job = super::ended(engine, job_id).await?;
    let CopyDetail { from, to, table, target_table, .. } = engine.plan(&job.plan_id).await?.detail()?;
    let journal = engine.journal(&job.id);
    let brought = journal.read(&notes::BROUGHT).await?.unwrap_or_default();
    let mut created = journal.read(&notes::CREATED).await?.unwrap_or_default();
    // The job may have ended between its request for a table and the note of the result.
    let requested = journal.read(&notes::CREATING).await?.flatten();
    if let Some(kind) = requested
        && !created.tables.contains_key(&kind)
        && let Some(at) = engine.pinot(&to).await?.creation_times(&target_table).await?.remove(&kind)
        && undo::was_created_during(&at, job.started_at, job.finished_at.unwrap_or(job.started_at))
    {
        created.tables.insert(kind, at);
    }
    Ok(CopyRecord { job: job.id, from, table, to, target_table, created, brought })
}

/// Every half that was copied must still be there.
async fn source_exists(engine: &Engine, copy: &CopyRecord) -> Result<bool> {
    let halves = engine.pinot(&copy.from).await?.configs(&copy.table).await?;
    Ok(!halves.is_empty() && copy.created.tables.keys().all(|kind| halves.contains_key(kind)))
}

async fn target(engine: &Engine, copy: &CopyRecord) -> Result<TargetTable> {
    let pinot = engine.pinot(&copy.to).await?;
    let name = &copy.target_table;
    let (created_at, schema) = tokio::try_join!(pinot.creation_times(name), pinot.schema(name))?;
    let mut segments = BTreeMap::new();
    for kind in created_at.keys() {
        segments.insert(*kind, pinot.segments(name, *kind).await?.segments);
    }
    let schema_unchanged = is_schema_unchanged(engine, copy, schema.as_ref()).await?;
    Ok(TargetTable { schema_exists: schema.is_some(), schema_unchanged, created_at, segments })
}

async fn is_schema_unchanged(engine: &Engine, copy: &CopyRecord, present: Option<&Value>) -> Result<bool> {
    let made = engine.journal(&copy.job).read(&notes::SCHEMA).await?.flatten();
    Ok(made.zip(present).is_some_and(|(made, present)| differing_paths(&made, present).is_empty()))
}

/// What dropping these halves would destroy.
async fn stakes(engine: &Engine, copy: &CopyRecord, halves: &BTreeMap<TableType, String>) -> Stakes {
    match read_stakes(engine, copy, halves).await {
        Ok(stakes) => stakes,
        Err(blocker) => Stakes { unread: vec![*blocker], ..Stakes::default() },
    }
}

async fn read_stakes(
    engine: &Engine,
    copy: &CopyRecord,
    halves: &BTreeMap<TableType, String>,
) -> Result<Stakes, Box<Finding>> {
    let on_source = |error| unreadable(&copy.from, error);
    let on_target = |error| unreadable(&copy.to, error);
    let source_is_gone = !source_exists(engine, copy).await.map_err(on_source)?;
    let mut stakes = Stakes { source_is_gone, ..Stakes::default() };
    if halves.is_empty() {
        return Ok(stakes);
    }
    let pair = TablePair::of_copy(engine, &copy.job).await.map_err(on_target)?;
    stakes.dependents = pair.dependents(engine).await?;
    // Should this account not see them, Pinot itself still refuses the drop.
    let logical = pair.target.logical_tables_over(std::slice::from_ref(&copy.target_table)).await.unwrap_or_default();
    stakes.logical_tables = logical.into_iter().map(|logical| logical.name).collect();
    for kind in halves.keys() {
        let earlier = pair.target_contents(*kind).await.map_err(on_target)?;
        let source = pair.source_contents(*kind, &earlier).await.map_err(on_source)?;
        let latest = pair.target.segments(&copy.target_table, *kind).await.map_err(|error| on_target(error.into()))?;
        stakes.lost.insert(*kind, source.lacks(&with_latest_pushes(earlier, latest.segments)));
    }
    Ok(stakes)
}

/// Reading the source takes a while. Rows that the target consumed meanwhile were in the stream a moment ago, but a
/// segment that was pushed meanwhile may be nowhere else.
fn with_latest_pushes(earlier: Vec<Segment>, latest: Vec<Segment>) -> Vec<Segment> {
    let pushed = latest.into_iter().filter(|segment| segment.status == SegmentStatus::Uploaded);
    let by_name: BTreeMap<String, Segment> =
        earlier.into_iter().chain(pushed).map(|segment| (segment.name.clone(), segment)).collect();
    by_name.into_values().collect()
}

/// Makes the plan's proof again, for the halves that are left.
async fn obstacles(job: &JobContext, detail: &UndoDetail, copy: &CopyRecord) -> Result<Vec<Finding>> {
    let halves = halves_left(job, detail).await?;
    let intent: UndoIntent = job.intent().await?;
    let mut rows_lost = job.journal.read(&ROWS_LOST).await?.unwrap_or_default();
    rows_lost.retain(|kind, _| !halves.contains_key(kind));
    let lose_rows = intent.lose_rows.map(|stated| stated.saturating_sub(rows_lost.values().sum()));

    let stakes = stakes(&job.engine, copy, &halves).await;
    if let Some(unread) = stakes.unread.first() {
        return Err(proof::not_yet(unread));
    }
    for (kind, lost) in &stakes.lost {
        rows_lost.insert(*kind, loss::total_rows(lost).unwrap_or(0));
    }
    let blockers: Vec<Finding> = undo::judge(copy, &stakes, lose_rows).at(Level::Blocker).cloned().collect();
    if blockers.is_empty() {
        job.journal.write(&ROWS_LOST, &rows_lost).await?;
    }
    Ok(blockers)
}

async fn halves_left(job: &JobContext, detail: &UndoDetail) -> Result<BTreeMap<TableType, String>> {
    let present = job.engine.pinot(&detail.cluster).await?.creation_times(&detail.table).await?;
    Ok(detail.drops.still_there(&present))
}

async fn drop_tables(job: &JobContext, detail: &UndoDetail, copy: &CopyRecord) -> Result<()> {
    let pinot = job.engine.pinot(&detail.cluster).await?;
    for (index, kind) in halves_left(job, detail).await?.into_keys().rev().enumerate() {
        // The step's precondition stands for the first drop only, since a drop can take minutes.
        if index > 0 {
            let blockers = obstacles(job, detail, copy).await?;
            if !blockers.is_empty() {
                return Err(job.halt(blockers).await);
            }
        }
        if let Err(error) = pinot.drop_table(&detail.table, kind).await {
            // A request from before a restart can be at work on the same table.
            if halves_left(job, detail).await?.contains_key(&kind) {
                return Err(error.into());
            }
        }
        job.event(format!("Dropped {}", kind.suffixed(&detail.table))).await?;
    }
    for kind in detail.drops.tables.keys() {
        remains::clear(job, &pinot, &detail.table, *kind).await?;
    }
    if !detail.drops.tables.is_empty() {
        job.engine.store.record_sightings(&detail.cluster, std::slice::from_ref(&detail.table)).await?;
        mark_undone(job, copy).await?;
    }
    Ok(())
}

async fn drop_schema(job: &JobContext, copy: &CopyRecord) -> Result<()> {
    let CopyRecord { to, target_table: name, .. } = copy;
    let pinot = job.engine.pinot(to).await?;
    // Another table has taken the name, and needs the schema.
    if !pinot.creation_times(name).await?.is_empty() {
        return Ok(());
    }
    let Some(schema) = pinot.schema(name).await? else { return Ok(()) };
    if !is_schema_unchanged(&job.engine, copy, Some(&schema)).await? {
        return Err(Error::Failed(format!(
            "The schema {name} on {to} has been changed since the plan, so Decant keeps it."
        )));
    }
    pinot.drop_schema(name).await?;
    job.event("Dropped the schema").await
}

/// The copy's own page would go on saying that the table is there.
async fn mark_undone(job: &JobContext, copy: &CopyRecord) -> Result<()> {
    let undone = Undone { undone_by: job.id.clone() };
    let report = Report { obstacles: Vec::new(), detail: Some(serde_json::to_value(undone)?) };
    job.engine.store.set_report(&copy.job, &report).await?;
    job.engine.changes.announce(Topic::Job(&copy.job));
    Ok(())
}

async fn checks(engine: &Engine, detail: &UndoDetail, copy: &CopyRecord) -> Vec<Check> {
    let found = target(engine, copy).await.map_err(Unread::from);
    let gone = |remains: bool| if remains { Err("Still there".to_owned()) } else { Ok("Gone".to_owned()) };
    let mut checks = Vec::new();
    for (kind, created_at) in &detail.drops.tables {
        let check = Check::that(format!("{} table", kind.label()), "Gone");
        checks.push(check.judge(&found, |table| gone(table.created_at.get(kind) == Some(created_at))));
    }
    if detail.drops.schema {
        checks.push(Check::that("Schema", "Gone").judge(&found, |table| gone(table.schema_exists)));
    }
    if !detail.source_is_gone {
        let source = source_exists(engine, copy).await.map_err(Unread::from);
        let check = Check::that("Source table", format!("{} exists on {}", copy.table, copy.from));
        checks
            .push(check.judge(&source, |exists| if *exists { Ok("It does".into()) } else { Err("It is gone".into()) }));
    }
    checks
}
