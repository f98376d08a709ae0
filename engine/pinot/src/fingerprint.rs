//! Checksums the bytes that hold a segment's values. The CRC that a segment states is only a label.

use std::{
    collections::BTreeMap,
    io::{self, Read},
    path::Path,
};

use decant_plan::model::Fingerprint;
use flate2::CrcReader;

use crate::archive::{open, read_file};

/// It blocks. Only format v3, which is the default, gives a fingerprint that is not empty.
pub fn of_archive(path: &Path) -> io::Result<Fingerprint> {
    let Ok(map) = read_file(path, "index_map") else { return Ok(Fingerprint::default()) };
    let mut found = Fingerprint::default();
    for entry in open(path)?.entries()? {
        let mut entry = entry?;
        if !entry.path()?.ends_with("columns.psf") {
            continue;
        }
        let mut position = 0;
        for (start, (column, part, size)) in parts(&String::from_utf8_lossy(&map)) {
            io::copy(&mut entry.by_ref().take(start.saturating_sub(position)), &mut io::sink())?;
            let mut bytes = CrcReader::new(entry.by_ref().take(size));
            io::copy(&mut bytes, &mut io::sink())?;
            found.columns.entry(column).or_default().insert(part, bytes.crc().sum());
            position = start + size;
        }
    }
    Ok(found)
}

/// The column, the kind and the size of each part that holds values, by where it starts.
fn parts(index_map: &str) -> BTreeMap<u64, (String, String, u64)> {
    let setting = |line: &str| {
        let (key, value) = line.rsplit_once('=')?;
        Some((key.trim().to_owned(), value.trim().parse().ok()?))
    };
    let settings: BTreeMap<String, u64> = index_map.lines().filter_map(setting).collect();
    let part = |(key, start): (&String, &u64)| {
        let (column, kind) = key.strip_suffix(".startOffset")?.rsplit_once('.')?;
        let size = *settings.get(&format!("{column}.{kind}.size"))?;
        ["dictionary", "forward_index"].contains(&kind).then(|| (*start, (column.to_owned(), kind.to_owned(), size)))
    };
    settings.iter().filter_map(part).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fingerprint(bytes: &str) -> Fingerprint {
        let map = "a.dictionary.startOffset = 0\na.dictionary.size = 2\na.inverted_index.startOffset = 2\n\
                   a.inverted_index.size = 2\na.forward_index.startOffset = 4\na.forward_index.size = 2\n";
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut builder = tar::Builder::new(file.as_file());
        for (name, text) in [("s/v3/columns.psf", bytes), ("s/v3/index_map", map)] {
            let mut header = tar::Header::new_gnu();
            header.set_size(text.len() as u64);
            builder.append_data(&mut header, name, text.as_bytes()).unwrap();
        }
        builder.finish().unwrap();
        of_archive(file.path()).unwrap()
    }

    #[test]
    fn values_count_and_indexes_do_not() {
        let is_alike = |bytes| fingerprint("ddiiff").is_like(&fingerprint(bytes));
        assert_eq!(["ddXXff", "dXiiff", "ddiifX"].map(is_alike), [Some(true), Some(false), Some(false)]);
    }
}
