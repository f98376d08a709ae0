//! A cluster as somebody typed it, and its proper form.

use decant_plan::{
    address::{http_address, tidy, zookeeper_address},
    typed::given,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Cluster, Credentials, Mode};

const MAX_NAME_LENGTH: usize = 40;
const MAX_CONTROLLERS: usize = 16;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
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
    /// A client certificate with its private key, as PEM, for the roles of Pinot that ask for one.
    pub identity: Option<Secret>,
    /// For ZooKeeper's digest authentication.
    pub zookeeper_user: Option<String>,
    pub zookeeper_secret: Option<Secret>,
    /// A client certificate with its private key, as PEM, for ZooKeeper over TLS.
    pub zookeeper_identity: Option<Secret>,
    pub mode: Option<Mode>,
}

/// A cluster's secrets: where each comes from, or their values.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Secrets<T = String> {
    pub pinot: Option<T>,
    pub zookeeper: Option<T>,
    #[serde(rename = "identity")]
    pub zookeeper_identity: Option<T>,
    pub pinot_identity: Option<T>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Secret {
    Value(String),
    /// The name of an environment variable of the console's process.
    Variable(String),
    /// The one that is stored for this cluster already.
    Stored,
}

pub(crate) fn is_name(name: &str) -> bool {
    (1..=MAX_NAME_LENGTH).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}

fn credentials(user: Option<String>, secret: &Option<Secret>) -> Result<Option<Credentials>, String> {
    let variable = match (secret, &user) {
        (None, Some(user)) => return Err(format!("Give the password of {user} too.")),
        (Some(Secret::Variable(name)), _) => Some(tidy(name).trim_matches(['$', '{', '}']).to_owned()),
        _ => None,
    };
    variable.as_deref().map(super::variable::require_not_own).transpose()?;
    Ok(secret.is_some().then_some(Credentials { user, variable }))
}

impl ClusterInput {
    /// The cluster in its proper form, and where its secrets come from.
    pub(super) fn resolve(&self) -> Result<(Cluster, Secrets<Secret>), String> {
        let name = tidy(&self.name);
        if !is_name(name) {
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
        let zookeeper_user = given(&self.zookeeper_user).map(str::to_owned);
        if self.zookeeper_secret.is_some() && zookeeper_user.is_none() {
            return Err("Give the ZooKeeper user with its password.".to_owned());
        }
        let cluster = Cluster {
            name: name.to_owned(),
            controllers: controllers.into_iter().map(|address| address.url).collect(),
            broker: given(&self.broker)
                .map(http_address)
                .transpose()
                .map_err(|error| format!("Broker: {error}"))?
                .map(|a| a.url),
            zookeeper: given(&self.zookeeper).map(zookeeper_address).transpose()?,
            credentials: credentials(user, &secret)?,
            identity: credentials(None, &self.identity)?,
            zookeeper_login: credentials(zookeeper_user, &self.zookeeper_secret)?,
            zookeeper_identity: credentials(None, &self.zookeeper_identity)?,
            helix_name: None,
            mode: self.mode.unwrap_or_default(),
            declared: false,
            ca_pem: given(&self.ca_pem).map(|pem| format!("{}\n", pem.replace('\r', ""))),
        };
        if cluster.ca_pem.as_ref().is_some_and(|pem| pem.contains("PRIVATE KEY")) {
            return Err("That holds a private key. Give only the authority's certificate.".to_owned());
        }
        let zookeeper = self.zookeeper_secret.clone();
        let zookeeper_identity = self.zookeeper_identity.clone();
        let pinot_identity = self.identity.clone();
        Ok((cluster, Secrets { pinot: secret, zookeeper, zookeeper_identity, pinot_identity }))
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
        assert!(matches!(secret.pinot, Some(Secret::Value(password)) if password == "hunter2"));
    }

    #[test]
    fn a_stored_identity_stays_that_for_zookeeper() {
        let stored: Secrets = serde_json::from_str(r#"{"pinot": null, "zookeeper": null, "identity": "pem"}"#).unwrap();
        assert_eq!((stored.zookeeper_identity.as_deref(), stored.pinot_identity), (Some("pem"), None));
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
}
