//! Reaching ZooKeeper as guarded clusters demand, and records that are large or damaged.

use decant_live::{Console, Lab, Tls};
use serde_json::{Value, json};
use zookeeper_client::{Acls, Client, CreateMode};

/// A tree of its own under a chroot, which only the user `decant` may read.
struct Tree {
    client: Client,
    chroot: String,
}

impl Tree {
    async fn plant(lab: &Lab) -> Self {
        let client = lab.zookeeper().await;
        client.auth("digest", b"decant:zk-password").await.unwrap();
        let tree = Self { chroot: format!("/guarded{:x}/pinot", client.session_id().0), client };
        tree.put("/CONFIGS/PARTICIPANT/s", json!({}).to_string()).await;
        tree.put("/LIVEINSTANCES/s", String::new()).await;
        tree
    }

    async fn put(&self, path: &str, data: String) {
        let path = format!("{}/east{path}", self.chroot);
        self.client.mkdir(&path, &CreateMode::Persistent.with_acls(Acls::creator_all())).await.unwrap();
        self.client.set_data(&path, data.as_bytes(), None).await.unwrap();
    }

    async fn table(&self, name: &str, segments: usize) {
        let placement = Value::from_iter((0..segments).map(|at| (format!("{at:060}"), json!({"s": "ONLINE"}))));
        self.put(&format!("/PROPERTYSTORE/CONFIGS/TABLE/{name}"), json!({}).to_string()).await;
        for folder in ["EXTERNALVIEW", "IDEALSTATES"] {
            self.put(&format!("/{folder}/{name}"), json!({"mapFields": placement}).to_string()).await;
        }
    }
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_chroot_is_watched_over_tls_with_a_client_certificate_and_a_digest_login() {
    let lab = Lab::shared().await;
    let tree = Tree::plant(&lab).await;
    let tls = Tls::before(&lab.zookeeper, true).await;
    let mut console = Console::empty().await;
    tree.table("t_OFFLINE", 2).await;
    let file = |name: &str, text: &str| {
        let path = tempfile::Builder::new().prefix(name).tempfile().unwrap().into_temp_path();
        std::fs::write(&path, format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"))).map(|()| path).unwrap()
    };
    let ca = file("ca", &tls.authority);
    let identity = file("id", &tls.identity);
    let password = file("pw", "zk-password");
    let open = format!(
        "--controller {} --zookeeper tls://{}{} --ca {}",
        lab.east.controller,
        tls.address,
        tree.chroot,
        ca.display()
    );
    let known = format!("{open} --zookeeper-identity {}", identity.display());
    console.add(&format!("stranger {open}")).await;
    console.add(&format!("anonymous {known}")).await;
    console
        .add(&format!("admitted {known} --zookeeper-user decant --zookeeper-secret-file {}", password.display()))
        .await;
    console.kill_and_restart(|| ()).await;

    for (cluster, cause) in [("stranger", "the client certificate"), ("anonymous", "Give a digest login")] {
        let status =
            console.await_value(&format!("/clusters/{cluster}/status"), "/freshness/state", json!("polled")).await;
        assert!(status["freshness"]["problem"].as_str().unwrap().contains(cause), "{}", status["freshness"]);
    }
    console.await_value("/clusters/admitted/status", "/segments", json!(2)).await;
    tree.table("t_OFFLINE", 3).await;
    assert_eq!(
        console.await_value("/clusters/admitted/status", "/segments", json!(3)).await["freshness"]["state"],
        "live"
    );
    let shown = console.text("/api/v1/clusters").await + &console.text("/clusters/admitted/connection").await;
    for secret in ["zk-password", "PRIVATE KEY"] {
        assert!(!shown.contains(secret) && !console.has_on_disk(secret), "{secret} leaked");
    }
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_reply_over_a_mebibyte_is_read_and_a_damaged_record_costs_one_row() {
    let lab = Lab::shared().await;
    let tree = Tree::plant(&lab).await;
    let console = Console::empty().await;
    tree.table("large_OFFLINE", 20_000).await;
    tree.table("small_OFFLINE", 2).await;
    let routes = json!({"large_OFFLINE": {"Broker_1": "ONLINE"}, "small_OFFLINE": {"Broker_1": "ONLINE"}});
    tree.put("/EXTERNALVIEW/brokerResource", json!({"mapFields": routes}).to_string()).await;
    for folder in ["CONFIGS/PARTICIPANT", "LIVEINSTANCES"] {
        tree.put(&format!("/{folder}/Broker_1"), "{}".to_owned()).await;
    }
    let cluster = json!({
        "name": "c", "controllers": [lab.east.controller], "zookeeper": format!("{}{}", lab.zookeeper, tree.chroot),
        "zookeeper_user": "decant", "zookeeper_secret": {"value": "zk-password"},
    });
    assert_eq!(console.post("/clusters", cluster).await.0, 200);
    console.await_value("/clusters/c/status", "/load/serving", json!(20_002)).await;

    tree.put(&format!("/PROPERTYSTORE/SEGMENTS/large_OFFLINE/{:060}", 7), "{".to_owned()).await;
    tree.put("/EXTERNALVIEW/small_OFFLINE", "not JSON".to_owned()).await;
    console.await_value("/clusters/c/tables/large/segments?record=unreadable", "/matching", json!(1)).await;
    let status =
        console.await_value("/clusters/c/status", "/tables_by_health", json!({"unknown": 1, "healthy": 1})).await;
    assert!(status["attention"].to_string().contains("/EXTERNALVIEW/small_OFFLINE cannot be read: it is not JSON"));
    tree.table("small_OFFLINE", 2).await;
    console.await_value("/clusters/c/status", "/tables_by_health", json!({"healthy": 2})).await;
}
