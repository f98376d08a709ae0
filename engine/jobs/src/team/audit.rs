//! The record of who did what, and of every write that was sent to a cluster.

use chrono::{NaiveDate, TimeDelta};
use decant_plan::{
    Time,
    typed::{given, instant},
    words,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Caller, Channel, Engine, Error, Result};

pub(crate) const NO_CLUSTER: &[String] = &[];
const DEFAULT_ENTRIES: u32 = 100;
pub const MOST_AUDIT_ENTRIES: u32 = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "AuditAction")]
pub enum Action {
    Planned,
    Asked,
    Approved,
    Declined,
    Started,
    Paused,
    Resumed,
    Cancelled,
    Remedied,
    Acknowledged,
    Silenced,
    Wrote,
    Shared,
    Unshared,
    Configured,
    Account,
    Token,
    SignedIn,
    SignInRefused,
    SignedOut,
}

impl Action {
    pub const ALL: [(Self, &str); 20] = [
        (Self::Planned, "Planned"),
        (Self::Asked, "Asked for approval"),
        (Self::Approved, "Approved"),
        (Self::Declined, "Declined"),
        (Self::Started, "Started"),
        (Self::Paused, "Paused"),
        (Self::Resumed, "Resumed"),
        (Self::Cancelled, "Cancelled"),
        (Self::Remedied, "Chose a remedy"),
        (Self::Acknowledged, "Acknowledged"),
        (Self::Silenced, "Silenced"),
        (Self::Wrote, "Wrote to a cluster"),
        (Self::Shared, "Shared"),
        (Self::Unshared, "Revoked a link"),
        (Self::Configured, "Configured"),
        (Self::Account, "Changed an account"),
        (Self::Token, "Changed a token"),
        (Self::SignedIn, "Signed in"),
        (Self::SignInRefused, "Was refused sign-in"),
        (Self::SignedOut, "Signed out"),
    ];

    pub fn label(self) -> &'static str {
        Self::ALL.iter().find(|(action, _)| *action == self).map_or("", |(_, label)| label)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AuditEntry {
    pub number: i64,
    pub at: Time,
    pub who: String,
    pub door: Channel,
    pub action: Action,
    pub clusters: Vec<String>,
    /// The id of a job, a plan or an incident, or an account's name. It may be empty.
    pub subject: String,
    pub text: String,
    /// The HTTP status of a write. It is absent if no answer came, and the write may then have been carried out.
    pub status: Option<u16>,
}

/// A blank value is no filter.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct AuditFilter {
    pub who: Option<String>,
    pub action: Option<String>,
    pub cluster: Option<String>,
    /// Part of the text or the subject.
    pub q: Option<String>,
    /// A day or a time, in UTC unless it has an offset.
    pub since: Option<String>,
    /// The same. A day counts to its end.
    pub until: Option<String>,
    /// Only entries with a lower number.
    pub before: Option<i64>,
    /// At most 1,000. The default is 100.
    pub limit: Option<u32>,
}

/// A filter in its proper form.
pub(crate) struct AuditQuery<'a> {
    pub texts: [Option<&'a str>; 3],
    pub action: Option<String>,
    pub times: [Option<Time>; 2],
    pub before: Option<i64>,
    pub limit: u32,
}

/// A bare day counts to its end.
fn end(text: &str) -> Result<Time, String> {
    let length = if text.parse::<NaiveDate>().is_ok() { TimeDelta::days(1) } else { TimeDelta::zero() };
    instant(text).map(|at| at.checked_add_signed(length).unwrap_or(at))
}

impl Engine {
    /// Newest first.
    pub async fn audit(&self, caller: &Caller, filter: &AuditFilter) -> Result<Vec<AuditEntry>> {
        caller.require_admin()?;
        let known = Action::ALL.map(|(action, _)| words::key(action));
        let action = given(&filter.action).map(str::to_lowercase);
        if action.as_ref().is_some_and(|action| !known.contains(action)) {
            return Err(Error::Invalid(format!("The actions are {}.", known.join(", "))));
        }
        let limit = Some(filter.limit.unwrap_or(DEFAULT_ENTRIES)).filter(|limit| *limit <= MOST_AUDIT_ENTRIES);
        let too_many = || Error::Invalid(format!("Ask for at most {MOST_AUDIT_ENTRIES} entries, or export them."));
        let since = given(&filter.since).map(instant).transpose();
        let until = given(&filter.until).map(end).transpose();
        let query = AuditQuery {
            texts: [&filter.who, &filter.cluster, &filter.q].map(given),
            action,
            times: [since.map_err(Error::Invalid)?, until.map_err(Error::Invalid)?],
            before: filter.before,
            limit: limit.ok_or_else(too_many)?,
        };
        self.store.audit_entries(&query).await
    }
}
