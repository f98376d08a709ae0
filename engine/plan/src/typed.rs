//! Values as people type them.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};

use crate::{Time, address::tidy};

/// A blank field is no value.
pub fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(tidy).filter(|text| !text.is_empty())
}

/// A day, which means its start, or a time. Without an offset it is in UTC.
pub fn instant(typed: &str) -> Result<Time, String> {
    let text = tidy(typed).to_uppercase().replace(' ', "T");
    let zoned = DateTime::parse_from_rfc3339(&text).map(|at| at.naive_utc()).ok();
    let formats = ["%FT%T", "%FT%R", "%FT%RZ"];
    let plain = formats.iter().find_map(|format| NaiveDateTime::parse_from_str(&text, format).ok());
    let day = NaiveDate::parse_from_str(&text, "%F").map(|day| day.and_time(NaiveTime::MIN)).ok();
    let unreadable = || format!("{typed:?} is not a time. Write it like 2027-01-31, or 2027-01-31 14:00 for UTC.");
    zoned.or(plain).or(day).map(|at| at.and_utc()).ok_or_else(unreadable)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_people_write_them() {
        let typed = [
            " 1970-01-02 ",
            "1970-01-02 00:00",
            "1970-01-02T00:00Z",
            "1970-01-02t00:00:00z",
            "1970-01-02T01:00:00+01:00",
        ];
        assert_eq!(typed.map(|text| instant(text).unwrap().timestamp()), [86_400; 5]);
        assert!(instant("31/01/2027").unwrap_err().contains("like 2027-01-31"));
    }
}
