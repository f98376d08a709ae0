//! Reads what a copy of a segment holds, from a server's account of it or from its archive.

use std::{
    io::{self, Read},
    path::Path,
};

use decant_plan::model::{ColumnShape, Shape, flag, integer, structure::Index};
use serde_json::Value;

use crate::archive::{MAX_METADATA_BYTES, open};

/// Each with its name in a server's reply, its name in an index map, and the end of its file's name in format v1.
const INDEXES: [(Index, &str, &str, &str); 4] = [
    (Index::Inverted, "inverted-index", ".inverted_index.size", ".bitmap.inv"),
    (Index::Range, "range-index", ".range_index.size", ".bitmap.range"),
    (Index::Bloom, "bloom-filter", ".bloom_filter.size", ".bloom"),
    (Index::Json, "json-index", ".json_index.size", ".json.idx"),
];

pub(crate) fn of_reply(reply: &Value) -> Shape {
    let column = |metadata: &Value| {
        let name = metadata["columnName"].as_str().or(metadata["fieldSpec"]["name"].as_str())?;
        let present = INDEXES.iter().filter(|(_, key, ..)| reply["indexes"][name][key] == "YES").map(|known| known.0);
        let shape = ColumnShape {
            data_type: metadata["fieldSpec"]["dataType"].as_str()?.to_owned(),
            sorted: flag(&metadata["sorted"]),
            indexes: present.chain((reply["indexes"][name]["dictionary"] == "NO").then_some(Index::Raw)).collect(),
        };
        Some((name.to_owned(), shape))
    };
    Shape {
        crc: integer(&reply["crc"]),
        created_millis: None,
        rows: reply["totalDocs"].as_u64(),
        columns: reply["columns"].as_array().into_iter().flatten().filter_map(column).collect(),
    }
}

/// The checksum in a `creation.meta`.
pub(crate) fn crc(creation: &[u8]) -> Option<i64> {
    creation.first_chunk().copied().map(i64::from_be_bytes)
}

/// It blocks. It reads the archive to its end, so that the compression's own checksum is tested.
pub fn of_archive(path: &Path) -> io::Result<Shape> {
    let mut archive = open(path)?;
    let mut shape = Shape::default();
    let mut settings = Vec::new();
    for entry in archive.entries()? {
        let entry = entry?;
        let name = entry.path()?.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let mut bytes = Vec::new();
        if ["creation.meta", "metadata.properties", "index_map"].contains(&name.as_str()) {
            entry.take(MAX_METADATA_BYTES).read_to_end(&mut bytes)?;
        }
        if name == "creation.meta" && shape.crc.is_none() {
            shape.crc = crc(&bytes);
            shape.created_millis = bytes.get(8..).and_then(<[u8]>::first_chunk).copied().map(i64::from_be_bytes);
        }
        // Line by line, since the reader refuses an emoji, which a column's lowest or highest value can hold.
        for line in String::from_utf8_lossy(&bytes).lines() {
            let mut reader = java_properties::PropertiesIter::new_with_encoding(line.as_bytes(), encoding_rs::UTF_8);
            _ = reader.read_into(|key, value| settings.push((key, value)));
        }
        settings.push((name, String::new()));
    }
    io::copy(&mut archive.into_inner(), &mut io::sink())?;
    for (key, value) in &settings {
        if key == "segment.total.docs" {
            shape.rows = value.parse().ok();
        }
        let Some((name, setting)) = key.strip_prefix("column.").and_then(|rest| rest.rsplit_once('.')) else {
            continue;
        };
        match (setting, value.as_str()) {
            ("dataType", _) => shape.columns.entry(name.to_owned()).or_default().data_type = value.clone(),
            ("isSorted", "true") => shape.columns.entry(name.to_owned()).or_default().sorted = true,
            ("hasDictionary", "false") => {
                _ = shape.columns.entry(name.to_owned()).or_default().indexes.insert(Index::Raw)
            }
            _ => {}
        }
    }
    for ((key, _), (index, _, mapped, file)) in
        settings.iter().flat_map(|setting| INDEXES.map(|known| (setting, known)))
    {
        let column = key.strip_suffix(mapped).or(key.strip_suffix(file)).and_then(|name| shape.columns.get_mut(name));
        if let Some(column) = column {
            column.indexes.insert(index);
        }
    }
    Ok(shape)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_archive_tells_its_checksum_columns_and_indexes() {
        let metadata = "column.a.maxValue = \\uD83D\\uDE00\nsegment.total.docs = 7\ncolumn.café.x.dataType = INT\ncolumn.caf\\u00E9.x.hasDictionary = false\n";
        let files = [
            ("creation.meta", &[0, 0, 0, 0, 0, 0, 1, 2, 0, 0, 0, 0, 0, 0, 0, 0xc3][..]),
            ("index_map", b"caf\\u00E9.x.bloom_filter.size = 5\n"),
            ("metadata.properties", metadata.as_bytes()),
        ];
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut builder = tar::Builder::new(file.as_file());
        for (name, bytes) in files {
            let mut header = tar::Header::new_gnu();
            header.set_size(bytes.len() as u64);
            builder.append_data(&mut header, format!("s/v3/{name}"), bytes).unwrap();
        }
        builder.finish().unwrap();
        let column = ColumnShape { data_type: "INT".into(), sorted: false, indexes: [Index::Bloom, Index::Raw].into() };
        let expected = Shape {
            crc: Some(258),
            created_millis: Some(0xc3),
            rows: Some(7),
            columns: [("café.x".into(), column)].into(),
        };
        assert_eq!(of_archive(file.path()).unwrap(), expected);
    }
}
