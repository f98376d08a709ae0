//! What needs attention, in words, each with where to look.

mod servers;
mod tables;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Picture, Table};
use crate::model::{Instance, PinotJob};

/// More of one kind than this become a single line.
const MOST_NAMED: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// Queries are, or may soon be, incomplete.
    Critical,
    Warning,
    /// Work in progress.
    Activity,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Concern {
    /// Stable, for scripts and the manual.
    pub code: String,
    pub severity: Severity,
    pub title: String,
    pub detail: String,
    pub lead: Lead,
}

/// Where the cause or the fix is. A `filter` is a key and a value for that list.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "to", rename_all = "snake_case")]
pub enum Lead {
    Table { table: String },
    Segments { table: String, filter: (String, String) },
    Tables { filter: (String, String) },
    Server { server: String },
    Servers { filter: (String, String) },
    Job { job: String },
    Plan { plan: String },
    Rebalance { tenant: String },
    Refresh { table: String },
    Connection,
}

impl Concern {
    pub fn new(code: &str, severity: Severity, title: String, detail: impl Into<String>, lead: Lead) -> Self {
        Self { code: code.to_owned(), severity, title, detail: detail.into(), lead }
    }
}

fn filter(key: &str, value: impl Serialize) -> (String, String) {
    (key.to_owned(), crate::words::key(value))
}

fn ordered(concerns: impl IntoIterator<Item = Concern>) -> Vec<Concern> {
    let mut concerns = Vec::from_iter(concerns);
    concerns.sort_by_key(|concern| concern.severity);
    concerns
}

impl Picture {
    /// Most serious first.
    pub fn concerns(&self) -> Vec<Concern> {
        let unread_jobs = self.unreadable_jobs.iter().map(|kind| {
            let title = format!("Pinot's records of {kind} jobs cannot be read");
            Concern::new("jobs.unknown", Severity::Warning, title, "One may be running.", Lead::Connection)
        });
        let jobs = self.pinot_jobs.iter().filter_map(running).chain(unread_jobs);
        ordered([tables::across(self), servers::across(self), jobs.collect()].concat())
    }

    pub fn concerns_of(&self, table: &Table) -> Vec<Concern> {
        let jobs = self.pinot_jobs.iter().filter(|job| job.table.as_ref() == Some(&table.name)).filter_map(running);
        ordered(tables::of(self, table).chain(jobs))
    }

    pub fn concerns_of_server(&self, server: &Instance) -> Vec<Concern> {
        ordered(servers::of(self, server))
    }
}

fn running(job: &PinotJob) -> Option<Concern> {
    let table = job.table.clone().filter(|_| job.is_running())?;
    let record = job.rebalance.as_ref()?;
    let detail = format!("Its job there is {}.", record.original_id);
    let title = format!("Pinot is rebalancing {table}");
    Some(Concern::new("job.pinot", Severity::Activity, title, detail, Lead::Table { table }))
}
