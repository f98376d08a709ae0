//! Judges a finished copy by what the clusters show now.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::{
    Manifest, Partition, TaskWatermark,
    anchor::{Anchor, PARKING_FILTER, follows},
    loss::SegmentVersions,
    manifest::{breaks, by_partition},
    name_on_target,
};
use crate::{
    Time,
    checks::compare::{Answers, Verdict},
    diff::unmet_paths,
    model::{Amount, Definition, RowCounts, Segment, SegmentStatus, TableConfig, TableType, VALID_MILLIS},
    receipt::{Check, Outcome},
    seen::Seen,
    words::{self, count, number},
};

pub fn past_retention(segment: &Segment, retention_millis: Option<i64>, now: Time) -> bool {
    // Pinot keeps a segment whose time it does not believe.
    let end = segment.end_millis.filter(|end| VALID_MILLIS.contains(end));
    end.zip(retention_millis).is_some_and(|(end, kept)| now.timestamp_millis().saturating_sub(end) > kept)
}

fn verdict(problems: Vec<String>, fine: impl Into<String>) -> Result<String, String> {
    if problems.is_empty() { Ok(fine.into()) } else { Err(words::list(problems)) }
}

/// One half of the copied table, as pinned and as found.
pub struct CopiedHalf<'a> {
    pub kind: TableType,
    pub target_table: &'a str,
    pub manifest: &'a Manifest,
    pub anchors: &'a [Anchor],
    pub retention_millis: Option<i64>,
    /// The target's segments.
    pub found: &'a Seen<Vec<Segment>>,
    pub now: Time,
}

impl CopiedHalf<'_> {
    pub fn pinned(&self) -> &[Segment] {
        self.manifest.segments.get(&self.kind).map_or(&[], Vec::as_slice)
    }

    pub fn target_name(&self, segment: &Segment) -> String {
        name_on_target(self.kind, &segment.name, self.target_table)
    }

    /// The pinned segments that the target should hold, and those that its retention has rightly purged already.
    pub fn kept_and_purged(&self) -> (Vec<&Segment>, Vec<&Segment>) {
        let present: HashSet<&str> = self.found.iter().flatten().map(|segment| segment.name.as_str()).collect();
        self.pinned().iter().partition(|segment| {
            !past_retention(segment, self.retention_millis, self.now) || present.contains(&*self.target_name(segment))
        })
    }

    pub fn segments(&self) -> Check {
        let expected = format!("{} with the source's CRCs, and no others", count(self.pinned().len(), "segment"));
        Check::that(format!("{} segments", self.kind.label()), expected).judge(self.found, |found| {
            let mut unclaimed: BTreeMap<&str, &Segment> =
                found.iter().map(|segment| (&*segment.name, segment)).collect();
            let (kept, purged) = self.kept_and_purged();
            let mut problems = Vec::new();
            for pinned in &kept {
                let name = self.target_name(pinned);
                match unclaimed.remove(&*name) {
                    None => problems.push(format!("{name} is missing")),
                    Some(copy) if copy.crc.is_none() || copy.crc != pinned.crc => {
                        problems.push(format!("{name} has another CRC"))
                    }
                    Some(_) => {}
                }
            }
            let strangers =
                unclaimed.values().filter(|segment| self.kind == TableType::Offline || !follows(self.anchors, segment));
            problems.extend(strangers.map(|segment| format!("{} is not from this copy", segment.name)));
            let purged =
                if purged.is_empty() { String::new() } else { format!("; retention has purged {}", purged.len()) };
            verdict(problems, format!("{}, all CRCs equal{purged}", count(kept.len(), "segment")))
        })
    }

    /// What has become of the copied segments since the copy was verified. Others may have been added meanwhile.
    pub fn damage(&self, brought: &SegmentVersions, on_target: &RowCounts) -> Vec<String> {
        let found: BTreeMap<&str, &Segment> =
            self.found.iter().flatten().map(|segment| (&*segment.name, segment)).collect();
        let mut problems = Vec::new();
        for pinned in self.kept_and_purged().0 {
            let name = self.target_name(pinned);
            let answered = on_target.get(&name).copied().unwrap_or(0);
            match found.get(&*name) {
                None => problems.push(format!("{name} is missing")),
                Some(copy) if !brought.contains(&(name.clone(), copy.crc)) => {
                    problems.push(format!("{name} has another CRC"))
                }
                Some(copy) if copy.rows != Some(answered) => {
                    problems.push(format!("{name} answers with {}", count(answered, "row")))
                }
                Some(_) => {}
            }
        }
        problems
    }

    /// Walks each partition from its first copied offset to the segment that is consuming now.
    pub fn offsets(&self) -> Check {
        let partitions = &self.manifest.partitions;
        let expected = format!("{} with no new gap or overlap, still consuming", count(partitions.len(), "partition"));
        Check::that("Offsets", expected).judge(self.found, |found| {
            let chains = by_partition(found.iter().chain(self.kept_and_purged().1));
            let chain = |partition: &Partition| chains.get(&partition.id).map_or(&[][..], Vec::as_slice);
            let problems = partitions.iter().flat_map(|partition| self.chain_problems(partition, chain(partition)));
            let spans = partitions.iter().map(|partition| {
                let start = |at: Option<&(u32, &Segment)>| number(at.and_then(|(_, s)| s.start_offset).unwrap_or(0));
                format!(
                    "{} to {} in partition {}",
                    start(chain(partition).first()),
                    start(chain(partition).last()),
                    partition.id
                )
            });
            let inherited = words::list(self.manifest.breaks());
            let fine = match partitions.iter().all(|partition| partition.breaks.is_empty()) {
                true => format!("Unbroken from {}", words::list(spans)),
                false => format!("From {}. As on the source, {inherited}", words::list(spans)),
            };
            verdict(problems.collect(), fine)
        })
    }

    fn chain_problems(&self, partition: &Partition, chain: &[(u32, &Segment)]) -> Vec<String> {
        let Some(((_, newest), older)) =
            chain.split_last().filter(|(last, _)| last.1.status == SegmentStatus::InProgress)
        else {
            return vec![format!("partition {} is not consuming", partition.id)];
        };
        let first = if self.pinned().is_empty() { partition.watermark.offset } else { partition.first_offset };
        let finished = older.iter().filter_map(|(_, segment)| segment.start_offset.zip(segment.end_offset));
        let consuming = newest.start_offset.map(|start| (start, start));
        let excused =
            [&partition.holes[..], &partition.breaks, &[(partition.watermark.offset, partition.start)]].concat();
        breaks(
            partition.id,
            &[(first, first)].into_iter().chain(finished).chain(consuming).collect::<Vec<_>>(),
            &excused,
        )
    }

    /// Counts by query over the copied segments. These are finished, so the counts hold while both sides ingest.
    pub fn rows(&self, counts: &Seen<(RowCounts, RowCounts)>, upsert: bool) -> Check {
        let (kept, _) = self.kept_and_purged();
        let name = format!("{} rows", if upsert { "Stored" } else { self.kind.label() });
        let expected =
            format!("{} from both brokers, segment by segment", count(Amount::of(kept.iter().copied()).rows, "row"));
        Check::that(name, expected).judge(counts, |(on_source, on_target)| {
            let mut problems = Vec::new();
            let mut total = 0;
            let mut gone = 0;
            for segment in kept {
                let copied = on_target.get(&self.target_name(segment)).copied().unwrap_or(0);
                // The source may have purged or merged a segment since. Its pinned record still says what it held.
                let original = on_source.get(&segment.name).copied();
                gone += u64::from(original.is_none() && copied > 0);
                if original.or(segment.rows) != Some(copied) || segment.rows.is_some_and(|rows| rows != copied) {
                    let original = original.or(segment.rows).map_or("unknown".to_owned(), number);
                    problems
                        .push(format!("{} has {copied} rows on the target and {original} on the source", segment.name));
                }
                total += copied;
            }
            verdict(
                problems,
                match gone {
                    0 => format!("{} on both", count(total, "row")),
                    _ => format!(
                        "{}; the source no longer serves {}, whose records agree",
                        count(total, "row"),
                        count(gone, "segment")
                    ),
                },
            )
        })
    }
}

/// `ignored` lists settings that the target said it does not know, and that the reviewer accepted.
pub fn definition(planned: &Definition, found: &Seen<Option<Definition>>, ignored: &[String]) -> Check {
    Check::that("Schema and config", "As planned").judge(found, |found| {
        let found = found.as_ref().ok_or("The table does not exist")?;
        let paths =
            [unmet_paths(&planned.schema, &found.schema), unmet_paths(&planned.configs_json(), &found.configs_json())];
        let is_ignored = |path: &String| {
            let keys: Vec<&str> = path.split(['.', '[']).collect();
            ignored.iter().filter_map(|pointer| pointer.rsplit('/').next()).any(|key| keys.contains(&key))
        };
        let mut problems: Vec<_> =
            paths.concat().into_iter().filter(|p| !is_ignored(p)).map(|p| format!("{p} differs")).collect();
        if found.realtime().and_then(|config| config.row_filter()) == Some(PARKING_FILTER) {
            problems.push("the filter that discards every row is still in place".to_owned());
        }
        verdict(problems, "As planned, secrets included")
    })
}

/// `found` is each task's record on the target.
pub fn task_watermarks(pinned: &[TaskWatermark], found: &Seen<Vec<Option<Value>>>) -> Check {
    Check::that("Task watermarks", "The source's, as pinned").judge(found, |found| {
        let same = |old: &Value, new: &Value| {
            ["simpleFields", "mapFields", "listFields"].iter().all(|part| old[part] == new[part])
        };
        let wrong =
            pinned.iter().zip(found).filter(|(old, new)| !new.as_ref().is_some_and(|new| same(&old.record, new)));
        verdict(
            wrong.map(|(old, _)| format!("that of {} differs", old.task)).collect(),
            count(pinned.len(), "watermark"),
        )
    })
}

/// A table can consume and still be unable to commit, or discard what it reads. Its own segments show both.
pub fn commits(anchors: &[Anchor], found: &Seen<Vec<Segment>>, filters_rows: bool) -> Check {
    // Transaction markers take up offsets without being rows.
    const OFFSETS_THAT_MUST_HOLD_A_ROW: u64 = 10;
    Check::that("New commits", "A segment of the target's own in each partition").judge(found, |found| {
        let partitions = by_partition(found);
        let mut problems = Vec::new();
        let mut all = Vec::new();
        for anchor in anchors {
            let segments = partitions.get(&anchor.partition).into_iter().flatten();
            let committed =
                segments.filter(|(sequence, segment)| *sequence > anchor.sequence && segment.status.is_complete());
            let committed: Vec<&Segment> = committed.map(|(_, segment)| *segment).collect();
            match committed.last().and_then(|last| last.end_offset).map(|end| end.saturating_sub(anchor.offset)) {
                None => problems.push(format!("partition {} has committed nothing", anchor.partition)),
                Some(read)
                    if read > OFFSETS_THAT_MUST_HOLD_A_ROW
                        && !filters_rows
                        && committed.iter().all(|segment| segment.rows == Some(0)) =>
                {
                    problems.push(format!("partition {} read {read} messages and kept no row", anchor.partition));
                }
                Some(_) => all.extend(committed),
            }
        }
        let amount = Amount::of(all);
        verdict(problems, format!("{} with {}", count(amount.segments, "segment"), count(amount.rows, "row")))
    })
}

/// How the rows that each side has consumed by itself compare. `name` is the check's.
pub fn consumed_rows(name: &str, answers: &Seen<Answers>) -> Check {
    let check = Check::that(name, "The same rows from both brokers");
    let answers = match answers {
        Ok(answers) => answers,
        Err(unread) => return check.is(Outcome::Unknown, &unread.reason),
    };
    let [only_source, only_target] = answers.only_on;
    match answers.judge() {
        (Verdict::Same | Verdict::Arriving, summary) => check.is(Outcome::Passed, summary),
        (Verdict::Unknown, summary) => check.is(Outcome::Unknown, summary),
        (Verdict::Different, _) if !answers.odd_segments[1].is_empty() => {
            let odd = words::list(&answers.odd_segments[1]);
            check.is(Outcome::Failed, format!("On the target, the replicas of {odd} show different rows."))
        }
        (Verdict::Different, summary) => {
            let found = format!(
                "{} only on the source, and {} only on the target",
                count(only_source, "row"),
                number(only_target)
            );
            check.is(Outcome::Failed, format!("{summary} Found {found}."))
        }
    }
}

/// Whether both configs make the same rows of the same messages.
pub fn ingests_alike(source: &TableConfig, target: &TableConfig) -> bool {
    let rules = ["/ingestionConfig/filterConfig", "/ingestionConfig/transformConfigs", "/upsertConfig", "/dedupConfig"];
    rules.iter().all(|pointer| source.0.pointer(pointer) == target.0.pointer(pointer))
}
