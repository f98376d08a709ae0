//! Plans the replacement of a server by a new process with the same id.

mod instructions;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::instructions::Instructions;
use crate::{
    checks::instances::stop::StopReport,
    finding::{Finding, Level},
    model::{Amount, DataDirectories, TableConfig, predownload::Predownload},
    picture::Picture,
    receipt::Check,
    review::{Assumption, Call, Lock, Planned, Review, Step},
    words::{self, count},
};

pub const PREDOWNLOAD: &str = "predownload";
pub const UNROUTE: &str = "unroute";
pub const SWAP: &str = "swap";
pub const READY: &str = "ready";
pub const VERIFY: &str = "verify";

/// Stopping the old server, the 30 s until its session expires, and a start that has nothing to download.
const SWAP_SECONDS: u64 = 60;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReplaceIntent {
    pub cluster: String,
    pub server: String,
    /// From the deep store to the new host, for the estimate.
    pub megabytes_per_second: Option<u32>,
}

pub struct ReplaceSnapshot {
    pub picture: Arc<Picture>,
    pub stop: StopReport,
    /// Absent if the server is dead.
    pub session: Option<String>,
    pub directories: DataDirectories,
    pub controllers: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ReplaceDetail {
    pub cluster: String,
    pub server: String,
    /// Of the old process. Absent if it is dead.
    pub session: Option<String>,
    pub directories: DataDirectories,
    pub controllers: Vec<String>,
    pub stop: StopReport,
    pub fetch: Amount,
    pub megabytes_per_second: u32,
    /// How long its tables are expected to be a replica short.
    pub seconds_with: u64,
    pub seconds_without: u64,
    /// What a predownload cannot bring.
    pub uncovered: Vec<String>,
}

impl ReplaceDetail {
    pub fn assumptions(&self) -> String {
        format!(
            "It assumes {} MB/s from the deep store, and {SWAP_SECONDS} s to stop one process and start the other.",
            self.megabytes_per_second
        )
    }
}

/// How a replacement stands.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ReplaceProgress {
    pub predownload: Option<Predownload>,
    pub signs: Vec<Check>,
    /// From leaving routing to the last sign of readiness.
    pub seconds_short: Option<u64>,
}

pub fn outline(intent: &ReplaceIntent) -> Planned<ReplaceDetail> {
    let ReplaceIntent { cluster, server, megabytes_per_second } = intent.clone();
    let review = Review {
        title: format!("Replace {server} on {cluster}"),
        clusters: vec![cluster.clone()],
        locks: vec![Lock::server(&cluster, &server)],
        ..Review::default()
    };
    let megabytes_per_second = megabytes_per_second.unwrap_or(100).max(1);
    Planned {
        review,
        detail: ReplaceDetail { cluster, server, megabytes_per_second, ..Default::default() },
        assumptions: Vec::new(),
    }
}

pub fn plan(seen: &ReplaceSnapshot, intent: &ReplaceIntent) -> Planned<ReplaceDetail> {
    let Planned { mut review, detail, .. } = outline(intent);
    let ReplaceIntent { cluster, server, .. } = intent;
    let (load, tables) =
        (seen.picture.load_of(server), Vec::from_iter(seen.picture.holdings(server).map(|(table, _)| table)));
    let download = load.amount.bytes / (u64::from(detail.megabytes_per_second) * 1_000_000);
    let kind = |is: fn(&TableConfig) -> bool, text: &str| {
        let names = Vec::from_iter(
            tables.iter().filter(|table| table.config.as_deref().is_ok_and(is)).map(|table| &table.name),
        );
        (!names.is_empty()).then(|| format!("{text}: {}", words::list(names)))
    };
    let uncovered = [
        (load.consuming > 0)
            .then(|| format!("Reading {} from the stream again", count(load.consuming, "consuming segment"))),
        kind(
            |config| config.is_upsert() || config.is_dedup(),
            "Scanning segments for their keys, since no snapshot is fetched",
        ),
        kind(
            |config| config.0["segmentsConfig"]["crypterClassName"].is_string(),
            "Fetching encrypted segments that no peer can give",
        ),
        Some("Building the indexes that an archive lacks, which a rebuild would spare".to_owned()),
    ];
    let mut raw = Vec::from_iter(tables.iter().map(|table| table.raw_name()));
    raw.sort_unstable();
    raw.dedup();
    review.locks.extend(raw.iter().map(|table| Lock::write_table(cluster, table)));
    review.steps = steps(cluster);
    // With one replica, no wait would ever make it safe.
    let acceptable = |finding: &Finding| Finding { level: finding.level.max(Level::Warning), ..finding.clone() };
    review.checks.check("Every segment keeps a serving replica", seen.stop.findings.iter().map(acceptable));
    review.checks.add(seen.session.is_none().then(|| {
        Finding::note("replace.dead", format!("{server} is dead already"))
            .because("Its tables stay a replica short until the new one is ready, with or without a predownload.")
    }));
    let detail = ReplaceDetail {
        session: seen.session.clone(),
        directories: seen.directories.clone(),
        controllers: seen.controllers.clone(),
        stop: seen.stop.clone(),
        fetch: load.amount,
        seconds_with: SWAP_SECONDS + if seen.session.is_none() { download } else { 0 },
        seconds_without: SWAP_SECONDS + download,
        uncovered: uncovered.into_iter().flatten().collect(),
        ..detail
    };
    Planned { review, detail, assumptions: vec![Assumption::new(format!("The list of tables on {server}"), raw)] }
}

fn steps(cluster: &str) -> Vec<Step> {
    let routing = || Call::read(cluster, "GET /debug/routingTable, on each broker");
    vec![
        Step::new(PREDOWNLOAD, "You run the predownload on the new host", []),
        Step::new(
            UNROUTE,
            "Check again that it is safe, and take the old server out of routing",
            [Call::write(cluster, "PUT /zk/put, its instance config"), routing()],
        ),
        Step::new(SWAP, "You stop the old server, and start the new one with the same id", []),
        Step::new(
            READY,
            "Wait for every sign of readiness",
            [Call::read(cluster, "GET /health/readiness, on the server"), routing()],
        ),
        Step::new(VERIFY, "Verify, and record how long the tables were a replica short", [routing()]),
    ]
}

#[cfg(test)]
mod tests;
