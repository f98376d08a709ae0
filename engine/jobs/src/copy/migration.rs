//! Copies many tables, each as a job of its own with its own receipt and undo.

use std::{collections::BTreeMap, time::Duration};

use async_trait::async_trait;
use decant_plan::{
    copy::{
        UNUSED_MAPPING,
        migration::{self, MigrationDetail, MigrationIntent, TablePlan, tenants_by_table},
        tags::{self, TagUse},
    },
    finding::Checks,
    model::{Definition, Instance},
    receipt::{Check, Outcome},
    review::{Planned, Review, staleness},
    seen::{Seen, Unread},
    words::{self, count},
};
use futures::{StreamExt, TryStreamExt, future::BoxFuture, stream};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::Mutex;

use super::{MIGRATE, OPERATION, plan_one};
use crate::{
    Caller, Consent, Engine, Error, Job, JobState, Progress, Result,
    operation::{Operation, erased, parse_intent},
    runner::JobContext,
};

const PLANS_AT_ONCE: usize = 4;
const LOOK_EVERY: Duration = Duration::from_millis(500);

/// A migration's detail is a list of these.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TableStatus {
    pub table: String,
    pub plan: Option<String>,
    pub job: Option<String>,
    /// Absent until its turn comes.
    pub state: Option<JobState>,
    pub message: Option<String>,
    pub progress: Option<Progress>,
}

/// What the form of a migration offers.
pub struct MigrationChoices {
    /// Each with its server tenants.
    pub tables: BTreeMap<String, Vec<String>>,
    pub tags: Vec<TagUse>,
    pub instances: Seen<Vec<Instance>>,
}

impl Engine {
    pub async fn migration_choices(&self, from: &str, to: &str) -> Result<MigrationChoices> {
        let picture = self.sight(from, None).await?.known()?.picture;
        let owned =
            |(table, tenants): (&str, Vec<&str>)| (table.to_owned(), tenants.into_iter().map(str::to_owned).collect());
        let configs =
            picture.tables.iter().filter_map(|table| Some((table.kind, table.config.as_deref().ok()?.clone())));
        let mut tags: Vec<TagUse> = configs
            .flat_map(|half| tags::mappable(&Definition { schema: Value::Null, configs: [half].into() }))
            .collect();
        tags.sort_by(|a, b| a.tag.cmp(&b.tag));
        tags.dedup_by(|a, b| a.tag == b.tag);
        let instances = self.pinot(to).await?.instances().await.map_err(Unread::from);
        Ok(MigrationChoices { tables: tenants_by_table(&picture).into_iter().map(owned).collect(), tags, instances })
    }
}

pub(crate) struct Migrate;

#[async_trait]
impl Operation for Migrate {
    fn name(&self) -> &'static str {
        MIGRATE
    }

    async fn plan(&self, engine: &Engine, intent: Value) -> Result<(Value, Planned<Value>)> {
        let mut intent = parse_intent::<MigrationIntent>(intent)?;
        (intent.from, intent.to) = (engine.cluster(&intent.from).await?.name, engine.cluster(&intent.to).await?.name);
        let picture = engine.watcher(&intent.from).await?.look_afresh().await?.picture;
        let intent = intent.resolved(&picture).map_err(Error::Invalid)?;
        let each = Vec::from_iter(intent.tables.iter().map(|table| intent.of_table(table)));
        let plans = stream::iter(each).map(|mut own| async move { plan_one(engine, &mut own).await });
        let plans = plans.buffered(PLANS_AT_ONCE).try_collect().await?;
        erased(&intent, migration::plan(&intent, plans))
    }

    async fn run(&self, job: &JobContext, step: &str) -> Result<()> {
        let (detail, own): (MigrationDetail, Job) = (job.plan.detail()?, job.engine.job(&job.id).await?);
        let blank = |own: &TablePlan| TableStatus { table: own.table.clone(), ..TableStatus::default() };
        let board = Mutex::new(own.detail().unwrap_or_else(|| detail.tables.iter().map(blank).collect()));
        // The rights were checked when the migration started, and hold for its tables.
        let caller = Caller::system(&own.started_by.name, own.started_by.door);
        let run = MigrationRun { job, detail, caller, board };
        if step == migration::COPY { run.copy_all().await } else { run.verify().await }
    }

    fn child_plans(&self, job: &Job) -> Vec<String> {
        job.detail::<Vec<TableStatus>>().into_iter().flatten().filter_map(|table| table.plan).collect()
    }

    fn left_behind(&self, job: &Job) -> String {
        let board: Vec<TableStatus> = job.detail().unwrap_or_default();
        let verified = board.iter().filter(|table| table.state == Some(JobState::Verified)).count();
        format!(
            "{} copied and verified. The job of each other table says what it has left, and can undo that.",
            count(verified, "table")
        )
    }
}

struct MigrationRun<'a> {
    job: &'a JobContext,
    detail: MigrationDetail,
    caller: Caller,
    board: Mutex<Vec<TableStatus>>,
}

impl MigrationRun<'_> {
    /// A table that fails does not stop the others. Run again, this retries those that did.
    async fn copy_all(&self) -> Result<()> {
        let copies = (0..self.detail.tables.len()).map(|index| -> BoxFuture<Result<()>> {
            Box::pin(async move {
                let Err(error) = self.copy(index).await else { return Ok(()) };
                self.update(index, |own| (own.state, own.message) = (Some(JobState::Failed), Some(error.to_string())))
                    .await
            })
        });
        stream::iter(copies.collect::<Vec<_>>())
            .buffer_unordered(self.detail.intent.parallel() as usize)
            .try_collect::<()>()
            .await?;
        let board = self.board.lock().await;
        let failed: Vec<&String> =
            board.iter().filter(|own| own.state != Some(JobState::Verified)).map(|own| &own.table).collect();
        match failed.len() {
            0 => Ok(()),
            some => {
                Err(Error::Failed(format!("{} did not end verified: {}.", count(some, "table"), words::list(failed))))
            }
        }
    }

    async fn update(&self, index: usize, change: impl FnOnce(&mut TableStatus)) -> Result<()> {
        let mut board = self.board.lock().await;
        change(&mut board[index]);
        let done = board.iter().filter(|own| own.state == Some(JobState::Verified)).count() as u64;
        let (total, bytes) =
            (board.len() as u64, board.iter().flat_map(|own| &own.progress).map(|own| own.bytes).sum());
        self.job.meter.observe(
            Progress { unit: "table".to_owned(), done, total, bytes, ..Progress::default() },
            (done, total - done),
        );
        let running = board.iter().filter(|own| own.state.is_some_and(JobState::is_open)).map(|own| &own.table);
        let message = format!("Copying {}.", words::list(running));
        self.job.report(Some(message), Vec::new(), &*board).await
    }

    async fn child(&self, index: usize) -> Result<Option<Job>> {
        let plan = self.board.lock().await[index].plan.clone();
        self.job.engine.job_of_plan(&plan.unwrap_or_default()).await
    }

    async fn copy(&self, index: usize) -> Result<()> {
        let (engine, reviewed) = (&self.job.engine, &self.detail.tables[index]);
        let earlier = self.child(index).await?;
        let id = match earlier {
            Some(child) if child.state.is_open() || child.state == JobState::Verified => child.id,
            // One that has no table on the target, or no longer has, starts afresh.
            Some(child) if !engine.pinot(&self.detail.intent.to).await?.configs(&reviewed.table).await?.is_empty() => {
                engine.resume(&self.caller, &child.id).await?.id
            }
            _ => self.start(index, reviewed).await?,
        };
        loop {
            let Job { state, message, progress, .. } = engine.job(&id).await?;
            self.update(index, |own| {
                (own.job, own.state, own.message, own.progress) = (Some(id.clone()), Some(state), message, progress)
            })
            .await?;
            if !state.is_open() {
                return Ok(());
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    /// The table's own plan must hold nothing that the migration's did not show.
    async fn start(&self, index: usize, reviewed: &TablePlan) -> Result<String> {
        let (job, engine) = (self.job, &self.job.engine);
        job.await_window().await;
        let plan = engine
            .make_plan(&self.caller, OPERATION, serde_json::to_value(self.detail.intent.of_table(&reviewed.table))?)
            .await?;
        let shown =
            Review { checks: Checks { findings: reviewed.findings.clone(), passed: Vec::new() }, ..Review::default() };
        let mut fresh =
            Planned { review: plan.review.clone(), detail: (), assumptions: engine.store.assumptions(&plan.id).await? };
        fresh.review.checks.findings.retain(|finding| finding.code != UNUSED_MAPPING);
        let reasons = staleness(&shown, &engine.store.assumptions(&job.plan.id).await?, &fresh);
        if !reasons.is_empty() {
            return Err(Error::Failed(reasons.join(" ")));
        }
        self.update(index, |own| {
            *own = TableStatus { table: own.table.clone(), plan: Some(plan.id.clone()), ..TableStatus::default() }
        })
        .await?;
        let consent =
            Consent { accept_warnings: true, window: job.window().cloned().map(String::from), ..Consent::default() };
        let id = engine.start_child(&self.caller, plan, &consent).await?.id;
        job.event(format!("Began to copy {}, as job {id}", reviewed.table)).await.map(|()| id)
    }

    async fn verify(&self) -> Result<()> {
        let (target, mut checks) = (self.job.engine.pinot(&self.detail.intent.to).await?, Vec::new());
        for (index, own) in self.detail.tables.iter().enumerate() {
            let child = self.child(index).await?.filter(|child| child.state == JobState::Verified);
            let configs = target.configs(&own.table).await.map_err(Unread::from);
            checks.push(Check::that(&own.table, "Verified by its own job, and still there").judge(
                &configs,
                |configs| {
                    let child = child.ok_or("Its job is not verified")?;
                    let passed = child.receipt.iter().flat_map(|receipt| receipt.with(Outcome::Passed)).count();
                    if configs.is_empty() {
                        Err("It has been dropped".to_owned())
                    } else {
                        Ok(format!("Job {} passed {}", child.id, count(passed, "check")))
                    }
                },
            ));
        }
        self.job.file_receipt(checks).await
    }
}
