//! Sets up the HTTP client: whom it trusts, and which certificate it shows.

use std::time::Duration;

use reqwest::{Certificate, Client, Identity, redirect::Policy};

use crate::{Connection, PinotError, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const BAD_AUTHORITY: &str = "The CA certificate must be PEM text that starts with -----BEGIN CERTIFICATE-----.";
const BAD_IDENTITY: &str =
    "The client certificate must be PEM text with a certificate and its own private key, which has no passphrase.";

pub(crate) fn build(connection: &Connection) -> Result<Client> {
    let unusable = |text: &str| PinotError::Unusable(text.to_owned());
    // Following a redirect could carry credentials to an address that is not the cluster's.
    let mut client = Client::builder().connect_timeout(CONNECT_TIMEOUT).redirect(Policy::none());
    if let Some(pem) = &connection.ca_pem {
        let authorities = Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|found| !found.is_empty());
        client = client.tls_certs_merge(authorities.ok_or_else(|| unusable(BAD_AUTHORITY))?);
    }
    if let Some(pem) = &connection.identity_pem {
        client = client.identity(Identity::from_pem(pem.as_bytes()).map_err(|_| unusable(BAD_IDENTITY))?);
    }
    client.build().map_err(|error| match (&connection.ca_pem, &connection.identity_pem) {
        (Some(_), Some(_)) => unusable(&format!("{BAD_IDENTITY} {BAD_AUTHORITY}")),
        (Some(_), None) => unusable(BAD_AUTHORITY),
        (None, Some(_)) => unusable(BAD_IDENTITY),
        (None, None) => unusable(&format!("TLS cannot be set up ({error}). Install the system's CA certificates.")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_that_is_not_pem_is_refused_and_not_quoted() {
        let nonsense = || Some("hunter2".to_owned());
        let error = |connection| build(&connection).unwrap_err().to_string();
        assert_eq!(error(Connection { ca_pem: nonsense(), ..Connection::default() }), BAD_AUTHORITY);
        assert_eq!(error(Connection { identity_pem: nonsense(), ..Connection::default() }), BAD_IDENTITY);
    }
}
