//! `decant refresh` and `decant restore`.

use std::path::PathBuf;

use decant_jobs::operations::refresh as operation;
use decant_plan::{
    model::{Amount, Remedy},
    operations::refresh::{
        RefreshDetail, RefreshIntent,
        restore::{RestoreDetail, RestoreIntent},
    },
    words::count,
};

use crate::cli::{
    Client, Exit, Failure,
    apply::{Apply, InWords},
    output::{changes, section},
    read_json,
};

#[derive(clap::Args)]
pub struct Refresh {
    table: String,
    #[arg(long, value_name = "NAME")]
    cluster: String,
    /// The whole table config, bare or as the controller gives it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The whole schema
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    /// Rebuild the archives on minions, even where a reload would do
    #[arg(long)]
    rebuild: bool,
    /// Replicas that reload at once [default: 10]
    #[arg(long, value_name = "N")]
    wave: Option<u32>,
    /// Segments that are rebuilt at once [default: 20]
    #[arg(long, value_name = "SEGMENTS")]
    parallel: Option<u32>,
    /// A store of the settings, a directory of the console, or an s3://, gs:// or az:// URL [default: in its data directory]
    #[arg(long, value_name = "PLACE")]
    backup_to: Option<String>,
    /// Overwrite archives without keeping them
    #[arg(long, conflicts_with = "backup_to")]
    no_backup: bool,
    /// The table's name, which a conversion that loses data needs
    #[arg(long, value_name = "TABLE")]
    confirm: Option<String>,
    #[command(flatten)]
    apply: Apply,
}

impl Refresh {
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        let intent = RefreshIntent {
            cluster: self.cluster,
            table: self.table,
            config: self.config.as_deref().map(read_json).transpose()?,
            schema: self.schema.as_deref().map(read_json).transpose()?,
            base: None,
            rebuild: self.rebuild,
            wave: self.wave,
            parallel: self.parallel,
            backup_to: self.backup_to,
            no_backup: self.no_backup,
        };
        self.apply.run(client, operation::OPERATION, intent, self.confirm).await
    }
}

impl InWords for operation::Refresh {
    type Detail = RefreshDetail;

    fn describe(detail: &RefreshDetail) -> String {
        let remedy_row = |table: &str, what: String, remedy: Remedy, amount: Amount| {
            [table.to_owned(), what, remedy.label().to_owned(), count(amount.segments, "segment"), amount.bytes_text()]
        };
        let mut remedies = Vec::new();
        for effect in &detail.effects {
            remedies.push(remedy_row(&effect.table, effect.change.clone(), effect.remedy, effect.amount));
        }
        for half in &detail.stale {
            for group in half.fixable() {
                remedies.push(remedy_row(&half.table, group.reason.text(), group.reason.remedy, group.amount));
            }
        }
        let types = detail.conversions.iter().map(|conversion| {
            [conversion.column.clone(), format!("{} -> {}", conversion.from, conversion.to), conversion.verdict()]
        });
        let costs = [
            ("A reload", detail.total(|half| half.needed), detail.total(|half| half.reloads), "rewrite"),
            ("A rebuild", detail.total(|half| half.processed), detail.total(|half| half.downloads), "download"),
        ];
        let costs = costs.into_iter().map(|(means, segments, replicas, verb)| {
            [
                means.to_owned(),
                format!("processes {}", count(segments.segments, "segment")),
                format!("servers {verb} {}", replicas.bytes_text()),
            ]
        });
        let diffs: String = detail.diff.iter().flat_map(|diff| diff.documents()).map(changes).collect();
        [
            diffs,
            section("Remedies", remedies.into_iter()),
            section("Data types", types),
            section("Cost", costs.filter(|_| !detail.halves.is_empty())),
        ]
        .concat()
    }
}

#[derive(clap::Args)]
pub struct Restore {
    /// The id of the refresh that made the backup
    job: String,
    #[command(flatten)]
    apply: Apply,
}

impl Restore {
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        self.apply.run(client, operation::RESTORE, RestoreIntent { job: self.job }, None).await
    }
}

impl InWords for operation::Restore {
    type Detail = RestoreDetail;

    fn describe(detail: &RestoreDetail) -> String {
        let archives = count(detail.amount.segments, "archive");
        let rows = detail.amount.rows_text();
        format!("{}\nPuts back {archives} with {rows} rows.\n", changes(&detail.diff.schema))
    }
}
