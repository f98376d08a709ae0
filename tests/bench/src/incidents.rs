//! 4,000 tables of which 1,000 consume: how soon each incident is noticed, and what the watching costs.

use std::{
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tokio::time::sleep;

use crate::{
    archives::lab,
    cluster::{Cluster, Table, server},
    console::Console,
    counter::Counter,
    report::{Report, median},
    streams::{AdminPorts, SERVERS, Stream},
};

const NOTICED_WITHIN: Duration = Duration::from_secs(120);
const LOAD_OVER: Duration = Duration::from_secs(60);
const PAGES: [(&str, &str); 3] =
    [("Overview", ""), ("Tables", "/tables?sort=-size"), ("Servers", "/servers?sort=-size")];
const INCIDENTS: [(&str, &str); 13] = [
    ("table.no_consumer", "A partition with no consumer"),
    ("table.stopped", "Every replica gave up"),
    ("table.consumer_gave_up", "One replica gave up"),
    ("table.error", "Consumers in error"),
    ("table.new_partition", "A partition that Pinot lacks"),
    ("table.gap", "A gap in offsets"),
    ("table.no_commit", "A full segment that does not commit"),
    ("table.missing_records", "A segment with no record"),
    ("table.no_broker", "A table with no broker"),
    ("server.dead", "A dead server"),
    ("server.silent", "A server that does not answer"),
    ("table.dropped", "A dropped table"),
    ("table.deletion", "A mass deletion"),
];

pub async fn run(cluster: &Cluster, report: &mut Report) -> Result<()> {
    eprintln!("Writing and measuring 4,000 tables of which 1,000 consume");
    let kafka = Counter::before(&start_kafka().await?).await?;
    let table = |number: usize| Table {
        raw: format!("table{number:04}"),
        segments: 25,
        servers: number % 40 * 25..number % 40 * 25 + 25,
    };
    let tables: Vec<Table> = (0..4000).map(table).collect();
    cluster.add_servers(0..SERVERS).await?;
    cluster.fill(&tables, 0).await?;
    let ports = AdminPorts::open(cluster).await?;
    let without_streams = page_times(&Console::on(&cluster.controller, Some(&cluster.zookeeper)).await?).await?;

    for (number, table) in tables[3000..].iter().enumerate() {
        drop_table(cluster, table).await?;
        Stream(number).create(cluster, &kafka.address, if number == 0 { "grows" } else { "shared" }).await?;
    }
    cluster.route(|routed| routed.extend((0..1000).map(|number| Stream(number).name()))).await?;
    let controller = Counter::before(&cluster.controller).await?;
    let console = Console::on(&controller.address, Some(&cluster.zookeeper)).await?;
    println!("\n4,000 tables on 1,000 servers, of which 1,000 consume");
    report
        .note("From the first picture until every table is healthy", format!("{:.0} s", await_health(&console).await?));

    _ = (controller.take(), kafka.take(), ports.requests.swap(0, Relaxed));
    sleep(LOAD_OVER).await;
    let loads = [
        ("the controller", controller.take(), 21.0),
        ("all servers", ports.requests.swap(0, Relaxed), 125.0),
        ("Kafka", kafka.take(), 1.0),
    ];
    for (whom, requests, most) in loads {
        let rate = requests as f64 / LOAD_OVER.as_secs_f64();
        report.check(&format!("Requests to {whom}"), format!("{rate:.1} a second"), &most.to_string(), rate <= most);
    }
    for (((page, _), before), now) in PAGES.iter().zip(without_streams).zip(page_times(&console).await?) {
        let found = format!("{:.1} ms, and {:.1} ms with no stream", now * 1e3, before * 1e3);
        report.check(page, found, "1.25 times", now <= before * 1.25);
    }

    cause_incidents(cluster, &ports, &tables).await?;
    for ((_, what), seconds) in INCIDENTS.iter().zip(times_to_notice(&console).await?) {
        let found = seconds.map_or("not noticed".to_owned(), |seconds| format!("{seconds:.0} s"));
        report.check(what, found, "120 s", seconds.is_some());
    }
    report.note("Peak memory", format!("{:.0} MB", console.peak_megabytes()?));
    Ok(())
}

/// Returns its address.
async fn start_kafka() -> Result<String> {
    lab(&["kafka"]).await?;
    for topic in ["shared", "grows"] {
        lab(&["send-file", topic, "/dev/null"]).await?;
    }
    let status: Value = serde_json::from_slice(&lab(&["status"]).await?)?;
    Ok(status["kafka"].as_str().context("the lab has no Kafka")?.to_owned())
}

async fn drop_table(cluster: &Cluster, table: &Table) -> Result<()> {
    for folder in ["IDEALSTATES", "EXTERNALVIEW", "PROPERTYSTORE/CONFIGS/TABLE"] {
        cluster.delete(&format!("/{folder}/{}", table.name())).await?;
    }
    Ok(())
}

async fn page_times(console: &Console) -> Result<Vec<f64>> {
    await_health(console).await?;
    // The first seconds go to recording each table's config.
    sleep(Duration::from_secs(10)).await;
    let mut times = Vec::new();
    for (_, path) in PAGES {
        times.push(median(41, async || Ok(console.page(path).await?.len())).await?.seconds);
    }
    Ok(times)
}

/// Returns the seconds that it took.
async fn await_health(console: &Console) -> Result<f64> {
    let began = Instant::now();
    loop {
        let status = console.api("/status").await?;
        if status["tables_by_health"]["healthy"] == 4000 {
            return Ok(began.elapsed().as_secs_f64());
        }
        ensure!(began.elapsed() < NOTICED_WITHIN * 2, "Not the cluster written: {status}");
        sleep(Duration::from_secs(1)).await;
    }
}

/// All at once, each in a table and on servers of its own.
async fn cause_incidents(cluster: &Cluster, ports: &AdminPorts, offline: &[Table]) -> Result<()> {
    lab(&["grow", "grows", "4"]).await?;
    let placements: [(usize, &[&str], &[&str]); 4] = [
        (10, &[], &[]),
        (20, &["OFFLINE"; 2], &["OFFLINE"; 2]),
        (30, &["OFFLINE", "CONSUMING"], &["OFFLINE", "CONSUMING"]),
        (40, &["CONSUMING"; 2], &["ERROR"; 2]),
    ];
    for (number, ideal, view) in placements {
        let stream = Stream(number);
        cluster.put(&format!("/IDEALSTATES/{}", stream.name()), &stream.placement(ideal)).await?;
        cluster.put(&format!("/EXTERNALVIEW/{}", stream.name()), &stream.placement(view)).await?;
    }
    cluster.put(&Stream(50).record_path(0, 3), &Stream(50).segment_record(0, 3, 100)).await?;
    cluster.delete(&Stream(60).record_path(0, 3)).await?;
    cluster.route(|routed| _ = routed.remove(&Stream(70).name())).await?;
    ports.full.lock().expect("nothing panics with it").insert(80);
    ports.frozen.lock().expect("nothing panics with it").insert(500);
    cluster.delete(&format!("/LIVEINSTANCES/{}", server(600))).await?;
    drop_table(cluster, &offline[0]).await?;
    let emptied = Table { segments: 5, ..offline[1].clone() };
    cluster.put(&format!("/IDEALSTATES/{}", emptied.name()), &emptied.placement(0)).await
}

/// For each of `INCIDENTS`.
async fn times_to_notice(console: &Console) -> Result<Vec<Option<f64>>> {
    let began = Instant::now();
    let mut times = vec![None; INCIDENTS.len()];
    while times.contains(&None) && began.elapsed() < NOTICED_WITHIN {
        let status = console.api("/status").await?;
        for ((code, _), time) in INCIDENTS.iter().zip(&mut times) {
            if status["attention"].as_array().into_iter().flatten().any(|concern| concern["code"] == *code) {
                time.get_or_insert(began.elapsed().as_secs_f64());
            }
        }
        sleep(Duration::from_secs(1)).await;
    }
    Ok(times)
}
