//! `decant repair`, `decant pause` and `decant resume`.

use decant_app::paths;
use decant_jobs::{
    Named, Routine,
    operations::repair::{self as operation, Aim, Care},
};
use decant_plan::operations::repair::{RepairDetail, RepairIntent};
use serde_json::json;

use crate::cli::{
    Client, Exit, Failure,
    apply::{Apply, InWords},
    output::section,
};

#[derive(clap::Args)]
struct Target {
    /// With or without _OFFLINE or _REALTIME
    table: String,
    #[arg(long, value_name = "NAME")]
    cluster: String,
}

impl Target {
    fn intent(self, discard: bool) -> RepairIntent {
        RepairIntent { cluster: self.cluster, table: self.table, discard }
    }
}

#[derive(clap::Args)]
pub struct Repair {
    #[command(flatten)]
    target: Target,
    /// Delete the segments that neither the deep store nor any server can load
    #[arg(long)]
    discard: bool,
    /// Accept the loss of as many rows as the plan states
    #[arg(long, value_name = "COUNT")]
    confirm: Option<String>,
    /// Do not repair now, but set whether remedies that lose nothing run by themselves
    #[arg(long, value_name = "on|off", value_parser = clap::builder::BoolishValueParser::new(), conflicts_with_all = ["apply", "discard"])]
    automatic: Option<bool>,
    #[command(flatten)]
    apply: Apply,
}

impl Repair {
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        let Self { target, discard, confirm, automatic, apply } = self;
        let Some(automatic) = automatic else {
            return apply.run(client, operation::Repair::NAME, target.intent(discard), confirm).await;
        };
        let change = json!({"operation": operation::Repair::NAME, "automatic": automatic});
        let routine: Routine =
            client.put(&format!("{}/routine", paths::table(&target.cluster, &target.table)), &change).await?;
        let when = if automatic { "by itself, where that loses nothing" } else { "only on request" };
        client.print(&routine, |routine| format!("{} is repaired {when}.", routine.table));
        Ok(Exit::Fine)
    }
}

#[derive(clap::Args)]
pub struct Pause {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    apply: Apply,
}

impl Pause {
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        self.apply.run(client, operation::Pause::NAME, self.target.intent(false), None).await
    }
}

#[derive(clap::Args)]
pub struct Resume {
    #[command(flatten)]
    target: Target,
    /// Accept the loss of as many messages as the plan states
    #[arg(long, value_name = "COUNT")]
    confirm: Option<String>,
    #[command(flatten)]
    apply: Apply,
}

impl Resume {
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        self.apply.run(client, operation::Resume::NAME, self.target.intent(false), self.confirm).await
    }
}

impl<A: Aim> InWords for Care<A> {
    type Detail = RepairDetail;

    fn describe(detail: &RepairDetail) -> String {
        let concerns = detail.halves.iter().flat_map(|half| &half.mends).map(|concern| [concern.title.clone()]);
        section("What it ends", concerns) + &section("What it touches", detail.remedies().into_iter())
    }
}
