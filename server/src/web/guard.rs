//! The one guard. Every request passes it, and leaves it with a `Caller`, as a share link, or not at all.
//!
//! Being on loopback is the only credential, so the danger is a web page that makes the operator's browser send
//! requests here. Such a request carries that page's origin, or, after DNS rebinding, its host name.

use std::{net::IpAddr, sync::Arc};

use axum::{
    extract::{Request, State},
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

pub async fn admit(State(public_host): State<Option<Arc<str>>>, mut request: Request, next: Next) -> Response {
    let (method, path, headers) = (request.method(), request.uri().path(), request.headers());
    let admitted = match public_host.is_some_and(|host| is_from_outside(headers, &host)) {
        true if is_open_to_all(method, path) => Ok(None),
        true => Err("Only share links can be opened at this address."),
        false => identify(method, path, headers).map(Some),
    };
    let mut response = match admitted {
        Ok(caller) => {
            caller.into_iter().for_each(|caller| _ = request.extensions_mut().insert(caller));
            next.run(request).await
        }
        Err(why) => (StatusCode::FORBIDDEN, why).into_response(),
    };
    for (name, value) in SAFETY_HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// A proxy may rewrite the host to loopback, but then it says that it forwards.
fn is_from_outside(headers: &HeaderMap, public_host: &str) -> bool {
    let forwarded = ["forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip"]
        .iter()
        .any(|name| headers.contains_key(*name));
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok());
    forwarded || host.is_some_and(|host| host.eq_ignore_ascii_case(public_host) && !is_loopback(host))
}

/// These routes need no caller: the token of a share link or of a job is its own credential.
fn is_open_to_all(method: &Method, path: &str) -> bool {
    if path == decant_app::paths::REPORT {
        return method == Method::POST;
    }
    matches!(*method, Method::GET | Method::HEAD)
        && [decant_app::paths::SHARED, "/assets/"].iter().any(|start| path.starts_with(start))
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
