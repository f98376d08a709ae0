//! How long a link, a token or a record lasts, as people type it.

use chrono::TimeDelta;
use decant_plan::address::tidy;

use crate::{Error, Result};

const LONGEST_DAYS: u64 = 3650;

/// Reads a duration such as `12h` or `7 days`. `never` and `forever` give `None`.
pub fn parse_expiry(text: &str) -> Result<Option<TimeDelta>> {
    // In lower case, since the parser would take `30M` for months.
    let text = tidy(text).to_ascii_lowercase();
    if text == "never" || text == "forever" {
        return Ok(None);
    }
    match humantime::parse_duration(&text).map(|duration| duration.as_secs()) {
        Ok(seconds) if (1..=LONGEST_DAYS * 86_400).contains(&seconds) => Ok(Some(TimeDelta::seconds(seconds as i64))),
        _ => Err(Error::Invalid(format!("Give a time like 30m, 12h or 7d, up to {LONGEST_DAYS}d, or never."))),
    }
}

#[cfg(test)]
mod tests {
    use super::parse_expiry;

    #[test]
    fn an_expiry_is_a_number_with_a_unit() {
        let seconds = |text| parse_expiry(text).map(|expiry| expiry.map(|expiry| expiry.num_seconds())).ok();
        assert_eq!([" 2H ", "120M", "1h 60m"].map(seconds), [Some(Some(7200)); 3]);
        assert_eq!(["7 d", "7 days"].map(seconds), [Some(Some(604_800)); 2]);
        assert_eq!(seconds("Never"), Some(None));
        assert_eq!(["", "7", "0d", "-1h", "99999999999999999d", "é"].map(seconds), [None; 6]);
    }
}
