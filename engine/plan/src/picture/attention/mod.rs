//! What needs attention, in words, each with where to look.

mod consumers;
mod instances;
mod kinds;
mod tables;

use std::collections::HashMap;

pub use kinds::Kind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Picture, Table};
use crate::{
    Time,
    model::{Instance, PinotJob},
    words::{self, number},
};

/// More of one kind than this become a single line.
const MOST_NAMED: usize = 3;
/// The cause of whatever follows from there being no controller.
pub const CONTROLLERS: &str = "controllers";
const BROKERS: &str = "brokers";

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
    /// The table or the instance. Absent if it is about the cluster, or about many.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// What explains it, and may explain others too: an instance, `controllers`, `brokers` or a Kafka's address.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// When it began, or else when Decant first saw it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Time>,
    /// The messages that a gap in offsets lacks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lost: Option<u64>,
    /// Whether `decant repair` has a remedy.
    #[serde(default)]
    pub repairable: bool,
    /// Absent if nobody is paged for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alarm: Option<Alarm>,
}

/// The incident that a concern belongs to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Alarm {
    pub incident: String,
    pub acknowledged: Option<Remark>,
    pub silenced: Option<Remark>,
}

/// Who has acknowledged or silenced an incident, and why.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Remark {
    pub by: String,
    pub at: Time,
    pub reason: String,
    /// The end of a silence.
    pub until: Option<Time>,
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
    Snapshots,
    Connection,
}

impl Concern {
    pub fn new(code: &str, severity: Severity, title: String, detail: impl Into<String>, lead: Lead) -> Self {
        Self {
            code: code.to_owned(),
            severity,
            title,
            detail: detail.into(),
            lead,
            subject: None,
            cause: None,
            since: None,
            lost: None,
            repairable: false,
            alarm: None,
        }
    }

    pub fn is(&self, kind: Kind) -> bool {
        self.code == kind.code
    }

    pub fn is_silenced(&self) -> bool {
        self.alarm.as_ref().is_some_and(|alarm| alarm.silenced.is_some())
    }

    pub fn caused_by(self, cause: Option<impl Into<String>>) -> Self {
        Self { cause: cause.map(Into::into), ..self }
    }

    pub fn since(self, since: Option<Time>) -> Self {
        Self { since, ..self }
    }

    fn repairable(self, repairable: bool) -> Self {
        Self { repairable, ..self }
    }

    fn leading_to(self, lead: Lead) -> Self {
        Self { lead, ..self }
    }

    fn of_table(kind: Kind, severity: Severity, table: &str, title: String, detail: impl Into<String>) -> Self {
        let lead = Lead::Table { table: table.to_owned() };
        Self { subject: Some(table.to_owned()), ..Self::new(kind.code, severity, title, detail, lead) }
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

/// Most serious first, and with one line for many of a kind.
pub fn summarised(concerns: Vec<Concern>) -> Vec<Concern> {
    let mut groups: Vec<Vec<Concern>> = Vec::new();
    let mut places = HashMap::new();
    for concern in concerns {
        // A line can be acknowledged, so it stands for one incident.
        let incident = concern.alarm.as_ref().map(|alarm| alarm.incident.clone());
        let place = *places.entry((concern.code.clone(), incident)).or_insert(groups.len());
        if place == groups.len() {
            groups.push(Vec::new());
        }
        groups[place].push(concern);
    }
    ordered(groups.into_iter().flat_map(|group| match Kind::of(&group[0].code) {
        Some(kind) if group.len() > MOST_NAMED => vec![one_for_many(kind, group)],
        _ => group,
    }))
}

fn one_for_many(kind: Kind, group: Vec<Concern>) -> Concern {
    let group = ordered(group);
    let first = group[0].clone();
    let lead = match (&first.lead, kind.health) {
        (_, Some(health)) => Lead::Tables { filter: filter("health", health) },
        (Lead::Server { .. }, _) => Lead::Servers { filter: filter("sort", "state") },
        (lead, _) => lead.clone(),
    };
    let subjects = words::list(group.iter().filter_map(|concern| concern.subject.as_ref()));
    Concern {
        title: format!("{} {}", number(group.len() as u64), kind.many),
        detail: format!("They are {subjects}. For the first: {}", first.detail),
        lead,
        subject: None,
        since: group.iter().filter_map(|concern| concern.since).min(),
        repairable: false,
        ..first
    }
}

impl Picture {
    /// One for each table or instance and kind, most serious first.
    pub fn concerns(&self) -> Vec<Concern> {
        self.concerns.get_or_init(|| self.find_concerns()).clone()
    }

    fn find_concerns(&self) -> Vec<Concern> {
        let unread_jobs = self.unreadable_jobs.iter().map(|kind| {
            let title = format!("Pinot's records of {kind} jobs cannot be read");
            Concern::new("jobs.unknown", Severity::Warning, title, "One may be running.", Lead::Connection)
        });
        let jobs = self.pinot_jobs.iter().filter_map(running).chain(unread_jobs);
        let tables = self.tables.iter().flat_map(|table| tables::of(self, table));
        ordered(tables.chain(instances::across(self)).chain(jobs))
    }

    pub fn concerns_of(&self, table: &Table) -> Vec<Concern> {
        let jobs = self.pinot_jobs.iter().filter(|job| job.table.as_ref() == Some(&table.name)).filter_map(running);
        ordered(tables::of(self, table).into_iter().chain(jobs))
    }

    pub fn concerns_of_server(&self, server: &Instance) -> Vec<Concern> {
        ordered(instances::of_server(self, server))
    }
}

fn running(job: &PinotJob) -> Option<Concern> {
    let table = job.table.clone().filter(|_| job.is_running())?;
    let record = job.rebalance.as_ref()?;
    let detail = format!("Its job there is {}.", record.original_id);
    let title = format!("Pinot is rebalancing {table}");
    Some(Concern::new("job.pinot", Severity::Activity, title, detail, Lead::Table { table }))
}
