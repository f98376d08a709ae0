//! The runner, driven by a scripted operation whose steps can be made to hang or fail.

mod keeping;
mod safety;
mod team;

use std::{
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use decant_plan::{
    finding::{Code, Finding},
    key::Key,
    receipt::{Check, Outcome},
    review::{Assumption, Lock, Planned, Review, Step},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::*;
use crate::{Caller, Channel, Consent, EngineSettings};

const STEPS: [&str; 3] = ["first", "second", "verify"];
const TARGET: Note<u32> = Note::named("target");

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ScriptedStep {
    First,
    Second,
}

impl Key for ScriptedStep {}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ScriptedRemedy {
    Mend,
}

impl Key for ScriptedRemedy {}

#[derive(Default)]
struct Script {
    calls: Vec<String>,
    plans: usize,
    clean_ups: Vec<Exit>,
    remedies: usize,
    preconditions: usize,
    hang_at: Option<&'static str>,
    slow_clean_up: bool,
    panic_at: Option<&'static str>,
    /// The second step's precondition does not hold.
    is_unsafe: bool,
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

    fn script(&self) -> std::sync::MutexGuard<'_, Script> {
        self.0.lock().unwrap()
    }

    async fn reached(&self, step: &str) {
        until(async || self.calls().iter().any(|call| call == step)).await;
    }

    async fn call(&self, name: &str) -> Result<()> {
        self.script().calls.push(name.to_owned());
        while self.script().hang_at == Some(name) {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        let panics = self.script().panic_at == Some(name);
        assert!(!panics, "the script has a bug here");
        match self.script().errors.pop() {
            Some(error) => Err(error),
            None => Ok(()),
        }
    }
}

async fn until(is_so: impl AsyncFn() -> bool) {
    while !is_so().await {
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}

impl Named for Arc<Scripted> {
    const NAME: &'static str = "scripted";
    const LABEL: &'static str = "Scripted";
}

#[async_trait]
impl Operation for Arc<Scripted> {
    type Intent = Value;
    type Detail = ();
    type Step = ScriptedStep;
    type Remedy = ScriptedRemedy;

    fn concerns(intent: &Value) -> Concerns {
        match intent["job"].as_str() {
            Some(job) => Concerns::Job(job.to_owned()),
            None => Concerns::Clusters(Vec::from_iter(intent["cluster"].as_str().map(str::to_owned))),
        }
    }

    async fn plan(&self, _: &Engine, intent: Value) -> Result<(Value, Planned<()>)> {
        self.script().plans += 1;
        let mut review = Review {
            title: format!("Work on {}", intent["table"]),
            clusters: vec!["east".to_owned()],
            steps: vec![
                Step::new(ScriptedStep::First, "First", []),
                Step::new(ScriptedStep::Second, "Second", []),
                Step::verify("Verify", []),
            ],
            locks: vec![Lock {
                exclusive: intent["shared"].is_null(),
                ..Lock::read_table("east", &intent["table"].to_string())
            }],
            confirmation: intent["confirm"].as_str().map(str::to_owned),
            ..Review::default()
        };
        review.checks.add(intent["warn"].as_str().map(|title| Finding::warning(Code::ClusterReadOnly, title)));
        review.checks.add(intent["block"].as_str().map(|title| Finding::blocker(Code::ClusterRefused, title)));
        let assumptions = vec![Assumption::new("The config", self.script().config.clone())];
        Ok((intent, Planned { review, detail: (), assumptions }))
    }

    async fn precondition(&self, _: &JobContext, _: &(), step: &ScriptedStep) -> Result<Vec<Finding>> {
        self.script().preconditions += 1;
        if !matches!(step, ScriptedStep::Second) || !self.script().is_unsafe {
            return Ok(Vec::new());
        }
        Ok(vec![Finding::blocker(Code::ClusterRefused, "5 rows are only here").offering(ScriptedRemedy::Mend, "Mend")])
    }

    async fn run(&self, job: &JobContext, _: &(), step: &ScriptedStep) -> Result<()> {
        job.journal.write(&TARGET, &5).await?;
        self.call(&step.text()).await
    }

    async fn verify(&self, _: &JobContext, _: &()) -> Result<Vec<Check>> {
        self.call("verify").await?;
        let outcome = self.script().outcome.take().unwrap_or(Outcome::Passed);
        Ok(vec![Check::that("Rows", "5").is(outcome, "5")])
    }

    async fn clean_up(&self, _: &Engine, _: &Job, _: &(), exit: Exit) -> Result<Option<String>> {
        self.script().clean_ups.push(exit);
        while self.script().slow_clean_up {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        Ok(None)
    }

    async fn remedy(&self, _: &Engine, _: &Job, _: &(), _: ScriptedRemedy) -> Result<()> {
        self.script().remedies += 1;
        self.call("remedy").await?;
        self.script().is_unsafe = false;
        Ok(())
    }

    fn evidence(&self, _: &()) -> Vec<String> {
        vec![TARGET.key().to_owned()]
    }

    fn left_behind(&self, job: &Job) -> String {
        format!("Stopped in {}.", job.current_step().map_or("nothing", |step| &step.key))
    }
}

fn caller() -> Caller {
    Caller::local(Channel::Api)
}

async fn open(data: &Path, script: &Arc<Scripted>) -> Result<Arc<Engine>> {
    Engine::with_operations(
        EngineSettings { data: data.to_owned(), ..EngineSettings::default() },
        vec![Arc::new(Erased(script.clone()))],
    )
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
    engine.drivers.stop_all().await;
}

#[tokio::test]
async fn a_restart_at_any_step_repeats_only_that_step() {
    for (index, step) in STEPS.into_iter().enumerate() {
        let data = tempfile::tempdir().unwrap();
        let before = Scripted::with(|s| s.hang_at = Some(step));
        let after = Scripted::with(|_| {});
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
    let data = tempfile::tempdir().unwrap();
    let script = Scripted::with(|s| s.outcome = Some(Outcome::Unknown));
    let engine = open(data.path(), &script).await.unwrap();
    let id = run(&engine, "a").await.unwrap().id;
    assert_eq!(ended(&engine, &id).await.state, JobState::Unverified);
    engine.resume(&caller(), &id).await.unwrap();
    assert_eq!(ended(&engine, &id).await.state, JobState::Verified);
    assert_eq!(script.calls(), ["first", "second", "verify", "verify"]);
}

#[tokio::test]
async fn locks_hold_through_a_pause_and_end_with_a_cancel() {
    let data = tempfile::tempdir().unwrap();
    let script = Scripted::with(|s| s.hang_at = Some("second"));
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
    let data = tempfile::tempdir().unwrap();
    let script = Scripted::with(|_| {});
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
    let data = tempfile::tempdir().unwrap();
    let script = Scripted::with(|s| s.config = json!({"password": "hunter2"}));
    let engine = open(data.path(), &script).await.unwrap();
    let plan = engine.make_plan(&caller(), "scripted", json!({"typed": "hunter2"})).await.unwrap();
    script.script().config = json!({"password": "hunter3"});
    assert!(matches!(engine.start(&caller(), &plan.id, &Consent::default()).await, Err(Error::Stale(_))));
    for file in std::fs::read_dir(data.path()).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_file())
    {
        assert!(!String::from_utf8_lossy(&std::fs::read(file).unwrap()).contains("hunter"));
    }
}

#[tokio::test]
async fn history_is_newest_first_and_filters_treat_text_as_text() {
    let data = tempfile::tempdir().unwrap();
    let script = Scripted::with(|_| {});
    let engine = open(data.path(), &script).await.unwrap();
    let older = run(&engine, "100%").await.unwrap().id;
    let newer = run(&engine, "Orders").await.unwrap().id;
    let ids = async |filter| engine.jobs(&filter).await.unwrap().into_iter().map(|job| job.id).collect::<Vec<_>>();
    let text = |text: &str| JobFilter { text: Some(text.to_owned()), ..JobFilter::default() };
    assert_eq!(ids(JobFilter { cluster: Some("EAST".to_owned()), ..JobFilter::default() }).await, [&*newer, &*older]);
    assert_eq!(ids(JobFilter { before: Some(newer.clone()), ..JobFilter::default() }).await, [&*older]);
    assert_eq!(
        (ids(text("%")).await, ids(text("oRDERS")).await, ids(text("' OR 1 --")).await),
        (vec![older], vec![newer], vec![])
    );
}
