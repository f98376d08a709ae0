//! Five tables of 400,000 segments, with 3 replicas on 100 servers. Then ten, which all change at once.

use std::{process::Stdio, time::Instant};

use anyhow::{Context, Result, bail, ensure};
use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use tokio::{io::AsyncWriteExt, process::Command};
use zookeeper_client::MultiReadResult;

use crate::{
    cluster::{Cluster, Table},
    console::Console,
    report::{Report, get, median, middle},
};

const SEGMENTS: usize = 400_000;

fn table(number: usize) -> Table {
    Table { raw: format!("events{number}"), segments: SEGMENTS, servers: 0..100 }
}

pub async fn run(cluster: &Cluster, report: &mut Report) -> Result<()> {
    eprintln!("Writing and measuring five tables of {SEGMENTS} segments");
    let tables = Vec::from_iter((0..5).map(table));
    cluster.add_servers(0..100).await?;
    cluster.fill(&tables, 0).await?;
    let status = format!("{}/tables/{}/segmentsStatus", cluster.controller, tables[0].name());
    let pinot = median(3, async || Ok(get(&status).await?.len())).await?;

    let bare_reads = median(3, async || read_records(cluster, &tables).await).await?.seconds;

    let mut starts = Vec::new();
    let mut console = loop {
        let (seconds, console) = register(cluster, &tables).await?;
        starts.push(seconds);
        if starts.len() == 3 {
            break console;
        }
    };
    let at_start = console.peak_megabytes()?;
    let change = console.changes(cluster, &tables[0]).await?[2];
    let megabytes = console.peak_megabytes()?;
    console.stop().await?;
    let view = tables[0].placement(0);
    let zlib = plain_zlib(&view).await?;
    let path = format!("/EXTERNALVIEW/{}", tables[0].name());
    let round_trip = median(5, async || {
        cluster.put(&path, &view).await?;
        Ok(cluster.client.get_data(&path).await?.0.len())
    });
    let round_trip = round_trip.await?.seconds;

    println!("\nFive tables of 400,000 segments");
    report.note("Pinot's segmentsStatus, of one", pinot.to_string());
    let start = middle(starts);
    let share = start / pinot.seconds;
    report.check(
        "From registering to the status of all",
        format!("{start:.2} s, {share:.2} of that"),
        "0.6",
        share <= 0.6,
    );
    report.note(
        "Only fetching their records from ZooKeeper",
        format!("{bare_reads:.2} s, {:.2} of that", bare_reads / pinot.seconds),
    );
    report.note("Plain zlib inflates one view", format!("{zlib:.3} s"));
    report.note("Only writing it to ZooKeeper and reading it back", format!("{round_trip:.3} s"));
    let times = change / zlib;
    report.check("A changed replica shows", format!("{change:.3} s, {times:.2} times that"), "1.5 times", times <= 1.5);
    let found = format!("{megabytes:.0} MB, and {at_start:.0} MB before the changes");
    report.check("Peak memory", found, "300 MB", megabytes <= 300.0);
    all_at_once(cluster, report).await
}

/// The seconds until a new console has every table whole, with its sizes.
async fn register(cluster: &Cluster, tables: &[Table]) -> Result<(f64, Console)> {
    let began = Instant::now();
    let console = Console::on(&cluster.controller, Some(&cluster.zookeeper)).await?;
    for table in tables {
        let answer = console.api(&format!("/tables/{}", table.name())).await?;
        let found = &answer["tables"][0];
        let is_whole = found["segments_by_health"]["healthy"] == SEGMENTS && found["amount"]["unmeasured"] == 0;
        ensure!(is_whole, "The first answer is not complete: {}", found["amount"]);
    }
    Ok((began.elapsed().as_secs_f64(), console))
}

/// The least that any reader of the segments' sizes must do. It decodes nothing, and returns the bytes.
async fn read_records(cluster: &Cluster, tables: &[Table]) -> Result<usize> {
    const BATCH: usize = 500;
    let read = async |(table, first): (&Table, usize)| {
        let mut reader = cluster.client.new_multi_reader();
        for number in first..first + BATCH {
            reader.add_get_data(&format!("/PROPERTYSTORE/SEGMENTS/{}/{}", table.name(), table.segment(number)))?;
        }
        let bytes = |result| match result {
            MultiReadResult::Data { data, .. } => Ok(data.len()),
            _ => bail!("A record is missing."),
        };
        reader.commit().await?.into_iter().map(bytes).sum::<Result<usize>>()
    };
    let batches = tables.iter().flat_map(|table| (0..SEGMENTS).step_by(BATCH).map(move |first| (table, first)));
    stream::iter(batches).map(read).buffered(4).try_fold(0, async |sum, bytes| Ok(sum + bytes)).await
}

/// The system's zlib, through Python. The median of five, in small pieces and keeping nothing.
async fn plain_zlib(record: &[u8]) -> Result<f64> {
    const SCRIPT: &str = "
import sys, timeit, zlib
record = sys.stdin.buffer.read()
def inflate():
    stream = zlib.decompressobj(31)
    for at in range(0, len(record), 1 << 14):
        stream.decompress(record[at:at + (1 << 14)])
print(sorted(timeit.repeat(inflate, number=1, repeat=5))[2])";
    let mut python =
        Command::new("python3").args(["-c", SCRIPT]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    python.stdin.take().context("no input")?.write_all(record).await?;
    Ok(String::from_utf8(python.wait_with_output().await?.stdout)?.trim().parse()?)
}

/// The five further tables have no records of their segments, which a change of a view does not read.
async fn all_at_once(cluster: &Cluster, report: &mut Report) -> Result<()> {
    let large = Vec::from_iter((0..10).map(table));
    let small = Table { raw: "small".to_owned(), segments: 25, servers: 0..25 };
    cluster.fill_without_records(&large[5..]).await?;
    cluster.fill(std::slice::from_ref(&small), 0).await?;
    let console = Console::on(&cluster.controller, Some(&cluster.zookeeper)).await?;
    let views =
        Vec::from_iter(large.iter().map(|table| (format!("/EXTERNALVIEW/{}", table.name()), table.placement(2))));

    let began = Instant::now();
    try_join_all(views.iter().map(|(path, view)| cluster.put(path, view))).await?;
    let all_large = async {
        for table in &large {
            let mut page = console.open(&format!("/tables/{}", table.name())).await?;
            let text = format!("2 replicas of {} are in error", table.name());
            let mut shown = console.page(&format!("/tables/{}", table.name())).await?;
            while !shown.contains(&text) {
                shown = page.next().await?;
            }
        }
        Ok(began.elapsed().as_secs_f64())
    };
    let (all_large, of_small) = tokio::try_join!(all_large, console.changes(cluster, &small))?;
    println!("\nTen tables of 400,000 segments change at once");
    report.note("Until the last one shows it", format!("{all_large:.2} s"));
    report.check(
        "A small table's change meanwhile, slowest of 5",
        format!("{:.2} s", of_small[4]),
        "1 s",
        of_small[4] <= 1.0,
    );
    Ok(())
}
