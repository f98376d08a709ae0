//! `decant compare`.

use decant_app::paths;
use decant_jobs::{Consent, Job, Named, operations::compare as operation};
use decant_plan::{
    checks::compare::{Answers, Bucket, CompareRequest, Comparison, Verdict},
    operations::compare::CompareDetail,
    words::{number, rounded},
};

use crate::{
    cli::{
        Client, Exit, Failure,
        apply::InWords,
        jobs,
        output::{self, section},
    },
    web::api::plans::{PlanAnswer, PlanRequest},
};

#[derive(clap::Args)]
pub struct Compare {
    table: String,
    /// The cluster of that table
    #[arg(long, value_name = "NAME")]
    from: String,
    /// The cluster of the other table
    #[arg(long, value_name = "NAME")]
    to: String,
    /// The other table, if its name is another
    #[arg(long = "as", value_name = "TABLE")]
    name: Option<String>,
    /// Compare hour by hour, and not day by day
    #[arg(long)]
    hourly: bool,
    /// Run it as a job, which shows its progress and goes on if you leave
    #[arg(long)]
    job: bool,
}

impl Compare {
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        let Self { table, from, to, name, hourly, job } = self;
        let request = CompareRequest { table, from, to, name, by: if hourly { Bucket::Hour } else { Bucket::Day } };
        let found = if job { as_job(client, &request).await? } else { client.post("/compare", &request).await? };
        client.print(&found, describe);
        Ok(match found.verdict {
            Verdict::Same | Verdict::Arriving => Exit::Fine,
            Verdict::Different => Exit::Blocked,
            Verdict::Unknown => Exit::Failed,
        })
    }
}

async fn as_job(client: &Client, request: &CompareRequest) -> Result<Comparison, Failure> {
    let intent = serde_json::to_value(request).map_err(Failure::failed)?;
    let planned: PlanAnswer =
        client.post("/plans", &PlanRequest { operation: operation::Compare::NAME.to_owned(), intent }).await?;
    let job: Job = client.post(&format!("{}/start", paths::plan(&planned.plan.id)), &Consent::default()).await?;
    let job = jobs::await_end(client, job).await?;
    if job.receipt.is_none() {
        return Err(Failure::failed(format!(
            "Job {} is {}. {}",
            job.id,
            job.state.as_str(),
            job.message.unwrap_or_default()
        )));
    }
    client.get(&format!("{}/comparison", paths::job(&job.id))).await
}

impl InWords for operation::Compare {
    type Detail = CompareDetail;

    fn describe(detail: &CompareDetail) -> String {
        section(
            "Tables",
            [0, 1].map(|side| [detail.label(side), format!("{} rows", rounded(detail.rows[side]))]).into_iter(),
        )
    }
}

fn describe(found: &Comparison) -> String {
    let pair =
        |figures: [Option<u64>; 2]| figures.map(|figure| figure.map_or("unknown".to_owned(), number)).join(" against ");
    let differences = found.answers.iter().flat_map(|answers| &answers.differences).map(|difference| {
        let bucket = difference.bucket.map_or("All rows".to_owned(), |at| at.format("%F %R").to_string());
        [
            bucket,
            format!("{} rows", pair(difference.rows.map(Some))),
            if difference.arriving { "yet to be read".to_owned() } else { difference.columns.join(", ") },
        ]
    });
    let halves = found.halves.iter().map(|half| {
        [
            half.kind.label().to_owned(),
            format!("{} on both", number(half.same)),
            format!("{} on one side only", pair(half.unmatched.map(Some))),
        ]
    });
    let partitions = found.partitions.iter().map(|partition| {
        [
            format!("Partition {}", partition.partition),
            format!("offset {}", pair(partition.offset)),
            format!("lag {}", pair(partition.lag)),
        ]
    });
    let rows = found.answers.iter().flat_map(|answers| differing_rows(answers, &found.sides));
    let sections = [
        section("Differences", differences),
        section("Rows that differ", rows),
        section("Segments", halves),
        section("Offsets", partitions),
    ];
    let drift = String::from_iter(found.documents.iter().map(output::changes));
    format!("{} against {}\n{}\n{}{drift}", found.sides[0], found.sides[1], found.summary, sections.concat())
}

/// A line for each side that has the row. A star marks the cells that differ.
fn differing_rows(answers: &Answers, sides: &[String; 2]) -> Vec<[String; 2]> {
    let mut lines = Vec::new();
    for pair in &answers.shown {
        let is_pair = pair.sides.iter().all(Option::is_some);
        for (side, cells) in sides.iter().zip(&pair.sides) {
            let Some(cells) = cells else { continue };
            let cell = |(at, name): (usize, &String)| {
                let star = if is_pair && pair.differs_at(at) { "*" } else { "" };
                format!("{star}{name}={}", cells[at].as_ref().map_or("null".to_owned(), |text| format!("{text:?}")))
            };
            let label = if is_pair { side.clone() } else { format!("only {side}") };
            lines.push([label, Vec::from_iter(answers.column_names.iter().enumerate().map(cell)).join(" ")]);
        }
    }
    lines
}
