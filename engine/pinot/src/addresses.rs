//! Where an instance's HTTP interface is, by the fields of its config in ZooKeeper.

use decant_plan::model::{Role, integer};
use serde_json::Value;

use crate::{Pinot, Result};

const DEFAULT_ADMIN_PORT: i64 = 8097;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scheme {
    Plain,
    Tls,
}

/// An instance may listen both ways. `preferred` then decides.
pub(crate) fn instance_url(id: &str, fields: &Value, preferred: Scheme) -> Option<String> {
    let host = fields["HELIX_HOST"].as_str()?;
    let host = ["Server_", "Broker_", "Controller_"].iter().find_map(|role| host.strip_prefix(role)).unwrap_or(host);
    let port = |key: &str| integer(&fields[key]).filter(|port| *port > 0);
    let (plain, tls) = match Role::of(id) {
        Role::Server => (port("adminPort"), port("adminHttpsPort")),
        // The first port is that of the first listener, whichever kind that is.
        _ => (port("HELIX_PORT").filter(|first| Some(*first) != port("PINOT_TLS_PORT")), port("PINOT_TLS_PORT")),
    };
    let (scheme, port) = match (plain, tls) {
        (None, Some(tls)) => ("https", tls),
        (Some(_), Some(tls)) if preferred == Scheme::Tls => ("https", tls),
        (Some(plain), _) => ("http", plain),
        (None, None) if Role::of(id) == Role::Server => ("http", DEFAULT_ADMIN_PORT),
        (None, None) => return None,
    };
    let is_ipv6 = host.parse::<std::net::Ipv6Addr>().is_ok();
    Some(if is_ipv6 { format!("{scheme}://[{host}]:{port}") } else { format!("{scheme}://{host}:{port}") })
}

impl Pinot {
    /// How the controllers are reached. Without TLS there, Decant may lack the authority of the other certificates.
    pub(crate) fn scheme(&self) -> Scheme {
        let has_tls = self.connection.controllers.iter().any(|url| url.starts_with("https:"));
        if has_tls { Scheme::Tls } else { Scheme::Plain }
    }

    /// `GET /instances/{id}` would leave out the TLS ports.
    pub(crate) async fn advertised_url(&self, id: &str) -> Result<Option<String>> {
        let helix_name = match &self.connection.helix_name {
            Some(name) => name.clone(),
            None => self.helix_name().await?,
        };
        let config = self.json_znode(&format!("/{helix_name}/CONFIGS/PARTICIPANT/{id}")).await?;
        Ok(config.and_then(|config| instance_url(id, &config["simpleFields"], self.scheme())))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Beside a plain controller, and beside one with TLS.
    fn urls(id: &str, mut fields: Value) -> [String; 2] {
        fields["HELIX_HOST"] = json!("Server_h");
        fields["HELIX_PORT"] = json!("7");
        [Scheme::Plain, Scheme::Tls].map(|preferred| instance_url(id, &fields, preferred).unwrap())
    }

    #[test]
    fn a_servers_address_follows_its_admin_ports() {
        assert_eq!(urls("s", json!({})), ["http://h:8097"; 2]);
        assert_eq!(urls("s", json!({"adminPort": "1"})), ["http://h:1"; 2]);
        assert_eq!(urls("s", json!({"adminPort": -1, "adminHttpsPort": "2"})), ["https://h:2"; 2]);
        assert_eq!(urls("s", json!({"adminPort": "1", "adminHttpsPort": "2"})), ["http://h:1", "https://h:2"]);
    }

    #[test]
    fn a_brokers_scheme_is_its_own() {
        assert_eq!(urls("Broker_b", json!({})), ["http://h:7"; 2]);
        assert_eq!(urls("Broker_b", json!({"PINOT_TLS_PORT": "7"})), ["https://h:7"; 2]);
        assert_eq!(urls("Broker_b", json!({"PINOT_TLS_PORT": "8"})), ["http://h:7", "https://h:8"]);
    }

    #[test]
    fn an_ipv6_host_gets_its_brackets() {
        let fields = json!({"HELIX_HOST": "::1", "adminPort": "1"});
        assert_eq!(instance_url("s", &fields, Scheme::Plain).unwrap(), "http://[::1]:1");
    }
}
