//! Opens a session with a cluster's ZooKeeper. Decant only ever reads there.

use std::time::Duration;

use decant_plan::address::ZOOKEEPER_TLS;
use zookeeper_client::{Client, Error, TlsOptions};

use crate::{Pinot, PinotError, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A silent server is noticed after two fifths of this.
const SESSION_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone, Default)]
pub struct ZooKeeperAccess {
    /// In the form that `decant_plan::address` gives.
    pub address: String,
    /// A user and a password for digest authentication.
    pub digest: Option<(String, String)>,
    /// A client certificate and its private key, as PEM.
    pub identity_pem: Option<String>,
}

impl ZooKeeperAccess {
    pub(crate) fn failure(&self, error: Error) -> PinotError {
        let origin = format!("ZooKeeper at {}", self.address);
        let cause = match error {
            Error::NoAuth | Error::AuthFailed => {
                return PinotError::Unusable(format!("{origin} refuses Decant. Give a digest login that may read."));
            }
            Error::Unimplemented => {
                return PinotError::Unusable(format!("{origin} is older than 3.6, which Decant needs for watching."));
            }
            Error::NoHosts if self.address.starts_with(ZOOKEEPER_TLS) => {
                "no server completed a TLS handshake, so check the port, the CA and the client certificate".to_owned()
            }
            Error::NoHosts => "no server accepts a connection".to_owned(),
            Error::Timeout => "it timed out".to_owned(),
            Error::ConnectionLoss | Error::SessionExpired | Error::ClientClosed => "the connection was lost".to_owned(),
            other => other.to_string(),
        };
        PinotError::Unreachable { origin, cause }
    }

    fn tls(&self, ca_pem: Option<&str>) -> Result<TlsOptions> {
        // The Kafka client brings a second provider of cryptography, and with two, rustls must be told which to use.
        _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let unusable = |text: &str| PinotError::Unusable(text.to_owned());
        let options = ca_pem.and_then(|pem| TlsOptions::new().with_pem_ca(pem).ok());
        let options = options.ok_or_else(|| unusable("ZooKeeper over TLS needs its authority's CA certificate."))?;
        let Some(pem) = &self.identity_pem else { return Ok(options) };
        options
            .with_pem_identity(pem, pem)
            .map_err(|_| unusable("The client certificate must be PEM text with a certificate and its private key."))
    }
}

impl Pinot {
    pub fn has_zookeeper(&self) -> bool {
        self.connection.zookeeper.is_some()
    }

    /// A client whose root is the cluster of that name.
    pub(crate) async fn zookeeper(&self, helix_name: &str) -> Result<(Client, &ZooKeeperAccess)> {
        let access = self.connection.zookeeper.as_ref();
        let access = access.ok_or_else(|| PinotError::Unusable("No ZooKeeper address is set.".to_owned()))?;
        Ok((access.connect(self.connection.ca_pem.as_deref(), helix_name).await?, access))
    }
}

impl ZooKeeperAccess {
    pub(crate) async fn connect(&self, ca_pem: Option<&str>, helix_name: &str) -> Result<Client> {
        let mut connector = Client::connector().with_fail_eagerly().with_session_timeout(SESSION_TIMEOUT);
        if let Some((user, password)) = &self.digest {
            connector = connector.with_auth("digest", format!("{user}:{password}").as_bytes());
        }
        let secure = self.address.strip_prefix(ZOOKEEPER_TLS);
        if secure.is_some() {
            connector = connector.with_tls(self.tls(ca_pem)?);
        }
        let root = format!("{}/{helix_name}", secure.unwrap_or(&self.address));
        let open = async {
            let client = match secure {
                Some(_) => connector.secure_connect(&root).await?,
                None => connector.connect(&root).await?,
            };
            client.get_data("/IDEALSTATES").await.map(|_| client)
        };
        match tokio::time::timeout(CONNECT_TIMEOUT, open).await.unwrap_or(Err(Error::Timeout)) {
            Ok(client) => Ok(client),
            Err(Error::NoNode) => Err(PinotError::Unusable(format!(
                "ZooKeeper at {} has no cluster called {helix_name}. Add the path from the controller's controller.zk.str.",
                self.address
            ))),
            Err(error) => Err(self.failure(error)),
        }
    }
}
