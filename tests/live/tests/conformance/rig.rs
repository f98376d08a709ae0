//! Runs a scenario's job behind proxies, and tells a trial what happens, one thing at a time.

use std::time::{Duration, Instant};

use decant_live::{Call, Console, Fault, Lab, Proxy, eventually, http};
use serde_json::{Value, json};
use tokio::{sync::mpsc, task::JoinHandle};

use super::scenario::Scenario;

const LOOK_EVERY: Duration = Duration::from_millis(200);
/// For a step, counted from its last strike.
const PATIENCE: Duration = Duration::from_secs(300);
/// Parts of the calls with which a console surveys every table in the background.
const SURVEYS: [&str; 5] = ["isStale", "needReload", "consumingSegmentsInfo", "/metadata", "/tiers"];
/// Parts of the reads that follow work in Pinot, and name no table.
const FOLLOWS: [&str; 2] = ["Status/", "GET /tasks/"];

pub enum Event {
    /// The job makes a call, which waits for the trial's answer.
    Call(Call),
    /// The job is at work.
    Tick,
    Stalled,
    /// It has failed, is unverified or is paused.
    Stopped,
    Verified,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reads {
    /// The console's picture comes from ZooKeeper, and the trial sees the job's own calls.
    OfTheJob,
    /// The picture comes through the controller, and the trial sees every call.
    All,
}

pub struct Rig<S> {
    pub console: Console,
    pub scenario: S,
    /// As it was at the last event.
    pub job: Value,
    /// The steps that the job and its children were at.
    pub position: String,
    plan: String,
    reads: Reads,
    calls: mpsc::UnboundedReceiver<Call>,
    /// A start, resume, remedy or pause. It runs aside, since it may make calls that wait for the trial.
    request: Option<JoinHandle<()>>,
    ticks: tokio::time::Interval,
    moved_at: Instant,
    pub lab: Lab,
}

fn is_active(job: &Value) -> bool {
    ["running", "waiting", "stalled"].iter().any(|state| job["state"] == *state)
}

fn open_steps(job: &Value) -> Vec<&Value> {
    job["steps"].as_array().into_iter().flatten().filter(|step| step["state"] != "done").collect()
}

impl<S: Scenario> Rig<S> {
    pub async fn start(reads: Reads) -> Self {
        Self::start_on(Console::with_store, reads).await
    }

    pub async fn start_on(open_console: impl AsyncFnOnce() -> Console, reads: Reads) -> Self {
        let lab = if S::NEEDS_THE_LAB_ALONE { Lab::alone().await } else { Lab::shared().await };
        let console = open_console().await;
        let mut proxies = Vec::new();
        for (name, cluster) in [("east", &lab.east), ("west", &lab.west)] {
            let controller = Proxy::before(&cluster.controller).await;
            let broker = Proxy::before(&cluster.broker).await;
            let zookeeper = if reads == Reads::All { String::new() } else { format!("--zookeeper {}", lab.zookeeper) };
            console.add(&format!("{name} --controller {} --broker {} {zookeeper}", controller.url, broker.url)).await;
            proxies.extend([controller, broker]);
        }
        let mut scenario = S::set_up(&lab, &console).await;
        let plan = scenario.plan(&lab, &console).await;
        assert!(plan.code == 0 && plan.json["operation"] == S::OPERATION, "{:#}\n{}", plan.json, plan.stderr);

        let (referee, calls) = mpsc::unbounded_channel();
        for proxy in proxies {
            proxy.hand_over(referee.clone());
        }
        let mut ticks = tokio::time::interval(LOOK_EVERY);
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let mut rig = Self {
            console,
            scenario,
            job: Value::Null,
            position: String::new(),
            plan: plan.id().to_owned(),
            reads,
            calls,
            request: None,
            ticks,
            moved_at: Instant::now(),
            lab,
        };
        let consent = json!({"accept_warnings": true, "confirmation": plan.json["confirmation"]});
        rig.post(&format!("/plans/{}/start", plan.id()), consent);
        rig
    }

    fn post(&mut self, path: &str, body: Value) {
        let request =
            http().post(format!("{}/api/v1{path}", self.console.url)).bearer_auth(&self.console.token).json(&body);
        self.request = Some(tokio::spawn(async move {
            let reply = request.send().await.unwrap();
            let what = format!("{} answers {}", reply.url().path(), reply.status());
            assert!(reply.status().is_success(), "{what}: {}", reply.text().await.unwrap());
        }));
    }

    /// `action` is `resume` or `pause`.
    pub async fn ask(&mut self, action: &str) {
        self.finish_request().await;
        self.post(&self.job_path(action), json!({}));
    }

    fn job_path(&self, part: &str) -> String {
        format!("/jobs/{}/{part}", self.job["id"].as_str().unwrap())
    }

    async fn finish_request(&mut self) {
        if let Some(request) = self.request.take() {
            request.await.expect("the console accepts the request");
        }
    }

    /// Reads `job` and `position` again.
    pub async fn look(&mut self) {
        let jobs = self.console.get("/jobs").await;
        // Every console also follows the rebalances of other tests.
        let jobs = Vec::from_iter(jobs.as_array().unwrap().iter().filter(|job| job["started_by"]["door"] != "pinot"));
        let steps = jobs.iter().filter(|job| is_active(job)).filter_map(|job| open_steps(job).first()?["key"].as_str());
        let position = Vec::from_iter(steps).join(" in ");
        if position != self.position {
            self.position = position;
            self.moved_at = Instant::now();
        }
        self.job = jobs.into_iter().find(|job| job["plan_id"] == self.plan).cloned().unwrap_or_default();
    }

    pub fn is_verifying(&self) -> bool {
        is_active(&self.job) && open_steps(&self.job).len() == 1
    }

    pub async fn next(&mut self) -> Event {
        loop {
            let event = tokio::select! {
                _ = self.ticks.tick() => self.on_tick().await,
                Some(call) = self.calls.recv() => self.on_call(call).await,
            };
            if let Some(event) = event {
                return event;
            }
        }
    }

    async fn on_call(&mut self, call: Call) -> Option<Event> {
        if self.reads == Reads::All || self.is_the_jobs(&call.line) {
            self.look().await;
            if is_active(&self.job) {
                return Some(Event::Call(call));
            }
        }
        call.answer(Fault::None);
        None
    }

    fn is_the_jobs(&self, line: &str) -> bool {
        let has_any = |parts: &[&str]| parts.iter().any(|part| line.contains(part));
        let path = line.split('?').next().unwrap();
        if !S::SURVEYS && SURVEYS.iter().any(|part| path.contains(part)) {
            return false;
        }
        !line.starts_with("GET") || line.contains(self.scenario.subject()) || has_any(&FOLLOWS)
    }

    async fn on_tick(&mut self) -> Option<Event> {
        if self.moved_at.elapsed() > PATIENCE {
            self.fail("The job does not go on").await;
        }
        if self.request.as_ref().is_some_and(|request| !request.is_finished()) {
            return None;
        }
        self.finish_request().await;
        self.look().await;
        if is_active(&self.job)
            && let Some(remedy) = self.scenario.attend(&self.lab, &self.job).await
        {
            self.post(&self.job_path("remedy"), json!({"action": remedy}));
        }
        Some(match self.job["state"].as_str().unwrap() {
            "verified" => Event::Verified,
            "stalled" => Event::Stalled,
            "running" | "waiting" => Event::Tick,
            _ => Event::Stopped,
        })
    }

    /// A call without its ids and the names of its segments, so that like calls have one kind.
    pub fn kind_of(&self, call: &Call) -> String {
        let (path, query) = call.line.split_once('?').unwrap_or((&call.line, ""));
        let znode = query.split('&').find(|parameter| parameter.starts_with("path=")).unwrap_or_default();
        let line = format!("{path}/{znode}").replace(self.scenario.subject(), "NAME").replace("%2F", "/");
        let parts = line.split('/').map(|part| {
            let is_segment_or_id = part.contains("__") || part.contains("_20") || part.len() > 30;
            if is_segment_or_id { "*" } else { part }
        });
        format!("{} at {}", Vec::from_iter(parts).join("/"), call.upstream)
    }

    /// Records a strike, for the report of a failure.
    pub fn note(&mut self, what: &str) {
        println!("{} [{}] {what}", chrono::Utc::now().format("%T%.3f"), self.position);
        self.moved_at = Instant::now();
    }

    pub async fn kill(&mut self) {
        self.kill_and(async |_, _| ()).await;
    }

    /// Kills Decant, and starts it again after `meanwhile`. Calls that it had sent are lost.
    pub async fn kill_and(&mut self, meanwhile: impl AsyncFnOnce(&mut S, &Lab)) {
        self.finish_request().await;
        let while_down = async {
            meanwhile(&mut self.scenario, &self.lab).await;
            while self.calls.try_recv().is_ok() {}
        };
        self.console.restart_after(while_down).await;
    }

    /// Whether the job's message, obstacles, receipt or children use one of these words.
    pub fn says_any(&self, words: &[&str]) -> bool {
        let findings = self.job["findings"].as_array().into_iter().flatten();
        let obstacles = Vec::from_iter(findings.filter(|finding| finding["since"].is_string()));
        let account = json!([self.job["message"], obstacles, self.job["receipt"], self.job["detail"]]).to_string();
        words.iter().any(|word| account.contains(word))
    }

    pub async fn require_unharmed(&self) {
        if let Err(harm) = self.scenario.unharmed(&self.lab).await {
            self.fail(&format!("The job did harm: {harm}")).await;
        }
    }

    pub async fn require_right(&mut self) {
        // Brokers learn of a change a moment after the controller.
        eventually("the verified job's result is right", async || self.scenario.judge(&self.lab).await).await;
        self.require_unharmed().await;
    }

    pub async fn spoil(&mut self) {
        self.note("The result is spoilt");
        self.scenario.spoil(&self.lab).await;
        eventually("the damage shows", async || self.scenario.judge(&self.lab).await.err().ok_or(())).await;
    }

    pub async fn fail(&self, why: &str) -> ! {
        let events = match self.job.is_null() {
            true => Value::Null,
            false => self.console.get(&self.job_path("events")).await,
        };
        for event in events.as_array().into_iter().flatten().rev() {
            println!("{} {}", event["at"], event["text"]);
        }
        let job = &self.job;
        panic!(
            "{why}. It is {} at [{}]: {}\nfindings: {}\nreceipt: {}\ndetail: {}",
            job["state"], self.position, job["message"], job["findings"], job["receipt"], job["detail"]
        );
    }
}
