//! Pages of a console whose database has 10,000 ended jobs and a million audit entries.

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tokio::process::Command;

use crate::{
    cluster::{Cluster, Table},
    console::Console,
    report::{Report, median},
};

/// Copies the one real job, with its plan and its journal, and makes up the entries.
const FILL: &str = "
    BEGIN;
    CREATE TEMP TABLE counted AS WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up LIMIT 1000000) SELECT n FROM up;
    CREATE TEMP TABLE copies AS SELECT n, printf('a%09x', n) AS job, printf('b%09x', n) AS plan FROM counted LIMIT 9999;
    CREATE TEMP TABLE first AS SELECT * FROM jobs;
    INSERT INTO plans SELECT plan, json_set(document, '$.id', plan, '$.title', 'Restart of week ' || n), assumptions, sealed
        FROM copies, first JOIN plans ON plans.id = first.plan_id;
    INSERT INTO jobs (id, plan_id, state, started_by, started_at, finished_at, message, progress, report)
        SELECT job, plan, state, started_by, started_at - 3600000, finished_at - 3600000, message, progress, report FROM copies, first;
    INSERT INTO steps SELECT job, key, started_at, finished_at FROM copies, steps;
    INSERT INTO events (job_id, at, text) SELECT job, at, text FROM copies, events;
    INSERT INTO audit (at, who, door, action, clusters, subject, text, status)
        SELECT 1700000000000 + n * 60000, 'operator' || (n % 20), 'api', 'wrote', json_array('bench'), printf('a%09x', 1 + n / 101),
            printf('POST /v2/segments?tableName=table%d&segment=table%d_%d', n % 500, n % 500, n), 200 FROM counted;
    COMMIT;";

pub async fn run(cluster: &Cluster, report: &mut Report) -> Result<()> {
    eprintln!("Writing 10,000 jobs and a million audit entries");
    cluster.add_servers(0..100).await?;
    cluster.fill(&[Table { raw: "events".to_owned(), segments: 1000, servers: 0..100 }], 0).await?;
    let mut console = Console::on(&cluster.controller, Some(&cluster.zookeeper)).await?;
    let plan = console
        .post("/plans", json!({"operation": "restart", "intent": {"cluster": "bench", "role": "server"}}))
        .await?;
    let start = format!("/plans/{}/start", plan["id"].as_str().context("no plan")?);
    let job = console.post(&start, json!({"accept_warnings": true, "at": "2099-01-01 00:00 UTC"})).await?;
    console.post(&format!("/jobs/{}/cancel", job["id"].as_str().context("no job")?), json!({})).await?;
    console.stop().await?;
    let script = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])";
    ensure!(Command::new("python3").args(["-c", script]).arg(console.database()).arg(FILL).status().await?.success());
    console.restart("/status").await?;

    println!("\n10,000 ended jobs and a million audit entries");
    for (path, expected) in [
        ("/clusters/bench", "Overview"),
        ("/clusters/bench/tables/events_OFFLINE", "events_OFFLINE"),
        ("/jobs", "week 9999"),
        ("/jobs?q=week+5000", "week 5000"),
        ("/jobs?state=failed", "No job"),
        ("/jobs?operation=copy&cluster=bench", "No job"),
        ("/jobs/a000000001", "week 1"),
        ("/jump?q=nothing", "Decant"),
        ("/audit", "table0_1000000"),
        ("/audit?q=table7_507", "table7_507"),
        ("/audit?q=segments", "table0_1000000"),
        ("/audit?q=nothing", "No entry"),
        ("/audit?who=nobody", "No entry"),
        ("/audit?cluster=west", "No entry"),
        ("/audit?action=planned", "Restart"),
        ("/audit?until=2023-11-15", "table0_1500"),
        ("/audit?since=2099-01-01", "No entry"),
        ("/metrics", "decant_"),
    ] {
        let load = async || {
            let page = console.request(path).send().await?.error_for_status()?.text().await?;
            ensure!(page.contains(expected), "{path} lacks {expected}");
            Ok(page.len())
        };
        let timing = median(5, load).await?;
        report.check(path, timing.to_string(), "100 ms", timing.seconds < 0.1);
    }
    Ok(())
}
