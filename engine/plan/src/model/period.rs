//! Periods as Pinot's configs spell them.

const UNITS: [(char, i64); 4] = [('d', 86_400_000), ('h', 3_600_000), ('m', 60_000), ('s', 1000)];

/// Reads a period such as `7d` or `1d12h` into milliseconds. Each unit may appear once, and the largest comes first.
pub fn period(text: &str) -> Option<i64> {
    let text = text.to_ascii_lowercase();
    let mut rest = text.as_str();
    let mut millis = 0;
    for (unit, size) in UNITS {
        if let Some((number, after)) = rest.split_once(unit) {
            millis += i64::from(number.parse::<i32>().ok()?) * size;
            rest = after;
        }
    }
    (!text.is_empty() && rest.is_empty()).then_some(millis)
}
