//! Unpacks an archive as it arrives. Everything here blocks.

use std::{
    fs::{self, File},
    io::{self, BufRead, Read, Write},
    path::{Component, Path, PathBuf},
};

use bytes::{Buf, Bytes};
use decant_plan::words;
use tokio::sync::mpsc::Receiver;

use super::crc::Crcs;
use crate::archive::decompressed;

const MAX_ENTRIES: usize = 100_000;
const BUFFER_BYTES: usize = 256 << 10;

/// Chunks from a task. An empty one is the end, so that a sender that gives up is not taken for that.
pub(super) struct Incoming {
    chunks: Receiver<Bytes>,
    /// Absent after the end.
    chunk: Option<Bytes>,
}

impl Incoming {
    pub fn new(chunks: Receiver<Bytes>) -> Self {
        Self { chunks, chunk: Some(Bytes::new()) }
    }
}

impl BufRead for Incoming {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.chunk.as_ref().is_some_and(Bytes::is_empty) {
            self.chunk = Some(self.chunks.blocking_recv().ok_or(io::ErrorKind::ConnectionAborted)?)
                .filter(|chunk| !chunk.is_empty());
        }
        Ok(self.chunk.as_deref().unwrap_or_default())
    }

    fn consume(&mut self, amount: usize) {
        self.chunk.iter_mut().for_each(|chunk| chunk.advance(amount));
    }
}

impl Read for Incoming {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(buffer)?;
        self.consume(length);
        Ok(length)
    }
}

fn refused(why: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why)
}

/// Writes the contents of the archive's one directory into `target`, and returns its CRCs.
pub(super) fn unpack(archive: impl BufRead + 'static, target: &Path, limit: u64) -> io::Result<Crcs> {
    let too_large = || refused(format!("it expands beyond the limit of {}", words::bytes(limit)));
    let mut archive = tar::Archive::new(decompressed(archive)?.take(limit));
    let mut buffer = vec![0; BUFFER_BYTES];
    let mut top = None;
    for (number, entry) in archive.entries()?.enumerate() {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        let kind = entry.header().entry_type();
        if number >= MAX_ENTRIES || entry.raw_file_position().saturating_add(entry.size()) > limit {
            return Err(too_large());
        }
        let mut parts = path.components().filter(|part| *part != Component::CurDir).peekable();
        if kind.is_pax_global_extensions() || (kind.is_dir() && parts.peek().is_none()) {
            continue;
        }
        let is_inside = parts.clone().all(|part| matches!(part, Component::Normal(_)));
        let first = parts.next().map(|part| part.as_os_str().to_owned());
        if !is_inside || *top.get_or_insert(first.clone()) != first {
            return Err(refused(format!("its entry {path:?} is outside the segment's directory")));
        }
        let place = target.join(PathBuf::from_iter(parts));
        if kind.is_dir() {
            fs::create_dir_all(place)?;
        } else if kind.is_file() {
            fs::create_dir_all(place.parent().unwrap_or(target))?;
            let mut file = File::create_new(place)?;
            while let length @ 1.. = entry.read(&mut buffer)? {
                file.write_all(&buffer[..length])?;
            }
        } else {
            return Err(refused(format!("its entry {path:?} is a link or a special file")));
        }
    }
    // Pinot's CRC is only a label. The compression's own checksum, at the very end, is what guards the bytes.
    let mut rest = archive.into_inner();
    io::copy(&mut rest, &mut io::sink())?;
    if rest.limit() == 0 {
        return Err(too_large());
    }
    Crcs::of_directory(target).ok_or_else(|| refused("it holds no segment".to_owned()))
}

#[cfg(test)]
mod tests {
    use tar::EntryType;

    use super::*;

    fn tarred(extra: Option<(&str, EntryType)>) -> Vec<u8> {
        let mut builder = tar::Builder::new(Vec::new());
        let usual = ["./any/v3/creation.meta", "any/v3/metadata.properties"].map(|path| (path, EntryType::Regular));
        for (path, kind) in usual.into_iter().chain(extra) {
            let mut header = tar::Header::new_old();
            header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
            header.set_entry_type(kind);
            header.set_size(8);
            header.set_cksum();
            builder.append(&header, &7_i64.to_be_bytes()[..]).unwrap();
        }
        builder.into_inner().unwrap()
    }

    fn unpacked(archive: Vec<u8>, limit: u64) -> Result<i64, String> {
        let folder = tempfile::tempdir().unwrap();
        let outcome = unpack(io::Cursor::new(archive), &folder.path().join("segment"), limit);
        assert!(folder.path().read_dir().unwrap().all(|entry| entry.unwrap().file_name() == "segment"));
        outcome.map(|crcs| crcs.whole).map_err(|error| error.to_string())
    }

    fn gzipped(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
    }

    #[test]
    fn every_compression_is_unpacked_and_must_be_whole() {
        let plain = tarred(None);
        let mut lz4 = lz4_flex::frame::FrameEncoder::new(Vec::new());
        lz4.write_all(&plain).unwrap();
        for archive in [gzipped(&plain), zstd::encode_all(&*plain, 1).unwrap(), lz4.finish().unwrap()] {
            assert_eq!(unpacked(archive.clone(), 1 << 20), Ok(7));
            assert!(unpacked(archive[..archive.len() - 6].to_vec(), 1 << 20).is_err());
        }
        let mut flipped = gzipped(&plain);
        let checksum = flipped.len() - 8;
        flipped[checksum] ^= 1;
        assert!(unpacked(flipped, 1 << 20).is_err() && unpacked(b"<html>".to_vec(), 1 << 20).is_err());
    }

    #[test]
    fn escapes_links_and_bombs_are_refused() {
        for path in ["../out", "any/../../out", "/out", "other/file"] {
            assert!(
                unpacked(tarred(Some((path, EntryType::Regular))), 1 << 20).unwrap_err().contains("outside"),
                "{path}"
            );
        }
        for kind in [EntryType::Symlink, EntryType::Link, EntryType::Fifo] {
            assert!(unpacked(tarred(Some(("any/x", kind))), 1 << 20).unwrap_err().contains("link or a special file"));
        }
        assert!(unpacked(tarred(None), 1540).unwrap_err().contains("beyond the limit of 1.54 kB"));
        assert!(
            unpacked(gzipped(&[tarred(None), vec![0; 2 << 20]].concat()), 1 << 20)
                .unwrap_err()
                .contains("beyond the limit")
        );
    }
}
