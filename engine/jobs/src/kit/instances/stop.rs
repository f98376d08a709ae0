//! Asks servers and brokers too whether the replicas that ZooKeeper lists really serve.

use std::collections::{BTreeMap, BTreeSet};

use decant_pinot::Pinot;
use decant_plan::{
    checks::instances::stop::{self, StopReport, Witness, tables_on},
    model::Pulse,
    picture::{Picture, Segments, Table},
};
use futures::{StreamExt, future::BoxFuture, stream};

use crate::{Engine, Error, Result, now, watcher::Watcher};

const SERVERS_AT_ONCE: usize = 128;
const MOST_SERVERS: usize = 1000;

/// Enough to see every replica, whichever way a broker rotates among them.
pub(super) fn routing_calls(table: &Table) -> usize {
    4 * table.config.as_ref().map_or(3, |config| config.replication(table.kind)).clamp(1, 10) as usize + 4
}

/// The enabled tables of these servers, smallest first, since a routing table is as large as its table.
pub(super) fn routed_tables<'a>(picture: &'a Picture, servers: &'a [String]) -> Vec<(&'a Table, &'a Segments)> {
    let mut tables = Vec::from_iter(tables_on(picture, servers).filter(|(_, segments)| segments.ideal.enabled));
    tables.sort_by_key(|(_, segments)| segments.len());
    tables
}

pub(super) fn rotates(table: &Table) -> bool {
    !table.config.as_ref().is_ok_and(|config| config.routes_to_fixed_replica())
}

fn serving(segments: &Segments) -> impl Iterator<Item = &String> {
    segments.layout().servers().iter().zip(&segments.shares).filter(|(_, share)| share.serving > 0).map(|(id, _)| id)
}

async fn witness(pinot: &Pinot, picture: &Picture, servers: &[String]) -> Witness {
    let (tables, mut witness) = (routed_tables(picture, servers), Witness::default());
    let holders = BTreeSet::from_iter(tables.iter().flat_map(|(_, segments)| serving(segments)));
    let asks = holders
        .iter()
        .filter_map(|id| picture.instances.get(*id))
        .map(|server| -> BoxFuture<_> { Box::pin(async move { (server.id.clone(), pinot.pulse(server).await) }) });
    let pulses: BTreeMap<_, _> = stream::iter(Vec::from_iter(asks)).buffer_unordered(SERVERS_AT_ONCE).collect().await;
    let is_reachable = pulses.values().flatten().any(|pulse| *pulse == Pulse::Answers);
    if is_reachable {
        let silent = pulses.into_iter().filter(|(_, pulse)| *pulse != Some(Pulse::Answers));
        witness.absent.extend(silent.map(|(id, _)| (id, "does not answer")));
    } else if !pulses.is_empty() {
        witness
            .doubts
            .push("Decant reaches no server's admin port, so a crash in the last 30 s would not show.".to_owned());
    }

    let tables = Vec::from_iter(tables.into_iter().filter(|(table, _)| rotates(table)));
    let peers = tables.iter().flat_map(|(_, segments)| serving(segments));
    let mut unseen = BTreeSet::from_iter(peers.filter(|id| !witness.absent.contains_key(*id) && !servers.contains(id)));
    for (table, segments) in tables {
        let sought = BTreeSet::from_iter(serving(segments).filter(|id| unseen.contains(id)).cloned());
        if sought.is_empty() {
            continue;
        }
        match pinot.routing(&table.name, &sought, routing_calls(table)).await {
            Ok(brokers) => unseen.retain(|id| !brokers.iter().all(|picked| picked.contains(*id))),
            Err(error) => {
                witness.doubts.push(format!("Routing cannot be read. {error}"));
                return witness;
            }
        }
    }
    witness.absent.extend(unseen.into_iter().map(|id| (id.clone(), "gets no queries from some broker")));
    witness
}

/// `typed` are servers' ids, however they were spelled.
pub(crate) async fn look(watcher: &Watcher, typed: &[String]) -> Result<(std::sync::Arc<Picture>, StopReport)> {
    let picture = watcher.look_afresh().await?.picture;
    let named = typed.iter().map(|id| picture.server(id).map(|server| server.id.clone()).map_err(Error::NotFound));
    let servers = Vec::from_iter(named.collect::<Result<BTreeSet<_>>>()?);
    let tables = Vec::from_iter(tables_on(&picture, &servers).map(|(table, _)| table.name.clone()));
    let picture = watcher.look_closely(&tables).await?.picture;
    let report = stop::judge(&picture, &servers, &witness(&watcher.pinot(), &picture, &servers).await, now());
    Ok((picture, report))
}

impl Engine {
    /// `servers` are ids, separated by commas or spaces.
    pub async fn safe_to_stop(&self, cluster: &str, servers: &str) -> Result<StopReport> {
        let typed = Vec::from_iter(servers.split([',', ' ', '\n']).filter(|id| !id.is_empty()).map(str::to_owned));
        if !(1..=MOST_SERVERS).contains(&typed.len()) {
            return Err(Error::Invalid(format!("Name from 1 to {MOST_SERVERS} servers.")));
        }
        Ok(look(&*self.watcher(cluster).await?, &typed).await?.1)
    }
}
