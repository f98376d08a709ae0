//! Moves several tables, a few at a time, and keeps one board for all of them.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use decant_plan::{
    checks::moves::{Board, Outlook, Phase, TableBoard},
    model::{Disk, Options},
    picture::{Picture, Table},
    words::{self, count},
};
use futures::{StreamExt, stream};

use super::{BYTES_LEFT, FEWEST_SERVING, mover::Mover};
use crate::{Error, Progress, Result, runner::JobContext, watcher::Watcher};

const PUBLISH_EVERY: Duration = Duration::from_millis(500);

pub(crate) struct Work {
    pub cluster: String,
    /// Each with the replicas and bytes that its plan expects to add.
    pub tables: Vec<(String, (u64, u64))>,
    /// The tables whose plan showed that queries would miss segments.
    pub with_downtime: Vec<String>,
    pub options: Options,
    pub parallel: usize,
}

impl Work {
    pub fn of(cluster: &str, outlook: &Outlook, options: Options, parallel: u32) -> Self {
        let tables = outlook.tables.iter().map(|one| (one.table.clone(), (one.adds, one.bytes.unwrap_or(0)))).collect();
        let with_downtime = outlook.tables.iter().filter(|one| one.fewest_serving == Some(0));
        let with_downtime = with_downtime.map(|one| one.table.clone()).collect();
        Self { cluster: cluster.to_owned(), tables, with_downtime, options, parallel: parallel as usize }
    }
}

/// The board, as the movers of its tables share it.
pub(super) struct SharedBoard(Mutex<Board>);

impl SharedBoard {
    pub fn edit<T>(&self, index: usize, change: impl FnOnce(&mut TableBoard) -> T) -> T {
        change(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner).tables[index])
    }

    fn get(&self) -> Board {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

/// A table that fails does not stop the others. Run again, this takes up only those that are not done.
pub(crate) async fn move_tables(job: &JobContext, work: &Work) -> Result<()> {
    let earlier: Board = job.engine.job(&job.id).await?.detail().unwrap_or_default();
    let entry = |(table, expected): &(String, (u64, u64))| match earlier.tables.iter().find(|own| own.table == *table) {
        Some(own) if own.phase == Phase::Done => own.clone(),
        Some(own) => TableBoard { phase: Phase::Waiting, message: None, stalls: Vec::new(), ..own.clone() },
        None => TableBoard { table: table.clone(), expected: *expected, ..TableBoard::default() },
    };
    let board = SharedBoard(Mutex::new(Board { tables: work.tables.iter().map(entry).collect(), reloads: None }));
    publish(job, &board.get()).await?;
    let open = (0..work.tables.len()).filter(|index| board.edit(*index, |table| table.phase != Phase::Done));
    let movers: Vec<_> = open.map(|index| Mover { job, work, board: &board, index }.run()).collect();
    let finished = tokio::sync::Notify::new();
    let moving = async {
        stream::iter(movers).buffer_unordered(work.parallel).collect::<()>().await;
        finished.notify_one();
    };
    let publishing = async {
        while tokio::time::timeout(PUBLISH_EVERY, finished.notified()).await.is_err() {
            if let Err(error) = publish(job, &board.get()).await {
                tracing::warn!(job = job.id, "Progress could not be recorded. {error}");
            }
        }
    };
    tokio::join!(moving, publishing);

    let board = board.get();
    publish(job, &board).await?;
    match board.tables.iter().filter(|table| table.phase == Phase::Failed).collect::<Vec<_>>().as_slice() {
        [] => Ok(()),
        [one] => Err(Error::Failed(one.message.clone().unwrap_or_default())),
        many => Err(Error::Failed(format!(
            "{} failed: {}.",
            count(many.len(), "table"),
            words::list(many.iter().map(|one| &one.table))
        ))),
    }
}

/// Adds to the board how many replicas have been reloaded after the moves.
pub(crate) async fn report_reloads(job: &JobContext, done: u64, total: u64) -> Result<()> {
    let board: Board = job.engine.job(&job.id).await?.detail().unwrap_or_default();
    job.report(None, Vec::new(), &Board { reloads: Some((done, total)), ..board }).await
}

async fn publish(job: &JobContext, board: &Board) -> Result<()> {
    let total = board.total();
    let bytes_left = total.bytes - total.bytes_added;
    let figures = [(BYTES_LEFT, Some(bytes_left)), (FEWEST_SERVING, board.fewest_serving().map(u64::from))];
    let progress = Progress {
        unit: "replica".to_owned(),
        done: total.added,
        total: total.adds,
        bytes: total.bytes_added,
        figures: figures.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect(),
        ..Progress::default()
    };
    // Replicas differ in size, so bytes predict better where they are known.
    let weight =
        if total.bytes > 0 { (total.bytes_added, bytes_left) } else { (total.added, total.adds - total.added) };
    job.meter.observe(progress, weight);
    let message =
        board.tables.iter().filter(|table| table.phase == Phase::Moving).find_map(|table| table.message.clone());
    job.report(message, board.stalls(), board).await
}

/// Of the live servers that have a tag of one of these tables.
pub(crate) async fn disks(watcher: &Watcher, picture: &Picture, tables: &[Arc<Table>]) -> BTreeMap<String, Disk> {
    let uses = tables
        .iter()
        .flat_map(|table| table.config.iter().flat_map(|config| decant_plan::tags::of_servers(config, table.kind)));
    let tags: std::collections::BTreeSet<String> = uses.map(|used| used.tag).collect();
    let facts =
        watcher.server_facts(picture, Duration::ZERO, |server| server.tags.iter().any(|tag| tags.contains(tag))).await;
    facts.into_iter().filter_map(|(server, facts)| Some((server, facts.disk?))).collect()
}
