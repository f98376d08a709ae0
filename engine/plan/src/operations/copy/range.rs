//! The stretch of data time to which a copy is limited.

use crate::{model::Segment, typed};

/// In milliseconds. It includes `since` and excludes `until`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct TimeRange {
    pub since: Option<i64>,
    pub until: Option<i64>,
}

impl TimeRange {
    pub fn parse(since: Option<&str>, until: Option<&str>) -> Result<Self, String> {
        let instant = |text| typed::instant(text).map(|at| at.timestamp_millis());
        match (since.map(instant).transpose()?, until.map(instant).transpose()?) {
            (Some(since), Some(until)) if since >= until => Err("The range must end after it begins.".to_owned()),
            (since, until) => Ok(Self { since, until }),
        }
    }

    pub fn is_limited(self) -> bool {
        self != Self::default()
    }

    /// A segment that records no time may hold rows of any.
    pub fn touches(self, segment: &Segment) -> bool {
        self.since.zip(segment.end_millis).is_none_or(|(since, end)| end >= since)
            && self.until.zip(segment.start_millis).is_none_or(|(until, start)| start < until)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_ends_after_it_begins() {
        assert!(TimeRange::parse(Some("2027-01-02"), Some("2027-01-02")).is_err());
    }

    #[test]
    fn the_start_is_included_and_the_end_is_not() {
        let range = TimeRange { since: Some(10), until: Some(20) };
        let touches = |(start, end)| {
            range.touches(&Segment { start_millis: Some(start), end_millis: Some(end), ..Segment::default() })
        };
        assert_eq!([(0, 9), (0, 10), (19, 30), (20, 30)].map(touches), [false, true, true, false]);
    }
}
