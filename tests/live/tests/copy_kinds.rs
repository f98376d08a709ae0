//! Each kind of table arrives exactly, by the word of both brokers.

use decant_live::{Console, Lab, Run, Sample, eventually};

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
        ["Realtime segments", "Realtime rows", "Offsets", "New commits", "Realtime replicas", "Schema and config"]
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
    let winners = format!("SELECT customer, id, amount FROM {table} ORDER BY customer LIMIT 1000");
    assert_eq!(lab.west.query(&winners).await.unwrap(), lab.east.query(&winners).await.unwrap());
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
