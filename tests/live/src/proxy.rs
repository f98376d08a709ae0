//! Stands in front of a real controller, records the calls, and disturbs those that a test picks.

use std::sync::{Arc, Mutex};

use crate::{Tls, eventually, http};
use axum::{
    Router,
    body::Body,
    extract::{Request, State},
    http::{Method, StatusCode, header},
    response::{IntoResponse, Response},
};
use futures::{StreamExt, stream};
use tokio::{
    net::TcpListener,
    sync::{mpsc, oneshot},
};

const DELAY: std::time::Duration = std::time::Duration::from_millis(700);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    None,
    /// The call never reaches Pinot, and is never answered.
    Hang,
    /// Pinot carries the call out, but its answer never arrives.
    LoseReply,
    Unavailable,
    /// The connection closes before the call reaches Pinot.
    Drop,
    /// It closes after Pinot has carried the call out.
    DropReply,
    /// The answer is 500, and Pinot has done nothing.
    Fail,
    /// The answer is 500, and Pinot has carried the call out.
    FailReply,
    /// The answer names a cancelled job, and Pinot has done nothing. So it goes when two write its record of jobs.
    LoseCancel,
    Delay,
    /// The connection breaks half-way through the reply.
    BreakOff,
    /// Half of the reply arrives as if it were all of it.
    Truncate,
}

impl Fault {
    fn reaches_pinot(self) -> bool {
        !matches!(self, Self::Hang | Self::Unavailable | Self::Drop | Self::Fail | Self::LoseCancel)
    }
}

type Rule = Box<dyn FnMut(&str) -> Fault + Send>;

/// A call that waits at a proxy until the test answers it. If it is dropped, its connection closes.
pub struct Call {
    /// Such as `POST /tables?type=OFFLINE`.
    pub line: String,
    /// The address that it was meant for.
    pub upstream: String,
    pub is_write: bool,
    request: reqwest::RequestBuilder,
    answer: oneshot::Sender<Fault>,
}

impl Call {
    pub fn answer(self, fault: Fault) {
        // The caller may have given up.
        _ = self.answer.send(fault);
    }

    /// Has Pinot carry the call out, whether or not its sender is alive. The sender hears nothing.
    pub async fn land(&self) {
        let reply = self.request.try_clone().unwrap().send().await.unwrap();
        reply.bytes().await.unwrap();
    }
}

struct Shared {
    upstream: String,
    /// A path prefix and a bearer token, as a gateway demands them.
    gateway: Option<(&'static str, &'static str)>,
    rule: Mutex<Rule>,
    referee: Mutex<Option<mpsc::UnboundedSender<Call>>>,
    calls: Mutex<Vec<String>>,
    writes: Mutex<Vec<String>>,
    held: Mutex<usize>,
}

pub struct Proxy {
    pub url: String,
    shared: Arc<Shared>,
}

impl Proxy {
    pub const UPLOAD: &str = "POST /v2/segments";
    async fn start(upstream: &str, gateway: Option<(&'static str, &'static str)>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let rule: Mutex<Rule> = Mutex::new(Box::new(|_| Fault::None));
        let shared = Arc::new(Shared {
            upstream: upstream.to_owned(),
            gateway,
            rule,
            referee: Mutex::default(),
            calls: Mutex::default(),
            writes: Mutex::default(),
            held: Mutex::default(),
        });
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, Router::new().fallback(relay).with_state(shared.clone())).into_future());
        Self { url, shared }
    }

    pub async fn before(upstream: &str) -> Self {
        Self::start(upstream, None).await
    }

    /// A gateway with a certificate from a private authority, whose own certificate is returned as PEM.
    pub async fn gateway(upstream: &str, prefix: &'static str, token: &'static str) -> (Self, String) {
        let plain = Self::start(upstream, Some((prefix, token))).await;
        let tls = Tls::before(plain.url.trim_start_matches("http://"), false).await;
        (Self { url: format!("https://{}{prefix}", tls.address), ..plain }, tls.authority)
    }

    /// The rule is given each call as `POST /tables`, without its query.
    pub fn disturb(&self, rule: impl FnMut(&str) -> Fault + Send + 'static) {
        *self.shared.rule.lock().unwrap() = Box::new(rule);
    }

    /// From now on, each call waits for the answer of whoever receives it from this channel.
    pub fn hand_over(&self, referee: mpsc::UnboundedSender<Call>) {
        *self.shared.referee.lock().unwrap() = Some(referee);
    }

    /// Lets so many uploads through, and gives the rest this fault.
    pub fn disturb_uploads_after(&self, mut allowed: u32, fault: Fault) {
        self.disturb(move |call| match (call, allowed) {
            (Self::UPLOAD, 0) => fault,
            (Self::UPLOAD, _) => {
                allowed -= 1;
                Fault::None
            }
            _ => Fault::None,
        });
    }

    pub fn calm(&self) {
        self.disturb(|_| Fault::None);
    }

    pub fn calls(&self) -> Vec<String> {
        self.shared.calls.lock().unwrap().clone()
    }

    /// The calls that can change the cluster.
    pub fn writes(&self) -> Vec<String> {
        self.shared.writes.lock().unwrap().clone()
    }

    /// How many calls have been left without an answer.
    pub fn held(&self) -> usize {
        *self.shared.held.lock().unwrap()
    }

    pub async fn await_held(&self) {
        eventually("a call is held", async || if self.held() > 0 { Ok(()) } else { Err(self.calls()) }).await;
    }
}

/// Queries, checks and dry runs are posted too.
pub(crate) fn is_write(method: &Method, target: &str) -> bool {
    method != Method::GET && !["/sql", "/validate", "dryRun=true"].iter().any(|part| target.contains(part))
}

/// Ends the connection's task, without the message that a panic prints.
fn hang_up() -> ! {
    std::panic::resume_unwind(Box::new(()))
}

async fn relay(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let (mut head, body) = request.into_parts();
    let mut target = head.uri.to_string();
    if let Some((prefix, token)) = shared.gateway {
        let Some(rest) = target.strip_prefix(prefix) else { return StatusCode::NOT_FOUND.into_response() };
        if head.headers.remove(header::AUTHORIZATION).is_none_or(|sent| sent != format!("Bearer {token}")) {
            return StatusCode::UNAUTHORIZED.into_response();
        }
        target = rest.to_owned();
    }
    let call = format!("{} {}", head.method, target.split('?').next().unwrap());
    let is_write = is_write(&head.method, &target);
    let mut fault = (shared.rule.lock().unwrap())(&call);
    if is_write {
        shared.writes.lock().unwrap().push(call.clone());
    }
    shared.calls.lock().unwrap().push(call);

    let line = format!("{} {target}", head.method);
    head.headers.remove(header::TRANSFER_ENCODING);
    let mut request = http().request(head.method, format!("{}{target}", shared.upstream)).headers(head.headers);
    // A call that is turned away is not read, so that a large upload breaks off as it would.
    if fault.reaches_pinot() {
        let Ok(body) = axum::body::to_bytes(body, usize::MAX).await else {
            return StatusCode::BAD_REQUEST.into_response();
        };
        request = request.body(body);
        let referee = shared.referee.lock().unwrap().clone();
        if let Some(referee) = referee {
            let (answer, answered) = oneshot::channel();
            let upstream = shared.upstream.clone();
            _ = referee.send(Call { line, upstream, is_write, request: request.try_clone().unwrap(), answer });
            fault = answered.await.unwrap_or(Fault::Drop);
        }
    }
    match fault {
        Fault::Unavailable => return StatusCode::SERVICE_UNAVAILABLE.into_response(),
        Fault::Fail => return StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        Fault::LoseCancel => return r#"["a job"]"#.into_response(),
        Fault::Drop => hang_up(),
        Fault::Hang => return hold(&shared).await,
        _ => {}
    }

    let Ok(reply) = request.send().await else { return StatusCode::BAD_GATEWAY.into_response() };
    let status = reply.status();
    let bytes = reply.bytes().await.unwrap_or_default();
    let half = bytes.slice(..bytes.len() / 2);
    match fault {
        Fault::LoseReply => hold(&shared).await,
        Fault::DropReply => hang_up(),
        Fault::FailReply => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        Fault::Truncate => (status, half).into_response(),
        Fault::BreakOff => {
            let broken = async {
                tokio::time::sleep(DELAY / 10).await;
                Err(std::io::Error::other("broken off"))
            };
            (status, Body::from_stream(stream::iter([Ok(half)]).chain(stream::once(broken)))).into_response()
        }
        Fault::Delay => {
            tokio::time::sleep(DELAY).await;
            (status, bytes).into_response()
        }
        _ => (status, bytes).into_response(),
    }
}

async fn hold(shared: &Shared) -> Response {
    *shared.held.lock().unwrap() += 1;
    std::future::pending().await
}
