//! What servers and controllers say about their disks and settings, kept so that many pages share one round of questions.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use decant_plan::{
    model::{Instance, ServerFacts},
    picture::Picture,
    seen::Seen,
};
use futures::{StreamExt, stream};
use tokio::{sync::Mutex, time::Instant};

use super::Watcher;

const SERVERS_AT_ONCE: usize = 128;
const SETTINGS_KEPT_FOR: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(super) struct Cache {
    servers: Mutex<HashMap<String, (Instant, ServerFacts)>>,
    relocator: Mutex<Option<(Instant, Seen<Option<i64>>)>>,
}

impl Watcher {
    pub(crate) async fn relocator_period(&self) -> Seen<Option<i64>> {
        let mut known = self.server_facts.relocator.lock().await;
        match known.as_ref().filter(|(at, _)| at.elapsed() < SETTINGS_KEPT_FOR) {
            Some((_, period)) => period.clone(),
            None => {
                known.insert((Instant::now(), self.shared.pinot.relocator_period().await.map_err(Into::into))).1.clone()
            }
        }
    }
    /// Of the live servers that are `wanted`.
    pub(crate) async fn server_facts(
        &self,
        picture: &Picture,
        max_age: Duration,
        wanted: impl Fn(&Instance) -> bool,
    ) -> BTreeMap<String, ServerFacts> {
        let pinot = &*self.shared.pinot;
        let mut known = self.server_facts.servers.lock().await;
        let servers: Vec<&Instance> = picture.servers().filter(|server| server.live && wanted(server)).collect();
        let ask = async |server: &Instance| {
            let (disk, directories) = tokio::join!(pinot.disk(server), pinot.directories(server));
            (server.id.clone(), (Instant::now(), ServerFacts { disk, directories }))
        };
        let outdated =
            servers.iter().filter(|server| known.get(&server.id).is_none_or(|(at, _)| at.elapsed() > max_age));
        let asks: Vec<_> = outdated.map(|server| ask(server)).collect();
        known.extend(stream::iter(asks).buffer_unordered(SERVERS_AT_ONCE).collect::<Vec<_>>().await);
        servers.iter().filter_map(|server| Some((server.id.clone(), known.get(&server.id)?.1.clone()))).collect()
    }
}
