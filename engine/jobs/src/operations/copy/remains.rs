//! Clears what a controller leaves if it dies while it creates or drops a table: a config with no ideal state.
//! Pinot lists no such table, and yet refuses its name.

use std::time::Duration;

use decant_pinot::Pinot;
use decant_plan::model::TableType;

use crate::{Result, runner::JobContext};

/// A controller that is alive writes the ideal state within this time of the config.
const GRACE: Duration = Duration::from_secs(30);

/// Returns whether there was anything to clear. Without an ideal state it has no rows.
pub(super) async fn clear(job: &JobContext, pinot: &Pinot, table: &str, kind: TableType) -> Result<bool> {
    if !job.settle(GRACE, || exist(pinot, table, kind), |exist| !exist).await? {
        return Ok(false);
    }
    pinot.drop_table(table, kind).await?;
    job.event(format!("Removed what a controller had left of {}", kind.suffixed(table))).await?;
    Ok(true)
}

async fn exist(pinot: &Pinot, table: &str, kind: TableType) -> Result<bool> {
    let has_config = match pinot.config_write_count(&pinot.helix_name().await?, table, kind).await {
        // An account that may not read ZooKeeper still hears Pinot's own refusal of the name.
        Err(error) if error.status() == Some(403) => false,
        count => count?.is_some(),
    };
    Ok(has_config && !pinot.configs(table).await?.contains_key(&kind))
}
