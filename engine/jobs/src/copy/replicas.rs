//! Waits for the target's replicas.

use std::time::{Duration, Instant};

use decant_plan::{
    copy::verify::lagging_replicas,
    model::{Placement, TableType},
    words::{self, count},
};

use super::run::CopyRun;
use crate::{Error, Result};

const RESET_PATIENCE: Duration = Duration::from_secs(10);

/// Waits until the target's present segments are served or one is in error, and returns both placements.
pub(super) async fn await_replicas(run: &CopyRun<'_>, kind: TableType) -> Result<(Placement, Placement)> {
    let mut ideal = run.target.ideal_state(run.name(), kind).await?;
    let (mut waiting, mut reset_at, mut woken_at) = (run.job.waiting(), None::<Instant>, Instant::now());
    loop {
        let view = run.target.external_view(run.name(), kind).await?;
        let lagging = lagging_replicas(&ideal, &view);
        let any_is = |placement: &Placement, state: &str| {
            placement.values().flat_map(|replicas| replicas.values()).any(|found| found == state)
        };
        // A download fails while the controller restarts, and the server never tries again by itrun.
        if any_is(&view, "ERROR") && reset_at.is_none() {
            run.target.reset_errors(&kind.suffixed(run.name())).await?;
            run.job.event("Reset the replicas that had failed to load").await?;
            reset_at = Some(Instant::now());
        }
        let idle = view.values().flatten().find(|(_, state)| *state == "OFFLINE");
        if let Some((server, _)) = idle.filter(|_| reset_at.is_some() && woken_at.elapsed() >= RESET_PATIENCE) {
            // The copy's account may lack the right, and any other change in the cluster does as well.
            _ = run.target.wake_helix(server).await;
            woken_at = Instant::now();
        }
        let stays_in_error = any_is(&view, "ERROR") && reset_at.is_some_and(|at| at.elapsed() >= RESET_PATIENCE);
        if lagging.is_empty() || stays_in_error || any_is(&ideal, "OFFLINE") {
            return Ok((ideal, view));
        }
        waiting
            .remaining(lagging.len() as u64)
            .because(format!("Waiting for {} to load: {}.", count(lagging.len(), "replica"), lagging[0]))
            .await?;
        // A busy table always has some new segment on its way, so later ones are not waited for.
        let mut current = run.target.ideal_state(run.name(), kind).await?;
        current.retain(|segment, _| ideal.contains_key(segment));
        ideal = current;
    }
}

/// Fails unless every present segment of the realtime half is served.
pub(super) async fn require_replicas(run: &CopyRun<'_>) -> Result<()> {
    let (ideal, view) = await_replicas(run, TableType::Realtime).await?;
    let lagging = lagging_replicas(&ideal, &view);
    if lagging.is_empty() {
        return Ok(());
    }
    Err(Error::Failed(format!(
        "On {}, {}. The server's log says why. Reset the segment, then resume.",
        run.intent.to,
        words::list(lagging)
    )))
}
