//! A server's disk and directories.

use serde::{Deserialize, Serialize};

use super::Disk;

/// What a server says about itself.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ServerFacts {
    pub disk: Option<Disk>,
    pub directories: Option<Directories>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Directories {
    /// It runs the loader that moves segments between directories.
    pub by_tier: bool,
    /// The tiers that its own settings give a directory, as Pinot keeps them: in lower case, and without `_` and `-`.
    pub tiers: Vec<String>,
}

impl Directories {
    pub fn has_tier(&self, name: &str) -> bool {
        self.tiers.contains(&name.replace(['_', '-'], "").to_lowercase())
    }
}
