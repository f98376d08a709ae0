//! Looks at a table again for the receipt.

use std::{collections::HashSet, time::Duration};

use decant_plan::{
    checks::{integrity, partitions::Partition},
    model::{TableType, digest::Scope},
    operations::repair::{
        Goal,
        verify::{self, Before, Consumption, Rows},
    },
    receipt::{Check, Outcome},
    seen::{Seen, Unread},
};

use super::{Mender, before};
use crate::{Error, Result, now};

/// Brokers and servers learn of a change a moment after it is made.
const SETTLE_FOR: Duration = Duration::from_secs(30);

impl Mender<'_> {
    pub(super) async fn verify(&self, goal: Goal) -> Result<Vec<Check>> {
        let before = self.job.journal.require(&before(&self.remedies.table)).await?;
        // First, since the table's health rests on what this finds.
        let of_files = self.examine_mended(goal).await?;
        let are_passed = |checks: &Vec<Check>| checks.iter().all(|check| check.outcome == Outcome::Passed);
        let mut checks = self.job.settle(SETTLE_FOR, || self.look(goal, &before), are_passed).await?;
        checks.extend(of_files);
        Ok(checks)
    }

    /// Takes in what a check has found too, since somebody else may have mended that.
    async fn examine_mended(&self, goal: Goal) -> Result<Vec<Check>> {
        let remedies = self.remedies;
        let loaded = remedies.resets.iter().chain(&remedies.refetches).map(|some| &some.segment);
        let mut names: HashSet<String> = loaded.chain(&remedies.refills).chain(&remedies.unrecorded).cloned().collect();
        if goal == Goal::Repair {
            names.extend(self.state().await?.table.faults.iter().map(|fault| fault.segment.clone()));
        }
        let examiner = self.examiner().await?;
        let segments = examiner.finished(|name| names.contains(name)).await?;
        if segments.is_empty() {
            return Ok(Vec::new());
        }
        let mut found = examiner.examine(&segments).await?;
        examiner.publish(&found, Some(&names)).await?;
        // A replica that has only been loaded again says nothing of an archive that Decant cannot reach.
        let written: HashSet<_> = remedies.refills.iter().chain(&remedies.unrecorded).collect();
        found.unread_archives.retain(|(name, _)| written.contains(name));
        let [archives, replicas] = integrity::checks(&found);
        Ok((!written.is_empty() || archives.outcome == Outcome::Failed)
            .then_some(archives)
            .into_iter()
            .chain([replicas])
            .collect())
    }

    async fn look(&self, goal: Goal, before: &Before) -> Result<Vec<Check>> {
        let table = self.replica_states().await?.table;
        let mut positions = Ok(Vec::new());
        if table.consumes() {
            // The picture keeps the answer, or the reason why there is none.
            _ = self.watcher.read_stream(&table).await;
            positions = self.watcher.read_offsets(&table).await;
        }
        let listed = self.half().segments().await?;
        let names = Vec::from_iter(listed.iter().map(|segment| segment.name.clone()));
        let counts: Seen<_> = match self.half().counts(Scope::Stored(self.kind), &names).await {
            Err(error) if error.is_transient() => return Err(error),
            outcome => outcome.map_err(Unread::from),
        };
        let state = self.state().await?;
        let config = state.table.config.as_ref().map_err(|unread| Error::Failed(unread.reason.clone()))?;
        let partitions = Partition::all(&state.segments);

        let mut checks = vec![match goal {
            Goal::Pause => verify::paused(&state.table, &partitions),
            _ => verify::health(self.remedies, &state.table, &state.picture.concerns_of(&state.table)),
        }];
        let rows = Rows { config, kind: self.kind, listed: &listed, counts: &counts, now: now() };
        checks.push(verify::rows(self.remedies, before, &rows));
        let started = self.started_partitions();
        if self.kind == TableType::Realtime && (goal == Goal::Pause || !started.is_empty()) {
            checks.push(verify::offsets(self.remedies, before, &partitions));
        }
        if !started.is_empty() {
            let seen = Consumption { config, partitions: &partitions, positions: &positions, counts: &counts };
            checks.push(verify::new_rows(&self.remedies.table, &started, before, &seen));
        }
        Ok(checks)
    }
}
