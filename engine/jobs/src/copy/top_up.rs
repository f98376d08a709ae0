//! Brings an earlier copy's offline half up to date, with the steps of the copy itself.

use std::collections::HashSet;

use async_trait::async_trait;
use decant_plan::{
    copy::{
        CopyData, CopyDetail, CopyIntent,
        follow_up::{self, FollowUpDetail, Offered, TopUpIntent},
        loss, steps,
    },
    diff::differing_paths,
    model::TableType::Offline,
    review::Planned,
    seen::Unread,
};
use serde_json::Value;

use super::{TOP_UP, observe, pin, proof::TablePair, run::CopyRun, transfer, verify};
use crate::{
    Engine, Error, Job, Result,
    operation::{Operation, erased, parse_intent},
    runner::JobContext,
};

pub(crate) struct TopUp;

#[async_trait]
impl Operation for TopUp {
    fn name(&self) -> &'static str {
        TOP_UP
    }

    async fn plan(&self, engine: &Engine, intent: Value) -> Result<(Value, Planned<Value>)> {
        let mut intent: TopUpIntent = parse_intent(intent)?;
        let earlier = observe::earlier(engine, &intent.job, &[Offline]).await?;
        intent.job = earlier.job.clone();
        let copied = engine.plan(&engine.job(&earlier.job).await?.plan_id).await?.detail::<CopyDetail>()?.source;
        let source = match copied.is_some_and(|source| source.configs.contains_key(&Offline)) {
            true => offered(engine, &earlier.intent).await.map_err(Unread::from),
            false => Ok(None),
        };
        let mut planned = follow_up::top_up(&earlier, &source, intent.lose_rows);
        if planned.detail.discards.as_ref().is_some_and(|discards| !discards.is_empty()) {
            let blocker = match TablePair::of_copy(engine, &earlier.job).await?.dependents(engine).await {
                Ok(dependents) => loss::shallow_copies_depend(earlier.intent.target_table(), &dependents),
                Err(unread) => Some(*unread),
            };
            planned.review.checks.check("No shallow copy depends on its files", blocker);
        }
        erased(&intent, planned)
    }

    async fn run(&self, job: &JobContext, step: &str) -> Result<()> {
        let detail: FollowUpDetail = job.plan.detail()?;
        let mut run = CopyRun::load(job, &detail.copy_job).await?;
        run.intent =
            CopyIntent { data: CopyData::Whole, transfer: detail.transfer, keep_schedules: false, ..run.intent };
        run.reviewed.configs.retain(|kind, _| *kind == Offline);
        run.require_own_table().await?;
        match step {
            steps::PIN => pin_as_reviewed(&run, &detail).await,
            steps::TRANSFER => transfer::all(&run).await,
            _ => {
                let config = run.target.configs(run.name()).await?.remove(&Offline);
                let config = config.ok_or_else(|| Error::Failed(format!("{} has been dropped.", run.name())))?;
                job.file_receipt(verify::half(&run, Offline, &config).await?).await
            }
        }
    }

    fn left_behind(&self, job: &Job) -> String {
        match job.has_begun(steps::TRANSFER) && !job.has_done(steps::TRANSFER) {
            true => "The copy has part of the changes. Another top-up goes on from there.".to_owned(),
            false => "The copy is whole, and the source is unharmed.".to_owned(),
        }
    }
}

async fn offered(engine: &Engine, intent: &CopyIntent) -> Result<Option<Offered>> {
    let (source, target) = (engine.pinot(&intent.from).await?, engine.pinot(&intent.to).await?);
    let Some(definition) = source.definition(&intent.table).await?.filter(|own| own.configs.contains_key(&Offline))
    else {
        return Ok(None);
    };
    let (mut segments, range) = (source.segments(&intent.table, Offline).await?.segments, intent.range());
    segments.retain(|segment| range.touches(segment));
    let schema = target.schema(intent.target_table()).await?;
    let mut schema_differences = schema.map(|schema| differing_paths(&definition.schema, &schema)).unwrap_or_default();
    schema_differences.retain(|path| path != "schemaName");
    Ok(Some(Offered { segments, schema_differences }))
}

async fn pin_as_reviewed(run: &CopyRun<'_>, detail: &FollowUpDetail) -> Result<()> {
    let manifest = pin::look(run).await?;
    let expected: HashSet<&String> =
        manifest.all_segments().map(|segment| &segment.name).chain(&detail.removes).collect();
    match run.target.segments(run.name(), Offline).await?.segments.iter().find(|own| !expected.contains(&own.name)) {
        Some(other) => {
            Err(Error::Failed(format!("The plan did not say that {} would go. Plan the top-up again.", other.name)))
        }
        None => pin::keep(run, &manifest).await,
    }
}
