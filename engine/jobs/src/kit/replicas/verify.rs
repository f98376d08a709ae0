//! Looks at the moved tables again, through the controller and not through Decant's own picture.

use std::{sync::OnceLock, time::Duration};

use decant_plan::{
    checks::{
        moves::{
            Target,
            verify::{self, Comparison, TableFaults, ViewFaults},
        },
        replicas::ReplicaStates,
    },
    model::{Layout, options::BOOTSTRAP},
    picture::Health,
    receipt::Check,
    seen::{Seen, Unread},
};

use super::{Work, notes};
use crate::{Result, kit::answers, runner::JobContext, watcher::Watcher};

/// A segment that has just arrived or committed takes a moment to show in the view.
const SETTLE_FOR: Duration = Duration::from_secs(10);

/// The notes that the verification rests on. Those of a large table are megabytes.
pub(crate) fn evidence(work: &Work) -> Vec<String> {
    let keys = |table: &str| {
        [notes::moves(table).key().to_owned(), notes::target(table).key().to_owned(), answers::evidence(table)]
    };
    work.tables.iter().flat_map(|table| keys(&table.name)).collect()
}

pub(crate) async fn verify_tables(job: &JobContext, work: &Work) -> Result<Vec<Check>> {
    let watcher = job.engine.watcher(&work.cluster).await?;
    let mut tables = Vec::new();
    for table in &work.tables {
        tables.push(match faults(job, work, &watcher, &table.name).await {
            Ok(faults) => faults,
            Err(error) if error.is_transient() => return Err(error),
            Err(error) => {
                let unread = Unread::from(error);
                TableFaults { off_target: Err(unread.clone()), view: Err(unread) }
            }
        });
    }
    let mut checks = verify::checks(&tables);
    let picture = watcher.cluster_view().picture;
    let configs =
        Vec::from_iter(work.tables.iter().filter_map(|table| picture.table(&table.name)?.config.as_deref().ok()));
    answers::await_double_counts(job, &configs).await;
    checks.extend(answers::verify(job, &work.promise(&job.plan.review)).await?);
    Ok(checks)
}

async fn faults(job: &JobContext, work: &Work, watcher: &Watcher, table: &str) -> Result<TableFaults> {
    let target = job.journal.read(&notes::target(table)).await?;
    let is_disabled = watcher.cluster_view().picture.table(table).is_some_and(|table| table.has(Health::Disabled));
    let meant_to_be_disabled = is_disabled && target.as_ref().is_none_or(|target| target.disabled);
    let first_ideal = OnceLock::new();
    let look = || async {
        let (ideal, view) = watcher.pinot().layouts(table).await?;
        let states = ReplicaStates::of(first_ideal.get_or_init(|| ideal.clone()), &ideal, &view);
        Ok((ideal, ViewFaults::of(&states, meant_to_be_disabled)))
    };
    let (ideal, view) = job.settle(SETTLE_FOR, look, |(_, view)| view.is_final()).await?;
    // A job that Decant 0.1.0 began has recorded only its moves.
    let off_target = off_target(job, work, watcher, table, &target.unwrap_or_default(), &ideal).await;
    Ok(TableFaults { off_target, view: Ok(view) })
}

async fn off_target(
    job: &JobContext,
    work: &Work,
    watcher: &Watcher,
    table: &str,
    target: &Target,
    ideal: &Layout,
) -> Seen<Vec<String>> {
    let Some(moves) = job.journal.read(&notes::moves(table)).await? else {
        let reason = format!("The job has no record of where {table} should be. Plan it again to have it verified.");
        return Err(Unread::because(reason));
    };
    let mut comparison = Comparison::of(table, &moves, target, ideal);
    if comparison.needs_dry_run() {
        let preview = watcher.pinot().preview(table, &work.options.with(BOOTSTRAP, false), false).await?;
        if let Some(why) = preview.refusal {
            return Err(Unread::because(format!("Pinot cannot say where {table} should be: {why}")));
        }
        comparison.consult(&preview.target);
    }
    comparison.faults()
}
