//! What the runner guarantees when Decant's own disk is full, or a cluster is slow.

use std::fs;

use decant_live::{Console, Fault, Lab, Proxy, SmallDisk, eventually, http};
use serde_json::json;

async fn readiness(console: &Console) -> u16 {
    http().get(format!("{}/readyz", console.url)).send().await.unwrap().status().as_u16()
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_job_whose_data_is_on_a_full_tmpfs_says_so_and_can_go_on_afterwards() {
    let lab = Lab::shared().await;
    let table = lab.sample("offline", 0, "--days 3 --rows-per-day 100").await;
    let west = Proxy::before(&lab.west.controller).await;
    let mut console = Console::empty().await;
    let folder = console.folder.path().to_owned();
    let mut disk = None;
    console.restart_after(async { disk = Some(SmallDisk::mount(folder, "16m")) }).await;
    let disk = disk.unwrap();
    console.add(&format!("east --controller {}", lab.east.controller)).await;
    console.add(&format!("west --controller {}", west.url)).await;
    west.disturb_uploads_after(0, Fault::Unavailable);
    let job = console.start(console.copy(&table.name, "--tag hdd_OFFLINE=cold_OFFLINE").await.id()).await;
    console.await_state(&job, "stalled").await;

    let filler = disk.fill();
    assert_eq!(readiness(&console).await, 503);
    let stopped = eventually("the job names the cause", async || match console.job(&job).await {
        job if job["message"].as_str().is_some_and(|message| message.contains("Make room")) => Ok(job),
        job => Err(job),
    })
    .await;
    assert_eq!(stopped["state"], "stalled");

    fs::remove_file(filler).unwrap();
    console.await_state(&job, "failed").await;
    west.calm();
    console.follow(&job, "--resume").await.verified();
    assert_eq!(readiness(&console).await, 200);
    assert_eq!(lab.agreed_totals(&table.name, &table.name).await[0], 300.0);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_slow_cancel_holds_up_no_other_start() {
    let lab = Lab::shared().await;
    let slow = lab.sample("realtime", 1000, "").await;
    let other = lab.sample("offline", 1000, "").await;
    let west = Proxy::before(&lab.west.controller).await;
    let console = Console::between(&lab.east.controller, &west.url).await;
    west.disturb(|call| if call.contains("/pause") { Fault::Hang } else { Fault::None });
    let other_plan = console.copy(&other.name, "--tag hdd_OFFLINE=cold_OFFLINE").await;
    let job = console.start(console.copy(&slow.name, "").await.id()).await;
    west.await_held().await;

    let cancel = format!("/jobs/{job}/cancel");
    let other_job = async {
        eventually("the cancel is held too", async || if west.held() > 1 { Ok(()) } else { Err(()) }).await;
        console.start(other_plan.id()).await
    };
    let other_job = tokio::select! {
        biased;
        cancelled = console.post(&cancel, json!({})) => panic!("the start waited for the cancel: {cancelled:?}"),
        started = other_job => started,
    };
    assert_ne!(console.job(&job).await["state"], "cancelled");
    west.calm();
    console.follow(&other_job, "").await.verified();
}
