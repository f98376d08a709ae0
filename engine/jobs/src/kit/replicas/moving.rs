//! Moves several tables, a few at a time.

use std::{sync::atomic::AtomicBool, time::Duration};

use decant_plan::{
    checks::{
        answers::Promise,
        moves::{Board, Outlook, Phase, TableBoard, expected_harm},
    },
    model::Options,
    review::Review,
    words::{self, count},
};
use futures::{StreamExt, stream};
use tokio::sync::Notify;

use super::{
    board::{self, SharedBoard},
    mover::Mover,
};
use crate::{Error, Result, runner::JobContext};

const PUBLISH_EVERY: Duration = Duration::from_millis(500);

/// The tables that a job moves, and how.
pub(crate) struct Work {
    pub cluster: String,
    pub tables: Vec<PlannedTable>,
    pub(super) options: Options,
    parallel: usize,
}

pub(crate) struct PlannedTable {
    pub name: String,
    /// The replicas and bytes that the plan expects to add.
    expected: (u64, u64),
    /// The plan showed that queries would miss segments.
    pub with_downtime: bool,
}

impl Work {
    pub fn of(cluster: &str, outlook: &Outlook, options: Options, parallel: u32) -> Self {
        let tables = outlook.tables.iter().map(|table| PlannedTable {
            name: table.table.clone(),
            expected: (table.adds, table.bytes.unwrap_or(0)),
            with_downtime: table.fewest_serving == Some(0),
        });
        Self { cluster: cluster.to_owned(), tables: tables.collect(), options, parallel: parallel as usize }
    }

    pub fn promise(&self, review: &Review) -> Promise {
        Promise::same_answers(&self.cluster, self.tables.iter().map(|table| &table.name), expected_harm(&review.checks))
    }
}

/// A table that fails does not stop the others. Run again, this takes up only those that are not done.
pub(crate) async fn move_tables(job: &JobContext, work: &Work) -> Result<()> {
    let earlier = board::stored(job).await?;
    let entries: Vec<TableBoard> = work.tables.iter().map(|table| entry(table, &earlier)).collect();
    let open: Vec<usize> = (0..entries.len()).filter(|index| entries[*index].phase != Phase::Done).collect();
    let board = SharedBoard::new(entries);
    board.publish(job).await?;

    let out_of_patience = AtomicBool::new(false);
    let mover = |index| Mover { job, work, board: &board, index, out_of_patience: &out_of_patience }.run();
    let movers: Vec<_> = open.into_iter().map(mover).collect();
    let finished = Notify::new();
    let moving = async {
        stream::iter(movers).buffer_unordered(work.parallel).collect::<()>().await;
        finished.notify_one();
    };
    let publishing = async {
        while tokio::time::timeout(PUBLISH_EVERY, finished.notified()).await.is_err() {
            if let Err(error) = board.publish(job).await {
                tracing::warn!(job = job.id, "Progress could not be recorded. {error}");
            }
        }
    };
    tokio::join!(moving, publishing);

    board.publish(job).await?;
    require_success(&board.get())
}

fn entry(table: &PlannedTable, earlier: &Board) -> TableBoard {
    match earlier.tables.iter().find(|entry| entry.table == table.name) {
        Some(entry) if entry.phase == Phase::Done => entry.clone(),
        Some(entry) => TableBoard { phase: Phase::Waiting, message: None, stalls: Vec::new(), ..entry.clone() },
        None => TableBoard { table: table.name.clone(), expected: table.expected, ..TableBoard::default() },
    }
}

fn require_success(board: &Board) -> Result<()> {
    let failed: Vec<&TableBoard> = board.tables.iter().filter(|table| table.phase == Phase::Failed).collect();
    let Some(first) = failed.first() else { return Ok(()) };
    let why = first.message.clone().unwrap_or_default();
    if failed.len() == 1 {
        return Err(Error::Failed(why));
    }
    let names = words::list(failed.iter().map(|table| &table.table));
    Err(Error::Failed(format!("{} failed: {names}. {why}", count(failed.len(), "table"))))
}
