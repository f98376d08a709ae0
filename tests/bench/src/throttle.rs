//! Relays connections, whose answers share one bandwidth.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::Result;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    time::Instant,
};

/// Returns its address.
pub async fn before(upstream: &str, bytes_per_second: f64) -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let free_at = Arc::new(Mutex::new(Instant::now()));
    let address = listener.local_addr()?.to_string();
    let upstream = upstream.to_owned();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(relay(client, upstream.clone(), bytes_per_second, free_at.clone()));
        }
    });
    Ok(address)
}

async fn relay(client: TcpStream, upstream: String, bytes_per_second: f64, free_at: Arc<Mutex<Instant>>) -> Result<()> {
    let (mut from_client, mut to_client) = client.into_split();
    let (mut from_server, mut to_server) = TcpStream::connect(upstream).await?.into_split();
    tokio::spawn(async move { tokio::io::copy(&mut from_client, &mut to_server).await });
    let mut buffer = vec![0; 1 << 20];
    while let length @ 1.. = from_server.read(&mut buffer).await? {
        let until = {
            let mut free_at = free_at.lock().expect("nothing panics with it");
            *free_at = (*free_at).max(Instant::now() - Duration::from_millis(50))
                + Duration::from_secs_f64(length as f64 / bytes_per_second);
            *free_at
        };
        tokio::time::sleep_until(until).await;
        to_client.write_all(&buffer[..length]).await?;
    }
    Ok(())
}
