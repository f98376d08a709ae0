//! Reads where the consumers of every realtime table are, at a bounded rate.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use decant_plan::{
    picture::{Picture, Position, Table, Update},
    seen::{Seen, Unread},
};
use futures::{StreamExt, stream::FuturesUnordered};
use tokio::time::{Instant, sleep_until};

use super::{Shared, Watcher};

const ROUND: Duration = Duration::from_secs(1);
/// Each is one call to the controller, which makes one to each of the table's servers.
const TABLES_A_ROUND: usize = 20;
const AT_ONCE: usize = 16;
const USUALLY_EVERY: Duration = Duration::from_secs(15);
const WANTED_EVERY: Duration = Duration::from_secs(10);
/// For a partition that has just begun to consume. Its table's health is unknown until then.
const UNHEARD_EVERY: Duration = Duration::from_secs(2);
/// One that stays unheard for longer has another cause.
const UNHEARD_TRIES: u32 = 5;

pub(super) fn has_consumers(table: &Table) -> bool {
    let any = table.segments.as_ref().is_ok_and(|segments| segments.shares.iter().any(|share| share.consuming > 0));
    any && table.consumes() && table.config.is_ok()
}

#[derive(Default)]
struct Turns {
    asked_at: HashMap<String, Instant>,
    under_way: HashSet<String>,
    /// The reads in a row that have begun with a partition unheard.
    unheard: HashMap<String, u32>,
}

impl Turns {
    /// The table that has waited longest, among those that are being looked at, those that may be stuck, and then all.
    fn next(&mut self, picture: &Picture, wanted: &HashMap<String, Instant>) -> Option<Arc<Table>> {
        let is_due = |table: &&Arc<Table>| {
            let period = match () {
                () if has_unheard_partition(table) && self.unheard.get(&table.name) < Some(&UNHEARD_TRIES) => {
                    UNHEARD_EVERY
                }
                () if wanted.contains_key(&table.name) => WANTED_EVERY,
                () => USUALLY_EVERY,
            };
            !self.under_way.contains(&table.name)
                && self.asked_at.get(&table.name).is_none_or(|at| at.elapsed() >= period)
        };
        let due = picture.tables.iter().filter(|table| has_consumers(table)).filter(is_due);
        let table = due
            .min_by_key(|table| {
                (!wanted.contains_key(&table.name), !table.ingestion.is_in_doubt, self.asked_at.get(&table.name))
            })?
            .clone();
        self.asked_at.insert(table.name.clone(), Instant::now());
        self.under_way.insert(table.name.clone());
        match has_unheard_partition(&table) {
            true => *self.unheard.entry(table.name.clone()).or_default() += 1,
            false => _ = self.unheard.remove(&table.name),
        }
        Some(table)
    }
}

fn has_unheard_partition(table: &Table) -> bool {
    let answered = table.consumers.as_ref().filter(|consumers| consumers.problem.is_none());
    answered.is_some_and(|consumers| table.ingestion.unseen.iter().any(|id| consumers.of(*id).is_none()))
}

pub(super) async fn run(shared: Arc<Shared>) {
    let mut turns = Turns::default();
    let mut reads = FuturesUnordered::new();
    loop {
        let round_ends = Instant::now() + ROUND;
        let mut allowance = TABLES_A_ROUND;
        // They are delivered together, since each delivery makes a new picture.
        let mut updates = Vec::new();
        loop {
            let newly_wanted = shared.newly_wanted.notified();
            let cluster_view = shared.cluster_view.borrow().clone();
            let wanted = shared.wanted().clone();
            while allowance > 0
                && reads.len() < AT_ONCE
                && cluster_view.freshness.is_current()
                && let Some(table) = turns.next(&cluster_view.picture, &wanted)
            {
                allowance -= 1;
                let shared = &shared;
                let picture = cluster_view.picture.clone();
                reads.push(async move { (table.name.clone(), read(shared, picture, &table).await) });
            }
            drop(cluster_view);
            tokio::select! {
                Some((table, positions)) = reads.next() => {
                    turns.under_way.remove(&table);
                    let is_awaited = reads.is_empty() || wanted.contains_key(&table);
                    updates.push(Update::Consumers(table, positions));
                    if is_awaited {
                        shared.update(std::mem::take(&mut updates));
                    }
                }
                () = newly_wanted => {}
                () = sleep_until(round_ends) => break,
            }
        }
        shared.update(updates);
        let picture = shared.cluster_view.borrow().picture.clone();
        turns.asked_at.retain(|name, _| picture.table(name).is_some());
        turns.unheard.retain(|name, _| picture.table(name).is_some());
    }
}

async fn read(shared: &Shared, picture: Arc<Picture>, table: &Table) -> Seen<Vec<Position>> {
    let config = table.config.clone()?;
    let segments = table.segments.clone()?;
    let holders = segments.layout().servers().iter().zip(&segments.shares).filter(|(_, share)| share.consuming > 0);
    let servers = holders.filter_map(|(id, _)| picture.instances.get(id)).filter(|server| server.live);
    let servers = Vec::from_iter(servers.cloned());
    // The controller would hold a thread for each such question, for as long as it waits for that server.
    if let Some(silent) = servers.iter().find(|server| picture.silent.contains_key(&server.id)) {
        return Err(Unread::because(format!("{} does not answer.", silent.id)));
    }
    drop(picture);
    Ok(shared.pinot.positions(&table.name, &config, servers).await?)
}

impl Watcher {
    /// Reads a table's offsets now. The picture learns of them too.
    pub(crate) async fn read_offsets(&self, table: &Table) -> Seen<Vec<Position>> {
        let positions = read(&self.shared, self.cluster_view().picture, table).await;
        self.shared.update_and_wait(vec![Update::Consumers(table.name.clone(), positions.clone())]).await;
        positions
    }
}
