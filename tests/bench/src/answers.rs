//! Digesting and comparing 20 million rows of 5 columns, against a query that only adds them up.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::{
    archives::{create_table, lab, shell, upload_command},
    console::Console,
    report::{Report, get, http, median, middle},
    side::Side,
};

const TABLE: &str = "seed";
const DAYS: u64 = 10;
const ROWS_A_DAY: u64 = 2_000_000;
const RUNS: usize = 3;
/// What a comparison can ask that reads every value, but proves nothing about single rows.
const SUMS: &str = "SELECT DATETIMECONVERT(ts, '1:MILLISECONDS:EPOCH', '1:MILLISECONDS:EPOCH', '1:DAYS'), COUNT(*), \
                    SUM(id), SUM(customer), DISTINCTCOUNTHLL(city), SUM(amount) FROM seed GROUP BY 1 LIMIT 100";

/// Uploads the archives, and waits until so many rows pass `filter`.
async fn load(side: &Side, archives: &[PathBuf], filter: &str, rows: u64) -> Result<()> {
    for archive in archives {
        shell(&upload_command(&side.controller, TABLE, &archive.to_string_lossy()), Path::new(".")).await?;
    }
    side.await_rows(&format!("{TABLE} {filter}"), rows).await
}

async fn build(folder: &Path, options: &[&str]) -> Result<Vec<PathBuf>> {
    lab(&[&["archive", &folder.to_string_lossy(), &ROWS_A_DAY.to_string()], options].concat()).await?;
    let files = std::fs::read_dir(folder)?.flatten().map(|entry| entry.path());
    Ok(files.filter(|file| file.extension().is_some_and(|ending| ending == "gz")).collect())
}

/// The seconds of a comparison that must show so many pairs of rows.
async fn compare(console: &Console, pairs: usize) -> Result<f64> {
    let timing = median(RUNS, async || {
        let found = console.post("/compare", json!({"table": TABLE, "from": "bench", "to": "target"})).await?;
        let shown = found["answers"]["shown"].as_array().map_or(0, Vec::len);
        ensure!((found["verdict"] == "same") == (pairs == 0) && shown == pairs, "{}", found["summary"]);
        Ok(0)
    });
    Ok(timing.await?.seconds)
}

/// The seconds of the digest that a refresh begins with. The refresh adds a column, which the table is then rid of.
async fn digest(console: &Console, east: &Side) -> Result<f64> {
    let url = format!("{}/schemas/{TABLE}", east.controller);
    let schema: Value = serde_json::from_slice(&get(&url).await?)?;
    let mut wider = schema.clone();
    wider["dimensionFieldSpecs"].as_array_mut().context("no columns")?.push(json!({"name": "new", "dataType": "INT"}));
    let seconds =
        console.time_step("refresh", json!({"cluster": "bench", "table": TABLE, "schema": wider}), "digest").await?;
    http().put(format!("{url}?force=true")).json(&schema).send().await?.error_for_status()?;
    Ok(seconds)
}

pub async fn run(zookeeper: &str, report: &mut Report) -> Result<()> {
    let status: Value = serde_json::from_slice(&lab(&["status"]).await?)?;
    let east = Side::of(&status, "east")?;
    let west = Side::of(&status, "west")?;
    eprintln!("Building the segments");
    let folder = tempfile::tempdir()?;
    let other_folder = tempfile::tempdir()?;
    let days = ["--days", &DAYS.to_string()];
    let (archives, changed) =
        tokio::try_join!(build(folder.path(), &days), build(other_folder.path(), &["--change-a-row"]))?;
    for side in [&east, &west] {
        create_table(&side.controller, TABLE, folder.path()).await?;
        load(side, &archives[..1], "", ROWS_A_DAY).await?;
    }
    let console = Console::on(&east.controller, Some(zookeeper)).await?;
    console
        .post("/clusters", json!({"name": "target", "controllers": [west.controller], "zookeeper": zookeeper}))
        .await?;

    eprintln!("Measuring");
    compare(&console, 0).await?;
    let small_peak = console.peak_megabytes()?;
    for side in [&east, &west] {
        load(side, &archives[1..], "", DAYS * ROWS_A_DAY).await?;
    }
    let equal = compare(&console, 0).await?;
    let growth = console.peak_megabytes()? / small_peak;
    load(&west, &changed, "WHERE amount < 0", 1).await?;
    let unequal = compare(&console, 1).await?;
    let sums =
        median(RUNS, async || east.query(SUMS).await?.map(|_| 0).context("The sums query failed.")).await?.seconds;
    let mut digests = Vec::new();
    for _ in 0..RUNS {
        digests.push(digest(&console, &east).await?);
    }
    let digest = middle(digests);

    let servers = if status["complete"] == true { "a complete Pinot" } else { "the mixed lab's servers" };
    println!("\n{} million rows in {DAYS} segments, on {servers}", DAYS * ROWS_A_DAY / 1_000_000);
    let against = |seconds: f64, base: f64| format!("{seconds:.1} s, {:.2} times as long", seconds / base);
    report.note("The sums query", format!("{sums:.2} s"));
    report.check("A full digest", against(digest, sums), "at most 4 times", digest <= 4.0 * sums);
    report.note("A comparison that finds nothing", format!("{equal:.1} s"));
    report.check("One that shows a changed row", against(unequal, equal), "at most 1.5 times", unequal <= 1.5 * equal);
    let memory = format!("{:.0} MB, {growth:.2} times that for a tenth of the rows", small_peak * growth);
    report.check("Peak memory", memory, "at most 1.1 times", growth <= 1.1);
    Ok(())
}
