//! Looks for the signs that the new server has taken over.

use std::collections::BTreeMap;

use decant_pinot::Pinot;
use decant_plan::{
    checks::instances::ready::Signs,
    picture::{Picture, Position},
    receipt::Check,
    seen::{Seen, Unread},
};

use super::stop::{rotates, routed_tables, routing_calls};
use crate::{Result, watcher::Watcher};

/// Offsets are read a moment apart, so a consumer this near counts as level.
const NEAR_ENOUGH: u64 = 1000;

/// A table can leave a server unpicked, for example when lineage hides its segments there.
const TABLES_TO_TRY: usize = 5;

/// For each broker of each tenant that the server serves, whether it picks the server.
pub(crate) async fn picks(pinot: &Pinot, picture: &Picture, server: &str) -> Seen<Vec<bool>> {
    let (own, mut tenants) = ([server.to_owned()], BTreeMap::<_, (usize, Vec<bool>)>::new());
    for (table, _) in routed_tables(picture, &own).into_iter().filter(|(table, _)| rotates(table)) {
        let (tried, picks) =
            tenants.entry(table.config.as_ref().map_or("", |config| config.tenant("broker"))).or_default();
        if *tried == 0 || (*tried < TABLES_TO_TRY && picks.contains(&false)) {
            let brokers = pinot.routing(&table.name, &own.clone().into(), routing_calls(table)).await?;
            let found = Vec::from_iter(brokers.iter().map(|picked| picked.contains(server)));
            if *tried == 0 || found.contains(&true) {
                *picks = found;
            }
            *tried += 1;
        }
    }
    Ok(tenants.into_values().flat_map(|(_, picks)| picks).collect())
}

async fn behind(pinot: &Pinot, picture: &Picture, server: &str) -> Seen<Vec<String>> {
    let mut behind = Vec::new();
    for (table, load) in picture.holdings(server).filter(|(table, load)| load.consuming > 0 && table.consumes()) {
        let holders =
            table.segments.iter().flat_map(|own| own.layout().servers()).filter_map(|id| picture.instances.get(id));
        let positions = pinot
            .positions(&table.name, &*table.config.clone()?, holders.filter(|own| own.live).cloned().collect())
            .await?;
        let (own, peers): (Vec<&Position>, Vec<_>) = positions.iter().partition(|position| position.server == server);
        for own in &own {
            let peers = peers.iter().filter(|peer| peer.partition == own.partition).filter_map(|peer| peer.offset);
            let unmeasured = || Unread::because(format!("The offsets of {} cannot be compared.", table.name));
            let (goal, offset) = peers.chain(own.latest).min().zip(own.offset).ok_or_else(unmeasured)?;
            behind.extend(
                (offset + NEAR_ENOUGH < goal).then(|| format!("partition {} of {}", own.partition, table.name)),
            );
        }
        behind.extend(((own.len() as u64) < load.consuming).then(|| table.name.clone()));
    }
    Ok(behind)
}

pub(crate) async fn look(watcher: &Watcher, server: &str, old_session: Option<&str>) -> Result<Vec<Check>> {
    let (pinot, helix_name) = (&watcher.pinot(), watcher.helix_name().await?);
    // The session comes first, so that everything after it is the new process's doing.
    let session = pinot.session(helix_name, server).await.map_err(Unread::from);
    let picture = &watcher.look_afresh().await?.picture;
    let ready = match picture.instances.get(server) {
        Some(instance) => pinot.is_ready(instance).await,
        None => None,
    };
    let (messages, picks, behind) =
        tokio::join!(pinot.messages(helix_name, server), picks(pinot, picture, server), behind(pinot, picture, server));
    let (ready, routed) = (
        ready.ok_or_else(|| Unread::because("Its admin port does not answer.")),
        picks.map(|all| !all.contains(&false)),
    );
    Ok(Signs { picture, server, old_session, session, ready, messages: messages.map_err(Unread::from), routed, behind }
        .checks())
}
