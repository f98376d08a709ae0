//! `decant snapshot`, `decant snapshots` and `decant recover`.

use std::path::PathBuf;

use decant_app::paths;
use decant_jobs::{
    ListedSnapshot, Named, SnapshotList,
    operations::copy::{self as operation, Dropped, DroppedTable},
};
use decant_plan::{
    operations::copy::{
        backup::{
            recover::{RecoverDetail, RecoverIntent},
            save::{PlannedTable, SnapshotDetail, SnapshotIntent},
        },
        start_offsets,
    },
    words::{count, number},
};

use super::{read_edits, tag_pair};
use crate::cli::{
    Client, Exit, Failure,
    apply::{Apply, InWords},
    output::{self, section, time},
    read_json,
};

#[derive(clap::Args)]
pub struct Snapshot {
    #[arg(value_name = "TABLE", required_unless_present = "tenant")]
    tables: Vec<String>,
    #[arg(long, value_name = "NAME")]
    cluster: String,
    /// A store of the settings
    #[arg(long)]
    store: String,
    /// Every table with this server tenant
    #[arg(long, value_name = "NAME")]
    tenant: Option<String>,
    /// Force a commit first, which puts the consuming rows into archives
    #[arg(long)]
    commit: bool,
    /// Afterwards keep only so many of each table's snapshots that were taken with this flag or on a schedule with one
    #[arg(long, value_name = "N")]
    keep: Option<u32>,
    #[command(flatten)]
    apply: Apply,
}

impl Snapshot {
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        let Self { tables, cluster, store, tenant, commit, keep, apply } = self;
        let intent = SnapshotIntent { cluster, store, tables, tenant, commit, keep };
        apply.run(client, operation::Snapshot::NAME, intent, None).await
    }
}

impl InWords for operation::Snapshot {
    type Detail = SnapshotDetail;

    fn describe(detail: &SnapshotDetail) -> String {
        let row = |PlannedTable { table, amount, new, .. }: &PlannedTable| {
            let size = format!("{} rows, {}", amount.rows_text(), amount.bytes_text());
            [table.clone(), count(amount.segments, "segment"), size, format!("{} new", number(new.segments))]
        };
        section("What is saved", detail.tables.iter().map(row))
    }
}

#[derive(clap::Args)]
pub struct Snapshots {
    /// Only this table's
    table: Option<String>,
    /// Only this store's
    #[arg(long)]
    store: Option<String>,
    /// Instead, list the tables that this cluster has lost, with what each can be recovered from
    #[arg(long, value_name = "CLUSTER", conflicts_with_all = ["table", "store"])]
    dropped: Option<String>,
}

impl Snapshots {
    /// It fails if a store or a manifest cannot be read, since the list may then lack a snapshot.
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        let unreadable = match self.dropped {
            Some(cluster) => {
                let dropped: Dropped = client.get(&format!("{}/dropped", paths::overview(&cluster))).await?;
                client.print(&dropped, |dropped| {
                    or_else(
                        section("Dropped tables", dropped.tables.iter().map(dropped_row)),
                        "No dropped table is known.",
                    )
                });
                dropped.unreadable
            }
            None => {
                let filters = [("store", self.store), ("table", self.table)].into_iter();
                let filters =
                    Vec::from_iter(filters.filter_map(|(key, value)| Some(format!("{key}={}", paths::part(&value?)))));
                let list: SnapshotList = client.get(&format!("/snapshots?{}", filters.join("&"))).await?;
                client.print(&list, |list| {
                    or_else(section("Snapshots", list.snapshots.iter().map(snapshot_row)), "No snapshot was found.")
                });
                list.unreadable
            }
        };
        unreadable.iter().for_each(|why| output::aside(why));
        Ok(if unreadable.is_empty() { Exit::Fine } else { Exit::Failed })
    }
}

fn or_else(text: String, if_empty: &str) -> String {
    if text.is_empty() { if_empty.to_owned() } else { text.trim_start().to_owned() }
}

fn snapshot_row(ListedSnapshot { store, manifest }: &ListedSnapshot) -> [String; 5] {
    let amount = manifest.amount;
    [
        manifest.id.clone(),
        format!("{} of {}", manifest.table, manifest.cluster),
        format!("in {store}"),
        time(manifest.taken_at),
        format!("{}, {} rows, {}", count(amount.segments, "segment"), amount.rows_text(), amount.bytes_text()),
    ]
}

fn dropped_row(dropped: &DroppedTable) -> [String; 3] {
    let snapshot = match &dropped.snapshot {
        Some(snapshot) => format!("a snapshot of {} in {}", time(snapshot.manifest.taken_at), snapshot.store),
        None => "no snapshot".to_owned(),
    };
    let deleted = match (dropped.deleted, dropped.kept_until) {
        (Some(amount), Some(until)) => format!("{} until {}", count(amount.segments, "deleted archive"), time(until)),
        (Some(_), None) => "no deleted archive".to_owned(),
        (None, _) => "its deleted archives are out of reach".to_owned(),
    };
    [dropped.table.clone(), snapshot, deleted]
}

#[derive(clap::Args)]
pub struct Recover {
    /// The name that it had
    table: String,
    /// Where to bring it back
    #[arg(long, value_name = "NAME")]
    cluster: String,
    /// A store of the settings [default: all of them]
    #[arg(long)]
    store: Option<String>,
    /// As `decant snapshots` lists it [default: the newest]
    #[arg(long, value_name = "ID")]
    snapshot: Option<String>,
    /// Its new name
    #[arg(long = "as", value_name = "TABLE")]
    name: Option<String>,
    /// The cluster that it was on, if several had a table of that name
    #[arg(long, value_name = "NAME")]
    from: Option<String>,
    /// Take Pinot's Deleted_Segments, even if there is a snapshot
    #[arg(long, conflicts_with = "snapshot")]
    deleted: bool,
    /// Bring back only this one: into a living table, or from Deleted_Segments. Can be repeated
    #[arg(long = "segment", value_name = "NAME")]
    segments: Vec<String>,
    /// Recover under a scratch name, prove the answers, and drop that table again
    #[arg(long, conflicts_with = "name")]
    drill: bool,
    #[arg(long, value_name = "TENANT")]
    broker_tenant: Option<String>,
    #[arg(long, value_name = "TENANT")]
    server_tenant: Option<String>,
    /// The cluster's tag for another tag in the config. Can be repeated
    #[arg(long, value_name = "SAVED=NEW", value_parser = tag_pair)]
    tag: Vec<(String, String)>,
    /// A JSON Patch for the configs, with paths such as /REALTIME/segmentsConfig/replication
    #[arg(long, value_name = "FILE")]
    edits: Option<PathBuf>,
    /// A JSON object with the value of each secret that the plan asks for
    #[arg(long, value_name = "FILE")]
    secrets: Option<PathBuf>,
    /// Where each partition starts, if the topic is not the one that the table read
    #[arg(long, value_name = "0=120,1=95")]
    start: Option<String>,
    /// Segments in transfer at once [default: 4]
    #[arg(long, value_name = "N")]
    parallel: Option<u32>,
    /// Accept the loss of as many messages as the plan states
    #[arg(long, value_name = "COUNT")]
    confirm: Option<String>,
    #[command(flatten)]
    apply: Apply,
}

impl Recover {
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        let secrets = match &self.secrets {
            Some(file) => serde_json::from_value(read_json(file)?).map_err(|_| {
                Failure::usage(format!(
                    "{} must be a JSON object, with a text for each setting that the plan names.",
                    file.display()
                ))
            })?,
            None => Default::default(),
        };
        let intent = RecoverIntent {
            table: self.table,
            cluster: self.cluster,
            store: self.store,
            snapshot: self.snapshot,
            from: self.from,
            deleted: self.deleted,
            segments: self.segments,
            drill: self.drill,
            name: self.name,
            broker_tenant: self.broker_tenant,
            server_tenant: self.server_tenant,
            tags: self.tag.into_iter().collect(),
            edits: read_edits(self.edits)?,
            start_offsets: start_offsets(&self.start.unwrap_or_default()).map_err(Failure::usage)?,
            secrets,
            parallel: self.parallel,
        };
        self.apply.run(client, operation::Recover::NAME, intent, self.confirm).await
    }
}

impl InWords for operation::Recover {
    type Detail = RecoverDetail;

    fn describe(detail: &RecoverDetail) -> String {
        if detail.snapshot.is_none() && detail.last_seen.is_none() {
            return String::new();
        }
        let amount = detail.amount;
        let archives = format!(
            "\nIt takes {} of {} from {}.\n",
            count(amount.segments, "archive"),
            amount.bytes_text(),
            detail.source()
        );
        let starts = detail
            .partitions
            .iter()
            .map(|partition| [format!("Partition {}", partition.id), format!("offset {}", number(partition.start))]);
        let lost = detail.lost.iter().map(|(_, name)| [name.clone()]);
        let changes = String::from_iter(detail.documents.iter().map(output::changes));
        archives + &section("What is put back", lost) + &section("Where each partition goes on", starts) + &changes
    }
}
