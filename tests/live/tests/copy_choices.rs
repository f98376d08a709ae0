//! The choices of the wizard: a new name, an edited config, and less than the whole table.

use decant_live::{Console, Lab};
use serde_json::json;

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn secrets_reach_a_renamed_and_edited_copy_and_nothing_else() {
    let lab = Lab::shared().await;
    let table = lab.sample("realtime", 3000, "").await;
    let console = Console::on(&lab).await;
    let name = format!("{table}_new");
    let stream = "/REALTIME/ingestionConfig/streamIngestionConfig/streamConfigMaps/0";
    let intent = json!({
        "table": table.name.to_uppercase(), "from": "EAST", "to": "west", "name": name,
        "broker_tenant": "shop", "server_tenant": "shop",
        "edits": [{"op": "add", "path": format!("{stream}/registry.password"), "value": "typed-secret"}],
    });
    let (_, plan) = console.post("/plans", json!({"operation": "copy", "intent": intent})).await;
    let plan = plan["id"].as_str().unwrap();
    let job = console.start(plan).await;
    console.run(&format!("jobs {job} --follow")).await.verified();
    assert_eq!(lab.agreed_totals(&table.name, &name).await[..2], [3000.0, 3000.0]);

    let config = lab.west.get(&format!("/tables/{name}")).await;
    let stream = config.pointer(stream).unwrap();
    assert!(
        stream["sasl.jaas.config"].as_str().unwrap().contains("lab-secret")
            && stream["registry.password"] == "typed-secret"
    );
    let mut shown = String::new();
    for view in ["", "?changes=sides", "?changes=json"] {
        shown += &console.text(&format!("/plans/{plan}{view}")).await;
    }
    for path in [
        format!("/copy/{plan}/config"),
        format!("/api/v1/plans/{plan}"),
        format!("/jobs/{job}"),
        format!("/api/v1/jobs/{job}/receipt"),
    ] {
        shown += &console.text(&path).await;
    }
    assert!(shown.contains("registry.password"));
    for secret in ["lab-secret", "typed-secret"] {
        assert!(!shown.contains(secret) && !console.has_on_disk(secret), "{secret} leaked");
    }
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn from_the_watermarks_on_brings_only_what_is_still_consuming() {
    let lab = Lab::shared().await;
    let table = lab.sample("realtime", 4000, "").await;
    let console = Console::on(&lab).await;
    let unaccepted = console.copy(&table.name, "--data from-watermarks --apply").await;
    assert_eq!((unaccepted.code, unaccepted.finding_codes()), (3, vec!["copy.history_left_out"]));
    assert!(!lab.west.has_table(&table.name).await);

    console.copy(&table.name, "--data from-watermarks --apply --accept-warnings").await.verified();
    let finished = lab.east.segments(&table.name, "DONE").await;
    let history: f64 =
        finished.iter().map(|record| record["segment.total.docs"].as_str().unwrap().parse::<f64>().unwrap()).sum();
    assert!(history > 0.0 && history < 4000.0);
    assert_eq!(lab.west.totals(&table.name).await.unwrap()[0], 4000.0 - history);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_commit_on_the_source_turns_every_row_into_a_file() {
    let lab = Lab::shared().await;
    let table = lab.sample("upsert", 1000, "").await;
    let run = Console::on(&lab).await.copy(&table.name, "--commit-source --apply").await.verified();
    let found = |name: &str| {
        run.json["receipt"]["checks"].as_array().unwrap().iter().find(|check| check["name"] == name).unwrap().clone()
    };
    assert_eq!(found("Stored rows")["found"], "1,000 rows on both");
    assert_eq!(found("Upsert winners")["outcome"], "passed");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn the_definition_alone_brings_no_segment() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, "--days 2").await;
    Console::on(&lab)
        .await
        .copy(&table.name, "--tag hdd_OFFLINE=cold_OFFLINE --data definition --apply")
        .await
        .verified();
    assert_eq!(lab.west.get(&format!("/segments/{table}")).await, json!([{"OFFLINE": []}]));
    assert_eq!(lab.west.get(&format!("/schemas/{table}")).await, lab.east.get(&format!("/schemas/{table}")).await);
}
