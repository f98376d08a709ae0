//! The one guard. Every request passes it, and leaves it with a `Caller`, as a stranger's, or not at all.
//! What each of them may then do is the rule of the route.

use std::{
    net::{IpAddr, SocketAddr},
    num::NonZeroU32,
    sync::Arc,
    time::Instant,
};

use axum::{
    Extension,
    body::Body,
    extract::{ConnectInfo, Request, State},
    http::{HeaderMap, HeaderValue, StatusCode, Uri, header, request::Parts},
    middleware::Next,
    response::Response,
};
use decant_app::{Console, Pattern, Peer, cookies, paths, refusal};
use decant_jobs::{Caller, Channel, Error};
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use http_body_util::BodyExt;
use ipnet::IpNet;

use super::{
    Key, Metrics, NEEDS_KEY, Scraper, body,
    connections::{Activity, Asker},
    origin::{self, text},
};
use crate::outbound::is_loopback;

pub const COMMAND_LINE_AGENT: &str = concat!("decant-cli/", env!("CARGO_PKG_VERSION"));

/// For each account, and for each address of strangers.
const RATE: Quota = Quota::per_second(NonZeroU32::new(50).unwrap()).allow_burst(NonZeroU32::new(500).unwrap());
const MOST_REMEMBERED: usize = 10_000;

const SAFETY_HEADERS: [(&str, &str); 4] = [
    (
        "content-security-policy",
        "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; style-src-attr 'unsafe-inline'; \
         object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    ),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-store"),
];

#[derive(Default)]
pub struct Policy {
    /// It makes an admin while there is no account. Without one, everybody must sign in.
    pub key: Option<Key>,
    pub trusted_proxies: Vec<IpNet>,
    pub scrapers: Vec<Scraper>,
}

pub struct Guard {
    console: Console,
    policy: Policy,
    metrics: Arc<Metrics>,
    rate: DefaultKeyedRateLimiter<String>,
}

pub async fn admit(
    State(guard): State<Arc<Guard>>,
    ConnectInfo(connected): ConnectInfo<SocketAddr>,
    Extension(activity): Extension<Arc<Activity>>,
    request: Request,
    next: Next,
) -> Response {
    let began = Instant::now();
    let (mut parts, body) = request.into_parts();
    let peer = origin::peer(connected.ip(), &parts.headers, &guard.policy.trusted_proxies);
    let host =
        text(&parts.headers, "host").or(parts.uri.authority().map(|host| host.as_str())).unwrap_or_default().to_owned();
    parts.uri = without_prefix(&parts.uri).unwrap_or(parts.uri);
    let method = parts.method.clone();
    let admitted = guard.check(&parts, &host, peer).await;
    let who = admitted.as_ref().ok().and_then(|caller| Some(caller.as_ref()?.name.clone()));
    let mut response = match admitted {
        Ok(caller) => {
            parts.extensions.insert(Peer(peer));
            let asker = if caller.is_some() { Asker::Member } else { Asker::Stranger };
            caller.into_iter().for_each(|caller| _ = parts.extensions.insert(caller));
            answer(parts, body, next, &activity, asker).await
        }
        Err(error) => refusal(parts.uri.path(), &error),
    };
    guard.add_headers(&mut response);

    let route = response.extensions().get::<Pattern>().map_or("none", |pattern| &pattern.0);
    let status = response.status().as_u16();
    let took = began.elapsed();
    guard.metrics.count_request(route, status, took);
    let milliseconds = took.as_millis() as u64;
    if !method.is_safe() || [401, 403, 500].contains(&status) {
        tracing::info!(%method, route, status, milliseconds, who, %peer, "Request");
    } else {
        tracing::debug!(%method, route, status, milliseconds, who, %peer, "Request");
    }
    response
}

/// Tells the connection for how long it is needed. A stranger cannot prolong that by sending or reading slowly.
async fn answer(request: Parts, body: Body, next: Next, activity: &Arc<Activity>, asker: Asker) -> Response {
    let is_member = matches!(asker, Asker::Member);
    let _receiving = is_member.then(|| activity.answer(asker));
    let body = match body::receive(&request, body, asker).await {
        Ok(body) => body,
        Err(refusal) => return refusal,
    };
    let answering = activity.answer(asker);
    let response = next.run(Request::from_parts(request, body)).await;
    if !is_member && text(response.headers(), "content-type") != Some("text/event-stream") {
        return response;
    }
    // The closure changes nothing. It holds `answering` until the body has been sent.
    let hold = move |error| {
        let _held = &answering;
        error
    };
    response.map(|body| Body::new(body.map_err(hold)))
}

/// A proxy may have taken it off already.
fn without_prefix(uri: &Uri) -> Option<Uri> {
    match uri.path_and_query()?.as_str().strip_prefix(&paths::at(""))? {
        rest if rest.starts_with('/') => rest.parse().ok(),
        rest if rest.is_empty() || rest.starts_with('?') => format!("/{rest}").parse().ok(),
        _ => None,
    }
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = text(headers, "authorization")?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

impl Guard {
    pub fn new(console: Console, policy: Policy, metrics: Arc<Metrics>) -> Self {
        Self { console, policy, metrics, rate: RateLimiter::keyed(RATE) }
    }

    async fn check(&self, request: &Parts, host: &str, peer: IpAddr) -> Result<Option<Caller>, Error> {
        let headers = &request.headers;
        let accounts = &self.console.engine.accounts;
        if origin::is_from_another_site(&request.method, headers, host, &self.console.origin) {
            return Err(Error::Forbidden("Decant does not accept requests from other sites.".to_owned()));
        }
        let program = match text(headers, "user-agent") {
            Some(agent) if agent.starts_with("decant-cli/") => Channel::CommandLine,
            _ => Channel::Api,
        };
        let path = request.uri.path();
        let is_api = path.starts_with(paths::API);
        let scraper = self.policy.scrapers.iter().find_map(|scraper| scraper.caller(path, bearer(headers)?));
        let caller = match &self.policy.key {
            _ if scraper.is_some() => scraper,
            Some(key) if !accounts.any().await? => {
                require_local(headers, host)?;
                if key.admits(&self.console, headers) {
                    return Ok(Some(Caller::local(if is_api { program } else { Channel::Browser })));
                }
                if is_api {
                    return Err(Error::Unidentified(NEEDS_KEY.to_owned()));
                }
                None
            }
            _ => self.signed_in(headers, program).await?,
        };
        // A stranger behind the same proxy must not make the console look dead.
        if !super::health::PROBES.contains(&path) {
            self.count(caller.as_ref().map_or_else(|| format!("[{peer}]"), |caller| caller.name.clone()))?;
        }
        Ok(caller)
    }

    async fn signed_in(&self, headers: &HeaderMap, program: Channel) -> Result<Option<Caller>, Error> {
        let accounts = &self.console.engine.accounts;
        let by_token = match bearer(headers) {
            Some(token) => accounts.of_api_token(token, program).await?,
            None => None,
        };
        // A proxy in front may add a token of its own, so one that is unknown does not hide the session.
        match (by_token, cookies::read(headers, cookies::SESSION)) {
            (None, Some(session)) => accounts.of_session(&session, Channel::Browser).await,
            (caller, _) => Ok(caller),
        }
    }

    fn count(&self, key: String) -> Result<(), Error> {
        if self.rate.len() > MOST_REMEMBERED {
            self.rate.retain_recent();
        }
        self.rate
            .check_key(&key)
            .map_err(|_| Error::TooOften("There are too many requests. Try again in a second.".to_owned()))
    }

    fn add_headers(&self, response: &mut Response) {
        let only_tls = self.console.is_secure().then_some(("strict-transport-security", "max-age=15552000"));
        let retry = (response.status() == StatusCode::TOO_MANY_REQUESTS).then_some((header::RETRY_AFTER.as_str(), "1"));
        for (name, value) in SAFETY_HEADERS.into_iter().chain(only_tls).chain(retry) {
            response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
        }
    }
}

/// The key is for this host alone, as it crosses no network safely. After DNS rebinding, a request has another host.
fn require_local(headers: &HeaderMap, host: &str) -> Result<(), Error> {
    if is_loopback(host) && !origin::is_forwarded(headers) {
        return Ok(());
    }
    Err(Error::Forbidden(
        "Without sign-in, Decant answers only at localhost. To serve others, set its public URL.".to_owned(),
    ))
}
