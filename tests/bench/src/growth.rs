//! How plans and receipts grow from a table of 40,000 segments to one of 400,000.

use std::{collections::BTreeMap, hint::black_box, time::Instant};

use anyhow::{Result, ensure};
use decant_plan::{
    Time,
    checks::{
        answers::{Change, Reading, Sameness, SegmentReading},
        moves::{Moves, Target, verify::Comparison},
        replicas::ReplicaStates,
    },
    model::{Definition, Layout, RowCounts, Segment, SegmentListing, SegmentStatus, TableConfig, TableType},
    operations::{
        copy::{
            CopyIntent, Manifest,
            backup::{Contents, lost, replaced, verify::Recount},
            cut_over::proof::lost_since,
            loss::SourceContents,
            verify::CopiedHalf,
        },
        refresh, repair,
    },
};
use serde_json::{Value, json};

use crate::{
    cluster::{Cluster, Table, server},
    console::Console,
    report::{Report, middle},
};

const SIZES: [usize; 2] = [40_000, 400_000];
/// Ten times the segments. Sorting, and outgrowing the processor's caches, may add as much again. A square would be 100.
const MOST_GROWTH: f64 = 20.0;

fn intents() -> Vec<(&'static str, Value)> {
    let table = json!({"cluster": "bench", "table": "events"});
    let one_server = json!({"cluster": "bench", "server": server(0)});
    vec![
        ("copy", json!({"table": "events", "from": "bench", "to": "bench", "name": "copied"})),
        ("migrate", json!({"tables": ["events"], "from": "bench", "to": "bench"})),
        ("snapshot", json!({"cluster": "bench", "store": "vault", "tables": ["events"]})),
        ("recover", table.clone()),
        ("rebalance", json!({"cluster": "bench", "drain": server(0)})),
        ("retire", json!({"cluster": "bench", "servers": [server(0)]})),
        ("tiers", table.clone()),
        ("refresh", table.clone()),
        ("check", table.clone()),
        ("repair", table),
        ("restart", json!({"cluster": "bench", "role": "server"})),
        ("replace", one_server.clone()),
        ("pre_stop", one_server),
    ]
}

/// The seconds of a plan, and the peak megabytes of a new console that has made it.
async fn plan(cluster: &Cluster, operation: &str, intent: &Value) -> Result<(f64, f64)> {
    let console = Console::on(&cluster.controller, Some(&cluster.zookeeper)).await?;
    let mut times = Vec::new();
    for _ in 0..3 {
        let began = Instant::now();
        let plan = console.post("/plans", json!({"operation": operation, "intent": intent})).await?;
        times.push(began.elapsed().as_secs_f64());
        ensure!(!plan["findings"].to_string().contains("cluster.unreachable"), "{operation}: {}", plan["findings"]);
    }
    Ok((middle(times), console.peak_megabytes()?))
}

fn consumed(number: usize) -> Segment {
    let (start, end) = Table::span(number);
    let sequence = number as u64 / 8;
    Segment {
        name: format!("events__{}__{sequence}__20270101T0000Z", number % 8),
        status: SegmentStatus::Done,
        start_offset: Some(sequence * 1000),
        end_offset: Some(sequence * 1000 + 1000),
        crc: Some(number as i64),
        rows: Some(1000),
        start_millis: Some(start as i64),
        end_millis: Some(end as i64),
        ..Segment::default()
    }
}

/// The seconds in which each receipt judges what it has read of a realtime table. No broker here has that many segments.
fn receipts(size: usize) -> Vec<(&'static str, f64)> {
    let kind = TableType::Realtime;
    let now = Time::UNIX_EPOCH;
    let segments = Vec::from_iter((0..size).map(consumed));
    let definition = Definition { schema: json!({}), configs: [(kind, TableConfig(json!({})))].into() };
    let halves = BTreeMap::from([(kind, SegmentListing { segments: segments.clone(), ..Default::default() })]);
    let manifest = &Manifest::pin(&halves, &definition, &CopyIntent::default());
    let (contents, _) = Contents::new(&definition, manifest.clone());
    let living =
        lost::LivingTable { definition: definition.clone(), created: [].into(), halves, without_file: Vec::new() };
    let counts = RowCounts::from_iter(segments.iter().map(|segment| (segment.name.clone(), 1000)));
    let digest = |crc| SegmentReading { crc, stored: 1000, visible: 1000, sums: vec![7], ..Default::default() };
    let digests = segments.iter().map(|segment| (segment.name.clone(), digest(segment.crc)));
    let reading = &Reading { segments: digests.collect(), ..Reading::default() };
    let layout = &Layout::from_iter(segments.iter().map(|segment| (&*segment.name, ["a", "b", "c"])));
    let other_files = Vec::from_iter(segments.iter().map(|segment| Segment { crc: None, ..segment.clone() }));
    let expected = BTreeMap::from_iter(counts.clone());
    let (found, seen_counts, both_counts) =
        (&Ok(segments.clone()), Ok(counts.clone()), Ok((counts.clone(), counts.clone())));

    let time = |name, judge: &dyn Fn()| {
        let once = |_| {
            let began = Instant::now();
            judge();
            began.elapsed().as_secs_f64()
        };
        (name, middle((0..3).map(once).collect()))
    };
    vec![
        time("Only looking each name up", &|| {
            _ = black_box(expected.keys().filter_map(|name| counts.get(name)).sum::<u64>())
        }),
        time("Answers, in every receipt", &|| {
            let sameness = Sameness {
                first: reading,
                second: reading,
                change: Change::SameFiles,
                is_upsert: false,
                labels: ["", ""],
            };
            black_box(sameness.check(String::new()));
        }),
        time("Replicas, in moves and restarts", &|| {
            black_box(
                Comparison::of("events", &Moves::default(), &Target::new(layout, false), layout).faults().is_ok(),
            );
            black_box(ReplicaStates::of(layout, layout, layout));
        }),
        time("Copy, top-up and recovery", &|| {
            let half =
                CopiedHalf { kind, target_table: "events", manifest, anchors: &[], retention_millis: None, found, now };
            black_box([half.segments(), half.offsets(), half.rows(&both_counts, false)]);
        }),
        time("Undo", &|| _ = black_box(SourceContents::new(kind, &segments, "events", true).lacks(&other_files))),
        time("Snapshot and cut-over", &|| {
            Recount::default().add(reading, &segments, &counts);
            black_box(lost_since(&segments, &counts));
        }),
        time("Recovered segments", &|| {
            black_box(lost::sort(&contents, &living, &[], now));
            black_box(replaced::check(&Default::default(), manifest, &definition));
        }),
        time("Refresh and restore", &|| _ = black_box(refresh::verify::rows("events", &expected, &seen_counts))),
        time("Repair", &|| {
            let rows = repair::verify::Rows {
                config: &definition.configs[&kind],
                kind,
                listed: &segments,
                counts: &seen_counts,
                now,
            };
            black_box(repair::verify::rows(&Default::default(), &repair::verify::Before::of(&segments, &[]), &rows));
        }),
    ]
}

pub async fn of_plans(cluster: &Cluster, report: &mut Report) -> Result<()> {
    cluster.add_servers(0..100).await?;
    let mut plans = Vec::new();
    for (existing, segments) in [0, SIZES[0]].into_iter().zip(SIZES) {
        eprintln!("Writing and planning for {segments} segments");
        cluster.fill(&[Table { raw: "events".to_owned(), segments, servers: 0..100 }], existing).await?;
        let mut figures = Vec::new();
        for (operation, intent) in intents() {
            figures.push(plan(cluster, operation, &intent).await?);
        }
        plans.push(figures);
    }
    let target = &format!("at most {MOST_GROWTH} times");
    println!("\nPlans, from 40,000 to 400,000 segments");
    for (((operation, _), small), large) in intents().into_iter().zip(&plans[0]).zip(&plans[1]) {
        let (time, memory) = (large.0 / small.0, large.1 / small.1);
        let found = format!("{:.2} s, {time:.1} times; {:.0} MB, {memory:.1} times", large.0, large.1);
        report.check(operation, found, target, time.max(memory) <= MOST_GROWTH);
    }
    Ok(())
}

pub fn of_receipts(report: &mut Report) {
    let target = &format!("at most {MOST_GROWTH} times");
    println!("\nThe judging of receipts, from 40,000 to 400,000 segments");
    let both = receipts(SIZES[0]).into_iter().zip(receipts(SIZES[1]));
    for (row, ((name, small), (_, large))) in both.enumerate() {
        let found = format!("{large:.2} s, {:.1} times", large / small);
        match row {
            // It shows what outgrowing the caches costs by itself.
            0 => report.note(name, found),
            _ => report.check(name, found, target, large / small <= MOST_GROWTH),
        }
    }
}
