//! What a job that moves replicas keeps in its journal.

use decant_plan::checks::moves::{Moves, Target, follow::Asked};

use crate::runner::Note;

pub(super) fn moves(table: &str) -> Note<Moves> {
    Note::keyed(format!("moves:{table}"))
}

pub(super) fn target(table: &str) -> Note<Target> {
    Note::keyed(format!("target:{table}"))
}

pub(crate) fn asked(table: &str) -> Note<Asked> {
    Note::keyed(format!("asked:{table}"))
}

/// Marks the one job that shows this job of Pinot's, with its retries.
pub(crate) fn claim(cluster: &str, pinot_job: &str) -> Note<bool> {
    Note::keyed(format!("claim:{cluster}:{pinot_job}"))
}
