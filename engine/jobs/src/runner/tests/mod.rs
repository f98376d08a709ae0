//! The runner, driven by a scripted operation whose steps can be made to hang or fail.

mod keeping;
mod team;

use std::{path::Path, sync::Mutex};

use async_trait::async_trait;
use decant_plan::{
    finding::Finding,
    receipt::{Check, Outcome},
    review::{Assumption, Lock, Planned, Review, Step},
};
use serde_json::{Value, json};

use super::*;
use crate::{Door, EngineSettings, operation::Operation};

const STEPS: [&str; 3] = ["first", "second", "verify"];

#[derive(Default)]
struct Script {
    calls: Vec<String>,
    plans: usize,
    stops: usize,
    hang_at: Option<&'static str>,
    errors: Vec<Error>,
    outcome: Option<Outcome>,
    config: Value,
}

#[derive(Default)]
struct Scripted(Mutex<Script>);

impl Scripted {
    fn with(change: impl FnOnce(&mut Script)) -> Arc<Self> {
        let scripted = Arc::new(Self::default());
        change(&mut scripted.0.lock().unwrap());
        scripted
    }

    fn calls(&self) -> Vec<String> {
        self.0.lock().unwrap().calls.clone()
    }

    async fn reached(&self, step: &str) {
        while !self.calls().iter().any(|call| call == step) {
            tokio::time::sleep(std::time::Duration::from_millis(2)).await;
        }
    }
}

#[async_trait]
impl Operation for Scripted {
    fn name(&self) -> &'static str {
        "scripted"
    }

    async fn plan(&self, _: &Engine, intent: Value) -> Result<(Value, Planned<Value>)> {
        self.0.lock().unwrap().plans += 1;
        let mut review = Review {
            title: format!("Work on {}", intent["table"]),
            clusters: vec!["east".to_owned()],
            steps: STEPS.map(|key| Step::new(key, key, [])).into(),
            locks: vec![Lock {
                exclusive: intent["shared"].is_null(),
                ..Lock::read_table("east", &intent["table"].to_string())
            }],
            confirmation: intent["confirm"].as_str().map(str::to_owned),
            ..Review::default()
        };
        review.checks.add(intent["warn"].as_str().map(|title| Finding::warning("warned", title)));
        review.checks.add(intent["block"].as_str().map(|title| Finding::blocker("blocked", title)));
        let assumptions = vec![Assumption::new("The config", self.0.lock().unwrap().config.clone())];
        Ok((intent, Planned { review, detail: Value::Null, assumptions }))
    }

    async fn run(&self, job: &JobContext, step: &str) -> Result<()> {
        let (hangs, error, outcome) = {
            let mut script = self.0.lock().unwrap();
            script.calls.push(step.to_owned());
            (script.hang_at == Some(step), script.errors.pop(), script.outcome.take_if(|_| step == "verify"))
        };
        if hangs {
            std::future::pending::<()>().await;
        }
        error.map_or(Ok(()), Err)?;
        job.file_receipt(vec![Check::that("Rows", "5").is(outcome.unwrap_or(Outcome::Passed), "5")]).await
    }

    async fn stop(&self, _: &Engine, _: &Job) -> Result<()> {
        self.0.lock().unwrap().stops += 1;
        Ok(())
    }

    fn left_behind(&self, job: &Job) -> String {
        format!("Stopped in {}.", job.current_step().map_or("nothing", |step| &step.key))
    }
}

fn caller() -> Caller {
    Caller::local(Door::Api)
}

async fn open(data: &Path, script: &Arc<Scripted>) -> Result<Arc<Engine>> {
    Engine::with_operations(EngineSettings { data: data.to_owned(), ..EngineSettings::default() }, vec![script.clone()])
        .await
}

async fn start(engine: &Arc<Engine>, intent: Value, consent: Consent) -> Result<Job> {
    let plan = engine.make_plan(&caller(), "scripted", intent).await?;
    engine.start(&caller(), &plan.id, &consent).await
}

async fn run(engine: &Arc<Engine>, table: &str) -> Result<Job> {
    start(engine, json!({"table": table}), Consent::default()).await
}

async fn ended(engine: &Engine, id: &str) -> Job {
    loop {
        let revision = engine.changes.revision();
        match engine.job(id).await.unwrap() {
            job if job.state.is_active() => engine.changes.after(revision, &[Topic::Job(id).key()]).await,
            job => return job,
        };
    }
}

/// Ends the engine's tasks without recording anything, as a kill would.
async fn kill(engine: Arc<Engine>) {
    for (_, job) in engine.running.lock().await.drain() {
        job.stop().await;
    }
}

#[tokio::test]
async fn a_restart_at_any_step_repeats_only_that_step() {
    for (index, step) in STEPS.into_iter().enumerate() {
        let (data, before, after) =
            (tempfile::tempdir().unwrap(), Scripted::with(|s| s.hang_at = Some(step)), Scripted::with(|_| {}));
        let engine = open(data.path(), &before).await.unwrap();
        let id = run(&engine, "a").await.unwrap().id;
        before.reached(step).await;
        assert!(open(data.path(), &after).await.is_err_and(|error| error.to_string().contains("Another Decant")));
        kill(engine).await;

        let engine = open(data.path(), &after).await.unwrap();
        assert_eq!(ended(&engine, &id).await.state, JobState::Verified);
        assert_eq!(after.calls(), STEPS[index..]);
    }
}

#[tokio::test]
async fn a_disturbed_step_is_repeated_and_a_failed_one_can_be_resumed() {
    let data = tempfile::tempdir().unwrap();
    let script = Scripted::with(|s| s.errors = vec![Error::Failed("No.".into()), Error::Interrupted("Later.".into())]);
    let engine = open(data.path(), &script).await.unwrap();
    let job = ended(&engine, &run(&engine, "a").await.unwrap().id).await;
    assert_eq!((job.state, job.message.as_deref()), (JobState::Failed, Some("No.")));

    engine.resume(&caller(), &job.id).await.unwrap();
    assert_eq!(ended(&engine, &job.id).await.state, JobState::Verified);
    assert_eq!(script.calls(), ["first", "first", "first", "second", "verify"]);
}

#[tokio::test]
async fn a_check_that_could_not_be_made_is_not_verified_until_it_is() {
    let (data, script) = (tempfile::tempdir().unwrap(), Scripted::with(|s| s.outcome = Some(Outcome::Unknown)));
    let engine = open(data.path(), &script).await.unwrap();
    let id = run(&engine, "a").await.unwrap().id;
    assert_eq!(ended(&engine, &id).await.state, JobState::Unverified);
    engine.resume(&caller(), &id).await.unwrap();
    assert_eq!(ended(&engine, &id).await.state, JobState::Verified);
    assert_eq!(script.calls(), ["first", "second", "verify", "verify"]);
}

#[tokio::test]
async fn locks_hold_through_a_pause_and_end_with_a_cancel() {
    let (data, script) = (tempfile::tempdir().unwrap(), Scripted::with(|s| s.hang_at = Some("second")));
    let engine = open(data.path(), &script).await.unwrap();
    let id = run(&engine, "a").await.unwrap().id;
    script.reached("second").await;
    assert_eq!(engine.pause(&caller(), &id).await.unwrap().state, JobState::Paused);
    assert!(run(&engine, "A").await.unwrap_err().to_string().starts_with(&format!("Job {id} is using")));

    let cancelled = engine.cancel(&caller(), &id).await.unwrap();
    assert_eq!((cancelled.state, cancelled.message.as_deref()), (JobState::Cancelled, Some("Stopped in second.")));
    assert!(engine.resume(&caller(), &id).await.is_err() && engine.cancel(&caller(), &id).await.is_err());
    for _ in 0..2 {
        start(&engine, json!({"table": "a", "shared": true}), Consent::default()).await.expect("readers share a lock");
    }
    assert!(run(&engine, "a").await.is_err());
}

#[tokio::test]
async fn a_plan_starts_once_and_only_with_consent() {
    let (data, script) = (tempfile::tempdir().unwrap(), Scripted::with(|_| {}));
    let engine = open(data.path(), &script).await.unwrap();
    let all = || Consent { accept_warnings: true, confirmation: Some(" orders ".to_owned()), ..Consent::default() };
    for (intent, consent) in [
        (json!({"block": "B"}), all()),
        (json!({"warn": "W"}), Consent::default()),
        (json!({"confirm": "order"}), all()),
    ] {
        assert!(matches!(start(&engine, intent, consent).await, Err(Error::Blocked(_))));
    }
    let job = start(&engine, json!({"warn": "W", "confirm": "orders"}), all()).await.unwrap();
    assert_eq!(engine.start(&caller(), &job.plan_id, &all()).await.unwrap().id, job.id);
    assert_eq!(engine.jobs(&JobFilter::default()).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_changed_secret_makes_a_plan_stale_though_none_is_stored() {
    let (data, script) = (tempfile::tempdir().unwrap(), Scripted::with(|s| s.config = json!({"password": "hunter2"})));
    let engine = open(data.path(), &script).await.unwrap();
    let plan = engine.make_plan(&caller(), "scripted", json!({"typed": "hunter2"})).await.unwrap();
    script.0.lock().unwrap().config = json!({"password": "hunter3"});
    assert!(matches!(engine.start(&caller(), &plan.id, &Consent::default()).await, Err(Error::Stale(_))));
    for file in std::fs::read_dir(data.path()).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_file())
    {
        assert!(!String::from_utf8_lossy(&std::fs::read(file).unwrap()).contains("hunter"));
    }
}

#[tokio::test]
async fn history_is_newest_first_and_filters_treat_text_as_text() {
    let (data, script) = (tempfile::tempdir().unwrap(), Scripted::with(|_| {}));
    let engine = open(data.path(), &script).await.unwrap();
    let (older, newer) = (run(&engine, "100%").await.unwrap().id, run(&engine, "Orders").await.unwrap().id);
    let ids = async |filter| engine.jobs(&filter).await.unwrap().into_iter().map(|job| job.id).collect::<Vec<_>>();
    let text = |text: &str| JobFilter { text: Some(text.to_owned()), ..JobFilter::default() };
    assert_eq!(ids(JobFilter { cluster: Some("EAST".to_owned()), ..JobFilter::default() }).await, [&*newer, &*older]);
    assert_eq!(ids(JobFilter { before: Some(newer.clone()), ..JobFilter::default() }).await, [&*older]);
    assert_eq!(
        (ids(text("%")).await, ids(text("oRDERS")).await, ids(text("' OR 1 --")).await),
        (vec![older], vec![newer], vec![])
    );
}
