//! A cap on bandwidth that several transfers share.

use std::{
    sync::{Mutex, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

pub struct Throttle {
    bytes_per_second: u64,
    free_at: Mutex<Instant>,
}

impl Throttle {
    pub fn new(bytes_per_second: u64) -> Self {
        Self { bytes_per_second: bytes_per_second.max(1), free_at: Mutex::new(Instant::now()) }
    }

    /// Returns when it is the turn of so many bytes.
    pub async fn pass(&self, bytes: usize) {
        let until = {
            let mut free_at = self.free_at.lock().unwrap_or_else(PoisonError::into_inner);
            // A little credit makes up for the timer's coarseness.
            *free_at = (*free_at).max(Instant::now() - Duration::from_millis(50))
                + Duration::from_secs_f64(bytes as f64 / self.bytes_per_second as f64);
            *free_at
        };
        tokio::time::sleep_until(until).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn transfers_share_the_bandwidth() {
        let throttle = Throttle::new(1000);
        let began = Instant::now();
        let transfer = async || {
            for _ in 0..10 {
                throttle.pass(500).await;
            }
        };
        tokio::join!(transfer(), transfer());
        assert_eq!(began.elapsed().as_secs(), 10);
    }
}
