//! Brings an earlier copy's offline half up to date, with the steps of the copy itself.

use std::collections::HashSet;

use async_trait::async_trait;
use decant_plan::{
    diff::differing_paths,
    finding::Finding,
    key::NoRemedy,
    model::TableType::Offline,
    operations::copy::{
        CopyData, CopyIntent,
        follow_up::{self, FollowUpDetail, OfflineSource, TopUpIntent, TopUpStep},
        loss,
    },
    picture::Kind,
    receipt::Check,
    review::Planned,
    seen::Unread,
};

use super::{TOP_UP, boundary, limits, observe, pin, proof::TablePair, run::CopyRun, transfer, verify};
use crate::{
    Engine, Error, Job, Result,
    runner::{Concerns, Exit, JobContext, Named, Operation},
};

#[derive(Default)]
pub struct TopUp;

impl Named for TopUp {
    const NAME: &'static str = TOP_UP;
    const LABEL: &'static str = "Top up a copy";
}

#[async_trait]
impl Operation for TopUp {
    type Intent = TopUpIntent;
    type Detail = FollowUpDetail;
    type Step = TopUpStep;
    type Remedy = NoRemedy;

    const CAUSES: &[Kind] = &[Kind::DELETION];

    fn concerns(intent: &TopUpIntent) -> Concerns {
        Concerns::Job(intent.job.clone())
    }

    async fn plan(&self, engine: &Engine, intent: TopUpIntent) -> Result<(TopUpIntent, Planned<FollowUpDetail>)> {
        let earlier = observe::earlier(engine, &intent.job, &[Offline]).await?;
        let pair = TablePair::of_copy(engine, &earlier.job).await;
        let source = match &pair {
            Ok(pair) => offered(pair).await.map_err(Unread::from),
            Err(error) => Err(Unread::because(error.to_string())),
        };
        let mut planned = follow_up::top_up(&earlier, &source, intent.lose_rows);
        if planned.detail.discards.as_ref().is_some_and(|discards| !discards.is_empty()) {
            let blocker = match pair?.dependents(engine).await {
                Ok(dependents) => loss::shallow_copies_depend(earlier.intent.target_table(), &dependents),
                Err(unread) => Some(*unread),
            };
            planned.review.checks.check("No shallow copy depends on its files", blocker);
        }
        Ok((TopUpIntent { job: earlier.job, ..intent }, planned))
    }

    async fn precondition(&self, job: &JobContext, detail: &FollowUpDetail, _step: &TopUpStep) -> Result<Vec<Finding>> {
        offline_run(job, detail).await?.table_is_gone().await
    }

    async fn run(&self, job: &JobContext, detail: &FollowUpDetail, step: &TopUpStep) -> Result<()> {
        let run = offline_run(job, detail).await?;
        match step {
            TopUpStep::Pin => pin_as_reviewed(&run, detail).await,
            TopUpStep::Transfer => {
                transfer::all(&run).await?;
                boundary::carry(&run).await
            }
        }
    }

    async fn verify(&self, job: &JobContext, detail: &FollowUpDetail) -> Result<Vec<Check>> {
        let run = offline_run(job, detail).await?;
        run.require_same_table().await?;
        limits::put_back(&run).await?;
        let config = run.target.configs(run.name()).await?.remove(&Offline);
        let config = config.ok_or_else(|| Error::Failed(format!("{} has been dropped.", run.name())))?;
        verify::half(&run, Offline, &config).await
    }

    async fn clean_up(&self, engine: &Engine, job: &Job, detail: &FollowUpDetail, _: Exit) -> Result<Option<String>> {
        limits::clean_up(engine, job, &detail.copy_job, &detail.to, &detail.target_table).await
    }

    fn left_behind(&self, job: &Job) -> String {
        if job.has_begun(TopUpStep::Transfer) && !job.has_done(TopUpStep::Transfer) {
            "The copy has part of the changes. Another top-up goes on from there.".to_owned()
        } else {
            "The copy is whole, and the source is unharmed.".to_owned()
        }
    }
}

/// The earlier copy, as if it were of the whole offline half and nothing else.
async fn offline_run<'a>(job: &'a JobContext, detail: &FollowUpDetail) -> Result<CopyRun<'a>> {
    let mut run = CopyRun::of_follow_up(job, &detail.copy_job).await?;
    run.intent = CopyIntent { data: CopyData::Whole, transfer: detail.transfer, keep_schedules: false, ..run.intent };
    run.reviewed.configs.retain(|kind, _| *kind == Offline);
    Ok(run)
}

async fn offered(pair: &TablePair) -> Result<Option<OfflineSource>> {
    let TablePair { intent, source, target, reviewed } = pair;
    if !reviewed.configs.contains_key(&Offline) {
        return Ok(None);
    }
    let definition = source.definition(&intent.table).await?;
    let Some(definition) = definition.filter(|definition| definition.configs.contains_key(&Offline)) else {
        return Ok(None);
    };
    let range = intent.range();
    let mut segments = source.segments(&intent.table, Offline).await?.segments;
    segments.retain(|segment| range.touches(segment));
    let schema = target.schema(intent.target_table()).await?;
    let mut schema_differences = schema.map(|schema| differing_paths(&definition.schema, &schema)).unwrap_or_default();
    schema_differences.retain(|path| path != "schemaName");
    Ok(Some(OfflineSource { segments, schema_differences }))
}

async fn pin_as_reviewed(run: &CopyRun<'_>, detail: &FollowUpDetail) -> Result<()> {
    let manifest = pin::look(run).await?;
    let expected: HashSet<&String> =
        manifest.all_segments().map(|segment| &segment.name).chain(&detail.removes).collect();
    let on_target = run.target.segments(run.name(), Offline).await?.segments;
    if let Some(other) = on_target.iter().find(|segment| !expected.contains(&segment.name)) {
        return Err(Error::Failed(format!(
            "The plan did not say that {} would go. Plan the top-up again.",
            other.name
        )));
    }
    pin::keep(run, &manifest).await
}
