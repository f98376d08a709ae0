//! The whole server on a loopback port, with the data of an earlier run and clusters that do not answer.

mod limits;
mod releases;
mod rules;

use std::{net::SocketAddr, path::Path};

use decant_jobs::{Caller, Channel, ClusterInput, DataDirectory, EngineSettings};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde_json::Value;
use tokio::net::TcpListener;

use super::*;

struct Served {
    url: String,
    engine: Arc<Engine>,
    /// What the fixture holds, with its key and its tokens.
    known: Value,
    http: reqwest::Client,
    _data: tempfile::TempDir,
}

fn fixtures() -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures")
}

async fn listen(router: Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router.into_make_service_with_connect_info::<SocketAddr>()).into_future());
    url
}

impl Served {
    async fn from_release(release: &str) -> Self {
        let data = tempfile::tempdir().unwrap();
        let file = |kind: &str| fixtures().join(format!("{release}.{kind}"));
        let known: Value = serde_json::from_slice(&std::fs::read(file("json")).unwrap()).unwrap();
        let secret_key = known["key"].as_str();
        assert!(DataDirectory::new(data.path()).restore(&file("sqlite"), secret_key).await.unwrap().key_fits);
        // Declaring them keeps the engine away from the addresses in the fixture.
        let silent = listen(Router::new().fallback(async || StatusCode::UNAUTHORIZED)).await;
        let clusters = ["east", "west"].map(|name| ClusterInput {
            name: name.into(),
            controllers: vec![silent.clone()],
            ..Default::default()
        });
        let settings = EngineSettings {
            data: data.path().into(),
            secret_key: secret_key.map(Into::into),
            clusters: clusters.into(),
            ..Default::default()
        };
        let engine = Engine::open(settings).await.unwrap();
        let policy = Policy { needs_sign_in: true, ..Policy::default() };
        let url =
            listen(router(console(engine.clone(), "https://decant.example", None), policy, None, Arc::default())).await;
        let http = crate::outbound::client(&url, "test", std::time::Duration::from_secs(120)).unwrap();
        Self { url, engine, known, http, _data: data }
    }

    async fn new() -> Self {
        Self::from_release("0.1.0").await
    }

    fn known(&self, key: &str) -> &str {
        self.known[key].as_str().unwrap()
    }

    /// Of a new account with this role.
    async fn token(&self, role: &str) -> String {
        let accounts = &self.engine.accounts;
        let local = Caller::local(Channel::Api);
        let name = decant_jobs::new_id();
        accounts.add(&local, &name, &role.parse().unwrap()).await.unwrap();
        accounts.make_token(&local, &name, "test", None).await.unwrap().1
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url))
    }

    /// As the fixture's admin.
    async fn read(&self, path: &str) -> String {
        let reply = self.request(Method::GET, path).bearer_auth(self.known("token")).send().await.unwrap();
        assert_eq!(reply.status(), 200, "{path}");
        reply.text().await.unwrap()
    }

    async fn get(&self, path: &str) -> Value {
        serde_json::from_str(&self.read(&format!("/api/v1{path}")).await).unwrap()
    }
}
