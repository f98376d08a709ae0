//! A port on loopback that gives set replies, for tests of what the lab's Pinot cannot be made to say.

use std::sync::{Arc, Mutex};

use axum::{Router, extract::Request, http::StatusCode};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpSocket};

use crate::{Connection, Pinot};

#[derive(Clone)]
pub(crate) struct Received {
    /// Such as `GET /health?checkType=readiness`.
    pub line: String,
    pub has_credentials: bool,
}

pub(crate) struct StandIn {
    pub port: u16,
    requests: Arc<Mutex<Vec<Received>>>,
}

impl StandIn {
    /// `reply` is given a request's line, and returns a status and a body.
    pub async fn answering(reply: impl Fn(&str) -> (u16, String) + Clone + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let requests = Arc::<Mutex<Vec<Received>>>::default();
        let stand_in = Self { port: listener.local_addr().unwrap().port(), requests: requests.clone() };
        let answer = async move |request: Request| {
            let line = format!("{} {}", request.method(), request.uri());
            let has_credentials = request.headers().contains_key("authorization");
            _ = axum::body::to_bytes(request.into_body(), usize::MAX).await;
            requests.lock().unwrap().push(Received { line: line.clone(), has_credentials });
            let (status, body) = reply(&line);
            // An object store's client wants a tag for whatever it has written.
            (StatusCode::from_u16(status).unwrap(), [("etag", "1")], body)
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
        stand_in
    }

    /// Each reply is for the requests whose line holds its text. Any other gets 404.
    pub async fn with<const N: usize>(replies: [(&'static str, u16, Value); N]) -> Self {
        Self::answering(move |line| {
            let found = replies.iter().find(|(text, ..)| line.contains(text));
            found.map_or((404, String::new()), |(_, status, body)| (*status, body.to_string()))
        })
        .await
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn requests(&self) -> Vec<Received> {
        self.requests.lock().unwrap().clone()
    }

    /// A client that has this as its controller.
    pub fn client(&self, broker: Option<&Self>) -> Pinot {
        let connection =
            Connection { controllers: vec![self.url()], broker: broker.map(Self::url), ..Connection::default() };
        Pinot::new(connection).unwrap()
    }
}

/// A controller by whose word the brokers on these ports serve every table.
pub(crate) async fn controller(broker_ports: &[u16]) -> StandIn {
    let ids = Value::from_iter(broker_ports.iter().map(|port| format!("Broker_{port}")));
    StandIn::answering(move |line| {
        let reply = match line.split_once("Broker_") {
            Some((_, port)) => json!({"simpleFields": {"HELIX_HOST": "127.0.0.1", "HELIX_PORT": port}}),
            None if line.ends_with("/livebrokers") => ids.clone(),
            None if line.ends_with("/cluster/info") => json!({"clusterName": "c"}),
            None => return (404, String::new()),
        };
        (200, reply.to_string())
    })
    .await
}

/// It refuses connections, and no other test can take it.
pub(crate) struct ClosedPort {
    pub port: u16,
    _socket: TcpSocket,
}

impl ClosedPort {
    pub fn new() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        Self { port: socket.local_addr().unwrap().port(), _socket: socket }
    }
}
