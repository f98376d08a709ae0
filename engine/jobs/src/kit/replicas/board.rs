//! Keeps one board for all the tables that a job moves, and shows it as the job's progress.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use decant_plan::checks::moves::{Board, Phase, TableBoard};

use crate::{Progress, Result, runner::JobContext};

/// The keys of `Progress::figures`.
pub const BYTES_LEFT: &str = "bytes_left";
pub const FEWEST_SERVING: &str = "fewest_serving";

pub(super) struct SharedBoard(Mutex<Board>);

impl SharedBoard {
    pub fn new(tables: Vec<TableBoard>) -> Self {
        Self(Mutex::new(Board { tables, reloads: None }))
    }

    pub fn edit(&self, index: usize, change: impl FnOnce(&mut TableBoard)) {
        change(&mut self.lock().tables[index]);
    }

    pub fn get(&self) -> Board {
        self.lock().clone()
    }

    fn lock(&self) -> MutexGuard<'_, Board> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn publish(&self, job: &JobContext) -> Result<()> {
        let board = self.get();
        let total = board.total();
        let bytes_left = total.bytes - total.bytes_added;
        let mut figures = BTreeMap::from([(BYTES_LEFT.to_owned(), bytes_left)]);
        if let Some(fewest) = board.fewest_serving() {
            figures.insert(FEWEST_SERVING.to_owned(), fewest.into());
        }
        let progress = Progress {
            unit: "replica".to_owned(),
            done: total.added,
            total: total.adds,
            bytes: total.bytes_added,
            figures,
            ..Progress::default()
        };
        // Replicas differ in size, so bytes predict better where they are known.
        let weight =
            if total.bytes > 0 { (total.bytes_added, bytes_left) } else { (total.added, total.adds - total.added) };
        job.meter.observe(progress, weight);
        let message =
            board.tables.iter().filter(|table| table.phase == Phase::Moving).find_map(|table| table.message.clone());
        job.report(message, board.stalls(), &board).await
    }
}

/// The board as the job last published it.
pub(super) async fn stored(job: &JobContext) -> Result<Board> {
    Ok(job.engine.job(&job.id).await?.detail().unwrap_or_default())
}

/// Adds to the board how many replicas have been reloaded after the moves.
pub(crate) async fn report_reloads(job: &JobContext, done: u64, total: u64) -> Result<()> {
    let board = Board { reloads: Some((done, total)), ..stored(job).await? };
    job.report(None, Vec::new(), &board).await
}
