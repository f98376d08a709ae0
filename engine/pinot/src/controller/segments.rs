//! Segment records and archives.

use std::{
    collections::{BTreeMap, HashSet},
    io,
    path::Path,
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use decant_plan::model::{Segment, SegmentListing, TableType};
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use reqwest::{
    Method, RequestBuilder, Response,
    multipart::{Form, Part},
};
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio_util::io::ReaderStream;

use crate::{
    Pinot, PinotError, Result, Throttle,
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

/// Where a segment goes. Its name is the one inside its archive.
#[derive(Clone, Copy)]
pub struct Upload<'a> {
    pub table: &'a str,
    pub kind: TableType,
    pub custom_map: Option<&'a str>,
    /// The CRC of the segment of that name that it may take the place of. Any other stays as it is, which is no
    /// error, so compare checksums afterwards.
    pub replaces: Option<i64>,
}

impl Upload<'_> {
    fn request(&self, path: &[&str]) -> Request {
        Request::post(path)
            .query("tableName", self.table)
            .query("tableType", self.kind)
            .query("allowRefresh", self.replaces.is_some())
            .timeout(ARCHIVE_TIMEOUT)
    }

    fn headers(&self) -> Vec<(&'static str, String)> {
        let mut headers = Vec::new();
        if let Some(value) = self.custom_map.and_then(|map| custom_map_header("UPDATE", map)) {
            headers.push((CUSTOM_MAP, value));
        }
        if let Some(crc) = self.replaces {
            headers.push(("If-Match", crc.to_string()));
        }
        headers
    }
}

impl Archive {
    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        Self { length: Some(bytes.len() as u64), chunks: futures::stream::iter([Ok(bytes.into())]).boxed() }
    }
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

    /// Shows each chunk as it passes.
    pub fn watched(self, mut passed: impl FnMut(&[u8]) + Send + 'static) -> Self {
        Self { chunks: self.chunks.inspect_ok(move |chunk| passed(chunk)).boxed(), ..self }
    }

    /// Reads it to its end, and keeps nothing.
    pub async fn drain(self) -> io::Result<()> {
        self.chunks.map_ok(drop).try_collect().await
    }

    pub async fn into_bytes(self) -> io::Result<Vec<u8>> {
        self.chunks.map_ok(Vec::from).try_concat().await
    }

    pub fn throttled(self, throttle: Arc<Throttle>) -> Self {
        let pace = move |chunk: Bytes| {
            let throttle = throttle.clone();
            async move {
                throttle.pass(chunk.len()).await;
                Ok(chunk)
            }
        };
        Self { chunks: self.chunks.and_then(pace).boxed(), ..self }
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
    pub async fn segments(&self, table: &str, kind: TableType) -> Result<SegmentListing> {
        // The list comes first. A commit between the two reads then adds a record that is rightly left out.
        let mut visible = self.listed_segments(table, kind).await?;
        let records = self.segment_records(table, kind).await?;
        let (segments, hidden) = records.into_iter().partition(|segment| visible.remove(&segment.name));
        let mut unrecorded = Vec::new();
        if !visible.is_empty() {
            // One that was deleted between the two reads is no longer listed.
            unrecorded.extend(self.listed_segments(table, kind).await?.intersection(&visible).cloned());
            unrecorded.sort();
        }
        Ok(SegmentListing { segments, hidden, unrecorded })
    }

    async fn listed_segments(&self, table: &str, kind: TableType) -> Result<HashSet<String>> {
        let request = Request::get(&["segments", table]).query("type", kind).query("excludeReplacedSegments", true);
        let lists: Vec<BTreeMap<TableType, Vec<String>>> =
            self.fetch(request.about(table).timeout(BULK_TIMEOUT)).await?;
        Ok(lists.into_iter().flat_map(BTreeMap::into_values).flatten().collect())
    }

    /// The archive in the controller's deep store, or `None` if it is not there.
    pub async fn stored_archive(&self, table: &str, segment: &str) -> Result<Option<Archive>> {
        let request = Request::get(&["segments", table, segment]).about(table).timeout(ARCHIVE_TIMEOUT);
        Ok(optional(self.send(&request).await)?.map(Archive::from_response))
    }

    /// An archive that `server` makes from its replica, or `None` if it does not hold the segment.
    pub async fn replica_archive(
        &self,
        table: &str,
        kind: TableType,
        segment: &str,
        server: &str,
    ) -> Result<Option<Archive>> {
        let Some(url) = self.instance(server, true).await?.and_then(|instance| instance.url) else { return Ok(None) };
        let request = Request::get(&["segments", &kind.suffixed(table), segment]).timeout(ARCHIVE_TIMEOUT);
        Ok(optional(self.send_to(&url, &request).await)?.map(Archive::from_response))
    }

    /// The address of each segment's file, where another cluster could fetch it from. They may hold secrets.
    pub async fn download_urls(&self, table: &str, kind: TableType) -> Result<BTreeMap<String, String>> {
        #[derive(serde::Deserialize)]
        struct Record {
            #[serde(rename = "segment.download.url")]
            url: Option<String>,
            #[serde(rename = "segment.offline.download.url", alias = "segment.realtime.download.url")]
            old_url: Option<String>,
        }
        let records: BTreeMap<String, Record> =
            self.fetch_large(Request::get(&["segments", table, "zkmetadata"]).query("type", kind).about(table)).await?;
        let urls = records.into_iter().filter_map(|(name, record)| Some((name, record.url.or(record.old_url)?)));
        Ok(urls.filter(|(_, url)| url.contains("://") && !url.starts_with("file:")).collect())
    }

    pub async fn upload(&self, upload: Upload<'_>, archive: Archive) -> Result<()> {
        there_already_is_fine(self.push(upload, archive, upload.headers()).await)
    }

    /// The controller fetches the archive itself. It then stores it, or if `shallow` only its address.
    pub async fn upload_from(&self, upload: Upload<'_>, url: &str, shallow: bool) -> Result<()> {
        let request = upload.request(if shallow { &["segments"] } else { &["v2", "segments"] });
        let mut headers = upload.headers();
        headers.extend(
            [("UPLOAD_TYPE", "URI"), ("DOWNLOAD_URI", url), ("Content-Type", "application/json")]
                .map(|(name, value)| (name, value.to_owned())),
        );
        there_already_is_fine(self.send_once(&request, headers, |builder| builder.body("{}")).await)
    }

    /// Puts an older archive in place of `current`, unless that has changed, and has it count as never rebuilt.
    pub async fn put_back(&self, table: &str, kind: TableType, archive: Archive, current: &Segment) -> Result<()> {
        let mut map: serde_json::Map<String, Value> =
            current.custom_map.as_deref().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        map.shift_remove("RefreshSegmentTask.time");
        let crc = current.crc.ok_or_else(|| PinotError::Unusable(format!("{} has no recorded CRC.", current.name)))?;
        let upload = Upload { table, kind, custom_map: None, replaces: Some(crc) };
        let mut headers = upload.headers();
        headers.push(("REFRESH_ONLY", "true".to_owned()));
        headers.extend(custom_map_header("REPLACE", &Value::from(map).to_string()).map(|value| (CUSTOM_MAP, value)));
        self.push(upload, archive, headers).await
    }

    async fn push(&self, upload: Upload<'_>, archive: Archive, headers: Vec<(&str, String)>) -> Result<()> {
        let body = reqwest::Body::wrap_stream(crate::gather::gathered(archive.chunks));
        let part = match archive.length {
            Some(length) => Part::stream_with_length(body, length),
            None => Part::stream(body),
        };
        let form = Form::new().part("segment", part.file_name("segment.tar.gz"));
        self.send_once(&upload.request(&["v2", "segments"]), headers, |builder| builder.multipart(form)).await
    }

    async fn send_once(
        &self,
        request: &Request,
        headers: Vec<(&str, String)>,
        with_body: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<()> {
        let controller = self.controller();
        self.require_own_controller(controller).await?;
        let builder = with_body(self.prepare(controller, request)?);
        let builder = headers.into_iter().fold(builder, |builder, (name, value)| builder.header(name, value));
        accept(controller, request, self.exchange(request, builder).await?).await.map(drop)
    }

    /// With `keep_file`, Pinot keeps it among the deleted segments for its usual time. A segment that is gone already is no error.
    pub async fn delete_segment(&self, table: &str, kind: TableType, segment: &str, keep_file: bool) -> Result<()> {
        let request = Request::new(Method::DELETE, &["segments", &kind.suffixed(table), segment]);
        let request = if keep_file { request } else { request.query("retention", "0d") };
        optional(self.perform(request.about(table).repeatable()).await).map(drop)
    }
}

fn there_already_is_fine(outcome: Result<()>) -> Result<()> {
    match outcome {
        Err(PinotError::Status { status: 409 | 412, .. }) => Ok(()),
        other => other,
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
