//! The cluster prod: two controllers, two brokers, and TLS, client certificates and passwords on every role.

use std::{fs, path::PathBuf};

use reqwest::{
    Certificate, Identity,
    header::{AUTHORIZATION, HeaderMap, HeaderValue},
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Cluster, Lab, PATIENCE, eventually};

#[derive(Deserialize)]
pub struct Production {
    pub controllers: [String; 2],
    /// The first keeps to one replica. The second picks by load, and alone has the tenant `reports`.
    pub brokers: [String; 2],
    pub zookeeper: String,
    /// PEM files: the authority's certificate, and a client's with its key.
    pub authority: PathBuf,
    pub identity: PathBuf,
    /// A file with the password of `admin`.
    pub password: PathBuf,
    /// The same as a header's value.
    login: String,
}

impl Lab {
    /// Needs a turn alone. Unless it was started by hand, it is stopped when that ends.
    pub async fn production(&self) -> Production {
        serde_json::from_str(self.run("production").await.lines().last().unwrap()).unwrap()
    }
}

impl Production {
    fn client(&self) -> reqwest::Client {
        reqwest::Client::builder()
            .no_proxy()
            .pool_max_idle_per_host(0)
            .timeout(PATIENCE)
            .tls_certs_only([Certificate::from_pem(&fs::read(&self.authority).unwrap()).unwrap()])
            .identity(Identity::from_pem(&fs::read(&self.identity).unwrap()).unwrap())
            .default_headers(HeaderMap::from_iter([(AUTHORIZATION, HeaderValue::from_str(&self.login).unwrap())]))
            .build()
            .unwrap()
    }

    /// Direct access, through a controller that is up now and the broker that has every tenant.
    pub async fn cluster(&self) -> Cluster {
        let client = self.client();
        for controller in &self.controllers {
            if client.get(format!("{controller}/health")).send().await.is_ok() {
                let broker = self.brokers[1].clone();
                return Cluster { name: "prod".to_owned(), controller: controller.clone(), broker, client };
            }
        }
        panic!("no controller of prod answers");
    }

    /// As a client that tries the other broker if one refuses or fails the query. `turn` says which it asks first.
    pub async fn query(&self, turn: usize, sql: &str) -> Result<Value, Vec<String>> {
        let mut failures = Vec::new();
        for broker in [&self.brokers[turn % 2], &self.brokers[1 - turn % 2]] {
            let request = self.client().post(format!("{broker}/query/sql")).json(&json!({"sql": sql}));
            match async { request.send().await?.json::<Value>().await }.await {
                Ok(reply) if reply["exceptions"] == json!([]) => return Ok(reply["resultTable"]["rows"].clone()),
                Ok(reply) => failures.push(reply["exceptions"].to_string()),
                Err(error) => failures.push(format!("{error:?}")),
            }
        }
        Err(failures)
    }

    /// The position in `controllers` of the one that leads the cluster.
    pub async fn leader(&self) -> usize {
        let cluster = self.cluster().await;
        eventually("a controller leads", async || {
            let record = cluster.get("/zk/get?path=/prod/CONTROLLER/LEADER").await;
            let port = record["id"].as_str().and_then(|id| id.rsplit('_').next()).ok_or(record.clone())?;
            self.controllers.iter().position(|url| url.ends_with(port)).ok_or(record.clone())
        })
        .await
    }

    /// The options of `decant` for the authority, the client certificate and the password.
    pub fn credentials(&self) -> String {
        format!(
            "--ca {} --identity {} --user admin --secret-file {}",
            self.authority.display(),
            self.identity.display(),
            self.password.display()
        )
    }

    /// As `credentials`, with both controllers. The one that leads comes first, so Decant works through it.
    pub async fn options(&self) -> String {
        let leader = self.leader().await;
        let [first, second] = [leader, 1 - leader].map(|at| &self.controllers[at]);
        format!("--controller {first} --controller {second} {}", self.credentials())
    }
}
