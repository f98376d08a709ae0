//! Plans the restart of 1,000 servers in three replica groups.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::{
    cluster::{Cluster, Table, server},
    console::Console,
    report::{Report, median},
};

const SERVERS: usize = 1000;
/// Three neighbours hold each segment, so a server's group is its number modulo 3. No record says so.
const SERVERS_OF_A_TABLE: usize = 24;

pub async fn run(cluster: &Cluster, report: &mut Report) -> Result<()> {
    eprintln!("Writing 1,000 tables that overlap on 1,000 servers");
    let table = |number: usize| {
        let first = number % (SERVERS - SERVERS_OF_A_TABLE + 1);
        Table { raw: format!("table{number:04}"), segments: 96, servers: first..first + SERVERS_OF_A_TABLE }
    };
    cluster.add_servers(0..SERVERS).await?;
    cluster.fill(&Vec::from_iter((0..1000).map(table)), 0).await?;
    let console = Console::on(&cluster.controller, Some(&cluster.zookeeper)).await?;
    ensure!(console.api("/status").await?["live_servers"] == SERVERS, "Not the cluster written");

    let request = json!({"operation": "restart", "intent": {"cluster": "bench", "role": "server"}});
    let mut plan = Value::Null;
    let planning = median(5, async || {
        plan = console.post("/plans", request.clone()).await?;
        Ok(plan.to_string().len())
    });
    let planning = planning.await?;
    let waves = plan["detail"]["waves"].as_array().with_context(|| format!("no waves in {plan}"))?;
    let waves = Vec::from_iter(waves.iter().filter_map(|wave| wave["instances"].as_array()));
    let sizes = Vec::from_iter(waves.iter().map(|wave| wave.len()));
    ensure!(sizes.iter().sum::<usize>() == SERVERS, "The waves have {sizes:?} servers");
    for wave in &waves {
        let numbers = Vec::from_iter((0..SERVERS).filter(|number| wave.contains(&json!(server(*number)))));
        ensure!(numbers.windows(2).all(|pair| pair[1] - pair[0] >= 3), "A wave has two replicas of a segment");
    }

    println!("\nA restart of 1,000 servers in three replica groups, with 96,000 segments");
    report.check("The plan, through the API", planning.to_string(), "under 1 s", planning.seconds < 1.0);
    report.check("Its waves", format!("{sizes:?}"), "a canary, and at most 3 more", sizes[0] == 1 && sizes.len() <= 4);
    Ok(())
}
