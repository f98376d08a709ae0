//! Carries out what a stall offers.

use decant_plan::checks::moves::{MoveRemedy, follow::Asked};

use super::{notes, serving, stop};
use crate::{Engine, Job, Result};

pub(crate) async fn remedy(engine: &Engine, job: &Job, remedy: MoveRemedy) -> Result<()> {
    let watcher = engine.watcher(&job.clusters[0]).await?;
    let pinot = watcher.pinot();
    match remedy {
        MoveRemedy::Enable(server) => Ok(pinot.enable(&server).await?),
        MoveRemedy::Nudge(server) => Ok(pinot.wake_helix(&server).await?),
        MoveRemedy::RunAgain(table) => {
            let journal = engine.journal(&job.id);
            // The stall shows for a moment longer, and a second press must not cancel the request that the first caused.
            match journal.read(&notes::asked(&table)).await? {
                Some(Asked::Running { .. }) => stop::withdraw(&watcher, &journal, &table).await,
                _ => Ok(()),
            }
        }
        MoveRemedy::Reset(table) => serving::reset(&pinot, &table).await,
    }
}
