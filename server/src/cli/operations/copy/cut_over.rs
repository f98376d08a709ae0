//! `decant cut-over`.

use decant_jobs::{Named, operations::copy as operation};
use decant_plan::{
    operations::copy::cut_over::{CutOverDetail, CutOverIntent, MovedTable},
    words::count,
};

use crate::cli::{
    Client, Exit, Failure,
    apply::{Apply, InWords},
    output::{self, section},
};

#[derive(clap::Args)]
pub struct CutOver {
    /// The id of the copy's or the migration's job
    job: String,
    /// How long the source stays paused before it can be dropped [default: 1h]
    #[arg(long, value_name = "TIME")]
    grace: Option<String>,
    /// For the source's last snapshot [default: the first of the settings]
    #[arg(long)]
    store: Option<String>,
    /// The name of the table to drop, or of the source cluster if there are several. --apply needs it
    #[arg(long, value_name = "NAME")]
    confirm: Option<String>,
    #[command(flatten)]
    apply: Apply,
}

impl CutOver {
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        let Self { job, grace, store, confirm, apply } = self;
        apply.run(client, operation::CutOver::NAME, CutOverIntent { job, grace, store }, confirm).await
    }
}

impl InWords for operation::CutOver {
    type Detail = CutOverDetail;

    fn describe(detail: &CutOverDetail) -> String {
        let row = |MovedTable { table, target_table, amount, .. }: &MovedTable| {
            [table.clone(), count(amount.segments, "segment"), format!("{target_table} on {} takes over", detail.to)]
        };
        section(&format!("To be dropped from {}", detail.from), detail.tables.iter().map(row))
            + &String::from_iter(detail.drift.iter().map(output::changes))
    }
}
