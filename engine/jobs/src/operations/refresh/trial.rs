//! Gives a saved change to one partition, then to the rest, and watches whether they go on consuming.
//!
//! A partition that commits by itself takes the change at once, so every look covers all of them.

use std::{collections::HashMap, time::Duration};

use decant_plan::{
    checks::partitions::{ConsumerState, Partition},
    finding::{Code, Finding},
    model::TableType::Realtime,
    operations::refresh::trial::{Harvest, Look, Marks, Risks, Trial},
    receipt::{Check, Outcome},
    words,
};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::{RefreshRun, verify::SETTLE_FOR};
use crate::{
    Result,
    kit::{
        answers,
        consumers::{self, ASK_AGAIN_AFTER},
        definitions,
        tables::TableState,
    },
    runner::Note,
};

const BEFORE: Note<Marks> = Note::named("partitions before the save");
const AFTER: Note<Marks> = Note::named("partitions after the save");
const CANARY: Note<u32> = Note::named("canary partition");
pub(super) const HARM: Note<Harm> = Note::named("harm to consumers");

/// A partition that is just committing is not running for a moment.
const BETWEEN_SEGMENTS: Duration = Duration::from_secs(3);
const SHORTEST_WATCH: Duration = Duration::from_secs(2);
const WAIT_FOR_MESSAGES: Duration = Duration::from_secs(20);
/// A broker counts no row of a new segment until it has learnt of it.
const DROPS_AFTER: Duration = Duration::from_secs(20);
const STOPPED_AFTER: Duration = Duration::from_secs(60);
const SLOW_COMMIT_AFTER: Duration = Duration::from_secs(30);

/// What the change has done to a partition.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Harm {
    pub title: String,
    pub cause: String,
}

/// `table` has its type.
pub(super) async fn look(run: &RefreshRun<'_>, table: &str) -> Result<Look> {
    let pinot = run.watcher.pinot();
    let name = &run.detail.table;
    let positions = match definitions::read(&pinot, name).await?.realtime() {
        Some(config) => pinot.positions_of(name, config).await.unwrap_or_default(),
        None => Vec::new(),
    };
    let state = TableState::with_records(&run.watcher, table).await?;
    let partitions = Partition::all(&state.segments);
    let segments = partitions.iter().flat_map(|partition| &partition.segments);
    let open: Vec<String> = segments.filter(|segment| segment.is_open).map(|segment| segment.name.clone()).collect();
    let rows = answers::count_rows(&pinot, name, Realtime, &open).await.ok();
    Ok(Look { positions, partitions, rows })
}

/// Comes before the save.
pub(super) async fn mark_before(run: &RefreshRun<'_>) -> Result<()> {
    let Some(work) = run.detail.halves.iter().find(|half| half.consumes_otherwise) else { return Ok(()) };
    let is_calm =
        |partition: &Partition| !matches!(partition.state, ConsumerState::Starting | ConsumerState::HalfCommitted);
    let seen = run.job.settle(BETWEEN_SEGMENTS, || look(run, &work.table), |seen| seen.partitions.iter().all(is_calm));
    let marks = seen.await?.marks();
    // An earlier attempt may have stopped hours ago, before its save. The segments since then do not have the change.
    let live = definitions::read(&run.watcher.pinot(), &run.detail.table).await?;
    let is_unsaved = run.detail.diff.as_ref().is_some_and(|diff| diff.starts_from(&live));
    if is_unsaved || run.job.journal.read(&BEFORE).await?.is_none() {
        run.job.journal.write(&BEFORE, &marks).await?;
    }
    Ok(())
}

/// `None` for a job that an older release has saved.
pub(super) async fn recall(run: &RefreshRun<'_>) -> Result<Option<Trial>> {
    let Some(before) = run.job.journal.read(&BEFORE).await? else { return Ok(None) };
    let after = run.job.journal.read(&AFTER).await?.unwrap_or_else(|| before.clone());
    Ok(Some(Trial { risks: run.detail.diff.as_ref().map(Risks::of).unwrap_or_default(), before, after }))
}

/// Returns once every partition consumes with the change, or one has come to harm.
pub(super) async fn find_harm(run: &RefreshRun<'_>, table: &str) -> Result<Option<Harm>> {
    let journal = &run.job.journal;
    if let Some(harm) = journal.read(&HARM).await? {
        return Ok(Some(harm));
    }
    let Some(mut trial) = recall(run).await? else { return Ok(None) };
    if journal.read(&AFTER).await?.is_none() {
        let seen = look(run, table).await?;
        if let Some(canary) = seen.canary(&trial.before) {
            journal.write(&CANARY, &canary).await?;
        }
        trial.after = seen.marks();
        journal.write(&AFTER, &trial.after).await?;
    }
    let Some(canary) = journal.read(&CANARY).await? else { return Ok(None) };
    let mut watch = Watch { run, table, trial: &trial, signs: HashMap::new() };
    let mut harm = watch.until_proved(Some(canary)).await?;
    if harm.is_none() {
        run.job.event(format!("The canary, partition {canary}, consumes with the change")).await?;
        harm = watch.until_proved(None).await?;
    }
    match &harm {
        Some(harm) => journal.write(&HARM, harm).await?,
        None => delete_abandoned(run, table, &trial).await?,
    }
    Ok(harm)
}

/// A segment that every server gave up holds nothing, and its successor has begun at the same offset.
pub(super) async fn delete_abandoned(run: &RefreshRun<'_>, table: &str, trial: &Trial) -> Result<()> {
    for partition in look(run, table).await?.partitions {
        let Some((_, earlier)) = partition.since(trial.first_suspect(&partition)).split_last() else { continue };
        for segment in earlier.iter().filter(|segment| segment.is_abandoned) {
            run.watcher.pinot().delete_segment(&run.detail.table, Realtime, &segment.name, true).await?;
        }
    }
    Ok(())
}

pub(super) async fn check(run: &RefreshRun<'_>, table: &str) -> Result<Option<Check>> {
    let Some(trial) = &recall(run).await? else { return Ok(None) };
    let judge = || async move { Ok(trial.check(table, &look(run, table).await?)) };
    Ok(Some(run.job.settle(SETTLE_FOR, judge, |check| check.outcome == Outcome::Passed).await?))
}

pub(super) fn slow_commit(table: &str, segments: &[String]) -> Finding {
    Finding::blocker(Code::RefreshSlowCommit, format!("{table} has been asked to commit, but has not"))
        .because("A large segment takes minutes to build. Otherwise its servers cannot build or upload it.")
        .remedy("Look at the servers' logs and the deep store.")
        .about(segments)
}

/// A sign of harm that counts only if it lasts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Sign {
    Drops,
    StandsStill,
}

struct Watch<'a> {
    run: &'a RefreshRun<'a>,
    table: &'a str,
    trial: &'a Trial,
    /// Since when each partition has shown each.
    signs: HashMap<(u32, Sign), Instant>,
}

impl Watch<'_> {
    /// Brings the change to the canary, or without one to all partitions.
    async fn until_proved(&mut self, canary: Option<u32>) -> Result<Option<Harm>> {
        let Self { run, table, trial, .. } = *self;
        let needs_messages = canary.is_some() && trial.risks.needs_messages();
        let mut waiting = run.job.waiting();
        let began = Instant::now();
        let mut running_since = None;
        loop {
            let seen = look(run, table).await?;
            let is_paused = run.watcher.pinot().consumption(&run.detail.table).await?.paused;
            if let Some(harm) = self.harm(&seen, canary, is_paused).await? {
                return Ok(Some(harm));
            }
            let is_chosen = |partition: &&Partition| canary.is_none_or(|canary| canary == partition.id);
            let chosen: Vec<&Partition> = seen.partitions.iter().filter(is_chosen).collect();
            let mut left = chosen.clone();
            left.retain(|partition| !is_paused && !trial.runs(partition) && !self.has_ended(partition));
            if left.is_empty() {
                let watched = running_since.get_or_insert_with(Instant::now).elapsed();
                let harvests = Vec::from_iter(chosen.iter().map(|partition| trial.harvest(&seen, partition).0));
                let enough = if harvests.contains(&Harvest::Unread) {
                    // What cannot be read proves nothing. If it stays so, the receipt says that.
                    STOPPED_AFTER
                } else if needs_messages && !harvests.contains(&Harvest::Kept) {
                    WAIT_FOR_MESSAGES
                } else {
                    SHORTEST_WATCH
                };
                if watched >= enough && self.signs.is_empty() {
                    run.job.report_obstacles(Vec::new()).await?;
                    return Ok(None);
                }
                waiting.remaining(0).because("Watching what the new consumers make of their messages.".into()).await?;
                continue;
            }
            if waiting.time_to_ask(ASK_AGAIN_AFTER) {
                self.ask(&left).await?;
            }
            let names: Vec<String> = left.iter().map(|partition| partition.newest().name.clone()).collect();
            waiting.remaining(left.len() as u64);
            if began.elapsed() >= SLOW_COMMIT_AFTER && left.iter().any(|partition| !trial.has_change(partition)) {
                waiting.blame(slow_commit(table, &names)).await?;
            } else {
                waiting.because(format!("Waiting for the change to reach {}.", words::list(&names))).await?;
            }
        }
    }

    /// A partition can end by itself, as a closed shard does. With other stream settings, those are suspect.
    fn has_ended(&self, partition: &Partition) -> bool {
        let is_suspect = self.trial.risks.reads_otherwise && self.trial.was_running(partition);
        partition.state == ConsumerState::Ended && !is_suspect
    }

    async fn ask(&self, left: &[&Partition]) -> Result<()> {
        let pinot = self.run.watcher.pinot();
        let name = &self.run.detail.table;
        let is_due = |partition: &&&Partition| !self.trial.has_change(partition) && partition.state.can_commit();
        let due: Vec<u32> = left.iter().filter(is_due).map(|partition| partition.id).collect();
        if !due.is_empty() {
            pinot.force_commit(name, &due).await?;
        }
        let mut stopped = left.to_vec();
        stopped.retain(|partition| partition.state.is_stopped() || !self.trial.was_running(partition));
        consumers::revive(&pinot, name, &stopped).await
    }

    async fn harm(&mut self, seen: &Look, canary: Option<u32>, is_paused: bool) -> Result<Option<Harm>> {
        let Self { run, table, trial, .. } = *self;
        for partition in &seen.partitions {
            let id = partition.id;
            let (harvest, read) = trial.harvest(seen, partition);
            // A new filter may rightly keep nothing, but not by failing.
            let fails = harvest == Harvest::Undecided
                && trial.risks.discards_otherwise
                && self.server_error(partition).await.is_some();
            // A look that has failed says nothing, for or against.
            if harvest != Harvest::Unread
                && self.lasts((id, Sign::Drops), harvest == Harvest::Dropped || fails, DROPS_AFTER)
            {
                let title = format!("The change makes partition {id} of {table} drop rows");
                return Ok(Some(self.explained(title, format!("It has {}.", read.text()), partition).await));
            }
            let is_asked = canary.is_none_or(|canary| canary == id);
            let stands_still = !is_paused && is_asked && self.stands_still(seen, partition);
            if !trial.has_stopped(partition) && !self.lasts((id, Sign::StandsStill), stands_still, STOPPED_AFTER) {
                continue;
            }
            let cause = match partition.state {
                ConsumerState::Running => format!("{} reads none of the messages that wait.", partition.newest().name),
                _ => format!("{}.", partition.text()),
            };
            if trial.was_running(partition) {
                let title = format!("The change stops partition {id} of {table}");
                return Ok(Some(self.explained(title, cause, partition).await));
            }
            let title = format!("Partition {id} of {table} does not consume with the change either");
            let harm = self.explained(title, cause, partition).await;
            if canary.is_some() {
                return Ok(Some(harm));
            }
            // The canary has shown that the change works.
            let finding = Finding::blocker(Code::RefreshStillStopped, harm.title).because(harm.cause);
            return Err(run.job.halt(vec![finding.remedy("Remove the cause, then try again.")]).await);
        }
        Ok(None)
    }

    fn stands_still(&self, seen: &Look, partition: &Partition) -> bool {
        let trial = self.trial;
        if !trial.was_running(partition) {
            // Each reset has it start again for a while.
            let is_failing = partition.state.is_stopped() || partition.state == ConsumerState::Starting;
            return is_failing && trial.has_change(partition);
        }
        // The consumer of an upsert table waits for the segment before its own.
        let awaits_predecessor = partition.segments.iter().rev().skip(1).any(|segment| segment.is_consumed);
        let has_turn = trial.has_change(partition) && !awaits_predecessor;
        trial.risks.reads_otherwise
            && match partition.state {
                ConsumerState::HalfCommitted | ConsumerState::Ended => true,
                ConsumerState::Starting => has_turn,
                _ => has_turn && seen.is_stuck(partition),
            }
    }

    fn lasts(&mut self, sign: (u32, Sign), shows: bool, long_enough: Duration) -> bool {
        if !shows {
            self.signs.remove(&sign);
        }
        shows && self.signs.entry(sign).or_insert_with(Instant::now).elapsed() >= long_enough
    }

    async fn server_error(&self, partition: &Partition) -> Option<String> {
        let errors = self.run.watcher.pinot().replica_errors(self.table, &partition.newest().name).await.ok()?;
        errors.into_iter().next().map(|(server, error)| format!("{server} says: {}.", error.cause))
    }

    async fn explained(&self, title: String, cause: String, partition: &Partition) -> Harm {
        let more = self.server_error(partition).await.unwrap_or_else(|| match partition.state {
            ConsumerState::HalfCommitted | ConsumerState::Ended => "The controller's log has the details.".to_owned(),
            _ => "The servers' logs have the details.".to_owned(),
        });
        Harm { title, cause: format!("{cause} {more}") }
    }
}
