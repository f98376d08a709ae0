//! Sizes, rates and times in flags.

use std::time::Duration;

use bytesize::ByteSize;

pub fn size(text: &str) -> Result<u64, String> {
    let size = text.trim().parse::<ByteSize>().ok().map(|size| size.as_u64());
    size.filter(|bytes| *bytes >= 1000).ok_or("write it like 50MB or 2GiB, and at least 1kB".to_owned())
}

/// In bytes a second. A bare number is megabytes, as on the pages.
pub fn bandwidth(text: &str) -> Result<u64, String> {
    let text = text.trim().trim_end_matches("/s");
    size(&if text.parse::<f64>().is_ok() { format!("{text}MB") } else { text.to_owned() })
}

pub fn time(text: &str) -> Result<Duration, String> {
    humantime::parse_duration(&text.trim().to_lowercase()).map_err(|_| "write it like 90s or 15m".to_owned())
}

#[cfg(test)]
mod tests {
    use super::bandwidth;

    #[test]
    fn a_rate_is_megabytes_unless_it_has_a_unit() {
        assert_eq!(["50", " 50MB ", "50 mb/s", "0.05GB"].map(|text| bandwidth(text).ok()), [Some(50_000_000); 4]);
        assert_eq!(bandwidth("2GiB"), Ok(2 << 30));
        assert_eq!(["", "0", "-5", "NaN", "fast", "10B"].map(|text| bandwidth(text).ok()), [None; 6]);
    }
}
