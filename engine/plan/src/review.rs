//! The part of a plan that every operation shares, and that the job runner acts on.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    finding::{Checks, Code, Finding, Level},
    key::Key,
    secrets,
};

/// A planner's result. `D` is what only this operation's page knows how to show.
#[derive(Debug, Clone)]
pub struct Planned<D> {
    pub review: Review,
    pub detail: D,
    pub assumptions: Vec<Assumption>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Review {
    pub title: String,
    /// Every cluster that the job reads or writes.
    pub clusters: Vec<String>,
    #[serde(flatten)]
    pub checks: Checks,
    pub steps: Vec<Step>,
    pub locks: Vec<Lock>,
    /// Text that the user must type to start, where data would be lost.
    pub confirmation: Option<String>,
    /// Its tables are beyond the budget for digests, so it digests a sample unless it is told to digest all.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub digests_a_sample: bool,
}

impl Review {
    pub fn writes_to(&self, cluster: &str) -> bool {
        let calls = self.steps.iter().flat_map(|step| &step.calls).filter(|call| call.writes).map(|call| &call.cluster);
        let locks = self.locks.iter().filter(|lock| lock.exclusive).map(|lock| &lock.cluster);
        calls.chain(locks).any(|name| name.eq_ignore_ascii_case(cluster))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    /// Names the step in the journal.
    pub key: String,
    pub title: String,
    pub calls: Vec<Call>,
}

impl Step {
    pub fn new(step: impl Key, title: impl Into<String>, calls: impl IntoIterator<Item = Call>) -> Self {
        Self { key: step.text(), title: title.into(), calls: calls.into_iter().collect() }
    }

    /// The last step of every plan.
    pub fn verify(title: impl Into<String>, calls: impl IntoIterator<Item = Call>) -> Self {
        Self { key: "verify".to_owned(), title: title.into(), calls: calls.into_iter().collect() }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Call {
    pub cluster: String,
    /// Such as `POST /tables`.
    pub request: String,
    pub writes: bool,
}

impl Call {
    pub fn read(cluster: &str, request: impl Into<String>) -> Self {
        Self { cluster: cluster.to_owned(), request: request.into(), writes: false }
    }

    pub fn write(cluster: &str, request: impl Into<String>) -> Self {
        Self { writes: true, ..Self::read(cluster, request) }
    }
}

/// A table that no other job may change meanwhile. Jobs that only read a table can share it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Lock {
    pub cluster: String,
    pub resource: String,
    pub exclusive: bool,
}

impl Lock {
    pub fn read_table(cluster: &str, table: &str) -> Self {
        // Brokers treat names that differ only in case as one table.
        Self { cluster: cluster.to_owned(), resource: format!("table {}", table.to_lowercase()), exclusive: false }
    }

    pub fn server(cluster: &str, server: &str) -> Self {
        Self { cluster: cluster.to_owned(), resource: format!("server {server}"), exclusive: true }
    }

    pub fn is_of_a_server(&self) -> bool {
        self.resource.starts_with("server ")
    }

    /// Something other than a table or a server, such as `brokers`.
    pub fn named(cluster: &str, resource: String) -> Self {
        Self { cluster: cluster.to_owned(), resource, exclusive: true }
    }

    pub fn write_table(cluster: &str, table: &str) -> Self {
        Self { exclusive: true, ..Self::read_table(cluster, table) }
    }
}

/// Something that must be the same when the plan starts as when it was made.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Assumption {
    /// Completes "… has changed".
    pub subject: String,
    /// Masked.
    pub value: Value,
    /// What the masks hide. The engine replaces this by a keyed digest before it stores or compares it.
    pub secrets: String,
}

impl Assumption {
    pub fn new(subject: impl Into<String>, value: impl Into<Value>) -> Self {
        let value = value.into();
        let mut hidden: Vec<String> =
            secrets::hidden(&value).map(|(path, secret)| format!("{path}={secret}")).collect();
        hidden.sort();
        Self { subject: subject.into(), value: secrets::mask(&value), secrets: hidden.join("\n") }
    }
}

/// Why a stored plan no longer holds, judged by a plan made just now from the same intent.
pub fn staleness<D>(stored: &Review, assumed: &[Assumption], fresh: &Planned<D>) -> Vec<String> {
    let changed = assumed.iter().filter_map(|then| {
        // An assumption that could not be looked at again shows up as a blocker instead.
        let now = fresh.assumptions.iter().find(|now| now.subject == then.subject)?;
        let differences = crate::diff::differing_paths(&then.value, &now.value);
        let named: Vec<_> = differences.iter().filter(|path| !path.is_empty()).collect();
        match (differences.is_empty(), named.is_empty()) {
            (true, _) => (then.secrets != now.secrets).then(|| format!("{} has changed, in a secret.", then.subject)),
            (false, true) => Some(format!("{} has changed.", then.subject)),
            (false, false) => Some(format!("{} has changed, at {}.", then.subject, crate::words::list(named))),
        }
    });
    let reviewed = |code: &str| stored.checks.at(Level::Warning).any(|finding| finding.code == code);
    let blockers = fresh.review.checks.at(Level::Blocker);
    let unreviewed = fresh.review.checks.at(Level::Warning).filter(|finding| !reviewed(&finding.code));
    let mut reasons: Vec<String> = changed.collect();
    // Several tables can rest on one assumption.
    reasons.sort();
    reasons.dedup();
    reasons.extend(blockers.chain(unreviewed).map(as_reason));
    reasons
}

fn as_reason(finding: &Finding) -> String {
    // That title alone does not say what to mend.
    let cause = if finding.is(Code::ClusterUnreachable) { format!(" {}", finding.cause) } else { String::new() };
    format!("{}.{cause}", finding.title)
}
