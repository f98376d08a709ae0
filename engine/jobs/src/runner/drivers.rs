//! The task that drives each job, behind a lock for each job.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tokio::{
    sync::{OwnedMutexGuard, RwLock},
    task::JoinHandle,
};

use super::drive;
use crate::{Caller, Engine, clusters::acting_for};

type Slot = Arc<tokio::sync::Mutex<Option<Task>>>;

/// By the id of the job's plan, which exists before the job and runs at most once.
#[derive(Default)]
pub(crate) struct Drivers(Mutex<HashMap<String, Slot>>);

struct Task {
    handle: JoinHandle<()>,
    actions: Arc<RwLock<()>>,
}

/// The sole right to start, stop, end or remedy one job.
pub(super) struct Driver(OwnedMutexGuard<Option<Task>>);

impl Drivers {
    pub(super) async fn lock(&self, plan_id: &str) -> Driver {
        let slot = {
            let mut slots = self.slots();
            slots.retain(|_, slot| is_in_use(slot));
            slots.entry(plan_id.to_owned()).or_default().clone()
        };
        Driver(slot.lock_owned().await)
    }

    /// Stops each job between two actions, and records nothing.
    pub(crate) async fn stop_all(&self) {
        let plans: Vec<String> = self.slots().keys().cloned().collect();
        let stops = plans.iter().map(|plan| async { self.lock(plan).await.stop().await });
        futures::future::join_all(stops).await;
    }

    fn slots(&self) -> MutexGuard<'_, HashMap<String, Slot>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn is_in_use(slot: &Slot) -> bool {
    Arc::strong_count(slot) > 1 || slot.try_lock().is_ok_and(|task| task.is_some())
}

impl Driver {
    /// It cannot fail, so a job that the store has as running always gets its task.
    /// The job's writes are put down to `caller`.
    pub fn launch(&mut self, engine: &Arc<Engine>, caller: &Caller, job_id: &str) {
        let actions = Arc::new(RwLock::new(()));
        let work = drive::to_its_end(engine.clone(), job_id.to_owned(), actions.clone());
        *self.0 = Some(Task { handle: tokio::spawn(acting_for(caller, job_id, work)), actions });
    }

    /// Ends the job's task between two actions, and says whether it had one.
    pub async fn stop(&mut self) -> bool {
        let Some(task) = self.0.take() else { return false };
        let _between_actions = task.actions.write().await;
        task.handle.abort();
        // Its only error would say that it was aborted.
        _ = task.handle.await;
        true
    }

    /// Called by the task itself, as its last act.
    pub fn finish(&mut self) {
        *self.0 = None;
    }
}
