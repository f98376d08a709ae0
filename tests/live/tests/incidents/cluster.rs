//! Incidents of whole instances, and a cluster that has none.

use std::time::Duration;

use decant_live::{Lab, http};
use serde_json::json;

use super::{OnCall, SCRAPER_TOKEN, assert_rows, consuming};

impl OnCall {
    async fn scrape(&self, path: &str) -> reqwest::Response {
        http().get(format!("{}{path}", self.console.url)).bearer_auth(SCRAPER_TOKEN).send().await.unwrap()
    }
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_frozen_server_pages_once_for_all_its_tables_and_can_be_silenced() {
    let lab = Lab::alone().await;
    let tables = [consuming(&lab).await, consuming(&lab).await];
    let mut on_call = OnCall::begin(&lab).await;
    // A new console asks at once, which is well before ZooKeeper gives the server up.
    on_call.console.restart_after(async { _ = lab.run("freeze east-server1").await }).await;
    let (_, id) = on_call.paged_on("east", "server.silent", "Server_east_1").await;
    for table in &tables {
        assert_eq!(on_call.paged_on("east", "table.", &table.name).await.1, id);
    }
    let console = &on_call.console;
    let metrics = on_call.scrape("/metrics").await.text().await.unwrap();
    assert!(metrics.contains(r#"decant_instances{cluster="east",role="server",state="down"} 1"#), "{metrics}");
    assert!(metrics.contains(r#"pages="true"} 2"#), "{metrics}");
    assert_eq!(on_call.scrape("/api/v1/jobs").await.status(), 401);

    assert_eq!(console.run(&format!("incidents {id} --silence 1h")).await.code, 2, "it needs a reason");
    assert_eq!(
        console.run(&format!("incidents {id} --silence 1h --reason Known")).await.json["silenced"]["reason"],
        "Known"
    );
    let metrics = on_call.scrape("/metrics").await.text().await.unwrap();
    assert!(!metrics.contains(r#"severity="critical",pages="true""#), "{metrics}");

    lab.run("thaw east-server1").await;
    on_call.await_alert("concern_cleared", &id).await;
    let opened =
        on_call.alerts().into_iter().filter(|alert| alert["event"] == "concern_opened" && alert["incident"] == *id);
    assert_eq!(opened.count(), 1);
    on_call.console.kill_and_restart(|| ()).await;
    let past = on_call.console.run("incidents --cluster east").await.json["past"].to_string();
    assert!(past.contains(&id) && past.contains("Known"), "{past}");
    assert_rows(&lab, &tables[0], 360).await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_dead_controller_a_dead_broker_and_a_missing_minion_are_paged() {
    let lab = Lab::alone().await;
    let table = lab.sample_in(&lab.west, "offline", 0, "--days 1 --rows-per-day 10").await;
    let on_call = OnCall::begin(&lab).await;
    on_call.console.add(&format!("polled --controller {}", lab.west.controller)).await;
    // Pinot refuses a task that its controller does not know, as that of the mixed lab knows none.
    let zookeeper = lab.zookeeper().await;
    let path = format!("/west/PROPERTYSTORE/CONFIGS/TABLE/{table}_OFFLINE");
    let mut record: serde_json::Value = serde_json::from_slice(&zookeeper.get_data(&path).await.unwrap().0).unwrap();
    record["simpleFields"]["task"] =
        json!({"taskTypeConfigsMap": {"PurgeTask": {"minionInstanceTag": "absent"}}}).to_string().into();
    zookeeper.set_data(&path, record.to_string().as_bytes(), None).await.unwrap();
    on_call.paged_on("west", "minion.none", "absent").await;

    lab.run("kill west-controller").await;
    lab.run("kill west-broker").await;
    let (_, unreachable) = on_call.paged_on("polled", "cluster.unreachable", "").await;
    let (_, controllers) = on_call.paged_on("west", "controller.none", "").await;
    let (_, brokers) = on_call.paged_on("west", "broker.none", "").await;
    assert_eq!(on_call.paged_on("west", "table.no_broker", &table.name).await.1, brokers);
    assert!(!on_call.console.text("/clusters/west").await.contains("Nothing needs attention"));

    lab.run("start west-controller").await;
    lab.run("start west-broker").await;
    for incident in [unreachable, controllers, brokers] {
        on_call.await_alert("concern_cleared", &incident).await;
    }
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn half_an_hour_of_commits_a_rebalance_and_a_copy_pages_nobody() {
    let lab = Lab::alone().await;
    let table = lab.sample_on("1 2", "realtime", 3000, "").await;
    let upsert = lab.sample("upsert", 3000, "").await;
    let on_call = OnCall::with_hold(&lab, "1m").await;
    let _rows = [lab.trickle(&table), lab.trickle(&upsert)];
    let end = tokio::time::Instant::now() + Duration::from_secs(30 * 60);

    tokio::time::sleep(Duration::from_secs(120)).await;
    lab.retag(&table, "2 3 4").await;
    on_call.console.rebalance(&format!("{table} --apply --accept-warnings")).await.verified();
    on_call.console.copy(&table.name, "--apply --accept-warnings").await.verified();
    tokio::time::sleep_until(end).await;

    let commits = lab.east.segments(&table.name, "DONE").await.len();
    assert!(commits > 50, "{commits} commits");
    assert_eq!(on_call.alerts(), [json!(0); 0]);
}
