//! Finds secrets in free text: URLs, `key=value` pairs and JSON quoted in an error message.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::{MASK, is_secret_key};

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is a constant")
}

static URL_LOGIN: LazyLock<Regex> = LazyLock::new(|| pattern(r#"://([^\s/:@"]*:)?[^\s/"]+@"#));
static KEY: LazyLock<Regex> = LazyLock::new(|| pattern(r#"([\w.\-]+)\\*["']?\s*[=:]\s*"#));
static BARE_VALUE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^(?i:(basic|bearer)\s+)?[^\s&;,}"'\\]+"#));

pub fn mask_text(text: &str) -> String {
    if !text.contains([':', '=']) {
        return text.to_owned();
    }
    let text = URL_LOGIN.replace_all(text, format!("://${{1}}{MASK}@"));
    let mut masked = String::new();
    let mut rest = text.as_ref();
    while let Some(key) = KEY.captures(rest) {
        let (head, tail) = rest.split_at(key.get(0).map_or(0, |whole| whole.end()));
        masked.push_str(head);
        rest = tail;
        if let Some((start, end)) = is_secret_key(&key[1]).then(|| value_span(tail)).flatten() {
            masked.push_str(&tail[..start]);
            masked.push_str(MASK);
            rest = &tail[end..];
        }
    }
    masked + rest
}

/// Where the value at the start of `text` lies, without its quotes.
fn value_span(text: &str) -> Option<(usize, usize)> {
    let escapes = text.len() - text.trim_start_matches('\\').len();
    let Some(quote) = text[escapes..].chars().next().filter(|c| matches!(c, '"' | '\'')) else {
        return BARE_VALUE.find(text).filter(|value| !value.as_str().starts_with("${")).map(|value| (0, value.end()));
    };
    // In JSON inside JSON, the closing quote is the one escaped as deeply as the opening one.
    let start = escapes + 1;
    let closing = text[start..].match_indices(quote).map(|(at, _)| start + at).find(|&at| {
        let before = &text[start..at];
        (before.len() - before.trim_end_matches('\\').len()) % (2 * start) == escapes
    });
    Some((start, closing.map_or(text.len(), |at| at - escapes))).filter(|(start, end)| end > start)
}
