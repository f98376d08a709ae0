//! Undo removes what the copy made, and nothing else.

use decant_live::{Console, Fault, Lab, Proxy, eventually};
use reqwest::Method;
use serde_json::json;

const COPY: &str = "--tag hdd_OFFLINE=cold_OFFLINE --apply";

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn undo_needs_the_name_keeps_an_older_schema_and_lets_the_name_rest() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, "--days 3").await;
    let console = Console::on(&lab).await;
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
    let page = console.text(&format!("/jobs/{}", copy.id())).await;
    assert!(page.contains(&format!("has dropped {table} from west")) && !page.contains("is on west"), "{page}");

    assert_eq!(console.copy(&table.name, COPY).await.finding_codes()[0], "copy.name_just_dropped");
    assert_eq!(console.own_jobs().await, [undo.id(), copy.id()]);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn undo_refuses_once_the_source_is_gone() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, "--days 2").await;
    let console = Console::on(&lab).await;
    let copy = console.copy(&table.name, COPY).await.verified();
    let planned_earlier = console.run(&format!("undo {}", copy.id())).await;
    lab.east.drop_table(&table.name).await;

    let refused = console.run(&format!("undo {} --apply --confirm {table}", copy.id())).await;
    assert_eq!((refused.code, refused.finding_codes()), (3, vec!["undo.source_gone"]));
    let consent = json!({"confirmation": table.name});
    assert_eq!(console.post(&format!("/plans/{}/start", planned_earlier.id()), consent).await.0, 409);
    assert_eq!(lab.west.totals(&table.name).await.unwrap()[0], 4000.0);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn undo_drops_a_table_whose_creation_was_never_confirmed() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, "--days 1").await;
    let west = Proxy::before(&lab.west.controller).await;
    let console = Console::between(&lab.east.controller, &west.url).await;
    west.disturb(|call| if call == "POST /tables" { Fault::FailReply } else { Fault::None });
    let copy = console.copy(&table.name, COPY).await;
    assert!(copy.json["state"] == "failed" && lab.west.has_table(&table.name).await, "{copy:#?}");
    console.run(&format!("undo {} --apply --confirm {table}", copy.id())).await.verified();
    assert!(!lab.west.has_table(&table.name).await);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn undo_keeps_segments_that_the_source_has_lost_or_changed_until_their_rows_are_stated() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, "--days 3 --rows-per-day 100").await;
    let console = Console::on(&lab).await;
    let copy = console.copy(&table.name, COPY).await.verified();
    let names = lab.east.segment_names(&table.name, "OFFLINE").await;
    lab.east.send(Method::DELETE, &format!("/segments/{table}_OFFLINE/{}", names[0]), None).await;
    lab.run(&format!("push {table} --days 1 --rows-per-day 150")).await;

    let undo = format!("undo {} --apply --accept-warnings --confirm {table}", copy.id());
    for choice in ["", "--lose-rows 199"] {
        let refused = console.run(&format!("{undo} {choice}")).await;
        assert_eq!((refused.code, refused.finding_codes()), (3, vec!["undo.last_copy"]), "{refused:#?}");
        let subjects = json!([format!("100 rows of {}", names[0]), format!("100 rows of {}", names[2])]);
        assert_eq!(refused.json["findings"][0]["subjects"], subjects);
        assert!(console.text(&format!("/plans/{}", refused.id())).await.contains("Rows to lose"));
    }
    assert_eq!(lab.west.totals(&table.name).await.unwrap()[0], 300.0);
    console.run(&format!("{undo} --lose-rows 200")).await.verified();
    assert!(!lab.west.has_table(&table.name).await);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_resumed_undo_keeps_a_segment_that_was_pushed_meanwhile() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, "--days 1 --rows-per-day 100").await;
    let west = Proxy::before(&lab.west.controller).await;
    let console = Console::between(&lab.east.controller, &west.url).await;
    let copy = console.copy(&table.name, COPY).await.verified();
    west.disturb(|call| if call.starts_with("DELETE") { Fault::Fail } else { Fault::None });
    let undo = console.run(&format!("undo {} --apply --confirm {table}", copy.id())).await;
    assert_eq!(undo.json["state"], "failed", "{undo:#?}");

    west.calm();
    lab.run(&format!("push {table} --days 1 --rows-per-day 70 --prefix late --cluster west")).await;
    let resumed = console.follow(undo.id(), "--resume").await;
    assert_eq!((&resumed.json["state"], resumed.finding_codes()), (&json!("failed"), vec!["undo.foreign_segments"]));
    assert!(resumed.json["message"].as_str().unwrap().starts_with("70 rows exist only on west"), "{resumed:#?}");
    assert_eq!(lab.west.segment_names(&table.name, "OFFLINE").await.len(), 2);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn undo_keeps_rows_that_only_the_copy_has_consumed_and_drops_a_live_copy_once_the_source_has_them() {
    let lab = Lab::shared().await;
    let table = lab.sample("realtime", 900, "").await;
    let console = Console::on(&lab).await;
    let copy = console.copy(&table.name, "--apply").await.verified();
    lab.east.pause(&table.name).await;
    let _rows = lab.trickle(&table);
    let is_ahead = async || lab.west.totals(&table.name).await.ok().filter(|totals| totals[0] > 900.0).ok_or(());
    eventually("the copy is ahead", is_ahead).await;

    let undo = format!("undo {} --apply --accept-warnings --confirm {table}", copy.id());
    let refused = console.run(&undo).await;
    assert_eq!((refused.code, refused.finding_codes()), (3, vec!["undo.ahead"]), "{refused:#?}");
    lab.east.send(Method::POST, &format!("/tables/{table}/resumeConsumption"), None).await;
    console.run(&undo).await.verified();
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn undo_keeps_the_files_of_a_shallow_copy_and_waits_for_a_cluster_that_may_hold_one() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, "--days 1 --rows-per-day 100").await;
    let console = Console::on(&lab).await;
    let copy = console.copy(&table.name, COPY).await.verified();
    let route = "--from west --to east --broker-tenant retail --server-tenant retail --tag cold_OFFLINE=hdd_OFFLINE";
    let shallow = format!("copy {table} {route} --as {table}_b --transfer shallow --apply --accept-warnings");
    let shallow = console.run(&shallow).await.verified();

    let undo = format!("undo {} --apply --accept-warnings --confirm {table}", copy.id());
    let refused = console.run(&undo).await;
    assert_eq!((refused.code, refused.finding_codes()), (3, vec!["copy.files_in_use"]), "{refused:#?}");
    assert_eq!(refused.json["findings"][0]["subjects"], json!([format!("{table}_b on east")]));
    console.run(&format!("deepen {} --apply", shallow.id())).await.verified();

    let north = Proxy::before(&lab.east.controller).await;
    console.add(&format!("north --controller {}", north.url)).await;
    north.disturb(|_| Fault::Unavailable);
    assert_eq!(console.run(&undo).await.finding_codes(), ["cluster.unreachable"]);
    assert_eq!(console.run("cluster remove north").await.code, 0);
    console.run(&undo).await.verified();
}
