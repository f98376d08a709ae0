//! Repairs a table, pauses it and resumes it. The three share their steps and their receipt.

mod consumers;
mod observe;
mod segments;
mod verify;

use std::{marker::PhantomData, sync::Arc};

use async_trait::async_trait;
use decant_pinot::Pinot;
use decant_plan::{
    checks::partitions::Partition,
    finding::{Code, Finding},
    key::NoRemedy,
    model::{TableType, split_table_name},
    operations::repair::{self, Goal, Remedies, RepairDetail, RepairIntent, RepairStep, verify::Before},
    picture::{Concern, Kind},
    receipt::Check,
    review::Planned,
};

use crate::{
    Engine, Error, Job, Result,
    kit::{answers::Half, tables::TableState},
    now,
    runner::{Concerns, JobContext, Named, Note, Operation, unobserved},
    watcher::{Fresh, Watcher},
};

/// What tells the three operations apart.
pub trait Aim: Default + Send + Sync + 'static {
    const GOAL: Goal;
}

#[derive(Default)]
pub struct Care<A>(PhantomData<A>);

pub type Repair = Care<Repairing>;
pub type Pause = Care<Pausing>;
pub type Resume = Care<Resuming>;

#[derive(Default)]
pub struct Repairing;
#[derive(Default)]
pub struct Pausing;
#[derive(Default)]
pub struct Resuming;

impl Aim for Repairing {
    const GOAL: Goal = Goal::Repair;
}

impl Aim for Pausing {
    const GOAL: Goal = Goal::Pause;
}

impl Aim for Resuming {
    const GOAL: Goal = Goal::Resume;
}

impl<A: Aim> Named for Care<A> {
    const NAME: &'static str = match A::GOAL {
        Goal::Repair => "repair",
        Goal::Pause => "pause",
        Goal::Resume => "resume",
    };
    const LABEL: &'static str = A::GOAL.label();
}

fn before(table: &str) -> Note<Before> {
    Note::keyed(format!("before {table}"))
}

#[async_trait]
impl<A: Aim> Operation for Care<A> {
    type Intent = RepairIntent;
    type Detail = RepairDetail;
    type Step = RepairStep;
    type Remedy = NoRemedy;

    const CAUSES: &[Kind] = &[Kind::NO_CONSUMER, Kind::SHORT, Kind::UNKNOWN];
    const IS_URGENT: bool = true;

    fn concerns(intent: &RepairIntent) -> Concerns {
        Concerns::Clusters(vec![intent.cluster.clone()])
    }

    async fn plan(&self, engine: &Engine, mut intent: RepairIntent) -> Result<(RepairIntent, Planned<RepairDetail>)> {
        intent.cluster = engine.cluster(&intent.cluster).await?.name;
        let planned = match observe::plan(engine, A::GOAL, &mut intent).await {
            Ok(planned) => planned,
            Err(error) => unobserved(repair::outline(A::GOAL, &intent), &intent.cluster, error)?,
        };
        Ok((intent, planned))
    }

    async fn precondition(&self, job: &JobContext, detail: &RepairDetail, step: &RepairStep) -> Result<Vec<Finding>> {
        match step {
            RepairStep::Restart(table) | RepairStep::Resume(table) | RepairStep::Reset(table) => {
                Mender::of(job, detail, table).await?.skips_more_than_accepted(step).await
            }
            _ => Ok(Vec::new()),
        }
    }

    async fn run(&self, job: &JobContext, detail: &RepairDetail, step: &RepairStep) -> Result<()> {
        let mender = |table| Mender::of(job, detail, table);
        match step {
            RepairStep::Note => {
                for half in &detail.halves {
                    mender(&half.table).await?.note().await?;
                }
                Ok(())
            }
            RepairStep::Pause(table) => mender(table).await?.pause().await,
            RepairStep::Resume(table) => mender(table).await?.resume().await,
            RepairStep::Brokers(table) => mender(table).await?.assign_brokers().await,
            RepairStep::Restart(table) => mender(table).await?.restart().await,
            RepairStep::Commit(table) => mender(table).await?.commit().await,
            RepairStep::Records(table) => mender(table).await?.make_records().await,
            RepairStep::Refill(table) => mender(table).await?.refill().await,
            RepairStep::Reset(table) => {
                let mender = mender(table).await?;
                mender.reset(&mender.remedies.resets).await
            }
            RepairStep::Refetch(table) => mender(table).await?.refetch().await,
            RepairStep::Discard(table) => mender(table).await?.discard().await,
            RepairStep::CatchUp(table) => mender(table).await?.catch_up().await,
            RepairStep::Sweep(table) => mender(table).await?.sweep().await,
        }
    }

    async fn verify(&self, job: &JobContext, detail: &RepairDetail) -> Result<Vec<Check>> {
        let mut checks = Vec::new();
        for half in &detail.halves {
            checks.extend(Mender::of(job, detail, &half.table).await?.verify(detail.goal).await?);
        }
        Ok(checks)
    }

    fn evidence(&self, detail: &RepairDetail) -> Vec<String> {
        detail.halves.iter().map(|half| before(&half.table).key().to_owned()).collect()
    }

    /// Once a concern has lasted for the hold time. One that passes sooner needs no repair.
    async fn due(&self, engine: &Engine, cluster: &str, table: &str) -> Result<Option<RepairIntent>> {
        let cluster_view = engine.watcher(cluster).await?.cluster_view();
        let found = cluster_view
            .picture
            .table(table)
            .filter(|_| A::GOAL == Goal::Repair && cluster_view.freshness.is_current());
        let Some(found) = found else { return Ok(None) };
        let concerns = engine.concerns_about(cluster, table, cluster_view.picture.concerns_of(found)).await?;
        let has_lasted = |concern: &Concern| concern.since.is_some_and(|since| now() - since >= engine.ledgers.hold);
        let is_due = |concern: &Concern| {
            concern.repairable && !concern.is_silenced() && (has_lasted(concern) || concern.is(Kind::DEAD_SEGMENTS))
        };
        let intent = || RepairIntent { cluster: cluster.to_owned(), table: table.to_owned(), discard: false };
        Ok(concerns.iter().any(is_due).then(intent))
    }

    fn left_behind(&self, _job: &Job) -> String {
        match A::GOAL {
            Goal::Repair => "What has been mended stays so. The table's page shows what is still wrong.",
            Goal::Pause => "The table may be paused. Its page says so, and offers to resume it.",
            Goal::Resume => "The table may be consuming again. Its page says so.",
        }
        .to_owned()
    }
}

/// The work on one half of a table.
struct Mender<'a> {
    job: &'a JobContext,
    cluster: &'a str,
    remedies: &'a Remedies,
    /// Without its type.
    table: &'a str,
    kind: TableType,
    watcher: Arc<Watcher>,
    pinot: Arc<Pinot>,
}

impl<'a> Mender<'a> {
    async fn of(job: &'a JobContext, detail: &'a RepairDetail, name: &str) -> Result<Self> {
        let remedies =
            detail.half(name).ok_or_else(|| Error::Store(format!("the plan has lost its part for {name}")))?;
        let (table, kind) = split_table_name(&remedies.table);
        let watcher = job.engine.watcher(&detail.cluster).await?;
        let kind = kind.unwrap_or(TableType::Offline);
        Ok(Self { job, cluster: &detail.cluster, remedies, table, kind, pinot: watcher.pinot(), watcher })
    }

    fn half(&self) -> Half<'_> {
        Half { pinot: &self.pinot, table: self.table, kind: self.kind, is_hybrid: false }
    }

    async fn state(&self) -> Result<TableState> {
        TableState::with_records(&self.watcher, &self.remedies.table).await
    }

    /// For a wait that needs no records, which are slow to fetch.
    async fn replica_states(&self) -> Result<TableState> {
        TableState::of(self.watcher.look(Fresh::States).await?, &self.remedies.table)
    }

    async fn note(&self) -> Result<()> {
        let note = before(&self.remedies.table);
        if self.job.journal.read(&note).await?.is_some() {
            return Ok(());
        }
        let partitions = match self.kind {
            TableType::Realtime => Partition::all(&self.state().await?.segments),
            TableType::Offline => Vec::new(),
        };
        self.job.journal.write(&note, &Before::of(&self.half().segments().await?, &partitions)).await
    }

    /// Stops the job at a remedy that has not worked, with what Pinot says about that segment.
    async fn give_up(&self, state: &TableState, title: String, segment: &str, servers: &[String]) -> Error {
        let servers = Vec::from_iter(servers.iter().filter_map(|id| state.picture.instances.get(id)).cloned());
        let clue = self.pinot.clue(&self.remedies.table, segment, &servers).await;
        let finding = Finding::blocker(Code::RepairFailed, title)
            .because(clue.unwrap_or_else(|| "The servers' logs name the cause.".to_owned()))
            .remedy("Remove the cause, then resume the job. If it is a change of config, go back under the table's Versions.");
        self.job.halt(vec![finding]).await
    }

    /// The same, for a cause that Decant has found itself.
    async fn refuse(&self, title: String, cause: impl Into<String>) -> Error {
        let finding = Finding::blocker(Code::RepairFailed, title)
            .because(cause)
            .remedy("Check the table, and plan a repair again.");
        self.job.halt(vec![finding]).await
    }
}
