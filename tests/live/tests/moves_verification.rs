//! A job that moves replicas is verified against its whole target, however often that takes.

use decant_live::{Console, Fault, Lab, Proxy, Run, Sample, eventually};
use serde_json::{Value, json};

use crate::tiers::{older_than, with_cold_servers};

/// Changes the replicas of each segment in the ideal state, and waits until the external view has followed.
async fn edit_ideal_state(lab: &Lab, table: &Sample, edit: impl FnOnce(&mut Value)) {
    let zookeeper = lab.zookeeper().await;
    let path = format!("/east/IDEALSTATES/{table}_OFFLINE");
    let mut record: Value = serde_json::from_slice(&zookeeper.get_data(&path).await.unwrap().0).unwrap();
    edit(&mut record["mapFields"]);
    zookeeper.set_data(&path, record.to_string().as_bytes(), None).await.unwrap();
    eventually("the view follows", async || {
        let view = lab.east.get(&format!("/tables/{table}/externalview")).await;
        if view["OFFLINE"] == record["mapFields"] { Ok(()) } else { Err(view) }
    })
    .await;
}

async fn lose_half_the_replicas(lab: &Lab, table: &Sample) {
    edit_ideal_state(lab, table, |segments| {
        for replicas in segments.as_object_mut().unwrap().values_mut().filter_map(Value::as_object_mut) {
            let first = replicas.keys().next().unwrap().clone();
            replicas.remove(&first);
        }
    })
    .await;
}

async fn behind_a_proxy(lab: &Lab) -> (Console, Proxy) {
    let proxy = Proxy::before(&lab.east.controller).await;
    let console = Console::empty().await;
    console.add(&format!("east --controller {} --zookeeper {}", proxy.url, lab.zookeeper)).await;
    (console, proxy)
}

/// Starts a plan, and pauses its job just before the verification reads the table.
async fn pause_before_verification(console: &Console, proxy: &Proxy, plan: Run, table: &Sample) -> String {
    let read = format!("GET /tables/{table}/idealstate");
    proxy.disturb(move |call| if call == read { Fault::Hang } else { Fault::None });
    let job = console.start(plan.id()).await;
    eventually("it verifies", async || {
        let steps = console.job(&job).await["steps"].take();
        if steps.as_array().unwrap().last().unwrap()["state"] == "begun" { Ok(()) } else { Err(steps) }
    })
    .await;
    assert_eq!(console.run(&format!("jobs {job} --pause")).await.json["state"], "paused");
    proxy.calm();
    job
}

/// Deletes the notes whose keys start so, as the journal of an earlier release lacks them.
async fn forget_notes(console: &mut Console, prefix: &str) {
    let script = "import sqlite3, sys
with sqlite3.connect(sys.argv[1]) as database:
    database.execute('DELETE FROM notes WHERE key LIKE ?', [sys.argv[2] + '%'])";
    let mut python = std::process::Command::new("python3");
    python.args(["-c", script]).arg(console.folder.path().join("decant.sqlite")).arg(prefix);
    console.kill_and_restart(|| assert!(python.status().unwrap().success())).await;
}

#[track_caller]
fn assert_target(run: &Run, state: &str, outcome: &str) {
    let found = (&run.json["state"], &run.check("Target")["outcome"]);
    assert_eq!(found, (&json!(state), &json!(outcome)), "{:#}", run.json["receipt"]);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_drain_that_is_verified_again_still_has_its_target() {
    let lab = Lab::alone().await;
    let table = lab.sample_on("1 2 4", "offline", 0, "--days 3 --rows-per-day 100").await;
    let console = Console::watching(&lab).await;
    let plan = console.rebalance("--drain east_4").await;
    let latecomer = lab.sample("offline", 0, &format!("--tenant {table} --days 3 --rows-per-day 100")).await;
    let job = console.start(plan.id()).await;
    let first = console.follow(&job, "").await;
    assert_target(&first, "failed", "passed");
    assert_eq!(first.check("Drained server")["outcome"], "failed");

    lab.east.drop_table(&latecomer.name).await;
    lose_half_the_replicas(&lab, &table).await;
    assert_target(&console.follow(&job, "--resume").await, "failed", "failed");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_tiers_job_that_is_verified_again_still_has_its_target() {
    let lab = Lab::shared().await;
    let (table, tag) = with_cold_servers(&lab).await;
    let (console, proxy) = behind_a_proxy(&lab).await;
    let plan = console.tiers(&table.name, json!([older_than("cold", "4d", &tag)]), "").await;
    let job = pause_before_verification(&console, &proxy, plan, &table).await;
    let set_age = async |age: &str| {
        lab.east.edit_config(&table.name, "OFFLINE", |config| config["tierConfigs"][0]["segmentAge"] = json!(age)).await
    };
    set_age("97h").await;
    assert_target(&console.follow(&job, "--resume").await, "failed", "passed");

    set_age("4d").await;
    lose_half_the_replicas(&lab, &table).await;
    assert_target(&console.follow(&job, "--resume").await, "failed", "failed");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_table_that_needed_no_move_is_verified_against_a_target_too() {
    let lab = Lab::shared().await;
    let table = lab.sample_on("1 2", "offline", 0, "--days 2 --rows-per-day 100").await;
    let (mut console, proxy) = behind_a_proxy(&lab).await;
    let whole = lab.east.get(&format!("/tables/{table}/idealstate")).await["OFFLINE"].take();
    let job = pause_before_verification(&console, &proxy, console.rebalance(&table.name).await, &table).await;
    lose_half_the_replicas(&lab, &table).await;
    assert_target(&console.follow(&job, "--resume").await, "failed", "failed");

    // Decant 0.1.0 recorded only the moves.
    forget_notes(&mut console, "target:").await;
    assert_target(&console.follow(&job, "--resume").await, "failed", "failed");
    edit_ideal_state(&lab, &table, |segments| *segments = whole).await;
    console.follow(&job, "--resume").await.verified();
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_job_that_has_lost_its_target_is_not_verified() {
    let lab = Lab::shared().await;
    let table = lab.sample_on("1 2", "offline", 0, "--days 2 --rows-per-day 100").await;
    let (mut console, proxy) = behind_a_proxy(&lab).await;
    let job = pause_before_verification(&console, &proxy, console.rebalance(&table.name).await, &table).await;
    forget_notes(&mut console, "moves:").await;
    assert_target(&console.follow(&job, "--resume").await, "unverified", "unknown");
}
