//! Which tier's directory each replica is in. Only servers know this, so it is asked for now and then.

use std::collections::BTreeMap;

use crate::{Time, model::NameList, seen::Seen};

/// What a server says about one replica.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Directory {
    Default,
    Tier(String),
    /// The server did not answer, or has not loaded the replica.
    Unknown,
}

/// Holds only the replicas that are not in the default directory.
#[derive(Debug, Clone, Default)]
pub struct ReplicaTiers(BTreeMap<String, BTreeMap<Directory, NameList>>);

impl ReplicaTiers {
    /// Segments must come in sorted order.
    pub fn push(&mut self, segment: &str, server: &str, directory: Directory) {
        if directory != Directory::Default {
            self.0.entry(server.to_owned()).or_default().entry(directory).or_default().push(segment);
        }
    }

    pub fn of(&self, segment: &str, server: &str) -> &Directory {
        let mut lists = self.0.get(server).into_iter().flatten();
        lists
            .find(|(_, segments)| segments.position(segment).is_some())
            .map_or(&Directory::Default, |(directory, _)| directory)
    }
}

#[derive(Debug)]
pub struct TierReport {
    pub read_at: Time,
    pub replicas: Seen<ReplicaTiers>,
}
