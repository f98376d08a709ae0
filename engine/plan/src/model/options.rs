//! Pinot's rebalance parameters. Every one is always sent, because their defaults differ between releases.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{address::tidy, words};

pub const BOOTSTRAP: &str = "bootstrap";
pub const DOWNTIME: &str = "downtime";
pub const LOW_DISK: &str = "lowDiskMode";
pub const BATCH: &str = "batchSizePerServer";
pub const FLOOR: &str = "minAvailableReplicas";
pub const BEST_EFFORTS: &str = "bestEfforts";
pub const REASSIGN: &str = "reassignInstances";
pub const CONSUMING: &str = "includeConsuming";
pub const FORCE_COMMIT: &str = "forceCommit";
pub const MINIMISE: &str = "minimizeDataMovement";
pub const UPDATE_TIER: &str = "updateTargetTier";
pub const DISK_LIMIT: &str = "diskUtilizationThreshold";
const CHECK_EVERY: &str = "externalViewCheckIntervalInMs";
pub const STEP_TIMEOUT: &str = "externalViewStabilizationTimeoutInMs";
const HEARTBEAT: &str = "heartbeatIntervalInMs";
pub const ATTEMPTS: &str = "maxAttempts";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Range {
    Flag,
    /// From this to the largest number that Pinot takes.
    From(i64),
    /// -1 for none, or a positive number.
    Limit,
    /// -1 for the controller's own, or from 0 to 1.
    Share,
    OneOf(&'static [&'static str]),
}

pub struct Setting {
    pub name: &'static str,
    pub label: &'static str,
    pub meaning: &'static str,
    pub range: Range,
    pub default: &'static str,
}

const fn setting(
    name: &'static str,
    range: Range,
    default: &'static str,
    label: &'static str,
    meaning: &'static str,
) -> Setting {
    Setting { name, label, meaning, range, default }
}

/// By subject.
#[rustfmt::skip]
pub const SETTINGS: [(&str, &[Setting]); 4] = [
    ("How replicas move", &[
        setting(LOW_DISK, Range::Flag, "false", "Low disk", "Drop a replica before adding its successor. Slower, but needs less room."),
        setting(DOWNTIME, Range::Flag, "false", "Downtime", "Move everything at once. Queries miss segments until they are loaded."),
        setting(BEST_EFFORTS, Range::Flag, "false", "Best efforts", "Go on past replicas in error and timeouts. This can break the floor."),
        setting(FLOOR, Range::From(-1000), "-1", "Replica floor", "Replicas of a segment that keep serving. -1 is all but one, -2 all but two."),
        setting(BATCH, Range::Limit, "-1", "Batch size", "The most replicas that a server gets in one step. -1 is no limit."),
        setting(DISK_LIMIT, Range::Share, "-1", "Disk limit", "The share of a disk that may fill, such as 0.8. -1 is the usual 0.9."),
    ]),
    ("Where they go", &[
        setting(BOOTSTRAP, Range::Flag, "false", "Bootstrap", "Place every segment afresh. The result is even, but much more moves."),
        setting(REASSIGN, Range::Flag, "true", "Choose servers again", "Recompute the table's stored set of servers from their present tags."),
        setting(UPDATE_TIER, Range::Flag, "false", "Update target tiers", "Record each segment's tier first. A preview cannot, so it is an estimate."),
        setting(MINIMISE, Range::OneOf(&["ENABLE", "DISABLE", "DEFAULT"]), "ENABLE", "Keep servers in their groups", "When choosing servers again. DEFAULT leaves it to the table's config."),
    ]),
    ("Consuming segments", &[
        setting(CONSUMING, Range::Flag, "true", "Move consuming segments", "Their new servers consume them again from their start."),
        setting(FORCE_COMMIT, Range::Flag, "true", "Commit them first", "So there is little to read again. Decant leaves it out where Pinot could not commit."),
        setting("allowPeerDownloadDataLoss", Range::Flag, "false", "Skip Pinot's check for lost files", "Decant still blocks a plan that would lose a segment."),
        setting("forceCommitBatchSize", Range::From(1), "2147483647", "Commits at once", "The most segments that commit together."),
        setting("forceCommitBatchStatusCheckIntervalMs", Range::From(1), "5000", "Check commits every (ms)", "How often Pinot looks whether they are done."),
        setting("forceCommitBatchStatusCheckTimeoutMs", Range::From(1), "180000", "Wait for commits (ms)", "After this, the rebalance fails."),
    ]),
    ("Timing and retries", &[
        setting(CHECK_EVERY, Range::From(1), "1000", "Check a step every (ms)", "How often Pinot looks whether a step is done."),
        setting(STEP_TIMEOUT, Range::From(1), "3600000", "Wait for a step (ms)", "With no progress for this long, the rebalance fails."),
        setting(HEARTBEAT, Range::From(1), "5000", "Heartbeat (ms)", "Decant notices a lost controller by this."),
        setting("heartbeatTimeoutInMs", Range::From(1), "3600000", "Heartbeat timeout (ms)", "After this silence, Pinot itself gives the job up."),
        setting(ATTEMPTS, Range::From(1), "1", "Attempts", "Above 1, Pinot starts a failed rebalance again by itself."),
        setting("retryInitialDelayInMs", Range::From(0), "300000", "Delay before a retry (ms)", "It doubles with each attempt."),
    ]),
];

fn settings() -> impl Iterator<Item = &'static Setting> {
    SETTINGS.iter().flat_map(|(_, settings)| *settings)
}

impl Setting {
    fn proper(&self, typed: &str) -> Result<String, String> {
        let text = tidy(typed);
        let whole = text.parse::<i32>().ok().map(i64::from);
        let (value, wanted) = match self.range {
            Range::Flag => {
                (text.to_lowercase().parse::<bool>().ok().map(|set| set.to_string()), "true or false".to_owned())
            }
            Range::From(least) => (
                whole.filter(|n| *n >= least).map(|n| n.to_string()),
                format!("a whole number from {least} to {}", i32::MAX),
            ),
            Range::Limit => (
                whole.filter(|n| *n == -1 || *n > 0).map(|n| n.to_string()),
                "-1 or a positive whole number".to_owned(),
            ),
            Range::Share => {
                let share = text.parse::<f64>().ok().filter(|share| *share == -1.0 || (0.0..=1.0).contains(share));
                (share.map(|share| share.to_string()), "-1 or a number from 0 to 1".to_owned())
            }
            Range::OneOf(words) => (
                words.iter().find(|word| word.eq_ignore_ascii_case(text)).map(ToString::to_string),
                format!("one of {}", words.join(", ")),
            ),
        };
        value.ok_or_else(|| format!("{} ({}) must be {wanted}, not {text:?}.", self.label, self.name))
    }
}

/// The settings that differ from Decant's defaults.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "BTreeMap<String, Value>")]
pub struct Options(BTreeMap<String, String>);

impl TryFrom<BTreeMap<String, Value>> for Options {
    type Error = String;

    fn try_from(given: BTreeMap<String, Value>) -> Result<Self, String> {
        given.iter().try_fold(Self::default(), |options, (name, value)| options.set(name, &as_text(value)))
    }
}

fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

impl Options {
    /// Those of a job's record that Decant knows.
    pub fn recorded(config: &Value) -> Self {
        let fields = config.as_object().into_iter().flatten();
        fields.fold(Self::default(), |options, (name, value)| options.set(name, &as_text(value)).unwrap_or(options))
    }

    pub fn set(&self, name: &str, value: &str) -> Result<Self, String> {
        let setting = settings().find(|setting| setting.name.eq_ignore_ascii_case(tidy(name))).ok_or_else(|| {
            format!(
                "There is no option {name:?}. There are {}.",
                Vec::from_iter(settings().map(|setting| setting.name)).join(", ")
            )
        })?;
        let mut changed = self.0.clone();
        changed.insert(setting.name.to_owned(), setting.proper(value)?);
        changed.retain(|name, value| name != setting.name || value != setting.default);
        Ok(Self(changed))
    }

    /// For values that the code itself chose.
    pub fn with(&self, name: &str, value: impl ToString) -> Self {
        self.set(name, &value.to_string()).expect("the value is in the setting's range")
    }

    pub fn get(&self, name: &str) -> &str {
        let default = || settings().find(|setting| setting.name == name).map_or("", |setting| setting.default);
        self.0.get(name).map_or_else(default, String::as_str)
    }

    pub fn flag(&self, name: &str) -> bool {
        self.get(name) == "true"
    }

    pub fn number(&self, name: &str) -> i64 {
        self.get(name).parse().unwrap_or(-1)
    }

    /// Pinot writes a heartbeat only when it checks a step.
    pub fn heartbeat_millis(&self) -> i64 {
        self.number(HEARTBEAT).max(self.number(CHECK_EVERY))
    }

    pub fn disk_limit(&self) -> f64 {
        self.get(DISK_LIMIT).parse().ok().filter(|share| *share >= 0.0).unwrap_or(0.9)
    }

    pub fn parameters(&self) -> impl Iterator<Item = (&'static str, &str)> {
        settings().map(|setting| (setting.name, self.get(setting.name)))
    }

    /// Such as `lowDiskMode=true and batchSizePerServer=5`.
    pub fn summary(&self) -> Option<String> {
        (!self.0.is_empty()).then(|| words::list(self.0.iter().map(|(name, value)| format!("{name}={value}"))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_tidied_and_mistakes_are_named() {
        let read = |json| serde_json::from_str::<Options>(json).map_err(|error| error.to_string());
        let options =
            read(r#"{" LOWDISKMODE": "True ", "batchSizePerServer": 5, "diskUtilizationThreshold": -1.0}"#).unwrap();
        assert_eq!(options.summary().unwrap(), "batchSizePerServer=5 and lowDiskMode=true");
        assert_eq!(options.parameters().count(), 22);
        assert!(read(r#"{"batchSizePerServer": 0}"#).unwrap_err().contains("-1 or a positive whole number"));
        assert!(read(r#"{"dryRun": false}"#).unwrap_err().contains("There is no option"));
        assert!(settings().all(|setting| setting.proper(setting.default).as_deref() == Ok(setting.default)));
    }

    #[test]
    fn a_heartbeat_is_due_no_sooner_than_the_next_check() {
        assert_eq!(Options::default().heartbeat_millis(), 5000);
        assert_eq!(Options::default().with(CHECK_EVERY, 60_000).heartbeat_millis(), 60_000);
    }
}
