//! Looks for the signs that the new server has taken over.

use std::collections::BTreeSet;

use decant_pinot::Pinot;
use decant_plan::{
    picture::{Picture, Position},
    receipt::Check,
    replace::ready::Signs,
    seen::{Seen, Unread},
};

use super::stop::{routed_tables, routing_calls};
use crate::{Result, watcher::Watcher};

/// Offsets are read a moment apart, so a consumer this near counts as level.
const NEAR_ENOUGH: u64 = 1000;

/// For each set of brokers, whether each picks the server.
pub(super) async fn picks(pinot: &Pinot, picture: &Picture, server: &str) -> Seen<Vec<bool>> {
    let (own, mut tenants, mut picks) = ([server.to_owned()], BTreeSet::new(), Vec::new());
    for (table, segments) in routed_tables(picture, &own) {
        let holds = (0..segments.len()).any(|at| {
            segments
                .layout()
                .replicas(at)
                .iter()
                .any(|own| own.state.is_up() && segments.layout().server(*own) == server)
        });
        if holds && tenants.insert(table.config.as_ref().map_or("", |config| config.tenant("broker"))) {
            let brokers = pinot.routing(&table.name, &own.clone().into(), routing_calls(table)).await?;
            picks.extend(brokers.iter().map(|picked| picked.contains(server)));
        }
    }
    Ok(picks)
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
        let lags = |own: &&&Position| {
            let peers = peers.iter().filter(|peer| peer.partition == own.partition).filter_map(|peer| peer.offset);
            peers.chain(own.latest).min().zip(own.offset).is_some_and(|(goal, offset)| offset + NEAR_ENOUGH < goal)
        };
        behind.extend(own.iter().filter(lags).map(|own| format!("partition {} of {}", own.partition, table.name)));
        behind.extend(((own.len() as u64) < load.consuming).then(|| table.name.clone()));
    }
    Ok(behind)
}

pub(super) async fn look(watcher: &Watcher, server: &str, old_session: Option<&str>) -> Result<Vec<Check>> {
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
