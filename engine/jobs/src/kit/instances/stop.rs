//! Says whether servers are safe to stop. It asks servers and brokers whether the replicas in ZooKeeper really serve.

use std::{collections::BTreeSet, sync::Arc};

use decant_pinot::Pinot;
use decant_plan::{
    checks::instances::{
        TablesOn,
        stop::{self, StopReport, Witness},
    },
    model::Pulse,
    picture::{Picture, Segments, Table},
};
use futures::{FutureExt, StreamExt, stream};

use super::brokers;
use crate::{
    Engine, Error, Result, now,
    watcher::{Fresh, Watcher},
};

const SERVERS_AT_ONCE: usize = 128;
const MOST_SERVERS: usize = 1000;

impl Engine {
    /// `servers` are ids, separated by commas or spaces.
    pub async fn safe_to_stop(&self, cluster: &str, servers: &str) -> Result<StopReport> {
        let typed: Vec<&str> = servers.split([',', ' ', '\n']).filter(|id| !id.is_empty()).collect();
        if !(1..=MOST_SERVERS).contains(&typed.len()) {
            return Err(Error::Invalid(format!("Name from 1 to {MOST_SERVERS} servers.")));
        }
        let watcher = self.watcher(cluster).await?;
        let (_, report) = assess_stop(&watcher, &typed).await?;
        Ok(report)
    }
}

/// `typed` are servers' ids, however they were spelled. Also returns the picture that was judged.
pub(crate) async fn assess_stop(watcher: &Watcher, typed: &[&str]) -> Result<(Arc<Picture>, StopReport)> {
    let picture = watcher.look(Fresh::States).await?.picture;
    let mut servers = Vec::new();
    for id in typed {
        servers.push(picture.server(id).map_err(Error::NotFound)?.id.clone());
    }
    servers.sort();
    servers.dedup();
    let names: Vec<String> =
        TablesOn::servers(&picture, &servers).known.iter().map(|(table, _)| table.name.clone()).collect();
    let picture = watcher.look(Fresh::NewRecords(&names)).await?.picture;

    let pinot = watcher.pinot();
    let tables = TablesOn::servers(&picture, &servers).enabled();
    let mut witness = Witness::default();
    ask_servers(&pinot, &picture, &tables, &mut witness).await;
    ask_brokers(&pinot, &tables, &servers, &mut witness).await;
    let report = stop::judge(&picture, &servers, &witness, now());
    Ok((picture, report))
}

fn serving(segments: &Segments) -> impl Iterator<Item = &String> {
    segments.layout().servers().iter().zip(&segments.shares).filter(|(_, share)| share.serving > 0).map(|(id, _)| id)
}

fn all_serving<'a>(tables: &[(&Table, &'a Segments)]) -> BTreeSet<&'a String> {
    tables.iter().flat_map(|(_, segments)| serving(segments)).collect()
}

async fn ask_servers(pinot: &Pinot, picture: &Picture, tables: &[(&Table, &Segments)], witness: &mut Witness) {
    let mut asks = Vec::new();
    for server in all_serving(tables).into_iter().filter_map(|id| picture.instances.get(id)) {
        asks.push(async move { (server.id.clone(), pinot.pulse(server).await == Some(Pulse::Answers)) }.boxed());
    }
    let answers: Vec<(String, bool)> = stream::iter(asks).buffer_unordered(SERVERS_AT_ONCE).collect().await;
    if answers.iter().any(|(_, has_answered)| *has_answered) {
        let silent = answers.into_iter().filter(|(_, has_answered)| !has_answered);
        witness.absent.extend(silent.map(|(id, _)| (id, "does not answer")));
    } else if !answers.is_empty() {
        let doubt = "Decant reaches no server's admin port, so a crash in the last 30 s would not show.";
        witness.doubts.push(doubt.to_owned());
    }
}

async fn ask_brokers(pinot: &Pinot, tables: &[(&Table, &Segments)], stopping: &[String], witness: &mut Witness) {
    let mut unseen = all_serving(tables);
    unseen.retain(|id| !witness.absent.contains_key(*id) && !stopping.contains(id));
    for (table, segments) in tables {
        let sought: BTreeSet<String> = serving(segments).filter(|id| unseen.contains(id)).cloned().collect();
        if sought.is_empty() {
            continue;
        }
        match brokers::picks(pinot, table, &sought).await {
            Ok(brokers) => unseen.retain(|id| !brokers.iter().all(|picked| picked.contains(*id))),
            Err(unread) => {
                witness.doubts.push(format!("Routing cannot be read. {unread}"));
                return;
            }
        }
    }
    witness.absent.extend(unseen.into_iter().map(|id| (id.clone(), "gets no queries from some broker")));
}
