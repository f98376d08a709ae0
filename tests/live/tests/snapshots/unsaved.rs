//! With no snapshot, a recovery has the last definition and Pinot's deleted segments.

use decant_live::{Console, Design, Lab, eventually, orders};
use reqwest::Method;
use serde_json::json;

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
