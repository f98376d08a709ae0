//! Drives Pinot's refresh task round after round, and believes only markers and checksums.

use std::collections::BTreeMap;

use decant_pinot::RebuildRound;
use decant_plan::{
    Time,
    finding::{Code, Finding},
    operations::refresh::{
        RefreshDetail,
        pace::{Pins, Rebuild, new_results},
    },
    words::{self, agree, count, number},
};

use super::{RefreshRun, backup, canary, observe};
use crate::{
    Engine, Error, Progress, Result,
    kit::{insist, tables::TableState},
    runner::Note,
    watcher::Watcher,
};

/// The minions may have replaced segments whose results the job has not noted.
pub(super) const ROUND_IS_OPEN: Note<bool> = Note::named("round_is_open");
const NO_ROUND: &str = "Pinot made no task, as when its queue of refresh tasks is stopped or the disks of the table's servers are too full";
const UNRECORDED: &str =
    "The minion reported success, but Pinot recorded no upload. Its log has the cause, often a storage quota";

/// The last change of the config or schema, when the rebuild began.
pub(super) async fn changed_at(run: &RefreshRun<'_>, table: &str) -> Result<Time> {
    let note = Note::keyed(format!("change of {table}"));
    if let Some(at) = run.job.journal.read(&note).await? {
        return Ok(at);
    }
    let at = observe::changed_at(&run.watcher, table).await?;
    run.job.journal.write(&note, &at).await?;
    Ok(at)
}

pub(super) async fn all(run: &RefreshRun<'_>) -> Result<()> {
    for work in run.detail.halves.iter().filter(|half| half.rebuilds) {
        let table = &work.table;
        let pins = backup::pins(&run.job.engine, &run.job.id, table).await?;
        Rounds { run, table, changed_at: changed_at(run, table).await?, pins }.run_to_the_end().await?;
    }
    Ok(())
}

/// They include one whose reply a restart has lost.
pub(super) async fn unfinished_rounds(watcher: &Watcher, table: &str) -> Result<Vec<RebuildRound>> {
    let mut rounds = Vec::new();
    for task in watcher.pinot().unfinished_rebuilds(table).await? {
        rounds.extend(read_round(watcher, &task).await?);
    }
    Ok(rounds)
}

async fn read_round(watcher: &Watcher, task: &str) -> Result<Option<RebuildRound>> {
    Ok(watcher.pinot().rebuild_round(watcher.helix_name().await?, task).await?)
}

/// Deletes the rounds that no minion was given, since Pinot keeps their segments out of every other round.
/// Returns those that the minions have.
async fn drop_held_rounds(watcher: &Watcher, table: &str) -> Result<Vec<RebuildRound>> {
    let mut released = Vec::new();
    for round in unfinished_rounds(watcher, table).await? {
        if round.is_held() {
            watcher.pinot().drop_task(&round.task).await?;
        } else {
            released.push(round);
        }
    }
    Ok(released)
}

/// Drops the held rounds of a job that stops. One that stays overwrites nothing, so that is only worth a remark.
pub(super) async fn withdraw(engine: &Engine, detail: &RefreshDetail) -> Option<String> {
    let attempt = || async {
        let watcher = engine.watcher(&detail.cluster).await?;
        for work in detail.halves.iter().filter(|half| half.rebuilds) {
            drop_held_rounds(&watcher, &work.table).await?;
        }
        Ok::<(), Error>(())
    };
    let error = insist(attempt).await.err()?;
    Some(format!("A refresh task that no minion takes may be left, until the next rebuild deletes it. {error}"))
}

struct Rounds<'a> {
    run: &'a RefreshRun<'a>,
    table: &'a str,
    changed_at: Time,
    /// As the journal has them.
    pins: Pins,
}

impl Rounds<'_> {
    async fn run_to_the_end(&mut self) -> Result<()> {
        let Self { run, table, .. } = *self;
        let converts = run.detail.converts(table);
        let mut errors = BTreeMap::new();
        let largest_round = run.watcher.pinot().largest_round().await?.unwrap_or(u64::MAX);
        self.take_over().await?;
        loop {
            run.await_window().await;
            let before = self.look_and_pin().await?;
            if self.is_over(&before).await? {
                return Ok(());
            }
            if before.replaced > 0 && !converts {
                canary::require_same_answers(run, table).await?;
            }
            let size = before.next_round(run.detail.parallel, converts, errors.len());
            let task = self.start_round(size.min(largest_round)).await?;
            self.await_minions(task.iter().cloned().collect()).await?;
            let after = self.look().await?;
            // A conversion that was cut short may still finish some segments.
            run.job.journal.write(&ROUND_IS_OPEN, &(converts && !after.damaged.is_empty())).await?;
            if self.is_over(&after).await? {
                return Ok(());
            }
            if let Some(task) = task {
                for (segment, error) in run.watcher.pinot().task_outcomes(&task).await? {
                    errors.insert(segment, error.unwrap_or(UNRECORDED.into()));
                }
            }
            errors.retain(|segment: &String, _| after.left.binary_search(segment).is_ok());
            if after.processed <= before.processed && after.left.len() >= before.left.len() {
                return Err(run.job.halt(vec![untouched(table, &after.left, &errors)]).await);
            }
        }
    }

    /// Deals with the rounds that an earlier attempt, or somebody else, has left.
    async fn take_over(&mut self) -> Result<()> {
        let Self { run, table, .. } = *self;
        let running = drop_held_rounds(&run.watcher, table).await?;
        if run.job.journal.read(&ROUND_IS_OPEN).await? == Some(true) {
            for round in &running {
                // The backup may have lost files while the job was stopped.
                if let Err(error) = self.back_up(round).await {
                    if !error.is_transient() {
                        run.watcher.pinot().drop_task(&round.task).await?;
                    }
                    return Err(error);
                }
            }
        }
        self.await_minions(running.into_iter().map(|round| round.task).collect()).await
    }

    /// Returns the round's task, unless Pinot finds nothing to do.
    async fn start_round(&mut self, size: u64) -> Result<Option<String>> {
        let Self { run, table, .. } = *self;
        let pinot = run.watcher.pinot();
        self.require_same_definition().await?;
        run.job.journal.write(&ROUND_IS_OPEN, &true).await?;
        let Some(task) = pinot.hold_round(table, size).await? else { return Ok(None) };
        let Some(round) = read_round(&run.watcher, &task).await? else {
            return Err(Error::Interrupted(format!("Pinot's task {task} was deleted before it began.")));
        };
        self.back_up(&round).await?;
        self.require_same_definition().await?;
        if let Err(error) = pinot.release_round(round, run.detail.minion_tag()).await
            && read_round(&run.watcher, &task).await?.is_none_or(|round| round.is_held())
        {
            return Err(error.into());
        }
        Ok(Some(task))
    }

    async fn require_same_definition(&self) -> Result<()> {
        let table = self.table;
        if observe::changed_at(&self.run.watcher, table).await? == self.changed_at {
            return Ok(());
        }
        Err(Error::Failed(format!("The config or schema of {table} was changed during the rebuild. Plan again.")))
    }

    /// Backs up and pins what the round can overwrite, which includes a segment that arrived as Pinot chose.
    async fn back_up(&mut self, round: &RebuildRound) -> Result<()> {
        let Self { run, table, changed_at, .. } = *self;
        let state = TableState::with_records(&run.watcher, table).await?;
        let mut archives = Vec::new();
        for (segment, crc) in round.segments()? {
            if state.facts(&segment).is_some_and(|facts| facts.crc.get() == Some(crc)) {
                archives.push((segment, Some(crc)));
            } else if round.is_held() {
                return Err(Error::Interrupted(format!("{segment} changed while Pinot chose it for a rebuild.")));
            }
        }
        let mut unpinned = Rebuild::of(&state.segments, &self.pins, changed_at).unpinned;
        unpinned.retain(|segment, _| archives.binary_search_by_key(&segment, |(chosen, _)| chosen).is_ok());
        if round.is_held() {
            canary::before_round(run, table, &archives).await?;
        }
        backup::secure(run, table, archives).await?;
        self.pin(unpinned).await
    }

    async fn pin(&mut self, more: Pins) -> Result<()> {
        backup::add_pins(self.run, self.table, &more).await?;
        self.pins.extend(more);
        Ok(())
    }

    fn judge(&self, state: &TableState) -> Rebuild {
        let rebuild = Rebuild::of(&state.segments, &self.pins, self.changed_at);
        let done = rebuild.processed;
        let left = rebuild.left.len() as u64;
        let progress = Progress {
            unit: "segment".into(),
            done,
            total: done + left,
            bytes: rebuild.replaced_bytes,
            ..Progress::default()
        };
        self.run.job.meter.observe(progress, (done, left));
        rebuild
    }

    async fn look(&mut self) -> Result<Rebuild> {
        let state = TableState::with_records(&self.run.watcher, self.table).await?;
        self.pin(new_results(&state.segments, &self.pins)).await?;
        Ok(self.judge(&state))
    }

    /// As `look`, once the segments that have arrived since the last are backed up and pinned.
    async fn look_and_pin(&mut self) -> Result<Rebuild> {
        let rebuild = self.look().await?;
        if rebuild.unpinned.is_empty() || !rebuild.damaged.is_empty() {
            return Ok(rebuild);
        }
        let archives = rebuild.unpinned.iter().map(|(segment, pin)| (segment.clone(), pin.crc)).collect();
        backup::secure(self.run, self.table, archives).await?;
        self.pin(rebuild.unpinned).await?;
        self.look().await
    }

    /// Halts the job if a segment has lost or gained rows.
    async fn is_over(&self, rebuild: &Rebuild) -> Result<bool> {
        let Self { run, table, .. } = *self;
        if !rebuild.damaged.is_empty() {
            return Err(run.job.halt(vec![rows_changed(&rebuild.damaged, run.detail.backup_to.is_some())]).await);
        }
        if !rebuild.left.is_empty() {
            return Ok(false);
        }
        let processed = count(rebuild.processed, "segment");
        let replaced = number(rebuild.replaced);
        run.job.event(format!("The minions processed {processed} of {table}, and replaced {replaced}")).await?;
        Ok(true)
    }

    /// Waits for every refresh task of the table. The minions are known to have those in `released`.
    async fn await_minions(&self, mut released: Vec<String>) -> Result<()> {
        let Self { run, table, .. } = *self;
        let pinot = run.watcher.pinot();
        let converts = run.detail.converts(table);
        let mut waiting = run.job.waiting();
        loop {
            let tasks = pinot.unfinished_rebuilds(table).await?;
            if tasks.is_empty() {
                return Ok(());
            }
            for task in &tasks {
                if released.contains(task) {
                    continue;
                }
                // The call of an earlier attempt can land late. The next attempt drops its round.
                if read_round(&run.watcher, task).await?.is_some_and(|round| round.is_held()) {
                    return Err(Error::Interrupted(format!("Pinot has made a second round for {table}.")));
                }
                released.push(task.clone());
            }
            // A conversion is one long round, so lost rows must be noticed while it runs.
            let state = if converts {
                TableState::with_records(&run.watcher, table).await?
            } else {
                TableState::of(run.watcher.cluster_view(), table)?
            };
            let rebuild = self.judge(&state);
            if converts && !rebuild.damaged.is_empty() {
                for task in &tasks {
                    pinot.drop_task(task).await?;
                }
                return Ok(());
            }
            let mut instances = state.picture.instances.values();
            let has_minion = instances.any(|instance| instance.has_tag(run.detail.minion_tag()) && instance.usable());
            let reason = if has_minion { "Waiting for the minions" } else { "No minion is live" };
            let left = rebuild.left.len() as u64;
            waiting.remaining(left).because(format!("{reason}, with {} to go.", count(left, "segment"))).await?;
        }
    }
}

fn rows_changed(damaged: &[String], has_backup: bool) -> Finding {
    let way_back = if has_backup { "Restore the archives, and look" } else { "There is no backup. Look" };
    let title = format!("The rebuild changed the row count of {}", count(damaged.len(), "segment"));
    Finding::blocker(Code::RefreshRowsChanged, title)
        .because(format!("{}.", words::list(damaged)))
        .remedy(format!("{way_back} at the table's filter and transforms."))
        .about(damaged)
}

fn untouched(table: &str, left: &[String], errors: &BTreeMap<String, String>) -> Finding {
    let title = format!(
        "The last RefreshSegmentTask rebuilt nothing, and {} of {table} {} untouched",
        count(left.len(), "segment"),
        agree(left.len(), "is", "are")
    );
    let failed: Vec<String> = errors.iter().map(|(segment, error)| format!("{segment}: {error}")).collect();
    let untried = left.iter().filter(|segment| !errors.contains_key(*segment));
    let cause = failed.first().map_or(NO_ROUND, String::as_str);
    Finding::blocker(Code::RefreshUntouched, title)
        .because(format!("{cause}."))
        .remedy("Remove the cause, then try again.")
        .about(failed.iter().cloned().chain(untried.map(|segment| format!("{segment}: not tried"))))
}
