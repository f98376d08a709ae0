//! `decant safe-to-stop` and `decant replace`.

use decant_app::paths;
use decant_jobs::operations::replace as operation;
use decant_plan::{
    checks::instances::stop::StopReport,
    operations::replace::{ReplaceDetail, ReplaceIntent},
    words::{self, count, duration},
};

use crate::cli::{
    Client, Exit, Failure, amounts,
    apply::{Apply, InWords},
    output::{self, section},
};

#[derive(clap::Args)]
pub struct SafeToStop {
    #[arg(required = true, value_name = "INSTANCE")]
    servers: Vec<String>,
    #[arg(long, value_name = "NAME")]
    cluster: String,
}

impl SafeToStop {
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        let report: StopReport = client
            .get(&paths::filtered(paths::safe_to_stop(&self.cluster), "servers", &self.servers.join(",")))
            .await?;
        client.print(&report, |report| {
            let verdict = if report.safe { "Safe" } else { "Not safe" };
            format!(
                "{verdict} to stop {}\n{}{}",
                words::list(&report.servers),
                tables(report),
                output::findings(&report.findings)
            )
        });
        Ok(if report.safe { Exit::Fine } else { Exit::Blocked })
    }
}

fn tables(report: &StopReport) -> String {
    let rows = report.tables.iter().map(|impact| {
        [
            impact.table.clone(),
            count(impact.held, "segment"),
            format!("{} on their last replica", impact.last),
            format!("{} down to one", impact.one_left),
        ]
    });
    section("Tables", rows)
}

#[derive(clap::Args)]
pub struct Replace {
    server: String,
    #[arg(long, value_name = "NAME")]
    cluster: String,
    /// From the deep store to the new host, for the estimate [default: 100MB]
    #[arg(long, value_name = "SIZE", value_parser = amounts::bandwidth)]
    bandwidth: Option<u64>,
    #[command(flatten)]
    apply: Apply,
}

impl Replace {
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        let Self { server, cluster, bandwidth, apply } = self;
        let megabytes_per_second = bandwidth.map(|bytes| u32::try_from(bytes.div_ceil(1_000_000)).unwrap_or(u32::MAX));
        let intent = ReplaceIntent { cluster, server, megabytes_per_second };
        apply.run(client, operation::OPERATION, intent, None).await
    }
}

impl InWords for operation::ReplaceServer {
    type Detail = ReplaceDetail;

    const HAS_INSTRUCTIONS: bool = true;

    fn describe(detail: &ReplaceDetail) -> String {
        if detail.stop.servers.is_empty() {
            return String::new();
        }
        let with = duration(detail.seconds_with);
        let without = duration(detail.seconds_without);
        format!(
            "{}\nTo fetch: {} in {}.\nA replica short for about {with} with the predownload, and {without} without it.\n{}\n{}",
            tables(&detail.stop),
            detail.fetch.bytes_text(),
            count(detail.fetch.segments, "segment"),
            detail.assumptions(),
            section("The new server must still do itself", detail.uncovered.iter().map(|text| [text.clone()])),
        )
    }
}
