//! Looks at both clusters afresh, for the copy's receipt.

use std::time::Duration;

use decant_plan::{
    checks::replicas::all_serving,
    model::{Definition, Segment, SegmentStatus, TableConfig, TableType, Validation},
    operations::copy::{
        CopyData, restore_schedules,
        verify::{self, CopiedHalf},
    },
    receipt::{Check, Outcome},
    seen::{Seen, Unread},
};

use super::{limits, replaced, run::CopyRun, sameness};
use crate::{
    Result,
    kit::{answers, replicas::await_serving},
    now,
};

/// Brokers learn of a segment a moment after it is online, so a count that is off gets a few more looks.
const SETTLE_FOR: Duration = Duration::from_secs(8);

pub(super) async fn everything(run: &CopyRun<'_>) -> Result<Vec<Check>> {
    limits::put_back(run).await?;
    let intent = &run.intent;
    let planned = run.target_definition().await?;
    let mut checks = Vec::new();
    if intent.data != CopyData::Definition {
        answers::await_double_counts(run.job, &Vec::from_iter(planned.realtime())).await;
        for (kind, config) in planned.configs.iter().rev() {
            checks.extend(half(run, *kind, config).await?);
        }
    }
    if let Some(config) = planned.realtime().filter(|_| run.follows_stream()) {
        checks.push(sameness::consumed_rows(run, config).await?);
    }
    finish(run, planned, checks).await
}

/// Adds the checks of the definition, and turns the schedules on if all is well.
pub(super) async fn finish(run: &CopyRun<'_>, mut planned: Definition, mut checks: Vec<Check>) -> Result<Vec<Check>> {
    if run.intent.keep_schedules {
        checks.push(task_watermarks(run).await?);
        if checks.iter().all(|check| check.outcome == Outcome::Passed) {
            planned = run.final_definition().await?;
            turn_schedules_on(run, &planned).await?;
        }
    }
    checks.push(definition(run, &planned).await);
    Ok(checks)
}

async fn turn_schedules_on(run: &CopyRun<'_>, planned: &Definition) -> Result<()> {
    run.edit_configs(|kind, config| {
        if let Some(planned) = planned.configs.get(&kind) {
            restore_schedules(config, planned);
        }
        Ok(())
    })
    .await?;
    run.job.event("Restored the minion tasks' schedules").await
}

async fn task_watermarks(run: &CopyRun<'_>) -> Result<Check> {
    let pinned = run.manifest().await?.tasks;
    let found = async {
        let mut found = Vec::new();
        for watermark in &pinned {
            found.push(run.target.task_watermark(&watermark.kind.suffixed(run.name()), &watermark.task).await?);
        }
        Ok(found)
    };
    Ok(verify::task_watermarks(&pinned, &found.await))
}

pub(super) async fn half(run: &CopyRun<'_>, kind: TableType, config: &TableConfig) -> Result<Vec<Check>> {
    replaced::await_loaded(run, kind).await?;
    let replicas = await_serving(run.job, &run.target, &kind.suffixed(run.name())).await.map_err(Unread::from);
    let manifest = &run.manifest().await?;
    let anchors = &run.anchors().await?;
    let found = segments_between_commits(run, kind, anchors.len()).await.map_err(Unread::from);
    let retention_millis = config.retention_millis(kind);
    let half =
        CopiedHalf { kind, target_table: run.name(), manifest, anchors, retention_millis, found: &found, now: now() };
    let mut checks = vec![half.segments()];
    if !half.pinned().is_empty() {
        checks.push(rows(run, &half, config.is_upsert()).await?);
        checks.push(sameness::copied_segments(run, &half).await?);
    }
    if kind == TableType::Realtime {
        checks.push(half.offsets());
        if !config.refuses_forced_commits() {
            checks.push(verify::commits(anchors, &found, config.discards_rows()));
        }
    }
    checks.push(all_serving(format!("{} replicas", kind.label()), &replicas));
    Ok(checks)
}

/// During a commit, a partition seems for a moment to have no consuming segment.
pub(super) async fn segments_between_commits(
    run: &CopyRun<'_>,
    kind: TableType,
    partitions: usize,
) -> Result<Vec<Segment>> {
    let look = || async move { Ok(run.target.segments(run.name(), kind).await?.segments) };
    let all_consume = |found: &Vec<Segment>| {
        let consuming = found.iter().filter(|segment| segment.status == SegmentStatus::InProgress);
        kind == TableType::Offline || consuming.count() >= partitions
    };
    run.job.settle(SETTLE_FOR, look, all_consume).await
}

async fn rows(run: &CopyRun<'_>, half: &CopiedHalf<'_>, upsert: bool) -> Result<Check> {
    let kept = half.kept_and_purged().0;
    let on_source: Vec<String> = kept.iter().map(|segment| segment.name.clone()).collect();
    let on_target: Vec<String> = kept.iter().map(|segment| half.target_name(segment)).collect();
    let look = || async {
        let counts = tokio::try_join!(
            answers::count_rows(run.source()?, &run.intent.table, half.kind, &on_source),
            answers::count_rows(&run.target, run.name(), half.kind, &on_target),
        );
        Ok(half.rows(&counts, upsert))
    };
    run.job.settle(SETTLE_FOR, look, |check| check.outcome == Outcome::Passed).await
}

async fn definition(run: &CopyRun<'_>, planned: &Definition) -> Check {
    let ignored = match run.target.validate(run.name(), planned).await {
        Ok(Validation::Accepted { unrecognised }) => unrecognised,
        _ => Vec::new(),
    };
    verify::definition(planned, &run.target.definition(run.name()).await.map_err(Unread::from), &ignored)
}

/// What has happened to the table of a verified copy since, which may be hours.
pub(super) async fn damage_since(run: &CopyRun<'_>) -> Seen<Vec<String>> {
    if !run.table_is_gone().await?.is_empty() {
        return Ok(vec!["it has been dropped".to_owned()]);
    }
    let manifest = &run.manifest().await?;
    let brought = run.brought().await?;
    let mut damage = Vec::new();
    for (kind, config) in run.target.configs(run.name()).await? {
        // Its minion tasks are running again, and merge, move or rebuild the copied segments.
        if run.intent.keep_schedules && config.tasks().next().is_some() {
            continue;
        }
        let present = run.target.segments(run.name(), kind).await?.segments;
        let names: Vec<String> = present.iter().map(|segment| segment.name.clone()).collect();
        let counts = answers::count_rows(&run.target, run.name(), kind, &names).await?;
        let retention_millis = config.retention_millis(kind);
        let found = &Ok(present);
        let half =
            CopiedHalf { kind, target_table: run.name(), manifest, anchors: &[], retention_millis, found, now: now() };
        damage.extend(half.damage(&brought, &counts));
    }
    Ok(damage)
}
