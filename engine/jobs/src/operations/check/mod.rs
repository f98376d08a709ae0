//! Checks that a table's archives are whole, and that its replicas give the same answers.

use async_trait::async_trait;
use chrono::TimeDelta;
use decant_plan::{
    checks::integrity,
    key::{NoRemedy, NoStep},
    model::Examination,
    operations::check::{self, CheckDetail, CheckIntent},
    receipt::Check,
    review::Planned,
};

use crate::{
    Engine, Error, Job, Result,
    kit::integrity::Examiner,
    now,
    runner::{Concerns, JobContext, Named, Operation},
    watcher::Fresh,
};

/// So a daily window has one check, at about the same time each day.
const DUE_AFTER: TimeDelta = TimeDelta::hours(20);

#[derive(Default)]
pub struct CheckTable;

impl Named for CheckTable {
    const NAME: &'static str = "check";
    const LABEL: &'static str = "Check";
}

#[async_trait]
impl Operation for CheckTable {
    type Intent = CheckIntent;
    type Detail = CheckDetail;
    type Step = NoStep;
    type Remedy = NoRemedy;

    fn concerns(intent: &CheckIntent) -> Concerns {
        Concerns::Clusters(vec![intent.cluster.clone()])
    }

    async fn plan(&self, engine: &Engine, intent: CheckIntent) -> Result<(CheckIntent, Planned<CheckDetail>)> {
        let cluster = engine.cluster(&intent.cluster).await?.name;
        let watcher = engine.watcher(&cluster).await?;
        let picture = watcher.look(Fresh::States).await?.picture;
        let (table, tables) = picture.halves_of(&intent.table).map_err(Error::NotFound)?;
        let picture = watcher.look(Fresh::NewRecords(&tables)).await?.picture;
        let halves = tables.iter().filter_map(|name| picture.table(name));
        let amount = halves.flat_map(|half| &half.segments).map(|segments| segments.amount).sum();
        let planned = check::plan(&table, CheckDetail { cluster: cluster.clone(), tables, amount });
        Ok((CheckIntent { cluster, table }, planned))
    }

    async fn run(&self, _job: &JobContext, _detail: &CheckDetail, step: &NoStep) -> Result<()> {
        match *step {}
    }

    async fn verify(&self, job: &JobContext, detail: &CheckDetail) -> Result<Vec<Check>> {
        job.meter.begin("archive", 0, 0, 0);
        let mut waiting = job.waiting();
        let mut checks = Vec::new();
        for table in &detail.tables {
            job.await_window().await;
            waiting.say(format!("Reading the archives and replicas of {table}."));
            let mut examiner = Examiner::of(&job.engine, &detail.cluster, table).await?;
            examiner.meter = Some(&job.meter);
            let found = examiner.examine(&examiner.finished(|_| true).await?).await?;
            examiner.publish(&found, None).await?;
            checks.extend(integrity::checks(&found));
        }
        Ok(checks)
    }

    async fn due(&self, engine: &Engine, cluster: &str, table: &str) -> Result<Option<CheckIntent>> {
        let is_due = engine.last_check(cluster, table).await?.is_none_or(|last| now() - last.at >= DUE_AFTER);
        Ok(is_due.then(|| CheckIntent { cluster: cluster.to_owned(), table: table.to_owned() }))
    }

    fn left_behind(&self, _job: &Job) -> String {
        "It only reads, so the table is as it was.".to_owned()
    }
}

impl Engine {
    /// The last check of a whole table, which has its type. Its faults are as later repairs have left them.
    pub async fn last_check(&self, cluster: &str, table: &str) -> Result<Option<Examination>> {
        let found = self.store.examination(cluster, table).await?;
        Ok(found.filter(|found| found.at > decant_plan::Time::UNIX_EPOCH))
    }
}
