//! Undo removes what the copy made, and nothing else.

use decant_live::{Console, Fault, Lab, Proxy};
use reqwest::Method;

const COPY: &str = "--tag hdd_OFFLINE=cold_OFFLINE --apply";

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn undo_needs_the_name_keeps_an_older_schema_and_lets_the_name_rest() {
    let lab = Lab::shared().await;
    let (table, console) = (lab.sample("offline", 0, "--days 3").await, Console::on(&lab).await);
    let schema = lab.east.get(&format!("/schemas/{table}")).await;
    lab.west.send(Method::POST, "/schemas", Some(&schema)).await;
    let copy = console.copy(&table.name, COPY).await.verified();

    for unconfirmed in ["--apply", "--apply --confirm other"] {
        assert_eq!(console.run(&format!("undo {} {unconfirmed}", copy.id())).await.code, 3);
    }
    assert!(lab.west.has_table(&table.name).await);
    let undo = console.run(&format!("undo {} --apply --confirm {table}", copy.id())).await.verified();
    assert!(!lab.west.has_table(&table.name).await);
    assert_eq!(lab.west.get(&format!("/schemas/{table}")).await, schema);
    assert_eq!(lab.east.totals(&table.name).await.unwrap()[0], 6000.0);

    assert_eq!(console.copy(&table.name, COPY).await.finding_codes()[0], "copy.name_just_dropped");
    assert_eq!(console.own_jobs().await, [undo.id(), copy.id()]);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn undo_refuses_once_the_source_is_gone() {
    let lab = Lab::shared().await;
    let (table, console) = (lab.sample("offline", 0, "--days 2").await, Console::on(&lab).await);
    let copy = console.copy(&table.name, COPY).await.verified();
    let planned_earlier = console.run(&format!("undo {}", copy.id())).await;
    lab.east.drop_table(&table.name).await;

    let refused = console.run(&format!("undo {} --apply --confirm {table}", copy.id())).await;
    assert_eq!((refused.code, refused.finding_codes()), (3, vec!["undo.source_gone"]));
    let consent = serde_json::json!({"confirmation": table.name});
    assert_eq!(console.post(&format!("/plans/{}/start", planned_earlier.id()), consent).await.0, 409);
    assert_eq!(lab.west.totals(&table.name).await.unwrap()[0], 4000.0);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn undo_drops_a_table_whose_creation_was_never_confirmed() {
    let lab = Lab::shared().await;
    let (table, west) = (lab.sample("offline", 0, "--days 1").await, Proxy::before(&lab.west.controller).await);
    let console = Console::between(&lab.east.controller, &west.url).await;
    west.disturb(|call| if call == "POST /tables" { Fault::FailReply } else { Fault::None });
    let copy = console.copy(&table.name, COPY).await;
    assert!(copy.json["state"] == "failed" && lab.west.has_table(&table.name).await, "{copy:#?}");
    console.run(&format!("undo {} --apply --confirm {table}", copy.id())).await.verified();
    assert!(!lab.west.has_table(&table.name).await);
}
