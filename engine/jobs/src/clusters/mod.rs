//! The registry of clusters and their credentials.

mod client;
mod declared;
mod input;
mod mode;
mod variable;

use std::sync::Arc;

use decant_pinot::{Pinot, probe::Report};
use decant_plan::{address::tidy, receipt::Outcome, words};
pub(crate) use input::is_name;
pub use input::{ClusterInput, Secret};
pub use mode::Mode;
pub(crate) use mode::acting_for;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::input::Secrets;
use crate::{Caller, Engine, Error, JobFilter, Result, Topic, watcher::Watcher};

/// A registered cluster. It holds no secret.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Cluster {
    pub name: String,
    pub controllers: Vec<String>,
    pub broker: Option<String>,
    pub zookeeper: Option<String>,
    pub credentials: Option<Credentials>,
    pub ca_pem: Option<String>,
    /// Its secret is a client certificate with its key, for Pinot.
    #[serde(default)]
    pub identity: Option<Credentials>,
    pub zookeeper_login: Option<Credentials>,
    /// Its secret is a client certificate with its key, for ZooKeeper.
    pub zookeeper_identity: Option<Credentials>,
    /// Its name in ZooKeeper. Keeping it lets the picture load while no controller answers.
    pub helix_name: Option<String>,
    #[serde(default)]
    pub mode: Mode,
    /// It comes from the settings, and can be changed only there.
    #[serde(default)]
    pub declared: bool,
}

impl Cluster {
    fn described(&self) -> String {
        format!("{} at {}, {}", self.name, self.controllers.join(", "), self.mode.label())
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Credentials {
    /// With a user, the secret is a password for basic authentication. Without, it is a bearer token.
    pub user: Option<String>,
    /// The environment variable that holds the secret. Absent when it is stored, encrypted.
    pub variable: Option<String>,
}

impl Engine {
    pub async fn clusters(&self) -> Result<Vec<Cluster>> {
        self.store.clusters().await
    }

    /// Finds a cluster, whatever the case of the name.
    pub async fn cluster(&self, name: &str) -> Result<Cluster> {
        let all = self.clusters().await?;
        all.iter().find(|cluster| cluster.name.eq_ignore_ascii_case(tidy(name))).cloned().ok_or_else(|| {
            let known = words::list(all.iter().map(|cluster| &cluster.name));
            Error::NotFound(format!("No cluster is called {name:?}. Registered: {known}."))
        })
    }

    pub(crate) async fn pinot(&self, name: &str) -> Result<Arc<Pinot>> {
        Ok(self.watcher(name).await?.pinot())
    }

    pub(crate) async fn watcher(&self, name: &str) -> Result<Arc<Watcher>> {
        if let Some(watcher) = self.watchers().get(name) {
            return Ok(watcher.clone());
        }
        let cluster = self.cluster(name).await?;
        let client = cluster.client(self.stored_secrets(&cluster.name).await?)?;
        Ok(self.watchers().entry(cluster.name.clone()).or_insert_with(|| self.watch(&cluster, client)).clone())
    }

    /// Jobs get their clients only from watchers, so all their writes pass the gate.
    fn watch(&self, cluster: &Cluster, client: Pinot) -> Arc<Watcher> {
        let gate = mode::Gate { store: self.store.clone(), cluster: cluster.name.clone() };
        Arc::new(Watcher::start(self, cluster, client.behind_gate(Arc::new(gate))))
    }

    async fn stored_secrets(&self, name: &str) -> Result<Secrets> {
        Ok(self
            .store
            .cluster_secret(name)
            .await?
            .map(|sealed| self.vault.unseal(sealed))
            .transpose()?
            .unwrap_or_default())
    }

    async fn resolve(&self, input: &ClusterInput) -> Result<(Cluster, Secrets)> {
        let (cluster, given) = input.resolve().map_err(Error::Invalid)?;
        let all = [&given.pinot, &given.pinot_identity, &given.zookeeper, &given.zookeeper_identity];
        let keeps = all.iter().any(|one| matches!(one, Some(Secret::Stored)));
        let (old, stored) = match keeps {
            true => (self.cluster(&cluster.name).await?, self.stored_secrets(&cluster.name).await?),
            false => Default::default(),
        };
        // Otherwise an edit could send a stored secret to any address.
        let value = |given, stored, same_addresses: bool| match given {
            Some(Secret::Value(secret)) => Ok(Some(secret)),
            Some(Secret::Stored) if same_addresses => Ok(stored),
            Some(Secret::Stored) => {
                Err(Error::Invalid("An address has changed, so enter its secret again.".to_owned()))
            }
            _ => Ok(None),
        };
        let known = |url: &String| old.controllers.contains(url) || old.broker.as_ref() == Some(url);
        let same_pinot = cluster.controllers.iter().chain(&cluster.broker).all(known);
        let same_zookeeper = cluster.zookeeper == old.zookeeper;
        let secrets = Secrets {
            pinot: value(given.pinot, stored.pinot, same_pinot)?,
            pinot_identity: value(given.pinot_identity, stored.pinot_identity, same_pinot)?,
            zookeeper: value(given.zookeeper, stored.zookeeper, same_zookeeper)?,
            zookeeper_identity: value(given.zookeeper_identity, stored.zookeeper_identity, same_zookeeper)?,
        };
        Ok((cluster, secrets))
    }

    pub async fn test_cluster(&self, caller: &Caller, input: &ClusterInput) -> Result<Report> {
        caller.require_admin()?;
        let (cluster, secret) = self.resolve(input).await?;
        Ok(cluster.client(secret)?.probe().await)
    }

    pub async fn probe_cluster(&self, name: &str) -> Result<Report> {
        Ok(self.pinot(name).await?.probe().await)
    }

    /// Tests the connection, and saves the cluster if it can be read. `replace` allows the name to exist.
    pub async fn save_cluster(
        &self,
        caller: &Caller,
        input: &ClusterInput,
        replace: bool,
    ) -> Result<(Cluster, Report)> {
        caller.require_admin()?;
        let (mut cluster, secret) = self.resolve(input).await?;
        match self.editable_cluster(&cluster.name).await {
            Ok(old) if replace && input.mode.is_some_and(|mode| mode != old.mode) => {
                return Err(Error::Invalid("Change a cluster's mode apart from its connection.".to_owned()));
            }
            Ok(old) if replace => (cluster.name, cluster.mode) = (old.name, old.mode),
            Ok(old) => {
                return Err(Error::Invalid(format!(
                    "A cluster is called {} already. Choose another name, or edit it.",
                    old.name
                )));
            }
            Err(Error::NotFound(_)) => {}
            Err(error) => return Err(error),
        }
        let client = cluster.client(secret.clone())?;
        let report = client.probe().await;
        if !report.usable {
            let failures =
                report.lines.iter().filter(|line| line.outcome == Outcome::Failed).map(|line| line.detail.as_str());
            return Err(Error::Failed(format!(
                "{} was not saved. {}",
                cluster.name,
                failures.collect::<Vec<_>>().join(" ")
            )));
        }
        cluster.helix_name = client.helix_name().await.ok();
        self.store.save_cluster(&cluster, Some(self.vault.seal(&secret)?)).await?;
        self.watchers().insert(cluster.name.clone(), self.watch(&cluster, cluster.client(secret)?));
        self.changes.announce(Topic::Reach);
        self.record_setting(caller, &cluster.name, &format!("Connected {}", cluster.described())).await?;
        Ok((cluster, report))
    }

    /// Forgets a cluster and its credentials. Its jobs stay in the history.
    pub async fn remove_cluster(&self, caller: &Caller, name: &str) -> Result<()> {
        caller.require_admin()?;
        let name = self.editable_cluster(name).await?.name;
        let jobs = self.jobs(&JobFilter { cluster: Some(name.clone()), ..JobFilter::default() }).await?;
        if let Some(job) = jobs.iter().find(|job| job.state.is_open()) {
            return Err(Error::Blocked(format!("Job {} is using {name}. Let it finish, or cancel it.", job.id)));
        }
        self.store.remove_cluster(&name).await?;
        self.watchers().remove(&name);
        self.forget_incidents(&name).await?;
        self.changes.announce(Topic::Reach);
        self.record_setting(caller, &name, &format!("Removed {name}")).await
    }

    /// Lists a cluster's tables, and notes that they existed now.
    pub async fn table_names(&self, cluster: &str) -> Result<Vec<String>> {
        let names = self.pinot(cluster).await?.tables().await?;
        self.store.record_sightings(cluster, &names).await?;
        Ok(names)
    }
}
