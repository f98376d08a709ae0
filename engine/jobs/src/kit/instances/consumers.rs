//! Compares the consumers of servers that have started with those that get queries.

use std::{collections::BTreeMap, time::Duration};

use decant_plan::{
    checks::instances::{
        ready::{CatchUp, Lag},
        stop::Witness,
    },
    model::InstanceState,
    picture::{Picture, Position, Table},
    seen::Seen,
    words,
};
use futures::{StreamExt, stream};
use tokio::time::Instant;

use super::Group;

/// Without a peer to draw level with, a last few messages hold a server back for this long.
const NEAR_FOR: Duration = Duration::from_secs(30);
const TABLES_AT_ONCE: usize = 4;
const LOOKS_FOR_PEERS: u32 = 5;

/// The offsets of every table that some servers consume, each read once.
pub(crate) struct Consumers<'a> {
    picture: &'a Picture,
    positions: BTreeMap<String, Seen<Vec<Position>>>,
}

/// A table of which one server is assigned consuming segments.
struct Consuming<'a> {
    name: &'a str,
    segments: u64,
    /// Its own, and those of the peers that get queries. The others may be catching up too.
    positions: Vec<Position>,
}

fn consumed<'a>(picture: &'a Picture, server: &'a str) -> impl Iterator<Item = (&'a Table, u64)> {
    let consumed = picture.holdings(server).filter(|(table, load)| load.consuming > 0 && table.consumes());
    consumed.map(|(table, load)| (table, load.consuming))
}

impl<'a> Consumers<'a> {
    pub async fn read(group: &Group<'_>, picture: &'a Picture) -> Self {
        let tables = group.ids.iter().flat_map(|id| consumed(picture, id));
        let tables = BTreeMap::from_iter(tables.map(|(table, _)| (table.name.clone(), table)));
        let reads =
            tables.into_iter().map(|(name, table)| async move { (name, positions_of(group, picture, table).await) });
        Self {
            picture,
            positions: stream::iter(Vec::from_iter(reads)).buffer_unordered(TABLES_AT_ONCE).collect().await,
        }
    }

    /// By table and partition, the highest offset among the servers that `count`.
    fn foremost(&self, count: impl Fn(&str) -> bool) -> BTreeMap<(String, u32), u64> {
        let mut offsets = BTreeMap::new();
        for (table, positions) in &self.positions {
            for position in positions.iter().flatten().filter(|position| count(&position.server)) {
                let Some(offset) = position.offset else { continue };
                let highest = offsets.entry((table.clone(), position.partition)).or_default();
                *highest = offset.max(*highest);
            }
        }
        offsets
    }

    pub(super) fn lag(&self, server: &str) -> Seen<Lag> {
        let mut lag = Lag::default();
        for table in self.of(server)? {
            lag.add_table(table.name, server, table.segments, &table.positions)?;
        }
        Ok(lag)
    }

    fn of<'b>(&'b self, server: &'b str) -> Seen<Vec<Consuming<'b>>> {
        let counts = |id: &str| id == server || self.picture.state_of(id) == InstanceState::Live;
        let consuming = |(table, segments): (&'b Table, u64)| {
            let all = self.positions[&table.name].as_ref().map_err(Clone::clone)?;
            let positions = all.iter().filter(|position| counts(&position.server)).cloned().collect();
            Ok(Consuming { name: &table.name, segments, positions })
        };
        consumed(self.picture, server).map(consuming).collect()
    }
}

impl Group<'_> {
    /// Notes the partitions in which no replica that stays gets as far as these servers are now, even after a moment.
    pub(super) async fn ask_consumers(&self, picture: &Picture, witness: &mut Witness) {
        let stops = |id: &str| self.ids.iter().any(|own| own == id);
        let stays = |id: &str| !stops(id) && picture.state_of(id) == InstanceState::Live;
        let mut consumers = Consumers::read(self, picture).await;
        let mut goals = consumers.foremost(stops);
        let unread =
            Vec::from_iter(consumers.positions.iter().filter(|(_, read)| read.is_err()).map(|(table, _)| table));
        // A dead server has no rows that its peers could lack.
        if !unread.is_empty() && self.ids.iter().any(|id| picture.state_of(id) != InstanceState::Dead) {
            let tables = words::list(unread);
            witness.doubts.push(format!("The offsets of {tables} cannot be read, so a peer may be behind."));
        }
        for look in 1.. {
            let staying = consumers.foremost(stays);
            // A peer that was behind is not taken to have caught up because it no longer reports.
            let was_behind = look > 1;
            goals.retain(|partition, goal| staying.get(partition).map_or(was_behind, |offset| offset < goal));
            if goals.is_empty() || look == LOOKS_FOR_PEERS {
                break;
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
            consumers = Consumers::read(self, picture).await;
        }
        witness.lagging =
            goals.into_keys().map(|(table, partition)| format!("partition {partition} of {table}")).collect();
    }
}

async fn positions_of(group: &Group<'_>, picture: &Picture, table: &Table) -> Seen<Vec<Position>> {
    let segments = table.segments.clone()?;
    let holders = segments.layout().servers().iter().filter_map(|id| picture.instances.get(id));
    let holders = holders.filter(|holder| holder.live).cloned().collect();
    let config = table.config.clone()?;
    Ok(group.watcher.pinot().positions(&table.name, &config, holders).await?)
}

/// Follows one server's consumers from look to look.
pub(crate) struct Follower {
    catch_up: CatchUp,
    far_behind_at: Instant,
}

impl Follower {
    pub fn new() -> Self {
        Self { catch_up: CatchUp::default(), far_behind_at: Instant::now() }
    }

    /// The messages that the server must still read before it may get queries.
    pub fn behind(&mut self, server: &str, consumers: &Consumers) -> Seen<u64> {
        let (mut of_peers, mut of_streams) = (0, 0);
        for Consuming { name, segments, positions } in consumers.of(server)? {
            let messages = self.catch_up.behind(name, server, segments, &positions)?;
            *(if CatchUp::has_peers(server, &positions) { &mut of_peers } else { &mut of_streams }) += messages;
        }
        if !CatchUp::is_near(of_streams) {
            self.far_behind_at = Instant::now();
        }
        Ok(if self.far_behind_at.elapsed() >= NEAR_FOR { of_peers } else { of_peers + of_streams })
    }
}

/// For this long after it has loaded them, a server would add its upsert segments to queries that a peer answers too.
pub(crate) fn upsert_tracking(picture: &Picture, server: &str) -> Duration {
    let configs = picture.holdings(server).flat_map(|(table, _)| &table.config);
    configs.filter_map(|config| config.new_segment_tracking()).max().unwrap_or_default()
}
