//! What a replacement keeps in its journal.

use decant_plan::{Time, key::Key, model::predownload::Predownload, operations::replace::ReplaceRemedy};

use crate::runner::Note;

/// The session of the old server, or none if it was dead. The tuple tells that from a note that was never written.
pub(super) const OLD_SESSION: Note<(Option<String>,)> = Note::named("old_session");
/// The predownload's latest report, and when it arrived.
pub(super) const REPORT: Note<(Time, Predownload)> = Note::named("predownload");
pub(super) const MARKED_BY_JOB: Note<bool> = Note::named("marked_itself");
/// The job has disabled the server's queries, until the new one has caught up.
pub(super) const HELD_BY_JOB: Note<bool> = Note::named("holds_queries");
/// The old server gets no queries, or is gone.
pub(super) const IS_OUT: Note<bool> = Note::named("is_out");
/// Since when its tables have been a replica short, and for how long they were in the end.
pub(super) const SHORT_SINCE: Note<Time> = Note::named("short_since");
pub(super) const SECONDS_SHORT: Note<u64> = Note::named("seconds_short");
/// How many segments the operator has agreed to lose.
pub(super) const ACCEPTED_ONLY_COPIES: Note<u64> = Note::named("accepted_only_copies");

/// It exists once the operator has given this answer.
pub(super) fn chosen(remedy: ReplaceRemedy) -> Note<bool> {
    Note::keyed(remedy.text())
}
