//! What reading a table's archives and replicas has found.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Time,
    words::{self, count},
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "fault", rename_all = "snake_case")]
pub enum Fault {
    /// The deep store has no archive that a server could load.
    BadArchive {
        /// Follows "the archive of X", as in `is missing`.
        problem: String,
    },
    /// Its replicas differ from each other, or from its record.
    OddReplicas {
        /// Those that do not have the archive's data. Empty if that cannot be told.
        servers: Vec<String>,
        /// The most rows that a replica has beyond those on record.
        surplus_rows: u64,
    },
    /// Its replicas store the same rows, and upsert hides other ones in each.
    OddWinners,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SegmentFault {
    pub segment: String,
    /// The segment's then. One with another has been replaced since.
    pub crc: Option<i64>,
    #[serde(flatten)]
    pub fault: Fault,
}

impl SegmentFault {
    pub fn is_of_archive(&self) -> bool {
        matches!(self.fault, Fault::BadArchive { .. })
    }

    pub fn text(&self) -> String {
        let segment = &self.segment;
        match &self.fault {
            Fault::BadArchive { problem } => format!("the archive of {segment} {problem}"),
            Fault::OddWinners => format!("the replicas of {segment} disagree on which of its rows are superseded"),
            Fault::OddReplicas { servers, .. } if servers.is_empty() => {
                format!("the replicas of {segment} differ from each other or from its record")
            }
            Fault::OddReplicas { servers, surplus_rows: 0 } => {
                format!("the replica of {segment} on {} has other rows", words::list(servers))
            }
            Fault::OddReplicas { servers, surplus_rows } => {
                format!(
                    "the replica of {segment} on {} has {} too many",
                    words::list(servers),
                    count(*surplus_rows, "row")
                )
            }
        }
    }
}

/// Checksums of the bytes that hold a segment's values, by column and part.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Fingerprint {
    pub columns: BTreeMap<String, BTreeMap<String, u32>>,
}

impl Fingerprint {
    /// Servers add columns and change encodings, so only the columns that both store in one way are compared.
    /// `None` if there is no such column.
    pub fn is_like(&self, other: &Self) -> Option<bool> {
        let pairs = self.columns.iter().filter_map(|(name, own)| Some((own, other.columns.get(name)?)));
        let comparable = pairs.filter(|(own, others)| own.keys().eq(others.keys()));
        comparable.map(|(own, others)| own == others).reduce(|all, next| all && next)
    }
}

/// One look at some or all of a table's finished segments.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Examination {
    /// With its type.
    pub table: String,
    pub at: Time,
    pub segments: u64,
    pub faults: Vec<SegmentFault>,
    /// The segments whose archives could not be read, each with the reason.
    pub unread_archives: Vec<(String, String)>,
    /// The same for those whose replicas could not be held to each other.
    pub unread_replicas: Vec<(String, String)>,
}

impl Examination {
    /// Takes in a later look at these segments. A fault stays unless that look has shown it to be gone.
    pub fn update(&mut self, later: &Self, was_examined: impl Fn(&str) -> bool) {
        let [archives, replicas] = [&later.unread_archives, &later.unread_replicas]
            .map(|unread| std::collections::HashSet::<&String>::from_iter(unread.iter().map(|(segment, _)| segment)));
        self.faults.retain(|old| {
            let unread = if old.is_of_archive() { &archives } else { &replicas };
            unread.contains(&old.segment) || !was_examined(&old.segment)
        });
        self.faults.extend(later.faults.iter().cloned());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_is_forgotten_only_by_a_look_that_could_read_it() {
        let fault = Fault::BadArchive { problem: "is missing".to_owned() };
        let faults = ["mended", "unread", "other"].map(|segment| SegmentFault {
            segment: segment.to_owned(),
            crc: None,
            fault: fault.clone(),
        });
        let mut known = Examination { faults: faults.to_vec(), ..Examination::default() };
        let later = Examination { unread_archives: vec![("unread".into(), "No answer.".into())], ..Default::default() };
        known.update(&later, |segment| segment != "other");
        assert_eq!(known.faults, faults[1..]);
    }
}
