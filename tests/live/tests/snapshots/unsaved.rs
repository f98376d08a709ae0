//! With no snapshot, a recovery has the last definition and Pinot's deleted segments.

use decant_live::{Console, Design, Lab, eventually, http, orders};
use reqwest::Method;
use serde_json::{Value, json};

use super::{GO, SMALL, await_rows, counted_rows, delete_segment, files_under, settings};

/// Its store is east's deep store, and it has seen the table.
async fn console(lab: &Lab, table: &str) -> Console {
    let deep_store = lab.home.join("east/deep-store");
    let console = Console::with(settings(&[("STORES__DEEP__URL", deep_store.to_str().unwrap())])).await;
    console.add(&format!("east --controller {} --zookeeper {}", lab.east.controller, lab.zookeeper)).await;
    console.await_value(&format!("/clusters/east/tables/{table}/versions"), "/0/number", json!(1)).await;
    console
}

async fn await_deleted_archives(lab: &Lab, table: &str, count: usize) {
    let folder = lab.home.join(format!("east/deep-store/Deleted_Segments/{table}"));
    eventually("Pinot has moved the archives", async || {
        Some(files_under(&folder).len()).filter(|found| *found >= count).ok_or(())
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_dropped_hybrid_table_is_listed_and_comes_back_under_its_name() {
    let lab = Lab::shared().await;
    let table = lab.sample("hybrid", 3300, SMALL).await;
    let expected = counted_rows(&lab.east, &table.name, 3500).await;
    let console = console(&lab, &format!("{table}_REALTIME")).await;
    let stream = lab.east.get(&format!("/tables/{table}")).await["REALTIME"]["ingestionConfig"].take();
    lab.east.send(Method::DELETE, &format!("/tables/{table}"), None).await;
    await_deleted_archives(&lab, &table.name, 6).await;

    let dropped = console.run("snapshots --dropped east").await.json["tables"].take();
    let own = dropped.as_array().unwrap().iter().find(|dropped| dropped["table"] == table.name).unwrap();
    assert!(own["deleted"]["segments"].as_u64() >= Some(6) && own["kept_until"].is_string(), "{own}");

    let asking = console.run(&format!("recover {table} --cluster east")).await;
    let pointer = asking.json["findings"][0]["subjects"][0].as_str().unwrap();
    let login = &stream["streamIngestionConfig"]["streamConfigMaps"][0]["sasl.jaas.config"];
    let secrets = console.file("secrets.json", &json!({pointer: login}));
    let job = console.run(&format!("recover {table} --cluster east --secrets {secrets} {GO}")).await.verified();
    assert!(job.finding_codes().contains(&"recover.no_snapshot"), "{job:?}");
    await_rows(&lab.east, &table.name, &expected).await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_deleted_segment_comes_back_into_its_table() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, SMALL).await;
    let expected = counted_rows(&lab.east, &table.name, 300).await;
    let console = console(&lab, &format!("{table}_OFFLINE")).await;
    delete_segment(&lab.east, &table.name, "OFFLINE", &lab.east.segment_names(&table.name, "OFFLINE").await[1]).await;
    await_deleted_archives(&lab, &table.name, 1).await;
    console.run(&format!("recover {table} --cluster east {GO}")).await.verified();
    await_rows(&lab.east, &table.name, &expected).await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn with_no_archive_a_table_gets_its_definition_and_what_kafka_holds() {
    let lab = Lab::shared().await;
    let table = lab.claim("unsaved").await;
    Design::of_orders(&table).realtime(&lab, 1000).create(&lab, &lab.east).await;
    lab.send(&table.name, orders(0..60, 0).into_iter().map(|row| (0, row))).await;
    lab.east.await_count(&table.name, 60).await;
    let console = console(&lab, &format!("{table}_REALTIME")).await;
    lab.east.drop_table(&table.name).await;
    lab.run(&format!("expire {table} 0 25")).await;

    let stopped = console.run(&format!("recover {table} --cluster east {GO}")).await;
    assert!(stopped.finding_codes().contains(&"recover.no_archives"), "{stopped:?}");
    console.follow(stopped.id(), "--remedy skip:25").await.verified();
    lab.east.await_count(&table.name, 35).await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn the_inputs_of_a_merge_do_not_come_back_beside_its_result() {
    let lab = Lab::shared().await;
    let table = lab.claim("merged").await;
    Design::of_orders(&table).offline().create(&lab, &lab.east).await;
    for (segment, rows) in [("a", orders(0..30, 1)), ("b", orders(30..50, 1)), ("older", orders(50..60, 2))] {
        lab.push(&lab.east, &table.name, segment, &rows).await;
    }
    // As a minion does it: lineage hides the inputs, which stay in the table.
    let merged = format!("merged_day_{}_0_{table}_0", chrono::Utc::now().timestamp_millis());
    let replacement = json!({"segmentsFrom": ["a", "b"], "segmentsTo": [merged]});
    let url = |step: &str| format!("{}/segments/{table}/{step}ReplaceSegments?type=OFFLINE", lab.east.controller);
    let begun: Value = http().post(url("start")).json(&replacement).send().await.unwrap().json().await.unwrap();
    lab.push(&lab.east, &table.name, &merged, &orders(0..50, 1)).await;
    let end = format!("{}&segmentLineageEntryId={}", url("end"), begun["segmentLineageEntryId"].as_str().unwrap());
    http().post(end).json(&json!({})).send().await.unwrap().error_for_status().unwrap();
    lab.east.await_count(&table.name, 60).await;

    let console = console(&lab, &format!("{table}_OFFLINE")).await;
    lab.east.send(Method::DELETE, &format!("/tables/{table}"), None).await;
    await_deleted_archives(&lab, &table.name, 4).await;
    await_incident_of_drop(&console, &table.name).await;
    let job = console.run(&format!("recover {table} --cluster east {GO}")).await.verified();
    assert!(job.check("Replaced segments")["found"].as_str().unwrap().starts_with("Left out 2"), "{job:?}");
    assert_eq!(lab.east.query(&format!("SELECT COUNT(*), SUM(id) FROM {table}")).await.unwrap(), json!([[60, 1770.0]]));
    let open = console.get("/clusters/east/incidents").await["open"].take();
    let mut concerns = open.as_array().unwrap().iter().flat_map(|incident| incident["concerns"].as_array().unwrap());
    let is_its_drop = |concern: &&Value| concern["title"] == format!("{table}_OFFLINE has been dropped");
    assert!(concerns.find(is_its_drop).is_some_and(|concern| concern["gone_since"].is_string()), "{open}");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_table_that_is_dropped_while_decant_is_down_is_a_concern() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, SMALL).await;
    let mut console = console(&lab, &format!("{table}_OFFLINE")).await;
    console.restart_after(lab.east.drop_table(&table.name)).await;
    await_incident_of_drop(&console, &table.name).await;
}

async fn await_incident_of_drop(console: &Console, table: &str) {
    eventually("the drop is an incident", async || {
        let open = console.get("/clusters/east/incidents").await["open"].to_string();
        if open.contains(&format!("{table}_OFFLINE has been dropped")) { Ok(()) } else { Err(open) }
    })
    .await;
}
