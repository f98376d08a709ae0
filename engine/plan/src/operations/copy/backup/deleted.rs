//! What can be made of Pinot's `Deleted_Segments`, where there is no snapshot.
//!
//! That folder also holds what retention, merges and earlier tables of the name have deleted. Pinot sets a file's time
//! as it moves it there, so the files of one deletion are those whose times follow closely on each other.

use std::collections::{BTreeMap, HashSet};

use chrono::TimeDelta;

use super::Contents;
use crate::{
    model::{Definition, DeletedFile, LlcName, Segment, SegmentListing, StoredFile, TableType},
    operations::copy::{CopyIntent, Manifest},
};

/// Moving one large archive in an object store can take a minute.
const LONGEST_PAUSE: TimeDelta = TimeDelta::minutes(2);

/// What an archive says of itself.
pub struct DeletedArchive {
    pub kind: TableType,
    pub segment: Segment,
    pub created_millis: Option<i64>,
    pub file: StoredFile,
}

/// Both halves share the folder, and only a consumed segment's name tells its half.
pub fn half_of(file: &DeletedFile, definition: &Definition) -> TableType {
    let is_consumed = LlcName::parse(&file.segment).is_some() && definition.realtime().is_some();
    let has_offline = definition.configs.contains_key(&TableType::Offline);
    if is_consumed || !has_offline { TableType::Realtime } else { TableType::Offline }
}

pub fn paths_by_half<'a>(
    files: impl IntoIterator<Item = &'a DeletedFile>,
    definition: &Definition,
) -> Vec<(TableType, String)> {
    files.into_iter().map(|file| (half_of(file, definition), file.path.clone())).collect()
}

/// Divides the files into those of each half's last deletion, or else those that are `named`, and the others.
pub fn last_deletion(
    mut files: Vec<DeletedFile>,
    definition: &Definition,
    named: &[String],
) -> (Vec<DeletedFile>, Vec<DeletedFile>) {
    files.sort_by_key(|file| std::cmp::Reverse(file.deleted_at));
    // A segment that was deleted twice counts as it was last.
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(file.segment.clone()));
    if !named.is_empty() {
        let named: HashSet<&str> = named.iter().map(String::as_str).collect();
        return files.into_iter().partition(|file| named.contains(&*file.segment));
    }
    let mut began = BTreeMap::new();
    files.into_iter().partition(|file| {
        let began = began.entry(half_of(file, definition)).or_insert(file.deleted_at);
        let belongs = *began - file.deleted_at <= LONGEST_PAUSE;
        if belongs {
            *began = file.deleted_at;
        }
        belongs
    })
}

/// The files that say where each partition goes on.
pub fn newest_of_each_partition(files: &[DeletedFile]) -> Vec<DeletedFile> {
    let mut consumed = Vec::from_iter(files.iter().filter_map(|file| Some((LlcName::parse(&file.segment)?, file))));
    consumed.sort_by_key(|(name, _)| name.sequence);
    let newest = BTreeMap::from_iter(consumed.into_iter().map(|(name, file)| (name.partition, file.clone())));
    newest.into_values().collect()
}

/// As a snapshot would have them, from what the archives say of themselves.
pub fn contents(definition: &Definition, archives: Vec<DeletedArchive>) -> Contents {
    let mut halves = BTreeMap::from_iter(definition.configs.keys().map(|kind| (*kind, SegmentListing::default())));
    for DeletedArchive { kind, segment, .. } in &archives {
        halves.entry(*kind).or_default().segments.push(segment.clone());
    }
    let (mut contents, _) = Contents::new(definition, Manifest::pin(&halves, definition, &CopyIntent::default()));
    for DeletedArchive { kind, segment, file, .. } in archives {
        contents.halves.entry(kind).or_default().files.insert(segment.name, file);
    }
    contents
}

/// Why these archives cannot be one table's.
pub fn contradictions(pinned: &Manifest) -> Vec<String> {
    let mut found = Vec::from_iter(pinned.unreadable_offsets.iter().map(|name| format!("{name} states no offsets")));
    for partition in &pinned.partitions {
        let overlaps = partition.breaks.iter().filter(|(end, next)| next < end);
        found.extend(
            overlaps.map(|(end, next)| format!("partition {} has offsets {next} to {} twice", partition.id, end - 1)),
        );
    }
    found
}
