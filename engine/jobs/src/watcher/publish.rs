//! Applies what the sources deliver, and tells pages what has changed.

use std::sync::Arc;

use decant_plan::picture::{Loss, Mirror, Picture, Reach, Update};
use tokio::sync::mpsc;

use super::{ClusterView, Delivery, News, Shared};
use crate::{Changes, Topic, now, store::Store};

pub(super) async fn run(
    shared: Arc<Shared>,
    mut inbox: mpsc::UnboundedReceiver<Delivery>,
    changes: Changes,
    store: Store,
) {
    let mut mirror = Mirror::default();
    // First, so that no picture calls a table healthy in which a check has found faults.
    let cluster = shared.cluster_view.borrow().cluster.clone();
    for found in store.examinations_with_faults(&cluster).await.unwrap_or_default() {
        mirror.apply(Update::Faults(found.table, found.faults), now());
    }
    let mut has_been_current = false;
    loop {
        let mut deliveries = Vec::new();
        let recheck = mirror.recheck_at().map(|due| (due - now()).to_std().unwrap_or_default());
        let rechecks = tokio::select! {
            _ = inbox.recv_many(&mut deliveries, usize::MAX) => false,
            () = tokio::time::sleep(recheck.unwrap_or_default()), if recheck.is_some() => true,
        };
        let before = shared.cluster_view.borrow().clone();
        let mut after = before.clone();
        let mut updates = Vec::new();
        let mut asks = Vec::new();
        for delivery in deliveries {
            updates.extend(delivery.updates);
            asks.extend(delivery.asks);
            after.freshness = match delivery.news {
                Some(News::Read(freshness)) => freshness,
                Some(News::Lost(problem)) => after.freshness.lost(problem, now()),
                None => after.freshness,
            };
        }
        if rechecks || !updates.is_empty() {
            let rebuild = tokio::task::spawn_blocking(move || {
                updates.into_iter().for_each(|update| mirror.apply(update, now()));
                (Arc::new(mirror.picture(now())), mirror)
            });
            let Ok(rebuilt) = rebuild.await else {
                let problem = "Decant hit a bug, and must be restarted. Its log has the details.".to_owned();
                shared
                    .cluster_view
                    .send_modify(|cluster_view| cluster_view.freshness = cluster_view.freshness.lost(problem, now()));
                return changes.announce(Topic::Reach);
            };
            (after.picture, mirror) = rebuilt;
            shared.losses().extend(mirror.take_losses());
        }
        shared.cluster_view.send_replace(after.clone());
        changes.announce_all(topics(&before, &after));
        asks.into_iter().for_each(|ask| _ = ask.send(()));

        let dropped: Vec<String> = gone(&before.picture, &after.picture).map(|table| table.raw_name().into()).collect();
        // Without ZooKeeper, or after losing it, a drop that is noticed now can be long past.
        if !dropped.is_empty() && before.freshness.is_current() {
            _ = store.record_sightings(&after.cluster, &dropped).await;
        }
        let has_other_tables = !dropped.is_empty() || before.picture.tables.len() != after.picture.tables.len();
        if after.freshness.is_current() && (has_other_tables || !has_been_current) {
            let names = Vec::from_iter(after.picture.tables.iter().map(|table| &table.name));
            let missing = store.replace_watched_tables(&cluster, &names).await.unwrap_or_else(|error| {
                tracing::warn!(cluster, "Its tables could not be recorded. {error}");
                Vec::new()
            });
            // The mirror itself notices every later drop.
            if !std::mem::replace(&mut has_been_current, true) {
                shared.losses().extend(missing.into_iter().map(|table| Loss::unwatched_drop(table, now())));
            }
        }
    }
}

fn gone<'a>(before: &'a Picture, after: &'a Picture) -> impl Iterator<Item = &'a decant_plan::picture::Table> {
    before.tables.iter().map(|table| &**table).filter(|table| after.table(&table.name).is_none())
}

fn topics<'a>(before: &'a ClusterView, after: &'a ClusterView) -> Vec<Topic<'a>> {
    let cluster = &*after.cluster;
    let old = &*before.picture;
    let new = &*after.picture;
    let mut topics = Vec::new();
    if (before.freshness.state, &before.freshness.problem) != (after.freshness.state, &after.freshness.problem) {
        topics.push(Topic::Reach);
    }
    if after.freshness.state == Reach::Polled && before.freshness.as_of != after.freshness.as_of {
        topics.push(Topic::Polled(cluster));
    }
    if !Arc::ptr_eq(&before.picture, &after.picture) {
        let rebuilt =
            new.tables.iter().filter(|table| old.table(&table.name).is_none_or(|old| !Arc::ptr_eq(old, table)));
        let tables = rebuilt.map(|table| &**table).chain(gone(old, new)).map(|table| &table.name);
        let jobs = new.pinot_jobs.iter().filter(|job| !old.pinot_jobs.contains(job)).flat_map(|job| &job.table);
        topics.extend(tables.chain(jobs).map(|table| Topic::Table(cluster, table)));
        topics.push(Topic::Cluster(cluster));
    }
    topics
}
