//! A segment's metadata, and where its replicas are.

use std::collections::{BTreeMap, HashMap, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Facts, LlcName, Shape, flag, integer};
use crate::words;

/// An ideal state or external view: segment, then server, then that replica's state.
pub type Placement = BTreeMap<String, BTreeMap<String, String>>;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum SegmentStatus {
    InProgress,
    /// Its end offset is fixed, but it has no file yet.
    Committing,
    Done,
    /// Pushed, or rebuilt after it was consumed.
    #[default]
    Uploaded,
}

impl SegmentStatus {
    pub fn parse(text: Option<&str>) -> Self {
        match text {
            Some("IN_PROGRESS") => Self::InProgress,
            Some("COMMITTING") => Self::Committing,
            Some("DONE") => Self::Done,
            _ => Self::Uploaded,
        }
    }

    pub fn is_complete(self) -> bool {
        matches!(self, Self::Done | Self::Uploaded)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Segment {
    pub name: String,
    pub status: SegmentStatus,
    /// Inclusive. Absent if the stream's offsets are not numbers.
    pub start_offset: Option<u64>,
    /// Exclusive.
    pub end_offset: Option<u64>,
    pub crc: Option<i64>,
    /// Of its rows alone. A replica that has built the segment by itself can have this one and another `crc`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data_crc: Option<i64>,
    pub rows: Option<u64>,
    /// As Pinot recorded it, which for a consumed segment is not the size of its archive.
    pub bytes: Option<u64>,
    pub start_millis: Option<i64>,
    pub end_millis: Option<i64>,
    /// Pinot recorded no deep-store copy, so only servers hold it.
    pub only_on_servers: bool,
    pub encrypted: bool,
    /// JSON text in which minion tasks and pushes note what they like. It can hold secrets, so it is never stored.
    #[serde(skip)]
    pub custom_map: Option<String>,
}

impl Segment {
    /// Reads the fields of a segment's ZooKeeper record.
    pub fn from_fields(name: &str, fields: &Value) -> Self {
        let text = |key: &str| fields[key].as_str();
        let facts = Facts::deserialize(fields).unwrap_or_default();
        Self {
            name: name.to_owned(),
            status: facts.status,
            start_offset: facts.start_offset.count(),
            end_offset: facts.end_offset.count(),
            crc: facts.crc.get(),
            data_crc: integer(&fields["segment.data.crc"]).filter(|_| flag(&fields["segment.use.data.crc"])),
            rows: facts.rows.count(),
            bytes: facts.bytes.count(),
            start_millis: facts.start_millis.get(),
            end_millis: facts.end_millis.get(),
            only_on_servers: facts.only_on_servers,
            encrypted: text("segment.crypter").is_some_and(|class| !class.is_empty()),
            custom_map: text("custom.map").map(str::to_owned),
        }
    }

    /// Whether an archive or a replica has this segment's rows, as far as its labels tell.
    pub fn fits(&self, shape: &Shape) -> bool {
        let has_its_data = self.data_crc.is_some() && shape.data_crc == self.data_crc;
        // Each consumer can build the segment by itself, and so get another CRC.
        let is_same = shape.crc == self.crc || has_its_data || self.status == SegmentStatus::Done;
        is_same && self.rows.is_none_or(|rows| shape.rows == Some(rows))
    }

    pub fn llc(&self) -> Option<LlcName<'_>> {
        LlcName::parse(&self.name)
    }
}

/// The consumed segments after which their partition's offsets go back, as when a topic is created again.
/// Their offsets stand for other messages than the stream has now.
pub fn before_a_rewind(segments: &[Segment]) -> HashSet<&str> {
    let mut newest_first = Vec::from_iter(segments.iter().filter_map(|segment| Some((segment.llc()?, segment))));
    newest_first.sort_by_key(|(name, _)| std::cmp::Reverse(name.sequence));
    let mut next_starts = HashMap::new();
    let mut rewound_partitions = HashSet::new();
    let mut found = HashSet::new();
    for (name, segment) in newest_first {
        let next_start = next_starts.insert(name.partition, segment.start_offset).flatten();
        if segment.end_offset.zip(next_start).is_some_and(|(end, next)| next < end) {
            rewound_partitions.insert(name.partition);
        }
        if rewound_partitions.contains(&name.partition) {
            found.insert(segment.name.as_str());
        }
    }
    found
}

/// The segments of one half of a table.
#[derive(Debug, Clone, Default)]
pub struct SegmentListing {
    /// The segments that queries see.
    pub segments: Vec<Segment>,
    /// Those that have a record, but are hidden by lineage or are not in the ideal state.
    pub hidden: Vec<Segment>,
    /// Those that queries see, although their record is gone.
    pub unrecorded: Vec<String>,
}

/// How much data some segments hold.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Amount {
    pub segments: u64,
    pub rows: u64,
    pub bytes: u64,
    /// Segments that add nothing to `rows`, because Pinot has no count for them.
    pub uncounted: u64,
    /// Likewise for `bytes`.
    pub unmeasured: u64,
}

impl Amount {
    pub fn of<'a>(segments: impl IntoIterator<Item = &'a Segment>) -> Self {
        segments.into_iter().map(|segment| Self::one(segment.rows, segment.bytes)).sum()
    }

    pub fn one(rows: Option<u64>, bytes: Option<u64>) -> Self {
        Self {
            segments: 1,
            rows: rows.unwrap_or(0),
            bytes: bytes.unwrap_or(0),
            uncounted: rows.is_none().into(),
            unmeasured: bytes.is_none().into(),
        }
    }

    pub fn rows_text(&self) -> String {
        self.qualified(words::rounded(self.rows), self.uncounted)
    }

    pub fn bytes_text(&self) -> String {
        self.qualified(words::bytes(self.bytes), self.unmeasured)
    }

    fn qualified(&self, figure: String, unknown: u64) -> String {
        match unknown {
            0 => figure,
            all if all == self.segments => "Unknown".to_owned(),
            _ => format!("Over {figure}"),
        }
    }
}

impl std::ops::AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.segments += other.segments;
        self.rows = self.rows.saturating_add(other.rows);
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.uncounted += other.uncounted;
        self.unmeasured += other.unmeasured;
    }
}

impl std::iter::Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        let mut sum = Self::default();
        amounts.for_each(|amount| sum += amount);
        sum
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn old_units_and_unknown_values_are_read_as_pinot_means_them() {
        let fields = json!({
            "segment.end.time": "20000", "segment.time.unit": "DAYS", "segment.size.in.bytes": "-1",
            "segment.total.docs": "7", "segment.offline.download.url": "s3://bucket/a",
        });
        let segment = Segment::from_fields("a", &fields);
        assert_eq!((segment.end_millis, segment.bytes, segment.rows), (Some(1_728_000_000_000), None, Some(7)));
        assert_eq!((segment.status, segment.only_on_servers), (SegmentStatus::Uploaded, false));
    }

    #[test]
    fn a_custom_map_is_read_but_never_stored() {
        let segment = Segment::from_fields("a", &json!({"custom.map": r#"{"input": "s3://key:hunter2@bucket"}"#}));
        assert!(segment.custom_map.as_ref().is_some_and(|map| map.contains("hunter2")));
        assert!(!json!(segment).to_string().contains("hunter2"));
    }

    #[test]
    fn a_data_crc_counts_only_where_pinot_uses_it() {
        let data_crc = |used: &str| {
            Segment::from_fields("a", &json!({"segment.data.crc": "7", "segment.use.data.crc": used})).data_crc
        };
        assert_eq!([data_crc("true"), data_crc("false")], [Some(7), None]);
    }

    #[test]
    fn everything_before_a_rewind_belongs_to_another_stream() {
        let segments = [(0, 0, 0, 5), (0, 1, 5, 90), (0, 2, 20, 30), (0, 3, 40, 50), (1, 0, 0, 90)];
        let segments = segments.map(|(partition, sequence, start, end)| Segment {
            name: format!("t__{partition}__{sequence}__x"),
            start_offset: Some(start),
            end_offset: Some(end),
            ..Segment::default()
        });
        assert_eq!(before_a_rewind(&segments), HashSet::from(["t__0__0__x", "t__0__1__x"]));
    }

    #[test]
    fn a_missing_size_never_reads_as_zero() {
        let sized = Segment { bytes: Some(5), ..Segment::default() };
        let not_sized = Segment::default();
        assert_eq!(Amount::of([&not_sized]).bytes_text(), "Unknown");
        assert_eq!(Amount::of([&sized, &not_sized]).bytes_text(), "Over 5 B");
        assert_eq!(Amount::of([]).bytes_text(), "0 B");
    }
}
