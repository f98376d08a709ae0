//! A copy or a migration is taken to its end.

use decant_live::{Console, Lab, eventually};
use serde_json::json;

const GO: &str = "--apply --accept-warnings";
const TAG: &str = "--tag hdd_OFFLINE=cold_OFFLINE";

async fn console(lab: &Lab) -> Console {
    let console = Console::with_store().await;
    console.add_lab(lab).await;
    console
}

/// Returns the id of its job.
pub async fn start(console: &Console, copy: &str, name: &str) -> String {
    let plan = console.run(&format!("cut-over {copy} --grace 2s")).await;
    let path = format!("/plans/{}/start", plan.id());
    assert_ne!(console.post(&path, json!({"accept_warnings": true})).await.0, 200, "it needs the name");
    let (status, job) = console.post(&path, json!({"accept_warnings": true, "confirmation": name})).await;
    assert_eq!(status, 200, "{job}");
    job["id"].as_str().unwrap().to_owned()
}

async fn await_finding(console: &Console, job: &str, text: &str) {
    eventually(&format!("the job says {text}"), async || {
        let job = console.job(job).await;
        assert!(job["finished_at"].is_null(), "{job}");
        if job["findings"].to_string().contains(text) { Ok(()) } else { Err(job.to_string()) }
    })
    .await;
}

pub async fn choose(console: &Console, job: &str, remedy: &str) {
    await_finding(console, job, &format!(r#""key":"{remedy}""#)).await;
    assert_eq!(console.post(&format!("/jobs/{job}/remedy"), json!({"action": remedy})).await.0, 200);
}

async fn is_paused(lab: &Lab, table: &str) -> bool {
    lab.east.get(&format!("/tables/{table}/pauseStatus")).await["pauseFlag"] == true
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_migration_ends_with_every_row_on_the_target_and_the_source_in_a_snapshot() {
    let lab = Lab::shared().await;
    let hybrid = lab.sample("hybrid", 3300, "--days 2 --rows-per-day 200").await;
    let upsert = lab.sample("upsert", 3300, "").await;
    let console = console(&lab).await;
    let route = format!("--from east --to west --broker-tenant shop --server-tenant shop {TAG}");
    let migration = console.run(&format!("migrate {hybrid} {upsert} {route} {GO}")).await.verified();
    lab.run(&format!("push {hybrid} --days 1 --rows-per-day 20 --prefix late")).await;
    lab.east.edit_config(&upsert.name, "REALTIME", |config| config["query"] = json!({"timeoutMs": 54_321})).await;
    let plan = console.run(&format!("cut-over {}", migration.id())).await;
    assert_eq!(
        (plan.finding_codes(), &plan.json["findings"][0]["subjects"]),
        (vec!["cut_over.drift"], &json!(["query.timeoutMs"])),
        "{plan:?}"
    );

    let _rows = [&hybrid, &upsert].map(|table| lab.trickle_at(table, 20));
    let job = &start(&console, migration.id(), "east").await;
    choose(&console, job, "moved").await;
    await_finding(&console, job, "The grace period is over").await;
    assert!(is_paused(&lab, &hybrid.name).await && is_paused(&lab, &upsert.name).await);
    let ids = |table: &str| format!("SELECT id FROM {table} ORDER BY id LIMIT 1000000 OPTION(skipUpsert=true)");
    let mut stored = Vec::new();
    for half in [format!("{hybrid}_OFFLINE"), format!("{hybrid}_REALTIME"), format!("{upsert}_REALTIME")] {
        stored.push((lab.east.query(&ids(&half)).await.unwrap(), half));
    }
    // The pushes have moved too.
    lab.run(&format!("push {hybrid} --cluster west --days 1 --rows-per-day 10 --prefix moved")).await;
    choose(&console, job, "drop").await;
    console.follow(job, "").await.verified();

    assert!(!lab.east.has_table(&hybrid.name).await && !lab.east.has_table(&upsert.name).await);
    for (rows, half) in stored {
        let on_west = lab.west.query(&ids(&half)).await.unwrap();
        let rows = rows.as_array().unwrap();
        assert!(rows.len() >= 420 && rows.iter().all(|id| on_west.as_array().unwrap().contains(id)), "{half}");
    }
    assert_eq!(console.run("snapshots").await.json["snapshots"].as_array().unwrap().len(), 2);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_target_that_has_lost_rows_keeps_its_source_which_then_goes_on() {
    let lab = Lab::shared().await;
    let table = lab.sample("realtime", 3300, "").await;
    let console = console(&lab).await;
    let copy = console.copy(&table.name, GO).await.verified();
    let mut rows = lab.trickle_at(&table, 20);
    let job = &start(&console, copy.id(), &table.name).await;
    choose(&console, job, "moved").await;
    await_finding(&console, job, "The grace period is over").await;
    assert_eq!(console.run(&format!("undo {} {GO} --confirm {table} --lose-rows 100000", copy.id())).await.code, 3);
    let oldest = &lab.west.segment_names(&table.name, "REALTIME").await[0];
    let lost = lab.west.query(&format!("SELECT COUNT(*) FROM {table} WHERE $segmentName = '{oldest}'")).await.unwrap();
    lab.west.send(reqwest::Method::DELETE, &format!("/segments/{table}_REALTIME/{oldest}?retention=0d"), None).await;
    choose(&console, job, "drop").await;
    let stopped = console.follow(job, "").await;
    assert_eq!(
        (&stopped.json["state"], stopped.finding_codes()),
        (&json!("failed"), vec!["cut_over.differs"]),
        "{stopped:?}"
    );

    rows.kill().await.unwrap();
    eventually("the source has caught up", async || {
        let [east, west] = [lab.east.totals(&table.name).await?, lab.west.totals(&table.name).await?];
        if east[0] == west[0] + lost[0][0].as_f64().unwrap() { Ok(()) } else { Err(json!([east, west])) }
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn cancelling_is_the_way_back_until_kafka_closes_it() {
    let lab = Lab::shared().await;
    let table = lab.sample("realtime", 3300, "").await;
    let console = console(&lab).await;
    let copy = console.copy(&table.name, GO).await.verified();
    let first = &start(&console, copy.id(), &table.name).await;
    choose(&console, first, "moved").await;
    await_finding(&console, first, "cut_over.grace").await;
    console.run(&format!("jobs {first} --cancel")).await;
    assert!(!is_paused(&lab, &table.name).await);

    let second = &start(&console, copy.id(), &table.name).await;
    choose(&console, second, "moved").await;
    await_finding(&console, second, "cut_over.grace").await;
    // Partition 0 is paused at 1,100.
    lab.send(&table.name, decant_live::orders(1_000_000..1_000_200, 0).into_iter().map(|row| (0, row))).await;
    lab.run(&format!("expire {table} 0 1090")).await;
    await_finding(&console, second, "is about to close").await;
    lab.run(&format!("expire {table} 0 1150")).await;
    await_finding(&console, second, "has closed").await;
    console.run(&format!("jobs {second} --cancel")).await;
    assert!(is_paused(&lab, &table.name).await, "going on would skip messages");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_target_that_is_paused_behind_its_source_does_not_replace_it() {
    let lab = Lab::shared().await;
    let table = lab.sample("realtime", 3300, "").await;
    let console = console(&lab).await;
    let copy = console.copy(&table.name, GO).await.verified();
    let job = &start(&console, copy.id(), &table.name).await;
    await_finding(&console, job, "cut_over.move_clients").await;
    // Both commit at the same offsets, so the source's further rows lie in segments of their own.
    for cluster in [&lab.west, &lab.east] {
        cluster.pause(&table.name).await;
    }
    lab.east.send(reqwest::Method::POST, &format!("/tables/{table}/resumeConsumption"), None).await;
    lab.send(&table.name, decant_live::orders(1_000_000..1_000_050, 0).into_iter().map(|row| (0, row))).await;
    lab.east.await_count(&table.name, 3350).await;
    choose(&console, job, "moved").await;
    choose(&console, job, "drop").await;
    let stopped = console.follow(job, "").await;
    assert!(stopped.json["findings"][0]["cause"].as_str().unwrap().contains("50 messages behind"), "{stopped:?}");
    lab.east.await_count(&table.name, 3350).await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_query_that_still_runs_on_the_source_is_shown_on_a_complete_pinot() {
    let lab = Lab::shared().await;
    lab.require_complete_pinot();
    let table = lab.sample("offline", 0, "--days 1 --rows-per-day 100").await;
    let console = console(&lab).await;
    let copy = console.copy(&table.name, &format!("{TAG} {GO}")).await.verified();
    let job = &start(&console, copy.id(), &table.name).await;
    await_finding(&console, job, "No query on the source has been seen").await;
    let slow_client = async {
        loop {
            _ = lab.east.query(&format!("SELECT SUM(amount) FROM {table} WHERE SLEEP(id - id + 40) > 0")).await;
        }
    };
    tokio::select! {
        () = await_finding(&console, job, "A query on the source was last seen at") => {}
        () = slow_client => {}
    }
    console.run(&format!("jobs {job} --cancel")).await;
}
