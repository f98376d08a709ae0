//! Starts, resumes, remedies, pauses and cancels jobs. Each change holds the lock of its job, and of no other.

use std::sync::Arc;

use decant_plan::{finding, words};
use serde_json::Value;

use super::{DIGESTS_ALL, Exit, drivers::Driver};
use crate::{
    Action, Caller, Channel, Consent, Engine, Error, Job, JobFilter, JobState, Plan, Result, clusters::acting_for,
    data::PAUSED_BY_RESTORE, plans::new_id, schedule::Schedule,
};

impl Engine {
    /// A plan runs at most once, so starting it again returns its job.
    pub async fn start(self: &Arc<Self>, caller: &Caller, plan_id: &str, consent: &Consent) -> Result<Job> {
        let plan = self.plan(plan_id).await?;
        let schedule = consent.schedule()?;
        caller.require_operator(&plan.review.clusters)?;
        if let Some(job) = self.job_of_plan(&plan.id).await? {
            return Ok(job);
        }
        let admitted = async {
            self.require_approval(&plan).await?;
            self.admit(&plan, consent).await?;
            // Looking at the clusters can take minutes, in which the approval may be withdrawn.
            self.require_approval(&plan).await?;
            Ok(schedule)
        };
        let admitted = admitted.await;
        self.begin(caller, plan, admitted, first_notes(consent)?).await
    }

    /// Starts a plan that is part of a job, whose own start has had any approval that is needed.
    pub(crate) async fn start_child(self: &Arc<Self>, caller: &Caller, plan: Plan, consent: &Consent) -> Result<Job> {
        let admitted = self.admit(&plan, consent).await.and_then(|()| consent.schedule());
        self.begin(caller, plan, admitted, first_notes(consent)?).await
    }

    /// `notes` are in the journal before the first step runs. A refusal in `admitted` counts only if no other start
    /// of the plan has come first, since that job's work makes the plan look out of date.
    pub(crate) async fn begin(
        self: &Arc<Self>,
        caller: &Caller,
        plan: Plan,
        admitted: Result<Option<Schedule>>,
        notes: Vec<(String, Value)>,
    ) -> Result<Job> {
        let mut driver = self.drivers.lock(&plan.id).await;
        let engine = self.clone();
        let caller = caller.clone();
        to_completion(async move {
            if let Some(job) = engine.job_of_plan(&plan.id).await? {
                return Ok(job);
            }
            let schedule = admitted?;
            let id = new_id();
            {
                let _modes_stay = engine.admissions.read().await;
                engine.store.insert_job(&id, &plan, &caller, schedule.as_ref(), &notes).await?;
            }
            let recorded = async {
                let text = format!("{}, as plan {}", plan.review.title, plan.id);
                engine.store.audit(&caller, Action::Started, &plan.review.clusters, &id, &text).await?;
                engine.record_state_change(&id, &format!("Started {}", caller.origin())).await
            };
            let recorded = recorded.await;
            driver.launch(&engine, &caller, &id);
            recorded?;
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

    async fn resume_one(self: &Arc<Self>, caller: &Caller, id: &str) -> Result<Job> {
        let (mut driver, job) = self.take_control(caller, id).await?;
        if !job.state.can_resume() {
            return Err(Error::Blocked(format!("Job {} is {}, so it cannot be resumed.", job.id, job.state.as_str())));
        }
        self.require_approved_origin(caller, &job).await?;
        let engine = self.clone();
        let caller = caller.clone();
        to_completion(async move { engine.reopen(&mut driver, &caller, &job).await }).await
    }

    async fn reopen(self: &Arc<Self>, driver: &mut Driver, caller: &Caller, job: &Job) -> Result<Job> {
        let locks = self.plan(&job.plan_id).await?.review.locks;
        {
            let _modes_stay = self.admissions.read().await;
            self.store.reopen_job(&job.id, &locks).await?;
        }
        let recorded = self.record_action(caller, Action::Resumed, job, &format!("Resumed {}", caller.origin())).await;
        driver.launch(self, caller, &job.id);
        recorded?;
        self.job(&job.id).await
    }

    /// Carries out an action that one of the job's obstacles offers.
    pub async fn remedy(self: &Arc<Self>, caller: &Caller, id: &str, key: &str) -> Result<Job> {
        let (mut driver, job) = self.take_control(caller, id).await?;
        let action = offered_action(&job, key)?.clone();
        self.require_approved_origin(caller, &job).await?;
        let engine = self.clone();
        let caller = caller.clone();
        to_completion(async move {
            if job.state.is_active() {
                engine.apply_remedy(&caller, &job, &action).await?;
                return engine.job(&job.id).await;
            }
            // A job that has failed has given its locks up, and another may have its table by now.
            engine.store.take_locks(&job.id, &engine.plan(&job.plan_id).await?.review.locks).await?;
            let resumed = async {
                engine.apply_remedy(&caller, &job, &action).await?;
                if action.undoes {
                    return engine.job(&job.id).await;
                }
                engine.reopen(&mut driver, &caller, &job).await
            };
            let resumed = resumed.await;
            if resumed.is_err() || action.undoes {
                engine.store.free_locks_if_ended(&job.id).await?;
            }
            resumed
        })
        .await
    }

    async fn apply_remedy(&self, caller: &Caller, job: &Job, action: &finding::Action) -> Result<()> {
        self.record_state_change(&job.id, &format!("“{}” was chosen {}", action.label, caller.origin())).await?;
        self.store.audit(caller, Action::Remedied, &job.clusters, &job.id, &action.label).await?;
        acting_for(caller, &job.id, self.operation(&job.operation)?.remedy(self, job, &action.key)).await
    }

    pub async fn pause(self: &Arc<Self>, caller: &Caller, id: &str) -> Result<Job> {
        if self.job_for(caller, id).await?.started_by.door == Channel::Pinot {
            return Err(Error::Blocked(
                "Decant only follows this job, and Pinot cannot pause it. Cancel it instead.".to_owned(),
            ));
        }
        self.stop(caller, id, Stop::PAUSE).await
    }

    pub async fn cancel(self: &Arc<Self>, caller: &Caller, id: &str) -> Result<Job> {
        self.stop(caller, id, Stop::CANCEL).await
    }

    async fn stop(self: &Arc<Self>, caller: &Caller, id: &str, stop: Stop) -> Result<Job> {
        let engine = self.clone();
        let id = id.to_owned();
        let caller = caller.clone();
        to_completion(async move {
            let event = format!("{} {}", words::capitalised(stop.state.as_str()), caller.origin());
            let job = engine.stop_one(&caller, &id, stop, &event).await?;
            let children = engine.children(&job).await?;
            for child in children.iter().filter(|child| child.state.is_open() && child.state != stop.state) {
                match engine.stop_one(&caller, &child.id, stop, &format!("{event}, with job {}", job.id)).await {
                    // It has just ended by itself.
                    Ok(_) | Err(Error::Blocked(_)) => {}
                    Err(error) => return Err(error),
                }
            }
            Ok(job)
        })
        .await
    }

    async fn stop_one(self: &Arc<Self>, caller: &Caller, id: &str, stop: Stop, event: &str) -> Result<Job> {
        let (mut driver, job) = self.take_control(caller, id).await?;
        if !job.state.is_open() {
            return Err(Error::Blocked(format!("Job {} has ended already: it is {}.", job.id, job.state.as_str())));
        }
        let was_driven = driver.stop().await;
        if let Err(error) = self.wind_down(caller, &job.id, stop).await {
            if was_driven {
                let recorded = self.record_state_change(&job.id, &format!("It could not be stopped. {error}")).await;
                driver.launch(self, &job.started_by, &job.id);
                recorded?;
            }
            return Err(error);
        }
        self.record_action(caller, stop.action, &job, event).await?;
        self.job(&job.id).await
    }

    /// Cleans up after a job whose task has been stopped, and gives it its new state.
    async fn wind_down(&self, caller: &Caller, id: &str, stop: Stop) -> Result<()> {
        let job = self.job(id).await?;
        let operation = self.operation(&job.operation)?;
        // A pause has cleaned up already, unless it came from a restore, which cannot tell Pinot.
        let is_unclean = operation.pause_leaves_more(&job) || job.message.as_deref() == Some(PAUSED_BY_RESTORE);
        if job.state.is_active() || is_unclean {
            match acting_for(caller, id, operation.clean_up(self, &job, stop.exit)).await {
                Ok(None) => {}
                Ok(Some(left)) => self.store.add_event(id, &left).await?,
                Err(error) => {
                    return Err(Error::Failed(format!("Pinot could not be told to stop, so the job goes on. {error}")));
                }
            }
        }
        let left_behind = operation.left_behind(&self.job(id).await?);
        self.store.set_state(id, stop.state, Some(&left_behind)).await
    }

    /// Drives the jobs that were at work when the last process ended.
    pub(crate) async fn resume_interrupted(self: &Arc<Self>) -> Result<()> {
        // All are listed before any is driven, since a driven job changes its state and could be listed twice.
        let mut interrupted = Vec::new();
        for state in JobState::ALL.into_iter().filter(|state| state.is_active()) {
            interrupted.extend(self.jobs(&JobFilter { state: Some(state), ..JobFilter::default() }).await?);
        }
        self.store.free_locks_of_ended_jobs().await?;
        for job in interrupted {
            self.record_state_change(&job.id, "Resumed after a restart of Decant").await?;
            self.drivers.lock(&job.plan_id).await.launch(self, &job.started_by, &job.id);
        }
        Ok(())
    }

    /// Takes the job's lock, and reads the job as it is then.
    async fn take_control(&self, caller: &Caller, id: &str) -> Result<(Driver, Job)> {
        let job = self.job_for(caller, id).await?;
        let driver = self.drivers.lock(&job.plan_id).await;
        Ok((driver, self.job(&job.id).await?))
    }

    /// A job on whose clusters the caller is an operator.
    async fn job_for(&self, caller: &Caller, id: &str) -> Result<Job> {
        let job = self.job(id).await?;
        caller.require_operator(&job.clusters)?;
        Ok(job)
    }

    async fn children(&self, job: &Job) -> Result<Vec<Job>> {
        let mut children = Vec::new();
        for plan in self.operation(&job.operation)?.child_plans(job) {
            // A start that is under way comes first.
            let _driver = self.drivers.lock(&plan).await;
            children.extend(self.job_of_plan(&plan).await?);
        }
        Ok(children)
    }

    async fn record_action(&self, caller: &Caller, action: Action, job: &Job, event: &str) -> Result<()> {
        self.store.audit(caller, action, &job.clusters, &job.id, &job.title).await?;
        self.record_state_change(&job.id, event).await
    }
}

fn first_notes(consent: &Consent) -> Result<Vec<(String, Value)>> {
    consent.digest_all.then(|| DIGESTS_ALL.holding(&true)).into_iter().collect()
}

/// A way in which a person stops a job.
#[derive(Clone, Copy)]
struct Stop {
    state: JobState,
    exit: Exit,
    action: Action,
}

impl Stop {
    const PAUSE: Self = Self { state: JobState::Paused, exit: Exit::Paused, action: Action::Paused };
    const CANCEL: Self = Self { state: JobState::Cancelled, exit: Exit::Cancelled, action: Action::Cancelled };
}

fn offered_action<'a>(job: &'a Job, key: &str) -> Result<&'a finding::Action> {
    let offered = || job.obstacles().filter_map(|finding| finding.action.as_ref());
    offered().find(|action| action.key.eq_ignore_ascii_case(key.trim())).ok_or_else(|| {
        let keys = words::list(offered().map(|action| &action.key));
        Error::Blocked(format!("Job {} does not offer {key:?} now. It offers {keys}.", job.id))
    })
}

/// Finishes a change of state even if the caller hangs up, which would leave a job "running" with no task.
async fn to_completion(change: impl Future<Output = Result<Job>> + Send + 'static) -> Result<Job> {
    tokio::spawn(change).await.map_err(|panic| Error::Failed(panic.to_string()))?
}
