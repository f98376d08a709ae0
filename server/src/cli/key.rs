//! Finds the key of a console that the same user runs on this host, and `decant key`, which prints it.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use decant_app::paths;
use reqwest::Url;
use serde_json::{Value, json};

use super::{Client, Exit, Failure, output};
use crate::key_file::KeyFolder;

/// The one address on this host at which `url` may be given a key.
pub fn own_address(url: &str) -> Option<SocketAddr> {
    let url = Url::parse(url).ok()?;
    let at = |ip: IpAddr| url.port_or_known_default().map(|port| SocketAddr::new(ip, port));
    match url.host_str()? {
        // It stands for two addresses, and somebody else may be listening on the other.
        "localhost" => {
            let both = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
            both.into_iter().filter_map(at).find(|address| find(*address).is_some())
        }
        host => host.trim_matches(['[', ']']).parse().ok().filter(IpAddr::is_loopback).and_then(at),
    }
}

pub fn find(address: SocketAddr) -> Option<String> {
    KeyFolder::of_user().ok()?.find(address)
}

pub async fn print(client: &Client) -> Result<Exit, Failure> {
    let key = client.key().ok_or_else(|| {
        Failure::usage(format!(
            "You run no console with a key at {}. Start one with `decant serve`, or name it with --url. \
             One with accounts has no key.",
            client.url
        ))
    })?;
    // The key stops working with the first account.
    client.get::<Value>("/clusters").await?;
    let link = format!("{}{}", client.url, paths::enter(&key));
    client.print(&json!({"key": key, "url": link}), |_| key.clone());
    output::aside(&format!("Open {link}"));
    Ok(Exit::Fine)
}
