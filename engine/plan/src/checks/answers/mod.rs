//! Judges a table by what its brokers answer: before and after a job, or on two clusters.

mod judge;
mod lookahead;
mod probes;
mod promise;
mod reading;
mod roll_call;
mod sample;
mod winners;

pub use judge::{Change, Sameness, apart_from_blank, filled_columns};
pub use lookahead::{filled_by_servers, forgotten_keys, past_key_ttl, refilled_values};
pub use probes::{Probe, ProbePoint, Probes};
pub use promise::{ExpectedHarm, Filled, Promise, PromisedTable, without_columns, without_varying_columns};
pub use reading::{Reading, Replicas, SegmentReading, Silence};
pub use roll_call::RollCall;
pub use sample::{BATCH_ROWS, Scan, batches, next_rest, sample};
pub use winners::show_other_winners;

#[cfg(test)]
mod tests;
