//! Shows that each controller and broker belongs to the one cluster that a connection is for.

use std::{
    collections::{HashMap, HashSet},
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::{
    Pinot, PinotError, Result,
    http::{Request, parse},
};

/// An address can come to lead elsewhere, so it is asked again after this long.
const TRUSTED_FOR: Duration = Duration::from_secs(300);
const TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Default)]
pub(crate) struct Membership(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// That of the first controller that was accepted.
    identity: Option<Identity>,
    controllers: HashMap<String, Instant>,
    broker_ids: HashSet<String>,
}

#[derive(Clone)]
struct Identity {
    name: String,
    /// When its root was made in ZooKeeper. Most clusters keep Pinot's default name, so that alone says little.
    created: Option<i64>,
}

impl Identity {
    fn contradicts(&self, other: &Self) -> bool {
        self.name != other.name || self.created.zip(other.created).is_some_and(|(one, other)| one != other)
    }
}

impl Membership {
    fn known(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Pinot {
    pub(crate) async fn require_own_controller(&self, base: &str) -> Result<()> {
        let has_peers = self.connection.controllers.len() > 1;
        let saved_name = self.connection.helix_name.as_ref();
        let is_trusted = self.membership.known().controllers.get(base).is_some_and(|at| at.elapsed() < TRUSTED_FOR);
        if is_trusted || (!has_peers && saved_name.is_none()) {
            return Ok(());
        }
        let found = match self.identity_at(base, has_peers).await {
            // The call that follows says more about credentials than this one could.
            Err(error) if matches!(error.status(), Some(401 | 403)) => return Ok(()),
            found => found?,
        };
        let mut known = self.membership.known();
        let saved = saved_name.map(|name| Identity { name: name.clone(), created: None });
        if known.identity.iter().chain(&saved).any(|wanted| wanted.contradicts(&found)) {
            return Err(PinotError::Stranger(format!(
                "{base} is a controller of another cluster, which is called {}. Correct the addresses, and save them.",
                found.name
            )));
        }
        known.identity.get_or_insert(found);
        known.controllers.insert(base.to_owned(), Instant::now());
        Ok(())
    }

    async fn identity_at(&self, base: &str, with_creation: bool) -> Result<Identity> {
        let info = self.read_at(base, Request::get(&["cluster", "info"]).timeout(TIMEOUT)).await?;
        let name = info["clusterName"].as_str().unwrap_or_default().to_owned();
        if !with_creation {
            return Ok(Identity { name, created: None });
        }
        let created = match self.read_at(base, Request::get(&["zk", "stat"]).query("path", format!("/{name}"))).await {
            Ok(stat) => stat["ctime"].as_i64(),
            Err(error) if error.status() == Some(403) => None,
            Err(error) => return Err(error),
        };
        Ok(Identity { name, created })
    }

    /// `id` is what the broker calls itself in a reply. Brokers before Pinot 1.0 do not say.
    pub(crate) async fn require_own_broker(&self, base: &str, id: Option<&str>) -> Result<()> {
        let Some(id) = id.filter(|id| !self.membership.known().broker_ids.contains(*id)) else { return Ok(()) };
        let listed: Value = self.fetch(Request::get(&["instances"])).await?;
        if !listed["instances"].as_array().is_some_and(|ids| ids.contains(&id.into())) {
            return Err(PinotError::Stranger(format!(
                "{base} is {id}, a broker of another cluster. Give one of this cluster's, or none."
            )));
        }
        self.membership.known().broker_ids.insert(id.to_owned());
        Ok(())
    }

    /// For the test of a connection, when there may be no table to ask about.
    pub(crate) async fn test_broker(&self, base: &str) -> Result<()> {
        let request = Request::post(&["query", "sql"]).only_reads().json(json!({"sql": "SELECT 1"}));
        self.require_own_broker(base, self.read_at(base, request).await?["brokerId"].as_str()).await
    }

    async fn read_at(&self, base: &str, request: Request) -> Result<Value> {
        parse(&request, self.send_to(base, &request).await?).await
    }
}
