//! Compares two tables: at once, or as a job if that takes long.

mod read;

use async_trait::async_trait;
use decant_plan::{
    checks::compare::{CompareRequest, Comparison},
    key::{NoRemedy, NoStep},
    operations::compare::{self, CompareDetail},
    receipt::Check,
    review::Planned,
};

use crate::{
    Caller, Engine, Error, Job, Result,
    runner::{Concerns, JobContext, Named, Operation},
};

#[derive(Default)]
pub struct Compare;

impl Named for Compare {
    const NAME: &'static str = "compare";
    const LABEL: &'static str = "Compare";
}

#[async_trait]
impl Operation for Compare {
    type Intent = CompareRequest;
    type Detail = CompareDetail;
    type Step = NoStep;
    type Remedy = NoRemedy;

    fn concerns(intent: &CompareRequest) -> Concerns {
        Concerns::Clusters(vec![intent.from.clone(), intent.to.clone()])
    }

    async fn plan(&self, engine: &Engine, intent: CompareRequest) -> Result<(CompareRequest, Planned<CompareDetail>)> {
        let planned = compare::plan(read::resolve(engine, &intent).await?);
        Ok((intent, planned))
    }

    async fn run(&self, _job: &JobContext, _detail: &CompareDetail, step: &NoStep) -> Result<()> {
        match *step {}
    }

    async fn verify(&self, job: &JobContext, detail: &CompareDetail) -> Result<Vec<Check>> {
        job.meter.begin("row", 0, 0, 0);
        let found = read::comparison(&job.engine, detail, Some(&job.meter)).await?;
        job.report(None, Vec::new(), &found.without_rows()).await?;
        let check = compare::check(&found);
        job.engine.comparisons.keep(&job.id, found);
        Ok(vec![check])
    }

    fn left_behind(&self, _job: &Job) -> String {
        "It only reads, so both tables are as they were.".to_owned()
    }
}

/// A comparison runs queries and shows values of the tables, so all of this is for operators of both clusters.
impl Engine {
    pub async fn compare(&self, caller: &Caller, request: &CompareRequest) -> Result<Comparison> {
        caller.require_operator(&[&request.from, &request.to])?;
        read::comparison(self, &read::resolve(self, request).await?, None).await
    }

    pub async fn is_long_comparison(&self, caller: &Caller, request: &CompareRequest) -> Result<bool> {
        caller.require_operator(&[&request.from, &request.to])?;
        Ok(read::resolve(self, request).await?.is_long())
    }

    /// What a job has found. It has the rows that differ for as long as this process remembers them.
    pub fn comparison_of(&self, caller: &Caller, job: &Job) -> Result<Comparison> {
        caller.require_operator(&job.clusters)?;
        let found = self.comparisons.of(&job.id).or_else(|| stored_comparison(job));
        found.ok_or_else(|| Error::NotFound(format!("Job {} has not compared two tables.", job.id)))
    }
}

/// It has no rows.
pub fn stored_comparison(job: &Job) -> Option<Comparison> {
    serde_json::from_value(job.detail.clone().filter(|_| job.operation == Compare::NAME)?).ok()
}
