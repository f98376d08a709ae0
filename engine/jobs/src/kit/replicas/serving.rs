//! Waits for a table's replicas to serve, and resets those in error.

use std::{collections::BTreeMap, time::Duration};

use backon::{ConstantBuilder, Retryable};
use decant_pinot::Pinot;
use decant_plan::{
    checks::replicas::{Condition, ReplicaStates},
    model::ReplicaState,
    words::count,
};

use crate::{Error, Result, runner::JobContext};

/// A reset shows in the external view within about 10 s.
const RESET_LOOKS: ConstantBuilder = ConstantBuilder::new().with_delay(Duration::from_millis(500)).with_max_times(20);
const WAKE_HELIX_EVERY: Duration = Duration::from_secs(10);

/// Waits until the segments that the table has now are served, or until waiting cannot help: a replica is switched
/// off, or is in error again after one reset. The result names those that do not serve.
pub(crate) async fn await_serving(job: &JobContext, pinot: &Pinot, table: &str) -> Result<ReplicaStates> {
    let (first_ideal, view) = pinot.layouts(table).await?;
    let mut states = ReplicaStates::of(&first_ideal, &first_ideal, &view);
    let mut waiting = job.waiting();
    let mut was_reset = false;
    while let Some(straggler) = states.stragglers.first() {
        let has_failed = states.any(Condition::Failed);
        if states.any(Condition::SwitchedOff) || (has_failed && was_reset) {
            break;
        }
        if has_failed {
            // A download fails while the controller restarts, and the server never tries again by itself.
            reset(pinot, table).await?;
            job.event("Reset the replicas that had failed to load").await?;
            was_reset = true;
        } else {
            let idle = states.stragglers.iter().find(|straggler| straggler.found == Some(ReplicaState::Offline));
            if was_reset
                && let Some(idle) = idle
                && waiting.time_to_ask(WAKE_HELIX_EVERY)
            {
                wake_helix(pinot, &idle.server).await;
            }
            let left = states.stragglers.len();
            let reason = format!("Waiting for {} to load: {straggler}.", count(left, "replica"));
            waiting.remaining(left as u64).because(reason).await?;
        }
        let (ideal, view) = pinot.layouts(table).await?;
        states = ReplicaStates::of(&first_ideal, &ideal, &view);
    }
    Ok(states)
}

/// Servers fetch a replaced archive in their own time. One that does not answer is left to the verification.
pub(crate) async fn await_checksums(
    job: &JobContext,
    pinot: &Pinot,
    table: &str,
    mut left: BTreeMap<String, Option<i64>>,
) -> Result<()> {
    let mut waiting = job.waiting();
    loop {
        let segments: Vec<&str> = left.keys().map(String::as_str).collect();
        let shapes = pinot.loaded_shapes(table, &segments).await?;
        left.retain(|segment, crc| shapes.get(segment).is_some_and(|shape| shape.crc != *crc));
        if left.is_empty() {
            return Ok(());
        }
        let reason = format!("Waiting for the servers to load {}.", count(left.len(), "replaced segment"));
        waiting.remaining(left.len() as u64).because(reason).await?;
    }
}

/// Resets a table's replicas in error, and waits a little for them to leave that state.
pub(crate) async fn reset(pinot: &Pinot, table: &str) -> Result<()> {
    let Some(server) = server_with_error(pinot, table).await? else { return Ok(()) };
    pinot.reset_errors(table).await?;
    let has_shown = || async {
        match server_with_error(pinot, table).await? {
            None => Ok(()),
            Some(server) => Err(Error::Interrupted(format!("{server} still has a replica in error."))),
        }
    };
    // A replica can also fail again at once, which the caller's next look shows.
    _ = has_shown.retry(RESET_LOOKS).await;
    wake_helix(pinot, &server).await;
    Ok(())
}

async fn server_with_error(pinot: &Pinot, table: &str) -> Result<Option<String>> {
    let (ideal, view) = pinot.layouts(table).await?;
    let stragglers = ReplicaStates::of(&ideal, &ideal, &view).stragglers;
    Ok(stragglers.into_iter().find(|straggler| straggler.condition == Condition::Failed).map(|failed| failed.server))
}

/// Helix can overlook a reset until the next change in the cluster. Decant's account may lack the right to make one.
pub(crate) async fn wake_helix(pinot: &Pinot, server: &str) {
    if let Err(error) = pinot.wake_helix(server).await {
        tracing::info!("Helix could not be woken. {error}");
    }
}
