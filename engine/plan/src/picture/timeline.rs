//! A table's segments by the time of their newest row, which is what retention and tiers go by.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Health;

const MAX_BUCKETS: i64 = 90;
const MINUTE: i64 = 60_000;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;
const WIDTHS: [i64; 11] =
    [MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, DAY, 2 * DAY, 7 * DAY, 30 * DAY, 365 * DAY];
/// Pinot refuses data from outside the years 1971 to 2071, so any such time is a wrong unit.
const PLAUSIBLE: std::ops::Range<i64> = 365 * DAY..102 * 365 * DAY;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Timeline {
    pub start_millis: i64,
    pub bucket_millis: i64,
    pub buckets: Vec<Bucket>,
    /// Segments with no usable end time, such as those still consuming.
    pub undated: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "TimelineBucket")]
pub struct Bucket {
    pub segments: u64,
    pub bytes: u64,
    pub critical: u64,
    /// In trouble, but not critical.
    pub impaired: u64,
}

impl Timeline {
    /// Takes each segment's end time, size and health.
    pub(super) fn of(segments: impl Iterator<Item = (Option<i64>, u64, Health)> + Clone) -> Self {
        let dated = |end: Option<i64>| end.filter(|end| PLAUSIBLE.contains(end));
        let ends = segments.clone().filter_map(|(end, ..)| dated(end));
        let (first, last) = ends.fold((i64::MAX, i64::MIN), |(first, last), end| (first.min(end), last.max(end)));
        if first > last {
            return Self { undated: segments.count() as u64, ..Self::default() };
        }
        let width = WIDTHS.into_iter().find(|width| last / width - first / width < MAX_BUCKETS).unwrap_or(730 * DAY);
        let buckets = vec![Bucket::default(); (last / width - first / width + 1) as usize];
        let mut timeline = Self { start_millis: first / width * width, bucket_millis: width, buckets, undated: 0 };
        for (end, bytes, health) in segments {
            let Some(end) = dated(end) else {
                timeline.undated += 1;
                continue;
            };
            let bucket = &mut timeline.buckets[((end - timeline.start_millis) / width) as usize];
            bucket.segments += 1;
            bucket.bytes = bucket.bytes.saturating_add(bytes);
            bucket.critical += u64::from(health.is_critical());
            bucket.impaired += u64::from(health < Health::Loading && !health.is_critical());
        }
        timeline
    }
}
