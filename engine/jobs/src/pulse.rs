//! Notices when the bytes of one transfer stop moving.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use decant_pinot::Archive;

use crate::{Error, Result};

/// A transfer that moves no byte for this long is given up and started again.
const IDLE_LIMIT: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(crate) struct Pulse(Arc<AtomicU64>);

impl Pulse {
    pub fn on(&self, archive: Archive) -> Archive {
        let moved = self.0.clone();
        archive.metered(move |bytes| {
            moved.fetch_add(bytes, Ordering::Relaxed);
        })
    }

    pub async fn watch(&self, segment: &str, work: impl Future<Output = Result<()>>) -> Result<()> {
        let mut work = std::pin::pin!(work);
        loop {
            let before = self.0.load(Ordering::Relaxed);
            match tokio::time::timeout(IDLE_LIMIT, &mut work).await {
                Ok(outcome) => return outcome,
                Err(_) if self.0.load(Ordering::Relaxed) == before => {
                    return Err(Error::Interrupted(format!("The transfer of {segment} stood still.")));
                }
                Err(_) => {}
            }
        }
    }
}
