//! A restarter as it is written in the settings.

use std::path::{Path, PathBuf};

use decant_jobs::{KubernetesAccess, RestartWay, Restarter};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RestarterOptions {
    command: Option<Words>,
    kubernetes: Option<KubernetesAccess>,
    #[serde(deserialize_with = "super::file::list")]
    clusters: Vec<String>,
}

/// No shell reads it, so one text would be taken for a program's name.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a list of a program and its arguments, such as [\"ssh\", \"host\"]")]
enum Words {
    List(Vec<String>),
}

impl RestarterOptions {
    /// Relative paths start at `folder`.
    pub fn resolve(self, name: &str, folder: &Path) -> Result<Restarter, String> {
        let way = match (self.command, self.kubernetes) {
            (Some(Words::List(mut command)), None) if !command.is_empty() => {
                // A bare name is looked for on the PATH.
                if command[0].contains('/') {
                    command[0] = folder.join(&command[0]).display().to_string();
                }
                RestartWay::Command(command)
            }
            (None, Some(access)) => {
                access.validate()?;
                let beside = |file: Option<PathBuf>| file.map(|file| folder.join(file));
                let (token_file, ca_file) = (beside(access.token_file), beside(access.ca_file));
                RestartWay::Kubernetes(KubernetesAccess { token_file, ca_file, ..access })
            }
            _ => return Err("Give it either a command or kubernetes.".to_owned()),
        };
        Ok(Restarter { name: name.to_owned(), clusters: self.clusters, way })
    }
}
