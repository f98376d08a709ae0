//! The benchmarks behind `./x bench`. `docs/performance.md` has their method and their figures.

mod answers;
mod archives;
mod cluster;
mod console;
mod copy;
mod counter;
mod fleet;
mod history;
mod incidents;
mod large;
mod predownload;
mod report;
mod restart;
mod streams;
mod throttle;
mod wide;

use anyhow::{Result, bail};

use self::{cluster::Cluster, report::Report};

#[tokio::main]
async fn main() -> Result<std::process::ExitCode> {
    let mut report = Report::default();
    match std::env::args().skip(1).collect::<Vec<_>>().as_slice() {
        [part, zookeeper, controller] if part == "large" => {
            large::run(&Cluster::open(zookeeper, controller).await?, &mut report).await?
        }
        [part, zookeeper, controller] if part == "fleet" => {
            fleet::run(&Cluster::open(zookeeper, controller).await?, &mut report).await?
        }
        [part, zookeeper, controller] if part == "history" => {
            history::run(&Cluster::open(zookeeper, controller).await?, &mut report).await?
        }
        [part, zookeeper, controller] if part == "wide" => {
            wide::run(&Cluster::open(zookeeper, controller).await?, &mut report).await?
        }
        [part, zookeeper, controller] if part == "incidents" => {
            incidents::run(&Cluster::open(zookeeper, controller).await?, &mut report).await?
        }
        [part, zookeeper, controller] if part == "restart" => {
            restart::run(&Cluster::open(zookeeper, controller).await?, &mut report).await?
        }
        [part, zookeeper, controller] if part == "predownload" => {
            predownload::run(zookeeper, controller, &mut report).await?
        }
        [part, zookeeper, controller] if part == "copy" => {
            copy::run(&Cluster::open(zookeeper, controller).await?, &mut report).await?
        }
        [part, zookeeper, _] if part == "answers" => answers::run(zookeeper, &mut report).await?,
        _ => bail!("Run ./x bench. ./x help lists its parts."),
    }
    Ok(u8::from(report.missed > 0).into())
}
