//! Makes a cluster's client from its settings and its secrets.

use decant_pinot::{Authorization, Connection, Pinot, ZooKeeperAccess};
use decant_plan::address::tidy;

use super::{Cluster, Credentials, input::Secrets, variable};
use crate::{Error, Result};

impl Cluster {
    pub(super) fn client(&self, stored: Secrets) -> Result<Pinot> {
        let authorization = self.credentials.as_ref().map(|login| login.authorization(stored.pinot)).transpose()?;
        let digest =
            match self.zookeeper_login.as_ref().map(|login| login.authorization(stored.zookeeper)).transpose()? {
                Some(Authorization::Basic { user, password }) => Some((user, password)),
                _ => None,
            };
        let identity_pem =
            self.zookeeper_identity.as_ref().map(|login| login.secret(stored.zookeeper_identity)).transpose()?;
        let Self { controllers, broker, zookeeper, ca_pem, helix_name, .. } = self.clone();
        let zookeeper = zookeeper.map(|address| ZooKeeperAccess { address, digest, identity_pem });
        let identity_pem = self.identity.as_ref().map(|login| login.secret(stored.pinot_identity)).transpose()?;
        let connection = Connection { controllers, broker, zookeeper, authorization, ca_pem, identity_pem, helix_name };
        Pinot::new(connection).map_err(|error| Error::Invalid(error.to_string()))
    }
}

impl Credentials {
    fn secret(&self, stored: Option<String>) -> Result<String> {
        match &self.variable {
            Some(name) => variable::read(name).map_err(Error::Invalid),
            None => stored.ok_or_else(|| Error::Invalid("Give the password or token.".to_owned())),
        }
    }

    fn authorization(&self, stored: Option<String>) -> Result<Authorization> {
        let secret = self.secret(stored)?;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_may_be_pasted_with_its_scheme_but_cannot_add_a_header() {
        let bearer = |token: &str| Credentials { user: None, variable: None }.authorization(Some(token.to_owned()));
        assert!(matches!(bearer(" Bearer abc.def\n"), Ok(Authorization::Bearer(token)) if token == "abc.def"));
        assert!(bearer("abc\r\nHost: other").is_err());
    }
}
