//! The addresses in the settings, as people type them.

use std::{
    net::{IpAddr, SocketAddr, ToSocketAddrs},
    str::FromStr,
};

use decant_plan::address::{http_address, tidy};
use ipnet::IpNet;

const DEFAULT_LISTEN: &str = "127.0.0.1:7878";

/// Where people reach the console.
#[derive(Debug, Clone, PartialEq)]
pub struct PublicUrl {
    pub origin: String,
    /// Empty, or a path without a trailing slash.
    pub prefix: String,
}

impl PublicUrl {
    pub fn of(listen: SocketAddr, tls: bool) -> Self {
        let host =
            if listen.ip().is_unspecified() { format!("localhost:{}", listen.port()) } else { listen.to_string() };
        Self { origin: format!("{}://{host}", if tls { "https" } else { "http" }), prefix: String::new() }
    }
}

impl FromStr for PublicUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let url = http_address(text).map_err(|error| format!("The public URL: {error}"))?.url;
        let (origin, prefix) = url.split_at(url.match_indices('/').nth(2).map_or(url.len(), |(at, _)| at));
        if prefix.contains("//") || !prefix.chars().all(|c| c.is_ascii_alphanumeric() || "/-_.".contains(c)) {
            return Err(
                "The path of the public URL can hold only letters, digits, - _ and dots, such as /decant.".into()
            );
        }
        Ok(Self { origin: origin.to_owned(), prefix: prefix.to_owned() })
    }
}

/// A port alone is on loopback.
pub fn listen(text: Option<&str>) -> Result<SocketAddr, String> {
    let text = tidy(text.unwrap_or(DEFAULT_LISTEN));
    let text = text.split_once("://").map_or(text, |(_, rest)| rest).trim_end_matches('/');
    let address = match (text.trim_start_matches(':').parse::<u16>(), text.to_ascii_lowercase()) {
        (Ok(port), _) => Some(SocketAddr::from(([127, 0, 0, 1], port))),
        (_, text) if text.starts_with("localhost:") => text.to_socket_addrs().ok().and_then(Iterator::min),
        (_, text) => text.parse().ok(),
    };
    address.ok_or_else(|| format!("{text:?} is not an IP address with a port. Write it like {DEFAULT_LISTEN}."))
}

pub fn network(text: &str) -> Result<IpNet, String> {
    let network = tidy(text).parse().or_else(|_| tidy(text).parse::<IpAddr>().map(IpNet::from));
    network.map_err(|_| format!("trusted_proxies: {text:?} is not an IP address or a range such as 10.0.0.0/8."))
}
