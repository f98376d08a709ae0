//! Drives Pinot's refresh task round after round, and believes only markers and checksums.

use std::collections::BTreeMap;

use decant_plan::{
    Time,
    finding::Finding,
    model::Role,
    refresh::pace::{Pins, Rebuild, note_results},
    words::{self, agree, count, number},
};

use super::{
    Run, backup,
    observe::{self, Half},
};
use crate::{Error, Progress, Result};

/// The minions may have replaced segments whose results the job has not noted.
pub(super) const ROUND_IS_OPEN: &str = "round_is_open";
const UNRECORDED: &str =
    "The minion reported success, but Pinot recorded no upload. Its log has the cause, often a storage quota";

/// The last change of the config or schema, when the rebuild began.
pub(super) async fn changed_at(run: &Run<'_>, table: &str) -> Result<Time> {
    let key = format!("change of {table}");
    if let Some(at) = run.job.recall(&key).await? {
        return Ok(at);
    }
    let at = observe::changed_at(&run.watcher, table).await?;
    run.job.remember(&key, &at).await.map(|()| at)
}

pub(super) async fn all(run: &Run<'_>) -> Result<()> {
    for work in run.detail.halves.iter().filter(|half| half.rebuilds) {
        Rounds { run, table: &work.table, changed_at: changed_at(run, &work.table).await? }.to_the_end().await?;
    }
    Ok(())
}

struct Rounds<'a> {
    run: &'a Run<'a>,
    table: &'a str,
    changed_at: Time,
}

impl Rounds<'_> {
    async fn pins(&self) -> Result<Pins> {
        backup::pins(&self.run.job.engine, &self.run.job.id, self.table).await
    }

    fn judge(&self, half: &Half, pins: &Pins) -> Rebuild {
        let state = Rebuild::of(&half.segments, pins, self.changed_at);
        let (done, left) = (state.processed, state.left.len() as u64);
        let progress = Progress {
            unit: "segment".into(),
            done,
            total: done + left,
            bytes: state.replaced_bytes,
            ..Progress::default()
        };
        self.run.job.meter.observe(progress, (done, left));
        state
    }

    async fn look(&self) -> Result<Rebuild> {
        let (half, mut pins) = (Half::afresh(&self.run.watcher, self.table).await?, self.pins().await?);
        if note_results(&half.segments, &mut pins) {
            backup::keep(self.run, self.table, &pins).await?;
        }
        Ok(self.judge(&half, &pins))
    }

    async fn to_the_end(&self) -> Result<()> {
        let Self { run, table, changed_at } = *self;
        let (pinot, converts, mut errors) = (run.watcher.pinot(), run.detail.converts(table), BTreeMap::new());
        self.await_minions().await?;
        loop {
            run.await_window().await;
            let mut before = self.look().await?;
            while !before.unpinned.is_empty() && before.damaged.is_empty() {
                backup::pin(run, table, std::mem::take(&mut before.unpinned), false).await?;
                before = self.look().await?;
            }
            if self.is_over(&before).await? {
                return Ok(());
            }
            if observe::changed_at(&run.watcher, table).await? != changed_at {
                return Err(Error::Failed(format!(
                    "The config or schema of {table} was changed during the rebuild. Plan again."
                )));
            }
            run.job.remember(ROUND_IS_OPEN, &true).await?;
            let task =
                pinot.start_rebuild(table, before.next_round(run.detail.parallel, converts, errors.len())).await?;
            self.await_minions().await?;
            let after = self.look().await?;
            // A conversion that was cut short may still finish some segments.
            run.job.remember(ROUND_IS_OPEN, &(converts && !after.damaged.is_empty())).await?;
            if self.is_over(&after).await? {
                return Ok(());
            }
            if let Some(task) = task {
                errors.extend(
                    pinot
                        .task_outcomes(&task)
                        .await?
                        .into_iter()
                        .map(|(name, error)| (name, error.unwrap_or(UNRECORDED.into()))),
                );
            }
            errors.retain(|name, _| after.left.binary_search(name).is_ok());
            if after.left.len() >= before.left.len() {
                return run.halt(untouched(table, &after.left, &errors)).await;
            }
        }
    }

    async fn is_over(&self, state: &Rebuild) -> Result<bool> {
        let Self { run, table, .. } = self;
        if !state.damaged.is_empty() {
            let way_back = if run.detail.backup_to.is_some() {
                "Restore the archives, and look"
            } else {
                "There is no backup. Look"
            };
            let finding = Finding::blocker(
                "refresh.rows_changed",
                format!("The rebuild changed the row count of {}", count(state.damaged.len(), "segment")),
            )
            .because(format!("{}.", words::list(&state.damaged)))
            .remedy(format!("{way_back} at the table's filter and transforms."));
            run.halt(finding.about(&state.damaged)).await?;
        }
        if state.left.is_empty() {
            let (processed, replaced) = (count(state.processed, "segment"), number(state.replaced));
            run.job.event(format!("The minions processed {processed} of {table}, and replaced {replaced}")).await?;
        }
        Ok(state.left.is_empty())
    }

    /// Waits for every refresh task of the table, which includes one whose reply a restart has lost.
    async fn await_minions(&self) -> Result<()> {
        let Self { run, table, .. } = *self;
        let (pinot, pins, mut waiting) = (run.watcher.pinot(), self.pins().await?, run.job.waiting());
        loop {
            let tasks = pinot.unfinished_rebuilds(table).await?;
            if tasks.is_empty() {
                return Ok(());
            }
            // A conversion is one long round, so lost rows must be noticed while it runs.
            let converts = run.detail.converts(table);
            let half = if converts {
                Half::afresh(&run.watcher, table).await?
            } else {
                Half::of(run.watcher.sight().picture, table)?
            };
            let state = self.judge(&half, &pins);
            if converts && !state.damaged.is_empty() {
                for task in &tasks {
                    pinot.drop_task(task).await?;
                }
                return Ok(());
            }
            let has_minion = half.picture.instances.values().any(|own| own.role() == Role::Minion && own.usable());
            let reason = if has_minion { "Waiting for the minions" } else { "No minion is live" };
            waiting.because(format!("{reason}, with {} to go.", count(state.left.len(), "segment"))).await?;
        }
    }
}

fn untouched(table: &str, left: &[String], errors: &BTreeMap<String, String>) -> Finding {
    let title = format!(
        "A round achieved nothing, and {} of {table} {} untouched",
        count(left.len(), "segment"),
        agree(left.len(), "is", "are")
    );
    let cause = errors
        .iter()
        .next()
        .map_or("Pinot found no segment to process".to_owned(), |(name, error)| format!("{name}: {error}"));
    let untried = left.iter().filter(|name| !errors.contains_key(*name)).map(|name| format!("{name}: not tried"));
    Finding::blocker("refresh.untouched", title)
        .because(format!("{cause}."))
        .remedy("Remove the cause, then try again.")
        .about(errors.iter().map(|(name, error)| format!("{name}: {error}")).chain(untried))
}
