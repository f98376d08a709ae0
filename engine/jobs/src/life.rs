//! How long something lasts, as people type it.

use chrono::TimeDelta;
use decant_plan::address::tidy;

use crate::{Error, Result};

const LONGEST_DAYS: i64 = 3650;

/// Reads a number with `s`, `m`, `h` or `d`, or `never` or `forever`, which give `None`.
pub fn life(text: &str) -> Result<Option<TimeDelta>> {
    let text = tidy(text).to_ascii_lowercase();
    if ["never", "forever"].contains(&&*text) {
        return Ok(None);
    }
    let units = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400)];
    let seconds = units
        .into_iter()
        .find_map(|(unit, seconds)| text.strip_suffix(unit)?.trim().parse::<i64>().ok()?.checked_mul(seconds));
    let unfit = || Error::Invalid(format!("Give a time like 30m, 12h or 7d, up to {LONGEST_DAYS}d, or never."));
    seconds
        .filter(|seconds| (1..=LONGEST_DAYS * 86_400).contains(seconds))
        .map(TimeDelta::try_seconds)
        .ok_or_else(unfit)
}

#[cfg(test)]
mod tests {
    use super::life;

    #[test]
    fn a_life_is_a_number_with_a_unit() {
        let seconds = |text| life(text).map(|life| life.map(|life| life.num_seconds())).ok();
        assert_eq!([" 2H ", "7 d", "Never"].map(seconds), [Some(Some(7200)), Some(Some(604_800)), Some(None)]);
        assert_eq!(["", "7", "0d", "-1h", "99999999999999999d", "é"].map(seconds), [None; 6]);
    }
}
