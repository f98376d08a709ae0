//! A copy under kills, lost replies, outages and missing data.

use std::collections::HashSet;

use decant_live::{Call, Console, Fault, Lab, PATIENCE, Proxy, SmallDisk, eventually};
use reqwest::Method;
use tokio::sync::mpsc;

const UPLOAD: &str = Proxy::UPLOAD;

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_copy_killed_during_the_transfer_finishes_exactly_after_a_restart() {
    let lab = Lab::shared().await;
    let table = lab.sample("realtime", 9000, "").await;
    let west = Proxy::before(&lab.west.controller).await;
    let mut console = Console::between(&lab.east.controller, &west.url).await;
    let mut rows = lab.trickle(&table);
    // Three anchors, then four segments.
    west.disturb_uploads_after(7, Fault::Hang);
    let job = console.start(console.copy(&table.name, "").await.id()).await;
    let total = eventually("four segments have arrived", async || match console.job(&job).await["progress"].take() {
        progress if progress["done"] == 4 => Ok(progress["total"].as_u64().unwrap()),
        progress => Err(progress),
    })
    .await;

    let uploads = || west.calls().iter().filter(|call| *call == UPLOAD).count() as u64;
    let mut before_restart = 0;
    console.kill_and_restart(|| (before_restart, ()) = (uploads(), west.calm())).await;
    console.run(&format!("jobs {job} --follow")).await.verified();
    assert_eq!(uploads() - before_restart, total - 4, "only what was missing is sent");
    rows.kill().await.unwrap();
    let [rows, ids, _] = lab.agreed_totals(&table.name, &table.name).await;
    assert!(rows > 9000.0 && rows == ids, "{rows} rows, {ids} ids");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_kill_right_after_each_kind_of_write_does_no_harm() {
    let lab = Lab::shared().await;
    let table = lab.sample("realtime", 3000, "").await;
    let west = Proxy::before(&lab.west.controller).await;
    let mut console = Console::between(&lab.east.controller, &west.url).await;
    let mut rows = lab.trickle(&table);
    let plan = console.copy(&table.name, "").await;
    let mut met = HashSet::new();
    west.disturb(move |call| {
        let kind = call.split("__").next().unwrap().to_owned();
        let writes = !call.starts_with("GET") && !call.ends_with("/validate");
        if writes && met.insert(kind) { Fault::LoseReply } else { Fault::None }
    });
    let job = console.start(plan.id()).await;
    let mut kills = 0;
    eventually("the job ends", async || {
        if west.held() > kills {
            kills += 1;
            console.kill_and_restart(|| ()).await;
        }
        Some(console.job(&job).await).filter(|job| !job["finished_at"].is_null()).ok_or(kills)
    })
    .await;
    console.run(&format!("jobs {job} --follow")).await.verified();
    assert_eq!(kills, 9, "schema, table, brokers, pause, upload, delete, config, resume and commit");
    rows.kill().await.unwrap();
    let [rows, ids, _] = lab.agreed_totals(&table.name, &table.name).await;
    assert_eq!(rows, ids);
    west.calm();
    console.run(&format!("undo {job} --apply --confirm {table}")).await.verified();
    assert_eq!(lab.west.get(&format!("/schemas/{table}")).await["code"], 404, "it knew that it made the schema too");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn an_outage_stalls_the_copy_and_its_end_lets_it_finish() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, "--days 4").await;
    let west = Proxy::before(&lab.west.controller).await;
    let console = Console::between(&lab.east.controller, &west.url).await;
    west.disturb(|call| if call == UPLOAD { Fault::Unavailable } else { Fault::None });
    let job = console.start(console.copy(&table.name, "--tag hdd_OFFLINE=cold_OFFLINE").await.id()).await;
    assert!(console.await_state(&job, "stalled").await["message"].as_str().unwrap().contains("503"));
    assert_eq!(console.run(&format!("jobs {job} --pause")).await.json["state"], "paused");
    west.calm();
    console.run(&format!("jobs {job} --resume --follow")).await.verified();
    assert_eq!(lab.agreed_totals(&table.name, &table.name).await[0], 8000.0);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_cancelled_copy_says_what_it_leaves_and_can_be_undone() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, "--days 4").await;
    let west = Proxy::before(&lab.west.controller).await;
    let console = Console::between(&lab.east.controller, &west.url).await;
    west.disturb_uploads_after(0, Fault::Hang);
    let job = console.start(console.copy(&table.name, "--tag hdd_OFFLINE=cold_OFFLINE").await.id()).await;
    west.await_held().await;
    assert_eq!(console.run(&format!("undo {job}")).await.code, 3, "not while it runs");
    let cancelled = console.run(&format!("jobs {job} --cancel")).await.json;
    assert!(
        cancelled["state"] == "cancelled" && cancelled["message"].as_str().unwrap().contains("partial answers"),
        "{cancelled}"
    );
    console.run(&format!("undo {job} --apply --confirm {table}")).await.verified();
    assert!(!lab.west.has_table(&table.name).await);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_copy_cancelled_while_parked_stops_consuming() {
    let lab = Lab::shared().await;
    let table = lab.sample("realtime", 900, "").await;
    let west = Proxy::before(&lab.west.controller).await;
    let console = Console::between(&lab.east.controller, &west.url).await;
    west.disturb(|call| if call.ends_with("/pauseConsumption") { Fault::Hang } else { Fault::None });
    let job = console.start(console.copy(&table.name, "").await.id()).await;
    west.await_held().await;
    assert!(lab.west.consumes_while_parked(&table.name).await);
    west.calm();
    assert_eq!(console.run(&format!("jobs {job} --cancel")).await.json["state"], "cancelled");
    assert!(!lab.west.consumes_while_parked(&table.name).await);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_restart_of_the_targets_controller_only_delays_the_copy() {
    let lab = Lab::alone().await;
    let table = lab.sample("realtime", 9000, "").await;
    let console = Console::on(&lab).await;
    let job = console.start(console.copy(&table.name, "--parallel 1 --bandwidth 0.03").await.id()).await;
    let arrived =
        async || Some(console.job(&job).await).filter(|job| job["progress"]["done"].as_u64() > Some(1)).ok_or(());
    assert_eq!(eventually("some segments have arrived", arrived).await["state"], "running");
    lab.run("kill west-controller").await;
    let stalled = console.await_state(&job, "stalled").await;
    lab.run("start west-controller").await;
    assert!(stalled["message"].as_str().unwrap().contains("does not answer"), "{stalled:#}");
    // A controller that is still starting can answer 404, which stops the job.
    if console.follow(&job, "").await.code != 0 {
        console.follow(&job, "--resume").await.verified();
    }
    assert_eq!(lab.agreed_totals(&table.name, &table.name).await[..2], [9000.0, 9000.0]);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_full_tmpfs_is_named_and_the_copy_goes_on_once_there_is_room() {
    let lab = Lab::shared().await;
    let console = Console::on(&lab).await;
    let disk = SmallDisk::mount(console.folder.path().join("spool"), "16k");
    let table = lab.sample("realtime", 6000, "").await;
    let stopped = console.copy(&table.name, &format!("--as {table}_b --apply")).await;
    assert!(stopped.json["message"].as_str().unwrap().contains("spool is full"), "{:#}", stopped.json);
    drop(disk);
    console.follow(stopped.id(), "--resume").await.verified();
    assert_eq!(lab.agreed_totals(&table.name, &format!("{table}_b")).await[..2], [6000.0, 6000.0]);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_file_missing_from_the_deep_store_comes_from_a_server_or_blocks() {
    let lab = Lab::shared().await;
    let table = lab.sample("realtime", 3000, "").await;
    let console = Console::on(&lab).await;
    let files = std::fs::read_dir(lab.home.join("east/deep-store").join(&table.name)).unwrap();
    let lost = files.map(Result::unwrap).find(|file| file.file_name().to_string_lossy().contains("__0__0__")).unwrap();
    std::fs::remove_file(lost.path()).unwrap();
    console.copy(&table.name, "--apply").await.verified();
    assert_eq!(lab.agreed_totals(&table.name, &table.name).await[..2], [3000.0, 3000.0]);

    lab.east.send(Method::PUT, &format!("/tables/{table}/state?state=disable&type=realtime"), None).await;
    let plan =
        eventually("no server holds it", async || match console.copy(&table.name, &format!("--as {table}_b")).await {
            plan if plan.finding_codes() == ["copy.no_file"] => Ok(plan),
            plan => Err(plan.json["findings"].clone()),
        })
        .await;
    assert_eq!(plan.json["findings"][0]["subjects"], serde_json::json!([lost.file_name().to_str()]));
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_request_for_the_table_that_lands_after_a_restart_counts_as_the_copys_own() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, "--days 1 --rows-per-day 100").await;
    let west = Proxy::before(&lab.west.controller).await;
    let mut console = Console::between(&lab.east.controller, &west.url).await;
    let plan = console.copy(&table.name, "--tag hdd_OFFLINE=cold_OFFLINE").await;
    let (referee, mut calls) = mpsc::unbounded_channel();
    west.hand_over(referee);
    let (job, first) = tokio::join!(console.start(plan.id()), next_request_for_a_table(&mut calls));
    console.kill_and_restart(|| ()).await;
    let second = next_request_for_a_table(&mut calls).await;
    first.land().await;
    second.answer(Fault::None);
    tokio::select! {
        job = console.follow(&job, "") => job.verified(),
        third = next_request_for_a_table(&mut calls) => panic!("{} came once more", third.line),
    };
}

/// Lets every other call through.
async fn next_request_for_a_table(calls: &mut mpsc::UnboundedReceiver<Call>) -> Call {
    loop {
        let call = tokio::time::timeout(PATIENCE, calls.recv()).await.expect("the job goes on").unwrap();
        if call.line.split('?').next() == Some("POST /tables") {
            return call;
        }
        call.answer(Fault::None);
    }
}
