//! Where a recovered table takes up its stream, and what Kafka has dropped by then.

use std::collections::BTreeMap;

use crate::{
    finding::{Code, Finding},
    model::{Amount, Retained, Segment},
    operations::copy::{Manifest, Partition, Watermark, anchor::Anchor, manifest::by_partition, stream_checks::lost},
    receipt::{Check, Outcome},
    words::{self, count},
};

/// The messages between where partitions should start and where they can.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Skipped {
    pub messages: u64,
    /// In words, for each partition.
    pub stretches: Vec<String>,
}

impl Skipped {
    pub fn before(partitions: &[Partition], starts: impl IntoIterator<Item = (u32, u64)>) -> Self {
        let starts = BTreeMap::from_iter(starts);
        let mut skipped = Self::default();
        for partition in partitions {
            if let Some(start) = starts.get(&partition.id).filter(|start| **start > partition.start) {
                skipped.messages += start - partition.start;
                skipped.stretches.push(lost(partition.id, partition.start, *start));
            }
        }
        skipped
    }

    pub fn by_kafka(partitions: &[Partition], retained: &BTreeMap<u32, Retained>) -> Self {
        Self::before(partitions, retained.iter().map(|(id, log)| (*id, log.earliest)))
    }

    /// Has a passed check of the offsets state the loss, and the gaps between the `saved` archives.
    pub fn stated_in(&self, offsets: Check, saved: &Manifest, has_snapshot: bool) -> Check {
        let gaps = saved.breaks();
        let mut parts = Vec::new();
        if self.messages > 0 {
            let messages = count(self.messages, "message");
            parts.push(format!("Kafka had dropped {messages} before the recovery: {}.", words::list(&self.stretches)));
        }
        if !gaps.is_empty() {
            let whose =
                if has_snapshot { "As in the saved table" } else { "The table may have had more than these archives" };
            parts.push(format!("{whose}: {}.", words::list(&gaps)));
        }
        if parts.is_empty() || offsets.outcome != Outcome::Passed {
            return offsets;
        }
        let outcome = if has_snapshot || gaps.is_empty() { Outcome::Passed } else { Outcome::Unknown };
        Check { outcome, found: parts.join(" "), ..offsets }
    }

    pub fn warning(&self) -> Finding {
        let verb = words::agree(self.messages, "is", "are");
        let title = format!("{} {verb} in neither an archive nor Kafka", count(self.messages, "message"));
        Finding::warning(Code::RecoverSkips, title)
            .because(format!("{}. The table will lack their rows.", words::capitalised(&words::list(&self.stretches))))
            .remedy("Choose a newer snapshot if there is one. Otherwise accept the loss by its count.")
            .about(&self.stretches)
    }
}

/// The blocker for a topic that ends before the table had read it to. `consumed_to` includes rows that are in no archive.
pub fn other_topic(
    partitions: &[Partition],
    consumed_to: &BTreeMap<u32, u64>,
    retained: &BTreeMap<u32, Retained>,
) -> Option<Finding> {
    let short = |partition: &Partition| {
        let end = retained.get(&partition.id)?.latest;
        let read = consumed_to.get(&partition.id).map_or(partition.start, |read| partition.start.max(*read));
        (end < read).then(|| lost(partition.id, read, end))
    };
    let short = Vec::from_iter(partitions.iter().filter_map(short));
    (!short.is_empty()).then(|| {
        Finding::blocker(Code::CopyOtherKafka, "The topic is not the one that the table read")
            .because(format!("{}. It may have been created again.", words::capitalised(&words::list(&short))))
            .remedy("Give a start position for each partition, with --start.")
            .about(&short)
    })
}

/// Where the topic ended when the new table made its `placeholders`. That tells even if Kafka cannot be asked.
pub fn ends_of(placeholders: &[Segment]) -> BTreeMap<u32, Retained> {
    let end = |(id, segments): (u32, Vec<(u32, &Segment)>)| {
        Some((id, Retained { earliest: 0, latest: segments.last()?.1.start_offset? }))
    };
    by_partition(placeholders).into_iter().filter_map(end).collect()
}

/// Adds the partitions that the new table's `placeholders` show and no archive knows. They are read from their start.
pub fn add_new_partitions(manifest: &mut Manifest, placeholders: &[Segment]) {
    let mut ids = Vec::from_iter(by_partition(placeholders).into_keys());
    ids.retain(|id| manifest.partition(*id).is_none());
    manifest.partitions.extend(ids.into_iter().map(|id| Partition {
        id,
        watermark: Watermark { sequence: 0, offset: 0 },
        first_offset: 0,
        history: Amount::default(),
        start: 0,
        holes: Vec::new(),
        breaks: Vec::new(),
    }));
    manifest.partitions.sort_by_key(|partition| partition.id);
}

/// Where each partition has begun to consume. `None` until all have.
pub fn starts(anchors: &[Anchor], segments: &[Segment]) -> Option<BTreeMap<u32, u64>> {
    let partitions = by_partition(segments);
    let start = |anchor: &Anchor| {
        let (_, next) = partitions.get(&anchor.partition)?.iter().find(|(sequence, _)| *sequence > anchor.sequence)?;
        Some((anchor.partition, next.start_offset?))
    };
    anchors.iter().map(start).collect()
}

/// The anchors, each at the offset where its partition has really begun.
pub fn begun_at(anchors: &[Anchor], starts: &BTreeMap<u32, u64>) -> Vec<Anchor> {
    let moved = |anchor: &Anchor| Anchor {
        offset: starts.get(&anchor.partition).copied().unwrap_or(anchor.offset),
        ..anchor.clone()
    };
    anchors.iter().map(moved).collect()
}

/// How far each partition has been read. One whose consumer does not say is left out.
pub fn consumed_to(segments: &[Segment]) -> BTreeMap<u32, u64> {
    let ends = by_partition(segments).into_iter();
    ends.filter_map(|(id, segments)| Some((id, segments.last()?.1.end_offset?))).collect()
}

/// The manifest, with a gap in each partition that has begun later than it should.
pub fn with_gaps(manifest: &Manifest, starts: &BTreeMap<u32, u64>) -> Manifest {
    let mut manifest = manifest.clone();
    for partition in &mut manifest.partitions {
        let later = starts.get(&partition.id).filter(|start| **start > partition.start);
        partition.breaks.extend(later.map(|start| (partition.start, *start)));
    }
    manifest
}
