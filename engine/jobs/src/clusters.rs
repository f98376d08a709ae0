//! The registry of clusters and their credentials.

use std::sync::Arc;

use decant_pinot::{Authorization, Connection, Pinot, probe::Report};
use decant_plan::{
    address::{http_address, tidy, zookeeper_address},
    receipt::Outcome,
    words,
};
use serde::{Deserialize, Serialize};

use crate::{Engine, Error, JobFilter, KEY_VARIABLE, Result};

const MAX_NAME_LENGTH: usize = 40;
const MAX_CONTROLLERS: usize = 16;

/// A registered cluster. It holds no secret.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cluster {
    pub name: String,
    pub controllers: Vec<String>,
    pub broker: Option<String>,
    pub zookeeper: Option<String>,
    pub credentials: Option<Credentials>,
    pub ca_pem: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Credentials {
    /// With a user, the secret is a password for basic authentication. Without, it is a bearer token.
    pub user: Option<String>,
    /// The environment variable that holds the secret. Absent when it is stored, encrypted.
    pub variable: Option<String>,
}

/// A cluster as somebody typed it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ClusterInput {
    pub name: String,
    /// Each may hold several addresses, parted by commas or spaces.
    pub controllers: Vec<String>,
    pub broker: Option<String>,
    pub zookeeper: Option<String>,
    pub user: Option<String>,
    pub secret: Option<Secret>,
    pub ca_pem: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Secret {
    Value(String),
    /// The name of an environment variable of the console's process.
    Variable(String),
    /// The one that is stored for this cluster already.
    Stored,
}

fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(tidy).filter(|text| !text.is_empty())
}

impl ClusterInput {
    /// The cluster in its proper form, and where its secret comes from.
    fn resolve(&self) -> Result<(Cluster, Option<Secret>), String> {
        let name = tidy(&self.name);
        let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        if name.is_empty() || name.len() > MAX_NAME_LENGTH || !plain {
            return Err(format!(
                "Name the cluster with 1 to {MAX_NAME_LENGTH} letters, digits, - or _, such as prod-east."
            ));
        }
        let pasted = self
            .controllers
            .iter()
            .flat_map(|text| text.split([',', ' ', '\t', '\n']))
            .filter(|text| !tidy(text).is_empty());
        let controllers =
            pasted.map(http_address).collect::<Result<Vec<_>, _>>().map_err(|error| format!("Controller: {error}"))?;
        if !(1..=MAX_CONTROLLERS).contains(&controllers.len()) {
            return Err(format!("Give 1 to {MAX_CONTROLLERS} controller addresses, such as pinot-controller:9000."));
        }
        let (user, secret) = match controllers.iter().find_map(|address| address.login.clone()) {
            Some((user, password)) if self.secret.is_none() => (Some(user), Some(Secret::Value(password))),
            _ => (given(&self.user).map(str::to_owned), self.secret.clone()),
        };
        let variable = match &secret {
            None if user.is_some() => return Err("Give that user's password too.".to_owned()),
            Some(Secret::Variable(name)) => Some(tidy(name).trim_matches(['$', '{', '}']).to_owned()),
            _ => None,
        };
        let cluster = Cluster {
            name: name.to_owned(),
            controllers: controllers.into_iter().map(|address| address.url).collect(),
            broker: given(&self.broker)
                .map(http_address)
                .transpose()
                .map_err(|error| format!("Broker: {error}"))?
                .map(|a| a.url),
            zookeeper: given(&self.zookeeper).map(zookeeper_address).transpose()?,
            credentials: secret.is_some().then_some(Credentials { user, variable }),
            ca_pem: given(&self.ca_pem).map(|pem| format!("{}\n", pem.replace('\r', ""))),
        };
        if cluster.ca_pem.as_ref().is_some_and(|pem| pem.contains("PRIVATE KEY")) {
            return Err("That holds a private key. Give only the authority's certificate.".to_owned());
        }
        Ok((cluster, secret))
    }
}

impl Cluster {
    fn client(&self, stored: Option<String>) -> Result<Pinot> {
        let authorization =
            self.credentials.as_ref().map(|credentials| credentials.authorization(stored)).transpose()?;
        let Self { controllers, broker, zookeeper, ca_pem, .. } = self.clone();
        let connection = Connection { controllers, broker, zookeeper, authorization, ca_pem };
        Pinot::new(connection).map_err(|error| Error::Invalid(error.to_string()))
    }
}

impl Credentials {
    fn authorization(&self, stored: Option<String>) -> Result<Authorization> {
        let secret = match &self.variable {
            Some(name) => from_environment(name)?,
            None => stored.ok_or_else(|| Error::Invalid("Give the password or token.".to_owned()))?,
        };
        if let Some(user) = self.user.clone() {
            // Spaces can be part of a password, but the end of its line is not.
            return Ok(Authorization::Basic { user, password: secret.trim_end_matches(['\r', '\n']).to_owned() });
        }
        let token = tidy(&secret);
        let token = token
            .split_once(' ')
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map_or(token, |(_, rest)| rest.trim());
        if token.is_empty() || !token.chars().all(|c| c.is_ascii_graphic()) {
            return Err(Error::Invalid(
                "A token is one word of ASCII text. For a password, give its user too.".to_owned(),
            ));
        }
        Ok(Authorization::Bearer(token.to_owned()))
    }
}

fn from_environment(name: &str) -> Result<String> {
    let plain = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    // The name is not quoted back, in case somebody put the secret itself there.
    let value = (plain && name != KEY_VARIABLE).then(|| std::env::var(name).ok()).flatten();
    value.ok_or_else(|| {
        Error::Invalid(
            "The credential's environment variable is not set for `decant serve`. Set it, and restart.".to_owned(),
        )
    })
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
        if let Some(client) = self.clients().get(name) {
            return Ok(client.clone());
        }
        let cluster = self.cluster(name).await?;
        let client = Arc::new(cluster.client(self.stored_secret(name).await?)?);
        Ok(self.clients().entry(cluster.name).or_insert(client).clone())
    }

    fn clients(&self) -> std::sync::MutexGuard<'_, std::collections::HashMap<String, Arc<Pinot>>> {
        self.clients.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    async fn stored_secret(&self, name: &str) -> Result<Option<String>> {
        self.store.cluster_secret(name).await?.map(|sealed| self.vault.unseal(sealed)).transpose()
    }

    async fn resolve(&self, input: &ClusterInput) -> Result<(Cluster, Option<String>)> {
        let (cluster, secret) = input.resolve().map_err(Error::Invalid)?;
        let secret = match secret {
            Some(Secret::Value(secret)) => Some(secret),
            Some(Secret::Stored) => {
                let old = self.cluster(&cluster.name).await?;
                let known = |url: &String| old.controllers.contains(url) || old.broker.as_ref() == Some(url);
                // Otherwise an edit could send a stored secret to any address.
                if !cluster.controllers.iter().chain(&cluster.broker).all(known) {
                    return Err(Error::Invalid(
                        "The addresses have changed, so enter the password or token again.".to_owned(),
                    ));
                }
                self.stored_secret(&cluster.name).await?
            }
            _ => None,
        };
        Ok((cluster, secret))
    }

    pub async fn test_cluster(&self, input: &ClusterInput) -> Result<Report> {
        let (cluster, secret) = self.resolve(input).await?;
        Ok(cluster.client(secret)?.probe().await)
    }

    pub async fn probe_cluster(&self, name: &str) -> Result<Report> {
        Ok(self.pinot(name).await?.probe().await)
    }

    /// Tests the connection, and saves the cluster if it can be read. `replace` allows the name to exist.
    pub async fn save_cluster(&self, input: &ClusterInput, replace: bool) -> Result<(Cluster, Report)> {
        let (mut cluster, secret) = self.resolve(input).await?;
        match self.cluster(&cluster.name).await {
            Ok(old) if replace => cluster.name = old.name,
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
        self.store.save_cluster(&cluster, secret.map(|secret| self.vault.seal(&secret)).transpose()?).await?;
        self.clients().insert(cluster.name.clone(), Arc::new(client));
        Ok((cluster, report))
    }

    /// Forgets a cluster and its credentials. Its jobs stay in the history.
    pub async fn remove_cluster(&self, name: &str) -> Result<()> {
        let name = self.cluster(name).await?.name;
        let jobs = self.jobs(&JobFilter { cluster: Some(name.clone()), ..JobFilter::default() }).await?;
        if let Some(job) = jobs.iter().find(|job| job.state.is_open()) {
            return Err(Error::Blocked(format!("Job {} is using {name}. Let it finish, or cancel it.", job.id)));
        }
        self.store.remove_cluster(&name).await?;
        self.clients().remove(&name);
        Ok(())
    }

    /// Lists a cluster's tables, and notes that they existed now.
    pub async fn table_names(&self, cluster: &str) -> Result<Vec<String>> {
        let names = self.pinot(cluster).await?.tables().await?;
        self.store.record_sightings(cluster, &names).await?;
        Ok(names)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn input(controllers: &str) -> ClusterInput {
        ClusterInput { name: " prod ".to_owned(), controllers: vec![controllers.to_owned()], ..ClusterInput::default() }
    }

    #[test]
    fn a_login_in_a_pasted_address_becomes_credentials() {
        let (cluster, secret) = input("ann:hunter2@a:9000/#/tables, b:9000/\r\n").resolve().unwrap();
        assert_eq!(cluster.controllers, ["http://a:9000", "http://b:9000"]);
        assert_eq!(cluster.credentials, Some(Credentials { user: Some("ann".to_owned()), variable: None }));
        assert!(matches!(secret, Some(Secret::Value(password)) if password == "hunter2"));
    }

    #[test]
    fn mistakes_are_named() {
        let error = |input: ClusterInput| input.resolve().err().unwrap();
        assert!(error(ClusterInput { name: "a/b".into(), ..input("a") }).starts_with("Name the cluster"));
        assert!(error(input(" ")).contains("controller addresses"));
        assert!(error(ClusterInput { user: Some("ann".into()), ..input("a") }).contains("password"));
        assert!(
            error(ClusterInput { ca_pem: Some("-----BEGIN PRIVATE KEY-----".into()), ..input("a") })
                .contains("private key")
        );
    }

    #[test]
    fn a_token_may_be_pasted_with_its_scheme_but_cannot_add_a_header() {
        let bearer = |token: &str| Credentials { user: None, variable: None }.authorization(Some(token.to_owned()));
        assert!(matches!(bearer(" Bearer abc.def\n"), Ok(Authorization::Bearer(token)) if token == "abc.def"));
        assert!(bearer("abc\r\nHost: other").is_err());
    }
}
