//! Looks at both clusters afresh, and files the copy's receipt.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use decant_pinot::{Pinot, PinotError};

use decant_plan::{
    copy::{
        CopyData, restore_schedules,
        verify::{self, Half, Winners},
    },
    model::{Definition, RowCounts, Segment, SegmentStatus, TableConfig, TableType, Validation},
    receipt::{Check, Outcome},
    seen::Unread,
};

use super::{replaced, run::CopyRun};
use crate::{Result, now};

/// Brokers learn of a segment a moment after it is online, so a count that is off gets a few more looks.
const LOOKS: u32 = 8;
const BETWEEN_LOOKS: Duration = Duration::from_secs(1);

pub(super) async fn everything(run: &CopyRun<'_>) -> Result<()> {
    let mut planned = run.target_definition().await?;
    let mut checks = Vec::new();
    if run.intent.data != CopyData::Definition {
        for (kind, config) in planned.configs.iter().rev() {
            checks.extend(half(run, *kind, config).await?);
        }
        let is_equal = run.intent.data == CopyData::Whole
            && !run.intent.range().is_limited()
            && run.intent.start_offsets.is_empty();
        if let Some(config) = planned.realtime().filter(|config| is_equal && config.is_keyed()) {
            checks
                .push(verify::winners(&winners(run, &planned, config).await.map_err(Unread::from), config.is_upsert()));
        }
    }
    if run.intent.keep_schedules {
        checks.push(task_watermarks(run).await?);
        if checks.iter().all(|check| matches!(check.outcome, Outcome::Passed | Outcome::Skipped)) {
            planned = run.final_definition().await?;
            run.edit_configs(|kind, config| {
                if let Some(planned) = planned.configs.get(&kind) {
                    restore_schedules(config, planned);
                }
                Ok(())
            })
            .await?;
            run.job.event("Restored the minion tasks' schedules").await?;
        }
    }
    checks.push(definition(run, &planned).await);
    run.job.file_receipt(checks).await
}

async fn task_watermarks(run: &CopyRun<'_>) -> Result<Check> {
    let pinned = run.manifest().await?.tasks;
    let found = async {
        let mut found = Vec::new();
        for own in &pinned {
            found.push(run.target.task_watermark(&own.kind.suffixed(run.name()), &own.task).await?);
        }
        Ok(found)
    };
    Ok(verify::task_watermarks(&pinned, &found.await))
}

pub(super) async fn half(run: &CopyRun<'_>, kind: TableType, config: &TableConfig) -> Result<Vec<Check>> {
    replaced::await_loaded(run, kind).await?;
    let placements = run.await_replicas(kind).await.map_err(Unread::from);
    let (manifest, anchors) = (&run.manifest().await?, &run.anchors().await?);
    let found = segments_between_commits(run, kind, anchors.len()).await.map_err(Unread::from);
    let retention_millis = config.retention_millis(kind);
    let half = Half { kind, target_table: run.name(), manifest, anchors, retention_millis, found: &found, now: now() };
    let mut checks = vec![half.segments()];
    if !half.pinned().is_empty() {
        checks.push(rows(run, &half, config.is_upsert()).await);
    }
    if kind == TableType::Realtime {
        let commits = match config.refuses_forced_commits() {
            true => verify::commits_unproved(),
            false => verify::commits(anchors, &found, config.discards_rows()),
        };
        checks.extend([half.offsets(), commits]);
    }
    checks.push(verify::replicas(kind, &placements));
    Ok(checks)
}

/// During a commit, a partition seems for a moment to have no consuming segment.
async fn segments_between_commits(run: &CopyRun<'_>, kind: TableType, partitions: usize) -> Result<Vec<Segment>> {
    let mut look = 1;
    loop {
        let found = run.target.segments(run.name(), kind).await?.segments;
        let consuming = found.iter().filter(|segment| segment.status == SegmentStatus::InProgress).count();
        if kind == TableType::Offline || consuming >= partitions || look == LOOKS {
            return Ok(found);
        }
        look += 1;
        tokio::time::sleep(BETWEEN_LOOKS).await;
    }
}

async fn rows(run: &CopyRun<'_>, half: &Half<'_>, upsert: bool) -> Check {
    let kept = half.kept_and_purged().0;
    let (old, new): (Vec<String>, Vec<String>) =
        kept.iter().map(|segment| (segment.name.clone(), half.target_name(segment))).unzip();
    let mut look = 1;
    loop {
        let counts: decant_pinot::Result<(RowCounts, RowCounts)> = tokio::try_join!(
            run.source.rows_by_segment(&run.intent.table, half.kind, &old),
            run.target.rows_by_segment(run.name(), half.kind, &new),
        );
        let check = half.rows(&counts.map_err(Unread::from), upsert);
        if check.outcome == Outcome::Passed || look == LOOKS {
            return check;
        }
        look += 1;
        tokio::time::sleep(BETWEEN_LOOKS).await;
    }
}

/// Whether every replica on both sides has read each partition equally far.
async fn at_same_offsets(run: &CopyRun<'_>, config: &TableConfig) -> bool {
    let offsets = async |pinot: &Pinot, table: &str| {
        let positions = pinot.positions_of(table, config).await.ok().filter(|all| !all.is_empty())?;
        positions.into_iter().map(|own| Some((own.partition, own.offset?))).collect::<Option<BTreeSet<_>>>()
    };
    let (old, new) = tokio::join!(offsets(&run.source, &run.intent.table), offsets(&run.target, run.name()));
    old.zip(new).is_some_and(|(old, new)| old == new && old.len() == BTreeMap::from_iter(new).len())
}

/// The totals of both sides, from a moment when they had read equally far and neither was gaining rows.
async fn winners(run: &CopyRun<'_>, planned: &Definition, config: &TableConfig) -> Result<Option<(Winners, Winners)>> {
    let metrics = planned.schema["metricFieldSpecs"].as_array().into_iter().flatten();
    let numeric =
        metrics.filter(|metric| matches!(metric["dataType"].as_str(), Some("INT" | "LONG" | "FLOAT" | "DOUBLE")));
    let columns = &Vec::from_iter(numeric.filter_map(|metric| metric["name"].as_str()))[..];
    let both = |columns, stored| async move {
        tokio::try_join!(
            run.source.totals(&run.intent.table, columns, stored),
            run.target.totals(run.name(), columns, stored)
        )
    };
    let look = || async move {
        let before = both(&[], true).await?;
        let level = before.0 == before.1 || at_same_offsets(run, config).await;
        let (totals, after) = (both(columns, false).await?, both(&[], true).await?);
        Ok::<_, PinotError>((level && before == after).then_some((before, totals)))
    };
    let (mut differing, mut failures) = (Vec::new(), 0);
    for _ in 0..LOOKS {
        match look().await {
            Ok(Some((_, totals))) if verify::winners(&Ok(Some(totals.clone())), true).outcome == Outcome::Passed => {
                return Ok(Some(totals));
            }
            Ok(seen) => differing.extend(seen),
            // During a commit, a broker can lack a whole replica group for a moment.
            Err(_) if failures < LOOKS / 2 => failures += 1,
            Err(error) => return Err(error.into()),
        }
        tokio::time::sleep(BETWEEN_LOOKS).await;
    }
    // Replicas lag each other by a row or two, so a difference counts only if it stands still.
    Ok(differing.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| pair[0].1.clone()))
}

async fn definition(run: &CopyRun<'_>, planned: &Definition) -> Check {
    let ignored = match run.target.validate(run.name(), planned).await {
        Ok(Validation::Accepted { unrecognised }) => unrecognised,
        _ => Vec::new(),
    };
    verify::definition(planned, &run.target.definition(run.name()).await.map_err(Unread::from), &ignored)
}
