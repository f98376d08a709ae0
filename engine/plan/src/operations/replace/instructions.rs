//! The command that starts a predownload on the new host.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::ReplaceDetail;
use crate::{model::predownload::TOKEN_VARIABLE, words::for_shell};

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
        options.extend(
            detail.directories.tiers.iter().map(|(tier, path)| ("--server-tier-dir", format!("{tier}={path}"))),
        );
        options.extend(detail.controllers.iter().map(|url| ("--controller", url.clone())));
        options.push(("--url", console.to_owned()));
        let mut command = format!("{TOKEN_VARIABLE}={token} decant predownload");
        let mut arguments = String::new();
        for (flag, value) in &options {
            command += &format!(" \\\n  {flag} {}", for_shell(value));
            // Kubernetes would expand $(NAME) in an argument.
            arguments += &format!("      - {}\n", json!(format!("{flag}={value}").replace('$', "$$")));
        }
        let kubernetes = format!(
            r#"initContainers:
  - name: predownload
    image: YOUR_IMAGE_WITH_DECANT
    command:
      - decant
      - predownload
{arguments}    env:
      - {{name: {TOKEN_VARIABLE}, value: "{token}"}}
    volumeMounts: COPY_FROM_THE_SERVER_CONTAINER # They must hold every directory above."#
        );
        Self { command, kubernetes }
    }
}
