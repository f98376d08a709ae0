//! Relays connections to ZooKeeper or a controller, and counts the requests on them.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use anyhow::Result;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

/// The number with which ZooKeeper's client marks a heartbeat.
const PING: [u8; 4] = (-2_i32).to_be_bytes();

pub struct Counter {
    pub address: String,
    requests: Arc<AtomicUsize>,
}

impl Counter {
    pub async fn before(upstream: &str) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let counter = Self { address: listener.local_addr()?.to_string(), requests: Arc::default() };
        let upstream = upstream.to_owned();
        let requests = counter.requests.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, upstream.clone(), requests.clone()));
            }
        });
        Ok(counter)
    }

    /// The requests since the last call.
    pub fn take(&self) -> usize {
        self.requests.swap(0, Ordering::Relaxed)
    }
}

async fn relay(client: TcpStream, upstream: String, requests: Arc<AtomicUsize>) -> Result<()> {
    let http = upstream.strip_prefix("http://");
    let server = TcpStream::connect(http.unwrap_or(&upstream)).await?;
    server.set_nodelay(true).and(client.set_nodelay(true))?;
    let (from_client, mut to_client) = client.into_split();
    let (mut from_server, mut to_server) = server.into_split();
    tokio::spawn(async move { tokio::io::copy(&mut from_server, &mut to_client).await });
    let mut from_client = BufReader::new(from_client);
    loop {
        let mut piece = Vec::new();
        let is_request = if http.is_some() {
            anyhow::ensure!(from_client.read_until(b'\n', &mut piece).await? > 0, "closed");
            // The survey of staleness goes through the tables by the clock, whether or not any page is open.
            piece.ends_with(b" HTTP/1.1\r\n") && !piece.ends_with(b"/isStale HTTP/1.1\r\n")
        } else {
            let length = from_client.read_u32().await?;
            piece.extend(length.to_be_bytes());
            (&mut from_client).take(length.into()).read_to_end(&mut piece).await?;
            !piece[4..].starts_with(&PING)
        };
        requests.fetch_add(is_request.into(), Ordering::Relaxed);
        to_server.write_all(&piece).await?;
    }
}
