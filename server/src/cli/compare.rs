//! `decant compare`.

use decant_plan::{
    checks::compare::{Bucket, CompareRequest, Comparison, Verdict},
    words::number,
};

use super::{
    Client, Exit, Failure,
    output::{self, section},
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
}

impl Compare {
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        let Self { table, from, to, name, hourly } = self;
        let request = CompareRequest { table, from, to, name, by: if hourly { Bucket::Hour } else { Bucket::Day } };
        let found: Comparison = client.post("/compare", &request).await?;
        client.print(&found, describe);
        Ok(match found.verdict {
            Verdict::Same | Verdict::Arriving => Exit::Fine,
            Verdict::Different => Exit::Blocked,
            Verdict::Unknown => Exit::Failed,
        })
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
            if difference.arriving { "rows are arriving".to_owned() } else { difference.columns.join(", ") },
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
    let sections = [section("Differences", differences), section("Segments", halves), section("Offsets", partitions)];
    let drift = String::from_iter(found.documents.iter().map(output::changes));
    format!("{} against {}\n{}\n{}{drift}", found.sides[0], found.sides[1], found.summary, sections.concat())
}
