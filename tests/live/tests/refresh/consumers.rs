//! Changes to how a table consumes, which go to one partition first.

use std::ops::Range;

use decant_live::{Console, Design, Fault, Lab, Proxy, Run, Sample, eventually, orders};
use reqwest::Method;
use serde_json::{Value, json};

const GO: &str = "--apply --accept-warnings";
const DECODER: &str = "stream.kafka.decoder.class.name";

fn stream(config: &mut Value) -> &mut Value {
    &mut config["ingestionConfig"]["streamIngestionConfig"]["streamConfigMaps"][0]
}

fn misspell_decoder(config: &mut Value) {
    stream(config)[DECODER] = json!("org.example.NoSuchDecoder");
}

/// Spread over the three partitions.
async fn send(lab: &Lab, table: &Sample, ids: Range<i64>) {
    lab.send(&table.name, ids.clone().map(|id| id % 3).zip(orders(ids, 1))).await;
}

/// It has consumed 30 rows.
async fn consuming(lab: &Lab) -> Sample {
    let table = lab.claim("consumers").await;
    Design::of_orders(&table).realtime(lab, 1000).create(lab, &lab.east).await;
    send(lab, &table, 0..30).await;
    lab.east.await_stored(&table.name, "REALTIME", 30).await;
    table
}

async fn config(lab: &Lab, table: &Sample) -> Value {
    lab.east.get(&format!("/tables/{table}")).await["REALTIME"].take()
}

async fn await_commit(lab: &Lab, table: &Sample) {
    let next = async || {
        let names = lab.east.segment_names(&table.name, "REALTIME").await;
        if names.len() > 3 { Ok(()) } else { Err(names) }
    };
    eventually("a partition has begun its next segment", next).await;
}

#[track_caller]
fn assert_taken_back(job: &Run, harm: &str) {
    assert!(job.json["state"] == "failed" && job.finding_codes().contains(&"refresh.taken_back"), "{job:?}");
    assert!(job.json["message"].as_str().unwrap().contains(harm), "{job:?}");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_decoder_that_stops_its_canary_is_taken_back_also_across_a_kill() {
    let lab = Lab::shared().await;
    let table = consuming(&lab).await;
    let before = config(&lab, &table).await;
    let proxy = Proxy::before(&lab.east.controller).await;
    let mut console = Console::between(&proxy.url, &lab.west.controller).await;
    proxy.disturb(|call| if call.starts_with("DELETE /segments/") { Fault::LoseReply } else { Fault::None });
    let plan = console.refresh(&table.name, "", |config, _| misspell_decoder(config)).await;
    let id = console.start(plan.id()).await;
    proxy.await_held().await;
    console.kill_and_restart(|| proxy.calm()).await;

    assert_taken_back(&console.follow(&id, "").await, "The change stops partition");
    assert_eq!(config(&lab, &table).await, before);
    let names = lab.east.segment_names(&table.name, "REALTIME").await;
    assert!(names.iter().all(|name| name.contains("__0__")), "only the canary has committed: {names:?}");
    send(&lab, &table, 30..60).await;
    lab.east.await_count(&table.name, 60).await;
    let versions = console.get(&format!("/clusters/east/tables/{table}/versions")).await;
    assert_eq!((&versions[0]["number"], &versions[0]["job"]), (&json!(3), &json!(id)));

    console.post(&format!("/jobs/{id}/resume"), json!({})).await;
    assert_taken_back(&console.follow(&id, "").await, "The change stops partition");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn rows_that_a_bad_formula_drops_are_read_again_on_a_complete_pinot() {
    let lab = Lab::shared().await;
    lab.require_complete_pinot();
    let table = consuming(&lab).await;
    let console = Console::watching(&lab).await;
    let fails_on_some_rows = |config: &mut Value, schema: &mut Value| {
        schema["metricFieldSpecs"].as_array_mut().unwrap().push(json!({"name": "fee", "dataType": "INT"}));
        let formula = json!({"columnName": "fee", "transformFunction": "lower(charged)"});
        config["ingestionConfig"]["transformConfigs"] = json!([formula]);
        // A change of the decoder has the job wait for messages.
        stream(config)["stream.kafka.decoder.prop.unused"] = json!("1");
    };
    let id = console.start(console.refresh(&table.name, "", fails_on_some_rows).await.id()).await;
    await_commit(&lab, &table).await;
    let mut rows = orders(30..60, 1);
    rows.iter_mut().step_by(2).for_each(|row| row["charged"] = json!("free"));
    lab.send(&table.name, (0..3).cycle().zip(rows)).await;

    assert_taken_back(&console.follow(&id, "").await, "drop rows");
    lab.east.await_count(&table.name, 60).await;
    assert_eq!(lab.east.totals(&table.name).await.unwrap()[1], 60.0);
    assert!(!lab.east.get(&format!("/schemas/{table}")).await.to_string().contains("fee"));
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_new_filter_may_drop_rows_on_a_complete_pinot() {
    let lab = Lab::shared().await;
    lab.require_complete_pinot();
    let table = consuming(&lab).await;
    let console = Console::watching(&lab).await;
    let filter = |config: &mut Value, _: &mut Value| {
        config["ingestionConfig"]["filterConfig"] = json!({"filterFunction": "strcmp(city, 'Ashby') = 0"});
    };
    let id = console.start(console.refresh(&table.name, "", filter).await.id()).await;
    await_commit(&lab, &table).await;
    lab.send(&table.name, std::iter::repeat(0).zip(orders(100..140, 1))).await;
    console.follow(&id, "").await.verified();
    lab.east.await_count(&table.name, 60).await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn the_good_config_starts_a_table_that_a_bad_one_has_stopped_on_a_complete_pinot() {
    let lab = Lab::shared().await;
    lab.require_complete_pinot();
    let table = consuming(&lab).await;
    let good = stream(&mut config(&lab, &table).await)[DECODER].take();
    lab.east.edit_config(&table.name, "REALTIME", misspell_decoder).await;
    lab.east.send(Method::POST, &format!("/tables/{table}/forceCommit"), None).await;
    eventually("every consumer is in error", async || {
        let view = lab.east.get(&format!("/tables/{table}/externalview")).await.to_string();
        if view.matches("ERROR").count() == 6 { Ok(()) } else { Err(view) }
    })
    .await;
    send(&lab, &table, 30..60).await;
    let console = Console::watching(&lab).await;
    console.refresh(&table.name, GO, |config, _| stream(config)[DECODER] = good).await.verified();
    lab.east.await_count(&table.name, 60).await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_paused_table_stays_paused_and_its_new_decoder_unverified_on_a_complete_pinot() {
    let lab = Lab::shared().await;
    lab.require_complete_pinot();
    let table = consuming(&lab).await;
    let console = Console::watching(&lab).await;
    let other_topic = |config: &mut Value, _: &mut Value| stream(config)["stream.kafka.topic.name"] = json!("nowhere");
    let plan = console.refresh(&table.name, "", other_topic).await;
    assert!(plan.code == 3 && plan.finding_codes().contains(&"refresh.stream_unusable"), "{plan:?}");

    lab.east.pause(&table.name).await;
    let job = console.refresh(&table.name, GO, |config, _| misspell_decoder(config)).await;
    assert_eq!(job.json["state"], "unverified", "{job:?}");
    assert_eq!(job.check(&format!("Consumers of {table}_REALTIME"))["outcome"], "unknown");
    assert_eq!(lab.east.get(&format!("/tables/{table}/pauseStatus")).await["pauseFlag"], true);
}
