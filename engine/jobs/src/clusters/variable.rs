//! The environment variables that a cluster's secret may come from.
//!
//! Whoever registers a cluster chooses the address that its secret goes to, so it must not be one of Decant's own.
//! No message quotes a name, in case somebody put the secret itself there.

/// Decant's settings, key and tokens, and the credentials of its object stores.
const OWN_PREFIXES: [&str; 4] = ["DECANT_", "AWS_", "GOOGLE_", "AZURE_"];
/// A proxy's address may hold a password. The last is the secret of an Azure managed identity.
const OWN_NAMES: [&str; 4] = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "IDENTITY_HEADER"];

pub(super) fn require_not_own(name: &str) -> Result<(), String> {
    let name = name.to_ascii_uppercase();
    if OWN_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) || OWN_NAMES.contains(&name.as_str()) {
        return Err(format!(
            "A cluster's secret cannot come from a variable of Decant's own: one that starts with {}, or is {}. \
             Put it in another, such as PINOT_PASSWORD.",
            OWN_PREFIXES.join(", "),
            OWN_NAMES.join(", ")
        ));
    }
    Ok(())
}

/// The rule is applied here too, since an earlier release may have stored the name.
pub(super) fn read(name: &str) -> Result<String, String> {
    require_not_own(name)?;
    let is_plain = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let value = is_plain.then(|| std::env::var(name).ok()).flatten();
    value.ok_or_else(|| {
        "The credential's environment variable is not set for `decant serve`. Set it, and restart.".to_owned()
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Cluster, ClusterInput, Credentials, Secret};

    const REFUSAL: &str = "a variable of Decant's own";

    #[test]
    fn no_secret_of_a_cluster_can_name_a_variable_of_decants_own_in_any_spelling() {
        let names = [
            "DECANT_SECRET_KEY",
            " ${DECANT_OIDC__CLIENT_SECRET} ",
            "\"$DECANT_WEBHOOKS__CHAT__URL\"",
            "DECANT_oidc__client_secret",
            "DECANT_TOKEN",
            "AWS_SECRET_ACCESS_KEY",
            "GOOGLE_SERVICE_ACCOUNT_KEY",
            "AZURE_STORAGE_ACCOUNT_KEY",
            "https_proxy",
        ];
        let plain = ClusterInput { name: "a".into(), controllers: vec!["127.0.0.1:1".into()], ..Default::default() };
        for name in names {
            let secret = || Some(Secret::Variable(name.to_owned()));
            for input in [
                ClusterInput { secret: secret(), ..plain.clone() },
                ClusterInput { zookeeper_user: Some("ann".into()), zookeeper_secret: secret(), ..plain.clone() },
                ClusterInput { zookeeper_identity: secret(), ..plain.clone() },
            ] {
                assert!(input.resolve().is_err_and(|why| why.contains(REFUSAL)), "{name}");
            }
        }
    }

    #[test]
    fn a_stored_name_is_refused_too_and_another_is_read() {
        let credentials = Some(Credentials { user: None, variable: Some("DECANT_TOKEN".to_owned()) });
        let stored = Cluster { credentials, ..Cluster::default() };
        assert!(stored.client(Default::default()).is_err_and(|error| error.to_string().contains(REFUSAL)));
        assert_eq!(read("PATH").ok(), std::env::var("PATH").ok());
    }
}
