//! The source changes its pinned segments during the copy.

use decant_live::{Console, Fault, Lab, Proxy, Run, Sample, eventually};
use reqwest::Method;
use serde_json::json;

/// Holds the transfer after two segments, while `change` happens.
async fn copy_during(lab: &Lab, table: &Sample, options: &str, change: impl Future<Output = ()>) -> (Console, Run) {
    let west = Proxy::before(&lab.west.controller).await;
    let mut console = Console::between(&lab.east.controller, &west.url).await;
    let anchors = if table.name.starts_with("offline") { 0 } else { 3 };
    west.disturb_uploads_after(anchors + 2, Fault::Hang);
    let job = console.start(console.copy(&table.name, &format!("--parallel 1 {options}")).await.id()).await;
    west.await_held().await;
    change.await;
    console.kill_and_restart(|| west.calm()).await;
    let run = console.follow(&job, "").await;
    (console, run)
}

async fn purge(lab: &Lab, table: &Sample, half: &str, segment: &str) {
    lab.east.send(Method::DELETE, &format!("/segments/{table}_{half}/{segment}?retention=0d"), None).await;
    let file = lab.home.join("east/deep-store").join(&table.name).join(segment);
    eventually("its file is gone", async || if file.exists() { Err(()) } else { Ok(()) }).await;
}

/// Replaces consumed segments by one that is pushed, as a merge does.
pub async fn merge(lab: &Lab, table: &Sample, replaced: &[&String]) {
    let merged = format!("merged_{}", chrono::Utc::now().date_naive().pred_opt().unwrap());
    let lineage = format!("{}/segments/{table}/startReplaceSegments?type=REALTIME", lab.east.controller);
    let request = decant_live::http().post(lineage).json(&json!({"segmentsFrom": replaced, "segmentsTo": [merged]}));
    let entry: serde_json::Value = request.send().await.unwrap().json().await.unwrap();
    lab.run(&format!("push {table} --half REALTIME --days 1 --rows-per-day 700 --prefix merged")).await;
    let end = format!(
        "/segments/{table}/endReplaceSegments?type=REALTIME&segmentLineageEntryId={}",
        entry["segmentLineageEntryId"].as_str().unwrap()
    );
    lab.east.send(Method::POST, &end, Some(&json!({"segmentsTo": [merged]}))).await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn an_offline_copy_follows_a_purge_and_a_refresh_once_the_old_rows_are_given_up() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, "--days 6 --rows-per-day 100").await;
    let names = lab.east.segment_names(&table.name, "OFFLINE").await;
    let change = async {
        lab.run(&format!("push {table} --days 5 --rows-per-day 150")).await;
        for segment in [&names[0], &names[4]] {
            purge(&lab, &table, "OFFLINE", segment).await;
        }
    };
    let (console, run) = copy_during(&lab, &table, "--tag hdd_OFFLINE=cold_OFFLINE", change).await;
    assert_eq!((run.code, run.finding_codes()), (1, vec!["copy.would_lose_rows"]), "{run:#?}");
    assert!(lab.west.segment_names(&table.name, "OFFLINE").await.contains(&names[0]));
    let run = console.follow(run.id(), "--remedy lose_rows:200").await;
    assert!(console.text(&format!("/jobs/{}", run.verified().id())).await.contains("4 listed segments were rebuilt"));
    assert_eq!(lab.agreed_totals(&table.name, &table.name).await[..2], [600.0, 600.0]);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_realtime_copy_follows_deletions_once_their_rows_are_given_up() {
    let lab = Lab::shared().await;
    let table = lab.sample("realtime", 7500, "").await;
    let names = lab.east.segment_names(&table.name, "REALTIME").await;
    let change = async {
        for oldest in names.iter().filter(|name| name.split("__").nth(2) == Some("0")) {
            purge(&lab, &table, "REALTIME", oldest).await;
        }
    };
    let (console, run) = copy_during(&lab, &table, "", change).await;
    assert_eq!((run.code, run.finding_codes()), (1, vec!["copy.would_lose_rows"]), "{run:#?}");
    let remedy = run.json["findings"][0]["action"]["key"].as_str().unwrap();
    console.follow(run.id(), &format!("--remedy {remedy}")).await.verified();
    assert_eq!(lab.agreed_totals(&table.name, &table.name).await[..2], [6000.0, 6000.0]);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_merge_stops_a_realtime_copy_with_its_reason() {
    let lab = Lab::shared().await;
    let table = lab.sample("realtime", 7500, "").await;
    let names = lab.east.segment_names(&table.name, "REALTIME").await;
    let second = names.iter().find(|name| name.contains("__0__1__")).unwrap();
    let change = async {
        merge(&lab, &table, &[second]).await;
        purge(&lab, &table, "REALTIME", second).await;
    };
    let (console, run) = copy_during(&lab, &table, "", change).await;
    assert!(run.code == 1 && run.json["message"].as_str().unwrap().contains("merged into merged_"), "{:#}", run.json);
    console.run(&format!("undo {} --apply --confirm {table}", run.id())).await.verified();
}
