//! Reads a properties file and those that it includes, as commons-configuration2 does. That is not quite as Java does.

use std::{
    collections::BTreeMap,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use decant_plan::{json_text::MAX_BYTES, words};
use url::Url;

use super::{Environment, Value, placeholders};

const DEEPEST_INCLUDE: usize = 16;

/// By the key as it is written. One that is repeated has several values.
#[derive(Default)]
pub(super) struct Entries(pub BTreeMap<String, Vec<Value>>);

impl Entries {
    pub fn read(path: &Path, environment: &Environment) -> Result<Self, String> {
        let mut entries = Self::default();
        entries.add_file(path, environment, 0)?;
        Ok(entries)
    }

    /// Fills in the placeholders of `text` from the entries so far.
    pub fn fill_in(&self, text: &str, environment: &Environment) -> Value {
        let lookup = |key: &str| match self.0.get(key)?.as_slice() {
            [only] => Some(only.clone()),
            _ => Some(Err(format!("it refers to {key}, which is set more than once"))),
        };
        placeholders::fill_in(text, environment, &lookup)
    }

    fn add_file(&mut self, path: &Path, environment: &Environment, depth: usize) -> Result<(), String> {
        let name = path.display();
        if depth > DEEPEST_INCLUDE {
            return Err(format!("{name} includes itself, or includes go more than {DEEPEST_INCLUDE} deep."));
        }
        for (number, line) in logical_lines(&read_latin_1(path)?) {
            let at_line = |why: String| format!("{name}, line {number}: {why}.");
            let (key, written) = split(&line);
            let key = unescape(key, Part::Key).map_err(at_line)?;
            let text = unescape(written, Part::Value).map_err(at_line)?;
            let value = match written.is_ascii() {
                true => Ok(text),
                false => Err("Pinot does not read its file as UTF-8, so write a letter like é as \\u00e9".to_owned()),
            };
            let is_optional = key.eq_ignore_ascii_case("includeoptional");
            if !is_optional && !key.eq_ignore_ascii_case("include") {
                self.0.entry(key).or_default().push(value);
                continue;
            }
            let wanted = value.and_then(|text| self.fill_in(&text, environment));
            let included = wanted.and_then(|wanted| locate(&wanted, path, environment));
            let included = included.map_err(|why| at_line(format!("the include cannot be followed: {why}")))?;
            if !is_optional || included.exists() {
                self.add_file(&included, environment, depth + 1)?;
            }
        }
        Ok(())
    }
}

/// Pinot reads each byte as one character. So a byte order mark becomes a part of the first key.
fn read_latin_1(path: &Path) -> Result<String, String> {
    let limit = MAX_BYTES as u64;
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes));
    read.map_err(|error| format!("{} cannot be read: {error}.", path.display()))?;
    if bytes.len() as u64 > limit {
        return Err(format!("{} is larger than the limit of {}.", path.display(), words::bytes(limit)));
    }
    if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
        return Err(format!("{} is UTF-16, which Pinot cannot read. Save it as ASCII.", path.display()));
    }
    Ok(bytes.into_iter().map(char::from).collect())
}

/// Where an included file is.
fn locate(wanted: &str, including: &Path, environment: &Environment) -> Result<PathBuf, String> {
    if wanted.contains("${") || wanted.contains(',') {
        return Err("it has a comma, or a placeholder that nothing above it sets".to_owned());
    }
    if let Ok(url) = Url::parse(wanted) {
        let path = url.to_file_path().ok().filter(|_| url.scheme() == "file");
        return path.ok_or_else(|| "it is no file of this host".to_owned());
    }
    // Pinot also looks in its working directory and its home.
    let beside = including.with_file_name(wanted);
    let in_home = environment.0.get("HOME").map(|home| Path::new(home).join(wanted));
    let mut others = in_home.into_iter().chain([wanted.into()]).filter_map(|path| path.canonicalize().ok());
    match others.find(|other| beside.canonicalize().ok().as_ref() != Some(other)) {
        Some(other) => Err(format!("the server might take {} for it, so give its absolute path", other.display())),
        None => Ok(beside),
    }
}

/// As Java's `trim`.
pub(super) fn trim(text: &str) -> &str {
    text.trim_matches(|c| c <= ' ')
}

/// Each with the number of its last line. Comments and blank lines are skipped even inside a continued line.
fn logical_lines(text: &str) -> Vec<(usize, String)> {
    let mut lines = Vec::new();
    let mut begun = String::new();
    for (number, line) in (1..).zip(text.replace("\r\n", "\n").split(['\r', '\n']).map(trim)) {
        if line.is_empty() || line.starts_with(['#', '!']) {
            continue;
        }
        begun += line;
        let backslashes = line.len() - line.trim_end_matches('\\').len();
        if backslashes % 2 == 1 {
            begun.pop();
        } else {
            lines.push((number, std::mem::take(&mut begun)));
        }
    }
    lines
}

/// The key ends at the first space, `=` or `:` that is not escaped.
fn split(line: &str) -> (&str, &str) {
    let mut is_escaped = false;
    let ends_key = |c: char| {
        let ends = !is_escaped && " \t\x0b\x0c=:".contains(c);
        is_escaped = !is_escaped && c == '\\';
        ends
    };
    let (key, rest) = line.split_at(line.find(ends_key).unwrap_or(line.len()));
    let rest = trim(rest);
    (key, trim(rest.strip_prefix(['=', ':']).unwrap_or(rest)))
}

#[derive(PartialEq)]
enum Part {
    Key,
    /// It keeps a backslash that escapes nothing.
    Value,
}

fn unescape(text: &str, part: Part) -> Result<String, String> {
    let broken = || "a backslash begins no valid escape, so write it twice".to_owned();
    // Two escapes can make one character.
    let mut units = Vec::new();
    let mut rest = text.chars();
    while let Some(c) = rest.next() {
        if c != '\\' {
            units.push(c as u16);
            continue;
        }
        let plain = match rest.next().ok_or_else(broken)? {
            'u' => {
                let digits = rest.as_str().get(..4).ok_or_else(broken)?;
                units.push(u16::from_str_radix(digits, 16).map_err(|_| broken())?);
                rest.nth(3);
                continue;
            }
            'r' => '\r',
            'n' => '\n',
            't' => '\t',
            'f' => '\x0c',
            'b' => '\x08',
            '0'..='7' if part == Part::Key => return Err(broken()),
            other if part == Part::Key || ":#=!\\'\"".contains(other) => other,
            other => {
                units.push(b'\\'.into());
                other
            }
        };
        units.push(plain as u16);
    }
    String::from_utf16(&units).map_err(|_| broken())
}
