//! Says whether instances are safe to stop. It asks servers and brokers whether the replicas in ZooKeeper really serve.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use decant_pinot::Pinot;
use decant_plan::{
    checks::instances::{
        TablesOn,
        stop::{self, StopReport, Witness},
    },
    model::{
        Pulse, Role, TableConfig,
        replica_groups::{ReplicaGroups, routing_record},
    },
    picture::{Picture, Segments, Table},
    seen::Seen,
};
use futures::{FutureExt, StreamExt, future::join_all, stream};

use super::{Group, brokers};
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
            return Err(Error::Invalid(format!("Name from 1 to {MOST_SERVERS} instances.")));
        }
        let watcher = self.watcher(cluster).await?;
        let (_, report) = assess_stop(&watcher, &typed).await?;
        Ok(report)
    }
}

/// `typed` are ids of any role, however they were spelled. Also returns the picture that was judged.
pub(crate) async fn assess_stop(watcher: &Watcher, typed: &[&str]) -> Result<(Arc<Picture>, StopReport)> {
    let picture = watcher.look(Fresh::States).await?.picture;
    let mut servers = Vec::new();
    for id in typed {
        servers.push(picture.instance(id).map_err(Error::NotFound)?.id.clone());
    }
    servers.sort();
    servers.dedup();
    let names: Vec<String> =
        TablesOn::servers(&picture, &servers).known.iter().map(|(table, _)| table.name.clone()).collect();
    let picture = watcher.look(Fresh::NewRecords(&names)).await?.picture;

    let pinot = watcher.pinot();
    let tables = TablesOn::servers(&picture, &servers);
    let mut witness = Witness::default();
    ask_servers(&pinot, &picture, &tables.enabled(), &mut witness).await;
    if let Err(unread) = ask_brokers(&pinot, &tables, &servers, &mut witness).await {
        witness.doubts.push(format!("Routing cannot be read. {unread}"));
    }
    Group { watcher, ids: &servers }.ask_consumers(&picture, &mut witness).await;
    ask_other_roles(&pinot, &picture, &servers, &mut witness).await;
    match replica_groups(watcher, &tables, TableConfig::needs_a_whole_group).await {
        Ok(groups) => witness.replica_groups = groups,
        Err(error) => witness.doubts.push(format!("The replica groups cannot be read. {error}")),
    }
    let report = stop::judge(&picture, &servers, &witness, now());
    Ok((picture, report))
}

/// Those by which brokers route the `wanted` tables, by table.
pub(crate) async fn replica_groups(
    watcher: &Watcher,
    tables: &TablesOn<'_>,
    wanted: fn(&TableConfig) -> bool,
) -> Result<BTreeMap<String, ReplicaGroups>> {
    let mut all = BTreeMap::new();
    for (table, _) in tables.enabled() {
        if table.config.as_deref().is_ok_and(wanted) {
            let groups =
                watcher.pinot().replica_groups_of(watcher.helix_name().await?, &routing_record(&table.name)).await?;
            all.extend(groups.map(|groups| (table.name.clone(), groups)));
        }
    }
    Ok(all)
}

/// A broker or a controller stands in for another only if it is ready.
async fn ask_other_roles(pinot: &Pinot, picture: &Picture, stopping: &[String], witness: &mut Witness) {
    for role in [Role::Broker, Role::Controller] {
        if stopping.iter().all(|id| Role::of(id) != role) {
            continue;
        }
        let live = Vec::from_iter(picture.of_role(role).filter(|instance| instance.live));
        let answers = join_all(live.iter().map(|instance| pinot.is_ready(instance))).await;
        if !answers.is_empty() && answers.iter().all(Result::is_err) {
            let noun = role.noun();
            witness
                .doubts
                .push(format!("Decant reaches no {noun}'s own port, so a crash in the last 30 s would not show."));
            continue;
        }
        let unready = live.iter().zip(answers).filter(|(_, is_ready)| *is_ready != Ok(true));
        witness.absent.extend(unready.map(|(instance, _)| (instance.id.clone(), "is not ready")));
    }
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
        let doubt = "Decant reaches no server's admin port, so a crash in the last 30 s would not show. \
                     The cluster's connection test says why.";
        witness.doubts.push(doubt.to_owned());
    }
}

async fn ask_brokers(pinot: &Pinot, tables: &TablesOn<'_>, stopping: &[String], witness: &mut Witness) -> Seen<()> {
    for tables in brokers::by_tenant(tables)? {
        let mut unseen = all_serving(&tables);
        unseen.retain(|id| !witness.absent.contains_key(*id) && !stopping.contains(id));
        let mut never_picked = unseen.clone();
        for (table, segments) in &tables {
            let sought: BTreeSet<String> = serving(segments).filter(|id| unseen.contains(id)).cloned().collect();
            if sought.is_empty() {
                continue;
            }
            let brokers = brokers::picks(pinot, table, &sought).await?;
            unseen.retain(|id| !sought.contains(*id) || brokers.iter().any(|picks| picks.rules_out(id)));
            never_picked.retain(|id| !brokers.iter().any(|picks| picks.servers.contains(*id)));
        }
        witness.unconfirmed.extend(never_picked.difference(&unseen).map(|id| (*id).clone()));
        witness.absent.extend(unseen.into_iter().map(|id| (id.clone(), "gets no queries from some broker")));
    }
    Ok(())
}
