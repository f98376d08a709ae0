//! Reads, creates and verifies the logical tables of a migration.

use std::time::Duration;

use decant_pinot::{Pinot, PinotError};
use decant_plan::{
    model::LogicalTable,
    operations::copy::{
        logical::{self, Found, LogicalSnapshot},
        migration::{MigrationDetail, MigrationIntent},
    },
    receipt::{Check, Outcome},
    seen::Unread,
};

use crate::{Engine, Error, Result, runner::JobContext};

const CONFLICT: u16 = 409;
/// Brokers learn of a new logical table a moment after the controller.
const SETTLE_FOR: Duration = Duration::from_secs(15);
/// How far the target's consumers may be behind the source's.
const LAG: Duration = Duration::from_secs(1);

pub(super) async fn snapshot(engine: &Engine, intent: &MigrationIntent) -> Result<LogicalSnapshot> {
    let on_source = engine.pinot(&intent.from).await?.logical_tables_over(&intent.tables).await?;
    let mut seen = LogicalSnapshot::default();
    if on_source.is_empty() {
        return Ok(seen);
    }
    let target = engine.pinot(&intent.to).await?;
    seen.release = target.release().await?;
    seen.tables = engine.table_names(&intent.to).await?;
    seen.instances = target.instances().await?;
    for LogicalTable { name, .. } in &on_source {
        seen.namesakes.extend(target.logical_table(name).await?);
        seen.schemas.extend(target.schema(name).await?.map(|schema| (name.clone(), schema)));
    }
    Ok(LogicalSnapshot { on_source, ..seen })
}

/// It overwrites nothing. The verification finds one that somebody else has made differently.
pub(super) async fn create_all(job: &JobContext, detail: &MigrationDetail) -> Result<()> {
    let target = job.engine.pinot(&detail.intent.to).await?;
    for logical in &detail.logical_tables {
        if target.schema(&logical.name).await?.is_none() {
            target.create_schema(&logical.name, &logical.schema).await.map_err(again_after_conflict)?;
        }
        if target.logical_table(&logical.name).await?.is_none() {
            target.create_logical_table(logical).await.map_err(again_after_conflict)?;
            job.event(format!("Created the logical table {}", logical.name)).await?;
        }
    }
    Ok(())
}

/// An earlier request can land after the look.
fn again_after_conflict(error: PinotError) -> Error {
    if error.status() == Some(CONFLICT) { Error::Interrupted(error.to_string()) } else { error.into() }
}

pub(super) async fn verify_all(job: &JobContext, detail: &MigrationDetail) -> Result<Vec<Check>> {
    let source = &job.engine.pinot(&detail.intent.from).await?;
    let target = &job.engine.pinot(&detail.intent.to).await?;
    let mut checks = Vec::new();
    for planned in &detail.logical_tables {
        let look = || async move {
            let found = find(source, target, &planned.name).await.map_err(Unread::from);
            Ok(logical::check(planned, &found))
        };
        checks.push(job.settle(SETTLE_FOR, look, |check| check.outcome == Outcome::Passed).await?);
    }
    Ok(checks)
}

async fn find(source: &Pinot, target: &Pinot, name: &str) -> Result<Found> {
    let on_target = target.logical_table(name).await?;
    if on_target.is_none() {
        return Ok(Found { on_target, rows: [0; 3] });
    }
    let before = source.count_all(name).await?;
    tokio::time::sleep(LAG).await;
    let copied = target.count_all(name).await?;
    tokio::time::sleep(LAG).await;
    Ok(Found { on_target, rows: [before, copied, source.count_all(name).await?] })
}
