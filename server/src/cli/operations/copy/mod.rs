//! `decant copy`, and the commands that follow a copy up: `top-up`, `deepen` and `undo`.

pub mod backup;
pub mod cut_over;
pub mod migration;

use decant_jobs::operations::copy as operation;
use decant_plan::{
    operations::copy::{
        CopyData, CopyDetail, CopyIntent, Portion, Transfer,
        follow_up::{FollowUpDetail, FollowUpIntent, TopUpIntent},
        start_offsets,
        undo::{UndoDetail, UndoIntent},
    },
    words::{count, number},
};

use crate::cli::{
    Client, Exit, Failure, amounts,
    apply::{Apply, InWords},
    output::{self, section},
    read_json,
};

/// What a copy and a migration share.
#[derive(clap::Args)]
pub struct Route {
    /// The source cluster
    #[arg(long, value_name = "NAME")]
    from: String,
    /// The target cluster
    #[arg(long, value_name = "NAME")]
    to: String,
    #[arg(long, value_name = "TENANT")]
    broker_tenant: Option<String>,
    #[arg(long, value_name = "TENANT")]
    server_tenant: Option<String>,
    /// The target's tag for another tag in the config. Can be repeated
    #[arg(long, value_name = "SOURCE=TARGET", value_parser = tag_pair)]
    tag: Vec<(String, String)>,
    /// How files travel
    #[arg(long, value_enum, ignore_case = true, default_value = "through")]
    transfer: Way,
    /// The most a second, such as 50MB. A bare number is megabytes
    #[arg(long, value_name = "SIZE", value_parser = amounts::bandwidth)]
    bandwidth: Option<u64>,
    /// Carry the minion tasks' watermarks over, and restore their schedules
    #[arg(long)]
    keep_schedules: bool,
}

#[derive(Clone, clap::ValueEnum)]
enum Way {
    /// Through the console
    Through,
    /// The target's controller fetches them
    Pull,
    /// The target refers to the source's
    Shallow,
}

fn tag_pair(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(old, new)| !old.trim().is_empty() && !new.trim().is_empty());
    pair.map(|(old, new)| (old.to_owned(), new.to_owned())).ok_or("write it like hdd_OFFLINE=cold_OFFLINE")
}

impl From<Route> for CopyIntent {
    fn from(route: Route) -> Self {
        let Route { from, to, broker_tenant, server_tenant, tag, transfer, bandwidth, keep_schedules } = route;
        let transfer = match transfer {
            Way::Through => Transfer::Through,
            Way::Pull => Transfer::Pull,
            Way::Shallow => Transfer::Shallow,
        };
        let tags = tag.into_iter().collect();
        Self {
            from,
            to,
            broker_tenant,
            server_tenant,
            tags,
            transfer,
            megabytes_per_second: bandwidth.map(|bytes| bytes as f64 / 1e6),
            keep_schedules,
            ..Self::default()
        }
    }
}

#[derive(clap::Args)]
pub struct Copy {
    table: String,
    #[command(flatten)]
    route: Route,
    /// The table's name on the target
    #[arg(long = "as", value_name = "TABLE")]
    name: Option<String>,
    /// What should arrive
    #[arg(long, value_enum, ignore_case = true, default_value = "whole")]
    data: Data,
    /// Only segments with rows from this time on, such as 2027-01-31
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Only segments with rows before this time. A day means its start, so its rows stay out
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// Where each partition starts, for a target that reads another topic or Kafka cluster
    #[arg(long, value_name = "0=120,1=95")]
    start: Option<String>,
    /// A JSON Patch for the target's configs, with paths such as /REALTIME/segmentsConfig/replication
    #[arg(long, value_name = "FILE")]
    edits: Option<std::path::PathBuf>,
    /// Force a commit on the source first, which brings the watermarks up to date
    #[arg(long)]
    commit_source: bool,
    /// Segments in transfer at once [default: 4]
    #[arg(long, value_name = "SEGMENTS")]
    parallel: Option<u32>,
    #[command(flatten)]
    apply: Apply,
}

#[derive(Clone, clap::ValueEnum)]
enum Data {
    Whole,
    FromWatermarks,
    Definition,
}

impl Copy {
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        let Self { table, route, name, data, since, until, start, edits, commit_source, parallel, apply } = self;
        let data = match data {
            Data::Whole => CopyData::Whole,
            Data::FromWatermarks => CopyData::FromWatermarks,
            Data::Definition => CopyData::Definition,
        };
        let start_offsets = start_offsets(&start.unwrap_or_default()).map_err(Failure::usage)?;
        let edits = read_edits(edits)?;
        let intent = CopyIntent {
            table,
            name,
            data,
            since,
            until,
            start_offsets,
            edits,
            commit_source,
            parallel,
            ..route.into()
        };
        apply.run(client, operation::OPERATION, intent, None).await
    }
}

fn read_edits<Patch: serde::de::DeserializeOwned + Default>(
    file: Option<std::path::PathBuf>,
) -> Result<Patch, Failure> {
    let Some(file) = file else { return Ok(Patch::default()) };
    serde_json::from_value(read_json(&file)?).map_err(|_| {
        Failure::usage(format!("{} is not a JSON Patch: an array of objects with op and path.", file.display()))
    })
}

fn describe_portions(portions: &[Portion]) -> String {
    let row = |portion: &Portion| {
        let amount = portion.amount;
        let size = if amount.uncounted == amount.segments {
            String::new()
        } else {
            format!("{} rows, {}", amount.rows_text(), amount.bytes_text())
        };
        [portion.what.clone(), count(amount.segments, "segment"), size, portion.fate.clone()]
    };
    section("Data", portions.iter().map(row))
}

impl InWords for operation::CopyTable {
    type Detail = CopyDetail;

    fn describe(detail: &CopyDetail) -> String {
        let watermarks = detail.partitions.iter().filter(|_| detail.data != CopyData::Definition).map(|partition| {
            let watermark = partition.watermark;
            [
                format!("Partition {}", partition.id),
                format!("sequence {}", watermark.sequence),
                format!("offset {}", number(watermark.offset)),
            ]
        });
        let changes = detail.documents.iter().map(output::changes);
        describe_portions(&detail.portions) + &section("Watermarks", watermarks) + &changes.collect::<String>()
    }
}

#[derive(clap::Args)]
pub struct FollowUp {
    /// The id of the copy's job
    job: String,
    /// The table's name, which --apply needs if segments are removed
    #[arg(long, value_name = "TABLE")]
    confirm: Option<String>,
    #[command(flatten)]
    apply: Apply,
}

impl FollowUp {
    pub async fn deepen(self, client: &Client) -> Result<Exit, Failure> {
        self.apply.run(client, operation::DEEPEN, FollowUpIntent { job: self.job }, self.confirm).await
    }
}

#[derive(clap::Args)]
pub struct TopUp {
    /// Remove or replace segments although up to this many of their rows exist nowhere else
    #[arg(long, value_name = "N")]
    lose_rows: Option<u64>,
    #[command(flatten)]
    follow_up: FollowUp,
}

impl TopUp {
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        let FollowUp { job, confirm, apply } = self.follow_up;
        apply.run(client, operation::TOP_UP, TopUpIntent { job, lose_rows: self.lose_rows }, confirm).await
    }
}

impl InWords for operation::TopUp {
    type Detail = FollowUpDetail;

    fn describe(detail: &FollowUpDetail) -> String {
        describe_portions(&detail.portions)
    }
}

impl InWords for operation::Deepen {
    type Detail = FollowUpDetail;

    fn describe(detail: &FollowUpDetail) -> String {
        operation::TopUp::describe(detail)
    }
}

#[derive(clap::Args)]
pub struct Undo {
    /// The id of the copy's job
    job: String,
    /// Drop the copy although up to this many of its rows exist nowhere else
    #[arg(long, value_name = "N")]
    lose_rows: Option<u64>,
    /// The name of the table to drop, which --apply needs
    #[arg(long, value_name = "TABLE")]
    confirm: Option<String>,
    #[command(flatten)]
    apply: Apply,
}

impl Undo {
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        let intent = UndoIntent { job: self.job, lose_rows: self.lose_rows };
        self.apply.run(client, operation::UNDO, intent, self.confirm).await
    }
}

impl InWords for operation::UndoCopy {
    type Detail = UndoDetail;

    fn describe(detail: &UndoDetail) -> String {
        format!("\nRemoves {} with {} rows.\n", count(detail.amount.segments, "segment"), detail.amount.rows_text())
    }
}
