//! Looks at the rebalanced tables again, through the controller and not through Decant's own picture.

use std::time::Duration;

use decant_plan::{
    checks::moves::{
        Moves,
        verify::{self, Faults},
    },
    receipt::{Check, Outcome},
    seen::Unread,
};

use super::{Work, notes};
use crate::{Result, runner::JobContext};

/// A segment that has just arrived or committed takes a moment to show in the view.
const LOOKS: u32 = 10;
const BETWEEN_LOOKS: Duration = Duration::from_secs(1);

pub(crate) async fn verify_tables(job: &JobContext, work: &Work) -> Result<Vec<Check>> {
    let all = async {
        let mut all = Vec::new();
        for (table, _) in &work.tables {
            all.push(faults(job, &work.cluster, table).await?);
        }
        Result::<_>::Ok(all)
    };
    let checks = verify::checks(&all.await.map_err(Unread::from));
    if checks.iter().all(|check| check.outcome == Outcome::Passed) {
        // The target of a large table is megabytes, and the receipt now stands for it.
        for (table, _) in &work.tables {
            job.forget(&notes::moves(table)).await?;
        }
    }
    Ok(checks)
}

async fn faults(job: &JobContext, cluster: &str, table: &str) -> Result<Faults> {
    let (watcher, moves) =
        (job.engine.watcher(cluster).await?, job.recall::<Moves>(&notes::moves(table)).await?.unwrap_or_default());
    let disabled =
        watcher.sight().picture.table(table).is_some_and(|own| own.has(decant_plan::picture::Health::Disabled));
    let (mut first, mut look) = (None, 1);
    loop {
        let (ideal, view) = watcher.pinot().layouts(table).await?;
        let faults = Faults::of(&moves, first.get_or_insert_with(|| ideal.clone()), &ideal, &view, !disabled);
        if faults.differences.is_empty() || !faults.errors.is_empty() || look == LOOKS {
            return Ok(faults);
        }
        look += 1;
        tokio::time::sleep(BETWEEN_LOOKS).await;
    }
}

/// Every table counts, since one may have been created on the server while it was drained.
pub(crate) async fn emptied(job: &JobContext, cluster: &str, server: &str) -> Check {
    let held = async {
        let picture = job.engine.watcher(cluster).await?.look_afresh().await?.picture;
        let mut held = Vec::new();
        for table in &picture.tables {
            let segments = table.segments.as_ref().map_err(Clone::clone)?;
            let view = segments.view.as_ref().map_err(Clone::clone)?;
            held.extend(
                segments.layout().server_position(server).or(view.server_position(server)).map(|_| table.name.clone()),
            );
        }
        Ok(held)
    };
    verify::emptied(server, &held.await)
}
