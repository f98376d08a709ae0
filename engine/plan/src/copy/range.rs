//! The stretch of data time to which a copy is limited.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};

use crate::{address::tidy, model::Segment};

/// In milliseconds. It includes `since` and excludes `until`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct TimeRange {
    pub since: Option<i64>,
    pub until: Option<i64>,
}

fn instant(typed: &str) -> Result<i64, String> {
    let text = tidy(typed).to_uppercase().replace(' ', "T");
    let zoned = DateTime::parse_from_rfc3339(&text).map(|at| at.naive_utc()).ok();
    let plain = ["%FT%T", "%FT%R"].iter().find_map(|format| NaiveDateTime::parse_from_str(&text, format).ok());
    let day = NaiveDate::parse_from_str(&text, "%F").map(|day| day.and_time(NaiveTime::MIN)).ok();
    let unreadable = || format!("{typed:?} is not a time. Write it like 2027-01-31, or 2027-01-31 14:00 for UTC.");
    zoned.or(plain).or(day).map(|at| at.and_utc().timestamp_millis()).ok_or_else(unreadable)
}

impl TimeRange {
    pub fn parse(since: Option<&str>, until: Option<&str>) -> Result<Self, String> {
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
    fn times_are_read_as_people_write_them() {
        let typed = [" 1970-01-02 ", "1970-01-02 00:00", "1970-01-02t00:00:00z", "1970-01-02T01:00:00+01:00"];
        assert_eq!(typed.map(|text| instant(text).unwrap()), [86_400_000; 4]);
        assert!(instant("31/01/2027").unwrap_err().contains("like 2027-01-31"));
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
