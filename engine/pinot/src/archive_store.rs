//! A place for archives: a directory, or a prefix in S3, Google Cloud Storage or Azure.

mod files;

use std::{io, path::PathBuf, sync::Arc};

use decant_plan::secrets::mask_text;
pub use files::ListedFile;
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use object_store::{
    MultipartUpload, ObjectStore, ObjectStoreExt, PutPayload, client::HttpError, local::LocalFileSystem, path::Path,
};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio_util::io::StreamReader;
use url::Url;

use crate::{Archive, PinotError, Result, http::shortened};

/// An archive up to this size is sent in one call. It is the least that S3 takes, whose 10,000 parts then hold 52 GB.
const PART_BYTES: usize = 5 << 20;
const PARTS_AT_ONCE: usize = 2;

pub struct ArchiveStore {
    store: Arc<dyn ObjectStore>,
    prefix: Path,
    directory: Option<PathBuf>,
    location: String,
}

/// For a directory, or for where it would be made.
pub fn free_space(directory: &std::path::Path) -> io::Result<u64> {
    let existing = directory.ancestors().find(|path| path.exists()).unwrap_or(std::path::Path::new("."));
    if !existing.is_dir() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    rustix::fs::access(existing, rustix::fs::Access::WRITE_OK)?;
    let disk = rustix::fs::statvfs(existing)?;
    Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
}

impl ArchiveStore {
    /// Credentials come from the stores' usual variables, and then from `settings`. Nothing is sent yet.
    pub fn open(location: &str, settings: &[(String, String)]) -> Result<Self> {
        let refused = |why: &str| PinotError::Unusable(why.to_owned());
        let kinds = "Give an absolute path, or a URL that starts with s3://, gs://, az:// or abfss://.";
        let url = Url::from_file_path(location).or_else(|()| Url::parse(location)).map_err(|_| refused(kinds))?;
        if url.password().is_some() || url.query().is_some() {
            return Err(refused("Leave credentials out of the URL, and put them in the environment."));
        }
        let directory = url.to_file_path().ok().filter(|_| url.scheme() == "file");
        let (store, prefix): (Box<dyn ObjectStore>, _) = match url.scheme() {
            "file" => {
                let prefix = Path::from_url_path(url.path()).map_err(|_| refused(kinds))?;
                (Box::new(LocalFileSystem::new().with_fsync(true)), prefix)
            }
            scheme if Self::serves(scheme) => {
                let text = |(key, value): (std::ffi::OsString, std::ffi::OsString)| {
                    key.into_string().ok().zip(value.into_string().ok())
                };
                let is_theirs = |(key, _): &(String, String)| {
                    ["AWS_", "GOOGLE_", "AZURE_"].iter().any(|prefix| key.starts_with(prefix))
                };
                // The default of 30 s is for the whole body.
                let patience = [("timeout".to_owned(), "6h".to_owned())];
                let options = std::env::vars_os()
                    .filter_map(text)
                    .filter(is_theirs)
                    .chain(patience)
                    .chain(settings.iter().cloned());
                object_store::parse_url_opts(&url, options).map_err(|error| refused(&mask_text(&error.to_string())))?
            }
            _ => return Err(refused(kinds)),
        };
        Ok(Self { store: store.into(), prefix, directory, location: location.to_owned() })
    }

    pub(crate) fn serves(scheme: &str) -> bool {
        matches!(scheme, "file" | "s3" | "s3a" | "gs" | "az" | "adl" | "abfs" | "abfss" | "azure")
    }

    fn path(&self, key: &[&str]) -> Path {
        self.prefix.parts().chain(key.iter().map(|part| (*part).into())).collect()
    }

    fn failure(&self, error: &dyn std::fmt::Display) -> PinotError {
        PinotError::Unusable(format!(
            "{} cannot be used: {}.",
            self.location,
            shortened(&mask_text(&error.to_string()))
        ))
    }

    /// The store's client has tried for a while already. A job goes on trying for as long as an outage may pass.
    fn store_failure(&self, error: &object_store::Error) -> PinotError {
        if !may_pass(error) {
            return self.failure(error);
        }
        PinotError::Unreachable { origin: self.location.clone(), cause: shortened(&mask_text(&error.to_string())) }
    }

    /// Tests access without writing. Only a directory has a limit.
    pub async fn room(&self) -> Result<Option<u64>> {
        match &self.directory {
            Some(directory) => free_space(directory).map(Some).map_err(|error| self.failure(&error)),
            None => self
                .store
                .list(Some(&self.prefix))
                .try_next()
                .await
                .map(|_| None)
                .map_err(|error| self.store_failure(&error)),
        }
    }

    fn found<T>(&self, result: object_store::Result<T>) -> Result<Option<T>> {
        match result {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            other => other.map(Some).map_err(|error| self.store_failure(&error)),
        }
    }

    pub async fn has(&self, key: &[&str]) -> Result<bool> {
        Ok(self.found(self.store.head(&self.path(key)).await)?.is_some())
    }

    pub async fn get(&self, key: &[&str]) -> Result<Option<Archive>> {
        self.read(&self.path(key)).await
    }

    /// An object anywhere in this store, by the path of its URL.
    pub(crate) async fn get_path(&self, path: &str) -> Result<Option<Archive>> {
        self.read(&Path::from_url_path(path).map_err(|error| self.failure(&error))?).await
    }

    async fn read(&self, path: &Path) -> Result<Option<Archive>> {
        Ok(self.found(self.store.get(path).await)?.map(|object| Archive {
            length: Some(object.meta.size),
            chunks: object.into_stream().map_err(io::Error::other).boxed(),
        }))
    }

    async fn write(&self, path: Path, archive: Archive) -> Result<()> {
        let mut archive = StreamReader::new(archive.chunks);
        let failed = |error| self.store_failure(&error);
        let first = next_part(&mut archive).await.map_err(|error| self.failure(&error))?;
        if first.content_length() < PART_BYTES {
            return self.store.put(&path, first).await.map(drop).map_err(failed);
        }
        let mut unfinished = Unfinished(None);
        let upload = unfinished.0.insert(self.store.put_multipart(&path).await.map_err(failed)?);
        let others = stream::try_unfold(archive, |mut archive| async move {
            let part = next_part(&mut archive).await?;
            Ok::<_, io::Error>((part.content_length() > 0).then_some((part, archive)))
        });
        let parts = stream::iter([Ok(first)]).chain(others).map_err(|error| self.failure(&error));
        let sending = parts.map_ok(|part| upload.put_part(part).map_err(failed)).try_buffered(PARTS_AT_ONCE);
        sending.boxed().try_collect::<()>().await?;
        upload.complete().await.map_err(failed)?;
        unfinished.0 = None;
        Ok(())
    }
}

/// Only the last is shorter than `PART_BYTES`, and after it they are empty.
async fn next_part(archive: &mut (impl AsyncRead + Unpin)) -> io::Result<PutPayload> {
    let mut part = Vec::with_capacity(PART_BYTES + 1);
    archive.take(PART_BYTES as u64).read_to_end(&mut part).await?;
    Ok(part.into())
}

/// A store keeps the parts of an upload, and charges for them, until it is aborted. Dropping this does that, so it
/// also happens when a job is paused or cancelled half-way.
struct Unfinished(Option<Box<dyn MultipartUpload>>);

impl Drop for Unfinished {
    fn drop(&mut self) {
        if let (Some(mut upload), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(async move { upload.abort().await });
        }
    }
}

/// Whether the store was out of reach, overloaded or at fault. Its client has the status only in the error's text.
fn may_pass(error: &object_store::Error) -> bool {
    let mut causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    let text = error.to_string();
    causes.any(|cause| cause.is::<HttpError>())
        || ["5", "408", "429"].iter().any(|status| text.contains(&format!("status code: {status}")))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use object_store::{RetryConfig, aws::AmazonS3Builder};

    use super::*;
    use crate::stand_in::{ClosedPort, StandIn};

    /// Its client does not retry by itself.
    fn s3_at(port: u16) -> ArchiveStore {
        let store = AmazonS3Builder::new()
            .with_endpoint(format!("http://127.0.0.1:{port}"))
            .with_allow_http(true)
            .with_bucket_name("bucket")
            .with_access_key_id("test-key")
            .with_secret_access_key("test-secret")
            .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() });
        let location = "s3://bucket".to_owned();
        ArchiveStore { store: Arc::new(store.build().unwrap()), prefix: Path::default(), directory: None, location }
    }

    /// It begins an upload, and answers each part with this status.
    async fn taking_parts(status: u16) -> StandIn {
        const BEGUN: &str = "<InitiateMultipartUploadResult><UploadId>u</UploadId></InitiateMultipartUploadResult>";
        StandIn::answering(move |line| match line.starts_with("PUT") {
            true => (status, String::new()),
            false => (200, BEGUN.to_owned()),
        })
        .await
    }

    fn one_part_and(then: impl futures::Stream<Item = io::Result<bytes::Bytes>> + Send + 'static) -> Archive {
        Archive { length: None, chunks: Archive::from_bytes(vec![7; PART_BYTES]).chunks.chain(then).boxed() }
    }

    async fn await_request(store: &StandIn, start: &str) {
        let arrival = async {
            while !store.requests().iter().any(|request| request.line.starts_with(start)) {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(180), arrival).await.unwrap_or_else(|_| panic!("no {start}"));
    }

    #[tokio::test]
    async fn an_outage_is_worth_another_try_and_a_refusal_is_not() {
        for (status, may_pass) in [(500, true), (503, true), (429, true), (403, false), (400, false)] {
            let store = s3_at(StandIn::answering(move |_| (status, String::new())).await.port);
            let put = store.put_file("a", Archive::from_bytes(vec![7])).await.unwrap_err();
            let has = store.has(&["a"]).await.unwrap_err();
            assert_eq!([put.is_transient(), has.is_transient()], [may_pass; 2], "{put}");
        }
        let down = ClosedPort::new();
        assert!(s3_at(down.port).has(&["a"]).await.unwrap_err().is_transient());
    }

    #[tokio::test]
    async fn an_upload_is_aborted_if_it_fails_or_its_source_does_or_it_is_dropped() {
        const ABORT: &str = "DELETE /bucket/a?uploadId=u";
        let failing = taking_parts(503).await;
        assert!(s3_at(failing.port).put_file("a", one_part_and(stream::empty())).await.unwrap_err().is_transient());
        await_request(&failing, ABORT).await;

        let sound = taking_parts(200).await;
        let broken = one_part_and(stream::iter([Err(io::Error::other("unreadable"))]));
        assert!(s3_at(sound.port).put_file("a", broken).await.unwrap_err().to_string().contains("unreadable"));
        await_request(&sound, ABORT).await;

        let sound = taking_parts(200).await;
        let store = s3_at(sound.port);
        tokio::select! {
            _ = store.put_file("a", one_part_and(stream::pending())) => panic!("it has no end"),
            () = await_request(&sound, "PUT") => {}
        }
        await_request(&sound, ABORT).await;
    }

    #[tokio::test]
    async fn an_archive_of_several_parts_arrives_whole() {
        let folder = tempfile::tempdir().unwrap();
        let store = ArchiveStore::open(&folder.path().display().to_string(), &[]).unwrap();
        let bytes = [vec![1; PART_BYTES], vec![2; PART_BYTES], vec![3; 5]].concat();
        store.put_file("a", Archive::from_bytes(bytes.clone())).await.unwrap();
        assert!(std::fs::read(folder.path().join("a")).unwrap() == bytes);
    }

    #[tokio::test]
    async fn any_name_stays_inside_the_directory() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("file");
        let inside = folder.path().join("a b");
        std::fs::write(&file, "rows").unwrap();
        let archive_store = ArchiveStore::open(&format!("{}/", inside.display()), &[]).unwrap();
        let key = ["..", "../é#1"];
        assert!(
            archive_store.room().await.unwrap().is_some()
                && !inside.exists()
                && !archive_store.has(&key).await.unwrap()
        );
        archive_store.write(archive_store.path(&key), Archive::from_file(&file).await.unwrap()).await.unwrap();
        assert_eq!(
            (archive_store.get(&key).await.unwrap().unwrap().length, folder.path().read_dir().unwrap().count()),
            (Some(4), 2)
        );
        assert!(ArchiveStore::open(&format!("{}/below", file.display()), &[]).unwrap().room().await.is_err());
    }

    #[test]
    fn a_relative_path_or_a_secret_in_the_url_is_refused() {
        for location in ["backups", "ftp://127.0.0.1/x", "s3://key:hunter2@bucket/x", "az://box/x?sig=hunter2"] {
            assert!(
                ArchiveStore::open(location, &[]).is_err_and(|error| !error.to_string().contains("hunter2")),
                "{location}"
            );
        }
    }
}
