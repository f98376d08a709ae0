//! Asks a job's tables cheap queries with known answers while it works, and stops it if they show harm.

use std::{collections::BTreeMap, time::Duration};

use decant_pinot::{Pinot, SEGMENTS_PER_QUERY};
use decant_plan::{
    checks::answers::{ExpectedHarm, Probe, Probes, Promise},
    model::{Segment, TableType, digest::RowFilter, split_table_name},
    receipt::Check,
};
use tokio::time::{Instant, sleep};

use super::steps::baseline;
use crate::{
    Error, Result, Topic, now,
    runner::{JobContext, PROBES},
};

const PROBE_EVERY: Duration = Duration::from_millis(500);
/// When a server dies, queries fail before the job has found that out. Its stall then names the better cause.
const TIME_TO_DIAGNOSE: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OnHarm {
    Stop,
    /// Also when a consumer lacks rows, for work that keeps queries from those that are behind.
    StopIfBehind,
    /// For work that is in the operator's hands, and has no next wave to hold back.
    OnlyRecord,
}

/// Some segments of one half of a table.
struct Target {
    /// With its type.
    table: String,
    /// They were consuming when the job began, and may have taken more rows.
    were_consuming: bool,
    /// Each with its CRC and its rows.
    segments: BTreeMap<String, (Option<i64>, u64)>,
}

struct Prober<'a> {
    job: &'a JobContext,
    promise: &'a Promise,
    targets: Vec<Target>,
    score: Probes,
    forbids_lag: bool,
}

/// Does `work`, which may be cut off like any step.
pub(crate) async fn probed(
    job: &JobContext,
    promise: &Promise,
    on_harm: OnHarm,
    work: impl Future<Output = Result<()>>,
) -> Result<()> {
    let mut prober = Prober::of(job, promise).await?;
    if prober.targets.is_empty() {
        return work.await;
    }
    if prober.score.stopped_the_job {
        prober.score.accept_harm();
        job.journal.write(&PROBES, &prober.score).await?;
    }
    prober.forbids_lag = on_harm == OnHarm::StopIfBehind;
    let stops = on_harm != OnHarm::OnlyRecord && promise.expected_harm != ExpectedHarm::Any;
    let watch = async {
        let mut explained_at = Instant::now();
        loop {
            prober.ask_next().await?;
            if job.is_stalled() || !prober.score.is_troubled() {
                explained_at = Instant::now();
            }
            if let Some(harm) = prober.score.harm(explained_at.elapsed() < TIME_TO_DIAGNOSE).filter(|_| stops) {
                // Held until the work has been dropped, so that it is not cut off in the middle of an action.
                return Ok::<_, Error>((harm, job.between_actions().await));
            }
            sleep(PROBE_EVERY).await;
        }
    };
    let harm = tokio::select! {
        outcome = work => return outcome,
        harmed = watch => harmed?.0,
    };
    prober.score.stopped_the_job = true;
    job.journal.write(&PROBES, &prober.score).await?;
    Err(job.halt(vec![harm]).await)
}

/// Absent if the tables had no rows to ask about.
pub(super) async fn check(job: &JobContext, promise: &Promise) -> Result<Option<Check>> {
    let mut prober = Prober::of(job, promise).await?;
    if prober.targets.is_empty() {
        return Ok(None);
    }
    // Work that was over at once has left no time for one.
    if prober.score.asked == 0 {
        prober.ask_next().await?;
    }
    Ok(Some(prober.score.check(promise.expected_harm == ExpectedHarm::Any)))
}

impl<'a> Prober<'a> {
    async fn of(job: &'a JobContext, promise: &'a Promise) -> Result<Self> {
        let mut targets = Vec::new();
        for table in promise.tables.iter().map(|table| &table.name) {
            let before = job.journal.read(&baseline(table)).await?;
            let Some(before) = before.filter(|before| before.silence.is_none()) else { continue };
            for were_consuming in [false, true] {
                let alike =
                    before.segments.iter().filter(|(_, read)| read.is_open == were_consuming && read.stored > 0);
                let known = Vec::from_iter(alike.map(|(name, read)| (name.clone(), (read.crc, read.stored))));
                for batch in known.chunks(SEGMENTS_PER_QUERY) {
                    let segments = batch.iter().cloned().collect();
                    targets.push(Target { table: table.clone(), were_consuming, segments });
                }
            }
        }
        let score = job.journal.read(&PROBES).await?.unwrap_or_default();
        Ok(Self { job, promise, targets, score, forbids_lag: false })
    }

    async fn ask_next(&mut self) -> Result<()> {
        let watcher = self.job.engine.watcher(&self.promise.cluster).await?;
        let picture = watcher.cluster_view().picture;
        // Of many tables, only a few move at a time.
        let is_moving = |target: &Target| picture.running_rebalance(&target.table).is_some();
        let any_moves = self.targets.iter().any(is_moving);
        let Some(next) = self.targets.iter().position(|target| !any_moves || is_moving(target)) else { return Ok(()) };
        self.targets[next..].rotate_left(1);
        let Some(target) = self.targets.last_mut() else { return Ok(()) };

        let began = Instant::now();
        // A broker that Decant cannot reach says nothing about what users get.
        let Ok(Some(probe)) = target.ask(&watcher.pinot(), self.forbids_lag).await else { return Ok(()) };
        self.score.record(&target.table, &probe, now(), began.elapsed().as_millis() as u64);
        if self.promise.expected_harm == ExpectedHarm::Surplus && probe.is_surplus() {
            self.score.accepted_wrong += 1;
        }
        self.job.journal.write(&PROBES, &self.score).await?;
        self.job.engine.changes.announce(Topic::Job(&self.job.id));
        Ok(())
    }
}

impl Target {
    /// Absent if its answer was not known after all.
    async fn ask(&mut self, pinot: &Pinot, forbids_lag: bool) -> Result<Option<Probe>> {
        let (table, kind) = split_table_name(&self.table);
        let kind = kind.unwrap_or(TableType::Offline);
        if self.segments.is_empty() {
            return Ok(None);
        }
        let expected = self.segments.values().map(|(_, rows)| rows).sum();
        let found = match pinot.probe_count(table, kind, &self.filters()).await? {
            Ok(found) if found == expected || (self.were_consuming && found > expected) => {
                return Ok(Some(Probe::Whole));
            }
            Ok(found) => found,
            Err(why) => return Ok(Some(Probe::Failed(why))),
        };
        // Retention, merges and pushes go on meanwhile.
        let listed = pinot.segments(table, kind).await?.segments;
        let present = BTreeMap::from_iter(listed.iter().map(|segment| (&segment.name, segment)));
        let known = self.segments.len();
        self.segments.retain(|name, (crc, rows)| {
            let is_same = |segment: &&Segment| match self.were_consuming {
                // A commit can end before the rows that another replica had read. They go to the next segment.
                true => segment.crc.is_none() || segment.rows.is_none_or(|committed| committed >= *rows),
                false => segment.crc == *crc || segment.rows == Some(*rows),
            };
            present.get(name).is_some_and(is_same)
        });
        let probe = if self.were_consuming && !forbids_lag { Probe::Behind } else { Probe::Wrong { found, expected } };
        Ok((self.segments.len() == known).then_some(probe))
    }

    fn filters(&self) -> Vec<RowFilter> {
        let mut filters = vec![RowFilter::Segments(self.segments.keys().cloned().collect())];
        if self.were_consuming {
            filters.extend(self.segments.iter().map(|(name, (_, rows))| RowFilter::FirstRows(name.clone(), *rows)));
        }
        filters
    }
}
