//! The HTTP transport: credentials, failover between controllers, retries and limits.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use backon::Retryable;
use decant_plan::{
    secrets::{mask_reply, mask_text},
    words,
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, RequestBuilder, Response};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{PinotError, Result, WriteGate, ZooKeeperAccess, addresses::Scheme, membership::Membership};

/// Calls that fan out to servers wait 30 s for them.
const ORDINARY_TIMEOUT: Duration = Duration::from_secs(45);
/// For replies that grow with the table: the records of 400,000 segments take 36 s and 151 MB.
pub(crate) const BULK_TIMEOUT: Duration = Duration::from_secs(300);
const GREETING_TIMEOUT: Duration = Duration::from_secs(4);
const MAX_REPLY_BYTES: usize = 1 << 30;
const MAX_ERROR_BYTES: usize = 1 << 20;
const MAX_ERROR_CHARS: usize = 600;
const RETRY_DELAYS: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(800)];
const WITHHELD: &str =
    "Decant sent no credentials, since this address has no TLS and the controller's has. Give it TLS.";
const PATH_PART: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// How to reach one cluster. Addresses are in the form that `decant_plan::address` gives.
#[derive(Clone, Default)]
pub struct Connection {
    pub controllers: Vec<String>,
    pub broker: Option<String>,
    pub zookeeper: Option<ZooKeeperAccess>,
    pub authorization: Option<Authorization>,
    /// Authorities to trust beside the system's, as PEM.
    pub ca_pem: Option<String>,
    /// A client certificate and its private key, as PEM, for every role that asks for one.
    pub identity_pem: Option<String>,
    /// The name that the cluster had when it was saved. A controller that gives another is refused.
    pub helix_name: Option<String>,
}

#[derive(Clone)]
pub enum Authorization {
    Basic {
        user: String,
        password: String,
    },
    Bearer(String),
    /// The whole value, as a server's properties have it.
    Header(String),
}

/// A client for one cluster.
pub struct Pinot {
    pub(crate) connection: Connection,
    pub(crate) client: reqwest::Client,
    /// The controller that answered last.
    preferred: AtomicUsize,
    write_gate: Option<Arc<dyn WriteGate>>,
    pub(crate) membership: Membership,
}

pub(crate) struct Request {
    method: Method,
    path: Vec<String>,
    query: Vec<(&'static str, String)>,
    body: Value,
    database: Option<String>,
    repeatable: bool,
    writes: bool,
    timeout: Duration,
}

impl Request {
    pub fn new(method: Method, path: &[&str]) -> Self {
        Self {
            repeatable: method == Method::GET,
            writes: method != Method::GET,
            method,
            path: path.iter().map(|part| (*part).to_owned()).collect(),
            query: Vec::new(),
            body: Value::Null,
            database: None,
            timeout: ORDINARY_TIMEOUT,
        }
    }

    pub fn get(path: &[&str]) -> Self {
        Self::new(Method::GET, path)
    }

    pub fn post(path: &[&str]) -> Self {
        Self::new(Method::POST, path)
    }

    pub fn query(mut self, key: &'static str, value: impl ToString) -> Self {
        self.query.push((key, value.to_string()));
        self
    }

    pub fn json(self, body: Value) -> Self {
        Self { body, ..self }
    }

    /// Names the table's database, without which Pinot rejects a prefixed name in some calls.
    pub fn about(self, table: &str) -> Self {
        table.split_once('.').into_iter().fold(self, |request, (database, _)| request.in_database(database))
    }

    /// A call about one half of a table, whose name stands between `before` and `after` without its type.
    pub fn on_half(method: Method, before: &str, table: &str, after: &str) -> Self {
        let (raw, kind) = decant_plan::model::split_table_name(table);
        kind.into_iter()
            .fold(Self::new(method, &[before, raw, after]).about(raw), |request, kind| request.query("type", kind))
    }

    pub fn in_database(self, database: &str) -> Self {
        Self { database: Some(database.to_owned()), ..self }
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Marks a call other than GET as safe to send twice.
    pub fn repeatable(self) -> Self {
        Self { repeatable: true, ..self }
    }

    /// Marks a call other than GET as one that changes nothing.
    pub fn only_reads(self) -> Self {
        Self { writes: false, ..self }
    }

    /// With its query, but never its body or headers.
    fn described(&self) -> String {
        let pairs = Vec::from_iter(self.query.iter().map(|(key, value)| format!("{key}={value}")));
        shortened(&mask_text(format!("{}?{}", self.label(), pairs.join("&")).trim_end_matches('?')))
    }

    pub fn label(&self) -> String {
        format!("{} /{}", self.method, self.path.join("/"))
    }

    fn url(&self, base: &str) -> Result<String> {
        // Such a part would vanish from the URL, and turn "delete this segment" into "delete every segment".
        if self.path.iter().any(|part| matches!(part.as_str(), "" | "." | "..")) {
            return Err(PinotError::Unusable(format!("{} has an empty name in it.", self.label())));
        }
        Ok(self
            .path
            .iter()
            .fold(base.to_owned(), |url, part| format!("{url}/{}", utf8_percent_encode(part, PATH_PART))))
    }
}

/// How one attempt at a request has failed.
struct Failure {
    error: PinotError,
    is_worth_repeating: bool,
}

impl From<PinotError> for Failure {
    fn from(error: PinotError) -> Self {
        Self { error, is_worth_repeating: false }
    }
}

impl Pinot {
    pub fn new(connection: Connection) -> Result<Self> {
        let client = crate::client::build(&connection)?;
        if connection.controllers.is_empty() {
            return Err(PinotError::Unusable("A cluster needs the address of at least one controller.".into()));
        }
        Ok(Self {
            connection,
            client,
            preferred: AtomicUsize::new(0),
            write_gate: None,
            membership: Membership::default(),
        })
    }

    pub fn behind_gate(self, write_gate: Arc<dyn WriteGate>) -> Self {
        Self { write_gate: Some(write_gate), ..self }
    }

    /// The one way out for a write. The outer error means that nothing was sent.
    pub(crate) async fn exchange(
        &self,
        request: &Request,
        prepared: RequestBuilder,
    ) -> Result<reqwest::Result<Response>> {
        let Some(write_gate) = self.write_gate.as_ref().filter(|_| request.writes) else {
            return Ok(self.transmit(prepared).await);
        };
        let ticket = write_gate.permit(&request.described()).await?;
        let outcome = self.transmit(prepared).await;
        write_gate.conclude(ticket, outcome.as_ref().ok().map(|reply| reply.status().as_u16())).await;
        Ok(outcome)
    }

    /// For a change to the cluster that is no call to Pinot. Its record gets a status, as a call's does.
    pub async fn gated<T, E: From<PinotError>>(
        &self,
        act: &str,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let Some(write_gate) = &self.write_gate else { return work.await };
        let ticket = write_gate.permit(act).await?;
        let outcome = work.await;
        write_gate.conclude(ticket, Some(if outcome.is_ok() { 200 } else { 500 })).await;
        outcome
    }

    /// Turns away from a controller that fails, so that a call which is sent only once goes elsewhere the next time.
    async fn transmit(&self, prepared: RequestBuilder) -> reqwest::Result<Response> {
        let outcome = prepared.send().await;
        let failed_at = match &outcome {
            Ok(reply) => matches!(reply.status().as_u16(), 502..=504).then(|| reply.url()),
            Err(error) => error.url(),
        };
        let controllers = &self.connection.controllers;
        let position =
            |url: &url::Url| controllers.iter().position(|base| url.as_str().starts_with(&format!("{base}/")));
        if let Some(index) = failed_at.and_then(position) {
            let next = (index + 1) % controllers.len();
            _ = self.preferred.compare_exchange(index, next, Ordering::Relaxed, Ordering::Relaxed);
        }
        outcome
    }

    pub(crate) fn controller(&self) -> &str {
        &self.connection.controllers[self.preferred.load(Ordering::Relaxed)]
    }

    /// Sends to whichever controller answers.
    pub(crate) async fn send(&self, request: &Request) -> Result<Response> {
        let others = self.connection.controllers.len() - 1;
        // Each of the others is tried at once, and only a second round waits.
        let delays = std::iter::repeat_n(Duration::ZERO, others).chain(RETRY_DELAYS);
        let first = self.preferred.load(Ordering::Relaxed);
        let attempts = AtomicUsize::new(0);
        let attempt = || self.send_to_controller(first, attempts.fetch_add(1, Ordering::Relaxed), request);
        attempt.retry(delays).when(|failure| failure.is_worth_repeating).await.map_err(|failure| failure.error)
    }

    async fn send_to_controller(&self, first: usize, attempt: usize, request: &Request) -> Result<Response, Failure> {
        let controllers = &self.connection.controllers;
        let index = (first + attempt) % controllers.len();
        if let Err(error) = self.require_own_controller(&controllers[index]).await {
            self.preferred.store((index + 1) % controllers.len(), Ordering::Relaxed);
            // The request itself has not been sent.
            let is_worth_repeating = error.is_transient() || attempt + 1 < controllers.len();
            return Err(Failure { error, is_worth_repeating });
        }
        let outcome = self.exchange(request, self.prepare(&controllers[index], request)?).await?;
        // A request that never connected was not carried out, so even a write can go elsewhere.
        let is_safe = request.repeatable || outcome.as_ref().is_err_and(reqwest::Error::is_connect);
        // Asking a slow controller again would only add to its load.
        let all_are_slow = outcome.as_ref().is_err_and(reqwest::Error::is_timeout) && attempt + 1 >= controllers.len();
        match accept(&controllers[index], request, outcome).await {
            Err(error) if error.is_transient() => {
                self.preferred.store((index + 1) % controllers.len(), Ordering::Relaxed);
                Err(Failure { error, is_worth_repeating: is_safe && !all_are_slow })
            }
            answered => {
                self.preferred.store(index, Ordering::Relaxed);
                Ok(answered?)
            }
        }
    }

    /// Sends once, to one of the cluster's own addresses.
    pub(crate) async fn send_to(&self, base: &str, request: &Request) -> Result<Response> {
        let mut reply = accept(base, request, self.exchange(request, self.prepare(base, request)?).await?).await;
        if let Err(PinotError::Status { status: 401 | 403, message, .. }) = &mut reply
            && self.connection.authorization.is_some()
            && !self.may_send_credentials_to(base)
        {
            *message = WITHHELD.to_owned();
        }
        reply
    }

    /// Whether an address speaks HTTP in the way that its scheme says. It gets no credentials. Returns its status.
    pub(crate) async fn greet(&self, base: &str) -> reqwest::Result<u16> {
        let reply = self.client.get(format!("{base}/health")).timeout(GREETING_TIMEOUT).send().await?;
        Ok(reply.status().as_u16())
    }

    /// What TLS protects on the way to a controller must not travel in the clear to a broker or a server.
    fn may_send_credentials_to(&self, base: &str) -> bool {
        let is_controller = self.connection.controllers.iter().any(|controller| controller == base);
        is_controller || base.starts_with("https:") || self.scheme() == Scheme::Plain
    }

    pub(crate) async fn fetch<T: DeserializeOwned>(&self, request: Request) -> Result<T> {
        parse(&request, self.send(&request).await?).await
    }

    /// For a reply that grows with the table.
    pub(crate) async fn fetch_large<T: DeserializeOwned + Send + 'static>(&self, request: Request) -> Result<T> {
        let (request, bytes) = (request.label(), self.fetch_bytes(request.timeout(BULK_TIMEOUT)).await?);
        let parsed =
            crate::error::off_thread(move || serde_json::from_str(std::str::from_utf8(&bytes).ok()?).ok()).await?;
        parsed.ok_or_else(|| PinotError::Malformed { request, problem: "its JSON has another shape".to_owned() })
    }

    pub(crate) async fn fetch_bytes(&self, request: Request) -> Result<Vec<u8>> {
        read(&request, self.send(&request).await?, MAX_REPLY_BYTES).await
    }

    /// For calls whose reply says nothing more than its status.
    pub(crate) async fn perform(&self, request: Request) -> Result<()> {
        self.send(&request).await.map(drop)
    }

    pub(crate) fn prepare(&self, base: &str, request: &Request) -> Result<RequestBuilder> {
        let mut builder = self
            .client
            .request(request.method.clone(), request.url(base)?)
            .query(&request.query)
            .timeout(request.timeout);
        if !request.body.is_null() {
            builder = builder.json(&request.body);
        }
        if let Some(database) = &request.database {
            builder = builder.header("database", database);
        }
        Ok(match self.connection.authorization.as_ref().filter(|_| self.may_send_credentials_to(base)) {
            Some(Authorization::Basic { user, password }) => builder.basic_auth(user, Some(password)),
            Some(Authorization::Bearer(token)) => builder.bearer_auth(token),
            Some(Authorization::Header(value)) => builder.header(reqwest::header::AUTHORIZATION, value),
            None => builder,
        })
    }
}

/// Passes a successful response on, and turns anything else into a masked error.
pub(crate) async fn accept(origin: &str, request: &Request, outcome: reqwest::Result<Response>) -> Result<Response> {
    let response = outcome.map_err(|error| PinotError::unreachable(origin, &error))?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let body = read(request, response, MAX_ERROR_BYTES).await.unwrap_or_default();
    let stated =
        serde_json::from_slice::<Value>(&body).ok().and_then(|reply| reply["error"].as_str().map(str::to_owned));
    let message = match status.as_u16() {
        300..=399 => "It redirects, and Decant follows no redirect. Enter the final address.".to_owned(),
        401 => "The credentials are missing or wrong.".to_owned(),
        _ => stated.unwrap_or_else(|| status.canonical_reason().unwrap_or_default().to_owned()),
    };
    Err(PinotError::Status {
        origin: origin.to_owned(),
        request: request.label(),
        status: status.as_u16(),
        message: shortened(&crate::controller::rejection::in_plain_words(&mask_reply(&message, &request.body))),
    })
}

/// Keeps both ends, since Pinot puts the reason after the config that it quotes.
pub(crate) fn shortened(message: &str) -> String {
    let chars: Vec<char> = message.chars().collect();
    if chars.len() <= MAX_ERROR_CHARS {
        return message.to_owned();
    }
    let head = &chars[..MAX_ERROR_CHARS / 3];
    let tail = &chars[chars.len() - 2 * MAX_ERROR_CHARS / 3..];
    format!("{} … {}", String::from_iter(head), String::from_iter(tail))
}

async fn read(request: &Request, mut response: Response, limit: usize) -> Result<Vec<u8>> {
    let origin = response.url().origin().ascii_serialization();
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| PinotError::unreachable(&origin, &error))? {
        if body.len() + chunk.len() > limit {
            let problem = format!("it is larger than {}", words::bytes(limit as u64));
            return Err(PinotError::Malformed { request: request.label(), problem });
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

pub(crate) async fn parse<T: DeserializeOwned>(request: &Request, response: Response) -> Result<T> {
    let body = read(request, response, MAX_REPLY_BYTES).await?;
    // The parser's own message can quote the reply, and with it a secret.
    serde_json::from_slice(&body).map_err(|error| PinotError::Malformed {
        request: request.label(),
        problem: if error.is_data() { "its JSON has another shape" } else { "it is not JSON" }.to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stand_in::{ClosedPort, StandIn};

    #[test]
    fn names_stay_one_part_of_the_path() {
        let url = |segment| Request::get(&["segments", "t", segment]).url("http://c/prefix");
        assert_eq!(url("a b+c/d?e#%é").unwrap(), "http://c/prefix/segments/t/a%20b%2Bc%2Fd%3Fe%23%25%C3%A9");
        assert!(["", ".", ".."].into_iter().all(|segment| url(segment).is_err()));
    }

    #[tokio::test]
    async fn a_password_goes_to_a_plain_server_only_beside_a_plain_controller() {
        let controller = ClosedPort::new();
        for (scheme, is_sent, cause) in [("http", true, "missing or wrong"), ("https", false, "sent no credentials")] {
            let server = StandIn::with([("/", 401, Value::Null)]).await;
            let connection = Connection {
                controllers: vec![format!("{scheme}://127.0.0.1:{}", controller.port)],
                broker: Some(server.url()),
                authorization: Some(Authorization::Bearer("token".to_owned())),
                ..Connection::default()
            };
            let refusal = Pinot::new(connection).unwrap().send_to(&server.url(), &Request::get(&["a"])).await;
            assert!(refusal.unwrap_err().to_string().contains(cause));
            assert_eq!(server.requests()[0].has_credentials, is_sent);
        }
    }

    #[tokio::test]
    async fn a_call_that_is_sent_once_turns_the_next_from_a_dead_controller() {
        let dead = ClosedPort::new();
        let live = StandIn::with([]).await;
        let controllers = vec![format!("http://127.0.0.1:{}", dead.port), live.url()];
        let pinot = Pinot::new(Connection { controllers, ..Connection::default() }).unwrap();
        assert!(pinot.send_to(pinot.controller(), &Request::get(&["a"])).await.unwrap_err().is_transient());
        assert_eq!(pinot.controller(), live.url());
    }
}
