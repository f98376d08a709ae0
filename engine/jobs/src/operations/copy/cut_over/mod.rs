//! Takes a copy or a migration to its end, where the source is dropped.

mod children;
mod drop;
mod observe;
mod pause;
mod proof;
mod wait;

use async_trait::async_trait;
use decant_plan::{
    finding::Finding,
    operations::copy::cut_over::{CutOverDetail, CutOverIntent, CutOverProgress, CutOverRemedy, CutOverStep},
    picture::Kind,
    receipt::Check,
    review::Planned,
};

use crate::{
    Engine, Job, Result,
    runner::{Concerns, Exit, JobContext, Named, Operation},
};

#[derive(Default)]
pub struct CutOver;

impl Named for CutOver {
    const NAME: &'static str = "cut_over";
    const LABEL: &'static str = "Cut over";
}

#[async_trait]
impl Operation for CutOver {
    type Intent = CutOverIntent;
    type Detail = CutOverDetail;
    type Step = CutOverStep;
    type Remedy = CutOverRemedy;

    const CAUSES: &[Kind] = &[Kind::PAUSED, Kind::DELETION, Kind::DROPPED];

    fn concerns(intent: &CutOverIntent) -> Concerns {
        Concerns::Job(intent.job.clone())
    }

    async fn plan(&self, engine: &Engine, intent: CutOverIntent) -> Result<(CutOverIntent, Planned<CutOverDetail>)> {
        Box::pin(observe::plan(engine, intent)).await
    }

    async fn precondition(&self, job: &JobContext, detail: &CutOverDetail, step: &CutOverStep) -> Result<Vec<Finding>> {
        observe::other_tables(job, detail, *step == CutOverStep::Drop).await
    }

    async fn run(&self, job: &JobContext, detail: &CutOverDetail, step: &CutOverStep) -> Result<()> {
        // A job that has stopped in between has given the source its way back.
        if matches!(step, CutOverStep::Pause | CutOverStep::Grace | CutOverStep::Snapshot | CutOverStep::Drop) {
            pause::all(job, detail).await?;
        }
        match step {
            CutOverStep::TopUp => children::top_up(job, detail).await,
            CutOverStep::Prove => proof::same_answers(job, detail).await,
            CutOverStep::MoveClients => wait::for_clients(job, detail).await,
            CutOverStep::Pause => Ok(()),
            CutOverStep::Grace => wait::out_the_grace(job, detail).await,
            CutOverStep::Snapshot => children::snapshot(job, detail).await,
            CutOverStep::Drop => drop::all(job, detail).await,
        }
    }

    async fn verify(&self, job: &JobContext, detail: &CutOverDetail) -> Result<Vec<Check>> {
        drop::verify(job, detail).await
    }

    async fn clean_up(
        &self,
        engine: &Engine,
        job: &Job,
        detail: &CutOverDetail,
        _exit: Exit,
    ) -> Result<Option<String>> {
        pause::take_back(engine, job, detail).await
    }

    async fn remedy(&self, engine: &Engine, job: &Job, _detail: &CutOverDetail, remedy: CutOverRemedy) -> Result<()> {
        engine.journal(&job.id).write(&wait::chosen(remedy), &true).await
    }

    fn evidence(&self, detail: &CutOverDetail) -> Vec<String> {
        detail.tables.iter().map(|moved| proof::note(moved).key().to_owned()).collect()
    }

    fn child_plans(&self, job: &Job) -> Vec<String> {
        Vec::from_iter(job.detail::<CutOverProgress>().and_then(|progress| progress.child_plan))
    }

    fn left_behind(&self, job: &Job) -> String {
        let text = if job.has_done(CutOverStep::Drop) {
            "The source has been dropped."
        } else if job.has_begun(CutOverStep::Drop) {
            "The events say what has been dropped. Decant resumes any other source that it has paused."
        } else {
            "Both tables stay. Decant resumes a source that it has paused, and the events say whether it did."
        };
        text.to_owned()
    }
}
