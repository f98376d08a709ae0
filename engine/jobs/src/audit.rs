//! The record of who did what, and of every write that was sent to a cluster.

use chrono::{NaiveDate, NaiveTime, TimeDelta};
use decant_plan::{Time, address::tidy, words};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Caller, Door, Engine, Error, Result};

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
    pub const ALL: [(Self, &str); 18] = [
        (Self::Planned, "Planned"),
        (Self::Asked, "Asked for approval"),
        (Self::Approved, "Approved"),
        (Self::Declined, "Declined"),
        (Self::Started, "Started"),
        (Self::Paused, "Paused"),
        (Self::Resumed, "Resumed"),
        (Self::Cancelled, "Cancelled"),
        (Self::Remedied, "Chose a remedy"),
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
    pub door: Door,
    pub action: Action,
    pub clusters: Vec<String>,
    /// The id of a job or a plan, or an account's name. It may be empty.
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
    /// A day in UTC, or an RFC 3339 time.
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

fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(tidy).filter(|text| !text.is_empty())
}

fn instant(text: &str, days_on: i64) -> Result<Time> {
    let day = text.parse::<NaiveDate>().ok().and_then(|day| day.checked_add_signed(TimeDelta::days(days_on)));
    let time = day.map(|day| day.and_time(NaiveTime::MIN).and_utc()).or_else(|| text.parse().ok());
    time.ok_or_else(|| {
        Error::Invalid(format!("{text:?} is not a time. Write it like 2027-01-09 or 2027-01-09T02:00:00Z."))
    })
}

impl Engine {
    /// Newest first.
    pub async fn audit(&self, caller: &Caller, filter: &AuditFilter) -> Result<Vec<AuditEntry>> {
        caller.require_admin()?;
        let (action, known) =
            (given(&filter.action).map(str::to_lowercase), Action::ALL.map(|(own, _)| words::key(own)));
        if action.as_ref().is_some_and(|action| !known.contains(action)) {
            return Err(Error::Invalid(format!("The actions are {}.", known.join(", "))));
        }
        let limit = Some(filter.limit.unwrap_or(DEFAULT_ENTRIES)).filter(|limit| *limit <= MOST_AUDIT_ENTRIES);
        let too_many = || Error::Invalid(format!("Ask for at most {MOST_AUDIT_ENTRIES} entries, or export them."));
        let time = |text, days_on| given(text).map(|text| instant(text, days_on)).transpose();
        let query = AuditQuery {
            texts: [&filter.who, &filter.cluster, &filter.q].map(given),
            action,
            times: [time(&filter.since, 0)?, time(&filter.until, 1)?],
            before: filter.before,
            limit: limit.ok_or_else(too_many)?,
        };
        self.store.audit_entries(&query).await
    }
}
