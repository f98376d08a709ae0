//! Where a request comes from: which address, and which site.

use std::net::IpAddr;

use axum::http::{HeaderMap, Method};
use ipnet::IpNet;

pub fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// The last address in the chain that is not a trusted proxy. Anybody can have written those before it.
pub fn peer(connected: IpAddr, headers: &HeaderMap, trusted: &[IpNet]) -> IpAddr {
    let lines = headers.get_all("x-forwarded-for").iter().map(|line| line.to_str().unwrap_or_default());
    let mut chain = lines.flat_map(|line| line.split(','));
    let mut peer = connected.to_canonical();
    while trusted.iter().any(|network| network.contains(&peer))
        && let Some(Ok(before)) = chain.next_back().map(|address| address.trim().parse::<IpAddr>())
    {
        peer = before.to_canonical();
    }
    peer
}

/// A proxy may rewrite the host to loopback, but then it says that it forwards.
pub fn is_forwarded(headers: &HeaderMap) -> bool {
    ["forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip"].iter().any(|name| headers.contains_key(*name))
}

/// A link from a chat or a ticket is fine. Anything else that another site makes the browser send is not.
pub fn is_from_another_site(method: &Method, headers: &HeaderMap, host: &str, public_origin: &str) -> bool {
    let is_own = |origin: &str| {
        origin.eq_ignore_ascii_case(public_origin)
            || origin.split_once("://").is_some_and(|(_, origin_host)| origin_host.eq_ignore_ascii_case(host))
    };
    let follows_link = method == Method::GET && text(headers, "sec-fetch-dest") == Some("document");
    let foreign_site = matches!(text(headers, "sec-fetch-site"), Some("cross-site" | "same-site"));
    !follows_link && (foreign_site || text(headers, "origin").is_some_and(|origin| !is_own(origin)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(pairs: &[(&str, &str)]) -> HeaderMap {
        pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
    }

    #[test]
    fn only_a_trusted_proxy_is_believed() {
        let trusted = ["10.0.0.0/8".parse().unwrap()];
        let chain = headers(&[("x-forwarded-for", "192.0.2.9, 192.0.2.1, 10.0.0.2")]);
        let peer = |connected: &str| peer(connected.parse().unwrap(), &chain, &trusted).to_string();
        assert_eq!(
            [peer("10.0.0.1"), peer("::ffff:10.0.0.1"), peer("192.0.2.7")],
            ["192.0.2.1", "192.0.2.1", "192.0.2.7"]
        );
    }

    #[test]
    fn another_site_can_only_link_here() {
        let admits = |method, pairs: &[_]| {
            !is_from_another_site(&method, &headers(pairs), "localhost:7878", "https://ops.example")
        };
        for origin in ["http://localhost:7878", "https://ops.example"] {
            assert!(admits(Method::POST, &[("origin", origin), ("sec-fetch-site", "same-origin")]), "{origin}");
        }
        for origin in ["http://other.example", "http://localhost:3000", "null"] {
            assert!(!admits(Method::POST, &[("origin", origin)]), "{origin}");
        }
        let from_afar = ("sec-fetch-site", "cross-site");
        assert!(admits(Method::GET, &[from_afar, ("sec-fetch-dest", "document")]));
        assert!(!admits(Method::GET, &[from_afar, ("sec-fetch-dest", "image")]));
        assert!(!admits(Method::POST, &[from_afar, ("sec-fetch-dest", "document")]));
    }
}
