//! Saving 2 GB of archives to a directory and recovering them, against moving the same files with curl.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::{
    archives::{Archives, CURL, ROWS_A_SEGMENT, flush, lab, shell, upload_command},
    console::{Console, step_seconds},
    report::{Report, http},
    side::Side,
};

const TABLE: &str = "seed";
/// Decant's default.
const PARALLEL: usize = 4;

async fn timed(script: &str, folder: &Path) -> Result<f64> {
    flush().await?;
    let began = Instant::now();
    shell(script, folder).await?;
    Ok(began.elapsed().as_secs_f64())
}

/// When each of the table's archives in the store was written.
fn stored_archives(console: &Console) -> Result<BTreeMap<PathBuf, SystemTime>> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(console.store().join("decant-snapshots/files/bench").join(TABLE))? {
        let path = entry?.path();
        if path.extension().is_some_and(|ending| ending == "gz") {
            found.insert(path.clone(), path.metadata()?.modified()?);
        }
    }
    Ok(found)
}

async fn verified(console: &Console, operation: &str, intent: Value) -> Result<Value> {
    flush().await?;
    let path = console.start(operation, intent).await?;
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let job = console.json(&path).await?;
        if !job["finished_at"].is_null() {
            ensure!(job["state"] == "verified", "The job stopped: {}", job["message"]);
            return Ok(job);
        }
    }
}

/// The rows that digests have scanned, by the broker's own log.
fn rows_digested(broker_log: &Path) -> Result<u64> {
    let log = fs::read_to_string(broker_log)?.to_lowercase();
    let digests = log.lines().filter(|line| line.contains("sum(") && (line.contains("murmur") || line.contains("md5")));
    let scanned = |line: &str| line.split_once(",docs=")?.1.split_once('/')?.0.parse::<u64>().ok();
    Ok(digests.filter_map(scanned).sum())
}

pub async fn run(zookeeper: &str, report: &mut Report) -> Result<()> {
    let status: Value = serde_json::from_slice(&lab(&["status"]).await?)?;
    let east = Side::of(&status, "east")?;
    let west = Side::of(&status, "west")?;
    let archives = Archives::build(0).await?;
    let rows = archives.names.len() as u64 * ROWS_A_SEGMENT;
    archives.create_table(&east.controller, TABLE).await?;
    archives.upload(&east.controller, TABLE, PARALLEL).await?;
    east.await_rows(TABLE, rows).await?;
    let console = Console::on(&east.controller, Some(zookeeper)).await?;
    console
        .post("/clusters", json!({"name": "target", "controllers": [west.controller], "zookeeper": zookeeper}))
        .await?;

    eprintln!("Measuring");
    // Decant's store syncs each file too.
    let download = format!("{CURL} -o {{}} {}/segments/{TABLE}/{{}} && sync {{}}", east.controller);
    let by_curl = timed(&archives.for_each(PARALLEL, &download), tempfile::tempdir()?.path()).await?;
    let unpacking = timed(&archives.for_each(PARALLEL, "gzip --test < {}"), archives.folder.path()).await?;
    http().put(format!("{}/loggers/root?level=INFO", east.broker)).send().await?.error_for_status()?;
    let broker_log = &PathBuf::from(status["home"].as_str().context("no home")?).join("east-broker.log");
    let intent = json!({"cluster": "bench", "store": "vault", "tables": [TABLE]});
    let began = SystemTime::now();
    let first = verified(&console, "snapshot", intent.clone()).await?;
    let stored = stored_archives(&console)?;
    let saving = stored.values().max().context("nothing was saved")?.duration_since(began)?.as_secs_f64();
    let digested = rows_digested(broker_log)?;
    ensure!(digested > 0, "{} does not show the digests.", broker_log.display());
    let second = verified(&console, "snapshot", intent).await?;
    let moved = stored_archives(&console)?.iter().filter(|(file, at)| stored.get(*file) != Some(at)).count();
    let digested_again = rows_digested(broker_log)? - digested;

    archives.create_table(&west.controller, "local").await?;
    let upload = archives.for_each(PARALLEL, &upload_command(&west.controller, "local", "{}"));
    let from_disk = timed(&upload, archives.folder.path()).await?;
    west.await_rows("local", rows).await?;
    http().delete(format!("{}/tables/local?retention=0d", west.controller)).send().await?.error_for_status()?;
    let recovery = verified(&console, "recover", json!({"table": TABLE, "cluster": "target", "from": "bench"})).await?;
    west.await_rows(TABLE, rows).await?;
    let seconds = |job: &Value, step: &str| step_seconds(job, step).context("no such step");
    let recovering = seconds(&recovery, "inspect")? + seconds(&recovery, "transfer")?;

    println!("\n{}, with {} million rows", archives.describe(), rows / 1_000_000);
    let against = |ours: f64, theirs: f64| format!("{ours:.1} s, {:.0}% of that speed", 100.0 * theirs / ours);
    report.note("Parallel curl to the same disk", format!("{by_curl:.1} s"));
    report.check("A first snapshot's archives", against(saving, by_curl), "at least 90%", by_curl / saving >= 0.9);
    report.note("Only testing them, with parallel gzip", format!("{unpacking:.1} s"));
    report.note("The first snapshot with its digests", format!("{:.1} s", seconds(&first, "save")?));
    let again = format!("{:.1} s, {moved} archives moved, {digested_again} rows digested", seconds(&second, "save")?);
    report.check("A snapshot of the unchanged table", again, "none and none", moved == 0 && digested_again == 0);
    report.note("Parallel upload from local disk", format!("{from_disk:.1} s"));
    let is_fast = from_disk / recovering >= 0.9;
    report.check("A recovery's check and upload", against(recovering, from_disk), "at least 90%", is_fast);
    let peak = console.peak_megabytes()?;
    report.check("Peak memory", format!("{peak:.0} MB"), "under 150 MB", peak < 150.0);
    Ok(())
}
