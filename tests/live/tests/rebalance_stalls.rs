//! Each way in which a rebalance stands still gets its own cause, and its way out.

use decant_live::{Console, Lab, Sample, eventually};
use reqwest::Method;
use serde_json::{Value, json};

struct Underway {
    lab: Lab,
    console: Console,
    job: String,
    _table: Sample,
}

impl Underway {
    /// A slow rebalance onto server 4, of which the first replica has arrived.
    async fn start() -> Self {
        let lab = Lab::alone().await;
        lab.require_release("1.4");
        let table = lab.sample_on("1 2", "offline", 0, "--days 5 --rows-per-day 100").await;
        let console = Console::watching(&lab).await;
        lab.retag(&table, "1 4").await;
        let plan = console.rebalance(&format!("{table} --batch 1 --set externalViewCheckIntervalInMs=2500")).await;
        let job = console.start(plan.id()).await;
        let moved = async || console.job(&job).await["progress"]["done"].as_u64().filter(|done| *done > 0).ok_or(());
        eventually("a replica has moved", moved).await;
        Self { lab, console, job, _table: table }
    }

    /// The first cause that the job names.
    async fn stall(&self) -> Value {
        let mut job = self.console.await_state(&self.job, "stalled").await;
        assert_eq!(
            job["detail"]["tables"][0]["attempts"][0]["rebalance"]["status"], "IN_PROGRESS",
            "Pinot notices nothing"
        );
        job["findings"][0].take()
    }

    async fn finish(&self, options: &str) -> Value {
        self.console.run(&format!("jobs {} --follow {options}", self.job)).await.verified().json
    }
}

fn names_server_4(stall: &Value, code: &str) {
    assert_eq!(stall["code"], code, "{stall:#}");
    assert!(stall["title"].as_str().unwrap().starts_with("Server_east_4 ") && stall["since"].is_string(), "{stall:#}");
    assert!(stall["subjects"][0].as_str().unwrap().starts_with("offline"), "{stall:#}");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_frozen_server_is_named_and_its_thaw_finishes_the_job_since_1_4() {
    let run = Underway::start().await;
    run.lab.run("freeze east-server4").await;
    let stall = run.stall().await;
    run.lab.run("thaw east-server4").await;
    names_server_4(&stall, "stall.frozen");
    run.finish("").await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_killed_server_is_named_before_zookeeper_notices_since_1_4() {
    let run = Underway::start().await;
    run.lab.run("kill east-server4").await;
    let stall = run.stall().await;
    run.lab.run("start east-server4").await;
    names_server_4(&stall, "stall.dead");
    assert!(stall["cause"].as_str().unwrap().contains("ZooKeeper has not noticed"), "{stall:#}");
    run.finish("").await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_disabled_server_is_named_and_can_be_enabled_since_1_4() {
    let run = Underway::start().await;
    run.lab.east.set_state("Server_east_4", "disable").await;
    let stall = run.stall().await;
    assert_eq!(run.console.run(&format!("jobs {} --remedy enable:Server_east_1", run.job)).await.code, 3);
    run.finish("--remedy enable:Server_east_4").await;
    names_server_4(&stall, "stall.disabled");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_dead_server_is_emptied_only_in_downtime_mode() {
    let lab = Lab::alone().await;
    let table = lab.sample_on("1 4", "offline", 0, "--days 3").await;
    let console = Console::watching(&lab).await;
    lab.retag(&table, "1 2").await;
    lab.run("kill east-server4").await;
    lab.zookeeper().await.delete("/east/LIVEINSTANCES/Server_east_4", None).await.unwrap();
    let blocked = console.rebalance(&table.name).await;
    let emptied = console.rebalance(&format!("{table} --downtime --apply")).await;
    lab.run("start east-server4").await;
    assert_eq!(blocked.json["findings"][0]["code"], "rebalance.donor_down", "{:#}", blocked.json);
    emptied.verified();
    assert_eq!(lab.east.settled_replicas(&table.name, "OFFLINE").await["2"], 3);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_job_whose_end_pinot_never_recorded_is_closed_and_verified_since_1_4() {
    let mut run = Underway::start().await;
    let zookeeper = run.lab.zookeeper().await;
    let jobs = "/east/PROPERTYSTORE/CONTROLLER_JOBS/TABLE_REBALANCE";
    let in_progress = zookeeper.get_data(jobs).await.unwrap().0;
    let id = run.console.job(&run.job).await["detail"]["tables"][0]["attempts"][0]["id"].as_str().unwrap().to_owned();
    let status = async || {
        run.lab.east.get(&format!("/rebalanceStatus/{id}")).await["tableRebalanceProgressStats"]["status"].take()
    };
    let lose_the_end = async {
        eventually("Pinot is done", async || Some(status().await).filter(|status| status == "DONE").ok_or(())).await;
        zookeeper.set_data(jobs, &in_progress, None).await.unwrap();
    };
    run.console.restart_after(lose_the_end).await;
    run.finish("").await;
    assert_eq!(status().await, "CANCELLED");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_restarted_controller_is_named_and_the_job_can_be_run_again_since_1_4() {
    let run = Underway::start().await;
    run.lab.run("kill east-controller").await;
    let stall = run.stall().await;
    run.lab.run("start east-controller").await;
    assert_eq!(stall["code"], "stall.controller", "{stall:#}");
    let job = run.finish(&format!("--remedy {}", stall["action"]["key"].as_str().unwrap())).await;
    let attempts = job["detail"]["tables"][0]["attempts"].as_array().unwrap();
    assert_eq!(Vec::from_iter(attempts.iter().map(|attempt| &attempt["rebalance"]["status"])), ["CANCELLED", "DONE"]);
    assert_eq!((&job["progress"]["done"], &job["progress"]["total"]), (&json!(5), &json!(5)));
}

/// Takes the first segment's file out of the deep store, and returns how to put it back.
fn hide_a_file(lab: &Lab, table: &Sample) -> (String, impl FnOnce()) {
    let files = std::fs::read_dir(lab.home.join("east/deep-store").join(&table.name)).unwrap();
    let file = files.map(|file| file.unwrap().path()).min().unwrap();
    let bytes = std::fs::read(&file).and_then(|bytes| std::fs::remove_file(&file).map(|()| bytes)).unwrap();
    (file.file_name().unwrap().to_string_lossy().into_owned(), move || std::fs::write(file, bytes).unwrap())
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_missing_file_is_named_and_a_reset_finishes_the_job() {
    let lab = Lab::shared().await;
    let table = lab.sample_on("1 2", "offline", 0, "--days 12").await;
    let console = Console::watching(&lab).await;
    let (segment, restore) = hide_a_file(&lab, &table);
    lab.retag(&table, "1 4").await;
    let failed = console.rebalance(&format!("{table} --apply")).await;
    // Pinot gives up at the first error, when any number of the other replicas may have loaded.
    assert_eq!(failed.code, 1, "{:#}", failed.json);
    names_server_4(&failed.json["findings"][0], "stall.missing_file");
    assert_eq!(failed.json["findings"][0]["subjects"], json!([segment]));

    // Pinot calls a second run done, because the segment is at its target.
    let again = console.run(&format!("jobs {} --resume --follow", failed.id())).await.json;
    assert_eq!((&again["state"], &again["progress"]["done"]), (&json!("failed"), &json!(11)), "{again:#}");
    restore();
    console.run(&format!("jobs {} --remedy reset:{table}_OFFLINE --follow", failed.id())).await.verified();
    assert_eq!(lab.east.settled_replicas(&table.name, "OFFLINE").await["4"], 12);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_rebalance_from_elsewhere_is_one_job_with_its_retry_since_1_4() {
    let lab = Lab::shared().await;
    lab.require_release("1.4");
    let table = lab.sample_on("1 2", "offline", 0, "--days 3").await;
    let mut console = Console::watching(&lab).await;
    let (_, restore) = hide_a_file(&lab, &table);
    lab.retag(&table, "1 4").await;
    let options = "type=OFFLINE&batchSizePerServer=1&maxAttempts=2&retryInitialDelayInMs=1";
    lab.east.send(Method::POST, &format!("/tables/{table}/rebalance?{options}"), None).await;
    let its_jobs = async |console: &Console| {
        let jobs = console.get("/jobs").await.as_array().unwrap().clone();
        Vec::from_iter(jobs.into_iter().filter(|job| job["title"].as_str().unwrap().contains(&table.name)))
    };
    let job = eventually("it is picked up", async || its_jobs(&console).await.pop().ok_or(())).await;
    let id = job["id"].as_str().unwrap();
    assert!(console.await_state(id, "failed").await["message"].as_str().unwrap().contains("Pinot may try again"));

    restore();
    lab.east.send(Method::POST, &format!("/segments/{table}_OFFLINE/reset?errorSegmentsOnly=true"), None).await;
    console.await_value(&format!("/clusters/east/tables/{table}"), "/tables/0/load/errors", json!(0)).await;
    lab.east.get(&format!("/periodictask/run?taskname=RebalanceChecker&tableName={table}&type=OFFLINE")).await;
    console.await_state(id, "verified").await;
    lab.east.drop_table(&table.name).await;
    console.kill_and_restart(|| ()).await;
    let jobs = its_jobs(&console).await;
    let attempts = jobs[0]["detail"]["tables"][0]["attempts"].as_array().unwrap();
    assert_eq!((jobs.len(), &jobs[0]["started_by"]["door"]), (1, &json!("pinot")));
    assert_eq!(Vec::from_iter(attempts.iter().map(|attempt| &attempt["rebalance"]["status"])), ["FAILED", "DONE"]);
}
