//! JSON that a person typed or pasted.

use serde_json::Value;

pub const MAX_BYTES: usize = 1_000_000;

/// Parses `text`, or says where it is wrong. The message never quotes the text, which may hold secrets.
pub fn parse(text: &str) -> Result<Value, String> {
    parse_with_line(text).map_err(|(message, _)| message)
}

pub fn parse_with_line(text: &str) -> Result<Value, (String, usize)> {
    if text.len() > MAX_BYTES {
        return Err((format!("The JSON is larger than the limit of {}.", crate::words::bytes(MAX_BYTES as u64)), 1));
    }
    serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
        let message = error.to_string();
        let line = error.line();
        let problem = message.split(" at line ").next().unwrap_or_default();
        (format!("The JSON is not valid at line {line}, column {}: {problem}.", error.column()), line)
    })
}

pub fn pretty(value: &Value) -> String {
    format!("{value:#}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_order_mark_and_windows_line_ends_are_fine() {
        assert_eq!(parse("\u{feff}{\r\n \"a\": 1\r\n}\r\n"), Ok(serde_json::json!({"a": 1})));
    }

    #[test]
    fn errors_name_the_place_and_the_limit() {
        assert_eq!(parse("{\n\"a\": 1,\n}").unwrap_err(), "The JSON is not valid at line 3, column 1: trailing comma.");
        assert!(parse(&" ".repeat(MAX_BYTES + 1)).unwrap_err().contains("1.00 MB"));
        assert!(parse(&"[".repeat(10_000)).unwrap_err().contains("recursion limit"));
    }
}
