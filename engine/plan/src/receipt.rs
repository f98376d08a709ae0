//! What a job found when it looked at the cluster again.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Time, seen::Seen};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Passed,
    Failed,
    /// The check was needed and could not be made, so the job is not verified.
    Unknown,
    /// A part of a connection that is not set up. In a receipt it counts as unknown.
    Skipped,
}

impl Outcome {
    pub fn label(self) -> &'static str {
        match self {
            Self::Passed => "Passed",
            Self::Failed => "Failed",
            Self::Unknown => "Unknown",
            Self::Skipped => "Skipped",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub name: String,
    pub outcome: Outcome,
    pub expected: String,
    pub found: String,
}

/// A check before its result is in.
pub struct Expectation {
    name: String,
    expected: String,
}

impl Check {
    pub fn that(name: impl Into<String>, expected: impl Into<String>) -> Expectation {
        Expectation { name: name.into(), expected: expected.into() }
    }
}

impl Expectation {
    pub fn is(self, outcome: Outcome, found: impl Into<String>) -> Check {
        Check { name: self.name, outcome, expected: self.expected, found: found.into() }
    }

    /// Judges what was seen. `judge` describes it, as `Ok` if it is right and `Err` if not.
    pub fn judge<T>(self, seen: &Seen<T>, judge: impl FnOnce(&T) -> Result<String, String>) -> Check {
        match seen.as_ref().map(judge) {
            Ok(Ok(found)) => self.is(Outcome::Passed, found),
            Ok(Err(found)) => self.is(Outcome::Failed, found),
            Err(unread) => self.is(Outcome::Unknown, &unread.reason),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Receipt {
    pub checked_at: Time,
    pub checks: Vec<Check>,
}

impl Receipt {
    pub fn with(&self, outcome: Outcome) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(move |check| check.outcome == outcome)
    }

    /// Passed only if something was checked and every check passed.
    pub fn verdict(&self) -> Outcome {
        let any = |outcome| self.with(outcome).next().is_some();
        if any(Outcome::Failed) {
            Outcome::Failed
        } else if any(Outcome::Unknown) || any(Outcome::Skipped) || !any(Outcome::Passed) {
            Outcome::Unknown
        } else {
            Outcome::Passed
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Outcome::*, *};

    #[test]
    fn only_a_receipt_without_doubt_passes() {
        let verdict = |outcomes: &[Outcome]| {
            let checks = outcomes.iter().map(|outcome| Check::that("", "").is(*outcome, "")).collect();
            Receipt { checked_at: Time::UNIX_EPOCH, checks }.verdict()
        };
        assert_eq!(verdict(&[Passed, Passed]), Passed);
        assert_eq!(verdict(&[Passed, Skipped]), Unknown);
        assert_eq!(verdict(&[Passed, Unknown]), Unknown);
        assert_eq!(verdict(&[Unknown, Failed]), Failed);
        assert_eq!(verdict(&[Skipped]), Unknown);
        assert_eq!(verdict(&[]), Unknown);
    }
}
