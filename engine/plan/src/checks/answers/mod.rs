//! Judges a table by what its brokers answer: before and after a job, or on two clusters.

mod judge;
mod lookahead;
mod probes;
mod promise;
mod reading;
mod sample;

pub use judge::{Change, Sameness, filled_columns};
pub use lookahead::{forgotten_keys, past_key_ttl};
pub use probes::{Probe, ProbePoint, Probes};
pub use promise::{ExpectedHarm, Filled, Promise, PromisedTable};
pub use reading::{Reading, SegmentReading, Silence};
pub use sample::{BATCH_ROWS, Scan, batches, next_rest, sample};

#[cfg(test)]
mod tests;
