//! Gives a hybrid table's copy the time boundary that somebody has set on the source. It decides which half answers.

use super::run::CopyRun;
use crate::{Error, Result};

pub(super) async fn carry(run: &CopyRun<'_>) -> Result<()> {
    if run.target.configs(run.name()).await?.len() < 2 {
        return Ok(());
    }
    let read = tokio::try_join!(
        run.source()?.fixed_time_boundary(&run.intent.table),
        run.target.fixed_time_boundary(run.name())
    );
    let (wanted, found) = match read {
        // Most tables have none. If this one has, the verification finds the other answers.
        Err(error) if error.status() == Some(403) => return Ok(()),
        read => read?,
    };
    if wanted == found { Ok(()) } else { set(run, wanted).await }
}

pub(super) async fn set(run: &CopyRun<'_>, wanted: Option<i64>) -> Result<()> {
    match run.target.fix_time_boundary(run.name(), wanted).await {
        Ok(()) => run.job.event("Carried the source's time boundary over").await,
        // So Pinot answers when the ideal state has changed since it was read.
        Err(error) if error.status() == Some(500) => Err(Error::Interrupted(error.to_string())),
        Err(error) => Err(error.into()),
    }
}
