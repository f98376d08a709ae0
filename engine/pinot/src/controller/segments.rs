//! Segment records and archives.

use std::{
    collections::{BTreeMap, HashSet},
    io,
    path::Path,
    time::Duration,
};

use bytes::Bytes;
use decant_plan::{
    copy::SourceHalf,
    model::{Segment, TableType},
};
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use reqwest::{
    Method, Response,
    multipart::{Form, Part},
};
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio_util::io::ReaderStream;

use crate::{
    Pinot, PinotError, Result,
    error::optional,
    http::{BULK_TIMEOUT, Request, accept},
};

/// The outer bound for one archive. Callers notice a transfer that stands still much sooner.
const ARCHIVE_TIMEOUT: Duration = Duration::from_secs(6 * 3600);
const FILE_CHUNK_BYTES: usize = 256 << 10;
const CUSTOM_MAP: &str = "Pinot-SegmentZKMetadataCustomMapModifier";

/// A segment's archive on its way, of which only a chunk is in memory at a time.
pub struct Archive {
    pub(crate) length: Option<u64>,
    pub(crate) chunks: BoxStream<'static, io::Result<Bytes>>,
}

impl Archive {
    pub(crate) fn from_response(response: Response) -> Self {
        let length = response.content_length();
        Self { length, chunks: response.bytes_stream().map_err(|error| io::Error::other(error.without_url())).boxed() }
    }

    pub async fn from_file(path: &Path) -> io::Result<Self> {
        let file = tokio::fs::File::open(path).await?;
        let length = Some(file.metadata().await?.len());
        Ok(Self { length, chunks: ReaderStream::with_capacity(file, FILE_CHUNK_BYTES).boxed() })
    }

    /// Reports the size of each chunk as it passes.
    pub fn metered(self, passed: impl Fn(u64) + Send + 'static) -> Self {
        Self { chunks: self.chunks.inspect_ok(move |chunk| passed(chunk.len() as u64)).boxed(), ..self }
    }

    pub async fn save(mut self, path: &Path) -> io::Result<()> {
        let mut file = tokio::fs::File::create(path).await?;
        while let Some(chunk) = self.chunks.try_next().await? {
            file.write_all(&chunk).await?;
        }
        file.flush().await
    }
}

impl Pinot {
    /// Every segment that has a record, including those that are hidden or half deleted.
    pub async fn segment_records(&self, table: &str, kind: TableType) -> Result<Vec<Segment>> {
        let request =
            Request::get(&["segments", table, "zkmetadata"]).query("type", kind).about(table).timeout(BULK_TIMEOUT);
        let records: BTreeMap<String, Box<serde_json::value::RawValue>> = self.fetch(request).await?;
        // One record at a time becomes a tree, which keeps a large table's reply near its size as text.
        let segment = |(name, record): (String, Box<serde_json::value::RawValue>)| {
            Segment::from_fields(&name, &serde_json::from_str(record.get()).unwrap_or(Value::Null))
        };
        Ok(records.into_iter().map(segment).collect())
    }

    /// A table's segments, divided by whether queries see them.
    pub async fn segments(&self, table: &str, kind: TableType) -> Result<SourceHalf> {
        // The list comes first. A commit between the two reads then adds a record that is rightly left out.
        let request = Request::get(&["segments", table]).query("type", kind).query("excludeReplacedSegments", true);
        let lists: Vec<BTreeMap<TableType, Vec<String>>> =
            self.fetch(request.about(table).timeout(BULK_TIMEOUT)).await?;
        let visible: HashSet<String> = lists.into_iter().flat_map(BTreeMap::into_values).flatten().collect();
        let records = self.segment_records(table, kind).await?;
        let (segments, hidden) = records.into_iter().partition(|segment| visible.contains(&segment.name));
        Ok(SourceHalf { segments, hidden })
    }

    /// The archive in the controller's deep store, or `None` if it is not there.
    pub async fn stored_archive(&self, table: &str, segment: &str) -> Result<Option<Archive>> {
        let request = Request::get(&["segments", table, segment]).about(table).timeout(ARCHIVE_TIMEOUT);
        Ok(optional(self.send(&request).await)?.map(Archive::from_response))
    }

    /// An archive that one of `servers` makes from its replica, or `None` if none of them holds the segment.
    pub async fn replica_archive(
        &self,
        table: &str,
        kind: TableType,
        segment: &str,
        servers: &[String],
    ) -> Result<Option<Archive>> {
        let request = Request::get(&["segments", &kind.suffixed(table), segment]).timeout(ARCHIVE_TIMEOUT);
        let mut outcome = Ok(None);
        for server in servers {
            let Some(url) = self.instance(server, true).await?.and_then(|instance| instance.url) else { continue };
            match optional(self.send_to(&url, &request).await) {
                Ok(Some(response)) => return Ok(Some(Archive::from_response(response))),
                Ok(None) => {}
                Err(error) => outcome = Err(error),
            }
        }
        outcome
    }

    /// Adds a segment, and never replaces one. The name is the one inside the archive.
    /// A segment of that name being there already is no error, so compare checksums afterwards.
    pub async fn upload(&self, table: &str, kind: TableType, archive: Archive, custom_map: Option<&str>) -> Result<()> {
        let headers = custom_map.and_then(|map| custom_map_header("UPDATE", map)).map(|value| (CUSTOM_MAP, value));
        match self.push(table, kind, archive, false, Vec::from_iter(headers)).await {
            Err(PinotError::Status { status: 409, .. }) => Ok(()),
            other => other,
        }
    }

    /// Puts an older archive in place of `current`, unless that has changed, and has it count as never rebuilt.
    pub async fn put_back(&self, table: &str, kind: TableType, archive: Archive, current: &Segment) -> Result<()> {
        let mut map: serde_json::Map<String, Value> =
            current.custom_map.as_deref().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        map.shift_remove("RefreshSegmentTask.time");
        let mut headers = vec![("REFRESH_ONLY", "true".to_owned())];
        headers.extend(current.crc.map(|crc| ("If-Match", crc.to_string())));
        headers.extend(custom_map_header("REPLACE", &Value::from(map).to_string()).map(|value| (CUSTOM_MAP, value)));
        self.push(table, kind, archive, true, headers).await
    }

    async fn push(
        &self,
        table: &str,
        kind: TableType,
        archive: Archive,
        replace: bool,
        headers: Vec<(&str, String)>,
    ) -> Result<()> {
        let request = Request::post(&["v2", "segments"])
            .query("tableName", table)
            .query("tableType", kind)
            .query("allowRefresh", replace)
            .timeout(ARCHIVE_TIMEOUT);
        let body = reqwest::Body::wrap_stream(archive.chunks);
        let part = match archive.length {
            Some(length) => Part::stream_with_length(body, length),
            None => Part::stream(body),
        };
        let controller = self.controller();
        let form = Form::new().part("segment", part.file_name("segment.tar.gz"));
        let builder = self.prepare(controller, &request)?.multipart(form);
        let builder = headers.into_iter().fold(builder, |builder, (name, value)| builder.header(name, value));
        accept(controller, &request, builder.send().await).await.map(drop)
    }

    /// Deletes one segment and its file at once. A segment that is gone already is no error.
    pub async fn delete_segment(&self, table: &str, kind: TableType, segment: &str) -> Result<()> {
        let request =
            Request::new(Method::DELETE, &["segments", &kind.suffixed(table), segment]).query("retention", "0d");
        optional(self.perform(request.about(table).repeatable()).await).map(drop)
    }
}

/// The header that carries a segment's custom map, as JSON in plain ASCII.
fn custom_map_header(mode: &str, map: &str) -> Option<String> {
    let map: serde_json::Map<String, Value> = serde_json::from_str(map).ok()?;
    let json = serde_json::json!({"mapModifyMode": mode, "map": map}).to_string();
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte @ b' '..=b'~') => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    Some(json.encode_utf16().map(escape).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_custom_map_of_any_text_fits_in_a_header() {
        let header = custom_map_header("UPDATE", r#"{"file": "né\r\n😀"}"#).unwrap();
        assert!(header.bytes().all(|byte| (b' '..=b'~').contains(&byte)));
        assert_eq!(serde_json::from_str::<Value>(&header).unwrap()["map"]["file"], "né\r\n😀");
    }
}
