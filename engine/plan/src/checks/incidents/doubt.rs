//! Tells a concern that is over from one that can no longer be seen.

use crate::picture::{Concern, Kind, Picture};

/// Whether the picture lacks what it would need to show this concern.
pub fn is_in_doubt(picture: &Picture, concern: &Concern) -> bool {
    let Some(table) = concern.subject.as_ref().and_then(|name| picture.table(name)) else { return false };
    let ingestion = &table.ingestion;
    let is_any = |kinds: &[Kind]| kinds.iter().any(|kind| concern.is(*kind));
    let lacks_offsets = !ingestion.unseen.is_empty() || ingestion.is_in_doubt || !ingestion.building.is_empty();
    let lacks_kafka = table.stream.as_ref().is_none_or(Result::is_err);
    let lacks_records =
        table.segments.as_ref().is_ok_and(|segments| segments.records.is_none() && !segments.is_empty());
    // Only a row that has been stored shows that.
    let has_no_row = table
        .consumers
        .iter()
        .flat_map(|all| all.partitions.values())
        .any(|one| one.position.last_row_at.is_none() || one.barren.is_some());
    table.unread().is_some()
        || (concern.is(Kind::NO_ROWS) && table.consumes() && (lacks_offsets || has_no_row))
        || (lacks_offsets && is_any(&[Kind::STUCK, Kind::NO_COMMIT]))
        || (lacks_kafka && is_any(&[Kind::EXPIRING, Kind::EXPIRED]) && !ingestion.left_at.is_empty())
        || (lacks_kafka && concern.is(Kind::NEW_PARTITION))
        || (lacks_records && is_any(&[Kind::GAP, Kind::MISSING_RECORDS, Kind::UNREADABLE_RECORDS]))
}
