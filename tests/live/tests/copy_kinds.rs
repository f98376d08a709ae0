//! Each kind of table arrives exactly, by the word of both brokers.

use decant_live::{Console, Lab, Run, Sample, eventually};
use reqwest::Method;
use serde_json::json;

/// Copies while rows arrive, waits for a commit that Decant did not force, then stops the rows.
async fn copy_under_load(lab: &Lab, table: &Sample, options: &str) -> Run {
    let mut rows = lab.trickle(table);
    let run = Console::on(lab).await.copy(&table.name, &format!("--apply {options}")).await.verified();
    let committed = lab.west.segments(&table.name, "DONE").await.len();
    eventually("the target commits again", async || match lab.west.segments(&table.name, "DONE").await.len() {
        more if more > committed => Ok(()),
        same => Err(same),
    })
    .await;
    rows.kill().await.unwrap();
    run
}

fn checks(run: &Run) -> Vec<&str> {
    run.json["receipt"]["checks"].as_array().unwrap().iter().map(|check| check["name"].as_str().unwrap()).collect()
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_realtime_table_arrives_exactly_while_rows_do() {
    let lab = Lab::shared().await;
    let table = lab.sample("realtime", 6000, "").await;
    let run = copy_under_load(&lab, &table, "").await;
    let [rows, ids, _] = lab.agreed_totals(&table.name, &table.name).await;
    assert!(rows > 6000.0 && rows == ids, "{rows} rows, {ids} ids");
    assert_eq!(
        checks(&run),
        [
            "Realtime segments",
            "Realtime rows",
            "Realtime answers",
            "Offsets",
            "New commits",
            "Realtime replicas",
            "Consumed rows",
            "Schema and config"
        ]
    );
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_partition_with_no_finished_segment_is_consumed_from_its_start() {
    let lab = Lab::shared().await;
    let table = lab.sample("realtime", 3000, "--partitions 2").await;
    let console = Console::on(&lab).await;
    let plan = console.copy(&table.name, "").await;
    assert_eq!(plan.json["detail"]["partitions"][2]["watermark"], serde_json::json!({"sequence": 0, "offset": 0}));
    console.copy(&table.name, "--apply").await.verified();

    let newest = lab.east.query(&format!("SELECT MAX(ts) FROM {table}")).await.unwrap()[0][0].as_f64().unwrap();
    let mut rows = lab.trickle(&table);
    let third = format!("SELECT COUNT(*) FROM {table} WHERE ts > {newest} AND MOD(customer, 3) = 2");
    eventually("the idle partition delivers", async || {
        lab.west.query(&third).await?[0][0].as_u64().filter(|n| *n > 0).ok_or(serde_json::Value::Null)
    })
    .await;
    rows.kill().await.unwrap();
    let [rows, ids, _] = lab.agreed_totals(&table.name, &table.name).await;
    assert!(rows > 3000.0 && rows == ids, "{rows} rows, {ids} ids");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn an_upsert_table_has_the_same_winners() {
    let lab = Lab::shared().await;
    let table = lab.sample("upsert", 6000, "").await;
    assert!(checks(&copy_under_load(&lab, &table, "").await).contains(&"Stored rows"));
    assert_eq!(lab.agreed_totals(&table.name, &table.name).await[..2], [500.0, 500.0]);
    same_rows(&lab, &table).await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn an_offline_table_arrives_exactly() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, "--days 12 --rows-per-day 500").await;
    let run = Console::on(&lab).await.copy(&table.name, "--tag hdd_OFFLINE=cold_OFFLINE --apply").await.verified();
    assert_eq!(lab.agreed_totals(&table.name, &table.name).await[..2], [6000.0, 6000.0]);
    assert_eq!((&run.json["progress"]["done"], &run.json["progress"]["total"]), (&12.into(), &12.into()));
    assert_eq!(
        lab.west.get(&format!("/tables/{table}")).await["OFFLINE"]["tierConfigs"][0]["serverTag"],
        "cold_OFFLINE"
    );
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_hybrid_table_arrives_with_both_halves() {
    let lab = Lab::shared().await;
    let table = lab.sample("hybrid", 3000, "--days 5 --rows-per-day 400").await;
    copy_under_load(&lab, &table, "--tag hdd_OFFLINE=cold_OFFLINE").await;
    let [rows, ids, _] = lab.agreed_totals(&table.name, &table.name).await;
    assert!(rows > 3000.0 + 1600.0 && rows == ids, "{rows} rows, {ids} ids");
    // The time boundary hides the newest offline day from the query above.
    let offline = format!("{table}_OFFLINE");
    assert_eq!(lab.agreed_totals(&offline, &offline).await[0], 2000.0);
}

/// Both sides hold the same row for each key.
async fn same_rows(lab: &Lab, table: &Sample) {
    lab.agreed_totals(&table.name, &table.name).await;
    let rows = format!("SELECT customer, id, amount FROM {table} ORDER BY id LIMIT 100000");
    // The last rows can still be on their way to both.
    eventually("the rows are the same", async || match tokio::join!(lab.east.query(&rows), lab.west.query(&rows)) {
        (Ok(east), Ok(west)) if east == west => Ok(()),
        (east, west) => Err([east.err(), west.err()]),
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_dedup_table_drops_the_same_rows_on_a_complete_pinot() {
    // The mixed lab's servers cannot load an empty segment of such a table.
    let Some(lab) = Lab::complete().await else { return };
    let table = lab.sample("dedup", 6000, "").await;
    assert!(checks(&copy_under_load(&lab, &table, "").await).contains(&"Rows kept by dedup"));
    same_rows(&lab, &table).await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_partial_upsert_table_merges_to_the_same_values() {
    let lab = Lab::shared().await;
    let table = lab.sample("partial", 5500, "").await;
    assert_eq!(copy_under_load(&lab, &table, "").await.check("Upsert winners")["outcome"], "passed");
    same_rows(&lab, &table).await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_pauseless_table_whose_files_only_servers_hold_arrives_from_a_complete_pinot() {
    let Some(lab) = Lab::complete().await else { return };
    let table = lab.sample("pauseless", 5500, "").await;
    assert!(copy_under_load(&lab, &table, "").await.finding_codes().contains(&"copy.from_servers"));
    let [rows, ids, _] = lab.agreed_totals(&table.name, &table.name).await;
    assert!(rows > 5500.0 && rows == ids, "{rows} rows, {ids} ids");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_table_of_two_topics_arrives_from_a_complete_pinot_since_1_5() {
    let Some(lab) = Lab::complete().await else { return };
    lab.require_release("1.5");
    let table = lab.sample("topics", 9000, "").await;
    let run = copy_under_load(&lab, &table, "").await;
    assert!(
        run.check("Offsets")["expected"].as_str().unwrap().starts_with("6 partitions")
            && run.finding_codes().is_empty()
    );
    let [rows, ids, _] = lab.agreed_totals(&table.name, &table.name).await;
    assert!(rows > 9000.0 && rows == ids, "{rows} rows, {ids} ids");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn segments_that_a_minion_rebuilt_arrive_from_a_complete_pinot() {
    let Some(lab) = Lab::complete().await else { return };
    let table = lab.sample("realtime", 3300, "").await;
    let console = Console::on(&lab).await;
    let rebuild = "--rebuild --apply --accept-warnings";
    console.refresh(&table.name, rebuild, |config, _| crate::refresh::add_bloom_filter(config)).await.verified();
    assert!(!lab.east.segments(&table.name, "UPLOADED").await.is_empty());
    console.copy(&table.name, "--apply").await.verified();
    assert_eq!(lab.agreed_totals(&table.name, &table.name).await[..2], [3300.0, 3300.0]);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_table_goes_into_a_database_and_comes_out_of_it_on_a_complete_pinot() {
    let Some(lab) = Lab::complete().await else { return };
    let table = lab.sample("hybrid", 3300, "--days 2").await;
    let console = Console::on(&lab).await;
    let inside = format!("shop.{table}");
    let back = format!("{table}_back");
    console.copy(&table.name, &format!("--as {inside} --tag hdd_OFFLINE=cold_OFFLINE --apply")).await.verified();
    let retail = "--broker-tenant retail --server-tenant retail --tag cold_OFFLINE=hdd_OFFLINE";
    console.run(&format!("copy {inside} --from west --to east --as {back} {retail} --apply")).await.verified();
    assert_eq!(lab.agreed_totals(&table.name, &inside).await, lab.agreed_totals(&back, &inside).await);
    lab.west.drop_table(&inside).await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn task_watermarks_and_schedules_arrive_from_a_complete_pinot() {
    const TASK: &str = "RealtimeToOfflineSegmentsTask";
    let Some(lab) = Lab::complete().await else { return };
    let table = lab.sample("hybrid", 3300, "--days 2").await;
    let console = Console::on(&lab).await;
    let task = json!({"taskTypeConfigsMap": {TASK: {"schedule": "0 0 3 1 1 ?"}}});
    lab.east.edit_config(&table.name, "REALTIME", |config| config["task"] = task.clone()).await;
    // The generator notes where it stands, although no window is due yet.
    lab.east.send(Method::POST, &format!("/tasks/schedule?taskType={TASK}&tableName={table}_REALTIME"), None).await;
    let path = format!("/tasks/{TASK}/{table}_REALTIME/metadata");
    let watermark = lab.east.get(&path).await;
    assert!(watermark["simpleFields"]["watermarkMs"].is_string(), "{watermark}");

    let tag = "--tag hdd_OFFLINE=cold_OFFLINE";
    assert_eq!(console.copy(&table.name, tag).await.finding_codes(), ["copy.schedules_off"]);
    let run = console.copy(&table.name, &format!("{tag} --keep-schedules --apply")).await.verified();
    assert_eq!((&run.check("Task watermarks")["found"], lab.west.get(&path).await), (&json!("1 watermark"), watermark));
    assert_eq!(lab.west.get(&format!("/tables/{table}")).await["REALTIME"]["task"], task);
    lab.agreed_totals(&table.name, &table.name).await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn an_uploaded_segment_arrives_and_the_one_that_it_replaces_does_not() {
    let lab = Lab::shared().await;
    let table = lab.sample("realtime", 7500, "").await;
    let names = lab.east.segment_names(&table.name, "REALTIME").await;
    let replaced = names.iter().find(|name| name.contains("__0__1__")).unwrap();
    crate::copy_drift::merge(&lab, &table, &[replaced]).await;
    Console::on(&lab).await.copy(&table.name, "--apply").await.verified();
    assert_eq!(lab.agreed_totals(&table.name, &table.name).await[..2], [7700.0, 7700.0]);
    assert!(!lab.west.segment_names(&table.name, "REALTIME").await.contains(replaced));
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_dimension_table_reaches_every_server() {
    let lab = Lab::shared().await;
    let table = lab.sample("dimension", 0, "--days 1").await;
    let run = Console::on(&lab).await.copy(&table.name, "--apply").await.verified();
    assert_eq!(run.check("Offline replicas")["found"], "2 of 2");
    assert_eq!(lab.agreed_totals(&table.name, &table.name).await[0], 2000.0);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_paused_table_is_copied_within_its_cluster_under_a_new_name() {
    let lab = Lab::shared().await;
    let table = lab.sample("realtime", 3300, "").await;
    let console = Console::on(&lab).await;
    lab.east.pause(&table.name).await;
    let run = console.run(&format!("copy {table} --from east --to east --as {table}_b --apply")).await.verified();
    assert_eq!(
        (run.finding_codes(), &lab.east.get(&format!("/tables/{table}/pauseStatus")).await["pauseFlag"]),
        (vec!["copy.source_paused"], &json!(true))
    );
    let totals = lab.east.totals(&format!("{table}_b")).await;
    assert_eq!((totals.clone().unwrap()[0], totals), (3300.0, lab.east.totals(&table.name).await));
}
