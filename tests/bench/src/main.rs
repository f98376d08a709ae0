//! The benchmarks behind `./x bench`. `docs/performance.md` has their method and their figures.

mod answers;
mod archives;
mod cluster;
mod console;
mod copy;
mod counter;
mod fleet;
mod growth;
mod history;
mod incidents;
mod large;
mod predownload;
mod report;
mod restart;
mod side;
mod snapshots;
mod streams;
mod throttle;
mod wide;

use anyhow::{Result, bail};

use self::{cluster::Cluster, report::Report};

#[tokio::main]
async fn main() -> Result<std::process::ExitCode> {
    let report = &mut Report::default();
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [part, zookeeper, controller] = &arguments[..] else { bail!("Run ./x bench.") };
    let made_up = || Cluster::open(zookeeper, controller);
    match part.as_str() {
        "large" => large::run(&made_up().await?, report).await?,
        "fleet" => fleet::run(&made_up().await?, report).await?,
        "plans" => growth::of_plans(&made_up().await?, report).await?,
        "receipts" => growth::of_receipts(report),
        "history" => history::run(&made_up().await?, report).await?,
        "wide" => wide::run(&made_up().await?, report).await?,
        "incidents" => incidents::run(&made_up().await?, report).await?,
        "restart" => restart::run(&made_up().await?, report).await?,
        "copy" => copy::run(&made_up().await?, report).await?,
        "predownload" => predownload::run(zookeeper, controller, report).await?,
        "answers" => answers::run(zookeeper, report).await?,
        "snapshots" => snapshots::run(zookeeper, report).await?,
        _ => bail!("There is no part {part}. ./x help lists them."),
    }
    Ok(u8::from(report.missed > 0).into())
}
