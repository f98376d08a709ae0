//! Counts a job's work, and estimates its speed and the time left.

use std::{
    collections::VecDeque,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

use crate::Progress;

/// Estimates rest on this much of the recent past.
const WINDOW: Duration = Duration::from_secs(30);
const SHORTEST_BASIS: Duration = Duration::from_millis(400);

pub(crate) struct Meter(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    progress: Progress,
    /// The expected size of the items left, in any one unit, since items differ in size.
    weight_left: u64,
    weight_done: u64,
    begun: Option<Point>,
    recent: VecDeque<Point>,
    moved_at: Option<Instant>,
}

#[derive(Clone, Copy)]
struct Point {
    at: Instant,
    bytes: u64,
    weight_done: u64,
}

impl Meter {
    /// A resumed job goes on counting bytes from where it was.
    pub(super) fn after(earlier: Option<&Progress>) -> Self {
        Self(Mutex::new(Counts { progress: earlier.cloned().unwrap_or_default(), ..Counts::default() }))
    }

    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn begin(&self, unit: &str, done: u64, total: u64, weight_left: u64) {
        let mut counts = self.counts();
        counts.progress =
            Progress { unit: unit.to_owned(), done, total, seconds_left: None, ..counts.progress.clone() };
        counts.weight_left = weight_left;
        if counts.begun.is_none() {
            let first = counts.point();
            (counts.begun, counts.recent, counts.moved_at) = (Some(first), [first].into(), Some(first.at));
        }
    }

    /// For work that Pinot does and Decant only observes. A `weight` is done, then left.
    pub fn observe(&self, progress: Progress, weight: (u64, u64)) {
        let mut counts = self.counts();
        if (counts.progress.done, counts.progress.total) != (progress.done, progress.total) {
            counts.moved_at = Some(Instant::now());
        }
        let Progress { bytes_per_second, seconds_left, .. } = counts.progress;
        (counts.weight_done, counts.weight_left) = weight;
        counts.progress =
            Progress { bytes_per_second, seconds_left: seconds_left.filter(|_| weight.1 > 0), ..progress };
        if counts.begun.is_none() {
            let first = counts.point();
            (counts.begun, counts.recent) = (Some(first), [first].into());
        }
    }

    pub fn add_bytes(&self, bytes: u64) {
        let mut counts = self.counts();
        counts.progress.bytes += bytes;
        counts.moved_at = Some(Instant::now());
    }

    /// For work that is found as it goes, whose items each weigh one.
    pub fn add_items(&self, items: u64) {
        let mut counts = self.counts();
        counts.progress.total += items;
        counts.weight_left += items;
        counts.moved_at = Some(Instant::now());
    }

    pub fn finish_item(&self, weight: u64) {
        self.finish_items(1, weight);
    }

    pub fn finish_items(&self, items: u64, weight: u64) {
        let mut counts = self.counts();
        counts.progress.done += items;
        counts.weight_left = counts.weight_left.saturating_sub(weight);
        counts.weight_done += weight;
        counts.moved_at = Some(Instant::now());
        if let Some(begun) = counts.begun.filter(|_| counts.progress.done >= counts.progress.total) {
            counts.estimate_from(begun);
        }
    }

    pub(super) fn excuse_idleness(&self) {
        self.counts().moved_at.iter_mut().for_each(|at| *at = Instant::now());
    }

    /// How long unfinished work has stood still.
    pub(super) fn idle(&self) -> Duration {
        let counts = self.counts();
        counts
            .moved_at
            .filter(|_| counts.progress.done < counts.progress.total)
            .map_or(Duration::ZERO, |at| at.elapsed())
    }

    /// The progress now, or `None` before the counted work begins.
    pub(super) fn read(&self) -> Option<Progress> {
        let mut counts = self.counts();
        counts.begun?;
        if counts.progress.done < counts.progress.total {
            let now = counts.point();
            counts.recent.retain(|point| now.at - point.at <= WINDOW);
            counts.recent.push_back(now);
            let oldest = counts.recent[0];
            if now.at - oldest.at >= SHORTEST_BASIS {
                counts.estimate_from(oldest);
            }
        }
        Some(counts.progress.clone())
    }
}

impl Counts {
    fn point(&self) -> Point {
        Point { at: Instant::now(), bytes: self.progress.bytes, weight_done: self.weight_done }
    }

    fn estimate_from(&mut self, then: Point) {
        let seconds = then.at.elapsed().as_secs_f64().max(0.001);
        let gained = self.weight_done.saturating_sub(then.weight_done);
        self.progress.bytes_per_second = Some((self.progress.bytes.saturating_sub(then.bytes) as f64 / seconds) as u64);
        self.progress.seconds_left =
            (gained > 0).then(|| (self.weight_left as f64 * seconds / gained as f64).ceil() as u64);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_time_left_follows_sizes_and_admits_when_it_is_unknown() {
        let meter = Meter::after(None);
        assert_eq!(meter.read(), None);
        meter.begin("segment", 0, 3, 1000);
        tokio::time::advance(Duration::from_secs(10)).await;
        meter.add_bytes(500);
        meter.finish_item(100);
        let progress = meter.read().unwrap();
        assert_eq!((progress.done, progress.bytes_per_second, progress.seconds_left), (1, Some(50), Some(90)));

        tokio::time::advance(Duration::from_secs(25)).await;
        let progress = meter.read().unwrap();
        assert_eq!((progress.bytes_per_second, progress.seconds_left, meter.idle().as_secs()), (Some(0), None, 25));
    }
}
