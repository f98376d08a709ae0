//! The task behind a running job. It does not end before the job's end is on record.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use backon::{ConstantBuilder, Retryable};
use decant_plan::{
    receipt::{Outcome, Receipt},
    words,
};
use futures::FutureExt;
use tokio::sync::{Notify, RwLock};

use super::{Exit, JobContext, reporter::Reporter, steps};
use crate::{AlertKind, Engine, Error, JobState, Result};

const WRITE_AGAIN_AFTER: Duration = Duration::from_secs(1);

struct Ending {
    /// `None` for a job that is verified.
    exit: Option<Exit>,
    message: String,
}

pub(super) async fn to_its_end(engine: Arc<Engine>, id: String, actions: Arc<RwLock<()>>) {
    let job = until_stored(&engine, &id, || JobContext::load(engine.clone(), &id, actions.clone())).await;
    let mut ending = Ending::of(work(&job).await);
    // The write gate lets no call through that it cannot put in the audit log.
    until_stored(&engine, &id, || engine.require_room()).await;
    if let Some(exit) = ending.exit {
        let left = guarded(clean_up(&job, exit)).await.unwrap_or_else(|error| Some(error.to_string()));
        if let Some(left) = left {
            ending.message = format!("{}. {left}", ending.message.trim_end_matches('.'));
        }
    }
    // First, so that a kill in between repeats the alert and does not lose it.
    until_stored(&engine, &id, || engine.raise(ending.alert(), &job.plan, Some(&id), ending.problem())).await;
    until_stored(&engine, &id, || record(&job, &ending)).await;
}

async fn work(job: &JobContext) -> Result<Receipt> {
    let finished = Notify::new();
    let taking_steps = async {
        let outcome = guarded(steps::take_all(job)).await;
        finished.notify_one();
        outcome
    };
    guarded(async { tokio::join!(taking_steps, Reporter::new(job).run_until(&finished)).0 }).await
}

/// A bug fails the job, and does not end its task.
async fn guarded<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    match AssertUnwindSafe(work).catch_unwind().await {
        Ok(outcome) => outcome,
        Err(_) => Err(Error::Failed("Decant hit a bug. Its log has the details.".to_owned())),
    }
}

impl Ending {
    fn of(outcome: Result<Receipt>) -> Self {
        let receipt = match outcome {
            Ok(receipt) => receipt,
            Err(error) => return Self { exit: Some(Exit::Failed), message: error.to_string() },
        };
        let named = |outcome| words::list(receipt.with(outcome).map(|check| words::uncapitalised(&check.name)));
        match receipt.verdict() {
            Outcome::Passed => Self { exit: None, message: "Verified".to_owned() },
            Outcome::Failed => Self {
                exit: Some(Exit::Failed),
                message: format!("Verification found a difference in {}.", named(Outcome::Failed)),
            },
            Outcome::Unknown | Outcome::Skipped => Self {
                exit: Some(Exit::Unverified),
                message: format!("Every step ran, but Decant could not check {}.", named(Outcome::Unknown)),
            },
        }
    }

    fn state(&self) -> JobState {
        match self.exit {
            None => JobState::Verified,
            Some(Exit::Unverified) => JobState::Unverified,
            Some(_) => JobState::Failed,
        }
    }

    fn alert(&self) -> AlertKind {
        match self.state() {
            JobState::Verified => AlertKind::Verified,
            JobState::Unverified => AlertKind::Unverified,
            _ => AlertKind::Failed,
        }
    }

    fn problem(&self) -> Option<String> {
        self.exit.map(|_| self.message.clone())
    }
}

async fn clean_up(job: &JobContext, exit: Exit) -> Result<Option<String>> {
    let engine = &job.engine;
    engine.operation(&job.plan.operation)?.clean_up(engine, &engine.job(&job.id).await?, exit).await
}

async fn record(job: &JobContext, ending: &Ending) -> Result<()> {
    let engine = &job.engine;
    let state = ending.state();
    // A remedy that is under way needs the job's locks, which its end gives up.
    let mut driver = engine.drivers.lock(&job.plan.id).await;
    // The last step is done only with a clean receipt, so resuming any other job verifies it again.
    if let Some(verification) = job.plan.review.steps.last().filter(|_| state == JobState::Verified) {
        engine.store.finish_step(&job.id, &verification.key).await?;
    }
    engine.store.set_state(&job.id, state, ending.problem().as_deref()).await?;
    let tidied = async {
        let prefix = if state == JobState::Failed { "Failed: " } else { "" };
        engine.record_state_change(&job.id, &format!("{prefix}{}", ending.message)).await?;
        if state == JobState::Verified { forget_evidence(job).await } else { Ok(()) }
    };
    if let Err(error) = tidied.await {
        tracing::warn!(job = job.id, "Its record is incomplete. {error}");
    }
    driver.finish();
    Ok(())
}

async fn forget_evidence(job: &JobContext) -> Result<()> {
    for key in job.engine.operation(&job.plan.operation)?.evidence(job)? {
        job.engine.store.forget_note(&job.id, &key).await?;
    }
    Ok(())
}

/// Repeats a use of Decant's own data until it works. Meanwhile the job reads as stalled, with the cause.
async fn until_stored<T, Attempt>(engine: &Engine, id: &str, attempt: impl Fn() -> Attempt) -> T
where
    Attempt: Future<Output = Result<T>>,
{
    let for_ever = ConstantBuilder::new().with_delay(WRITE_AGAIN_AFTER).without_max_times();
    let trouble = engine.trouble_of(id);
    let outcome = attempt.retry(for_ever).notify(|error, _| trouble.show(error)).await;
    outcome.expect("the attempts have no limit")
}
