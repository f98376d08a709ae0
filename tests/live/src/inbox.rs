//! A server that keeps whatever it is sent.

use std::sync::{Arc, Mutex};

use axum::{
    Router,
    http::{HeaderMap, StatusCode, Uri},
};
use tokio::net::TcpListener;

#[derive(Debug, Clone)]
pub struct Letter {
    pub path: String,
    pub headers: HeaderMap,
    pub body: String,
}

pub struct Inbox {
    pub url: String,
    letters: Arc<Mutex<Vec<Letter>>>,
}

impl Inbox {
    /// It answers 503 to the first request for each path.
    pub async fn open() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let letters = Arc::<Mutex<Vec<Letter>>>::default();
        let inbox = Self { url: format!("http://{}", listener.local_addr().unwrap()), letters: letters.clone() };
        let keep = async move |uri: Uri, headers: HeaderMap, body: String| {
            let mut letters = letters.lock().unwrap();
            let is_first = letters.iter().all(|letter| letter.path != uri.path());
            letters.push(Letter { path: uri.path().to_owned(), headers, body });
            if is_first { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::OK }
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(keep)).into_future());
        inbox
    }

    pub fn letters(&self) -> Vec<Letter> {
        self.letters.lock().unwrap().clone()
    }

    /// Waits for so many letters to a path.
    pub async fn await_letters(&self, path: &str, count: usize) -> Vec<Letter> {
        crate::eventually("the letters arrive", async || {
            let arrived = Vec::from_iter(self.letters().into_iter().filter(|letter| letter.path == path));
            if arrived.len() >= count { Ok(arrived) } else { Err(arrived) }
        })
        .await
    }
}
