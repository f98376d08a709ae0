//! Copying 2 GB of archives: by Decant, against uploading them from local disk, and against a plain loop.

use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::{
    archives::{Archives, CURL, flush, lab, shell, upload_command},
    cluster::Cluster,
    console::Console,
    report::{Report, get, http, middle},
};

const LARGEST_BYTES: u64 = 500_000_000;
/// Decant's default.
const PARALLEL: usize = 4;
const RUNS: usize = 3;

/// Checks that `table` has every segment, and drops it with its files.
async fn check_and_drop(controller: &str, table: &str, archives: &Archives) -> Result<()> {
    let listed: Value = serde_json::from_slice(&get(&format!("{controller}/segments/{table}")).await?)?;
    ensure!(listed[0]["OFFLINE"].as_array().map(Vec::len) == Some(archives.names.len()), "{table} lacks segments.");
    http().delete(format!("{controller}/tables/{table}?retention=0d")).send().await?.error_for_status()?;
    flush().await
}

/// The seconds of the job's transfer step. The made-up servers load nothing, so the job is cancelled after it.
async fn by_decant(console: &Console, name: &str) -> Result<f64> {
    let intent = json!({"table": "seed", "from": "bench", "to": "target", "name": name});
    console.time_step("copy", intent, "transfer").await
}

pub async fn run(cluster: &Cluster, report: &mut Report) -> Result<()> {
    let address = String::from_utf8(lab(&["bare-west"]).await?)?;
    let target = Cluster::called("west", &cluster.zookeeper, address.trim()).await?;
    let source = &cluster.controller;
    let controller = &target.controller;
    let archives = Archives::build(LARGEST_BYTES).await?;
    tokio::try_join!(cluster.add_servers(0..1), target.add_servers(0..1))?;
    archives.create_table(source, "seed").await?;
    archives.upload(source, "seed", PARALLEL).await?;
    let console = Console::on(source, Some(&cluster.zookeeper)).await?;
    let connection = json!({"name": "target", "controllers": [controller], "zookeeper": cluster.zookeeper});
    console.post("/clusters", connection).await?;
    let timed = async |table: &str, script: String| {
        archives.create_table(controller, table).await?;
        flush().await?;
        let began = Instant::now();
        shell(&script, archives.folder.path()).await?;
        let seconds = began.elapsed().as_secs_f64();
        check_and_drop(controller, table, &archives).await.map(|()| seconds)
    };
    let mut local = Vec::new();
    let mut ours = Vec::new();
    for round in 1..=RUNS {
        eprintln!("Measuring, round {round} of {RUNS}");
        let uploaded = format!("local{round}");
        let copied = format!("copy{round}");
        local.push(timed(&uploaded, archives.for_each(PARALLEL, &upload_command(controller, &uploaded, "{}"))).await?);
        ours.push(by_decant(&console, &copied).await?);
        check_and_drop(controller, &copied, &archives).await?;
    }
    let each =
        format!("{CURL} -o fetched {source}/segments/seed/{{}} && {}", upload_command(controller, "serial", "fetched"));
    let serial = timed("serial", archives.for_each(1, &each)).await?;

    let [local, ours] = [local, ours].map(middle);
    let peak = console.peak_megabytes()?;
    let speed = |seconds: f64| format!("{seconds:.1} s, {:.0} MB/s", archives.packed as f64 / 1e6 / seconds);
    let largest = archives.folder.path().join(&archives.names[0]).metadata()?.len();
    println!("\n{}. The largest archive has {} MB.", archives.describe(), largest / 1_000_000);
    report.note("Parallel upload from local disk", speed(local));
    report.note("Serial download and upload", speed(serial));
    let share = local / ours;
    report.check(
        "Decant's transfer",
        format!("{}, {:.0}% of the local upload's", speed(ours), 100.0 * share),
        "at least 90%",
        share >= 0.9,
    );
    report.check("Peak memory", format!("{peak:.0} MB"), "under 150 MB", peak < 150.0);
    Ok(())
}
