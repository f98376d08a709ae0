//! `decant tiers`.

use std::path::PathBuf;

use decant_jobs::operations::tiers as operation;
use decant_plan::{
    model::{Options, options},
    operations::tiers::{TiersDetail, TiersIntent},
    words::{bytes, count},
};

use crate::cli::{
    Client, Exit, Failure,
    apply::{Apply, InWords},
    moves::describe_outlook,
    output::{changes, section},
    read_json,
};

#[derive(clap::Args)]
pub struct Tiers {
    /// With _OFFLINE or _REALTIME if it is hybrid
    table: String,
    #[arg(long, value_name = "NAME")]
    cluster: String,
    /// A tierConfigs array. An empty one removes the policy
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// The most replicas that a server gets in one step
    #[arg(long, value_name = "N")]
    batch: Option<u32>,
    /// Replicas that change directory at once [default: 20]
    #[arg(long, value_name = "N")]
    wave: Option<u32>,
    #[command(flatten)]
    apply: Apply,
}

impl Tiers {
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        let Self { table, cluster, policy, batch, wave, apply } = self;
        let options =
            Options::default().set(options::BATCH, &batch.map_or(-1, i64::from).to_string()).map_err(Failure::usage)?;
        let policy = policy
            .as_deref()
            .map(|file| decant_plan::operations::tiers::policy::tidied(&read_json(file)?).map_err(Failure::usage))
            .transpose()?;
        let intent = TiersIntent { cluster, table, policy, overrides: None, base: None, options, wave };
        apply.run(client, operation::OPERATION, intent, None).await
    }
}

impl InWords for operation::ApplyTiers {
    type Detail = TiersDetail;

    fn describe(detail: &TiersDetail) -> String {
        let portions = detail.portions.iter().enumerate().map(|(at, portion)| {
            let later =
                detail.forecast.iter().map(|(days, portions)| format!("{} in {days} days", bytes(portions[at].bytes)));
            let name = portion.tier.clone().unwrap_or("default".to_owned());
            [
                name,
                portion.tag.clone(),
                count(portion.segments, "segment"),
                bytes(portion.bytes),
                Vec::from_iter(later).join(", "),
            ]
        });
        let overflow = detail
            .first_overflow
            .as_ref()
            .map(|(days, volume)| format!("  {} overflows in {}.\n", volume.label, count(*days, "day")));
        format!(
            "{}{}{}  {}\n{}",
            detail.config.as_ref().map(changes).unwrap_or_default(),
            section(&format!("Tiers, with ages counted from {}", detail.as_of.format("%F %T UTC")), portions),
            overflow.unwrap_or_default(),
            detail.assumptions,
            describe_outlook(&detail.outlook),
        )
    }
}
