//! Carries out what a stall offers.

use decant_plan::checks::moves::MoveRemedy;

use super::{serving, stop};
use crate::{Engine, Job, Result};

pub(crate) async fn remedy(engine: &Engine, job: &Job, remedy: MoveRemedy) -> Result<()> {
    let watcher = engine.watcher(&job.clusters[0]).await?;
    let pinot = watcher.pinot();
    match remedy {
        MoveRemedy::Enable(server) => Ok(pinot.enable(&server).await?),
        MoveRemedy::Nudge(server) => Ok(pinot.wake_helix(&server).await?),
        MoveRemedy::RunAgain(table) => stop::withdraw(&watcher, &engine.journal(&job.id), &table).await,
        MoveRemedy::Reset(table) => serving::reset(&pinot, &table).await,
    }
}
