//! Files that are named after the SHA-256 of their bytes, and held to it whenever they are read.

use std::{
    collections::HashMap,
    fmt,
    path::Path,
    sync::{Arc, Mutex, PoisonError},
};

use aws_lc_rs::digest::{Context, SHA256};
use decant_pinot::{Archive, ListedFile};
use decant_plan::model::StoredFile;
use serde::{Serialize, de::DeserializeOwned};
use tempfile::TempPath;

use super::{FILES, SnapshotStore, StoredTable};
use crate::{Error, Result, kit::archives, pulse::Pulse};

/// What is wrong with a stored file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fault {
    Missing,
    Damaged,
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Missing => "is missing",
            Self::Damaged => "is damaged",
        })
    }
}

/// The SHA-256 of the bytes that have passed.
struct Hasher(Arc<Mutex<Context>>);

impl Hasher {
    fn on(archive: Archive) -> (Self, Archive) {
        let context = Arc::new(Mutex::new(Context::new(&SHA256)));
        let hasher = Self(context.clone());
        (hasher, archive.watched(move |chunk| context.lock().unwrap_or_else(PoisonError::into_inner).update(chunk)))
    }

    fn finish(self) -> String {
        hex::encode(self.0.lock().unwrap_or_else(PoisonError::into_inner).clone().finish())
    }
}

async fn hash_of(path: &str, archive: Archive) -> Result<String> {
    let pulse = Pulse::default();
    let (hasher, archive) = Hasher::on(pulse.on(archive));
    pulse.watch(path, async { archive.drain().await.map_err(|error| broke_off(path, &error)) }).await?;
    Ok(hasher.finish())
}

pub(super) fn broke_off(path: &str, error: &std::io::Error) -> Error {
    let cause = decant_plan::secrets::mask_text(&error.to_string());
    Error::Interrupted(format!("The reading of {path} broke off: {cause}."))
}

impl SnapshotStore {
    /// Reads a file to its end.
    pub async fn fault_of(&self, file: &StoredFile) -> Result<Option<Fault>> {
        let Some(archive) = self.objects.get_file(&file.path).await? else { return Ok(Some(Fault::Missing)) };
        Ok((hash_of(&file.path, archive).await? != file.sha256).then_some(Fault::Damaged))
    }

    /// As `fault_of`, but it reads only a file that has been written to since it was known to be whole.
    pub async fn fault_by_listing(&self, file: &StoredFile, listed: Option<&ListedFile>) -> Result<Option<Fault>> {
        match listed {
            None => Ok(Some(Fault::Missing)),
            Some(listed) if listed.bytes != file.bytes => Ok(Some(Fault::Damaged)),
            Some(listed) if listed.etag.is_some() && listed.etag == file.etag => Ok(None),
            Some(_) => self.fault_of(file).await,
        }
    }

    /// A copy on the console's disk, with its SHA-256. `None` if it is missing.
    pub async fn download(&self, spool: &Path, path: &str) -> Result<Option<(TempPath, String)>> {
        let Some(archive) = self.objects.get_file(path).await? else { return Ok(None) };
        let (hasher, archive) = Hasher::on(archive);
        let local = archives::save(spool, path, archive).await?;
        Ok(Some((local, hasher.finish())))
    }

    pub async fn read_document<T: DeserializeOwned>(&self, file: &StoredFile) -> Result<Result<T, Fault>> {
        let Some(archive) = self.objects.get_file(&file.path).await? else { return Ok(Err(Fault::Missing)) };
        let (hasher, archive) = Hasher::on(archive);
        let bytes = archive.into_bytes().await.map_err(|error| broke_off(&file.path, &error))?;
        let is_whole = hasher.finish() == file.sha256;
        Ok(serde_json::from_slice(&bytes).ok().filter(|_| is_whole).ok_or(Fault::Damaged))
    }
}

impl StoredTable<'_> {
    /// By path.
    pub async fn files(&self) -> Result<HashMap<String, ListedFile>> {
        let files = self.store.objects.list(&format!("{FILES}/{}", self.folder)).await?;
        Ok(files.into_iter().map(|file| (file.path.clone(), file)).collect())
    }

    /// It takes the place of a damaged file of the same name, which mends the snapshots that need that.
    pub async fn put_archive(&self, local: &Path) -> Result<StoredFile> {
        let sha256 = hash_of("an archive on the console's disk", Archive::from_file(local).await?).await?;
        self.put(self.archive_path(&sha256), sha256, Archive::from_file(local).await?).await
    }

    pub fn archive_path(&self, sha256: &str) -> String {
        format!("{FILES}/{}/{sha256}.tar.gz", self.folder)
    }

    pub async fn put_document(&self, document: &impl Serialize) -> Result<StoredFile> {
        let bytes = serde_json::to_vec(document)?;
        let sha256 = hex::encode(aws_lc_rs::digest::digest(&SHA256, &bytes));
        self.put(format!("{FILES}/{}/{sha256}.json", self.folder), sha256, Archive::from_bytes(bytes)).await
    }

    async fn put(&self, path: String, sha256: String, contents: Archive) -> Result<StoredFile> {
        let ListedFile { bytes, etag, .. } = self.store.objects.put_file(&path, contents).await?;
        Ok(StoredFile { path, bytes, sha256, etag })
    }
}
