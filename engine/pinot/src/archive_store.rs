//! A place for archives: a directory, or a prefix in S3, Google Cloud Storage or Azure.

use std::{io, path::PathBuf, sync::Arc};

use decant_plan::secrets::mask_text;
use futures::{StreamExt, TryStreamExt};
use object_store::{ObjectStore, ObjectStoreExt, buffered::BufWriter, local::LocalFileSystem, path::Path};
use tokio::io::AsyncWriteExt;
use url::Url;

use crate::{Archive, PinotError, Result, http::shortened};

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

    /// Tests access without writing. Only a directory has a limit.
    pub async fn room(&self) -> Result<Option<u64>> {
        match &self.directory {
            Some(directory) => free_space(directory).map(Some).map_err(|error| self.failure(&error)),
            None => {
                self.store.list(Some(&self.prefix)).try_next().await.map(|_| None).map_err(|error| self.failure(&error))
            }
        }
    }

    fn found<T>(&self, result: object_store::Result<T>) -> Result<Option<T>> {
        match result {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            other => other.map(Some).map_err(|error| self.failure(&error)),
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

    /// It appears whole or not at all.
    pub async fn put(&self, key: &[&str], mut archive: Archive) -> Result<()> {
        let mut writer = BufWriter::new(self.store.clone(), self.path(key)).with_max_concurrency(2);
        let written = async {
            while let Some(chunk) = archive.chunks.try_next().await? {
                writer.put(chunk).await?;
            }
            writer.shutdown().await
        };
        written.await.map_err(|error| self.failure(&error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
        archive_store.put(&key, Archive::from_file(&file).await.unwrap()).await.unwrap();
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
