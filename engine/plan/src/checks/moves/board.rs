//! What the page of a running or finished rebalance shows. It is stored with the job.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{MoveProgress, ServerProgress, follow::Asked};
use crate::{Time, finding::Finding, model::PinotJob};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Failed,
    Moving,
    #[default]
    Waiting,
    Done,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TableBoard {
    pub table: String,
    pub phase: Phase,
    /// What it is waiting for, or why it failed.
    pub message: Option<String>,
    /// Until it begins, the replicas and bytes that the plan expects to add.
    pub expected: (u64, u64),
    #[serde(rename = "standing")]
    pub progress: Option<MoveProgress>,
    /// The fewest serving replicas that Decant has seen.
    pub lowest_serving: Option<u32>,
    /// Each of Pinot's attempts, oldest first, as last seen. They stay when Pinot forgets them.
    pub attempts: Vec<PinotJob>,
    pub stalls: Vec<Finding>,
    pub moved_at: Option<Time>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Board {
    pub tables: Vec<TableBoard>,
    /// The replicas that have been reloaded afterwards, and all that are to be.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reloads: Option<(u64, u64)>,
}

impl TableBoard {
    pub fn total(&self) -> ServerProgress {
        let (adds, bytes) = self.expected;
        match &self.progress {
            Some(progress) => progress.total(),
            None => ServerProgress { adds, bytes, ..ServerProgress::default() },
        }
    }

    pub fn update(&mut self, progress: &MoveProgress, now: Time) {
        if self.progress.as_ref().is_none_or(|before| before.servers != progress.servers) {
            self.moved_at = Some(now);
        }
        self.lowest_serving = self.lowest_serving.into_iter().chain(progress.fewest_serving).min();
        let servers = progress.servers.clone();
        self.progress = Some(MoveProgress { servers, lagging: BTreeMap::new(), ..*progress });
    }

    /// Updates the known attempts from Pinot's records, and adds those that `asked` has started.
    pub fn note_attempts(&mut self, records: &[PinotJob], asked: &Asked) {
        for known in &mut self.attempts {
            if let Some(record) = records.iter().find(|record| record.id == known.id) {
                known.clone_from(record);
            }
        }
        let is_new = |job: &&PinotJob| asked.started(job) && self.attempts.iter().all(|known| known.id != job.id);
        let mut new: Vec<PinotJob> = records.iter().filter(is_new).cloned().collect();
        new.sort_by_key(PinotJob::attempt);
        self.attempts.extend(new);
    }
}

impl Board {
    pub fn total(&self) -> ServerProgress {
        self.tables.iter().map(TableBoard::total).sum()
    }

    pub fn servers(&self) -> BTreeMap<&str, ServerProgress> {
        let mut servers = BTreeMap::<&str, ServerProgress>::new();
        for table in self.tables.iter().flat_map(|table| &table.progress) {
            for (server, progress) in &table.servers {
                *servers.entry(server).or_default() += *progress;
            }
        }
        servers
    }

    pub fn fewest_serving(&self) -> Option<u32> {
        self.tables.iter().filter_map(|table| table.progress.as_ref()?.fewest_serving).min()
    }

    pub fn lowest_serving(&self) -> Option<u32> {
        self.tables.iter().filter_map(|table| table.lowest_serving).min()
    }

    pub fn stalls(&self) -> Vec<Finding> {
        crate::finding::merged(self.tables.iter().flat_map(|table| table.stalls.clone()).collect())
    }
}
