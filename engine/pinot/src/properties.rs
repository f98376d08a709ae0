//! Java's properties files, in which servers keep their settings and segments their metadata.

/// Undoes the escapes.
fn unescaped(text: &str) -> String {
    let (mut units, mut chars) = (Vec::new(), text.trim().chars());
    while let Some(next) = chars.next() {
        match if next == '\\' { (true, chars.next().unwrap_or(' ')) } else { (false, next) } {
            (true, 'u') => units.extend(u16::from_str_radix(&String::from_iter(chars.by_ref().take(4)), 16)),
            (_, plain) => units.extend_from_slice(plain.encode_utf16(&mut [0; 2])),
        }
    }
    String::from_utf16_lossy(&units)
}

pub(crate) fn parse(text: &str) -> Vec<(String, String)> {
    let (mut entries, mut line) = (Vec::new(), String::new());
    for part in text.lines().map(str::trim).chain([""]) {
        if line.is_empty() && part.starts_with(['#', '!']) {
            continue;
        }
        line += part;
        if line.chars().rev().take_while(|c| *c == '\\').count() % 2 == 1 {
            line.pop();
            continue;
        }
        let mut escaped = false;
        let ends_key = |c: char| {
            let is_plain = !std::mem::replace(&mut escaped, false);
            escaped = is_plain && c == '\\';
            is_plain && (c == '=' || c == ':' || c.is_whitespace())
        };
        if let Some((key, rest)) = line.find(ends_key).map(|at| line.split_at(at)) {
            let rest = rest.trim_start();
            entries.push((unescaped(key), unescaped(rest.strip_prefix(['=', ':']).unwrap_or(rest))));
        }
        line.clear();
    }
    entries
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_separator_comment_and_escape_is_understood() {
        let text = "# a=b\\\n ! c\na = 1 \nb:http\\://x=y\nc\\:d  two \\\n   words\ne=caf\\u00E9\\\\\n\nf=";
        let expected = [("a", "1"), ("b", "http://x=y"), ("c:d", "two words"), ("e", "café\\"), ("f", "")];
        assert_eq!(super::parse(text), expected.map(|(key, value)| (key.to_owned(), value.to_owned())));
    }
}
