//! The notes that any job can have.

use decant_plan::checks::answers::Probes;

use super::Note;

/// It exists if the job was told to digest every row, however many there are.
pub(crate) const DIGESTS_ALL: Note<bool> = Note::named("digests_all");
/// The store reads this one with the job.
pub(crate) const PROBES: Note<Probes> = Note::named("probes");
