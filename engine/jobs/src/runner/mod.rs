//! Runs jobs, and owns their safety. It knows operations only through their trait.

mod context;
mod control;
mod drive;
mod drivers;
mod erased;
mod journal;
mod meter;
mod notes;
mod operation;
mod reporter;
mod steps;
mod trouble;
mod waiting;

pub(crate) use context::JobContext;
pub(crate) use drivers::Drivers;
pub(crate) use erased::{AnyOperation, Erased, erase_plan};
pub(crate) use journal::{Journal, Note};
pub(crate) use meter::Meter;
pub(crate) use notes::{DIGESTS_ALL, PROBES};
pub use operation::Named;
pub(crate) use operation::{Concerns, Exit, Operation, unobserved};
pub(crate) use trouble::Troubles;
pub(crate) use waiting::{Waiting, settle};

use crate::{Engine, Error, Event, Job, JobFilter, JobState, Result, Sample, Topic, plans::typed_id};

impl Engine {
    pub async fn job(&self, id: &str) -> Result<Job> {
        match self.store.job(&typed_id(id)).await? {
            Some(job) => Ok(self.troubles.correct(job)),
            None => Err(Error::NotFound(format!("There is no job {id:?}."))),
        }
    }

    pub async fn job_of_plan(&self, plan_id: &str) -> Result<Option<Job>> {
        Ok(self.store.job_of_plan(plan_id).await?.map(|job| self.troubles.correct(job)))
    }

    pub async fn jobs(&self, filter: &JobFilter) -> Result<Vec<Job>> {
        if self.troubles.count() == 0 {
            return self.store.jobs(filter).await;
        }
        // The store does not know every state, so it cannot filter by state.
        let stored = self.store.jobs(&JobFilter { state: None, limit: None, ..filter.clone() }).await?;
        let jobs = stored.into_iter().map(|job| self.troubles.correct(job));
        let wanted = jobs.filter(|job| filter.state.is_none_or(|state| job.state == state));
        Ok(wanted.take(filter.limit.unwrap_or(u32::MAX) as usize).collect())
    }

    pub async fn count_jobs(&self, state: JobState) -> Result<u64> {
        if self.troubles.count() == 0 {
            return self.store.count_jobs(state).await;
        }
        Ok(self.jobs(&JobFilter { state: Some(state), ..JobFilter::default() }).await?.len() as u64)
    }

    pub async fn events(&self, job_id: &str) -> Result<Vec<Event>> {
        self.store.events(job_id).await
    }

    pub async fn samples(&self, job_id: &str) -> Result<Vec<Sample>> {
        self.store.samples(job_id).await
    }

    /// What stays on the clusters if this job goes no further.
    pub fn left_behind(&self, job: &Job) -> Result<String> {
        Ok(self.operation(&job.operation)?.left_behind(job))
    }

    async fn record_state_change(&self, id: &str, event: &str) -> Result<()> {
        tracing::info!(job = id, "{event}");
        self.store.add_event(id, event).await?;
        self.changes.announce_all([Topic::Job(id), Topic::Jobs]);
        Ok(())
    }
}

#[cfg(test)]
mod tests;
