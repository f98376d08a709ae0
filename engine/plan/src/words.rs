//! Numbers as people read them, so that pages, findings and the command line all say them alike.

/// `1234567` as `1,234,567`.
pub fn number(value: u64) -> String {
    let digits = value.to_string();
    let mut text = String::new();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// `1 segment` or `2,000 segments`, for nouns whose plural adds an s.
pub fn count(value: impl TryInto<u64>, noun: &str) -> String {
    let value = value.try_into().unwrap_or(0);
    format!("{} {noun}{}", number(value), if value == 1 { "" } else { "s" })
}

/// Exact below a million, then `1.84 billion`. A letter would read as bytes.
pub fn rounded(value: u64) -> String {
    if value < 1_000_000 { number(value) } else { scaled(value as f64 / 1e6, &["million", "billion", "trillion"]) }
}

/// Decimal units, as disks and networks are sold.
pub fn bytes(value: u64) -> String {
    if value < 1000 { format!("{value} B") } else { scaled(value as f64 / 1e3, &["kB", "MB", "GB", "TB", "PB"]) }
}

fn scaled(value: f64, units: &[&str]) -> String {
    match units {
        [_, larger @ ..] if value >= 999.5 && !larger.is_empty() => scaled(value / 1e3, larger),
        _ => {
            let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
            format!("{value:.decimals$} {}", units[0])
        }
    }
}

pub fn duration(seconds: u64) -> String {
    let minutes = seconds / 60;
    let hours = seconds / 3600;
    match seconds {
        0..60 => format!("{seconds} s"),
        60..600 if !seconds.is_multiple_of(60) => format!("{minutes} min {} s", seconds % 60),
        60..3600 => format!("{minutes} min"),
        3600..172_800 if minutes.is_multiple_of(60) => format!("{hours} h"),
        3600..172_800 => format!("{hours} h {} min", minutes % 60),
        _ => count(hours / 24, "day"),
    }
}

/// `a`, `a and b`, `a, b and c`, or `a, b, c and 7 more`.
pub fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let mut named: Vec<String> = items.by_ref().take(4).map(|item| item.to_string()).collect();
    let unnamed = items.count();
    if unnamed > 0 {
        named[3] = format!("{} more", number(unnamed as u64 + 1));
    }
    match named.split_last() {
        None => "none".to_owned(),
        Some((only, [])) => only.clone(),
        Some((last, others)) => format!("{} and {last}", others.join(", ")),
    }
}

/// `one` for a single thing, and `many` for any other number.
pub fn agree<'a>(value: impl TryInto<u64>, one: &'a str, many: &'a str) -> &'a str {
    if value.try_into().ok() == Some(1) { one } else { many }
}

/// The word for a plain enum in JSON, and so in addresses and commands.
pub fn key(value: impl serde::Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().to_owned()
}

pub fn capitalised(text: &str) -> String {
    let mut chars = text.chars();
    chars.next().into_iter().flat_map(char::to_uppercase).chain(chars).collect()
}

/// For the middle of a sentence. Names further on keep their case.
pub fn uncapitalised(text: &str) -> String {
    let mut chars = text.chars();
    chars.next().into_iter().flat_map(char::to_lowercase).chain(chars).collect()
}

/// As one word of a command.
pub fn for_shell(word: &str) -> String {
    let plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:=,@".contains(c));
    if plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_grouped_and_counted() {
        assert_eq!([number(0), number(999), number(1000), number(613_204_118)], ["0", "999", "1,000", "613,204,118"]);
        assert_eq!([count(1, "row"), count(2066, "row")], ["1 row", "2,066 rows"]);
        assert_eq!([rounded(999_999), rounded(1_840_000_000)], ["999,999", "1.84 billion"]);
    }

    #[test]
    fn sizes_keep_three_digits_across_unit_boundaries() {
        let sizes = [999, 1000, 9999, 99_999, 999_999, 53_200_000_000].map(bytes);
        assert_eq!(sizes, ["999 B", "1.00 kB", "10.0 kB", "100 kB", "1.00 MB", "53.2 GB"]);
    }

    #[test]
    fn durations_lose_detail_as_they_grow() {
        let spans = [59, 60, 61, 700, 3600, 3720, 259_200].map(duration);
        assert_eq!(spans, ["59 s", "1 min", "1 min 1 s", "11 min", "1 h", "1 h 2 min", "3 days"]);
    }

    #[test]
    fn long_lists_are_cut_short() {
        let lists = [0, 1, 2, 4, 9].map(|length| list(1..=length));
        assert_eq!(lists, ["none", "1", "1 and 2", "1, 2, 3 and 4", "1, 2, 3 and 6 more"]);
    }
}
