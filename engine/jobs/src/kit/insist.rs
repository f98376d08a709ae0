//! Repeats the clean-up of a job that has failed. Nobody is there to try it again, and it cannot be cancelled.

use std::time::Duration;

use backon::{ConstantBuilder, Retryable};

use crate::Result;

const ATTEMPTS: ConstantBuilder = ConstantBuilder::new().with_delay(Duration::from_secs(1)).with_max_times(8);

pub(crate) async fn insist<T, Attempt: Future<Output = Result<T>>>(attempt: impl FnMut() -> Attempt) -> Result<T> {
    attempt.retry(ATTEMPTS).await
}
