//! Removes what a copy created.

use async_trait::async_trait;
use decant_plan::{
    copy::{
        CopyDetail,
        follow_up::Brought,
        undo::{self, CopyRecord, Creations, TargetTable, UndoDetail, UndoIntent, UndoSnapshot},
    },
    diff::differing_paths,
    model::TableType,
    receipt::Check,
    review::Planned,
    seen::Unread,
};
use serde_json::Value;

use super::{UNDO, notes};
use crate::{
    Engine, Error, Job, Result,
    operation::{Operation, erased, parse_intent},
    runner::JobContext,
};

pub(crate) struct UndoCopy;

#[async_trait]
impl Operation for UndoCopy {
    fn name(&self) -> &'static str {
        UNDO
    }

    async fn plan(&self, engine: &Engine, intent: Value) -> Result<(Value, Planned<Value>)> {
        let copy = copy_record(engine, &parse_intent::<UndoIntent>(intent)?.job).await?;
        let intent = UndoIntent { job: copy.job.clone() };
        let (source_exists, target) = tokio::join!(source_exists(engine, &copy), target(engine, &copy));
        let seen = UndoSnapshot {
            copy,
            source_exists: source_exists.map_err(Unread::from),
            target: target.map_err(Unread::from),
        };
        erased(&intent, undo::plan(&seen))
    }

    async fn run(&self, job: &JobContext, step: &str) -> Result<()> {
        let detail: UndoDetail = job.plan.detail()?;
        let copy = copy_record(&job.engine, &detail.copy_job).await?;
        if step == undo::DROP { drop_created(job, &detail, &copy).await } else { verify(job, &detail, &copy).await }
    }

    fn left_behind(&self, job: &Job) -> String {
        match job.has_begun(undo::DROP) {
            true => "What has been dropped stays dropped. Undo the copy again to remove the rest.".to_owned(),
            false => "Nothing has been dropped.".to_owned(),
        }
    }
}

async fn copy_record(engine: &Engine, job_id: &str) -> Result<CopyRecord> {
    let job = super::ended(engine, job_id).await?;
    let CopyDetail { from, to, table, target_table, .. } = engine.plan(&job.plan_id).await?.detail()?;
    let brought: Brought = engine.store.note(&job.id, notes::BROUGHT).await?.unwrap_or_default();
    let segments = brought.into_iter().map(|(name, _)| name).collect();
    let mut created: Creations = engine.store.note(&job.id, notes::CREATED).await?.unwrap_or_default();
    // The job may have ended between its request for a table and the note of the result.
    let requested = engine.store.note::<Option<TableType>>(&job.id, notes::CREATING).await?.flatten();
    if let Some(kind) = requested.filter(|kind| !created.tables.contains_key(kind)) {
        let at = engine.pinot(&to).await?.creation_times(&target_table).await?.remove(&kind);
        let lifetime = (job.started_at, job.finished_at.unwrap_or(job.started_at));
        created.tables.extend(at.filter(|at| undo::was_created_during(at, lifetime)).map(|at| (kind, at)));
    }
    Ok(CopyRecord { job: job.id, from, table, to, target_table, created, segments })
}

/// Every half that was copied must still be there.
async fn source_exists(engine: &Engine, copy: &CopyRecord) -> Result<bool> {
    let halves = engine.pinot(&copy.from).await?.configs(&copy.table).await?;
    Ok(!halves.is_empty() && copy.created.tables.keys().all(|kind| halves.contains_key(kind)))
}

async fn target(engine: &Engine, copy: &CopyRecord) -> Result<TargetTable> {
    let (pinot, name) = (engine.pinot(&copy.to).await?, &copy.target_table);
    let (created_at, schema) = tokio::try_join!(pinot.creation_times(name), pinot.schema(name))?;
    let made: Option<Value> = engine.store.note(&copy.job, notes::SCHEMA).await?;
    let schema_unchanged = made.zip(schema.as_ref()).is_some_and(|(made, now)| differing_paths(&made, now).is_empty());
    let mut table =
        TargetTable { schema_exists: schema.is_some(), schema_unchanged, created_at, ..TargetTable::default() };
    for kind in table.created_at.keys() {
        table.segments.insert(*kind, pinot.segments(name, *kind).await?.segments);
    }
    Ok(table)
}

async fn drop_created(job: &JobContext, detail: &UndoDetail, copy: &CopyRecord) -> Result<()> {
    let (pinot, name) = (job.engine.pinot(&detail.cluster).await?, &detail.table);
    if !source_exists(&job.engine, copy).await? {
        return Err(Error::Failed(format!(
            "{} no longer exists on {}, so Decant keeps the copy.",
            copy.table, copy.from
        )));
    }
    let present = pinot.creation_times(name).await?;
    for (kind, _) in detail.drops.tables.iter().filter(|(kind, at)| present.get(kind) == Some(at)) {
        pinot.drop_table(name, *kind).await?;
        job.event(format!("Dropped {}", kind.suffixed(name))).await?;
    }
    if !detail.drops.tables.is_empty() {
        job.engine.store.record_sightings(&detail.cluster, std::slice::from_ref(name)).await?;
    }
    if detail.drops.schema && pinot.creation_times(name).await?.is_empty() {
        pinot.drop_schema(name).await?;
        job.event("Dropped the schema").await?;
    }
    Ok(())
}

async fn verify(job: &JobContext, detail: &UndoDetail, copy: &CopyRecord) -> Result<()> {
    let found = target(&job.engine, copy).await.map_err(Unread::from);
    let gone = |name: String, remains: &dyn Fn(&TargetTable) -> bool| {
        Check::that(name, "Gone")
            .judge(&found, |table| if remains(table) { Err("Still there".into()) } else { Ok("Gone".into()) })
    };
    let source = source_exists(&job.engine, copy).await.map_err(Unread::from);
    let mut checks: Vec<Check> = (detail.drops.tables.iter())
        .map(|(kind, at)| gone(format!("{} table", kind.label()), &|table| table.created_at.get(kind) == Some(at)))
        .collect();
    checks.extend(detail.drops.schema.then(|| gone("Schema".to_owned(), &|table| table.schema_exists)));
    let expected = format!("{} exists on {}", copy.table, copy.from);
    checks.push(
        Check::that("Source table", expected)
            .judge(&source, |exists| if *exists { Ok("It does".into()) } else { Err("It is gone".into()) }),
    );
    job.file_receipt(checks).await
}
