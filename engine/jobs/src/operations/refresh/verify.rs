//! Looks again at the replicas, the rows and the archives.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use decant_plan::{
    model::Wanted,
    operations::refresh::{
        pace::{Pins, Rebuild, records},
        verify,
    },
    receipt::{Check, Outcome},
    seen::Unread,
};

use super::{RefreshRun, backup, fills, rebuild, trial};
use crate::{
    Result,
    kit::{answers, definitions, tables::TableState},
    watcher::Watcher,
};

/// A replica that is being replaced or committed cannot be judged for a moment.
pub(super) const SETTLE_FOR: Duration = Duration::from_secs(30);

pub(super) fn all_passed(checks: &[Check]) -> bool {
    checks.iter().all(|check| check.outcome == Outcome::Passed)
}

pub(super) async fn all(run: &RefreshRun<'_>) -> Result<Vec<Check>> {
    let RefreshRun { job, watcher, detail } = run;
    let mut checks = Vec::new();
    for work in &detail.halves {
        let pins = backup::pins(&job.engine, &job.id, &work.table).await?;
        let look = || replicas(run, &work.table, &pins);
        checks.extend(job.settle(SETTLE_FOR, look, |checks| all_passed(checks)).await?);
        if !work.refills.is_empty() {
            checks.extend(job.settle(SETTLE_FOR, || fills::checks(run, work), |checks| all_passed(checks)).await?);
        }
        if work.consumes_otherwise {
            checks.extend(trial::check(run, &work.table).await?);
        }
        if work.rebuilds {
            checks.extend(archives(run, &work.table, &pins).await?);
        }
    }
    checks.extend(answers::verify(job, &detail.promise()).await?);
    // Read last, so that a save by somebody else has had the longest time to show.
    if let Some(diff) = &detail.diff {
        let live = definitions::read(&watcher.pinot(), &detail.table).await.map_err(Unread::from);
        checks.insert(0, verify::saved(diff, &live));
    }
    Ok(checks)
}

async fn replicas(run: &RefreshRun<'_>, table: &str, pins: &Pins) -> Result<Vec<Check>> {
    let state = TableState::with_records(&run.watcher, table).await?;
    let (_, staleness) = run.watcher.survey(&state.picture, &state.table).await?;
    Ok(vec![verify::loaded(run.detail, &staleness), rows(&run.watcher, &state, pins).await?])
}

/// A broker's count for each finished segment, against its record or, if it was rebuilt, against its pin.
pub(super) async fn rows(watcher: &Watcher, state: &TableState, pins: &Pins) -> Result<Check> {
    let pinot = watcher.pinot();
    let table = &state.table;
    let visible = pinot.visible_segments(&table.name).await?;
    let mut expected = BTreeMap::new();
    for (segment, facts) in records(&state.segments) {
        let pinned = pins.get(segment).filter(|pin| pin.is_processed(&facts)).and_then(|pin| pin.rows);
        if let Some(rows) = pinned.or(facts.rows.count())
            && facts.status.is_complete()
            && visible.contains(segment)
        {
            expected.insert(segment.to_owned(), rows);
        }
    }
    let segments: Vec<String> = expected.keys().cloned().collect();
    let found = answers::count_rows(&pinot, table.raw_name(), table.kind, &segments).await;
    Ok(verify::rows(&table.name, &expected, &found))
}

/// Every marker, and the contents of the first, the middle and the last archive.
async fn archives(run: &RefreshRun<'_>, table: &str, pins: &Pins) -> Result<Vec<Check>> {
    let pinot = run.watcher.pinot();
    let state = TableState::with_records(&run.watcher, table).await?;
    let changed_at = rebuild::changed_at(run, table).await?;
    let mut checks = vec![verify::markers(table, &Rebuild::of(&state.segments, pins, changed_at))];
    let live = definitions::read(&pinot, &run.detail.table).await?;
    let Some(config) = live.configs.get(&state.table.kind) else { return Ok(checks) };
    let wanted = Wanted::new(&live.schema, config, None);
    let pinned: Vec<_> = records(&state.segments).filter(|(segment, _)| pins.contains_key(*segment)).collect();
    for at in BTreeSet::from([0, pinned.len() / 2, pinned.len().saturating_sub(1)]) {
        let Some((segment, facts)) = pinned.get(at) else { continue };
        let archive = backup::download(&run.job.engine, &pinot, table, segment).await;
        let shape = archive.map(|archive| archive.shape).map_err(Unread::from);
        checks.push(verify::archive(segment, &wanted, facts.crc.get(), &shape));
    }
    Ok(checks)
}
