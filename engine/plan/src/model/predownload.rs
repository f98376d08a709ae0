//! How a predownload stands.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::words::{bytes, count, number};

pub const TOKEN_VARIABLE: &str = "DECANT_JOB_TOKEN";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Complete,
    /// Worth running again.
    Partial,
    OutOfTime,
    /// Running it again would change nothing.
    Hopeless,
}

impl Ending {
    /// The exit code and the start of the marker file's name, which are those of Pinot's own predownload.
    pub fn signals(self) -> (u8, &'static str) {
        match self {
            Self::Complete => (0, "SUCCESS"),
            Self::Partial | Self::OutOfTime => (1, "FAILURE"),
            Self::Hopeless => (2, "NONRETRIABLEFAILURE"),
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Complete => "Complete",
            Self::Partial => "Partly failed",
            Self::OutOfTime => "Out of time",
            Self::Hopeless => "Hopeless",
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Predownload {
    pub instance: String,
    /// Absent while it runs.
    pub outcome: Option<Ending>,
    pub segments: u64,
    /// They were there already, with the right CRC.
    pub kept: u64,
    pub fetched: u64,
    /// Encrypted, with no peer to give them.
    pub left_to_server: u64,
    pub failed: u64,
    /// Of the segments still to come, by their records.
    pub bytes_left: u64,
    pub bytes_fetched: u64,
    /// The first few.
    pub problems: Vec<String>,
}

impl Predownload {
    pub fn done(&self) -> u64 {
        self.kept.saturating_add(self.fetched).saturating_add(self.left_to_server)
    }

    pub fn summary(&self) -> String {
        let others =
            [(self.kept, "there already"), (self.left_to_server, "left to the server"), (self.failed, "failed")];
        let others: String =
            others.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!(", {} {what}", number(*n))).collect();
        format!(
            "{} of {} fetched ({}){others}",
            number(self.fetched),
            count(self.segments, "segment"),
            bytes(self.bytes_fetched)
        )
    }
}
