//! How a predownload stands, and the command that starts one.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::ReplaceDetail;
use crate::words::{bytes, count, for_shell, number};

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

/// What to run on the new host.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Instructions {
    pub command: String,
    pub kubernetes: String,
}

impl Instructions {
    pub fn new(detail: &ReplaceDetail, console: &str, token: &str) -> Self {
        let data = detail.directories.data.as_deref().unwrap_or("/var/pinot/server/data/index");
        let mut options = vec![("--instance", detail.server.clone()), ("--data-dir", data.to_owned())];
        options.extend(detail.directories.tiers.iter().map(|(tier, path)| ("--tier-dir", format!("{tier}={path}"))));
        options.extend(detail.controllers.iter().map(|url| ("--controller", url.clone())));
        options.push(("--url", console.to_owned()));
        let lines = |line: &dyn Fn(&str, &str) -> String| {
            options.iter().map(|(flag, value)| line(flag, value)).collect::<String>()
        };
        // Kubernetes would expand $(NAME) in an argument.
        let in_yaml = |value: &str| json!(value.replace('$', "$$"));
        Self {
            command: format!(
                "{TOKEN_VARIABLE}={token} decant predownload{}",
                lines(&|flag, value| format!(" \\\n  {flag} {}", for_shell(value)))
            ),
            kubernetes: format!(
                "initContainers:\n  - name: predownload\n    image: YOUR_IMAGE_WITH_DECANT\n    command:\n      - decant\n      - predownload\n{}    \
                 env:\n      - {{name: {TOKEN_VARIABLE}, value: \"{token}\"}}\n    \
                 volumeMounts: COPY_FROM_THE_SERVER_CONTAINER # They must hold every directory above.",
                lines(&|flag, value| format!("      - {}\n", in_yaml(&format!("{flag}={value}")))),
            ),
        }
    }
}
