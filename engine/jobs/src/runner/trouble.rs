//! What the engine does while it cannot write its own data, as on a full disk.

use std::{
    collections::HashMap,
    io::Write,
    sync::{Mutex, MutexGuard, PoisonError},
};

use crate::{Engine, Error, Job, JobState, Result, Topic};

/// More than the database needs to end a job.
const ROOM_BYTES: usize = 256 * 1024;

/// The jobs whose true state the store could not take, each with the cause. It is kept in memory for that reason.
#[derive(Default)]
pub(crate) struct Troubles(Mutex<HashMap<String, String>>);

impl Troubles {
    pub fn count(&self) -> u64 {
        self.causes().len() as u64
    }

    /// The job as it really stands.
    pub fn correct(&self, mut job: Job) -> Job {
        if let Some(cause) = self.causes().get(&job.id).filter(|_| job.state.is_active()) {
            job.state = JobState::Stalled;
            job.message = Some(cause.clone());
        }
        job
    }

    fn causes(&self) -> MutexGuard<'_, HashMap<String, String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One job's entry, which lasts until this is dropped.
pub(super) struct Trouble<'a> {
    engine: &'a Engine,
    job_id: &'a str,
}

impl Trouble<'_> {
    pub fn show(&self, error: &Error) {
        let cause = format!("{error}. The job has stopped. Make room on the disk of Decant's data directory.");
        if self.engine.troubles.causes().insert(self.job_id.to_owned(), cause).is_none() {
            tracing::error!(job = self.job_id, "Its state cannot be recorded. {error}");
            self.engine.changes.announce_all([Topic::Job(self.job_id), Topic::Jobs]);
        }
    }
}

impl Drop for Trouble<'_> {
    fn drop(&mut self) {
        if self.engine.troubles.causes().remove(self.job_id).is_some() {
            self.engine.changes.announce_all([Topic::Job(self.job_id), Topic::Jobs]);
        }
    }
}

impl Engine {
    pub(super) fn trouble_of<'a>(&'a self, job_id: &'a str) -> Trouble<'a> {
        Trouble { engine: self, job_id }
    }

    /// Fails unless the data directory takes a write.
    pub(crate) async fn require_room(&self) -> Result<()> {
        let folder = self.data.clone();
        let write = move || tempfile::tempfile_in(folder)?.write_all(&vec![1; ROOM_BYTES]);
        Ok(tokio::task::spawn_blocking(write).await.map_err(std::io::Error::other)??)
    }
}
