//! Fetches what no watch reports, one table at a time: directories, staleness, causes, and records without ZooKeeper.

use std::{collections::HashMap, convert::Infallible, sync::Arc, time::Duration};

use decant_plan::{
    Time,
    model::TableType,
    picture::{Clue, Picture, Table, Update},
    seen::Unread,
};
use tokio::time::Instant;

use super::{
    Shared,
    survey::{self, Depth},
};
use crate::now;

const LOOK_FOR_WORK_EVERY: Duration = Duration::from_secs(1);
/// A table is not asked about again for this many times as long as its last answer took.
const REST_FACTOR: u32 = 9;
/// Up to these sizes, a cluster's records are fetched without anybody asking for them.
const SMALL_CLUSTER_TABLES: usize = 100;
const SMALL_CLUSTER_SEGMENTS: usize = 20_000;

/// When each table was last asked about, and how long that took.
#[derive(Default)]
struct Rota {
    asked: HashMap<String, (Instant, Duration)>,
    /// Comes before a table's name among those that are wanted.
    prefix: &'static str,
}

pub(super) const TIERS: &str = "tiers of ";
pub(super) const SURVEY: &str = "survey of ";

impl Rota {
    /// Waits for the table that is most overdue, those being looked at first.
    /// `period` is given whether a table is being looked at, and says how often it is due, if at all.
    async fn next(
        &mut self,
        shared: &Shared,
        period: impl Fn(&Picture, &Table, bool) -> Option<Duration>,
    ) -> (Arc<Picture>, Arc<Table>) {
        loop {
            let newly_wanted = shared.newly_wanted.notified();
            let cluster_view = shared.cluster_view.borrow().clone();
            let picture = cluster_view.picture;
            let wanted = shared.wanted().clone();
            self.asked.retain(|name, _| picture.table(name).is_some());
            let due = picture.tables.iter().filter(|_| cluster_view.freshness.is_current()).filter_map(|table| {
                let is_wanted = wanted.keys().any(|key| key.strip_prefix(self.prefix) == Some(&table.name));
                let last = self.asked.get(&table.name);
                let period = period(&picture, table, is_wanted)?;
                last.is_none_or(|(at, took)| at.elapsed() >= period.max(*took * REST_FACTOR))
                    .then(|| ((!is_wanted, last.map(|(at, _)| *at)), table))
            });
            match due.min_by_key(|(priority, _)| *priority).map(|(_, table)| table.clone()) {
                Some(table) => return (picture, table),
                None => _ = tokio::time::timeout(LOOK_FOR_WORK_EVERY, newly_wanted).await,
            }
        }
    }

    /// Then rests, unless somebody starts looking at a table.
    async fn done(&mut self, shared: &Shared, table: &Table, began: Instant) {
        let took = began.elapsed();
        self.asked.insert(table.name.clone(), (Instant::now(), took));
        _ = tokio::time::timeout((took * 2).min(5 * LOOK_FOR_WORK_EVERY), shared.newly_wanted.notified()).await;
    }
}

/// The controller reads every record of the table to answer, so a table that nobody looks at is asked about seldom.
pub(super) async fn tiers(shared: Arc<Shared>) {
    let period = |_: &Picture, table: &Table, wanted: bool| {
        (wanted || table.is_tiered()).then_some(Duration::from_secs(if wanted { 15 } else { 3600 }))
    };
    let mut rota = Rota { prefix: TIERS, ..Rota::default() };
    loop {
        let table = rota.next(&shared, period).await.1;
        let began = Instant::now();
        let tiers = shared.pinot.replica_tiers(&table.name).await.map_err(Unread::from);
        shared.update(vec![Update::Tiers(table.name.clone(), tiers)]);
        rota.done(&shared, &table, began).await;
    }
}

/// Each question goes to all of a table's servers, so a cluster of many tables is gone through slowly.
pub(super) async fn surveys(shared: Arc<Shared>) {
    let period = |_: &Picture, table: &Table, wanted: bool| {
        let seconds = match table.staleness() {
            None => 0,
            Some(stale) if wanted => {
                if stale.archives.is_some() {
                    10
                } else {
                    2
                }
            }
            Some(stale) => {
                if stale.count() == Some(0) {
                    3600
                } else {
                    600
                }
            }
        };
        (table.config.is_ok() && table.schema.is_ok() && table.segments.is_ok()).then_some(Duration::from_secs(seconds))
    };
    let mut rota = Rota { prefix: SURVEY, ..Rota::default() };
    loop {
        let (picture, table) = rota.next(&shared, period).await;
        let began = Instant::now();
        let wanted = shared.wanted().contains_key(&format!("{SURVEY}{}", table.name));
        _ = survey::take(&shared, &picture, &table, if wanted { Depth::Page } else { Depth::Glance }).await;
        let rest = LOOK_FOR_WORK_EVERY * if wanted || picture.tables.len() <= SMALL_CLUSTER_TABLES { 1 } else { 10 };
        drop(picture);
        rota.done(&shared, &table, began).await;
        _ = tokio::time::timeout(rest, shared.newly_wanted.notified()).await;
    }
}

/// Logs are large, so a table whose cause is known is asked about seldom.
pub(super) async fn clues(shared: Arc<Shared>) {
    let period = |_: &Picture, table: &Table, _| {
        let (segment, _) = table.suspect()?;
        let seconds = match &table.clue {
            Some(clue) if clue.segment == segment => 300,
            _ => 20,
        };
        Some(Duration::from_secs(seconds))
    };
    let mut rota = Rota::default();
    loop {
        let (picture, table) = rota.next(&shared, period).await;
        let began = Instant::now();
        let Some((segment, servers)) = table.suspect() else { continue };
        let servers = Vec::from_iter(servers.iter().filter_map(|id| picture.instances.get(id)).cloned());
        drop(picture);
        let clue = shared.pinot.clue(&table.name, &segment, &servers).await.map(|text| Clue { segment, text });
        if clue != table.clue {
            shared.update(vec![Update::Clue(table.name.clone(), clue)]);
        }
        rota.done(&shared, &table, began).await;
    }
}

pub(super) async fn records(shared: &Shared) -> Infallible {
    let period = |picture: &Picture, table: &Table, wanted| {
        let segments = || picture.tables.iter().flat_map(|table| &table.segments).map(|segments| segments.len());
        let small = picture.tables.len() <= SMALL_CLUSTER_TABLES && segments().sum::<usize>() <= SMALL_CLUSTER_SEGMENTS;
        // Only its records show where a realtime table has stopped, or has a gap.
        let is_needed = wanted || small || table.kind == TableType::Realtime;
        // A refreshed segment changes its record without changing the ideal state, so records also grow old.
        let seconds = match (table.segments.as_ref().ok().filter(|_| is_needed)?.records_lag(), wanted) {
            (true, true) => 5,
            (true, false) => 30,
            (false, true) => 60,
            (false, false) => 600,
        };
        Some(Duration::from_secs(seconds))
    };
    let mut rota = Rota::default();
    loop {
        let (_, table) = rota.next(shared, period).await;
        let began = Instant::now();
        match fetch_records(shared, &table.name, now()).await {
            Ok(update) => shared.update(vec![update]),
            Err(error) => tracing::debug!(table = table.name, "Its records cannot be fetched. {error}"),
        }
        rota.done(shared, &table, began).await;
    }
}

pub(super) async fn fetch_records(shared: &Shared, table: &str, read_at: Time) -> decant_pinot::Result<Update> {
    let mut records = shared.pinot.records(table).await?;
    records.read_at = Some(read_at);
    Ok(Update::Records(table.to_owned(), records))
}
