//! HTTP clients for what is not a cluster: a console, the identity provider and webhooks.

use std::{error::Error, net::IpAddr, time::Duration};

use axum::http::uri::Authority;

/// It follows no redirect, so what it sends goes only to `url`.
pub fn client(url: &str, agent: &str, timeout: Duration) -> reqwest::Result<reqwest::Client> {
    builder(url, agent, timeout).build()
}

pub fn builder(url: &str, agent: &str, timeout: Duration) -> reqwest::ClientBuilder {
    let client = reqwest::Client::builder().user_agent(agent).redirect(reqwest::redirect::Policy::none());
    let client = client.connect_timeout(Duration::from_secs(5)).timeout(timeout);
    if leads_to_loopback(url) { client.no_proxy() } else { client }
}

pub const AGENT: &str = concat!("decant/", env!("CARGO_PKG_VERSION"));

pub fn leads_to_loopback(url: &str) -> bool {
    url.split('/').nth(2).is_some_and(is_loopback)
}

pub fn is_loopback(host: &str) -> bool {
    let Some(authority) = host.parse::<Authority>().ok().filter(|_| !host.contains('@')) else { return false };
    let name = authority.host();
    name.eq_ignore_ascii_case("localhost")
        || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

/// The innermost cause, which says what happened and holds no URL.
pub fn cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), cause)
}

#[cfg(test)]
mod tests {
    use super::is_loopback;

    #[test]
    fn a_name_that_only_begins_like_loopback_is_not() {
        assert!(["localhost:7878", "LocalHost", "127.0.0.1:1", "[::1]:7878"].into_iter().all(is_loopback));
        let others =
            ["other.example", "localhost.other.example", "127.0.0.1.other.example", "a@localhost", "0.0.0.0", ""];
        assert!(!others.into_iter().any(is_loopback));
    }
}
