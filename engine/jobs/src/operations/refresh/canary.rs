//! Holds the first rebuilt segments to their old answers, before any other is touched.

use decant_plan::{
    finding::{Code, Finding},
    operations::refresh::restore::replaced,
    words,
};

use super::{RefreshRun, backup};
use crate::{
    Result,
    kit::{answers::Witness, replicas::await_checksums, tables::TableState},
    runner::Note,
};

fn passed(table: &str) -> Note<bool> {
    Note::keyed(format!("canary of {table}"))
}

/// Takes the names and checksums of a round's archives, before the minions have them.
pub(super) async fn before_round(run: &RefreshRun<'_>, table: &str, archives: &[(String, Option<i64>)]) -> Result<()> {
    let promise = run.detail.promise();
    let Some(promised) = promise.tables.iter().find(|promised| promised.name == table) else { return Ok(()) };
    let is_canary = !run.detail.converts(table) && run.job.journal.read(&passed(table)).await?.is_none();
    Witness::of(run.job, &promise.cluster, promised).await?.include(archives, is_canary).await
}

/// Halts the job unless the segments that have been rebuilt so far answer as they did.
pub(super) async fn require_same_answers(run: &RefreshRun<'_>, table: &str) -> Result<()> {
    let promise = run.detail.promise();
    let Some(promised) = promise.tables.iter().find(|promised| promised.name == table) else { return Ok(()) };
    if run.job.journal.read(&passed(table)).await?.is_some() {
        return Ok(());
    }
    let rebuilt = await_rebuilt(run, table).await?;
    let problems = Witness::of(run.job, &promise.cluster, promised).await?.canary_problems(&rebuilt).await?;
    if problems.is_empty() {
        run.job.event(format!("The canary, {}, answers as before", words::list(&rebuilt))).await?;
        return run.job.journal.write(&passed(table), &true).await;
    }
    let way_back = if run.detail.backup_to.is_some() { "Restore the archives, and look" } else { "Look" };
    let finding = Finding::blocker(Code::RefreshCanaryDiffers, "The rebuild changes the answers of its first segments")
        .because(format!("{}.", words::list(&problems)))
        .remedy(format!("{way_back} at the table's transforms, defaults and maxLength."));
    Err(run.job.halt(vec![finding.about(&rebuilt)]).await)
}

/// Returns the segments that have a rebuilt archive, once servers answer from that.
pub(super) async fn await_rebuilt(run: &RefreshRun<'_>, table: &str) -> Result<Vec<String>> {
    let state = TableState::with_records(&run.watcher, table).await?;
    let pins = backup::pins(&run.job.engine, &run.job.id, table).await?;
    let rebuilt = Vec::from_iter(replaced(&state.segments, &pins).into_keys());
    let checksums = rebuilt.iter().map(|name| (name.clone(), state.facts(name).and_then(|facts| facts.crc.get())));
    await_checksums(run.job, &run.watcher.pinot(), table, checksums.collect()).await?;
    Ok(rebuilt)
}
