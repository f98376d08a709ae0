//! What is kept of each segment's record, in a form small enough for hundreds of thousands.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Deserializer, de::Visitor};

use super::{SegmentStatus, millis};

/// A number that may be unknown, in half the room of an `Option`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Figure(i64);

impl Figure {
    const UNKNOWN: Self = Self(i64::MIN);

    pub fn get(self) -> Option<i64> {
        (self != Self::UNKNOWN).then_some(self.0)
    }

    /// Pinot writes -1 for a count that it does not know.
    pub fn count(self) -> Option<u64> {
        self.0.try_into().ok()
    }
}

impl Default for Figure {
    fn default() -> Self {
        Self::UNKNOWN
    }
}

impl From<Option<i64>> for Figure {
    fn from(value: Option<i64>) -> Self {
        value.map_or(Self::UNKNOWN, Self)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "Fields")]
pub struct Facts {
    pub status: SegmentStatus,
    pub start_millis: Figure,
    pub end_millis: Figure,
    pub rows: Figure,
    pub bytes: Figure,
    pub start_offset: Figure,
    pub end_offset: Figure,
    /// The rows at which a consuming segment commits.
    pub flush_rows: Figure,
    pub crc: Figure,
    /// When it was last created, pushed or refreshed.
    pub arrived_millis: Figure,
    /// When a refresh task last uploaded it.
    pub rebuilt_millis: Figure,
    /// The tier that Pinot wants it on. Absent for the default one.
    pub tier: Option<Arc<str>>,
    /// Pinot recorded no deep-store copy.
    pub only_on_servers: bool,
}

/// The simple fields of a record, old spellings included.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    #[serde(rename = "segment.realtime.status")]
    status: Option<String>,
    #[serde(rename = "segment.start.time")]
    start: Figure,
    #[serde(rename = "segment.end.time")]
    end: Figure,
    #[serde(rename = "segment.time.unit")]
    unit: Option<String>,
    #[serde(rename = "segment.total.docs")]
    rows: Figure,
    #[serde(rename = "segment.size.in.bytes")]
    bytes: Figure,
    #[serde(rename = "segment.realtime.startOffset")]
    start_offset: Figure,
    #[serde(rename = "segment.realtime.endOffset")]
    end_offset: Figure,
    #[serde(rename = "segment.flush.threshold.size")]
    flush_rows: Figure,
    #[serde(rename = "segment.crc")]
    crc: Figure,
    #[serde(rename = "segment.creation.time")]
    created: Figure,
    #[serde(rename = "segment.push.time")]
    pushed: Figure,
    #[serde(rename = "segment.refresh.time")]
    refreshed: Figure,
    #[serde(rename = "segment.tier")]
    tier: Option<Arc<str>>,
    #[serde(rename = "segment.download.url")]
    url: Option<String>,
    #[serde(rename = "segment.offline.download.url")]
    offline_url: Option<String>,
    #[serde(rename = "segment.realtime.download.url")]
    realtime_url: Option<String>,
    /// The controller gives it among the simple fields, as JSON text.
    #[serde(rename = "custom.map")]
    custom_map: Option<String>,
}

/// What minion tasks have noted on a segment.
#[derive(Default, Deserialize)]
pub struct CustomMap {
    #[serde(rename = "RefreshSegmentTask.time")]
    rebuilt: Option<String>,
}

impl CustomMap {
    pub fn rebuilt_millis(&self) -> Figure {
        self.rebuilt.as_ref().and_then(|text| text.parse::<crate::Time>().ok()).map(|at| at.timestamp_millis()).into()
    }
}

impl From<Fields> for Facts {
    fn from(fields: Fields) -> Self {
        let status = SegmentStatus::parse(fields.status.as_deref());
        let unit = fields.unit.as_deref().unwrap_or("MILLISECONDS");
        let instant = |time: Figure| time.get().filter(|time| *time > 0).and_then(|time| millis(time, unit)).into();
        let url = fields.url.or(fields.offline_url).or(fields.realtime_url);
        let custom: CustomMap = fields.custom_map.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
        Self {
            status,
            rebuilt_millis: custom.rebuilt_millis(),
            start_millis: instant(fields.start),
            end_millis: instant(fields.end),
            rows: fields.rows,
            bytes: fields.bytes,
            start_offset: fields.start_offset,
            end_offset: fields.end_offset,
            flush_rows: fields.flush_rows,
            crc: fields.crc,
            arrived_millis: fields.created.max(fields.pushed).max(fields.refreshed),
            tier: fields.tier,
            only_on_servers: status.is_complete() && url.is_none_or(|url| url.is_empty()),
        }
    }
}

/// Anything but a whole number, as itself or as text, is unknown.
impl<'de> Deserialize<'de> for Figure {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::UNKNOWN)
    }
}

impl Visitor<'_> for Figure {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a number")
    }

    fn visit_str<E>(self, text: &str) -> Result<Self, E> {
        Ok(text.trim().parse().ok().into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Self, E> {
        Ok(Self(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Self, E> {
        Ok(value.try_into().ok().into())
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(Self::UNKNOWN)
    }
}
