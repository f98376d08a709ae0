//! When a job may work: from a set time on, or within a window that comes back every week.

use std::{fmt, str::FromStr};

use chrono::{Datelike, Days, NaiveDateTime, NaiveTime, TimeDelta, TimeZone, Weekday};
use chrono_tz::Tz;
use decant_plan::{Time, address::tidy};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const WINDOW_EXAMPLE: &str = "Sat,Sun 01:00-05:00 Europe/Berlin";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Schedule {
    At(Time),
    Window(Window),
}

/// Its times are those on the clocks of its zone. An end at or before its start is on the next day.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Window {
    /// On which it opens.
    days: Vec<Weekday>,
    from: NaiveTime,
    to: NaiveTime,
    zone: Tz,
}

fn zone(name: &str) -> Result<Tz, String> {
    Tz::from_str_insensitive(name)
        .map_err(|_| format!("There is no time zone {name:?}. Write it like Europe/Berlin or UTC."))
}

/// The first instant at which the clocks show this time or a later one. Some times are skipped, and some come twice.
fn first_showing(zone: Tz, local: NaiveDateTime) -> Time {
    let shown =
        (0..=24 * 60).find_map(|minutes| zone.from_local_datetime(&(local + TimeDelta::minutes(minutes))).earliest());
    shown.map_or(local.and_utc(), |time| time.to_utc())
}

impl Schedule {
    /// Reads a time with its offset, such as `2027-01-09T01:00:00Z`, or with its zone, such as `2027-01-09 02:00 Europe/Berlin`.
    pub fn at(text: &str, now: Time) -> Result<Self, String> {
        let text = tidy(text);
        let in_zone = || {
            let unread = || "Write the time with its zone, like 2027-01-09 02:00 Europe/Berlin.".to_owned();
            let (local, name) = text.rsplit_once(' ').ok_or_else(unread)?;
            let local = NaiveDateTime::parse_from_str(&local.trim().replace(['T', 't'], " "), "%Y-%m-%d %H:%M")
                .map_err(|_| unread())?;
            Ok::<_, String>(first_showing(zone(name)?, local))
        };
        let at = chrono::DateTime::parse_from_rfc3339(text).map(|time| time.to_utc()).or_else(|_| in_zone())?;
        if at < now - TimeDelta::minutes(1) {
            return Err(format!("{} has passed. Choose a later time, or start now.", at.format("%F %R UTC")));
        }
        Ok(Self::At(at))
    }

    /// When work may next begin, unless it may now.
    pub fn opens(&self, now: Time) -> Option<Time> {
        let opens = match self {
            Self::At(at) => *at,
            Self::Window(window) => window.next(now).0,
        };
        (opens > now).then_some(opens)
    }
}

impl Window {
    /// The opening and the closing of the window that is open at `now`, or else of the next one.
    pub fn next(&self, now: Time) -> (Time, Time) {
        let yesterday = now.with_timezone(&self.zone).date_naive() - Days::new(1);
        let days = yesterday.iter_days().filter(|day| self.days.contains(&day.weekday()));
        let mut spans = days.map(|day| {
            let last = day + Days::new((self.to <= self.from).into());
            (first_showing(self.zone, day.and_time(self.from)), first_showing(self.zone, last.and_time(self.to)))
        });
        spans.find(|(opens, closes)| opens < closes && *closes > now).expect("a window has a day, and days never end")
    }
}

fn weekdays(text: &str) -> Option<Vec<Weekday>> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let first = first.parse::<Weekday>().ok()?;
        let last = last.parse::<Weekday>().ok()?;
        Some(std::iter::successors(Some(first), move |day| (*day != last).then(|| day.succ())))
    };
    let text = if text.is_empty() || text.eq_ignore_ascii_case("daily") { "mon-sun" } else { text };
    let mut days: Vec<Weekday> =
        text.split(',').map(range).collect::<Option<Vec<_>>>()?.into_iter().flatten().collect();
    days.sort_by_key(Weekday::num_days_from_monday);
    days.dedup();
    Some(days)
}

impl FromStr for Window {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let unread = || format!("Write the window like {WINDOW_EXAMPLE}, or Daily 22:00-06:00 UTC.");
        let (rest, name) = tidy(text).rsplit_once(' ').filter(|(_, name)| !name.contains(':')).ok_or_else(unread)?;
        let rest: String = rest.split_whitespace().collect::<String>().replace('–', "-");
        let (days, times) = rest.split_at(rest.find(|c: char| c.is_ascii_digit()).ok_or_else(unread)?);
        let clock =
            |text: &str| NaiveTime::parse_from_str(&text.replace("24:00", "00:00"), "%H:%M").map_err(|_| unread());
        let (from, to) = times.split_once('-').ok_or_else(unread)?;
        Ok(Self { days: weekdays(days).ok_or_else(unread)?, from: clock(from)?, to: clock(to)?, zone: zone(name)? })
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let days = if self.days.len() == 7 {
            "Daily".to_owned()
        } else {
            Vec::from_iter(self.days.iter().map(Weekday::to_string)).join(",")
        };
        write!(f, "{days} {}-{} {}", self.from.format("%R"), self.to.format("%R"), self.zone)
    }
}

impl TryFrom<String> for Window {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Window> for String {
    fn from(window: Window) -> Self {
        window.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn next(window: &str, now: &str) -> String {
        let (opens, closes) = window.parse::<Window>().unwrap().next(format!("{now}:00Z").parse().unwrap());
        format!("{} to {}", opens.format("%m-%d %R"), closes.format("%m-%d %R"))
    }

    #[test]
    fn a_window_follows_the_clocks_across_daylight_saving() {
        // Berlin skips 02:00 to 03:00 on 28 March 2027, and has that hour twice on 31 October.
        assert_eq!(next("Sun 01:00-04:00 Europe/Berlin", "2027-03-20T12:00"), "03-21 00:00 to 03-21 03:00");
        assert_eq!(next("Sun 01:00-04:00 Europe/Berlin", "2027-03-27T12:00"), "03-28 00:00 to 03-28 02:00");
        assert_eq!(next("Sun 01:00-04:00 Europe/Berlin", "2027-10-30T12:00"), "10-30 23:00 to 10-31 03:00");
        assert_eq!(next("Sun 02:30-04:00 Europe/Berlin", "2027-03-27T12:00"), "03-28 01:00 to 03-28 02:00");
        assert_eq!(next("Sun 02:00-02:45 Europe/Berlin", "2027-03-27T12:00"), "04-04 00:00 to 04-04 00:45");
        assert_eq!(next("Sun 02:00-02:45 Europe/Berlin", "2027-10-30T12:00"), "10-31 00:00 to 10-31 00:45");
    }

    #[test]
    fn a_window_past_midnight_belongs_to_the_day_on_which_it_opens() {
        assert_eq!(next("Fri 22:00-06:00 UTC", "2027-01-09T05:59"), "01-08 22:00 to 01-09 06:00");
        assert_eq!(next("Fri 22:00-06:00 UTC", "2027-01-09T06:00"), "01-15 22:00 to 01-16 06:00");
    }

    #[test]
    fn windows_and_times_are_read_as_people_write_them() {
        let read = |text: &str| text.parse::<Window>().map(String::from);
        assert_eq!(
            read(" saturday - MON, wed  1:00 – 24:00 europe/berlin ").unwrap(),
            "Mon,Wed,Sat,Sun 01:00-00:00 Europe/Berlin"
        );
        assert_eq!(read("22:00-06:00 utc").unwrap(), "Daily 22:00-06:00 UTC");
        assert!(read("Daily 22:00-06:00").unwrap_err().contains(WINDOW_EXAMPLE));
        assert!(read("Daily 22:00-06:00 Berlin").unwrap_err().contains("no time zone"));
        let now: Time = "2027-01-01T00:00:00Z".parse().unwrap();
        assert_eq!(Schedule::at("2027-01-09T02:00 Europe/Berlin", now), Schedule::at("2027-01-09T01:00:00Z", now));
        assert!(Schedule::at("2027-01-09 02:00", now).unwrap_err().contains("with its zone"));
        assert!(Schedule::at("2026-01-09 02:00 UTC", now).unwrap_err().contains("has passed"));
    }
}
