//! Lists, reads, writes and deletes a store's files by their paths from its root.

use std::time::Duration;

use chrono::NaiveDateTime;
use decant_plan::{Time, model::DeletedFile};
use futures::TryStreamExt;
use object_store::{ObjectMeta, ObjectStoreExt, path::Path};
use percent_encoding::percent_decode_str;

use super::ArchiveStore;
use crate::{Archive, Result};

const DELETED_SEGMENTS: &str = "Deleted_Segments";
/// A date follows, if the deletion was given a retention.
const RETENTION_MARK: &str = "__RETENTION_UNTIL__";
const DEFAULT_RETENTION: Duration = Duration::from_secs(7 * 86_400);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ListedFile {
    pub path: String,
    pub bytes: u64,
    /// It changes when the file is written.
    pub etag: Option<String>,
    /// By the store's clock.
    pub written_at: Time,
}

impl ListedFile {
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

impl ArchiveStore {
    /// It refuses a path that would leave the store.
    fn below_root(&self, path: &str) -> Result<Path> {
        let path = Path::parse(path).map_err(|error| self.failure(&error))?;
        Ok(self.prefix.parts().chain(path.parts()).collect())
    }

    fn listed(&self, file: ObjectMeta) -> ListedFile {
        let path: Path = file.location.prefix_match(&self.prefix).into_iter().flatten().collect();
        // Azure quotes a tag in a header, and not in a list.
        let etag = file.e_tag.map(|tag| tag.trim_matches('"').to_owned());
        ListedFile { path: path.to_string(), bytes: file.size, etag, written_at: file.last_modified }
    }

    /// At any depth.
    pub async fn list(&self, folder: &str) -> Result<Vec<ListedFile>> {
        let files = self.store.list(Some(&self.below_root(folder)?)).map_ok(|file| self.listed(file));
        files.try_collect().await.map_err(|error| self.store_failure(&error))
    }

    pub async fn has_file(&self, path: &str) -> Result<bool> {
        Ok(self.found(self.store.head(&self.below_root(path)?).await)?.is_some())
    }

    pub async fn get_file(&self, path: &str) -> Result<Option<Archive>> {
        self.read(&self.below_root(path)?).await
    }

    /// It appears whole or not at all.
    pub async fn put_file(&self, path: &str, contents: Archive) -> Result<ListedFile> {
        let path = self.below_root(path)?;
        self.write(path.clone(), contents).await?;
        self.store.head(&path).await.map(|file| self.listed(file)).map_err(|error| self.store_failure(&error))
    }

    /// A file that is gone already is no error.
    pub async fn delete_file(&self, path: &str) -> Result<()> {
        self.found(self.store.delete(&self.below_root(path)?).await).map(drop)
    }

    /// What Pinot has deleted of a table, if this store's root is its `controller.data.dir`.
    pub async fn deleted_archives(&self, table: &str) -> Result<Vec<DeletedFile>> {
        Ok(self.list(&format!("{DELETED_SEGMENTS}/{table}")).await?.into_iter().map(deleted).collect())
    }
}

fn deleted(file: ListedFile) -> DeletedFile {
    let (segment, date) = file.name().rsplit_once(RETENTION_MARK).unwrap_or((file.name(), ""));
    let stated = NaiveDateTime::parse_from_str(date, "%Y%m%d%H%M").map(|until| until.and_utc());
    DeletedFile {
        // Pinot encodes the name as a form would.
        segment: percent_decode_str(&segment.replace('+', " ")).decode_utf8_lossy().into_owned(),
        bytes: file.bytes,
        deleted_at: file.written_at,
        kept_until: stated.unwrap_or(file.written_at + DEFAULT_RETENTION),
        path: file.path,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn deleted_archives_are_read_by_the_names_that_pinot_gives_them() {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("Deleted_Segments/orders");
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("day+1%3A2__RETENTION_UNTIL__202702031405"), "rows").unwrap();
        let store = ArchiveStore::open(&format!("file://{}", root.path().display()), &[]).unwrap();
        let [file] = &store.deleted_archives("orders").await.unwrap()[..] else { panic!("one file") };
        assert_eq!((&*file.segment, file.kept_until.to_rfc3339()), ("day 1:2", "2027-02-03T14:05:00+00:00".into()));
        assert_eq!(store.get_file(&file.path).await.unwrap().unwrap().into_bytes().await.unwrap(), b"rows");
        assert_eq!(store.deleted_archives("order").await.unwrap(), []);
        assert!(store.get_file("../secret").await.is_err());
    }
}
