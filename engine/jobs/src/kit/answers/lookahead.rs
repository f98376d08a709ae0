//! Asks before a job what would make a table answer differently after it.

use decant_plan::{
    checks::answers,
    finding::Finding,
    model::{TableType::Realtime, digest::Scope},
};

use super::Half;
use crate::{Engine, Result};

/// The blocker for an upsert table whose old rows would come back if servers loaded its segments anew.
pub(crate) async fn forgotten_keys(engine: &Engine, cluster: &str, table: &str) -> Option<Finding> {
    match superseded_past_ttl(engine, cluster, table).await {
        Ok(rows) => answers::forgotten_keys(table, rows),
        Err(error) => Some(Finding::unreadable(cluster, &error.into())),
    }
}

async fn superseded_past_ttl(engine: &Engine, cluster: &str, table: &str) -> Result<u64> {
    let pinot = &*engine.pinot(cluster).await?;
    let Some(definition) = pinot.definition(table).await? else { return Ok(0) };
    let half = Half { pinot, table, kind: Realtime, is_hybrid: false };
    let old = answers::past_key_ttl(&definition, &half.segments().await?);
    let stored: u64 = half.counts(Scope::Stored(Realtime), &old).await?.values().sum();
    let visible: u64 = half.counts(Scope::Ordinary, &old).await?.values().sum();
    Ok(stored.saturating_sub(visible))
}
