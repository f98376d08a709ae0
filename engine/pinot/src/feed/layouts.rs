//! Reads an ideal state or an external view as it inflates. A large one is over 100 MB of text, nearly all of which
//! repeats a few sets of replicas, so each set is parsed once and then only recognised.

use std::{io::Read, ops::Range};

use decant_plan::model::{Layout, LayoutBuilder, Replica};
use foldhash::HashMap;
use serde::de::IgnoredAny;
use serde_json::{Deserializer, Error, Result, Value};

const CHUNK_BYTES: usize = 256 << 10;
const MOST_KNOWN_SETS: usize = 16_384;

/// Returns the record's simple fields and its layout.
pub(super) fn read(source: impl Read) -> Result<(Value, Layout)> {
    let mut text = Text { source, buffer: Vec::new(), at: 0 };
    let (mut fields, mut layout) = Default::default();
    text.members(|text, key| {
        match key {
            "mapFields" if text.peek()? == Some(b'{') => layout = segments(text)?,
            "mapFields" => layout = serde_json::from_slice(text.value()?)?,
            "simpleFields" => fields = serde_json::from_slice(text.value()?)?,
            _ => _ = text.value()?,
        }
        Ok(())
    })?;
    // Only at its very end is the compression's checksum compared.
    if text.peek()?.is_some() { Err(not_json()) } else { Ok((fields, layout)) }
}

fn segments(text: &mut Text<impl Read>) -> Result<Layout> {
    let mut builder = LayoutBuilder::default();
    let mut known = HashMap::<Box<[u8]>, Vec<Replica>>::default();
    text.members(|text, name| {
        text.peek()?;
        // No whole object is the beginning of another, so text that equals a known set is that set.
        let guess = memchr::memchr(b'}', text.rest()).map(|end| &text.rest()[..=end]);
        if let Some((set, replicas)) = guess.and_then(|guess| known.get_key_value(guess)) {
            builder.add(name, replicas);
            text.at += set.len();
            return Ok(());
        }
        let set = text.value()?;
        let replicas = builder.read_replicas(&mut Deserializer::from_slice(set))?;
        builder.add(name, &replicas);
        if known.len() < MOST_KNOWN_SETS {
            known.insert(set.into(), replicas);
        }
        Ok(())
    })?;
    Ok(builder.finish())
}

fn not_json() -> Error {
    serde_json::from_str::<IgnoredAny>("").expect_err("no text is no JSON")
}

/// A window on JSON text. It finds where values begin, and leaves each to serde.
struct Text<R> {
    source: R,
    buffer: Vec<u8>,
    at: usize,
}

impl<R: Read> Text<R> {
    fn rest(&self) -> &[u8] {
        &self.buffer[self.at..]
    }

    /// Returns whether there was more. The window doubles for a value that does not fit.
    fn refill(&mut self) -> Result<bool> {
        self.buffer.drain(..self.at);
        self.at = 0;
        let wanted = CHUNK_BYTES.max(self.buffer.len()) as u64;
        Ok((&mut self.source).take(wanted).read_to_end(&mut self.buffer).map_err(Error::io)? > 0)
    }

    /// Skips white space, and shows the next byte.
    fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            self.at += self.rest().iter().take_while(|byte| matches!(byte, b' ' | b'\n' | b'\r' | b'\t')).count();
            if !self.rest().is_empty() || !self.refill()? {
                return Ok(self.rest().first().copied());
            }
        }
    }

    fn takes(&mut self, byte: u8) -> Result<bool> {
        let is_next = self.peek()? == Some(byte);
        self.at += usize::from(is_next);
        Ok(is_next)
    }

    fn value(&mut self) -> Result<&[u8]> {
        let range = self.next_value()?;
        Ok(&self.buffer[range])
    }

    fn next_value(&mut self) -> Result<Range<usize>> {
        loop {
            let mut values = Deserializer::from_slice(self.rest()).into_iter::<IgnoredAny>();
            let outcome = values.next();
            let end = self.at + values.byte_offset();
            match outcome {
                // A number that ends with the window may go on.
                Some(Ok(_)) if end < self.buffer.len() => return Ok(std::mem::replace(&mut self.at, end)..end),
                // What is wrong may only be cut off, as a number after its sign is.
                _ if !self.refill()? => return Err(not_json()),
                _ => {}
            }
        }
    }

    /// Nearly every key has no escape, and is then its own text.
    fn key(&mut self, key: &mut String) -> Result<()> {
        self.peek()?;
        let inside = self.rest().strip_prefix(b"\"").unwrap_or_default();
        match memchr::memchr2(b'"', b'\\', inside).filter(|end| inside[*end] == b'"') {
            Some(end) => {
                str::from_utf8(&inside[..end]).map_err(|_| not_json())?.clone_into(key);
                self.at += end + 2;
            }
            None => *key = serde_json::from_slice(self.value()?)?,
        }
        Ok(())
    }

    /// Goes through an object. `each` is given a key, and must take its value.
    fn members(&mut self, mut each: impl FnMut(&mut Self, &str) -> Result<()>) -> Result<()> {
        if !self.takes(b'{')? {
            self.value()?;
            return Err(serde::de::Error::custom("it is no object"));
        }
        let mut key = String::new();
        let mut is_first = true;
        while !self.takes(b'}')? {
            if !std::mem::take(&mut is_first) && !self.takes(b',')? {
                return Err(not_json());
            }
            self.key(&mut key)?;
            if !self.takes(b':')? {
                return Err(not_json());
            }
            each(self, &key)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use serde_json::json;

    use super::*;

    /// It is several windows long, and has names with every character that the reader looks for.
    fn record(padding: usize) -> Value {
        let server = |number: usize| ["s1", "s}2", "s\"3", "{s,4:", "é\\"][number % 5].to_owned();
        let state = |number: usize| ["ONLINE", "ERROR", "CONSUMING"][number % 3];
        let replicas =
            |number: usize| Value::from_iter((0..number % 4).map(|at| (server(number + at), state(number / 7))));
        let segments = Value::from_iter(
            (0..6000).map(|number| (format!("seg{}{number}", ["}\"", "é"][number % 2]), replicas(number))),
        );
        json!({"id": "x".repeat(padding), "n": -12.5e3, "mapFields": segments, "listFields": {"mapFields": []}, "simpleFields": {"a": "b"}})
    }

    #[test]
    fn it_reads_what_serde_reads_wherever_the_window_ends() {
        for padding in (0..40).chain(CHUNK_BYTES - 25..CHUNK_BYTES) {
            let record = record(padding);
            let expected = (record["simpleFields"].clone(), Layout::deserialize(&record["mapFields"]).unwrap());
            let text = if padding % 2 == 0 { format!("{record:#}") } else { record.to_string() };
            assert_eq!(read(text.as_bytes()).unwrap(), expected, "{padding}");
        }
    }

    #[test]
    fn a_record_that_is_cut_off_or_damaged_is_never_taken_for_a_shorter_one() {
        let whole = r#"{"mapFields": {"a": {"s": "ONLINE"}, "b": {"s": "ONLINE"}}, "listFields": {}}"#;
        assert_eq!(read(whole.as_bytes()).unwrap().1.names().len(), 2);
        assert!((0..whole.len()).all(|length| read(&whole.as_bytes()[..length]).is_err()));
        for (good, bad) in
            [("}, \"b", "} \"b"), ("}}, ", "},}, "), ("\"b\":", "\"b\""), ("{}}", "{}}x"), ("\"ONLINE\"}}", "1}}")]
        {
            assert!(read(whole.replace(good, bad).as_bytes()).is_err(), "{bad}");
        }
    }
}
