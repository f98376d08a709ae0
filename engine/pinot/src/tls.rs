//! What the TLS clients share.

/// The Kafka client brings a second provider of cryptography, and with two, rustls must be told which to use.
pub(crate) fn choose_provider() {
    // It fails only if it has been done already.
    _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
}
