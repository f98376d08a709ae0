//! Looks at every instance again, once all waves are done.

use std::time::Duration;

use decant_plan::{
    checks::instances::ready::Readiness,
    model::Role,
    operations::restart::{ORDER, signs_of_role},
    receipt::Check,
};

use super::Run;
use crate::{Result, watcher::Fresh};

/// A commit on a busy table undoes some signs for a moment.
const SETTLE_FOR: Duration = Duration::from_secs(20);

impl Run<'_> {
    pub async fn verify_processes(&self) -> Result<Vec<Check>> {
        let ids = Vec::from_iter(self.detail.instances().cloned());
        let picture = self.watcher.look(Fresh::States).await?.picture;
        let processes = self.processes(&picture, &ids).await?;
        Ok(ids.iter().map(|id| self.turns.of(id).check(id, &Ok(processes[id].clone()))).collect())
    }

    pub async fn verify_signs(&self) -> Result<Vec<Check>> {
        let mut checks = Vec::new();
        for role in ORDER {
            let mut doubtful = Vec::from_iter(self.detail.instances().filter(|id| Role::of(id) == role).cloned());
            let deadline = tokio::time::Instant::now() + SETTLE_FOR;
            let mut signs = Vec::new();
            // Each has to be ready once. Among many servers, one is always in the middle of a commit.
            while !doubtful.is_empty() {
                let is_last_look = tokio::time::Instant::now() >= deadline;
                let looks: Vec<Readiness> = self.group(&doubtful).readiness().await?;
                let (settled, unsettled): (Vec<_>, Vec<_>) =
                    doubtful.into_iter().zip(looks).partition(|(_, readiness)| readiness.is_ready() || is_last_look);
                signs.extend(settled.into_iter().map(|(id, readiness)| (id, readiness.checks)));
                doubtful = unsettled.into_iter().map(|(id, _)| id).collect();
                if !doubtful.is_empty() {
                    self.job.await_others().await;
                }
            }
            checks.extend(signs_of_role(role, &signs));
        }
        Ok(checks)
    }
}
