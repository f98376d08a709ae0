//! A stream's TLS and SASL settings, for Decant's own Kafka client.

use std::{io::Read, sync::Arc};

use regex_lite::Regex;
use rskafka::client::{ClientBuilder, Credentials, SaslConfig};
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use serde_json::Value;

use super::setting;

const MAX_STORE_BYTES: u64 = 1 << 20;

pub(super) fn apply(mut builder: ClientBuilder, stream: &Value, ca_pem: Option<&str>) -> Result<ClientBuilder, String> {
    let protocol = setting(stream, "security.protocol")?.unwrap_or_default().to_ascii_uppercase();
    if protocol.starts_with("SASL_") {
        builder = builder.sasl_config(sasl(stream)?);
    }
    if protocol.ends_with("SSL") {
        builder = builder.tls_config(Arc::new(tls(stream, ca_pem)?));
    }
    Ok(builder)
}

fn jaas_option(jaas: &str, name: &str) -> Option<String> {
    let pattern = format!(r#"(?:^|\s){name}\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;]+))"#);
    let found = Regex::new(&pattern).ok()?.captures(jaas)?;
    let value = found.iter().skip(1).flatten().next()?.as_str();
    Some(Regex::new(r"\\(.)").ok()?.replace_all(value, "$1").into_owned())
}

fn sasl(stream: &Value) -> Result<SaslConfig, String> {
    let mechanism = setting(stream, "sasl.mechanism")?.unwrap_or("GSSAPI").to_ascii_uppercase();
    let with: fn(Credentials) -> SaslConfig = match mechanism.as_str() {
        "PLAIN" => SaslConfig::Plain,
        "SCRAM-SHA-256" => SaslConfig::ScramSha256,
        "SCRAM-SHA-512" => SaslConfig::ScramSha512,
        _ => return Err(format!("Decant signs in to Kafka with PLAIN or SCRAM, and not with {mechanism}")),
    };
    let jaas = setting(stream, "sasl.jaas.config")?.unwrap_or_default();
    let login = jaas_option(jaas, "username").zip(jaas_option(jaas, "password"));
    let (user, password) = login.ok_or("The table's config holds no login for Kafka")?;
    Ok(with(Credentials::new(user, password)))
}

/// The store's file is meant for Pinot's hosts. It counts if the console's host has it too, as PEM.
fn store(stream: &Value, key: &str) -> Option<String> {
    let path = setting(stream, key).ok()?.filter(|path| std::path::Path::new(path).is_file())?;
    std::io::read_to_string(std::fs::File::open(path).ok()?.take(MAX_STORE_BYTES)).ok()
}

fn tls(stream: &Value, ca_pem: Option<&str>) -> Result<ClientConfig, String> {
    let inline = |key: &str| setting(stream, key).ok().flatten().map(str::to_owned);
    // Pinot's own keys hold the body of a PEM block.
    let wrapped = |key: &str, label: &str| {
        inline(key).map(|body| format!("-----BEGIN {label}-----\n{body}\n-----END {label}-----"))
    };
    let joined = |parts: &[Option<String>]| parts.iter().flatten().map(|part| format!("{part}\n")).collect::<String>();
    let authorities = joined(&[
        ca_pem.map(str::to_owned),
        inline("ssl.truststore.certificates"),
        store(stream, "ssl.truststore.location"),
        wrapped("stream.kafka.ssl.server.certificate", "CERTIFICATE"),
    ]);
    let identity = joined(&[
        inline("ssl.keystore.certificate.chain"),
        inline("ssl.keystore.key"),
        store(stream, "ssl.keystore.location"),
        wrapped("stream.kafka.ssl.client.certificate", "CERTIFICATE"),
        wrapped("stream.kafka.ssl.client.key", "PRIVATE KEY"),
    ]);
    let certificates = |pem: &str| Vec::from_iter(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten());
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(
        rustls_native_certs::load_native_certs().certs.into_iter().chain(certificates(&authorities)),
    );
    let builder = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
    let builder =
        builder.with_safe_default_protocol_versions().map_err(|error| error.to_string())?.with_root_certificates(roots);
    match PrivateKeyDer::from_pem_slice(identity.as_bytes()) {
        Ok(key) => builder
            .with_client_auth_cert(certificates(&identity), key)
            .map_err(|_| "The client certificate for Kafka does not fit its key".to_owned()),
        Err(_) => Ok(builder.with_no_client_auth()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_is_read_in_each_of_jaas_quotings() {
        let jaas = r#"a.Module required username = 'ann' user_x="no" password="p\"w; d";"#;
        assert_eq!(
            [jaas_option(jaas, "username").unwrap(), jaas_option(jaas, "password").unwrap()],
            ["ann", "p\"w; d"]
        );
        assert_eq!(jaas_option("m required username=bob;", "username").unwrap(), "bob");
        assert_eq!(jaas_option(decant_plan::secrets::MASK, "password"), None);
    }
}
