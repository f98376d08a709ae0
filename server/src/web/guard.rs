//! The one guard. Every request passes it, and leaves it with a `Caller` or not at all.
//!
//! Being on loopback is the only credential, so the danger is a web page that makes the operator's browser send
//! requests here. Such a request carries that page's origin, or, after DNS rebinding, its host name.

use std::net::IpAddr;

use axum::{
    extract::Request,
    http::{HeaderMap, HeaderValue, Method, StatusCode, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};
use decant_jobs::{Caller, Door};

pub const COMMAND_LINE_AGENT: &str = concat!("decant-cli/", env!("CARGO_PKG_VERSION"));

const SAFETY_HEADERS: [(&str, &str); 3] = [
    (
        "content-security-policy",
        "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; style-src-attr 'unsafe-inline'; \
         base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    ),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

pub async fn admit(mut request: Request, next: Next) -> Response {
    let mut response = match identify(request.method(), request.uri().path(), request.headers()) {
        Ok(caller) => {
            request.extensions_mut().insert(caller);
            next.run(request).await
        }
        Err(why) => (StatusCode::FORBIDDEN, why).into_response(),
    };
    for (name, value) in SAFETY_HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn identify(method: &Method, path: &str, headers: &HeaderMap) -> Result<Caller, &'static str> {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let host = text(header::HOST.as_str()).filter(|host| is_loopback(host));
    let host = host
        .ok_or("Decant answers only to localhost and loopback addresses. Open it as http://localhost with its port.")?;
    let foreign_origin =
        text(header::ORIGIN.as_str()).is_some_and(|origin| !origin.eq_ignore_ascii_case(&format!("http://{host}")));
    // A link from a chat or a ticket is fine. Anything else that another site makes the browser send is not.
    let follows_link = method == Method::GET && text("sec-fetch-dest") == Some("document");
    let foreign_site = matches!(text("sec-fetch-site"), Some("cross-site" | "same-site")) && !follows_link;
    if foreign_origin || foreign_site {
        return Err("Decant does not accept requests from other sites.");
    }
    Ok(Caller::local(match text(header::USER_AGENT.as_str()) {
        _ if !path.starts_with("/api/") => Door::Browser,
        Some(agent) if agent.starts_with("decant-cli/") => Door::CommandLine,
        _ => Door::Api,
    }))
}

pub fn is_loopback(host: &str) -> bool {
    let Some(authority) = host.parse::<Authority>().ok().filter(|_| !host.contains('@')) else { return false };
    let name = authority.host();
    name.eq_ignore_ascii_case("localhost")
        || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admits(method: Method, headers: &[(&'static str, &'static str)]) -> bool {
        let headers =
            headers.iter().map(|(name, value)| (name.parse().unwrap(), HeaderValue::from_static(value))).collect();
        identify(&method, "/", &headers).is_ok()
    }

    #[test]
    fn the_host_must_be_loopback() {
        for host in ["localhost:7878", "LocalHost", "127.0.0.1:1", "[::1]:7878"] {
            assert!(admits(Method::GET, &[("host", host)]), "{host}");
        }
        for host in
            ["other.example", "localhost.other.example", "127.0.0.1.other.example", "a@localhost", "0.0.0.0", ""]
        {
            assert!(!admits(Method::GET, &[("host", host)]), "{host}");
        }
        assert!(!admits(Method::GET, &[]));
    }

    #[test]
    fn another_site_can_only_link_here() {
        let host = ("host", "localhost:7878");
        assert!(admits(Method::POST, &[host, ("origin", "http://localhost:7878"), ("sec-fetch-site", "same-origin")]));
        for origin in ["http://other.example", "http://localhost:3000", "null"] {
            assert!(!admits(Method::POST, &[host, ("origin", origin)]), "{origin}");
        }
        let from_afar = ("sec-fetch-site", "cross-site");
        assert!(admits(Method::GET, &[host, from_afar, ("sec-fetch-dest", "document")]));
        assert!(!admits(Method::GET, &[host, from_afar, ("sec-fetch-dest", "image")]));
        assert!(!admits(Method::POST, &[host, from_afar, ("sec-fetch-dest", "document")]));
    }
}
