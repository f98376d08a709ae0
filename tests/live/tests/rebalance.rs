//! Rebalancing a table or a tenant, draining a server, and stopping halfway.

use decant_live::{Console, Fault, Lab, Proxy, Sample, eventually};
use serde_json::json;

/// Starts a rebalance that takes its first step, and then none for minutes. Returns the job once Pinot is at work.
pub async fn start_at_a_crawl(console: &Console, table: &Sample) -> String {
    let plan = console.rebalance(&format!("{table} --batch 1 --set externalViewCheckIntervalInMs=300000")).await;
    let job = console.start(plan.id()).await;
    console
        .await_value(&format!("/jobs/{job}"), "/detail/tables/0/attempts/0/rebalance/status", json!("IN_PROGRESS"))
        .await;
    job
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_paused_rebalance_shows_that_pinot_has_stopped_since_1_4() {
    let lab = Lab::shared().await;
    lab.require_release("1.4");
    let table = lab.sample_on("1 2", "offline", 0, "--days 6 --rows-per-day 100").await;
    let console = Console::watching(&lab).await;
    lab.retag(&table, "1 4").await;
    let job = start_at_a_crawl(&console, &table).await;
    let paused = console.run(&format!("jobs {job} --pause")).await.json;
    assert_eq!(paused["detail"]["tables"][0]["attempts"][0]["rebalance"]["status"], "CANCELLED", "{paused:#}");
    assert!(!console.text(&format!("/jobs/{job}")).await.contains("IN_PROGRESS"));
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_new_server_gets_its_share_while_queries_stay_complete_since_1_4() {
    let lab = Lab::shared().await;
    lab.require_release("1.4");
    let table = lab.sample_on("1 2 3", "offline", 0, "--days 12").await;
    let console = Console::watching(&lab).await;
    assert_eq!(console.rebalance(&table.name).await.finding_codes(), ["rebalance.nothing"]);
    lab.retag(&table, "1 2 3 4").await;
    let arguments = format!("{table} --bootstrap --batch 2 --apply");
    let job = lab.east.with_complete_queries(&table.name, console.rebalance(&arguments)).await.verified().json;
    assert_eq!(Vec::from_iter(lab.east.settled_replicas(&table.name, "OFFLINE").await.into_values()), [6; 4]);
    let board = &job["detail"]["tables"][0];
    assert_eq!(board["attempts"][0]["rebalance"]["status"], "DONE");
    // A segment is down to one replica only briefly, which a sample can miss.
    assert!(matches!(board["lowest_serving"].as_u64(), Some(1 | 2)), "{board}");
    assert_eq!(board["attempts"][0]["rebalance"]["initial_to_target"]["replicas"], job["progress"]["done"]);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_cancel_stops_pinot_and_a_restart_of_decant_does_not_since_1_4() {
    let lab = Lab::shared().await;
    lab.require_release("1.4");
    let table = lab.sample_on("1 2", "offline", 0, "--days 8").await;
    let east = Proxy::before(&lab.east.controller).await;
    let mut console = Console::between(&east.url, &lab.west.controller).await;
    lab.retag(&table, "3 4").await;
    // Each job has to outlast several of the console's polls, however busy the lab is.
    let paced = |millis: u32| format!("{table} --batch 1 --set externalViewCheckIntervalInMs={millis}");
    let job = console.start(console.rebalance(&paced(30_000)).await.id()).await;
    console
        .await_value(&format!("/jobs/{job}"), "/detail/tables/0/attempts/0/rebalance/status", json!("IN_PROGRESS"))
        .await;
    assert!(console.rebalance(&table.name).await.finding_codes().contains(&"rebalance.running"));

    for fault in [Fault::Unavailable, Fault::LoseCancel] {
        east.disturb(move |call| if call.starts_with("DELETE") { fault } else { Fault::None });
        let refused = console.run(&format!("jobs {job} --cancel")).await;
        assert!(refused.code == 1 && refused.stderr.contains("the job goes on"), "{refused:?}");
    }
    let mut once = Some(Fault::LoseCancel);
    east.disturb(move |call| once.take_if(|_| call.starts_with("DELETE")).unwrap_or(Fault::None));
    let cancelled = console.run(&format!("jobs {job} --cancel")).await.json;
    assert!(cancelled["message"].as_str().unwrap().contains("of 16 replicas had moved"), "{cancelled}");
    let pinot_job = cancelled["detail"]["tables"][0]["attempts"][0]["id"].as_str().unwrap();
    let status = lab.east.get(&format!("/rebalanceStatus/{pinot_job}")).await;
    assert_eq!(status["tableRebalanceProgressStats"]["status"], "CANCELLED");
    assert_eq!(cancelled["detail"]["tables"][0]["attempts"][0]["rebalance"]["status"], "CANCELLED");

    let job = console.start(console.rebalance(&paced(6000)).await.id()).await;
    console
        .await_value(&format!("/jobs/{job}"), "/detail/tables/0/attempts/0/rebalance/status", json!("IN_PROGRESS"))
        .await;
    console.kill_and_restart(|| ()).await;
    let finished = console.run(&format!("jobs {job} --follow")).await.verified().json;
    assert_eq!(finished["detail"]["tables"][0]["attempts"].as_array().unwrap().len(), 1, "it followed the same job");
    assert_eq!(Vec::from_iter(lab.east.settled_replicas(&table.name, "OFFLINE").await.into_keys()), ["3", "4"]);
}

async fn cancel_a_drain_and_give_the_tags_back(lab: &Lab) {
    let tags = async || {
        let tags = lab.east.get("/instances/Server_east_4").await["tags"].take();
        serde_json::from_value::<std::collections::BTreeSet<String>>(tags).unwrap()
    };
    let before = tags().await;
    let east = Proxy::before(&lab.east.controller).await;
    let console = Console::between(&east.url, &lab.west.controller).await;
    east.disturb(
        |call| if call.starts_with("POST") && call.ends_with("/rebalance") { Fault::Hang } else { Fault::None },
    );
    let job = console.start(console.rebalance("--drain east_4").await.id()).await;
    east.await_held().await;
    console.run(&format!("jobs {job} --cancel")).await;
    assert_ne!(tags().await, before);
    assert!(console.text(&format!("/jobs/{job}")).await.contains("Give the tags back"));

    let remedied = console.run(&format!("jobs {job} --remedy give_tags_back")).await;
    assert_eq!((tags().await, &remedied.json["state"]), (before, &json!("cancelled")), "{remedied:#?}");
    assert!(!console.text(&format!("/jobs/{job}")).await.contains("<button>Give the tags back"));
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_tenant_moves_onto_a_server_and_a_drain_empties_it_again() {
    let lab = Lab::alone().await;
    let table = lab.sample_on("1 2", "hybrid", 3000, "--days 6").await;
    let console = Console::watching(&lab).await;
    assert!(console.rebalance(&table.name).await.stderr.contains("is a hybrid table. Name it with its type"));
    lab.retag(&table, "1 4").await;
    let tenant =
        console.rebalance(&format!("--tenant {} --parallel 1 --apply", table.name.to_uppercase())).await.verified();
    assert_eq!(tenant.json["detail"]["tables"].as_array().unwrap().len(), 2);
    assert!(
        console.rebalance("--drain east_4").await.finding_codes().contains(&"rebalance.refused"),
        "one server would be left"
    );

    lab.retag(&table, "1 2 3 4").await;
    cancel_a_drain_and_give_the_tags_back(&lab).await;
    let drain = console.rebalance("--drain east_4 --apply").await.verified();
    assert_eq!(drain.check("Drained server")["outcome"], "passed");
    assert_eq!(lab.east.get("/instances/Server_east_4").await["tags"], json!(["server_untagged"]));
    for half in ["OFFLINE", "REALTIME"] {
        assert!(!lab.east.settled_replicas(&table.name, half).await.contains_key("4"));
    }
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_preview_writes_nothing_even_when_tiers_are_to_be_updated() {
    let lab = Lab::alone().await;
    let table = lab.sample_on("1 2", "offline", 0, "--days 4").await;
    let console = Console::watching(&lab).await;
    lab.east.edit_config(&table.name, "OFFLINE", |config| config["tierConfigs"][0]["segmentAge"] = json!("1d")).await;
    lab.retag(&table, "3 4").await;
    eventually("a round of planning changes no znode", async || {
        let before = lab.znodes().await;
        let plan = console.rebalance(&format!("{table} --set updateTargetTier=true")).await;
        assert!(
            plan.json["detail"]["adds"].as_u64() > Some(0) && plan.json["detail"]["choices"][4]["name"] == "Downtime"
        );
        let after = lab.znodes().await;
        if before == after { Ok(()) } else { Err(after.into_iter().find(|(path, ids)| before.get(path) != Some(ids))) }
    })
    .await;
    assert!(
        !lab.east.get(&format!("/segments/{table}/zkmetadata?type=OFFLINE")).await.to_string().contains("segment.tier")
    );

    lab.east.set_state("Server_east_4", "disable").await;
    let blocked = console.rebalance(&format!("{table} --apply")).await;
    lab.east.set_state("Server_east_4", "enable").await;
    assert_eq!((blocked.code, blocked.finding_codes()[0]), (3, "rebalance.receiver_down"));
}
