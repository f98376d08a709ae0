//! Runs the batches of a scan one at a time, and rests between them while the table's own queries are slow.

use std::time::Duration;

use decant_pinot::Pinot;
use decant_plan::{checks::answers::next_rest, model::digest::Scope};
use tokio::time::{Instant, sleep};

/// A batch is under way by then.
const SAMPLE_AFTER: Duration = Duration::from_millis(300);
const LONGEST_REST: Duration = Duration::from_secs(120);

pub(super) struct Pace<'a> {
    pinot: &'a Pinot,
    table: &'a str,
    scope: Scope,
    /// The table's response time before the scan. Absent if there is only one batch, and so nothing to pace.
    usual: Option<Duration>,
    rest_factor: u32,
    rest: Duration,
}

impl<'a> Pace<'a> {
    pub async fn of(pinot: &'a Pinot, table: &'a str, scope: Scope, batches: usize) -> Self {
        let usual = if batches > 1 { Some(pinot.response_time(table, scope).await) } else { None };
        Self { pinot, table, scope, usual, rest_factor: 0, rest: Duration::ZERO }
    }

    pub async fn run<T>(&mut self, batch: impl Future<Output = T>) -> T {
        let Some(usual) = self.usual else { return batch.await };
        sleep(self.rest).await;
        let began = Instant::now();
        let meanwhile = async {
            sleep(SAMPLE_AFTER).await;
            self.pinot.response_time(self.table, self.scope).await
        };
        let (outcome, response_time) = tokio::join!(batch, meanwhile);
        self.rest_factor = next_rest(self.rest_factor, usual, response_time);
        self.rest = (began.elapsed() * self.rest_factor).min(LONGEST_REST);
        outcome
    }
}
