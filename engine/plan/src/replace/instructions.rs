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
