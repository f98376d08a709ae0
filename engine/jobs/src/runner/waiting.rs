//! The ways in which a step waits.

use std::time::Duration;

use decant_plan::{finding::Finding, words};
use tokio::time::Instant;

use super::{JobContext, context::Activity};
use crate::{Error, Result};

/// Waiting this long without progress makes a job stalled.
pub(super) const STALL_AFTER: Duration = Duration::from_secs(60);
/// And this long makes it fail. It can be resumed.
const GIVE_UP_AFTER: Duration = Duration::from_secs(30 * 60);
const SHORTEST_POLL: Duration = Duration::from_millis(250);
pub(super) const LONGEST_POLL: Duration = Duration::from_secs(5);
const STEADY_POLL: Duration = Duration::from_secs(1);

impl JobContext {
    pub fn waiting(&self) -> Waiting<'_> {
        Waiting {
            job: self,
            reason: String::new(),
            patience: Patience::new(),
            asked_at: None,
            stall_after: STALL_AFTER,
        }
    }

    /// Looks until what it sees is settled, but for no longer than `limit`. Returns the last look either way.
    /// It is for verifications, since a commit on a busy table unsettles a view for a moment.
    pub async fn settle<T, Look: Future<Output = Result<T>>>(
        &self,
        limit: Duration,
        look: impl FnMut() -> Look,
        is_settled: impl Fn(&T) -> bool,
    ) -> Result<T> {
        settle(limit, look, is_settled).await
    }

    /// Sleeps before the next look while it is the operator's turn, or a child job's. Those waits have no limit.
    pub async fn await_others(&self) {
        tokio::time::sleep(STEADY_POLL).await;
    }
}

/// [`JobContext::settle`], for a look that planning makes too.
pub(crate) async fn settle<T, Look: Future<Output = Result<T>>>(
    limit: Duration,
    mut look: impl FnMut() -> Look,
    is_settled: impl Fn(&T) -> bool,
) -> Result<T> {
    let deadline = Instant::now() + limit;
    loop {
        let seen = look().await?;
        if is_settled(&seen) || Instant::now() >= deadline {
            return Ok(seen);
        }
        tokio::time::sleep(STEADY_POLL).await;
    }
}

/// Paces a loop that looks at a cluster until something is so, and tells the user what that is.
pub(crate) struct Waiting<'a> {
    job: &'a JobContext,
    reason: String,
    patience: Patience,
    asked_at: Option<Instant>,
    pub(super) stall_after: Duration,
}

impl Waiting<'_> {
    /// Says how much is left to wait for. Only a new lowest amount is progress, which starts the limit again.
    pub fn remaining(&mut self, amount: u64) -> &mut Self {
        self.patience.remaining(amount);
        self
    }

    /// Sleeps before the next look, or fails if the wait has reached its limit. The reason is only shown.
    pub async fn because(&mut self, reason: String) -> Result<()> {
        let waited = self.require_patience(&reason)?;
        self.reason = reason;
        *self.job.activity() =
            Activity { message: Some(self.reason.clone()), stalled: waited >= self.stall_after, asks: false };
        tokio::time::sleep((waited / 4).clamp(SHORTEST_POLL, LONGEST_POLL)).await;
        Ok(())
    }

    /// Only shows what the job is doing, for a loop that has its own pace and always ends.
    pub fn say(&mut self, reason: String) {
        self.reason = reason;
        *self.job.activity() = Activity { message: Some(self.reason.clone()), ..Activity::default() };
    }

    /// The limit alone, for a loop that paces itself and makes its own reports. Returns the time without progress.
    pub fn require_patience(&mut self, reason: &str) -> Result<Duration> {
        if let Some(until) = self.job.last_held() {
            self.patience.excuse(until);
        }
        self.patience.waited(reason)
    }

    /// As `because`, for a wait whose cause is known. The job is stalled until it reports otherwise.
    pub async fn blame(&mut self, obstacle: Finding) -> Result<()> {
        let reason = format!("{}.", obstacle.title);
        self.job.report_obstacles(vec![obstacle]).await?;
        self.stall_after = Duration::ZERO;
        self.because(reason).await
    }

    /// True at first and then once in each period. Pinot loses some requests, which must be sent again.
    pub fn time_to_ask(&mut self, period: Duration) -> bool {
        let due = self.asked_at.is_none_or(|last| last.elapsed() >= period);
        if due {
            self.asked_at = Some(Instant::now());
        }
        due
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        let mut activity = self.job.activity();
        if activity.message.as_ref() == Some(&self.reason) {
            *activity = Activity::default();
        }
    }
}

/// The limit of a wait. An amount can reach a new low only so many times, so every wait ends.
struct Patience {
    since: Instant,
    lowest: Option<u64>,
}

impl Patience {
    fn new() -> Self {
        Self { since: Instant::now(), lowest: None }
    }

    fn remaining(&mut self, amount: u64) {
        if self.lowest.is_none_or(|lowest| amount < lowest) {
            self.lowest = Some(amount);
            self.since = Instant::now();
        }
    }

    /// The time before `until` does not count, as the job's schedule was holding it back.
    fn excuse(&mut self, until: Instant) {
        self.since = self.since.max(until);
    }

    fn waited(&self, reason: &str) -> Result<Duration> {
        let waited = self.since.elapsed();
        if waited >= GIVE_UP_AFTER {
            return Err(Error::Failed(format!("No progress for {}. {reason}", words::duration(waited.as_secs()))));
        }
        Ok(waited)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    /// The minute in which a wait gives up, if it does within a day.
    async fn gives_up_at(remaining: impl Fn(u64) -> u64) -> Option<u64> {
        let mut patience = Patience::new();
        for minute in 0..24 * 60 {
            patience.remaining(remaining(minute));
            if patience.waited(&format!("Waiting in minute {minute}.")).is_err() {
                return Some(minute);
            }
            tokio::time::advance(MINUTE).await;
        }
        None
    }

    #[tokio::test(start_paused = true)]
    async fn only_a_new_lowest_amount_starts_the_limit_again() {
        assert_eq!(gives_up_at(|_| 5).await, Some(30), "the message changes every minute");
        assert_eq!(gives_up_at(|minute| 5 - minute % 2).await, Some(31), "the amount goes up and down");
        assert_eq!(gives_up_at(|minute| minute).await, Some(30), "the amount grows");
        assert_eq!(gives_up_at(|minute| 1000 - minute / 29).await, None, "slow progress is progress");
    }

    #[tokio::test(start_paused = true)]
    async fn time_outside_the_window_does_not_count() {
        let mut patience = Patience::new();
        tokio::time::advance(MINUTE * 600).await;
        patience.excuse(Instant::now());
        tokio::time::advance(MINUTE).await;
        assert_eq!(patience.waited("").unwrap(), MINUTE);
    }
}
