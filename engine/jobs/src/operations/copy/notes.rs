//! What a copy writes in its journal.

use std::collections::BTreeSet;

use decant_plan::{
    model::TableType,
    operations::copy::{Manifest, anchor::Anchor, loss::SegmentVersions, undo::Creations},
};
use serde_json::Value;

use super::limits::Lifted;
use crate::runner::Note;

pub(super) const MANIFEST: Note<Manifest> = Note::named("manifest");
pub(super) const CREATED: Note<Creations> = Note::named("created");
/// The schema as the target stored it.
pub(super) const SCHEMA: Note<Option<Value>> = Note::named("schema");
/// The half whose creation has been requested, and whose result is not known yet.
pub(super) const CREATING: Note<Option<TableType>> = Note::named("creating");
/// Whether a table of this name had been seen on the target before.
pub(super) const NAME_REUSED: Note<bool> = Note::named("name_reused");
pub(super) const PLACEHOLDERS: Note<Vec<String>> = Note::named("placeholders");
pub(super) const ANCHORS: Note<Vec<Anchor>> = Note::named("anchors");
/// The anchors from before the job was told to pin again.
pub(super) const OLD_ANCHORS: Note<Vec<Anchor>> = Note::named("old_anchors");
pub(super) const COMMIT_BEFORE_PIN: Note<bool> = Note::named("commit_before_pin");
/// The segments that were sent in place of one of the same name.
pub(super) const REPLACED: Note<BTreeSet<(TableType, String)>> = Note::named("replaced");
/// The segments whose loss the job has put to the user.
pub(super) const LOSS_OFFERED: Note<SegmentVersions> = Note::named("loss_offered");
/// Those whose loss the user has chosen.
pub(super) const LOSS_ACCEPTED: Note<SegmentVersions> = Note::named("loss_accepted");
/// Every segment that the copy or its top-ups have set out to transfer.
pub(super) const BROUGHT: Note<SegmentVersions> = Note::named("brought");
/// The target's limits that the job has turned off.
pub(super) const LIFTED: Note<Vec<Lifted>> = Note::named("lifted");
