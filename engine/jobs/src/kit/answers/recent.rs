//! Remembers the rows that the latest comparisons have found, which must reach no stored record.

use std::{
    collections::VecDeque,
    sync::{Mutex, MutexGuard, PoisonError},
};

use decant_plan::checks::compare::Comparison;

const MOST_KEPT: usize = 20;

/// Each with the id of its job, newest first.
#[derive(Default)]
pub(crate) struct RecentComparisons(Mutex<VecDeque<(String, Comparison)>>);

impl RecentComparisons {
    fn kept(&self) -> MutexGuard<'_, VecDeque<(String, Comparison)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn keep(&self, job: &str, found: Comparison) {
        let mut kept = self.kept();
        kept.push_front((job.to_owned(), found));
        kept.truncate(MOST_KEPT);
    }

    pub fn of(&self, job: &str) -> Option<Comparison> {
        self.kept().iter().find(|(id, _)| id == job).map(|(_, found)| found.clone())
    }
}
