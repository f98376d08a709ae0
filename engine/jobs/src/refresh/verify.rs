//! Looks again at the replicas, the rows and the archives.

use std::{collections::BTreeMap, time::Duration};

use decant_plan::{
    model::Wanted,
    receipt::{Check, Outcome},
    refresh::{
        pace::{Pins, Rebuild, records},
        verify,
    },
    seen::Unread,
};
use tokio::time::Instant;

use super::{Run, backup, rebuild};
use crate::{
    Result,
    kit::{definitions, tables::TableState},
    runner::JobContext,
    watcher::Watcher,
};

/// Servers fetch a replaced archive in their own time, so a difference counts only once it has stood this long.
const SETTLE_FOR: Duration = Duration::from_secs(120);
/// A replica that is being replaced cannot be judged for a moment.
const DOUBT_FOR: Duration = Duration::from_secs(15);

pub(super) async fn settled<F: Future<Output = Result<Vec<Check>>>>(
    job: &JobContext,
    look: impl Fn() -> F,
) -> Result<Vec<Check>> {
    let (mut waiting, mut last, mut since) = (job.waiting(), String::new(), Instant::now());
    loop {
        let checks = look().await?;
        let Some(open) = checks.iter().find(|check| check.outcome != Outcome::Passed) else { return Ok(checks) };
        if open.found != last {
            (last, since) = (open.found.clone(), Instant::now());
        }
        if since.elapsed() >= if open.outcome == Outcome::Failed { SETTLE_FOR } else { DOUBT_FOR } {
            return Ok(checks);
        }
        waiting.because(format!("Waiting for the servers to catch up. {}: {last}.", open.name)).await?;
    }
}

/// A broker's count for each finished segment, against its record or, if it was rebuilt, against its pin.
pub(super) async fn rows(watcher: &Watcher, half: &TableState, pins: &Pins) -> Result<Check> {
    let (pinot, table) = (watcher.pinot(), &half.table);
    let visible = pinot.visible_segments(&table.name).await?;
    let finished =
        records(&half.segments).filter(|(name, facts)| facts.status.is_complete() && visible.contains(*name));
    let expected: BTreeMap<String, u64> = finished
        .filter_map(|(name, facts)| {
            let pinned = pins.get(name).filter(|pin| pin.is_processed(facts)).and_then(|pin| pin.rows);
            Some((name.to_owned(), pinned.or(facts.rows.count())?))
        })
        .collect();
    let found = pinot.rows_by_segment(table.raw_name(), table.kind, &Vec::from_iter(expected.keys().cloned())).await;
    Ok(verify::rows(&table.name, &expected, &found.map_err(Unread::from)))
}

pub(super) async fn all(run: &Run<'_>) -> Result<()> {
    let (Run { job, watcher, detail }, mut checks) = (run, Vec::new());
    if let Some(diff) = &detail.diff {
        checks
            .push(verify::saved(diff, &definitions::read(&watcher.pinot(), &detail.table).await.map_err(Unread::from)));
    }
    for work in &detail.halves {
        let pins = &backup::pins(&job.engine, &job.id, &work.table).await?;
        let loaded = || async move {
            let half = TableState::with_records(watcher, &work.table).await?;
            let (_, stale) = watcher.survey(&half.picture, &half.table).await?;
            Ok(vec![verify::loaded(detail, &stale), rows(watcher, &half, pins).await?])
        };
        checks.extend(settled(job, loaded).await?);
        if work.rebuilds {
            checks.extend(archives(run, &work.table, pins).await?);
        }
    }
    job.file_receipt(checks).await
}

/// Every marker, and the contents of the first, the middle and the last archive.
async fn archives(run: &Run<'_>, table: &str, pins: &Pins) -> Result<Vec<Check>> {
    let half = TableState::with_records(&run.watcher, table).await?;
    let mut checks =
        vec![verify::markers(table, &Rebuild::of(&half.segments, pins, rebuild::changed_at(run, table).await?))];
    let live = definitions::read(&run.watcher.pinot(), &run.detail.table).await?;
    let Some(wanted) = live.configs.get(&half.table.kind).map(|config| Wanted::new(&live.schema, config, None)) else {
        return Ok(checks);
    };
    let pinned = Vec::from_iter(records(&half.segments).filter(|(name, _)| pins.contains_key(*name)));
    let samples = std::collections::BTreeSet::from([0, pinned.len() / 2, pinned.len().saturating_sub(1)]);
    for (segment, facts) in samples.into_iter().filter_map(|at| pinned.get(at).copied()) {
        let shape = backup::download(&run.job.engine, &run.watcher.pinot(), table, segment).await;
        checks.push(verify::archive(
            segment,
            &wanted,
            facts.crc.get(),
            &shape.map(|archive| archive.shape).map_err(Unread::from),
        ));
    }
    Ok(checks)
}
