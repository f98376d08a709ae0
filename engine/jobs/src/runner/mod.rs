//! Starts, stops and resumes jobs. It knows operations only through their trait.

mod context;
mod drive;
mod meter;

use std::sync::Arc;

pub(crate) use context::JobContext;
pub(crate) use meter::Meter;
use serde_json::Value;
use tokio::task::JoinHandle;

use crate::{
    Action, Caller, Consent, Engine, Error, Event, Job, JobFilter, JobState, Plan, Result, Sample, Topic,
    clusters::acting_for,
    plans::{new_id, typed_id},
};

pub(crate) struct Running {
    task: JoinHandle<()>,
    context: Arc<JobContext>,
}

impl Running {
    pub(crate) async fn stop(self) {
        let _between_actions = self.context.between_actions().await;
        self.task.abort();
        // Its only error would say that it was aborted.
        let _ = self.task.await;
    }
}

impl Engine {
    pub async fn job(&self, id: &str) -> Result<Job> {
        self.store.job(&typed_id(id)).await?.ok_or_else(|| Error::NotFound(format!("There is no job {id:?}.")))
    }

    pub async fn job_of_plan(&self, plan_id: &str) -> Result<Option<Job>> {
        self.store.job_of_plan(plan_id).await
    }

    pub async fn jobs(&self, filter: &JobFilter) -> Result<Vec<Job>> {
        self.store.jobs(filter).await
    }

    pub async fn count_jobs(&self, state: JobState) -> Result<u64> {
        self.store.count_jobs(state).await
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

    /// A plan runs at most once, so starting it again returns its job.
    pub async fn start(self: &Arc<Self>, caller: &Caller, plan_id: &str, consent: &Consent) -> Result<Job> {
        let (plan, schedule) = (self.plan(plan_id).await?, consent.schedule()?);
        caller.require_operator(&plan.review.clusters)?;
        if let Some(job) = self.job_of_plan(&plan.id).await? {
            return Ok(job);
        }
        let admitted = async {
            self.require_approval(&plan).await?;
            self.admit(&plan, consent).await?;
            // Looking at the clusters can take minutes, in which the approval may be withdrawn.
            self.require_approval(&plan).await.map(|()| schedule)
        };
        let admitted = admitted.await;
        self.begin(caller, plan, admitted, Vec::new()).await
    }

    /// Starts a plan that is part of a job, whose own start has had any approval that is needed.
    pub(crate) async fn start_child(self: &Arc<Self>, caller: &Caller, plan: Plan, consent: &Consent) -> Result<Job> {
        let admitted = self.admit(&plan, consent).await.and_then(|()| consent.schedule());
        self.begin(caller, plan, admitted, Vec::new()).await
    }

    /// A job on whose clusters the caller is an operator.
    async fn job_for(&self, caller: &Caller, id: &str) -> Result<Job> {
        let job = self.job(id).await?;
        caller.require_operator(&job.clusters).map(|()| job)
    }

    async fn audit_job(&self, caller: &Caller, action: Action, job: &Job) -> Result<()> {
        self.store.audit(caller, action, &job.clusters, &job.id, &job.title).await
    }

    /// `notes` are in the journal before the first step runs.
    pub(crate) async fn begin(
        self: &Arc<Self>,
        caller: &Caller,
        plan: Plan,
        admitted: Result<Option<crate::schedule::Schedule>>,
        notes: Vec<(String, Value)>,
    ) -> Result<Job> {
        let (engine, caller) = (self.clone(), caller.clone());
        to_completion(async move {
            let mut running = engine.running.lock().await;
            if let Some(job) = engine.job_of_plan(&plan.id).await? {
                return Ok(job);
            }
            let (schedule, id) = (admitted?, new_id());
            engine.store.insert_job(&id, &plan, &caller, schedule.as_ref()).await?;
            for (key, value) in notes {
                engine.store.write_note(&id, &key, value.to_string()).await?;
            }
            let text = format!("{}, as plan {}", plan.review.title, plan.id);
            engine.store.audit(&caller, Action::Started, &plan.review.clusters, &id, &text).await?;
            running
                .insert(id.clone(), engine.launch(Some(&caller), &id, &format!("Started {}", caller.origin())).await?);
            engine.job(&id).await
        })
        .await
    }

    /// Continues a paused, failed or unverified job at the step where it stopped.
    pub async fn resume(self: &Arc<Self>, caller: &Caller, id: &str) -> Result<Job> {
        let job = self.resume_one(caller, id).await?;
        for child in self.children(&job).await?.iter().filter(|child| child.state == JobState::Paused) {
            self.resume_one(caller, &child.id).await?;
        }
        Ok(job)
    }

    async fn children(&self, job: &Job) -> Result<Vec<Job>> {
        // A start that is waiting for this lock comes first.
        let (_settled, mut children) = (self.running.lock().await, Vec::new());
        for plan in self.operation(&job.operation)?.child_plans(job) {
            children.extend(self.job_of_plan(&plan).await?);
        }
        Ok(children)
    }

    async fn resume_one(self: &Arc<Self>, caller: &Caller, id: &str) -> Result<Job> {
        let (engine, id, caller) = (self.clone(), self.job_for(caller, id).await?.id, caller.clone());
        to_completion(async move {
            let mut running = engine.running.lock().await;
            let job = engine.job(&id).await?;
            if !job.state.can_resume() {
                return Err(Error::Blocked(format!(
                    "Job {} is {}, so it cannot be resumed.",
                    job.id,
                    job.state.as_str()
                )));
            }
            engine.require_approved_origin(&caller, &job).await?;
            engine.store.reopen_job(&job.id, &engine.plan(&job.plan_id).await?.review.locks).await?;
            engine.audit_job(&caller, Action::Resumed, &job).await?;
            let event = format!("Resumed {}", caller.origin());
            running.insert(job.id.clone(), engine.launch(Some(&caller), &job.id, &event).await?);
            engine.job(&job.id).await
        })
        .await
    }

    /// Carries out an action that one of the job's obstacles offers.
    pub async fn remedy(self: &Arc<Self>, caller: &Caller, id: &str, key: &str) -> Result<Job> {
        let job = self.job_for(caller, id).await?;
        let offered = || job.obstacles().filter_map(|finding| finding.action.as_ref());
        let action = offered().find(|action| action.key.eq_ignore_ascii_case(key.trim())).ok_or_else(|| {
            let keys = decant_plan::words::list(offered().map(|action| &action.key));
            Error::Blocked(format!("Job {} does not offer {key:?} now. It offers {keys}.", job.id))
        })?;
        self.require_approved_origin(caller, &job).await?;
        self.record_state_change(&job.id, &format!("“{}” was chosen {}", action.label, caller.origin())).await?;
        self.store.audit(caller, Action::Remedied, &job.clusters, &job.id, &action.label).await?;
        acting_for(caller, &job.id, self.operation(&job.operation)?.remedy(self, &job, &action.key)).await?;
        match self.job(id).await? {
            job if job.state == JobState::Failed => self.resume(caller, id).await,
            job => Ok(job),
        }
    }

    pub async fn pause(self: &Arc<Self>, caller: &Caller, id: &str) -> Result<Job> {
        if self.job_for(caller, id).await?.started_by.door == crate::Door::Pinot {
            return Err(Error::Blocked(
                "Decant only follows this job, and Pinot cannot pause it. Cancel it instead.".to_owned(),
            ));
        }
        self.stop(caller, id, JobState::Paused, format!("Paused {}", caller.origin())).await
    }

    pub async fn cancel(self: &Arc<Self>, caller: &Caller, id: &str) -> Result<Job> {
        self.stop(caller, id, JobState::Cancelled, format!("Cancelled {}", caller.origin())).await
    }

    async fn stop(self: &Arc<Self>, caller: &Caller, id: &str, state: JobState, event: String) -> Result<Job> {
        let (engine, id, caller) = (self.clone(), id.to_owned(), caller.clone());
        to_completion(async move {
            let job = engine.stop_one(&caller, &id, state, event.clone()).await?;
            for child in
                engine.children(&job).await?.iter().filter(|child| child.state.is_open() && child.state != state)
            {
                match engine.stop_one(&caller, &child.id, state, format!("{event}, with job {}", job.id)).await {
                    // It has just ended by itself.
                    Ok(_) | Err(Error::Blocked(_)) => {}
                    Err(error) => return Err(error),
                }
            }
            Ok(job)
        })
        .await
    }

    async fn stop_one(self: &Arc<Self>, caller: &Caller, id: &str, state: JobState, event: String) -> Result<Job> {
        let (engine, id, caller) = (self.clone(), self.job_for(caller, id).await?.id, caller.clone());
        to_completion(async move {
            let mut running = engine.running.lock().await;
            if let Some(job) = running.remove(&id) {
                job.stop().await;
            }
            let job = engine.job(&id).await?;
            // A restore pauses a job without telling Pinot.
            let is_at_work = job.state.is_active() || job.message.as_deref() == Some(crate::data::PAUSED_BY_RESTORE);
            if is_at_work
                && let Err(error) =
                    acting_for(&caller, &id, engine.operation(&job.operation)?.stop(&engine, &job)).await
            {
                if job.state.is_active() {
                    running.insert(
                        id.clone(),
                        engine.launch(None, &id, &format!("It could not be stopped. {error}")).await?,
                    );
                }
                return Err(Error::Failed(format!("Pinot could not be told to stop, so the job goes on. {error}")));
            }
            if !engine.store.set_state(&id, state, Some(&engine.left_behind(&job)?)).await? {
                return Err(Error::Blocked(format!("Job {id} has ended already: it is {}.", job.state.as_str())));
            }
            let action = if state == JobState::Paused { Action::Paused } else { Action::Cancelled };
            engine.audit_job(&caller, action, &job).await?;
            engine.record_state_change(&id, &event).await?;
            engine.job(&id).await
        })
        .await
    }

    pub(crate) async fn resume_interrupted(self: &Arc<Self>) -> Result<()> {
        let mut running = self.running.lock().await;
        for state in JobState::ALL.into_iter().filter(|state| state.is_active()) {
            for job in self.jobs(&JobFilter { state: Some(state), ..JobFilter::default() }).await? {
                running.insert(job.id.clone(), self.launch(None, &job.id, "Resumed after a restart of Decant").await?);
            }
        }
        Ok(())
    }

    /// Its writes are put down to `caller`, or else to whoever started it.
    async fn launch(self: &Arc<Self>, caller: Option<&Caller>, id: &str, event: &str) -> Result<Running> {
        let job = self.job(id).await?;
        let context = Arc::new(JobContext::new(self.clone(), &job, self.plan(&job.plan_id).await?));
        self.record_state_change(id, event).await?;
        let work = acting_for(caller.unwrap_or(&job.started_by), id, drive::to_its_end(context.clone()));
        Ok(Running { task: tokio::spawn(work), context })
    }

    async fn record_state_change(&self, id: &str, event: &str) -> Result<()> {
        tracing::info!(job = id, "{event}");
        self.store.add_event(id, event).await?;
        self.changes.announce(Topic::Job(id));
        self.changes.announce(Topic::Jobs);
        Ok(())
    }
}

/// Finishes a change of state even if the caller hangs up, which would leave a job "running" with no task.
async fn to_completion(change: impl Future<Output = Result<Job>> + Send + 'static) -> Result<Job> {
    tokio::spawn(change).await.map_err(|panic| Error::Failed(panic.to_string()))?
}

#[cfg(test)]
mod tests;
