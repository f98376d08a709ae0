//! What the page of a running or finished rebalance shows. It is stored with the job.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{MoveProgress, ServerProgress};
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
    pub standing: Option<MoveProgress>,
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
        let planned = ServerProgress { adds: self.expected.0, bytes: self.expected.1, ..ServerProgress::default() };
        self.standing.as_ref().map_or(planned, MoveProgress::total)
    }

    pub fn update(&mut self, standing: MoveProgress, now: Time) {
        if self.standing.as_ref().is_none_or(|before| before.servers != standing.servers) {
            self.moved_at = Some(now);
        }
        self.lowest_serving = self.lowest_serving.into_iter().chain(standing.fewest_serving).min();
        self.standing = Some(MoveProgress { lagging: BTreeMap::new(), ..standing });
    }

    /// Updates a known attempt, and adds an unknown one if it `belongs` here.
    pub fn note_attempt(&mut self, job: &PinotJob, belongs: bool) {
        match self.attempts.iter_mut().find(|known| known.id == job.id) {
            Some(known) => known.clone_from(job),
            None => self.attempts.extend(belongs.then(|| job.clone())),
        }
    }
}

impl Board {
    pub fn total(&self) -> ServerProgress {
        let mut total = ServerProgress::default();
        self.tables.iter().for_each(|table| total += table.total());
        total
    }

    pub fn servers(&self) -> BTreeMap<&str, ServerProgress> {
        let mut servers = BTreeMap::<&str, ServerProgress>::new();
        for (server, progress) in self.tables.iter().flat_map(|table| &table.standing).flat_map(|own| &own.servers) {
            *servers.entry(server).or_default() += *progress;
        }
        servers
    }

    pub fn fewest_serving(&self) -> Option<u32> {
        self.tables.iter().filter_map(|table| table.standing.as_ref()?.fewest_serving).min()
    }

    pub fn lowest_serving(&self) -> Option<u32> {
        self.tables.iter().filter_map(|table| table.lowest_serving).min()
    }

    pub fn stalls(&self) -> Vec<Finding> {
        crate::finding::merged(self.tables.iter().flat_map(|table| table.stalls.clone()).collect())
    }
}
