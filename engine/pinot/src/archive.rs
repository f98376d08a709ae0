//! Edits the name, offsets or checksum that a segment's archive states. Everything here blocks, and streams from disk.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Read, Write},
    path::Path,
};

use decant_plan::model::Segment;
use flate2::{Compression, bufread::MultiGzDecoder, write::GzEncoder};

pub use crate::{fingerprint::of_archive as fingerprint, shape::of_archive as inspect};

pub(crate) const MAX_METADATA_BYTES: u64 = 64 << 20;
const METADATA: &str = "metadata.properties";
const CREATION: &str = "creation.meta";

/// The values that a consumed segment's archive must state. None of them is part of its CRC.
#[derive(Debug, Clone)]
pub struct Identity {
    pub name: String,
    pub start_offset: u64,
    pub end_offset: u64,
}

impl Identity {
    fn properties(&self) -> [(&'static str, String); 3] {
        [
            ("segment.name", self.name.clone()),
            ("segment.realtime.startOffset", self.start_offset.to_string()),
            ("segment.realtime.endOffset", self.end_offset.to_string()),
        ]
    }

    /// The file with these values set, or `None` if it has them already. Other lines keep their bytes.
    fn applied_to(&self, metadata: &[u8]) -> Option<Vec<u8>> {
        let lines = || metadata.split_inclusive(|byte| *byte == b'\n');
        let value_of = |line: &[u8], key: &str| {
            let value = line.trim_ascii().strip_prefix(key.as_bytes())?.trim_ascii_start().strip_prefix(b"=")?;
            Some(value.trim_ascii().to_vec())
        };
        let wanted = self.properties();
        if wanted
            .iter()
            .all(|(key, value)| lines().filter_map(|line| value_of(line, key)).eq([value.as_bytes().to_vec()]))
        {
            return None;
        }
        let mut edited: Vec<u8> =
            wanted.iter().flat_map(|(key, value)| format!("{key} = {value}\n").into_bytes()).collect();
        edited.extend(lines().filter(|line| wanted.iter().all(|(key, _)| value_of(line, key).is_none())).flatten());
        Some(edited)
    }
}

/// Writes `from` to `to` with the identity set. Returns `false`, and writes nothing, if it needs no edit.
pub fn repack(from: &Path, to: &Path, identity: &Identity) -> io::Result<bool> {
    let Some(metadata) = identity.applied_to(&read_file(from, METADATA)?) else { return Ok(false) };
    replace_file(from, to, METADATA, &metadata).map(|()| true)
}

/// The record that Pinot would make of an archive, which is read to its end, and when the segment was built.
pub fn record(archive: &Path) -> io::Result<(Segment, Option<i64>)> {
    let shape = inspect(archive)?;
    let mut fields = serde_json::json!({});
    // Line by line, since the reader refuses an emoji, which a column's lowest or highest value can hold.
    for line in String::from_utf8_lossy(&read_file(archive, METADATA)?).lines() {
        let mut reader = java_properties::PropertiesIter::new_with_encoding(line.as_bytes(), encoding_rs::UTF_8);
        _ = reader.read_into(|key, value| fields[key] = value.into());
    }
    let name = fields["segment.name"].as_str().ok_or_else(|| io::Error::other("it states no name"))?;
    let described = Segment::from_fields(name, &fields);
    Ok((Segment { crc: shape.crc, rows: shape.rows, only_on_servers: false, ..described }, shape.created_millis))
}

/// Writes `from` to `to`, stating another checksum. Pinot only ever compares the stated one with its record.
pub fn restate_crc(from: &Path, to: &Path, crc: i64) -> io::Result<()> {
    let creation = read_file(from, CREATION)?;
    let rest = creation.get(size_of::<i64>()..).unwrap_or_default();
    replace_file(from, to, CREATION, &[&crc.to_be_bytes(), rest].concat())
}

fn replace_file(from: &Path, to: &Path, name: &str, contents: &[u8]) -> io::Result<()> {
    let mut builder = tar::Builder::new(GzEncoder::new(BufWriter::new(File::create(to)?), Compression::fast()));
    for entry in open(from)?.entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        let mut header = entry.header().clone();
        if path.ends_with(name) {
            header.set_size(contents.len() as u64);
            builder.append_data(&mut header, path, contents)?;
        } else {
            // The size of a very large file is not in its header but in an extension.
            header.set_size(entry.size());
            builder.append_data(&mut header, path, &mut entry)?;
        }
    }
    builder.into_inner()?.finish()?.flush()
}

/// A segment with no rows and no columns. Pinot wants it to have a time, which is `now_millis`, and a time column's name.
pub fn empty(table: &str, identity: &Identity, now_millis: i64) -> io::Result<crate::Archive> {
    let rest = format!(
        "segment.table.name = {table}\nsegment.total.docs = 0\nsegment.padding.character = \\\\u0000\n\
         segment.start.time = {now_millis}\nsegment.end.time = {now_millis}\nsegment.time.unit = MILLISECONDS\n\
         segment.time.column.name = \n"
    );
    let metadata = identity.applied_to(rest.as_bytes()).unwrap_or_default();
    let crc_and_time = [0, now_millis].map(i64::to_be_bytes).concat();
    let mut builder = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (file, bytes) in [("", &[][..]), (METADATA, &metadata), (CREATION, &crc_and_time)] {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(if file.is_empty() { tar::EntryType::Directory } else { tar::EntryType::Regular });
        header.set_mode(0o755);
        header.set_size(bytes.len() as u64);
        builder.append_data(&mut header, format!("{}/{file}", identity.name), bytes)?;
    }
    Ok(crate::Archive::from_bytes(builder.into_inner()?.finish()?))
}

pub(crate) fn read_file(archive: &Path, name: &str) -> io::Result<Vec<u8>> {
    for entry in open(archive)?.entries()? {
        let mut entry = entry?;
        if entry.path()?.ends_with(name) && entry.size() <= MAX_METADATA_BYTES {
            let mut contents = Vec::new();
            entry.read_to_end(&mut contents)?;
            return Ok(contents);
        }
    }
    Err(io::Error::new(io::ErrorKind::InvalidData, format!("it holds no {name}")))
}

pub(crate) fn open(archive: &Path) -> io::Result<tar::Archive<Box<dyn Read>>> {
    decompressed(BufReader::new(File::open(archive)?)).map(tar::Archive::new)
}

/// Pinot can compress with any of these whatever the file is called, so the first bytes decide.
pub(crate) fn decompressed(mut file: impl BufRead + 'static) -> io::Result<Box<dyn Read>> {
    let mut start = Vec::new();
    file.by_ref().take(4).read_to_end(&mut start)?;
    let file = io::Cursor::new(start.clone()).chain(file);
    Ok(match start.as_slice() {
        [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(file)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(zstd::Decoder::with_buffer(file)?),
        [0x04, 0x22, 0x4d, 0x18, ..] => Box::new(lz4_flex::frame::FrameDecoder::new(file)),
        _ => Box::new(file),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const REBUILT: &str = "segment.name = old__0__1__t\r\nsegment.name.note = kept\r\ncolumn.a.min = caf\\u00E9";

    fn identity() -> Identity {
        Identity { name: "new__0__1__t".to_owned(), start_offset: 5, end_offset: 9 }
    }

    fn files(metadata: &str) -> Vec<(String, String)> {
        let folder = "long".repeat(40);
        vec![
            (format!("{folder}/v3/columns.psf"), "rows".to_owned()),
            (format!("{folder}/v3/metadata.properties"), metadata.to_owned()),
        ]
    }

    fn tarred(metadata: &str) -> Vec<u8> {
        let mut builder = tar::Builder::new(Vec::new());
        for (path, text) in files(metadata) {
            let mut header = tar::Header::new_gnu();
            header.set_size(text.len() as u64);
            builder.append_data(&mut header, path, text.as_bytes()).unwrap();
        }
        builder.into_inner().unwrap()
    }

    fn repacked(archive: &[u8]) -> io::Result<Option<Vec<(String, String)>>> {
        let folder = tempfile::tempdir()?;
        let from = folder.path().join("from");
        let to = folder.path().join("to");
        std::fs::write(&from, archive)?;
        if !repack(&from, &to, &identity())? {
            return Ok(None);
        }
        let file = |entry: io::Result<tar::Entry<_>>| {
            let entry = entry?;
            let path = entry.path()?.display().to_string();
            Ok((path, io::read_to_string(entry)?))
        };
        open(&to)?.entries()?.map(file).collect::<io::Result<_>>().map(Some)
    }

    #[test]
    fn only_the_identity_changes_whatever_the_compression() {
        let plain = tarred(REBUILT);
        let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
        let mut lz4 = lz4_flex::frame::FrameEncoder::new(Vec::new());
        gzip.write_all(&plain).and(lz4.write_all(&plain)).unwrap();
        let zstd = zstd::encode_all(plain.as_slice(), 1).unwrap();
        let expected = "segment.name = new__0__1__t\nsegment.realtime.startOffset = 5\nsegment.realtime.endOffset = 9\n\
                        segment.name.note = kept\r\ncolumn.a.min = caf\\u00E9";
        for archive in [gzip.finish().unwrap(), lz4.finish().unwrap(), zstd, plain] {
            assert_eq!(repacked(&archive).unwrap(), Some(files(expected)));
        }
    }

    #[test]
    fn an_archive_that_is_right_is_left_alone() {
        let right = "segment.realtime.endOffset=9\nsegment.name = new__0__1__t\nsegment.realtime.startOffset = 5\n";
        assert_eq!(repacked(&tarred(right)).unwrap(), None);
    }

    #[test]
    fn something_else_is_an_error() {
        assert!(repacked(b"<html>Sign in</html>").is_err());
        assert!(repacked(b"").is_err());
    }
}
