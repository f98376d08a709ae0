//! `decant rebalance` and `decant retire`.

use decant_jobs::{Named, operations::rebalance as operation};
use decant_plan::{
    model::{Options, options},
    operations::rebalance::{
        RebalanceDetail, RebalanceIntent,
        retire::{RetireDetail, RetireIntent},
    },
    words::count,
};

use crate::cli::{
    Client, Exit, Failure,
    apply::{Apply, InWords},
    moves::{describe_outlook, serving},
    output::section,
};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("scope").required(true))]
pub struct Rebalance {
    /// With _OFFLINE or _REALTIME if it is hybrid
    #[arg(group = "scope")]
    table: Option<String>,
    /// Every table of this tenant
    #[arg(long, group = "scope")]
    tenant: Option<String>,
    /// Take this server's tags off, and rebalance its tables until it is empty
    #[arg(long, value_name = "SERVER", group = "scope")]
    drain: Option<String>,
    #[arg(long, value_name = "NAME")]
    cluster: String,
    #[command(flatten)]
    moves: Moves,
    /// Compare the other choices even if the table is large
    #[arg(long)]
    compare: bool,
    #[command(flatten)]
    apply: Apply,
}

#[derive(clap::Args)]
struct Moves {
    /// Drop a replica before adding its successor
    #[arg(long)]
    low_disk: bool,
    /// The most replicas that a server gets in one step
    #[arg(long, value_name = "N")]
    batch: Option<u32>,
    /// Place every segment afresh, which ends even
    #[arg(long)]
    bootstrap: bool,
    /// Move everything at once. Queries miss segments meanwhile
    #[arg(long)]
    downtime: bool,
    /// Any of Pinot's parameters, such as minAvailableReplicas=2. Can be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<String>,
    /// Tables that move at once [default: 2]
    #[arg(long, value_name = "TABLES")]
    parallel: Option<u32>,
}

impl Moves {
    fn options(&self) -> Result<Options, String> {
        let flags = [
            (options::LOW_DISK, self.low_disk),
            (options::BOOTSTRAP, self.bootstrap),
            (options::DOWNTIME, self.downtime),
        ];
        let mut chosen = flags.into_iter().fold(Options::default(), |chosen, (name, set)| chosen.with(name, set));
        if let Some(batch) = self.batch {
            chosen = chosen.set(options::BATCH, &batch.to_string())?;
        }
        self.set.iter().try_fold(chosen, |chosen, pair| {
            let (name, value) = pair.split_once('=').ok_or("Write --set like minAvailableReplicas=2.")?;
            chosen.set(name, value)
        })
    }
}

impl Rebalance {
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        let Self { table, tenant, drain, cluster, moves, compare, apply } = self;
        let (options, parallel) = (moves.options().map_err(Failure::usage)?, moves.parallel);
        let intent = RebalanceIntent { cluster, table, tenant, drain, options, parallel, compare };
        apply.run(client, operation::OPERATION, intent, None).await
    }
}

impl InWords for operation::Rebalance {
    type Detail = RebalanceDetail;

    fn describe(detail: &RebalanceDetail) -> String {
        let choices =
            detail.choices.iter().filter(|_| detail.choices.iter().any(|choice| choice.adds > 0)).map(|choice| {
                let verdict = choice
                    .recommended
                    .as_ref()
                    .map(|why| format!("Recommended. {why}"))
                    .or(choice.blocked.then(|| "Blocked".to_owned()));
                let steps = choice.steps.map_or("very many steps".to_owned(), |steps| count(steps, "step"));
                let result = if choice.even { "even" } else { "uneven" }.to_owned();
                [
                    choice.name.clone(),
                    count(choice.adds, "replica"),
                    steps,
                    serving(choice.fewest_serving),
                    result,
                    verdict.unwrap_or_default(),
                ]
            });
        let prechecks = detail.outlook.tables.iter().flat_map(|table| &table.prechecks);
        describe_outlook(&detail.outlook)
            + &section("Ways to do it", choices)
            + &section(
                "Pinot's pre-checks",
                prechecks.map(|check| [check.status.clone(), check.name.clone(), check.message.clone()]),
            )
    }
}

#[derive(clap::Args)]
pub struct Retire {
    #[arg(required = true, value_name = "SERVER")]
    servers: Vec<String>,
    #[arg(long, value_name = "NAME")]
    cluster: String,
    #[command(flatten)]
    moves: Moves,
    #[command(flatten)]
    apply: Apply,
}

impl Retire {
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        let Self { servers, cluster, moves, apply } = self;
        let options = moves.options().map_err(Failure::usage)?;
        let intent = RetireIntent { cluster, servers, options, parallel: moves.parallel };
        apply.run(client, operation::Retire::NAME, intent, None).await
    }
}

impl InWords for operation::Retire {
    type Detail = RetireDetail;

    fn describe(detail: &RetireDetail) -> String {
        describe_outlook(&detail.outlook)
    }
}
