//! `decant check`.

use decant_app::paths;
use decant_jobs::{Consent, Job, Named, Routine, operations::check::CheckTable};
use decant_plan::{
    operations::check::{CheckDetail, CheckIntent},
    receipt::{Outcome, Receipt},
    words::count,
};
use serde_json::json;

use crate::{
    cli::{Client, Exit, Failure, apply::InWords, jobs},
    web::api::plans::{PlanAnswer, PlanRequest},
};

#[derive(clap::Args)]
pub struct Check {
    /// With or without _OFFLINE or _REALTIME
    table: String,
    #[arg(long, value_name = "NAME")]
    cluster: String,
    /// Do not check now, but in each of these windows, such as "Sun 01:00-05:00 UTC". "never" ends that
    #[arg(long, value_name = "WINDOW")]
    every: Option<String>,
}

impl Check {
    /// It only reads, so it needs no `--apply`.
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        let Self { table, cluster, every } = self;
        if let Some(window) = every {
            let window = Some(window).filter(|window| !window.trim().eq_ignore_ascii_case("never"));
            let change = json!({"operation": CheckTable::NAME, "automatic": window.is_some(), "window": window});
            let routine: Routine = client.put(&format!("{}/routine", paths::table(&cluster, &table)), &change).await?;
            client.print(&routine, |routine| match routine.window.as_ref().filter(|_| window.is_some()) {
                Some(window) => format!("{} is checked in its window: {window}.", routine.table),
                None => format!("{} is checked only on request.", routine.table),
            });
            return Ok(Exit::Fine);
        }
        let request =
            PlanRequest { operation: CheckTable::NAME.to_owned(), intent: json!(CheckIntent { cluster, table }) };
        let planned: PlanAnswer = client.post("/plans", &request).await?;
        let job: Job = client.post(&format!("{}/start", paths::plan(&planned.plan.id)), &Consent::default()).await?;
        let job = jobs::await_end(client, job).await?;
        let has_fault = job.receipt.as_ref().map(Receipt::verdict) == Some(Outcome::Failed);
        let exit = jobs::follow(client, job).await?;
        Ok(if has_fault { Exit::Blocked } else { exit })
    }
}

impl InWords for CheckTable {
    type Detail = CheckDetail;

    fn describe(CheckDetail { amount, .. }: &CheckDetail) -> String {
        format!("\nIt reads {} of {}, and writes nothing.\n", count(amount.segments, "archive"), amount.bytes_text())
    }
}
