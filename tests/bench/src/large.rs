//! One table of 40,000 and then 400,000 segments, with 3 replicas on 100 servers.

use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::{
    cluster::{Cluster, Table, server},
    console::Console,
    report::{Report, Timing, get, http, median, middle},
};

struct Figures {
    pinot: Timing,
    pages: Vec<(&'static str, Timing)>,
    start: f64,
    change: [f64; 5],
    megabytes: f64,
    console: Console,
}

pub async fn run(cluster: &Cluster, report: &mut Report) -> Result<()> {
    cluster.add_servers(0..100).await?;
    let table = |segments| Table { raw: "events".to_owned(), segments, servers: 0..100 };
    let mut tenth = measure(cluster, &table(40_000), 0).await?;
    tenth.console.stop().await?;
    let whole = measure(cluster, &table(400_000), 40_000).await?;

    println!("\nOne table of 400,000 segments");
    report.note("Pinot's segmentsStatus", whole.pinot.to_string());
    whole.pages.iter().for_each(|(what, timing)| report.faster(what, *timing, whole.pinot));
    let share = whole.start / whole.pinot.seconds;
    report.check(
        "Process start to the first complete answer",
        format!("{:.2} s, {share:.2} of one call", whole.start),
        "at most 1",
        share <= 1.0,
    );
    report.check("Peak memory", format!("{:.0} MB", whole.megabytes), "under 400 MB", whole.megabytes < 400.0);
    report.check(
        "A change reaches an open page, slowest of 5",
        format!("{:.2} s", whole.change[4]),
        "2 s",
        whole.change[4] <= 2.0,
    );

    println!("\nFrom 40,000 to 400,000 segments");
    let all_pages = |figures: &Figures| figures.pages.iter().map(|(_, timing)| timing.seconds * 1e3).sum::<f64>();
    for (what, before, after) in [
        ("Seconds to the first answer", tenth.start, whole.start),
        ("Seconds for a change, median of 5", tenth.change[2], whole.change[2]),
        ("Milliseconds for all the pages above", all_pages(&tenth), all_pages(&whole)),
        ("Peak megabytes", tenth.megabytes, whole.megabytes),
    ] {
        let growth = after / before;
        report.check(what, format!("{before:.2} to {after:.2}, {growth:.1} times"), "at most 10 times", growth <= 10.0);
    }
    planning(cluster, &whole.console, report).await
}

/// With 10 new servers, Pinot's dry run and Decant's plan take turns.
async fn planning(cluster: &Cluster, console: &Console, report: &mut Report) -> Result<()> {
    cluster.add_servers(100..110).await?;
    let dry_run = format!("{}/tables/events/rebalance?type=OFFLINE&dryRun=true&preChecks=true", cluster.controller);
    let intent = json!({"operation": "rebalance", "intent": {"cluster": "bench", "table": "events"}});
    let mut pinots = Vec::new();
    let mut ours = Vec::new();
    let mut adds = 0;
    for _ in 0..6 {
        let began = Instant::now();
        http().post(&dry_run).send().await?.error_for_status()?.bytes().await?;
        let between = Instant::now();
        let plan = console.post("/plans", intent.clone()).await?;
        pinots.push((between - began).as_secs_f64());
        ours.push(between.elapsed().as_secs_f64());
        adds = plan["detail"]["adds"].as_u64().unwrap_or(0);
        ensure!(plan["state"] == "planned" && adds > 0, "The plan is not whole: {}", plan["findings"]);
    }
    let pinot = middle(pinots.split_off(1));
    let ours = middle(ours.split_off(1));
    println!("\nA rebalance of 400,000 segments that moves {adds} replicas");
    report.note("Pinot's dry run", format!("{pinot:.2} s"));
    let extra = 100.0 * (ours / pinot - 1.0);
    report.check(
        "Decant's plan, that dry run included",
        format!("{ours:.2} s, {extra:+.0}%"),
        "at most +25%",
        extra <= 25.0,
    );
    tiers(cluster, console, pinot, report).await
}

/// A policy that sends about half of the segments to 10 other servers.
async fn tiers(cluster: &Cluster, console: &Console, dry_run: f64, report: &mut Report) -> Result<()> {
    for id in (100..110).map(server) {
        http()
            .put(format!("{}/instances/{id}/updateTags?tags=cold_OFFLINE", cluster.controller))
            .send()
            .await?
            .error_for_status()?;
    }
    let age = format!("{}s", std::time::UNIX_EPOCH.elapsed()?.as_secs() - Table::span(200_000).0 as u64 / 1000);
    let policy =
        json!([{"name": "cold", "segmentSelectorType": "time", "segmentAge": age, "serverTag": "cold_OFFLINE"}]);
    let intent = json!({"operation": "tiers", "intent": {"cluster": "bench", "table": "events", "policy": policy}});
    let plan = median(5, async || {
        let plan = console.post("/plans", intent.clone()).await?;
        let cold = plan["detail"]["portions"][0]["segments"].as_u64().unwrap_or(0);
        ensure!(
            plan["state"] == "planned" && cold.abs_diff(200_000) < 10,
            "The plan is not whole: {}",
            plan["findings"]
        );
        Ok(plan.to_string().len())
    });
    let plan = plan.await?;
    let editor = median(5, async || Ok(console.page("/tables/events_OFFLINE/tiers/edit").await?.len())).await?;
    println!("\nA tier policy that moves 200,000 of 400,000 segments");
    for (what, timing) in [("The editor, with its preview", editor), ("The plan, with placement and forecast", plan)] {
        let share = timing.seconds / dry_run;
        report.check(what, format!("{timing}, {share:.3} of the dry run"), "under 0.1", share < 0.1);
    }
    Ok(())
}

async fn measure(cluster: &Cluster, table: &Table, existing: usize) -> Result<Figures> {
    eprintln!("Writing and measuring {} segments", table.segments);
    cluster.fill(std::slice::from_ref(table), existing).await?;
    let path = format!("/tables/{}", table.name());
    let status = format!("{}/tables/{}/segmentsStatus", cluster.controller, table.name());
    let pinot = median(5, async || Ok(get(&status).await?.len())).await?;

    let mut console = Console::on(&cluster.controller, Some(&cluster.zookeeper)).await?;
    let mut starts = Vec::new();
    for _ in 0..3 {
        let (seconds, answer) = console.restart(&path).await?;
        let found = &answer["tables"][0];
        let live = answer["freshness"]["state"] == "live";
        let whole = found["segments_by_health"]["healthy"] == table.segments && found["amount"]["unmeasured"] == 0;
        ensure!(live && whole, "The first answer is not complete: {}", found["amount"]);
        starts.push(seconds);
    }
    let mut pages =
        vec![("Table status, as JSON", median(21, async || Ok(console.api(&path).await?.to_string().len())).await?)];
    for (what, rest) in [
        ("Table status, as a page", String::new()),
        ("Segments, first page", "/segments".to_owned()),
        ("Segments, a search that all match", "/segments?q=Events".to_owned()),
        ("Segments, a search that few match", "/segments?q=_3999".to_owned()),
        ("Segments, on one server", format!("/segments?server={}", server(7))),
        ("Segments, in error", "/segments?health=error".to_owned()),
        ("Segments, by size, page 400", "/segments?sort=-size&page=400".to_owned()),
        (
            "Segments, every filter at once",
            "/segments?q=e&health=healthy&from=0&tier=default&sort=rows&page=400".to_owned(),
        ),
    ] {
        pages.push((what, median(21, async || Ok(console.page(&format!("{path}{rest}")).await?.len())).await?));
    }
    let change = console.changes(cluster, table).await?;
    Ok(Figures { pinot, pages, start: middle(starts), change, megabytes: console.peak_megabytes()?, console })
}
