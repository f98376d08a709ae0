//! Copies many tables, each as a job of its own with its own receipt and undo.

use std::{collections::BTreeMap, time::Duration};

use async_trait::async_trait;
use decant_plan::{
    finding::{Checks, Code},
    key::NoRemedy,
    model::{Definition, Instance},
    operations::copy::{
        migration::{self, MigrationDetail, MigrationIntent, MigrationStep, TablePlan, tenants_by_table},
        steps::CopyStep,
        tags::{self, TagUse},
    },
    receipt::{Check, Outcome},
    review::{Planned, Review, staleness},
    seen::{Seen, Unread},
    words::{self, count},
};
use futures::{StreamExt, TryStreamExt, future::BoxFuture, stream};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::Mutex;

use super::{CopyTable, MIGRATE, OPERATION, logical, run::CopyRun, verify};
use crate::{
    Caller, Consent, Engine, Error, Job, JobState, Plan, Progress, Result,
    runner::{Concerns, DIGESTS_ALL, JobContext, Named, Operation},
    watcher::Fresh,
};

const PLANS_AT_ONCE: usize = 4;
/// During a commit, a broker can lack a segment for a moment.
const SETTLE_FOR: Duration = Duration::from_secs(8);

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
        let picture = self.cluster_view(from, None).await?.known()?.picture;
        let mut tables = BTreeMap::new();
        for (table, tenants) in tenants_by_table(&picture) {
            tables.insert(table.to_owned(), tenants.into_iter().map(str::to_owned).collect());
        }
        let mut tags = Vec::new();
        for table in &picture.tables {
            if let Ok(config) = table.config.as_deref() {
                let half = Definition { schema: Value::Null, configs: [(table.kind, config.clone())].into() };
                tags.extend(tags::mappable(&half));
            }
        }
        tags.sort_by(|a, b| a.tag.cmp(&b.tag));
        tags.dedup_by(|a, b| a.tag == b.tag);
        let instances = self.pinot(to).await?.instances().await.map_err(Unread::from);
        Ok(MigrationChoices { tables, tags, instances })
    }
}

#[derive(Default)]
pub struct Migrate;

impl Named for Migrate {
    const NAME: &'static str = MIGRATE;
    const LABEL: &'static str = "Migrate tables";
}

#[async_trait]
impl Operation for Migrate {
    type Intent = MigrationIntent;
    type Detail = MigrationDetail;
    type Step = MigrationStep;
    type Remedy = NoRemedy;

    fn concerns(intent: &MigrationIntent) -> Concerns {
        Concerns::Clusters(vec![intent.from.clone(), intent.to.clone()])
    }

    async fn plan(
        &self,
        engine: &Engine,
        mut intent: MigrationIntent,
    ) -> Result<(MigrationIntent, Planned<MigrationDetail>)> {
        intent.from = engine.cluster(&intent.from).await?.name;
        intent.to = engine.cluster(&intent.to).await?.name;
        let picture = engine.watcher(&intent.from).await?.look(Fresh::States).await?.picture;
        let intent = intent.resolved(&picture).map_err(Error::Invalid)?;
        let copies: Vec<_> = intent.tables.iter().map(|table| CopyTable.plan(engine, intent.of_table(table))).collect();
        let copies: Vec<_> = stream::iter(copies).buffered(PLANS_AT_ONCE).try_collect().await?;
        let digests_a_sample = copies.iter().any(|(_, copy)| copy.review.digests_a_sample);
        let logical = logical::snapshot(engine, &intent).await.map_err(Unread::from);
        let mut planned = migration::plan(&intent, copies.into_iter().map(|(_, planned)| planned).collect(), &logical);
        planned.review.digests_a_sample = digests_a_sample;
        Ok((intent, planned))
    }

    async fn run(&self, job: &JobContext, detail: &MigrationDetail, step: &MigrationStep) -> Result<()> {
        match step {
            MigrationStep::Copy => MigrationRun::load(job, detail).await?.copy_all().await,
            MigrationStep::CreateLogical => logical::create_all(job, detail).await,
        }
    }

    async fn verify(&self, job: &JobContext, detail: &MigrationDetail) -> Result<Vec<Check>> {
        let run = MigrationRun::load(job, detail).await?;
        let mut checks = Vec::new();
        for (index, planned) in detail.tables.iter().enumerate() {
            checks.push(check_table(job, &planned.table, run.child(index).await?).await?);
        }
        checks.extend(logical::verify_all(job, detail).await?);
        Ok(checks)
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

async fn check_table(job: &JobContext, table: &str, child: Option<Job>) -> Result<Check> {
    let check = Check::that(table, "Verified by its own job, and not damaged since");
    let Some(child) = child.filter(|child| child.state == JobState::Verified) else {
        return Ok(check.is(Outcome::Failed, "Its job is not verified"));
    };
    let run = &CopyRun::of_copy(job, &child.id).await?;
    let look = || async move { Ok(verify::damage_since(run).await) };
    let damage = job.settle(SETTLE_FOR, look, |damage| damage.as_ref().is_ok_and(Vec::is_empty)).await?;
    let passed = child.receipt.iter().flat_map(|receipt| receipt.with(Outcome::Passed)).count();
    Ok(check.judge(&damage, |damage| {
        if damage.is_empty() {
            Ok(format!("Job {} passed {}", child.id, count(passed, "check")))
        } else {
            Err(format!("Since job {}, {}", child.id, words::list(damage)))
        }
    }))
}

/// A job that ends at its verification names only the checks, and leaves the cause to its receipt.
pub(super) fn message_with_cause(child: &Job) -> Option<String> {
    let message = child.message.clone()?;
    let mut checks = child.receipt.iter().filter(|_| !child.state.is_open()).flat_map(|receipt| &receipt.checks);
    match checks.find(|check| check.outcome != Outcome::Passed) {
        Some(check) => Some(format!("{message} {}: {}", check.name, check.found)),
        None => Some(message),
    }
}

struct MigrationRun<'a> {
    job: &'a JobContext,
    detail: &'a MigrationDetail,
    caller: Caller,
    /// In the order of the plan's tables.
    board: Mutex<Vec<TableStatus>>,
}

impl<'a> MigrationRun<'a> {
    async fn load(job: &'a JobContext, detail: &'a MigrationDetail) -> Result<Self> {
        let record = job.engine.job(&job.id).await?;
        let blank = |planned: &TablePlan| TableStatus { table: planned.table.clone(), ..TableStatus::default() };
        let board = record.detail().unwrap_or_else(|| detail.tables.iter().map(blank).collect());
        // The rights were checked when the migration started, and hold for its tables.
        let caller = Caller::system(&record.started_by.name, record.started_by.door);
        Ok(Self { job, detail, caller, board: Mutex::new(board) })
    }

    /// A table that fails does not stop the others. Run again, this retries those that did.
    async fn copy_all(&self) -> Result<()> {
        let mut copies: Vec<BoxFuture<Result<()>>> = Vec::new();
        for index in 0..self.detail.tables.len() {
            copies.push(Box::pin(async move {
                let Err(error) = self.copy(index).await else { return Ok(()) };
                self.update(index, |status| {
                    status.state = Some(JobState::Failed);
                    status.message = Some(error.to_string());
                })
                .await
            }));
        }
        stream::iter(copies).buffer_unordered(self.detail.intent.parallel() as usize).try_collect::<()>().await?;

        let board = self.board.lock().await;
        let failed: Vec<&TableStatus> =
            board.iter().filter(|status| status.state != Some(JobState::Verified)).collect();
        let Some(first) = failed.first() else { return Ok(()) };
        let mut message = format!(
            "{} did not end verified: {}.",
            count(failed.len(), "table"),
            words::list(failed.iter().map(|status| &status.table))
        );
        if let Some(cause) = &first.message {
            message += &format!(" {}: {cause}", first.table);
        }
        Err(Error::Failed(message))
    }

    async fn update(&self, index: usize, change: impl FnOnce(&mut TableStatus)) -> Result<()> {
        let mut board = self.board.lock().await;
        change(&mut board[index]);
        let done = board.iter().filter(|status| status.state == Some(JobState::Verified)).count() as u64;
        let total = board.len() as u64;
        let bytes = board.iter().flat_map(|status| &status.progress).map(|progress| progress.bytes).sum();
        let progress = Progress { unit: "table".to_owned(), done, total, bytes, ..Progress::default() };
        self.job.meter.observe(progress, (done, total - done));
        let running = board.iter().filter(|status| status.state.is_some_and(JobState::is_open));
        let message = format!("Copying {}.", words::list(running.map(|status| &status.table)));
        self.job.report(Some(message), Vec::new(), &*board).await
    }

    async fn child(&self, index: usize) -> Result<Option<Job>> {
        let plan = self.board.lock().await[index].plan.clone();
        self.job.engine.job_of_plan(&plan.unwrap_or_default()).await
    }

    async fn copy(&self, index: usize) -> Result<()> {
        let id = self.start_or_resume(index).await?;
        loop {
            let child = self.job.engine.job(&id).await?;
            let message = message_with_cause(&child);
            let Job { state, progress, .. } = child;
            self.update(index, |status| {
                status.job = Some(id.clone());
                status.state = Some(state);
                status.message = message;
                status.progress = progress;
            })
            .await?;
            if !state.is_open() {
                return Ok(());
            }
            self.job.await_others().await;
        }
    }

    /// Returns the id of the table's job.
    async fn start_or_resume(&self, index: usize) -> Result<String> {
        let engine = &self.job.engine;
        let Some(child) = self.child(index).await? else { return self.start(index).await };
        if child.state.is_open() || child.state == JobState::Verified {
            return Ok(child.id);
        }
        let target = engine.pinot(&self.detail.intent.to).await?;
        let table = &self.detail.tables[index].table;
        // A new plan would take the schema that it has made for somebody else's.
        let is_creating = child.state == JobState::Failed && !child.has_done(CopyStep::Create);
        let has_its_schema = is_creating && target.schema(table).await?.is_some();
        // One that has nothing on the target, or no longer has, starts afresh.
        if !has_its_schema && target.configs(table).await?.is_empty() {
            return self.start(index).await;
        }
        Ok(engine.resume(&self.caller, &child.id).await?.id)
    }

    async fn start(&self, index: usize) -> Result<String> {
        let job = self.job;
        let table = &self.detail.tables[index].table;
        job.await_window().await;
        let intent = serde_json::to_value(self.detail.intent.of_table(table))?;
        let plan = job.engine.make_plan(&self.caller, OPERATION, intent).await?;
        self.require_reviewed(index, &plan).await?;
        let fresh = TableStatus { table: table.clone(), plan: Some(plan.id.clone()), ..TableStatus::default() };
        self.update(index, |status| *status = fresh).await?;

        let window = job.window().cloned().map(String::from);
        let digest_all = job.journal.read(&DIGESTS_ALL).await?.is_some();
        let consent = Consent { accept_warnings: true, window, digest_all, ..Consent::default() };
        let id = job.engine.start_child(&self.caller, plan, &consent).await?.id;
        job.event(format!("Began to copy {table}, as job {id}")).await?;
        Ok(id)
    }

    /// The table's own plan must hold nothing that the migration's did not show.
    async fn require_reviewed(&self, index: usize, plan: &Plan) -> Result<()> {
        let store = &self.job.engine.store;
        let checks = Checks { findings: self.detail.tables[index].findings.clone(), passed: Vec::new() };
        let shown = Review { checks, ..Review::default() };
        let assumptions = store.assumptions(&plan.id).await?;
        let mut fresh = Planned { review: plan.review.clone(), detail: (), assumptions };
        fresh.review.checks.findings.retain(|finding| !finding.is(Code::CopyUnusedMapping));
        let reasons = staleness(&shown, &store.assumptions(&self.job.plan.id).await?, &fresh);
        if reasons.is_empty() { Ok(()) } else { Err(Error::Failed(reasons.join(" "))) }
    }
}
