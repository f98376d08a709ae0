//! Brings two tables that read a stream level with each other, or says how far one is ahead of a paused one.

use std::time::Duration;

use decant_plan::{
    checks::compare::{Lead, Offsets, StreamState},
    model::TableType,
    words::count,
};
use tokio::time::{Instant, sleep};

use super::{Half, side::Side};
use crate::{Error, Result};

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// A partition has no consumer for a moment in every commit.
const ABANDONED_AFTER: Duration = Duration::from_secs(10);
/// A consumer stands still while it builds a segment.
const STUCK_AFTER: Duration = Duration::from_secs(120);

#[derive(Default)]
pub(super) struct Level {
    /// Whether an offset is the same message on both sides.
    is_one_topic: bool,
    /// Where each side is paused.
    paused_at: [Option<Offsets>; 2],
    /// A partition with no consumer has been waited for once, in vain.
    has_abandoned_partition: bool,
}

impl Level {
    /// Also has each side leave out what it has read beyond a paused other.
    pub async fn between(sides: &mut [Side<'_>; 2]) -> Result<Self> {
        let topics =
            sides.each_ref().map(|side| side.definition.realtime().map(|config| config.stream_settings("topic.name")));
        let mut level = Self { is_one_topic: topics[0].is_some() && topics[0] == topics[1], ..Self::default() };
        if !level.is_one_topic {
            return Ok(level);
        }
        for at in [0, 1] {
            let state = state_of(&sides[at]).await?;
            level.paused_at[at] = state.is_paused.then(|| state.fastest());
            await_last_commits(&sides[at]).await?;
            let other = &mut sides[1 - at];
            if other.definition.realtime().is_some_and(|config| !config.is_upsert()) {
                other.cut.clone_from(&level.paused_at[at]);
            }
        }
        Ok(level)
    }

    pub async fn leads(&self, sides: &[Side<'_>; 2]) -> Result<[Lead; 2]> {
        let mut leads = [Lead::default(); 2];
        for at in [0, 1] {
            if let Some((cut, config)) = self.paused_at[1 - at].as_ref().zip(sides[at].definition.realtime()) {
                leads[at] = state_of(&sides[at]).await?.lead(cut, config);
            }
        }
        Ok(leads)
    }

    /// Waits until each side that consumes has read what the other has now. Returns whether any does consume.
    pub async fn catch_up(&mut self, sides: &[Side<'_>; 2]) -> Result<bool> {
        let states = [state_of(&sides[0]).await?, state_of(&sides[1]).await?];
        let mut any_consumes = false;
        for at in [0, 1] {
            if sides[at].definition.realtime().is_some() && !states[at].is_paused {
                let marks = if self.is_one_topic { states[1 - at].fastest() } else { states[at].stream_ends() };
                self.await_marks(&sides[at], &marks).await?;
                await_last_commits(&sides[at]).await?;
                any_consumes = true;
            }
        }
        Ok(any_consumes)
    }

    async fn await_marks(&mut self, side: &Side<'_>, marks: &Offsets) -> Result<()> {
        let mut least = u64::MAX;
        let mut moved_at = Instant::now();
        loop {
            let (consuming, abandoned) = state_of(side).await?.behind(marks);
            if consuming + abandoned < least {
                least = consuming + abandoned;
                moved_at = Instant::now();
            }
            if consuming == 0 && abandoned > 0 && moved_at.elapsed() >= ABANDONED_AFTER {
                self.has_abandoned_partition = true;
            }
            // The rows that a partition with no consumer lacks are a difference.
            if consuming == 0 && (abandoned == 0 || self.has_abandoned_partition) {
                return Ok(());
            }
            if moved_at.elapsed() >= STUCK_AFTER {
                let behind = count(consuming, "message");
                return Err(Error::Failed(format!(
                    "A consumer of {} is {behind} behind, and stands still.",
                    side.table
                )));
            }
            sleep(LOOK_EVERY).await;
        }
    }
}

/// Waits until every replica has read what the fastest of its partition has now.
pub(super) async fn await_slowest_replicas(side: &Side<'_>) -> Result<()> {
    let marks = state_of(side).await?.fastest();
    Level::default().await_marks(side, &marks).await?;
    await_last_commits(side).await
}

/// Waits until every replica has read what its stream holds now, and at least as far as `marks`.
pub(crate) async fn await_stream_ends(side: &Side<'_>, marks: &Offsets) -> Result<()> {
    let mut ends = state_of(side).await?.stream_ends();
    for (partition, mark) in marks {
        ends.entry(*partition).and_modify(|end| *end = (*end).max(*mark)).or_insert(*mark);
    }
    Level::default().await_marks(side, &ends).await?;
    await_last_commits(side).await
}

async fn await_last_commits(side: &Side<'_>) -> Result<()> {
    let half = Half { pinot: side.pinot, table: side.table, kind: TableType::Realtime, is_hybrid: false };
    half.await_last_commits().await
}

async fn state_of(side: &Side<'_>) -> Result<StreamState> {
    let Some(config) = side.definition.realtime() else { return Ok(StreamState::default()) };
    let consumption = side.pinot.consumption(side.table).await?;
    let positions = match consumption.consuming.is_empty() {
        true => Vec::new(),
        false => side.pinot.positions_of(side.table, config).await?,
    };
    let segments = side.pinot.segments(side.table, TableType::Realtime).await?.segments;
    Ok(StreamState { is_paused: consumption.paused && consumption.consuming.is_empty(), segments, positions })
}
