//! 4,000 tables of 25 segments on 1,000 servers. Also what open pages and a first visit cost.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use crate::{
    cluster::{Cluster, Table, gzipped},
    console::Console,
    counter::Counter,
    report::{Report, Timing, get, median},
};

const CALLS_AT_ONCE: usize = 8;

pub async fn run(cluster: &Cluster, report: &mut Report) -> Result<()> {
    eprintln!("Writing and measuring 4,000 tables");
    let table = |number: usize| {
        let first = number % 40 * 25;
        Table { raw: format!("table{number:04}"), segments: 25, servers: first..first + 25 }
    };
    let tables: Vec<Table> = (0..4000).map(table).collect();
    cluster.add_servers(0..1000).await?;
    cluster.fill(&tables, 0).await?;

    let health = ("tables", "/tables/{}_OFFLINE/segmentsStatus");
    let instances = ("instances", "/instances/{}");
    let configs = ("tables", "/tables/{}");
    let ideals = ("tables", "/tables/{}/idealstate");
    let mut pinots = Vec::new();
    for calls in [[health, instances], [health, configs], [instances, ideals]] {
        pinots.push(median(3, async || collect(&cluster.controller, &calls).await).await?);
    }
    let console = Console::on(&cluster.controller, Some(&cluster.zookeeper)).await?;
    let status = console.api("/status").await?;
    ensure!(
        status["tables_by_health"]["healthy"] == 4000 && status["live_servers"] == 1000,
        "Not the cluster written: {status}"
    );
    println!("\n4,000 tables on 1,000 servers");
    for ((what, path), pinot) in
        [("Overview", ""), ("Tables", "/tables?sort=-size"), ("Servers", "/servers?sort=-size")].into_iter().zip(pinots)
    {
        report.note(&format!("{what}, collected from Pinot"), Timing::to_string(&pinot));
        report.faster(what, median(21, async || Ok(console.page(path).await?.len())).await?, pinot);
    }
    let change = console.changes(cluster, &tables[0]).await?[4];
    report.check("A change reaches an open page, slowest of 5", format!("{change:.2} s"), "1 s", change <= 1.0);
    report.note("Peak memory", format!("{:.0} MB", console.peak_megabytes()?));
    first_load(&console, cluster, report).await?;
    drop(console);
    open_pages(cluster, &tables[1], report).await
}

/// Lists tables or instances, and makes a call for each.
async fn collect(controller: &str, calls: &[(&str, &str)]) -> Result<usize> {
    let mut urls = vec![format!("{controller}/liveinstances")];
    for (list, each) in calls {
        let listing: Value = serde_json::from_slice(&get(&format!("{controller}/{list}")).await?)?;
        let names = listing[list].as_array().context("no list")?.iter().filter_map(Value::as_str);
        urls.extend(names.map(|name| format!("{controller}{}", each.replace("{}", name))));
    }
    let replies = stream::iter(&urls).map(|url| get(url)).buffer_unordered(CALLS_AT_ONCE);
    replies.try_fold(0, async |sum, reply| Ok(sum + reply.len())).await
}

async fn first_load(console: &Console, cluster: &Cluster, report: &mut Report) -> Result<()> {
    let page = console.page("").await?;
    let assets = page.split("data-build=\"").nth(1).and_then(|rest| rest.split('"').next()).context("no assets")?;
    let files = ["style.css", "console.js", "console_bg.wasm", "icon.svg"].map(|file| format!("{assets}/{file}"));
    let mut ours = 0;
    for path in files.iter().map(String::as_str).chain(["/clusters/bench"]) {
        let request = console.request(path).header("accept-encoding", "gzip");
        ours += request.send().await?.error_for_status()?.bytes().await?.len();
    }
    println!("\nFirst load, gzipped");
    match get(&format!("{}/js/main.js", cluster.controller)).await {
        Ok(script) => report.note("Pinot's UI, its script alone", format!("{} kB", gzipped(&script).len() / 1000)),
        Err(_) => report.note("Pinot's UI", "skipped, because this controller has none".to_owned()),
    }
    report.check(
        "Overview with styles, script and WebAssembly",
        format!("{} kB", ours / 1000),
        "450 kB",
        ours <= 450_000,
    );
    Ok(())
}

async fn open_pages(cluster: &Cluster, table: &Table, report: &mut Report) -> Result<()> {
    let zookeeper = Counter::before(&cluster.zookeeper).await?;
    let controller = Counter::before(&cluster.controller).await?;
    let console = Console::on(&controller.address, Some(&zookeeper.address)).await?;
    let mut reads = Vec::new();
    for count in [1, 200] {
        _ = (zookeeper.take(), controller.take());
        let path = format!("/tables/{}", table.name());
        let mut pages: Vec<_> = stream::iter(0..count).then(|_| console.open(&path)).try_collect().await?;
        for errors in 1..=5 {
            cluster.put(&format!("/EXTERNALVIEW/{}", table.name()), &table.placement(errors)).await?;
            futures::future::try_join_all(pages.iter_mut().map(|page| page.next())).await?;
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
        reads.push(zookeeper.take() + controller.take());
    }
    println!("\nRequests to ZooKeeper and the controller, from opening a table's page through 5 changes");
    report.check("1 page, then 200 pages", format!("{}, then {}", reads[0], reads[1]), "no more", reads[1] <= reads[0]);
    Ok(())
}
