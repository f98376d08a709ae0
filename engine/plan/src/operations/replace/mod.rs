//! Plans the replacement of a server by a new process with the same id.

mod instructions;
mod overrides;

use std::{collections::BTreeSet, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::{
    instructions::Instructions,
    overrides::{Overrides, ReplaceRemedy},
};
use crate::{
    checks::{
        answers::{ExpectedHarm, Promise},
        instances::{TablesOn, stop::StopReport},
    },
    finding::{Code, Finding, Level},
    key::Key,
    model::{Amount, DataDirectories, TableConfig, predownload::Predownload},
    picture::Picture,
    receipt::Check,
    review::{Assumption, Call, Lock, Planned, Review, Step},
    words::{self, count},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReplaceStep {
    Digest,
    Predownload,
    Unroute,
    Swap,
    Ready,
}

impl Key for ReplaceStep {}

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
    /// Those that have replicas on the server, with their types.
    #[serde(default)]
    pub tables: Vec<String>,
}

impl ReplaceDetail {
    pub fn promise(&self) -> Promise {
        let loses_replicas = self.stop.findings.iter().any(|finding| finding.is(Code::StopLastReplica));
        let harm = if loses_replicas { ExpectedHarm::Any } else { ExpectedHarm::None };
        Promise::same_answers(&self.cluster, &self.tables, harm)
    }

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
    let load = seen.picture.load_of(server);
    let tables = TablesOn::servers(&seen.picture, &[server]);
    let download = load.amount.bytes / (u64::from(detail.megabytes_per_second) * 1_000_000);
    let held: BTreeSet<&str> = tables.known.iter().map(|(table, _)| table.raw_name()).collect();
    let mut locked = held.clone();
    locked.extend(tables.unknown.iter().map(|table| table.raw_name()));
    review.locks.extend(locked.iter().map(|table| Lock::write_table(cluster, table)));
    review.steps = steps(cluster);
    // With one replica, no wait would ever make it safe.
    let acceptable = |finding: &Finding| Finding { level: finding.level.max(Level::Warning), ..finding.clone() };
    review.checks.check("Every segment keeps a serving replica", seen.stop.findings.iter().map(acceptable));
    if seen.session.is_none() {
        review.checks.add([Finding::note(Code::ReplaceDead, format!("{server} is dead already"))
            .because("Its tables stay a replica short until the new one is ready, with or without a predownload.")]);
    }
    let detail = ReplaceDetail {
        session: seen.session.clone(),
        directories: seen.directories.clone(),
        controllers: seen.controllers.clone(),
        stop: seen.stop.clone(),
        fetch: load.amount,
        seconds_with: SWAP_SECONDS + if seen.session.is_none() { download } else { 0 },
        seconds_without: SWAP_SECONDS + download,
        uncovered: uncovered(&tables, load.consuming),
        tables: tables.known.iter().map(|(table, _)| table.name.clone()).collect(),
        ..detail
    };
    let assumption = Assumption::new(format!("The list of tables on {server}"), Vec::from_iter(held));
    Planned { review, detail, assumptions: vec![assumption] }
}

/// What the new server must still do itself after a predownload.
fn uncovered(tables: &TablesOn, consuming: u64) -> Vec<String> {
    let named = |applies: fn(&TableConfig) -> bool| -> Vec<&String> {
        let tables = tables.known.iter().filter(|(table, _)| table.config.as_deref().is_ok_and(applies));
        tables.map(|(table, _)| &table.name).collect()
    };
    let keyed = named(|config| config.is_upsert() || config.is_dedup());
    let encrypted = named(|config| config.0["segmentsConfig"]["crypterClassName"].is_string());
    let mut work = Vec::new();
    if consuming > 0 {
        work.push(format!("Reading {} from the stream again", count(consuming, "consuming segment")));
    }
    if !keyed.is_empty() {
        work.push(format!("Scanning segments for their keys, since no snapshot is fetched: {}", words::list(keyed)));
    }
    if !encrypted.is_empty() {
        work.push(format!("Fetching encrypted segments that no peer can give: {}", words::list(encrypted)));
    }
    work.push("Building the indexes that an archive lacks, which a rebuild would spare".to_owned());
    work
}

fn steps(cluster: &str) -> Vec<Step> {
    let routing = || Call::read(cluster, "GET /debug/routingTable, on each broker");
    let hold = || Call::write(cluster, "PUT /zk/put, its instance config, if it consumes");
    vec![
        Step::new(ReplaceStep::Predownload, "You run the predownload on the new host", []),
        Step::new(
            ReplaceStep::Unroute,
            "Check again that it is safe, and take the old server out of routing",
            [Call::write(cluster, "PUT /zk/put, its instance config"), routing()],
        ),
        Step::new(ReplaceStep::Swap, "You stop the old server, and start the new one with the same id", [hold()]),
        Step::new(
            ReplaceStep::Ready,
            "Let queries reach it once its consumers have caught up, and wait for every sign of readiness",
            [hold(), Call::read(cluster, "GET /health/readiness, on the server"), routing()],
        ),
        Step::verify(
            "Verify, and record how long the tables were a replica short",
            [routing(), Call::read(cluster, "POST /query/sql")],
        ),
    ]
}

#[cfg(test)]
mod tests;
