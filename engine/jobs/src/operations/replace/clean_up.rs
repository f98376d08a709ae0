//! Leaves no running server out of routing, however the job stops.

use decant_plan::operations::replace::{ReplaceDetail, ReplaceStep};

use super::notes::{HELD_BY_JOB, IS_OUT, MARKED_BY_JOB, OLD_SESSION};
use crate::{
    Engine, Job, Result,
    kit::{
        insist,
        instances::{PutBack, STILL_MARKED, Server},
    },
    runner::Exit,
};

/// Returns what the operator must still see to.
pub(super) async fn after(exit: Exit, engine: &Engine, job: &Job, detail: &ReplaceDetail) -> Result<Option<String>> {
    let release = || release_queries(engine, &job.id, detail);
    if matches!(exit, Exit::Paused | Exit::Cancelled) {
        release().await?;
    } else if let Err(error) = insist(release).await {
        let server = &detail.server;
        return Ok(Some(format!(
            "{server} gets no queries until queriesDisabled is false in its instance config. {error}"
        )));
    }
    if job.has_done(ReplaceStep::Swap) {
        return Ok(new_server_still_marked(engine, detail).await);
    }
    let put_back = || put_back(engine, &job.id, detail);
    let outcome = match exit {
        Exit::Paused | Exit::Cancelled => Ok(put_back().await?),
        Exit::Failed | Exit::Unverified => insist(put_back).await,
    };
    Ok(match outcome {
        Ok(PutBack::Done | PutBack::NotNeeded) => None,
        Ok(PutBack::HasStopped) => Some(format!("The old server seems to have stopped. {STILL_MARKED}")),
        Err(error) => Some(format!(
            "The old server could not be put back in routing. {error} {STILL_MARKED} To have Decant put it back, \
             resume this job and cancel it."
        )),
    })
}

async fn release_queries(engine: &Engine, job_id: &str, detail: &ReplaceDetail) -> Result<()> {
    let watcher = engine.watcher(&detail.cluster).await?;
    Server { watcher: &watcher, id: &detail.server }.release_queries(&engine.journal(job_id), &HELD_BY_JOB).await
}

pub(super) async fn put_back(engine: &Engine, job_id: &str, detail: &ReplaceDetail) -> Result<PutBack> {
    let journal = engine.journal(job_id);
    if journal.read(&MARKED_BY_JOB).await?.is_none() {
        return Ok(PutBack::NotNeeded);
    }
    let watcher = engine.watcher(&detail.cluster).await?;
    let server = Server { watcher: &watcher, id: &detail.server };
    let (old_session,) = journal.require(&OLD_SESSION).await?;
    let port_has_answered = detail.directories.data.is_some();
    let outcome = server.put_back(&journal, &MARKED_BY_JOB, old_session.as_deref(), port_has_answered).await?;
    if outcome == PutBack::Done {
        server.release_queries(&journal, &HELD_BY_JOB).await?;
        journal.forget(&IS_OUT).await?;
        engine.store.add_event(job_id, "Put the old server back in routing").await?;
    }
    Ok(outcome)
}

/// After the swap the mark is the new process's, which takes it off only when it can answer queries.
async fn new_server_still_marked(engine: &Engine, detail: &ReplaceDetail) -> Option<String> {
    let picture = engine.watcher(&detail.cluster).await.ok()?.cluster_view().picture;
    let server = picture.instances.get(&detail.server).filter(|server| server.shutdown_in_progress)?;
    Some(format!(
        "{} is out of routing. A server ends that itself once it has started. If it has, set shutdownInProgress to \
         false in its instance config.",
        server.id
    ))
}
