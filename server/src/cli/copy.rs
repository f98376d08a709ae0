//! `decant copy` and `decant undo`.

use decant_plan::{
    copy::{CopyData, CopyDetail, CopyIntent},
    undo::{UndoDetail, UndoIntent},
    words::{count, number},
};

use super::{
    Client, Exit, Failure,
    operation::{Apply, Request},
    output::section,
};

#[derive(clap::Args)]
pub struct Copy {
    table: String,
    /// The source cluster
    #[arg(long, value_name = "NAME")]
    from: String,
    /// The target cluster
    #[arg(long, value_name = "NAME")]
    to: String,
    /// The table's name on the target
    #[arg(long = "as", value_name = "TABLE")]
    name: Option<String>,
    #[arg(long, value_name = "TENANT")]
    broker_tenant: Option<String>,
    #[arg(long, value_name = "TENANT")]
    server_tenant: Option<String>,
    /// The target's tag for another tag in the config. Can be repeated
    #[arg(long, value_name = "SOURCE=TARGET", value_parser = tag_pair)]
    tag: Vec<(String, String)>,
    /// What should arrive
    #[arg(long, value_enum, ignore_case = true, default_value = "whole")]
    data: Data,
    /// Force a commit on the source first, which brings the watermarks up to date
    #[arg(long)]
    commit_source: bool,
    /// Segments in transfer at once [default: 4]
    #[arg(long, value_name = "N")]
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

fn tag_pair(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(old, new)| !old.trim().is_empty() && !new.trim().is_empty());
    pair.map(|(old, new)| (old.to_owned(), new.to_owned())).ok_or("write it like hdd_OFFLINE=cold_OFFLINE")
}

impl Copy {
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        let Self { table, from, to, name, broker_tenant, server_tenant, tag, data, commit_source, parallel, apply } =
            self;
        let data = match data {
            Data::Whole => CopyData::Whole,
            Data::FromWatermarks => CopyData::FromWatermarks,
            Data::Definition => CopyData::Definition,
        };
        let (tags, edits) = (tag.into_iter().collect(), Default::default());
        let intent = CopyIntent {
            table,
            from,
            to,
            name,
            broker_tenant,
            server_tenant,
            tags,
            data,
            commit_source,
            parallel,
            edits,
        };
        apply
            .run(
                client,
                Request {
                    operation: decant_jobs::copy::OPERATION,
                    intent,
                    confirmation: None,
                    describe: describe_copy,
                },
            )
            .await
    }
}

fn describe_copy(detail: &CopyDetail) -> String {
    let data = detail.portions.iter().map(|portion| {
        let amount = portion.amount;
        let size = if amount.uncounted == amount.segments {
            String::new()
        } else {
            format!("{} rows, {}", amount.rows_text(), amount.bytes_text())
        };
        [portion.what.clone(), count(amount.segments, "segment"), size, portion.fate.clone()]
    });
    let watermarks = detail.partitions.iter().filter(|_| detail.data != CopyData::Definition).map(|partition| {
        let watermark = partition.watermark;
        [
            format!("Partition {}", partition.id),
            format!("sequence {}", watermark.sequence),
            format!("offset {}", number(watermark.offset)),
        ]
    });
    let changes = detail.documents.iter().map(super::output::changes);
    section("Data", data) + &section("Watermarks", watermarks) + &changes.collect::<String>()
}

#[derive(clap::Args)]
pub struct Undo {
    /// The id of the copy's job
    job: String,
    /// The name of the table to drop, which --apply needs
    #[arg(long, value_name = "TABLE")]
    confirm: Option<String>,
    #[command(flatten)]
    apply: Apply,
}

impl Undo {
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        let describe = |detail: &UndoDetail| {
            format!("\nRemoves {} with {} rows.\n", count(detail.amount.segments, "segment"), detail.amount.rows_text())
        };
        let intent = UndoIntent { job: self.job };
        self.apply
            .run(
                client,
                Request { operation: decant_jobs::undo::OPERATION, intent, confirmation: self.confirm, describe },
            )
            .await
    }
}
