//! Replacing a server, and asking whether one is safe to stop.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use decant_live::{Cluster, Console, Design, Fault, Lab, Proxy, Run, Sample, decant, orders};
use serde_json::{Value, json};

pub const CONFIG: &str = "/zk/get?path=/east/CONFIGS/PARTICIPANT/Server_east_4";

pub async fn begin(console: &Console) -> String {
    let plan = console.run("replace east_4 --cluster east").await;
    assert_eq!(plan.code, 0, "{plan:#?}");
    let job = console.start(plan.id()).await;
    await_ask(console, &job, "replace.run_predownload").await;
    job
}

pub async fn await_ask(console: &Console, job: &str, code: &str) -> Value {
    console.await_value(&format!("/jobs/{job}"), "/findings/0/code", json!(code)).await
}

/// From the command that the job shows.
pub async fn job_token(console: &Console, job: &str) -> String {
    let instructions = console.get(&format!("/jobs/{job}/instructions")).await;
    let assignment = instructions["command"].as_str().unwrap().split(' ').next().unwrap();
    assignment.strip_prefix("DECANT_JOB_TOKEN=").unwrap().to_owned()
}

/// From nothing but the new server's own properties.
async fn predownload(console: &Console, job: &str, properties: &str, options: &str) -> Run {
    let token = job_token(console, job).await;
    let arguments = ["predownload", "--url", &console.url, "--properties", properties];
    Run::of(decant().env("DECANT_JOB_TOKEN", token).args(arguments).args(options.split_whitespace())).await
}

fn home_of(properties: &str) -> PathBuf {
    let text = fs::read_to_string(properties).unwrap();
    Path::new(text.lines().find_map(|line| line.strip_prefix("pinot.server.instance.dataDir=")).unwrap())
        .parent()
        .unwrap()
        .into()
}

/// Of each segment's `creation.meta`. A new download would have a new one.
fn inodes(table: &Path) -> Vec<u64> {
    let files = fs::read_dir(table).unwrap().map(|entry| entry.unwrap().path().join("v3/creation.meta"));
    let mut inodes = Vec::from_iter(files.filter_map(|file| Some(file.metadata().ok()?.ino())));
    inodes.sort_unstable();
    inodes
}

/// The deep store is out of reach until this is dropped.
struct Away(PathBuf);

impl Away {
    fn now(lab: &Lab) -> Self {
        let store = lab.home.join("east/deep-store");
        fs::rename(&store, store.with_extension("away")).unwrap();
        Self(store)
    }
}

impl Drop for Away {
    fn drop(&mut self) {
        fs::rename(self.0.with_extension("away"), &self.0).unwrap();
    }
}

/// Predownloads, and swaps with the deep store away. Each of `tables` is a table's directory on the new server.
async fn replace(lab: &Lab, console: &mut Console, tables: &[String]) -> Vec<usize> {
    let job = begin(console).await;
    let properties = lab.run("successor east 4").await;
    let fetched = predownload(console, &job, &properties, "").await;
    assert_eq!(fetched.code, 0, "{fetched:#?}");
    let placed = || Vec::from_iter(tables.iter().map(|table| inodes(&home_of(&properties).join(table))));
    let before = placed();
    let _away = Away::now(lab);
    assert_eq!(await_ask(console, &job, "replace.swap").await["findings"][0]["level"], "note");
    console.kill_and_restart(|| ()).await;
    lab.run("swap east 4").await;
    let job = console.await_state(&job, "verified").await;
    assert!(job["detail"]["seconds_short"].as_u64() > Some(10) && placed() == before, "{job:#}");
    before.iter().map(Vec::len).collect()
}

/// A table whose rows are all in consuming segments, so that a new process of these servers has much to read.
pub async fn with_a_backlog(lab: &Lab, cluster: &Cluster, servers: &str) -> Sample {
    only_consuming(lab, cluster, servers, 150_000).await
}

pub async fn only_consuming(lab: &Lab, cluster: &Cluster, servers: &str, rows: i64) -> Sample {
    let table = lab.claim("backlog").await;
    lab.run(&format!("tenant {} {table} {servers}", cluster.name)).await;
    let design = Design::of_orders(&table).realtime(lab, 1_000_000);
    design.configured(|config| config["tenants"]["server"] = json!(table.name)).create(lab, cluster).await;
    lab.send(&table.name, orders(0..rows, 1).into_iter().map(|row| (0, row))).await;
    cluster.await_stored(&table.name, "REALTIME", rows as usize).await;
    // The other replica may be a little behind the one that has answered.
    for _ in 0..4 {
        cluster.await_count(&table.name, rows as usize).await;
    }
    table
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_server_is_replaced_under_load_with_no_failed_query_and_no_second_download() {
    let lab = Lab::alone().await;
    let hybrid = lab.sample_on("1 4", "hybrid", 3300, "--days 5 --rows-per-day 200").await;
    let upsert = lab.sample_on("2 4", "upsert", 3300, "").await;
    let backlog = with_a_backlog(&lab, &lab.east, "1 4").await;
    let mut console = Console::watching(&lab).await;
    let tables =
        [format!("index/{hybrid}_OFFLINE"), format!("index/{hybrid}_REALTIME"), format!("index/{upsert}_REALTIME")];
    let work = lab.east.with_complete_queries(&upsert.name, replace(&lab, &mut console, &tables));
    let work = lab.east.with_complete_queries(&backlog.name, Box::pin(work));
    let segments = lab.east.with_complete_queries(&hybrid.name, Box::pin(work)).await;
    assert!(segments[0] == 5 && segments[1] >= 3 && segments[2] >= 3, "{segments:?}");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn tier_directories_are_predownloaded_on_a_complete_pinot() {
    let Some(lab) = Lab::complete().await else { return };
    let table = lab.sample_on("1 4", "offline", 0, "--days 5 --rows-per-day 200").await;
    let mut console = Console::watching(&lab).await;
    console
        .tiers(&table.name, json!([crate::tiers::older_than("archive", "2d", &format!("{table}_OFFLINE"))]), "--apply")
        .await
        .verified();
    let tables = ["index", "archive"].map(|directory| format!("{directory}/{table}_OFFLINE"));
    assert_eq!(lab.east.with_complete_queries(&table.name, replace(&lab, &mut console, &tables)).await, [2, 3]);
    console.run(&format!("tiers {table} --cluster east --apply")).await.verified();
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_partial_predownload_needs_an_override_and_abandoning_puts_the_server_back() {
    let lab = Lab::alone().await;
    let _table = lab.sample_on("1 4", "offline", 0, "--days 2 --rows-per-day 200").await;
    let console = Console::watching(&lab).await;
    let config = lab.east.get(CONFIG).await;
    let job = begin(&console).await;
    let peer = console.run("replace east_1 --cluster east --apply --accept-warnings").await;
    assert!(peer.code == 3 && peer.stderr.contains(&job), "{peer:#?}");
    let report = decant_live::http().post(format!("{}/report", console.url)).bearer_auth(format!("{job}.0"));
    assert_eq!(
        report.json(&json!({"instance": "Server_east_4", "outcome": "complete"})).send().await.unwrap().status(),
        404
    );
    let link = console.run(&format!("share {job}")).await.json["url"].as_str().unwrap().replace(&console.url, "");
    let shows_token = async |path: &str| console.text(path).await.contains("DECANT_JOB_TOKEN");
    assert!(shows_token(&format!("/jobs/{job}")).await && !shows_token(&link).await);

    let folder = tempfile::tempdir().unwrap();
    let options = format!("--max-segment-size 2kB --data-dir {}", folder.path().display());
    assert_eq!(predownload(&console, &job, &lab.run("successor east 4").await, &options).await.code, 1);
    await_ask(&console, &job, "replace.partial").await;
    assert_eq!(lab.east.get(CONFIG).await, config);
    console.run(&format!("jobs {job} --remedy skip-predownload")).await;
    for (action, marked) in [("pause", "false"), ("resume", "true"), ("cancel", "false")] {
        if action != "resume" {
            await_ask(&console, &job, "replace.swap").await;
        }
        console.run(&format!("jobs {job} --{action}")).await;
        let look = async || {
            Some(lab.east.get(CONFIG).await)
                .filter(|config| config["simpleFields"]["shutdownInProgress"] == marked)
                .ok_or(action)
        };
        decant_live::eventually("the mark follows the job", look).await;
    }
    assert_eq!(lab.east.get(CONFIG).await, config);
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn a_crash_makes_its_peer_unsafe_at_once_and_the_dead_server_is_replaced() {
    let lab = Lab::alone().await;
    let table = lab.sample_on("1 4", "offline", 0, "--days 3 --rows-per-day 200").await;
    let console = Console::watching(&lab).await;
    let check = async |servers: &str| console.run(&format!("safe-to-stop {servers} --cluster east")).await;
    let alone = check("EAST_1").await;
    let both = check("east_1 Server_east_4").await;
    assert_eq!((alone.code, both.code, both.finding_codes()[0]), (0, 3, "stop.last_replica"), "{alone:#?}");
    assert_eq!(check("nobody").await.code, 2);

    lab.run("kill east-server4").await;
    let after = check("east_1").await;
    assert!(after.code == 3 && after.finding_codes().contains(&"stop.peer_absent"), "{after:#?}");
    console.await_value("/clusters/east/servers?q=east_4", "/rows/0/state", json!("dead")).await;
    let job = begin(&console).await;
    let properties = lab.run("successor east 4").await;
    assert_eq!(predownload(&console, &job, &properties, "").await.code, 0);
    assert_eq!(await_ask(&console, &job, "replace.start").await["findings"][0]["level"], "note");
    console.await_state(&job, "waiting").await;
    lab.run("swap east 4").await;
    console.await_state(&job, "verified").await;
    assert_eq!((lab.east.settled_replicas(&table.name, "OFFLINE").await["4"], check("east_1").await.code), (3, 0));
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn brokers_are_asked_about_a_table_with_a_fixed_replica_too() {
    let lab = Lab::alone().await;
    let table = lab.sample_on("1 4", "offline", 0, "--days 2 --rows-per-day 100").await;
    lab.east.edit_config(&table.name, "OFFLINE", |config| config["routing"] = json!({"useFixedReplica": true})).await;
    let proxy = Proxy::before(&lab.east.controller).await;
    let console = Console::between(&proxy.url, &lab.west.controller).await;
    let safe = console.run("safe-to-stop east_4 --cluster east").await;
    assert_eq!(safe.code, 0, "{safe:#?}");

    proxy.disturb(|call| if call.ends_with("/livebrokers") { Fault::Fail } else { Fault::None });
    let unknown = console.run("safe-to-stop east_4 --cluster east").await;
    assert_eq!((unknown.code, unknown.finding_codes()[0]), (3, "stop.unknown"), "{unknown:#?}");
}

#[tokio::test]
#[ignore = "needs the lab: run ./x test live"]
async fn the_old_server_goes_back_in_routing_while_its_peer_is_gone() {
    let lab = Lab::alone().await;
    let table = lab.sample_on("1 4", "offline", 0, "--days 2 --rows-per-day 100").await;
    let totals = lab.east.totals(&table.name).await.unwrap();
    let console = Console::watching(&lab).await;
    let job = begin(&console).await;
    console.run(&format!("jobs {job} --remedy skip-predownload")).await;
    await_ask(&console, &job, "replace.swap").await;

    lab.east.set_state("Server_east_1", "disable").await;
    await_ask(&console, &job, "stop.last_replica").await;
    let mark = lab.east.get(CONFIG).await["simpleFields"]["shutdownInProgress"].take();
    lab.east.set_state("Server_east_1", "enable").await;
    assert_eq!(mark, "false");
    await_ask(&console, &job, "replace.swap").await;
    assert_eq!(lab.east.totals(&table.name).await, Ok(totals));
    console.run(&format!("jobs {job} --cancel")).await;
}
