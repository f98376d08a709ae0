//! Puts TLS, with certificates from a private authority, in front of any plain port.

use std::sync::Arc;

use rcgen::{CertificateParams, CertifiedIssuer, KeyPair};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{TlsAcceptor, rustls};

pub struct Tls {
    pub address: String,
    /// The authority's certificate, as PEM.
    pub authority: String,
    /// A client certificate with its key, as PEM.
    pub identity: String,
}

impl Tls {
    pub async fn before(upstream: &str, demands_identity: bool) -> Self {
        let mut authority = CertificateParams::default();
        authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        authority.distinguished_name.push(rcgen::DnType::CommonName, "Lab authority");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let issue = |name: &str| {
            let key = KeyPair::generate().unwrap();
            (CertificateParams::new([name.to_owned()]).unwrap().signed_by(&key, &authority).unwrap(), key)
        };
        let (certificate, key) = issue("127.0.0.1");
        let client = issue("decant");

        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let mut trusted = rustls::RootCertStore::empty();
        trusted.add(authority.der().clone()).unwrap();
        let clients = rustls::server::WebPkiClientVerifier::builder_with_provider(trusted.into(), provider.clone());
        let clients = if demands_identity { clients } else { clients.allow_unauthenticated() };
        let config = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(clients.build().unwrap())
            .with_single_cert(vec![certificate.into()], key.into());
        let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));

        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let upstream = upstream.to_owned();
        let address = listener.local_addr().unwrap().to_string();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let handshake = acceptor.accept(client);
                let upstream = upstream.clone();
                tokio::spawn(async move {
                    tokio::io::copy_bidirectional(&mut handshake.await?, &mut TcpStream::connect(upstream).await?).await
                });
            }
        });
        Self { address, authority: authority.pem(), identity: client.0.pem() + &client.1.serialize_pem() }
    }
}
