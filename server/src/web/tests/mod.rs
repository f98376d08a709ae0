//! The whole server on a loopback port, with the data of an earlier run and clusters that do not answer.

mod connections;
mod key;
mod limits;
mod releases;
mod rules;

use std::path::Path;

use decant_jobs::{Caller, Channel, ClusterInput, DataDirectory, EngineSettings};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde_json::Value;

use super::*;
use crate::web::connections::Server;

/// The most connections that a test's server keeps open.
const CAP: usize = 40;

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
    let listener = super::connections::listen(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(Server { router, tls: None, cap: CAP }.run(listener, std::future::pending()));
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
        Self::start(settings, Policy::default(), known, data).await
    }

    /// With no data, and so with no account.
    async fn with_key(key: &Key) -> Self {
        let data = tempfile::tempdir().unwrap();
        let settings = EngineSettings { data: data.path().into(), ..Default::default() };
        Self::start(settings, Policy { key: Some(key.clone()), ..Policy::default() }, Value::Null, data).await
    }

    async fn start(settings: EngineSettings, policy: Policy, known: Value, data: tempfile::TempDir) -> Self {
        let engine = Engine::open(settings).await.unwrap();
        let origin = if policy.key.is_some() { "http://127.0.0.1:7878" } else { "https://decant.example" };
        let url = listen(router(console(engine.clone(), origin, None, &policy), policy, None, Arc::default())).await;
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
