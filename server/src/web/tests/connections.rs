//! Connections that do nothing, or do it slowly, are closed. Those that are in use stay.

use std::time::Duration;

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::*;

const HALF_A_HEAD: &str = "GET /healthz HTTP/1.1\r\nhost: a";
const SLOW_SIGN_IN: &str = "POST /actions/session/begin HTTP/1.1\r\nhost: a\r\ncontent-length: 9000\r\n\r\nname=";
/// The preface and empty settings.
const HTTP2: &str = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";

impl Served {
    async fn send(&self, bytes: &str) -> TcpStream {
        let mut socket = TcpStream::connect(self.url.trim_start_matches("http://")).await.unwrap();
        socket.write_all(bytes.as_bytes()).await.unwrap();
        socket
    }

    /// Returns once the reply has begun with this status.
    async fn ask(&self, line: &str, headers: &str, status: u16) -> TcpStream {
        let mut socket = self.send(&format!("{line} HTTP/1.1\r\nhost: a\r\n{headers}\r\n")).await;
        let mut start = [0; 12];
        socket.read_exact(&mut start).await.unwrap();
        assert_eq!(String::from_utf8_lossy(&start), format!("HTTP/1.1 {status}"), "{line}");
        socket
    }

    fn authorization(&self) -> String {
        format!("authorization: Bearer {}\r\n", self.known("token"))
    }

    /// A member's, and that of somebody with a share link.
    async fn event_streams(&self) -> [TcpStream; 2] {
        let shared = format!("GET /s/{}/events", self.known("share"));
        [self.ask("GET /events", &self.authorization(), 200).await, self.ask(&shared, "", 200).await]
    }

    /// A stream that had been cut off would lack its last chunk.
    async fn require_open(&self, streams: [TcpStream; 2]) {
        self.engine.begin_to_close();
        for mut stream in streams {
            let mut received = Vec::new();
            while !received.ends_with(b"\r\n0\r\n\r\n") {
                assert_ne!(stream.read_buf(&mut received).await.unwrap(), 0, "an event stream was cut off");
            }
        }
    }
}

/// What arrives until the server closes the connection.
async fn rest(mut socket: impl AsyncReadExt + Unpin) -> String {
    let mut received = Vec::new();
    let closed = tokio::time::timeout(Duration::from_secs(600), socket.read_to_end(&mut received)).await;
    assert!(closed.is_ok(), "the connection stays open");
    String::from_utf8_lossy(&received).into_owned()
}

#[tokio::test]
async fn idle_and_slow_connections_time_out_and_event_streams_do_not() {
    let served = Served::new().await;
    let streams = served.event_streams().await;
    let mut idle = Vec::new();
    for bytes in ["", "PRI", HALF_A_HEAD, HTTP2] {
        idle.push(served.send(bytes).await);
    }
    idle.push(served.ask("GET /healthz", "", 200).await);
    idle.push(served.ask("GET /s/guess/events", "", 200).await);
    idle.push(served.ask("GET /api/v1/jobs", &served.authorization(), 200).await);
    let slow_head = served.send(HALF_A_HEAD).await;
    let announced = format!("{}expect: 100-continue\r\ncontent-length: 9000\r\n", served.authorization());
    let slow_body = served.ask("POST /api/v1/plans", &announced, 100).await;

    // From here the clock jumps to whatever is due next.
    tokio::time::pause();
    let (slow_head, mut trickle) = slow_head.into_split();
    tokio::spawn(async move {
        while trickle.write_all(b"a").await.is_ok() {
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
    });
    assert!(rest(slow_body).await.contains("HTTP/1.1 408"));
    assert_eq!(rest(slow_head).await, "");
    futures::future::join_all(idle.into_iter().map(rest)).await;
    tokio::time::sleep(Duration::from_secs(120)).await;
    tokio::time::resume();
    served.require_open(streams).await;
}

#[tokio::test]
async fn at_the_cap_idle_and_slow_connections_make_way_and_event_streams_do_not() {
    let served = Served::new().await;
    let streams = served.event_streams().await;
    for bytes in ["", HALF_A_HEAD, SLOW_SIGN_IN, HTTP2] {
        let mut flood = Vec::new();
        for _ in 0..2 * CAP {
            flood.push(served.send(bytes).await);
        }
        served.ask("GET /healthz", "", 200).await;
        // A time-out would have had an answer for the slow sign-in.
        assert!(!rest(flood.remove(0)).await.contains("408"));
    }
    served.require_open(streams).await;
}

#[tokio::test]
async fn event_streams_cannot_take_the_place_of_a_probe() {
    let served = Served::new().await;
    let mut streams = Vec::new();
    for _ in 0..2 * CAP {
        streams.push(served.ask("GET /events", &served.authorization(), 200).await);
    }
    served.ask("GET /healthz", "", 200).await;
    assert!(!rest(streams.remove(0)).await.ends_with("\r\n0\r\n\r\n"));
}
