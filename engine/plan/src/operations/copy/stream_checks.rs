//! Whether the target can take up the stream exactly where the source's files end.

use std::collections::BTreeMap;

use super::{CopyIntent, KafkaOffsets, Manifest, Partition};
use crate::{
    finding::{Checks, Code, Finding},
    model::{Retained, Segment, SegmentStatus, TableConfig},
    picture::Position,
    words::{self, count, number},
};

pub(super) struct StreamChecks<'a> {
    pub old: &'a TableConfig,
    pub new: &'a TableConfig,
    pub kafka: &'a KafkaOffsets,
    pub manifest: &'a Manifest,
    pub intent: &'a CopyIntent,
}

/// Whether two configs name the same topics, and the same addresses for them.
pub fn same_stream(old: &TableConfig, new: &TableConfig) -> (bool, bool) {
    let same = |setting| old.stream_settings(setting) == new.stream_settings(setting);
    let bootstrap = |config: &TableConfig| {
        Vec::from_iter(config.streams().iter().map(|stream| stream["bootstrap.servers"].clone()))
    };
    (same("topic.name"), same("broker.list") && bootstrap(old) == bootstrap(new))
}

/// Whether a look through one address lies between two looks through another, as it must for one log.
pub fn same_offsets(looks: [&BTreeMap<u32, Retained>; 3]) -> bool {
    let [before, other, after] = looks;
    other.iter().all(|(id, seen)| {
        before.get(id).zip(after.get(id)).is_some_and(|(before, after)| {
            (before.earliest..=after.earliest).contains(&seen.earliest)
                && (before.latest..=after.latest).contains(&seen.latest)
        })
    })
}

/// Each cluster resolves an address by itself, so one address can lead to two Kafkas. The target's `placeholders` begin
/// where its topic ended, which cannot be beyond where the source's `positions` say that it ends now.
pub fn another_kafka(placeholders: &[Segment], positions: &[Position]) -> Option<Finding> {
    let beyond = |placeholder: &Segment| {
        let partition = placeholder.llc()?.partition;
        let of_partition = positions.iter().filter(|position| position.partition == partition);
        let on_source = of_partition.filter_map(|position| position.latest).max()?;
        let on_target = placeholder.start_offset.filter(|start| *start > on_source)?;
        Some(format!(
            "partition {partition} ends at {} for the target, and at {} for the source",
            number(on_target),
            number(on_source)
        ))
    };
    let differences = Vec::from_iter(placeholders.iter().filter_map(beyond));
    (!differences.is_empty()).then(|| {
        Finding::blocker(Code::CopyOtherKafka, "The target reads a different Kafka cluster")
            .because(format!("{}.", words::capitalised(&words::list(&differences))))
            .remedy("Undo this copy. Give the target an address of the source's Kafka, or a start position for each partition.")
    })
}

/// Names the offsets between where a partition should start and where it can.
pub(super) fn lost(partition: u32, wanted: u64, possible: u64) -> String {
    if possible > wanted {
        format!("partition {partition} has lost offsets {} to {}", number(wanted), number(possible - 1))
    } else {
        format!("partition {partition} ends at {}, before {}", number(possible), number(wanted))
    }
}

/// The partitions whose start Kafka does not hold.
pub fn expired(partitions: &[Partition], retained: &BTreeMap<u32, Retained>) -> Vec<String> {
    let check = |partition: &Partition| {
        let Retained { earliest, latest } = *retained.get(&partition.id)?;
        let possible = partition.start.min(latest).max(earliest);
        (possible != partition.start).then(|| lost(partition.id, partition.start, possible))
    };
    partitions.iter().filter_map(check).collect()
}

impl StreamChecks<'_> {
    pub fn run(&self, checks: &mut Checks, statuses: impl Iterator<Item = SegmentStatus>) {
        let unsupported = [self.old, self.new].into_iter().find_map(unsupported);
        let is_kafka = unsupported.is_none();
        checks.check("This kind of table can be copied exactly", unsupported.or_else(|| self.uncommittable()));
        checks.check("Both configs name the same stream", self.given_start().or_else(|| self.other_stream()));
        checks.check("Every partition has a watermark", self.no_watermarks());
        match &self.kafka.retained {
            _ if !is_kafka || self.manifest.partitions.is_empty() || self.intent.commit_source => {}
            Ok(retained) => checks.check("Kafka still holds every watermark", self.expired(retained)),
            Err(unread) => checks.add([Finding::note(
                Code::CopyKafkaUnreachable,
                "Kafka cannot be asked whether it holds the watermarks",
            )
            .because(&unread.reason)
            .remedy("The job reads the target's first segments back instead, and stops if rows are missing.")]),
        }
        checks.add(self.new.refuses_forced_commits().then(|| {
            Finding::note(Code::CopyPauseFlag, "Pinot 1.5 refuses to pause this kind of table")
                .because("Decant then sets the new table's pause flag in ZooKeeper, through the controller.")
                .remedy(format!("Its account on {} needs the right to do that.", self.intent.to))
        }));
        let mut statuses = statuses;
        let is_paused = !self.manifest.partitions.is_empty() && statuses.all(SegmentStatus::is_complete);
        checks.add(is_paused.then(|| self.paused_source()));
    }

    fn paused_source(&self) -> Finding {
        const TITLE: &str = "The source is not consuming";
        let end_of = |partition: &Partition| Some(self.kafka.retained.as_ref().ok()?.get(&partition.id)?.latest);
        let has_backlog = self.manifest.partitions.iter().any(|partition| end_of(partition) > Some(partition.start));
        if self.old.is_upsert() && has_backlog && self.intent.start_offsets.is_empty() {
            return Finding::warning(Code::CopySourcePaused, TITLE)
                .because("The copy will read the messages that wait, and they can supersede any row. It cannot be verified until the source has read them too.")
                .remedy("Resume the source first. If Pinot has paused it for its storage quota, raise that.");
        }
        Finding::note(Code::CopySourcePaused, TITLE)
            .because("The copy will, so it gets ahead of the source if rows have arrived since.")
    }

    pub fn uncommittable(&self) -> Option<Finding> {
        (self.intent.commit_source && self.old.refuses_forced_commits()).then(|| {
            Finding::blocker(Code::CopyCannotCommitSource, "The source cannot be made to commit")
                .because(
                    "A forced commit can make the replicas differ when a row depends on the order of those before.",
                )
                .remedy("Copy without a commit on the source.")
        })
    }

    pub fn given_start(&self) -> Option<Finding> {
        let given = &self.intent.start_offsets;
        let pinned = self.manifest.partitions.iter().map(|partition| &partition.id);
        given.first_key_value()?;
        Some(if given.keys().eq(pinned.clone()) {
            Finding::warning(Code::CopyOwnStart, "The target starts at the positions that you gave")
                .because("No row is lost or doubled only if each is the first message after its watermark, which Decant cannot check.")
                .remedy("Pause the source, so that the watermarks stay. The job stops if they move.")
        } else {
            Finding::blocker(Code::CopyStartIncomplete, "The start positions do not match the partitions")
                .because(format!(
                    "The source has partitions {}, and you gave {}.",
                    words::list(pinned),
                    words::list(given.keys())
                ))
                .remedy("Give one for each. The target's topic needs the same partitions.")
        })
    }

    pub fn other_stream(&self) -> Option<Finding> {
        const REMEDY: &str = "Keep the source's stream, or give a start position for each partition.";
        let settings = [self.new.stream_settings("topic.name"), self.new.stream_settings("broker.list")].concat();
        let has_variable =
            self.intent.from != self.intent.to && settings.iter().flatten().any(|setting| setting.contains("${"));
        Some(match (same_stream(self.old, self.new), self.kafka.same_offsets) {
            ((true, true), _) if has_variable => Finding::warning(Code::CopyOtherBrokers, "The target may read another Kafka or topic")
                .because("Each cluster fills the variable in the stream's settings in by itself. A mirror of a topic has different offsets, so rows would be lost or doubled.")
                .remedy("Go on only if the variable has the same value on both."),
            ((true, true), _) | ((true, false), Some(true)) => return None,
            ((false, _), _) => Finding::blocker(Code::CopyOtherTopic, "The target would read a different topic")
                .because("The source's offsets mean nothing there.")
                .remedy(REMEDY),
            (_, Some(false)) => Finding::blocker(Code::CopyOtherKafka, "The target would read a different Kafka cluster")
                .because("The topic has other offsets at that address, so rows would be lost or doubled.")
                .remedy(REMEDY),
            (_, None) => Finding::warning(Code::CopyOtherBrokers, "The target reaches Kafka at a different address")
                .because("Decant cannot compare the two. A mirror of a topic has different offsets, so rows would be lost or doubled.")
                .remedy("Go on only if both addresses lead to the same Kafka cluster."),
        })
    }

    pub fn no_watermarks(&self) -> Option<Finding> {
        let finding = Finding::blocker(Code::CopyNoWatermark, "The source does not say where its stream continues");
        let unreadable = &self.manifest.unreadable_offsets;
        if !unreadable.is_empty() {
            let cause =
                format!("The offsets of {} are missing or are not numbers.", count(unreadable.len(), "segment"));
            return Some(finding.because(cause).remedy("Copy the definition alone.").about(unreadable));
        }
        self.manifest.partitions.is_empty().then(|| {
            finding
                .because("It has no consuming or committed segment.")
                .remedy("Resume its consumption, or copy the definition alone.")
        })
    }

    fn expired(&self, retained: &BTreeMap<u32, Retained>) -> Option<Finding> {
        let is_other = !same_stream(self.old, self.new).0 || self.kafka.same_offsets == Some(false);
        let expired = expired(&self.manifest.partitions, retained);
        let remedy = match self.intent.start_offsets.is_empty() {
            true if is_other => return None,
            true if self.old.refuses_forced_commits() => "Plan again when the source has committed those partitions.",
            true => "Commit on the source first, which turns those rows into files.",
            false => "Correct the start positions.",
        };
        (!expired.is_empty()).then(|| {
            Finding::blocker(
                Code::CopyWatermarkExpired,
                "Kafka does not hold the rows that the target would start with",
            )
            .because(format!("{}.", words::capitalised(&words::list(&expired))))
            .remedy(remedy)
            .about(&expired)
        })
    }
}

fn unsupported(config: &TableConfig) -> Option<Finding> {
    let is_kafka =
        |stream: &serde_json::Value| stream["streamType"].as_str().is_some_and(|t| t.eq_ignore_ascii_case("kafka"));
    (config.streams().is_empty() || !config.streams().iter().all(is_kafka)).then(|| {
        Finding::blocker(Code::CopyUnsupported, "This table's data cannot be copied exactly")
            .because("It reads a stream other than Kafka, whose positions Decant can neither order nor check.")
            .remedy("Copy the definition alone, and let the target ingest afresh.")
    })
}
